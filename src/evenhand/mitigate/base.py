"""What every mitigator does with its input, once."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from evenhand.errors import FairnessWarning, InputError, listing, plural, quote
from evenhand.measure.arrays import Floats, Ints, off_device
from evenhand.measure.confusion import Confusion
from evenhand.measure.options import seed
from evenhand.tables import outcomes
from evenhand.tables.axes import axis_of
from evenhand.tables.frames import check_aligned, to_series
from evenhand.tables.names import fold, spell
from evenhand.tables.sample import Grouper, Sample


@dataclass(frozen=True, eq=False)
class Training:
    """The checked arguments of `fit`."""

    X: Sample
    #: Each row's group, as a position in `grouper.groups`.
    group: Ints
    grouper: Grouper
    #: As given, or, for a classifier, each row's class as a code. For two classes, 1 is positive.
    y: Any
    weight: Floats | None

    def take(self, rows: Ints) -> "Training":
        weight = None if self.weight is None else self.weight[rows]
        y = None if self.y is None else self.y[rows]
        return Training(self.X.take(rows), self.group[rows], self.grouper, y, weight)

    def confusion(self, chance: NDArray[Any]) -> Confusion:
        """What to expect of two classes, given each row's chance of being selected."""
        groups, chances = len(self.grouper.groups), np.asarray(chance, float)
        return Confusion.expected(self.group, groups, self.y == 1, chances, self.weight)

    def cell_sizes(self) -> Floats:
        """Groups by two classes: the weight of the rows in each."""
        cells = np.bincount(2 * self.group + self.y, self.weight, 2 * len(self.grouper.groups))
        return cells.reshape(-1, 2).astype(float)


@dataclass(eq=False, repr=False, kw_only=True)
class Mitigator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose protected attribute is a column of X.

    A subclass is a dataclass, whose fields are its parameters. It starts `fit` with `_training`,
    and every later method with `_sample`.
    """

    groups: Any = None
    bins: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training(self, X: Any, y: Any = None, sample_weight: Any = None) -> Training:
        if y is None and get_tags(self).target_tags.required:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        seed(getattr(self, "random_state", None))
        sample = self._checked(X)
        if not len(sample):
            raise InputError("X has no rows.")
        given = {"y": y, "sample_weight": sample_weight}
        others = {
            name: a if hasattr(a, "__len__") else np.asarray(a)
            for name, a in given.items()
            if a is not None
        }
        check_aligned([("X", sample.native), *others.items()])
        if self.groups is None:
            if sample.named:
                raise InputError('Name the protected attribute\'s column, as in groups="race".')
            warnings.warn("No groups were given, so nothing is mitigated.", FairnessWarning, 3)
        self.grouper_, group = Grouper.fit(sample, self.groups, self.bins)
        self.n_features_in_ = len(sample.names)
        # A frame's columns may be named by numbers, which need not be their positions.
        self._titles = sample.names
        self.__dict__.pop("feature_names_in_", None)
        if sample.named:
            self.feature_names_in_ = np.array(sample.names, dtype=object)
        weight = None if sample_weight is None else read_weights(others["sample_weight"])
        return Training(sample, group, self.grouper_, others.get("y"), weight)

    def _sample(self, X: Any) -> Sample:
        """New rows. A frame's columns are found by name, so others may come and go."""
        if "n_features_in_" not in vars(self):
            check_is_fitted(self)
        sample = self._checked(X)
        if not (sample.named and "feature_names_in_" in vars(self)):
            if len(sample.names) != self.n_features_in_:
                raise InputError(
                    f"X has {len(sample.names)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            if sample.kind == "numpy" or set(sample.names) != set(self._titles):
                sample.names = self._titles
        return sample

    def _checked(self, X: Any) -> Sample:
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
        if (plain and np.isfinite(X).all()) or Sample.is_frame(X):
            return Sample(X)
        X = off_device(X)
        mixed = np.asarray(X, dtype=object) if isinstance(X, list) else X
        holds_text = getattr(mixed, "dtype", np.dtype(float)).kind in "OU" and any(
            isinstance(value, str) for value in np.asarray(mixed).flat
        )
        options = {"dtype": None} if holds_text else {}
        finite = False if holds_text else "allow-nan"
        given = mixed if holds_text else X
        try:
            checks = {"estimator": self, "input_name": "X", "ensure_all_finite": finite}
            return Sample(check_array(given, **checks, **options))
        except ValueError as error:
            raise InputError(str(error)) from error


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Mitigator):  # type: ignore[misc]
    """A mitigator that predicts classes.

    `classes_` is sorted, as scikit-learn needs. `labels_[code]` is the class of a code in
    `Training.y`, where of two classes the positive one is 1.
    """

    positive: Any = None
    punitive: bool = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _training(self, X: Any, y: Any = None, sample_weight: Any = None) -> Training:
        training = super()._training(X, y, sample_weight)
        many = get_tags(self).classifier_tags.multi_class
        self.labels_, codes = read_classes(training.y, self.positive, many)
        self.classes_ = np.sort(self.labels_)
        if (
            self.positive is None
            and training.X.named
            and (doubt := outcomes.guess_note(self.labels_.tolist()))
        ):
            warnings.warn(doubt, FairnessWarning, 3)
        return replace(training, y=codes)

    def _columns(self, positive: Floats) -> Floats:
        """`predict_proba`'s two columns, in the order of `classes_`, from the positive's chance."""
        both = np.empty((2, len(positive)))
        at = int(self.labels_[1] == self.classes_[1])
        both[at], both[1 - at] = positive, 1 - positive
        return both.T


def read_classes(y: Any, positive: Any = None, many: bool = False) -> tuple[NDArray[Any], Ints]:
    """The classes, and each row's code among them. Of two classes the positive one is 1.

    It is `positive` if that is given, and otherwise the `likely_positive`.
    """
    array = np.asarray(y)
    if array.ndim != 1 or array.dtype.kind == "c":
        y = array = column_or_1d(array, warn=True)
    axis = axis_of(to_series(array if array.dtype.kind in "biuf" else y, "y"))
    if None in axis.names or {"inf", "-inf"} & set(axis.names):
        blank = plural((~axis.known).sum(), "row")
        raise InputError(
            f"y holds NaN, a blank or infinity ({blank} blank). Fit on rows whose outcome is known."
        )
    alike = [fold(name or "") for name in axis.names]
    if len(set(alike)) < len(alike):
        axis = axis.renamed(alike, dict.fromkeys(alike))
    first = np.empty(len(axis.names), dtype=np.intp)
    first[axis.codes] = np.arange(len(array))
    classes = array[first]
    if classes.dtype == object and all(isinstance(c, int | np.bool_) for c in classes):
        classes = np.array(classes.tolist())  # as where a column with blanks has had them dropped
    kind = type_of_target(classes, raise_unknown=True)
    if kind == "continuous":
        raise InputError("Unknown label type: continuous. y must hold classes, and not amounts.")
    if len(classes) < 2:
        raise InputError(f"y holds only one class, {quote(classes[0])}. Both outcomes are needed.")
    order = np.argsort(classes)
    names = [outcomes.meaning(axis.names[code]) for code in order]
    if len(classes) > 2 and not many:
        held = listing(quote(axis.names[code]) for code in order)
        raise InputError(f"Only binary classification is supported, and y holds {held}.")
    if len(classes) == 2:
        if positive is not None:
            wanted = outcomes.same_as(spell(positive), {name or "" for name in names})
            if not wanted:
                raise InputError(
                    f"positive is {quote(positive)}, but y holds "
                    f"{listing(map(quote, classes[order]))}."
                )
            order = order[::-1] if names[0] in wanted else order
        elif not outcomes.likely_positive(names):
            order = order[::-1]
    return classes[order], np.argsort(order)[axis.codes]


def read_weights(given: Any) -> Floats:
    weight = np.asarray(given, dtype=float)
    if weight.ndim != 1:
        raise InputError(
            f"sample_weight has shape {weight.shape}, and needs one value for each row."
        )
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("sample_weight must be finite, and not negative.")
    if not weight.any():
        raise InputError("Every sample_weight is zero, so there is nothing to fit.")
    return weight


def gives_chances(estimator: Any) -> bool:
    """Whether the model that an estimator wraps has `predict_proba`. The default ones do."""
    return estimator.model is None or hasattr(estimator.model, "predict_proba")
