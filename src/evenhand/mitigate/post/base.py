"""What the post-processors share: scores in, a rule out, and an account of it."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import FairnessWarning, InputError, quote
from evenhand.measure import criteria
from evenhand.measure.arrays import Bools, Floats
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits, find_criterion
from evenhand.measure.groups import group_title
from evenhand.measure.options import error_costs, require_number, require_threshold
from evenhand.measure.thresholds import menu as menus
from evenhand.measure.thresholds.problem import Problem
from evenhand.mitigate import lottery
from evenhand.mitigate.base import Classifier, Training
from evenhand.mitigate.post.account import Account, Chooser, Posed
from evenhand.mitigate.post.rule import Rule, Steps
from evenhand.mitigate.post.scoring import fit_scorer
from evenhand.mitigate.summary import Summary
from evenhand.tables.names import find_name, spell

#: Entrants are checked for shared tickets in at most this many rows.
_ROWS_TO_CHECK = 100_000


@dataclass(eq=False, repr=False, kw_only=True)
class PostProcessor(Classifier):
    """Takes scores from `model` or from a column, and keys any lottery on `id`."""

    model: Any = field(default=None, kw_only=False)
    criterion: str = "equalized_odds"
    tolerance: float | None = None
    min_ratio: float | None = None
    id: str | int | None = None
    use_groups: bool = False
    cv: Any = 5
    random_state: int | None = 0

    #: Whether the method starts from a model's decisions, and not from its scores.
    _hard = False

    def _scores(self, training: Training, also_hidden: tuple[str, ...] = ()) -> Floats:
        named = () if self.id is None else (training.X.name(self.id),)
        self.scorer_, scores, self.out_of_fold_ = fit_scorer(
            self.model,
            vars(self)["decision" if self._hard else "score"],
            training,
            hidden=(*named, *also_hidden, *(() if self.use_groups else training.grouper.columns)),
            labels=self.labels_.tolist(),
            hard=self._hard,
            cv=self.cv,
            random_state=self.random_state,
        )
        return scores

    def _draw(self, training: Training) -> lottery.Draw:
        """Keyed on the id column, or else on the columns that the decision itself depends on."""
        if self.id is not None:
            return lottery.Draw(training.X.name(self.id), (), self.random_state)
        own = self.scorer_.features or (str(self.scorer_.column),)
        key = tuple(dict.fromkeys((*own, *training.grouper.columns)))
        return lottery.Draw(None, key, self.random_state)

    def _needs_id(self, training: Training, entrants: Bools) -> bool:
        """Whether a lottery among these people cannot be drawn without an id."""
        draw = self._draw(training)
        alike = draw.too_alike(training.X, training.group, entrants)
        if alike and draw.id is not None:
            raise InputError(
                f"Too many rows share a value of the id {quote(draw.id)} for a fair lottery. Give "
                "each person their own."
            )
        return alike


class _ScoreParameter:
    """`score` names a column in the constructor, and is also scikit-learn's accuracy method.

    Setting it stores the parameter, which `get_params` reports. Reading it gives the method.
    """

    def __get__(self, estimator: object, owner: type) -> Any:
        return Classifier.score.__get__(estimator, owner)

    def __set__(self, estimator: object, column: object) -> None:
        vars(estimator)["score"] = column


@dataclass(eq=False, repr=False, kw_only=True)
class FromScores(PostProcessor):
    """A post-processor whose `score` parameter names a column of X."""

    score: str | int | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), "score": vars(self)["score"]}


FromScores.score = _ScoreParameter()  # type: ignore[assignment]


@dataclass(eq=False, repr=False, kw_only=True)
class ThresholdRule(PostProcessor, ABC):
    """A post-processor whose result is a `Rule`."""

    confidence: float | None = DEFAULT_CONFIDENCE
    cost_fp: float = 1.0
    cost_fn: float = 1.0
    fallback: Any = None
    count: str | int | None = None

    _method: ClassVar[str]

    @abstractmethod
    def _chooser(self) -> Chooser:
        """The function that turns a problem into a mix of thresholds."""

    def _set_thresholds(self, today: float) -> tuple[float, ...]:
        """Thresholds that the user fixed, which leave nothing to promise."""
        return ()

    def pose(self, X: Any, y: Any, sample_weight: Any) -> tuple[Training, Floats, Posed]:
        """Read the rows once, into everything that any rule for them could need."""
        option = vars(self).get
        criterion = find_criterion(self.criterion, criteria.CRITERIA)
        confidence = DEFAULT_CONFIDENCE if self.confidence is None else self.confidence
        limits = Limits.given(self.tolerance, self.min_ratio, confidence).for_rates()
        costs = error_costs(self.cost_fp, self.cost_fn)
        training = self._training(X, y, sample_weight)
        counted = () if self.count is None else (training.X.name(self.count),)
        count = training.X.amounts(counted[0], "count") if counted else None
        scores = self._scores(training, counted)
        groups = len(training.grouper.groups)
        ranked = menus.rank(scores, training.y, training.group, groups, training.weight, count)

        today = 1.0 if self._hard else option("threshold")
        require_threshold(today)
        if today is None and self.scorer_.model is not None:
            today = self.scorer_.model.even_score
        given = today is not None
        cap = _cap(option("max_selected"), sum(side.people for pair in ranked for side in pair))
        if today is None:
            today = menus.cheapest_single(ranked, costs, cap)
        preset = self._set_thresholds(today)
        guard = [-1 if m.higher_is_worse(self.punitive) else 1 for m in criterion.measures]
        problem = Problem(
            menus.Menu.of(ranked, today, preset),
            criterion.rates,
            training.grouper.compared,
            limits,
            None if preset else self.confidence,
            costs,
            cap,
            tuple(guard) if option("level_up") else (),
        )
        rows = "the fitting rows" + ", scored out of fold" * self.out_of_fold_
        if not given:
            single = "single threshold" + " within the cap" * (cap is not None)
            rows += f', where "before" is the cheapest {single}, {spell(today)}'
        posed = Posed(
            self._method,
            problem,
            training.grouper,
            criterion,
            limits,
            self.punitive,
            rows,
            float(today),
            training.X.origin,
        )
        return training, scores, posed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rule. `sample_weight` holds survey weights: margins use the effective size."""
        training, scores, posed = self.pose(X, y, sample_weight)
        problem = posed.problem
        choose = self._chooser()
        mix = choose(problem)
        if mix is None:
            raise posed.impossible()
        steps = tuple(Steps.of(problem.menu, mix, group) for group in range(problem.menu.groups))
        draw = self._draw(training)
        rule = Rule(
            training.grouper,
            steps,
            self.scorer_.column or "score",
            draw.id,
            draw.key,
            random_state=self.random_state or 0,
            fallback=self._fallback(training, steps, posed.today),
        )
        if rule.has_lottery:
            chances = rule.chances(training.group[:_ROWS_TO_CHECK], scores[:_ROWS_TO_CHECK])
            rule = replace(rule, needs_id=self._needs_id(training, (chances > 0) & (chances < 1)))
        self.account_ = Account(posed, mix, rule, choose)
        self.rule_ = replace(rule, about=self.account_.about(scores))
        if self.groups is not None and (objection := self.account_.objection):
            warnings.warn(f"{objection} See summary_.", FairnessWarning, stacklevel=2)
        return self

    def _fallback(self, training: Training, steps: tuple[Steps, ...], today: float) -> Steps | None:
        if self.fallback is None:
            return None
        choices = ["overall", *map(group_title, training.grouper.groups)]
        at = find_name(self.fallback, choices, "The fallback cannot be")
        return (Steps.plain(today), *steps)[at]

    @property
    def summary_(self) -> Summary:
        """Before and after for each group, whether the target was met, and at what price."""
        return self.account_.summary

    def _chances(self, X: Any) -> tuple[Any, Floats]:
        sample = self._sample(X)
        return sample, self.rule_.new_chances(sample, self.scorer_(sample))

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each decision, in the order of `classes_`."""
        chances = self._chances(X)[1]
        return self._columns(chances)

    def predict(self, X: Any) -> NDArray[Any]:
        """The decisions. A row gets the same one alone, in any batch and in any order."""
        sample, chances = self._chances(X)
        return self.labels_[self.rule_.draw(sample, chances).view(np.uint8)]


def _cap(most: float | None, people: float) -> float | None:
    if most is None:
        return None
    require_number(
        "--max-selected", most, 1e-12, 1e15, "above 0: a share like 0.2, or a head count"
    )
    if most == 1:
        raise InputError(
            "--max-selected 1 could mean one person or everyone. Give a share, like 0.01."
        )
    return min(most / people, 1.0) if most > 1 else float(most)
