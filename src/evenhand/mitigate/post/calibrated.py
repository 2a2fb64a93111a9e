"""`CalibratedEqualizedOdds`: equalise one kind of error while scores stay calibrated."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import FairnessWarning, InputError, listing
from evenhand.measure import criteria, rates
from evenhand.measure.arrays import Floats, finite, share
from evenhand.measure.comparison import Comparison
from evenhand.measure.criteria import Limits, find_criterion
from evenhand.measure.options import require_threshold
from evenhand.mitigate import lottery
from evenhand.mitigate.post.base import FromScores
from evenhand.mitigate.summary import Summary, comparison_of
from evenhand.report.figures import distance, percent

_CRITERIA = (
    criteria.FNR_PARITY,
    criteria.FPR_PARITY,
    criteria.EQUAL_OPPORTUNITY,
    criteria.ACCURACY_PARITY,
)
#: A group's mean score may be this far from its base rate, beyond chance, and count as calibrated.
_MOST_MISCALIBRATION = 0.05


@dataclass(eq=False, repr=False, kw_only=True)
class CalibratedEqualizedOdds(FromScores):
    """Pleiss and others' method: some people, by lottery, get their group's base rate as a score.

    Calibrated scores stay calibrated. Despite the name only one error can then be equalised, and
    the better-served groups are levelled down to the worst. `criterion` is "fnr_parity",
    "fpr_parity", "equal_opportunity" or "accuracy_parity", taken in the generalised sense: the
    false negative rate is the mean of 1 - score among positives, and so on. The limits are met
    on the fitting rows; `tolerance=0` is the paper's rule. `predict_proba` gives the new scores,
    and `predict` cuts them at `threshold`. The other options are those of `GroupThresholds`.

    >>> import numpy as np, polars as pl
    >>> random = np.random.default_rng(0)
    >>> group = random.choice(["a", "b"], 4000)
    >>> score = np.where(group == "a", random.beta(0.5, 0.5, 4000), random.beta(3, 3, 4000))
    >>> frame, y = pl.DataFrame({"group": group, "score": score}), random.random(4000) < score
    >>> fixed = CalibratedEqualizedOdds(score="score", groups="group", criterion="accuracy_parity")
    >>> fixed.fit(frame, y).summary_.met
    True
    """

    criterion: str = "fnr_parity"
    threshold: float = 0.5

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn each group's base rate, and the share of people who get it as their score."""
        criterion = find_criterion(self.criterion, _CRITERIA)
        limits = Limits.given(self.tolerance, self.min_ratio)
        require_threshold(self.threshold)
        training = self._training(X, y, sample_weight)
        scores = _probabilities(self._scores(training))
        group, grouper = training.group, training.grouper

        def judged(chance: Floats) -> Comparison:
            return comparison_of(training.confusion(chance), grouper, criterion, limits)

        before = judged(scores)
        row = before.terms.rows
        self.base_rates_ = np.nan_to_num(before.estimates.value[row[rates.BASE_RATE.name]])
        base = self.base_rates_[group]
        (rate,) = criterion.measures
        now, trivial = (c.estimates.value[row[rate.name]] for c in (before, judged(base)))
        known = grouper.compared & ~np.isnan(now)
        is_error = rate in (rates.FNR, rates.FPR)
        worst = (np.max if is_error else np.min)(now, where=known, initial=float(not is_error))
        target = np.clip(now, limits.lowest_beside(worst), limits.highest_beside(worst))
        worsening = 1 if is_error else -1
        needed = share(worsening * (target - now), worsening * (trivial - now))
        self.withheld_ = np.where(known, np.nan_to_num(needed), 0).clip(0, 1)

        self.draw_ = self._draw(training)
        self.needs_id_ = self._needs_id(training, self.withheld_[group] % 1 > 0)

        after = judged(scores + self.withheld_[group] * (base - scores))
        cut, base_cut = ((values >= self.threshold).astype(np.float64) for values in (scores, base))
        decisions = judged(cut), judged(cut + self.withheld_[group] * (base_cut - cut))
        self.summary_ = replace(self._summary(before, after, decisions), origin=training.X.origin)
        if self.groups is not None and not self.summary_.met:
            warnings.warn(
                f"{self.summary_.objection or 'The limits are not met.'} See summary_.",
                FairnessWarning,
                stacklevel=2,
            )
        return self

    def _summary(
        self, before: Comparison, after: Comparison, decisions: tuple[Comparison, ...]
    ) -> Summary:
        name, rows = self.grouper_.name, before.terms.rows
        mean_score = before.estimates.value[rows[rates.SELECTION_RATE.name]]
        _, low, high = before.intervals[:, rows[rates.BASE_RATE.name]]
        off = np.flatnonzero(np.maximum(low - mean_score, mean_score - high) > _MOST_MISCALIBRATION)
        was, now = (c.widest(c.terms.criteria[0])[0].value for c in decisions)
        cut = (
            f"Cut at {self.threshold:g} by predict, the decisions' gap goes from "
            f"{distance(was, True)} to {distance(now, True)}."
        )
        objection = None
        if now > max(was, before.terms.limits.tolerance or 0) + 1e-9:
            objection = (
                f"The scores are evened out, but the decisions are not. {cut} Use the scores "
                "only, or GroupThresholds."
            )
        if len(off):
            objection = (
                f"The scores are not calibrated for {listing(map(name, off.tolist()), most=3)}, so "
                "this method cannot keep them so. Calibrate them by group first."
            )
        withheld = [
            f"{percent(p)} of {name(g)}" for g, p in enumerate(self.withheld_.tolist()) if p
        ]
        return Summary(
            method="Calibrated equalized odds",
            before=before,
            after=after,
            rows="the fitting rows, taking each score as a chance of selection",
            punitive=self.punitive,
            objection=objection,
            details={
                "lottery_share": float(before.people @ (self.withheld_ > 0) / before.people.sum()),
                "withheld": self.withheld_.tolist(),
                "decision_gap": {"before": finite(was), "after": finite(now)},
            },
            remarks=[
                cut,
                "Given their group's base rate as a score: "
                f"{listing(withheld, most=6) or 'nobody'}.",
            ],
        )

    def _new_scores(self, X: Any) -> Floats:
        sample = self._sample(X)
        group, scores = self.grouper_.codes(sample), _probabilities(self.scorer_(sample))
        if not self.withheld_.any():
            return scores
        if self.needs_id_:
            raise lottery.needs_id()
        drawn = self.draw_.tickets(sample)
        return np.where(drawn < self.withheld_[group], self.base_rates_[group], scores)

    def predict_proba(self, X: Any) -> Floats:
        """The new scores. A row gets the same one alone, in any batch and in any order."""
        scores = self._new_scores(X)
        return self._columns(scores)

    def predict(self, X: Any) -> NDArray[Any]:
        """The positive class where the new score is at least `threshold`."""
        selected = self._new_scores(X) >= self.threshold
        return self.labels_[selected.astype(np.intp)]


def _probabilities(scores: Floats) -> Floats:
    if len(scores) and not 0 <= scores.min() <= scores.max() <= 1:
        raise InputError(
            f"This method needs calibrated probabilities, but the scores run from {scores.min():g} "
            f"to {scores.max():g}. Calibrate them first, or use GroupThresholds."
        )
    return scores
