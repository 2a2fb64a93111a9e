"""What the post-processors share: scores in, a rule out, and an account of it."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from evenhand.errors import InputError, quote
from evenhand.measure import criteria
from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits, find_criterion
from evenhand.measure.groups import group_title
from evenhand.measure.options import error_costs, require_number, require_threshold
from evenhand.measure.thresholds import menu as menus
from evenhand.measure.thresholds.problem import Problem
from evenhand.mitigate import lottery
from evenhand.mitigate.base import Classifier, FairnessWarning, Training
from evenhand.mitigate.post.account import Account, Chooser, Posed
from evenhand.mitigate.post.rule import Rule, Steps
from evenhand.mitigate.post.scoring import fit_scorer
from evenhand.mitigate.summary import Summary
from evenhand.tables.names import find_name, spell

#: Entrants are checked for shared tickets in at most this many rows.
_ROWS_TO_CHECK = 100_000


class _ScoreParameter:
    """`score` names a column in the constructor, and is also scikit-learn's accuracy method.

    Setting it stores the parameter, which `get_params` reports. Reading it gives the method.
    """

    def __get__(self, estimator: object, owner: type) -> Any:
        return Classifier.score.__get__(estimator, owner)

    def __set__(self, estimator: object, column: object) -> None:
        vars(estimator)["score"] = column


class PostProcessor(Classifier):
    """Takes scores from `model` or from a column, and keys any lottery on `id`."""

    model: Any
    id: Any
    use_groups: bool
    cv: Any
    random_state: int | None
    #: Whether the method starts from a model's decisions, and not from its scores.
    _hard = False

    score = _ScoreParameter()

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the constructor's arguments under their own names, as scikit-learn needs."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_params(deep)
        return parameters | {"score": vars(self)["score"]} if "score" in parameters else parameters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _column(self) -> str | int | None:
        """The column of the model's output, if the user named one."""
        return vars(self).get("decision" if self._hard else "score")

    def _scores(self, training: Training, also_hidden: tuple[str, ...] = ()) -> Floats:
        named = () if self.id is None else (training.X.name(self.id),)
        self.scorer_, scores, self.out_of_fold_ = fit_scorer(
            self.model,
            self._column(),
            training,
            hidden=(*named, *also_hidden, *(() if self.use_groups else training.grouper.columns)),
            labels=self.labels_.tolist(),
            hard=self._hard,
            cv=self.cv,
            random_state=self.random_state,
        )
        return scores

    def _lottery_key(self, training: Training) -> tuple[str | None, tuple[str, ...]]:
        """The id column, or else the columns that the decision itself depends on."""
        if self.id is not None:
            return training.X.name(self.id), ()
        own = self.scorer_.features or (str(self.scorer_.column),)
        return None, tuple(dict.fromkeys((*own, *training.grouper.columns)))

    def _too_alike(
        self, training: Training, columns: tuple[str, ...], entrants: NDArray[np.bool_]
    ) -> bool:
        rows = np.flatnonzero(entrants)
        group = training.group[: len(entrants)]
        drawn = lottery.tickets(training.X, columns, self.random_state, rows)
        sizes = np.bincount(group, minlength=len(training.grouper.groups)).astype(float)
        return lottery.too_alike(drawn, group[rows], sizes)


class ThresholdRule(PostProcessor, ABC):
    """A post-processor whose result is a `Rule`."""

    criterion: str
    tolerance: float | None
    min_ratio: float | None
    confidence: float | None
    cost_fp: float
    cost_fn: float
    punitive: bool
    fallback: Any
    _method: str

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
        counted = () if option("count") is None else (training.X.name(vars(self)["count"]),)
        count = training.X.amounts(counted[0], "count") if counted else None
        scores = self._scores(training, counted)
        groups = len(training.grouper.groups)
        ranked = menus.rank(scores, training.y, training.group, groups, training.weight, count)

        today = 1.0 if self._hard else option("threshold")
        require_threshold(today)
        if today is None and self.scorer_.model is not None:
            today = self.scorer_.model.even_score
        given = today is not None
        if today is None:
            today = menus.cheapest_single(ranked, costs)
        preset = self._set_thresholds(today)
        guard = [-1 if m.higher_is_worse(self.punitive) else 1 for m in criterion.measures]
        problem = Problem(
            menus.Menu.of(ranked, today, preset),
            criterion.rates,
            training.grouper.compared,
            limits,
            None if preset else self.confidence,
            costs,
            _cap(option("max_selected"), sum(side.people for pair in ranked for side in pair)),
            tuple(guard) if option("level_up") else (),
        )
        rows = "the fitting rows" + ", scored out of fold" * self.out_of_fold_
        if not given:
            rows += f', where "before" is the cheapest single threshold, {spell(today)}'
        posed = Posed(
            self._method,
            problem,
            training.grouper,
            criterion,
            limits,
            self.punitive,
            rows,
            float(today),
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
        id_column, key = self._lottery_key(training)
        rule = Rule(
            training.grouper,
            steps,
            self.scorer_.column or "score",
            id_column,
            key,
            random_state=self.random_state or 0,
            fallback=self._fallback(training, steps, posed.today),
        )
        if rule.has_lottery:
            chances = rule.chances(training.group[:_ROWS_TO_CHECK], scores[:_ROWS_TO_CHECK])
            alike = self._too_alike(training, rule.lottery_columns, (chances > 0) & (chances < 1))
            if alike and id_column is not None:
                raise InputError(
                    f"Too many rows share a value of the id {quote(id_column)} for a fair "
                    "lottery. Give each person their own."
                )
            rule = replace(rule, needs_id=alike)
        self.account_ = Account(posed, mix, rule, choose)
        self.rule_ = replace(rule, about=self.account_.about())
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
        return sample, self.rule_.chances(self.rule_.groups_of(sample), self.scorer_(sample))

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
