"""The thresholds on offer to each group, and what each of them would do."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np

from evenhand.measure.arrays import Bools, Floats, Ints, rows_by_group, share
from evenhand.measure.confusion import Confusion
from evenhand.measure.levels import shortest_between
from evenhand.measure.rates import SELECTED, Cell, indicator

#: Besides the corners of its ROC hull, each group is offered about this many thresholds.
_GRID = 600
_MANY_ROWS = 100_000

T = TypeVar("T")
U = TypeVar("U")


class Ranked(NamedTuple):
    """One group's people of one outcome, by rising score."""

    scores: Floats
    #: The weight below each position, and at the end the total. None if each weighs 1.
    below: Floats | None
    #: The number of people, and the sum of their squared weights.
    people: float
    weight2: float

    def at_or_above(self, position: Ints) -> Floats:
        if self.below is None:
            return (len(self.scores) - position).astype(float)
        return np.asarray(self.below[-1] - self.below[position])

    def selected(self, thresholds: Floats) -> Floats:
        return self.at_or_above(np.searchsorted(self.scores, thresholds))

    def next_lower(self, thresholds: Floats) -> Floats:
        position = np.searchsorted(self.scores, thresholds)
        if not len(self.scores):
            return np.full(len(thresholds), -np.inf)
        return np.where(position > 0, self.scores[position - 1], -np.inf)


def rank(
    scores: Floats,
    outcome: Ints,
    group: Ints,
    groups: int,
    weight: Floats | None,
    count: Floats | None,
) -> list[tuple[Ranked, Ranked]]:
    """Each group's negatives and positives. A row stands for `count` people of equal `weight`."""

    def of_rows(rows: Ints) -> Ranked:
        own = scores[rows]
        if weight is None and count is None:
            own.sort()
            return Ranked(own, None, len(own), len(own))
        people, each = (np.ones(len(rows)) if a is None else a[rows] for a in (count, weight))
        counted = np.flatnonzero(people * each)
        counted = counted[np.argsort(own[counted])]
        below = np.append(0, np.cumsum((people * each)[counted]))
        return Ranked(own[counted], below, people[counted].sum(), float(people @ each**2))

    ranked = _each(of_rows, rows_by_group(group * 2 + outcome, groups * 2), len(scores))
    return list(zip(ranked[::2], ranked[1::2], strict=True))


def _each(work: Callable[[T], U], parts: Sequence[T], rows: int) -> list[U]:
    """`work` on each part. NumPy sorts and searches on any core, which pays for many `rows`."""
    if rows < _MANY_ROWS:
        return list(map(work, parts))
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(work, parts))


def _corners(ranked: tuple[Ranked, Ranked]) -> Floats:
    """The thresholds at the corners of the ROC curve's convex hull."""
    from scipy.optimize import isotonic_regression

    negatives, positives = ranked
    scores = positives.scores
    if not len(scores):
        return scores
    first = np.flatnonzero(np.append(True, scores[1:] != scores[:-1]))
    steps = scores[first]
    gained = -np.diff(positives.at_or_above(first), append=0)
    paid = -np.diff(negatives.selected(steps), append=0)
    # Along the hull, each further true positive costs more false positives than the one before.
    gained = np.maximum(gained, 1e-300)
    blocks = isotonic_regression(paid / gained, weights=gained, increasing=False).blocks
    return np.asarray(steps[blocks[:-1]])


def cheapest_single(
    ranked: Sequence[tuple[Ranked, Ranked]], costs: tuple[float, float], cap: float | None = None
) -> float:
    """The one threshold for everyone that costs least and keeps to `cap`, on a fine grid."""
    stride = max(sum(len(side.scores) for pair in ranked for side in pair) // 4000, 1)
    steps = np.unique(
        np.concatenate([*(s.scores[::stride] for pair in ranked for s in pair), [np.inf]])
    )
    fp, tp = np.sum([[side.selected(steps) for side in pair] for pair in ranked], axis=0)
    allowed = cap is None or fp + tp <= cap * (fp[0] + tp[0])
    at = int(np.argmin(np.where(allowed, costs[0] * fp - costs[1] * tp, np.inf)))
    if at == len(steps) - 1:
        return np.inf
    below = max(float(side.next_lower(steps[at : at + 1])[0]) for pair in ranked for side in pair)
    return shortest_between(below if at else float(2 * steps[0] - steps[1]), float(steps[at]))


@dataclass(frozen=True, eq=False)
class Menu:
    """Offers, one to a row, by group and then by rising threshold.

    Each group's first offer selects everyone and its last selects nobody. A *mix* gives each offer
    a chance, and a group's chances add up to 1.
    """

    group: Ints
    threshold: Floats
    #: The group's highest score under each threshold. NaN where the user set the threshold.
    next_lower: Floats
    #: The weight in each member of `Cell`.
    cells: Floats
    #: Whether an offer is a corner of the ROC hull. Mixes of corners reach every best rule.
    corner: Bools
    #: Whether an offer is the decision in use today.
    today: Bools
    #: Groups by `Cell`: the people, and the squared weight, in each unit of weight.
    people_per_weight: Floats
    weight2_per_weight: Floats

    @classmethod
    def of(
        cls, ranked: Sequence[tuple[Ranked, Ranked]], today: float, also: Sequence[float] = ()
    ) -> Self:
        """Make offers for ranked people, including `today`'s threshold and those in `also`."""
        parts, per_weight = [], []
        hulls = _each(_corners, ranked, sum(len(side.scores) for pair in ranked for side in pair))
        for index, ((no, yes), corners) in enumerate(zip(ranked, hulls, strict=True)):
            stride = max((len(no.scores) + len(yes.scores)) // _GRID, 1)
            grid = no.scores[::stride], yes.scores[::stride]
            steps = np.unique(np.concatenate([corners, *grid, [-np.inf, today, *also, np.inf]]))
            lower = np.maximum(no.next_lower(steps), yes.next_lower(steps))
            fp, tp = no.selected(steps), yes.selected(steps)
            nobody = np.zeros(len(steps))
            cells = np.array([tp, fp, tp[0] - tp, fp[0] - fp, nobody, nobody]).T
            lower[np.isin(steps, [today, *also])] = np.nan
            corner = np.isinf(steps) | np.isin(steps, corners)
            parts.append((np.full(len(steps), index), steps, lower, cells, corner, steps == today))
            sides = np.array([[side.people, side.weight2] for side in (yes, no, yes, no)])
            ratios = np.nan_to_num(share(sides, np.array([[tp[0]], [fp[0]]] * 2)))
            per_weight.append(np.vstack([ratios, np.zeros((2, 2))]))
        columns = (np.concatenate(column) for column in zip(*parts, strict=True))
        return cls(*columns, *np.array(per_weight).transpose(2, 0, 1))

    @classmethod
    def of_confusions(cls, thresholds: Floats, tables: Sequence[Confusion], today: int) -> Self:
        """Offer every group the same rising thresholds, whose effects are known already."""
        groups, steps = len(tables[0].weight), np.arange(len(thresholds))
        cells = np.stack([table.weight for table in tables], axis=1).reshape(-1, len(Cell))
        cells[:, 4:] = 0  # people with no outcome have no cost
        everything = np.ones(len(cells), dtype=bool)
        ones = np.ones((groups, len(Cell)))
        levels = np.tile(np.append(-np.inf, thresholds[1:]), groups)
        group = np.arange(groups).repeat(len(steps))
        return cls(
            group, levels, levels, cells, everything, np.tile(steps == today, groups), ones, ones
        )

    @property
    def groups(self) -> int:
        return len(self.people_per_weight)

    @cached_property
    def starts(self) -> Ints:
        """Where each group's offers start, and at the end where the last group's stop."""
        return np.searchsorted(self.group, np.arange(self.groups + 1))

    @cached_property
    def total(self) -> float:
        return float(self.cells[self.starts[:-1]].sum())

    @cached_property
    def selected(self) -> Floats:
        """The share of all people that each offer selects."""
        return self.cells @ indicator(SELECTED) / self.total

    def mixed(self, mix: Floats, amounts: Floats) -> Floats:
        """Each group's expected amount, where `amounts` has offers as its last axis."""
        return np.add.reduceat(amounts * mix, self.starts[:-1], axis=-1)

    def only(self, offers: Ints) -> Floats:
        """The mix that gives each group one offer for certain."""
        mix = np.zeros(len(self.group))
        mix[offers] = 1
        return mix

    def best(self, badness: Floats) -> Ints:
        """Each group's offer of least `badness`."""
        lowest = np.minimum.reduceat(badness, self.starts[:-1])
        found = np.flatnonzero(badness == lowest[self.group])
        return found[np.unique(self.group[found], return_index=True)[1]]

    def confusion(self, mix: Floats) -> Confusion:
        weight = self.mixed(mix, self.cells.T).T
        return Confusion(weight * self.people_per_weight, weight, weight * self.weight2_per_weight)

    def in_lottery(self, mix: Floats) -> Floats:
        """The share of all people who are in each group and whose decision a lottery makes."""
        used, starts = mix > 0, self.starts[:-1]
        most = np.maximum.reduceat(np.where(used, self.selected, 0), starts)
        return np.asarray(most - np.minimum.reduceat(np.where(used, self.selected, 1), starts))

    def grown(self, factor: Floats) -> Self:
        """The same offers, had each group been seen in `factor` times as many people."""
        return replace(self, weight2_per_weight=self.weight2_per_weight / factor[:, None])
