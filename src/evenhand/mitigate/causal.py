"""Counterfactually fair models, at the three levels of Kusner, Loftus, Russell and Silva (2017)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, column_or_1d

from evenhand.audits.audit import audit
from evenhand.audits.causal.background import Background
from evenhand.audits.causal.model import CausalModel
from evenhand.audits.causal.moves import MOST_GROUPS, Moves
from evenhand.errors import InputError, listing, quote
from evenhand.measure import rates
from evenhand.measure.arrays import Floats
from evenhand.measure.comparison import Comparison
from evenhand.measure.criteria import DEMOGRAPHIC_PARITY, Limits
from evenhand.mitigate import learner
from evenhand.mitigate.base import Classifier, Mitigator, Training, gives_chances
from evenhand.mitigate.individuals import IndividualSummary
from evenhand.report import figures
from evenhand.tables.features import Features
from evenhand.tables.sample import Grouper, Sample

_MOVES_TO_CHECK = 5000
#: A change this small, relative to the spread of the plain model's answers, is rounding.
_ROUNDING = 1e-6


@dataclass(eq=False, repr=False, kw_only=True)
class _Counterfactual(Mitigator):
    """Fits `model` to what the protected attributes did not cause, and a plain one beside it."""

    model: Any = field(default=None, kw_only=False)
    graph: Mapping[Any, Any] | None = None
    level: int = 3
    categorical: Sequence[str] = ()
    punitive: bool = False
    random_state: int | None = None

    def _fit(self, training: Training, y: NDArray[Any], default: Any) -> None:
        sample, groups = training.X, training.grouper.columns
        if self.level not in (1, 2, 3):
            raise InputError(f"level must be 1, 2 or 3; it is {quote(self.level)}.")
        if groups and self.graph is None:
            raise InputError(
                'Say which columns the attribute affects, as in graph={"income": ["sex"]}.'
            )
        self.causal_model_ = CausalModel.fit(
            sample, groups=groups, graph=self.graph or {}, categorical=self.categorical
        )
        self.background_ = Background.fit(self.causal_model_, sample, y, self.level)
        bins = training.grouper.bins
        self.attributes_ = [Grouper.of(sample, (name,), bins)[0] for name in groups]
        model = learner.seeded(
            default if self.model is None else self.model, self.random_state or 0
        )
        background = Sample(self.background_.of(sample))
        self.features_, self.plain_features_ = (
            Features.fit(background),
            Features.fit(sample, groups),
        )
        self.model_ = clone(model).fit(self.features_.dense(background), y)
        self.plain_ = clone(model).fit(self.plain_features_.dense(sample), y)

    def _inputs(self, sample: Sample) -> Floats:
        if self.background_.needs_groups:
            for attribute in self.attributes_:
                attribute.codes(sample)  # which refuses an unseen group
        return self.features_.dense(Sample(self.background_.of(sample)))

    def _both(self, ask: Callable[[Any, Floats], Any], sample: Sample) -> Floats:
        """What the plain model and the fair one answer."""
        plain = ask(self.plain_, self.plain_features_.dense(sample))
        return np.array([plain, ask(self.model_, self._inputs(sample))], dtype=float)

    def _facts(self, sample: Sample, ask: Callable[[Any, Floats], Any]) -> dict[str, Any]:
        """The fields of `summary_` that say how far answers move with a person's group."""
        changes = [np.zeros(2)]
        for attribute in self.attributes_:
            if 2 <= attribute.compared.sum() <= MOST_GROUPS:
                random = np.random.default_rng(self.random_state or 0)
                moves = Moves.of(
                    sample, attribute.columns[0], attribute.bins, None, _MOVES_TO_CHECK, random
                )
                steps = self.causal_model_.follow(moves.actual, moves.flipped, random)
                change = self._both(ask, [moves.flipped, *steps][-1]) - self._both(
                    ask, moves.actual
                )
                changes.append(moves.means(np.abs(change)).max(axis=1))
        largest = np.max(changes, axis=0)
        rounding = _ROUNDING * (self._both(ask, sample)[0].std() or 1)
        before, after = np.where(largest > rounding, largest, 0).tolist()
        background = self.background_
        kinds = {
            "Used as they are, since the graph has them unaffected": background.kept,
            "Left out, since they are affected": background.dropped,
        }
        return {
            "method": f"Counterfactual fairness, level {self.level}",
            "target": "counterfactual_fairness",
            "reached": not after,
            "outcome": (
                "Under this graph, a change of group would move a person's score by up to "
                f"{figures.number(before)} on average before, and by {figures.number(after)} now."
            ),
            "details": {"change_with_group": {"before": before, "after": after}},
            "notes": tuple(
                f"{kind}: {listing(map(quote, names))}." for kind, names in kinds.items() if names
            ),
            "rows": "the fitting rows, against the same model with only the groups hidden",
            "punitive": self.punitive,
            "origin": sample.origin,
        }


@dataclass(eq=False, repr=False, kw_only=True)
class CounterfactualRegressor(RegressorMixin, _Counterfactual):  # type: ignore[misc]
    """A regressor whose prediction would be the same had the person been in another group.

    That holds only if `graph` is right. At levels 2 and 3 it needs each person's group when it
    predicts, which can be unlawful in hiring and credit.

    Args:
        model: A scikit-learn regressor, which is given a matrix of numbers. By default, linear.
        groups: The protected column of X, or a list of them.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        graph: Each column's parents, as `{child: [parents]}`. Others are taken to be unaffected.
        level: 1 uses only the unaffected columns. 2 adds one hidden trait that lies behind the
            affected numbers. 3 adds each affected number's residual.
        categorical: Columns whose numbers are codes.
        punitive: Whether a higher prediction hurts the person.
        random_state: Seeds anything random, including a model that has no seed of its own.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": list("ffmm"), "score": [10, 20, 15, 25]})
    >>> fair = CounterfactualRegressor(groups="sex", graph={"score": ["sex"]}).fit(X, [1, 3, 2, 4])
    >>> fair.predict(X).round(2).tolist()
    [1.5, 3.5, 1.5, 3.5]
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the graph's mechanisms, then the model on what the groups do not affect."""
        training = self._training(X, y)
        try:
            y = check_array(
                column_or_1d(np.asarray(training.y), warn=True),
                ensure_2d=False,
                dtype=float,
                input_name="y",
            )
        except ValueError as error:
            raise InputError(f"y must hold a finite number for each row. {error}") from error
        self._fit(training, y, LinearRegression())

        def ask(model: Any, inputs: Floats) -> Any:
            return model.predict(inputs)

        predictions = self._both(ask, training.X)
        errors = np.sqrt(np.mean((predictions - y) ** 2, axis=1)).tolist()
        before, after = (_by_group(training, y, predicted) for predicted in predictions)
        facts = self._facts(training.X, ask)
        facts["details"]["rmse"] = dict(zip(("before", "after"), errors, strict=True))
        remark = f"The {rates.RMSE.title} went from {' to '.join(map(figures.number, errors))}."
        self.summary_ = IndividualSummary(before=before, after=after, remarks=[remark], **facts)
        return self

    def predict(self, X: Any) -> Floats:
        """Each person's predicted amount."""
        inputs = self._inputs(self._sample(X))
        return np.asarray(self.model_.predict(inputs))


@dataclass(eq=False, repr=False, kw_only=True)
class CounterfactualClassifier(Classifier, _Counterfactual):
    """A classifier whose decision would be the same had the person been in another group.

    The parameters are those of `CounterfactualRegressor`, and `positive` names the positive
    class. The default `model` is logistic regression.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": list("ffmm") * 9, "score": [10, 20, 30, 40] * 9})
    >>> fair = CounterfactualClassifier(groups="sex", graph={"score": ["sex"]})
    >>> fair.fit(X, [0, 1, 0, 1] * 9).predict(X[:4]).tolist()
    [0, 1, 0, 1]
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the graph's mechanisms, then the model on what the groups do not affect."""
        training = self._training(X, y)
        self._fit(training, training.y, LogisticRegression(max_iter=1000))
        before, after = self._both(lambda model, inputs: model.predict(inputs), training.X)
        self.summary_ = IndividualSummary.of(
            training,
            before,
            after,
            DEMOGRAPHIC_PARITY,
            Limits.given(),
            **self._facts(training.X, learner.scores),
        )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each person's class."""
        inputs = self._inputs(self._sample(X))
        return np.asarray(self.labels_[self.model_.predict(inputs)])

    @available_if(gives_chances)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The chance of each class, in the order of `classes_`."""
        inputs = self._inputs(self._sample(X))
        return self._columns(learner.scores(self.model_, inputs))


def _by_group(training: Training, y: Floats, predicted: Floats) -> Comparison:
    """The figures of a regression audit, for the estimator's own groups."""
    found = audit(
        groups={"group": training.group},
        bins={"group": "none"},
        label=y,
        decision=predicted,
        task="regression",
    )
    grouper = training.grouper
    names = {"attributes": grouper.columns, "groups": grouper.groups, "compared": grouper.compared}
    return replace(found.comparisons[0], **names)  # type: ignore[arg-type]
