"""`GroupThresholds`: the cheapest thresholds that meet a criterion on new people."""

from dataclasses import dataclass
from functools import partial

from evenhand.measure.thresholds.solve import solve
from evenhand.mitigate.post.account import Chooser
from evenhand.mitigate.post.base import FromScores, ThresholdRule


@dataclass(eq=False, repr=False, kw_only=True)
class GroupThresholds(FromScores, ThresholdRule):
    """Give each group the threshold that meets a criterion at the least cost in errors.

    Within a group, a higher score never gets a lower chance. The rule needs each person's group
    when it decides, which can be unlawful in hiring and credit.

    Args:
        model: A fitted model or any function, which is left as it is; or an unfitted model, which
            is trained, with thresholds set on its out-of-fold scores. With neither `model` nor
            `score`, boosted trees are trained.
        groups: The protected column or columns of X. Several are crossed.
        score: The column of X that holds scores, in place of a model.
        criterion: "equalized_odds", "demographic_parity", "equal_opportunity", "fpr_parity",
            "predictive_parity", or any other criterion of a yes-or-no decision.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        confidence: How sure the limits are to hold on new people. None gives the optimum on the
            fitting rows.
        cost_fp: The cost of a false positive.
        cost_fn: The cost of a false negative.
        max_selected: The most that may be selected: a share, or a number of the fitting rows.
        level_up: Let no group's rate in the criterion get worse than it is at `threshold`.
        lottery: If False, use plain thresholds whatever they cost.
        threshold: Today's threshold. By default it is the model's own, or else the cheapest one.
        punitive: Whether a positive decision hurts. It says which way is worse.
        id: The column that a lottery is keyed on. Without it, the row's values are used.
        fallback: For a group not seen in fitting: "overall" for today's threshold, or the name of
            a group whose rule to use. By default such a group is an error.
        bins: Band edges for a numeric attribute.
        count: A column that says how many people each row stands for.
        positive: The positive class, if it is neither a plain yes nor the one that sorts last.
        use_groups: Let a model that is trained here see the protected columns.
        cv: The folds for out-of-fold scores.
        random_state: Seeds the lottery, the folds and a model that is trained here.

    Attributes:
        rule_: The rule, which `rule_.save(path)` writes for `evenhand apply`.
        summary_: What changed, for whom, and at what price.

    >>> import numpy as np, polars as pl
    >>> random = np.random.default_rng(0)
    >>> group = random.choice(["a", "b"], 20_000)
    >>> score = random.beta(2 + (group == "a"), 2)
    >>> frame, y = pl.DataFrame({"group": group, "score": score}), random.random(20_000) < score
    >>> fixed = GroupThresholds(score="score", groups="group", criterion="equal_opportunity")
    >>> fixed.fit(frame, y).summary_.met
    True
    """

    max_selected: float | None = None
    level_up: bool = False
    lottery: bool = True
    threshold: float | None = None

    _method = "Group thresholds"

    def _chooser(self) -> Chooser:
        return partial(solve, lottery=self.lottery)
