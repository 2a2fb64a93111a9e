"""Groups that are measured on the same lists, users or templates.

Rows from one such unit are not independent, so precision comes from the number of units. The
groups' errors are not independent either: in a list one group's gain is another's loss, and a
harsh template is harsh for everyone. The usual comparison is kept, with that correlation added.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from evenhand.measure.arrays import Floats, Ints, share
from evenhand.measure.comparison import Comparison
from evenhand.measure.counts import Grouping
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Contest, Gap, Interval
from evenhand.measure.means import with_spread
from evenhand.measure.pairs import Reach

#: Fewer units than this say too little about how units vary, so the interval is unbounded.
FEWEST_UNITS = 5
#: Every pair of groups is looked at, so the work grows with the square of their number.
MOST_GROUPS = 200
#: Keeps a difference that is only rounding from being called real.
_ROUNDING = 1e-9


class Paired(NamedTuple):
    """Estimates, and measures by groups by groups: how their errors move together."""

    estimates: Estimates
    correlation: Floats

    @classmethod
    def stack(cls, parts: Sequence["Paired"]) -> "Paired":
        estimates, correlations = zip(*parts, strict=True)
        return cls(Estimates.stack(estimates), np.vstack(correlations))

    def intervals(self, confidence: float) -> list[Interval]:
        """Each group's figure in the first measure."""
        ends = self.estimates.ends(confidence)
        return [Interval(*figure) for figure in ends[:, 0].T.tolist()]


def ratio(totals: Floats, weights: Floats, grain: float = 0) -> Paired:
    """Each group's total over its weight, from two tables of units by groups.

    `grain` is the most that one row adds to a total. A rare group looks steady merely because
    its lucky rows have not come yet, so its variance allows for a few of them.
    """
    weight = weights.sum(axis=0)
    value = share(totals.sum(axis=0), weight)
    residuals = totals - np.nan_to_num(value) * weights
    unseen = share(2 * grain, weight) ** 2 + (_ROUNDING * value) ** 2
    covariance = share(residuals.T @ residuals, np.outer(weight, weight))
    units, size, covariance = _corrected(covariance, weights)
    variance = np.diag(covariance) + unseen
    spread = np.where(units < FEWEST_UNITS, np.inf, np.sqrt(variance * size))
    estimates = Estimates(value[None], units[None], size[None], spread[None])
    return Paired(estimates, _correlation(covariance, variance))


def separate(values: Floats, groups: Grouping) -> Paired:
    """Each group's mean, where a unit has one figure and is in one group. NaN is left out."""
    known, figures = ~np.isnan(values), np.nan_to_num(values)
    n = groups.total(known.astype(float))
    mean = share(groups.total(figures), n)
    squares = groups.total(np.where(known, figures - mean[groups.index], 0) ** 2)
    variance = share(squares * n, n * np.maximum(n - 1, 1)) + (_ROUNDING * mean) ** 2
    estimates = with_spread(mean, n, n, variance)
    if n.sum() < 2 * FEWEST_UNITS:  # a small group borrows its spread, but from too few
        estimates = replace(estimates, spread=np.full((1, len(n)), np.inf))
    return Paired(estimates, np.zeros((1, len(n), len(n))))


def rate(hits: Floats, rows: Floats) -> Paired:
    """Each group's share of hits, from two tables of units by groups."""
    value = share(hits.sum(axis=0), rows.sum(axis=0))
    return proportion(value, share(hits - value * rows, rows.sum(axis=0)), rows)


def proportion(
    value: Floats, influence: Floats, rows: Floats, most: Floats | None = None
) -> Paired:
    """Figures from 0 to 1, given how far each unit moves each and how many rows it has.

    They get the binomial limits of the number of independent rows that would be as precise,
    which is Korn and Graubard's method. That number is at most `most`, by default the rows.
    """
    influence = np.nan_to_num(influence)
    _, size, covariance = _corrected(influence.T @ influence, rows)
    variance, n = np.diag(covariance), rows.sum(axis=0)
    effective = np.where(variance > 0, share(value * (1 - value), variance), size)
    effective = np.minimum(effective, n if most is None else most)
    few_units = (ndtri(0.025) / stdtrit(np.maximum(size - 1, 1), 0.025)) ** 2
    estimates = Estimates(value[None], n[None], (effective * few_units)[None])
    return Paired(estimates, _correlation(covariance, variance))


def _corrected(covariance: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The number of units, their effective number, and the covariance without its downward bias."""
    size = share(weights.sum(axis=0) ** 2, np.einsum("ug,ug->g", weights, weights))
    factor = np.sqrt(size / np.maximum(size - 1, 0.5))
    units = np.count_nonzero(weights, axis=0).astype(float)
    return units, size, covariance * np.outer(factor, factor)


def _correlation(covariance: Floats, variance: Floats) -> Floats:
    correlation = np.nan_to_num(share(covariance, np.sqrt(np.outer(variance, variance))))
    return np.asarray(np.clip(correlation, -1, 1 - _ROUNDING)[None])


@dataclass(frozen=True, eq=False)
class _PairedReach(Reach):
    """Donner and Zou's correlated form. With even margins it is the paired t, and Fieller's."""

    correlation: Floats

    def floors(self, first: object, second: object) -> tuple[Floats, Floats]:
        places: Any = np.indices(self.value.shape)
        i, j = (tuple(axis[index] for axis in places) for index in (first, second))
        a, down, b, up = self.value[i], self.down[i], self.value[j], self.up[j]
        with np.errstate(divide="ignore", invalid="ignore"):
            shared = self.correlation[(*i, j[1])] * down * up
            margin = np.sqrt(np.maximum(down * down + up * up - 2 * shared, 0))
            slack, middle = np.maximum(a * a - down * down, 0), a * b - shared
            divisor = middle + np.sqrt(np.maximum(middle * middle - slack * (b * b - up * up), 0))
            times = slack / np.where(slack == 0, 1, divisor)
        unbounded = np.isinf(down + up)
        return a - b - np.where(unbounded, np.inf, margin), np.where(unbounded, 0, times)


@dataclass(frozen=True, eq=False)
class _PairedContest(Contest):
    correlation: Floats = field(default_factory=lambda: np.zeros(0))

    @cached_property
    def reaches(self) -> tuple[Reach, Reach]:
        near, far = (
            _PairedReach(reach.value, reach.down, reach.up, self.correlation)
            for reach in super().reaches
        )
        return near, far

    @cached_property
    def _shortlist(self) -> Ints:
        """Every group: one that is beaten alone may still be in the closest-matched pair."""
        return np.indices(self.compared.shape)[1]  # type: ignore[no-any-return]

    def _subset(self, rows: Ints, groups: Ints) -> Self:
        return replace(super()._subset(rows, groups), correlation=self.correlation[rows])

    @cached_property
    def gaps(self) -> list[Gap]:
        """The usual gaps, led by the pair whose difference is the most times its own margin."""
        near, failing = self.reaches[0], self._judge()[1]
        apart = near.value[:, :, None] - near.value[:, None, :]
        support = np.nan_to_num(share(apart, apart - near.all_floors()[0] + _ROUNDING))
        gaps = []
        for row, gap in enumerate(super().gaps):
            eligible = failing[row] if failing[row].any() else self._counted[row]
            scores = np.where(eligible & (apart[row] >= 0), support[row], -1)
            high, low = divmod(int(scores.argmax()), len(scores))
            gaps.append(gap._replace(lead=(high, low)) if gap.lead else gap)
        return gaps


@dataclass(frozen=True, eq=False, kw_only=True)
class PairedComparison(Comparison):
    """A comparison whose `people` are the units that each group appears in."""

    correlation: Floats

    @cached_property
    def contest(self) -> Contest:
        return _PairedContest(**vars(super().contest), correlation=self.correlation)
