"""The largest gap between groups, its interval, and the verdict that follows.

A gap's near end, the evidence that groups differ, is widened for every comparison that the audit
makes, since any one of them could look large by chance. Its far end needs no widening: a pass
requires every pair to be within the limits, so more pairs only make a pass harder.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from evenhand.measure.arrays import Bools, Floats, Ints, finite, share
from evenhand.measure.criteria import Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.pairs import Reach, contenders

_FEW_GROUPS = 16
_MOST_GROWTH = 1e6


class Interval(NamedTuple):
    """A figure with its limits. NaN is undefined, and infinity is unbounded."""

    value: float
    low: float
    high: float

    def to_dict(self) -> dict[str, float | None]:
        return {"value": finite(self.value), "low": finite(self.low), "high": finite(self.high)}


UNDEFINED = Interval(np.nan, np.nan, np.nan)


class Gap(NamedTuple):
    """How far apart the groups are in one measure."""

    verdict: Verdict
    #: The largest difference between two groups.
    difference: Interval
    #: The smallest ratio between two groups.
    ratio: Interval
    #: The higher and the lower group of the best-supported pair.
    lead: tuple[int, int] | None

    @property
    def real(self) -> bool:
        """Whether some groups are shown to differ at all, within the limits or not."""
        return self.difference.low > 0


@dataclass(frozen=True, eq=False)
class Contest:
    """Some measures for some groups, with the terms on which they are compared."""

    estimates: Estimates
    #: Measures by groups: which groups take part.
    compared: Bools
    #: Measures by groups: a pair counts if either of its groups is marked.
    anchor: Bools
    #: For each measure: the chance of error allowed at one ordered pair's near end and far end.
    near_tail: Floats
    far_tail: Floats
    #: For each measure: infinity, and 0, where the limit does not apply.
    tolerance: Floats
    min_ratio: Floats

    @classmethod
    def of(
        cls,
        estimates: Estimates,
        compared: Bools,
        reference: int | None,
        alpha: Floats,
        confidence: float,
        limits: tuple[Floats, Floats],
    ) -> Self:
        """Compare every pair, or each group with `reference`. Measure i may err by `alpha[i]`."""
        shape = estimates.value.shape
        anchor = np.full(shape[1], True) if reference is None else np.arange(shape[1]) == reference
        k = (compared & ~np.isnan(estimates.value)).sum(axis=1)
        ordered_pairs = np.maximum((k - 1) * (k if reference is None else 2), 2)
        return cls(
            estimates,
            np.broadcast_to(compared, shape),
            np.broadcast_to(anchor, shape),
            alpha / ordered_pairs,
            np.full(shape[0], (1 - confidence) / 2),
            *limits,
        )

    @cached_property
    def reaches(self) -> tuple[Reach, Reach]:
        """Each group's margins for the near ends and for the far ends."""
        value = np.where(self.compared, self.estimates.value, np.nan)
        return (
            Reach(value, *self.estimates.margins(self.near_tail, exact=True)),
            Reach(value, *self.estimates.margins(self.far_tail)),
        )

    def pairs(self, row: Ints, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """The value, low and high of first - second, and of first / second, in measure `row`."""
        near, far = self.reaches
        a, b = near.value[row, first], near.value[row, second]
        rising = a >= b
        high = row, np.where(rising, first, second)
        low = row, np.where(rising, second, first)
        (least, fewest), (most, smallest) = near.floors(high, low), far.floors(low, high)
        with np.errstate(divide="ignore", invalid="ignore"):
            difference = np.where(rising, [a - b, least, -most], [a - b, most, -least])
            ratio = np.where(rising, [a / b, fewest, 1 / smallest], [a / b, smallest, 1 / fewest])
        return difference, np.where((a < 0) | (b < 0), np.nan, ratio)

    def _subset(self, rows: Ints, groups: Ints) -> Self:
        index = rows[:, None], groups
        return type(self)(
            self.estimates.map(lambda array: array[index]),
            self.compared[index],
            self.anchor[index],
            self.near_tail[rows],
            self.far_tail[rows],
            self.tolerance[rows],
            self.min_ratio[rows],
        )

    @cached_property
    def _shortlist(self) -> Ints:
        """Measures by the groups that can decide them."""
        rows, k = self.compared.shape
        if k <= _FEW_GROUPS:
            return np.broadcast_to(np.arange(k), (rows, k))
        always = self.anchor.copy() if not self.anchor.all() else np.zeros((rows, k), dtype=bool)
        # The best-supported pair is usually between large groups, extreme or not.
        size = np.where(self.compared, np.nan_to_num(self.estimates.size), 0)
        np.put_along_axis(always, np.argpartition(-size, 8, axis=1)[:, :8], True, axis=1)
        return contenders(*self.reaches, always)

    @cached_property
    def _counted(self) -> Bools:
        """Measures by first group by second group: the pairs that are compared."""
        present = ~np.isnan(self.reaches[0].value)
        anchored = self.anchor[:, :, None] | self.anchor[:, None, :]
        distinct = ~np.eye(present.shape[1], dtype=bool)
        counted: Bools = present[:, :, None] & present[:, None, :] & anchored & distinct
        return counted

    def _judge(self) -> tuple[Floats, Bools, Bools]:
        """Four limits for each measure, which pairs fail, and which measures pass."""
        (least, fewest), (most, smallest) = (reach.all_floors() for reach in self.reaches)
        counted = self._counted
        with np.errstate(divide="ignore"):
            highest_ratio = 1 / fewest
        extremes = np.where(counted, [least, -most, -smallest, -highest_ratio], -np.inf)
        ends = extremes.reshape(4, len(counted), -1).max(axis=2, initial=-np.inf) * np.array(
            [[1], [1], [-1], [-1]]
        )
        beyond = least > self.tolerance[:, None, None]
        # Figures of opposite signs have a ratio below 0, which breaks no limit if there is none.
        least_ratio = np.where(self.min_ratio > 0, self.min_ratio, -np.inf)[:, None, None]
        failing = counted & (beyond | (highest_ratio < least_ratio))
        within = (ends[1] <= self.tolerance) & ((ends[2] >= self.min_ratio) | (self.min_ratio == 0))
        return ends, failing, within & counted.any(axis=(1, 2))

    @cached_property
    def _complete(self) -> Bools:
        """For each measure, whether every compared group has a figure."""
        return ~np.asarray((self.compared & np.isnan(self.estimates.value)).any(axis=1))

    @cached_property
    def gaps(self) -> list[Gap]:
        """One gap for each measure."""
        rows, k = self.compared.shape
        few = self if k <= _FEW_GROUPS else self._subset(np.arange(rows), self._shortlist)
        ends, failing, within = few._judge()
        near, counted = few.reaches[0], few._counted
        a, b = near.value[:, :, None], near.value[:, None, :]
        largest = np.where(counted, a - b, -np.inf).max(axis=(1, 2))
        smallest = np.fmin.reduce(np.where(counted, share(b, a), np.nan), axis=(1, 2))
        has_ratio = ~np.isnan(smallest) & ~(self.reaches[0].value < 0).any(axis=1)

        fails = np.asarray(failing.any(axis=(1, 2)))
        support = np.nan_to_num(share(a - b, np.hypot(near.down[:, :, None], near.up[:, None, :])))
        eligible = np.where(fails[:, None, None], failing, counted)
        best = np.where(eligible, support, -np.inf).reshape(rows, -1).argmax(axis=1)
        lead = self._shortlist[np.arange(rows), np.array(np.divmod(best, counted.shape[1]))]

        difference = np.array([largest, np.maximum(ends[0], 0), ends[1]])
        ratio = np.where(has_ratio, [smallest, ends[2], np.minimum(ends[3], 1)], np.nan)
        verdicts = [
            Verdict.FAIL if failed else Verdict.PASS if passed else Verdict.INCONCLUSIVE
            for failed, passed in zip(fails, within & self._complete, strict=True)
        ]
        return [
            Gap(verdict, Interval(*apart), Interval(*times), (high, low))
            if apart[0] >= 0
            else Gap(Verdict.INCONCLUSIVE, UNDEFINED, UNDEFINED, None)
            for verdict, apart, times, (high, low) in zip(
                verdicts, difference.T.tolist(), ratio.T.tolist(), lead.T.tolist(), strict=True
            )
        ]

    def growth(self, rows: Sequence[int]) -> dict[int, tuple[float, Verdict]]:
        """How many times the people would settle each of `rows`, and how, if no figure moved.

        A measure that no number of people would settle is left out.
        """
        index, steps = np.array(rows, dtype=np.intp), 12
        tried = self._subset(index.repeat(steps), self._shortlist[index.repeat(steps)])
        complete = self._complete[index, None]
        each, start, span = np.arange(len(index)), np.ones(len(index)), _MOST_GROWTH
        for _ in range(2):  # a coarse search, then a fine one: together within 10%
            span **= 1 / steps
            factors = start[:, None] * span ** np.arange(1, steps + 1)
            grown = replace(tried, estimates=tried.estimates.grown(factors.reshape(-1, 1)))
            _, failing, within = grown._judge()
            fails = failing.any(axis=(1, 2)).reshape(-1, steps)
            settled = fails | (within.reshape(-1, steps) & complete)
            first = settled.argmax(axis=1)
            start = factors[each, first] / span
        return {
            row: (start[i] * span, Verdict.FAIL if fails[i, first[i]] else Verdict.PASS)
            for i, row in enumerate(rows)
            if settled[i].any()
        }
