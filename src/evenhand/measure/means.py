"""Means of per-row figures by group: scores, predictions, errors."""

from dataclasses import replace

import numpy as np

from evenhand.measure.arrays import Bools, Floats, share
from evenhand.measure.counts import Counts, Grouping
from evenhand.measure.estimates import Estimates

#: A small group's own spread is unreliable, so it borrows this many people's worth from everyone.
_BORROWED_PEOPLE = 20


def mean(counts: Counts, grouping: Grouping, figure: str, cells: Bools) -> Estimates:
    """The weighted mean of a figure over some of the cells, for each group."""

    def total(amounts: Floats) -> Floats:
        return grouping.total(np.where(cells, amounts, 0))

    weight, weight2 = total(counts.weight), total(counts.weight2)
    value = share(total(counts.sums[figure]), weight)
    size = share(weight**2, weight2)
    suffix = "" if counts.plan.weight is None else "*w"
    first, second = (total(counts.sums[f"{figure}{power}{suffix}"]) for power in ("", "^2"))
    squares = np.maximum(second - 2 * value * first + value**2 * weight2, 0)
    variance = share(squares, weight2) * size / np.maximum(size - 1, 1)
    return with_spread(value, total(counts.people), size, variance)


def with_spread(value: Floats, n: Floats, size: Floats, variance: Floats) -> Estimates:
    """One measure, given the variance per person in each group.

    A small group that happens to look uniform would get far too narrow an interval, so its
    variance is raised towards that of everyone together. It is never lowered.
    """
    defined = np.isfinite(variance + value)
    part = share(size[defined], size[defined].sum())
    pooled = part @ (variance[defined] + (value[defined] - part @ value[defined]) ** 2)
    if pooled <= 1e-14 * np.max(value[defined] ** 2, initial=0):
        # Everyone looks alike, but the next person might not be.
        variance = share(np.maximum(value**2, 1), size)
    moderated = (size * variance + _BORROWED_PEOPLE * pooled) / (size + _BORROWED_PEOPLE)
    spread = np.sqrt(np.maximum(variance, moderated))
    return Estimates(value[None], n[None], size[None], spread[None])


def root(squares: Estimates) -> Estimates:
    """The square root of a mean of squares, with its spread by the delta method."""
    value = np.sqrt(squares.value)
    spread = np.asarray(squares.spread)
    return replace(squares, value=value, spread=np.fmin(share(spread, 2 * value), np.sqrt(spread)))


def deviation(counts: Counts, figure: str, cells: Bools) -> float:
    """The standard deviation of a figure over everyone in the cells."""
    weight = counts.weight[cells].sum()
    first, second = (share(counts.sums[figure + p][cells].sum(), weight) for p in ("", "^2"))
    return float(np.sqrt(np.maximum(second - first**2, 0)))


def usual_deviation(counts: Counts, figure: str, cells: Bools) -> float:
    """The same, but at most twice that within a typical group, which one outlier cannot inflate."""
    grouping = counts.grouped(counts.plan.groups)
    weight, first, second = (
        grouping.total(amounts * cells)
        for amounts in (counts.weight, counts.sums[figure], counts.sums[f"{figure}^2"])
    )
    within = share(second, weight) - share(first, weight) ** 2
    within = np.sort(within[(grouping.total(counts.people * cells) >= 30) & (within > 0)])
    most = 2 * np.sqrt(within[(len(within) - 1) // 2]) if len(within) > 1 else np.inf
    return float(np.minimum(deviation(counts, figure, cells), most))
