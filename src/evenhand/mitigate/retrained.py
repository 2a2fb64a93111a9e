"""What the mitigators that train a model share: predicting, and checking their own work."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils.metaestimators import available_if

from evenhand.errors import FairnessWarning, InputError, listing, quote
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.criteria import Limits, find_criterion
from evenhand.mitigate.base import (
    Classifier,
    Training,
    gives_chances,
    read_classes,
)
from evenhand.mitigate.learner import Learner, scores
from evenhand.mitigate.summary import Summary
from evenhand.tables.frames import check_aligned
from evenhand.tables.sample import Sample

_OPTIMISTIC = "Models look better on the rows they were fitted to. Call check(X, y) on new rows."


@dataclass(eq=False, repr=False, kw_only=True)
class Retrained(Classifier):
    """A classifier that is trained to be fairer, and keeps the plain model for comparison."""

    criterion: str = "demographic_parity"
    tolerance: float | None = None
    min_ratio: float | None = None
    use_groups: bool = False

    title: ClassVar[str]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class."""
        selected = self._selected(self._sample(X))
        return np.asarray(self.labels_[selected.astype(np.intp)])

    def check(self, X: Any, y: Any) -> Summary:
        """The plain model and this one side by side, on rows that neither was fitted to."""
        sample = self._sample(X)
        check_aligned([("X", sample.native), ("y", y)])
        _, codes = read_classes(y, self.labels_[1])
        rows = Training(sample, self.grouper_.codes(sample), self.grouper_, codes, None)
        before, after = self._plain(sample), self._selected(sample)
        return self._summary(rows, before, after, "the rows given", held_out=True)

    @abstractmethod
    def _selected(self, sample: Sample) -> NDArray[Any]:
        """Whether each row gets the positive decision."""

    @abstractmethod
    def _plain(self, sample: Sample) -> NDArray[Any]:
        """The same, under the model that was trained with no thought for fairness."""

    def _training(self, X: Any, y: Any = None, sample_weight: Any = None) -> Training:
        find_criterion(self.criterion)
        self.limits_ = Limits.given(self.tolerance, self.min_ratio).for_rates()
        training = super()._training(X, y, sample_weight)
        if training.weight is not None and not np.bincount(training.y, training.weight).all():
            raise InputError("sample_weight leaves only one class. Both outcomes are needed.")
        return training

    @property
    def _hidden(self) -> tuple[str, ...]:
        """The columns that the model must not see."""
        return () if self.use_groups else self.grouper_.columns

    def _summary(
        self, rows: Training, before: NDArray[Any], after: NDArray[Any], which: str, **more: Any
    ) -> Summary:
        facts = {"method": self.title, "rows": which, "punitive": self.punitive, **more}
        return Summary.of(
            rows, before, after, find_criterion(self.criterion), self.limits_, **facts
        )

    def _conclude(
        self,
        training: Training,
        before: NDArray[Any],
        after: NDArray[Any],
        *,
        aimed: bool = False,
        details: Mapping[str, Any] | None = None,
        remarks: Sequence[str] = (),
    ) -> Self:
        """Write `summary_`. A method that `aimed` at the limits warns if it missed them."""
        self.summary_ = summary = self._summary(
            training,
            before,
            after,
            "the fitting rows",
            details=details or {},
            remarks=remarks,
            notes=(_OPTIMISTIC,),
        )
        failed = summary.objection or (aimed and not summary.within_limits)
        if failed and self.grouper_.columns:
            headline = summary.headline
            warnings.warn(f"{self.title}: {headline} See summary_.", FairnessWarning, 3)
        return self


class LogOddsClassifier(Retrained):
    """A mitigator that gives each row log odds, and selects those above 0."""

    def decision_function(self, X: Any) -> Floats:
        """Each row's score. Above 0 it is the second of `classes_`."""
        score = self._score(self._sample(X))
        return score if self.labels_[1] == self.classes_[1] else -score

    def predict_proba(self, X: Any) -> Floats:
        """The scores on a scale from 0 to 1, uncalibrated, in the order of `classes_`."""
        return self._columns(expit(self._score(self._sample(X))))

    def _selected(self, sample: Sample) -> NDArray[Any]:
        return self._score(sample) > 0

    @abstractmethod
    def _score(self, sample: Sample) -> Floats:
        """Each row's log odds of the positive class."""


@dataclass(eq=False, repr=False, kw_only=True)
class Wrapper(Retrained):
    """A mitigator that fits the user's `model` twice: to the rows as they are, and as repaired."""

    model: Any = field(default=None, kw_only=False)
    random_state: int | None = None

    def _start(self, training: Training) -> Any:
        """Fit the plain model. Returns the inputs that it took."""
        self.learner_ = Learner.of(self.model, training.X, self._hidden, self.random_state or 0)
        inputs = self.learner_.inputs(training.X)
        self.plain_ = self.learner_.fit(inputs, training.y, training.weight)
        return inputs

    def _refit(self, inputs: Any, y: Ints, weight: Floats | None = None) -> Any:
        """The model of the repaired rows. One group has nothing to be repaired against."""
        alone = len(self.grouper_.groups) == 1
        return self.plain_ if alone else self.learner_.fit(inputs, y, weight)

    def _finish(self, training: Training, inputs: Any, model: Any, **more: Any) -> Self:
        self.model_ = model
        return self._conclude(training, self.plain_.predict(inputs), model.predict(inputs), **more)

    def _selected(self, sample: Sample) -> NDArray[Any]:
        return np.asarray(self.model_.predict(self.learner_.inputs(sample)))

    def _plain(self, sample: Sample) -> NDArray[Any]:
        return np.asarray(self.plain_.predict(self.learner_.inputs(sample)))

    @available_if(gives_chances)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The model's chance of each class, in the order of `classes_`."""
        sample = self._sample(X)
        return self._columns(scores(self.model_, self.learner_.inputs(sample)))


def one_outcome_groups(training: Training) -> list[str]:
    """Warn of the groups that lack an outcome, which no weight or copy can supply."""
    lacking = np.flatnonzero((training.cell_sizes() > 0).sum(axis=1) == 1).tolist()
    if not lacking:
        return []
    names = listing((quote(training.grouper.name(group)) for group in lacking), most=5)
    remark = f"Left as they are, since all their rows have the same outcome: {names}."
    warnings.warn(remark, FairnessWarning, 3)
    return [remark]
