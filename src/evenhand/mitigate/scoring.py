"""A scorer with which scikit-learn's searches and cross-validation can weigh fairness."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.errors import InputError, unknown
from evenhand.measure.comparison import Comparison
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Criterion, Limits, find_criterion
from evenhand.mitigate.base import read_classes
from evenhand.mitigate.summary import comparison_of
from evenhand.tables.frames import check_aligned
from evenhand.tables.sample import Grouper, Sample

_KINDS = ("accuracy_within_limits", "gap", "ratio")
#: A point beyond the limits costs this many points of accuracy, far more than it could buy.
_EXCESS_PRICE = 5


def merit(accuracy: float, comparison: Comparison) -> float:
    """The accuracy, less a price for any excess over the limits. An undefined ratio is none."""
    limits = comparison.terms.limits
    gap, ratio = (interval.value for interval in comparison.widest(comparison.terms.criteria[0]))
    too_far = 0 if limits.tolerance is None else gap - limits.tolerance
    too_low = 0 if limits.min_ratio is None or math.isnan(ratio) else limits.min_ratio - ratio
    return accuracy - _EXCESS_PRICE * max(too_far, too_low, 0)


@dataclass(frozen=True)
class FairnessScorer:
    """What `fairness_scorer` returns."""

    groups: Any
    criterion: Criterion
    limits: Limits
    kind: str
    bins: Any
    positive: Any

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        check_aligned([("X", X), ("y", y)])
        grouper, group = Grouper.fit(
            Sample(X if Sample.is_frame(X) else np.asarray(X)), self.groups, self.bins
        )
        classes, outcome = read_classes(y, self.positive)
        selected = np.asarray(estimator.predict(X)) == classes[1]
        confusion = Confusion.expected(group, len(grouper.groups), outcome == 1, selected * 1.0)
        comparison = comparison_of(confusion, grouper, self.criterion, self.limits)
        if any(comparison.gap(measure).lead is None for measure in self.criterion.measures):
            raise InputError(
                f"These rows have no two groups to compare on {self.criterion.words}. "
                "Use fewer folds, or stratify them by group and outcome."
            )
        gap, ratio = (interval.value for interval in comparison.widest(self.criterion))
        if self.kind == "gap":
            return -gap
        if self.kind == "ratio":
            return ratio
        return merit(float(np.mean(selected == outcome)), comparison)


def fairness_scorer(
    groups: Any,
    criterion: str = "equalized_odds",
    *,
    kind: str = "accuracy_within_limits",
    tolerance: float | None = None,
    min_ratio: float | None = None,
    bins: Any = None,
    positive: Any = None,
) -> FairnessScorer:
    """A value for `scoring=`, which reads the protected attribute from X. Higher is better.

    By default it is the accuracy, less five times any excess over the limits. `kind="gap"` gives
    minus the largest difference between groups, and `kind="ratio"` the smallest ratio. Report
    those, but do not search on them alone: a model that rejects everyone has no gap.

    `groups` names the protected columns of X. `criterion`, `tolerance`, `min_ratio`, `bins` and
    `positive` are as in `audit`.

    >>> import polars as pl
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = pl.DataFrame({"sex": list("ffffmmmm")}), [1, 1, 1, 0] * 2
    >>> fairness_scorer("sex")(DummyClassifier().fit(X, y), X, y)
    0.75
    """
    if kind not in _KINDS:
        raise unknown("There is no kind of score", str(kind), _KINDS)
    limits = Limits.given(tolerance, min_ratio)
    return FairnessScorer(groups, find_criterion(criterion), limits, kind, bins, positive)
