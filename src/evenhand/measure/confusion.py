"""Confusion matrices by group, and the rates that follow from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from evenhand.measure.arrays import Bools, Floats, Ints, share
from evenhand.measure.counts import Counts, Grouping
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import LABELLED, REJECTED, SELECTED, Cell, Rate, indicator

# The position in `Cell`, by outcome (negative, positive, unknown) and decision (no, yes).
_POSITION = np.array([[3, 1], [2, 0], [5, 4]])


def cell_positions(counts: Counts, positive: int = 1) -> Ints:
    """Where in `Cell` each cell of some tidy counts belongs."""
    outcome = np.where(counts.label.known, counts.label.codes == positive, 2)
    return np.asarray(_POSITION[outcome, (counts.decision.codes == positive).astype(np.intp)])


@dataclass(frozen=True, eq=False)
class Confusion:
    """Arrays of groups by the members of `Cell`."""

    people: Floats
    weight: Floats
    weight2: Floats

    @classmethod
    def of(cls, counts: Counts, grouping: Grouping, positive: int = 1) -> "Confusion":
        """Tabulate tidy counts, taking the class with the code `positive` against the rest."""
        return cls._of_cells(counts, grouping, cell_positions(counts, positive))

    @classmethod
    def of_agreement(cls, counts: Counts, grouping: Grouping) -> "Confusion":
        """For many classes: each right decision as a true positive, each wrong one as a false."""
        outcome = np.where(counts.label.known, counts.label.codes == counts.decision.codes, 2)
        return cls._of_cells(counts, grouping, _POSITION[outcome, 1])

    @classmethod
    def _of_cells(cls, counts: Counts, grouping: Grouping, slot: Ints) -> "Confusion":
        people = grouping.cross(counts.people, slot, len(Cell))
        if counts.plan.weight is None:
            return cls(people, people, people)
        weights = (grouping.cross(w, slot, len(Cell)) for w in (counts.weight, counts.weight2))
        return cls(people, *weights)

    @classmethod
    def expected(
        cls, group: Ints, groups: int, outcome: Bools, chance: Floats, weight: Floats | None = None
    ) -> "Confusion":
        """What to expect of rows that are each selected with some chance."""

        def cells(amounts: Floats | float) -> Floats:
            table = np.zeros((groups, len(Cell)))
            for columns, part in (([1, 0], chance), ([3, 2], 1 - chance)):
                table[:, columns] = np.bincount(
                    group * 2 + outcome, part * amounts, groups * 2
                ).reshape(-1, 2)
            return table

        people = cells(1.0)
        return (
            cls(people, people, people)
            if weight is None
            else cls(people, cells(weight), cells(weight**2))
        )

    def map(self, change: Callable[[Floats], Floats]) -> "Confusion":
        """Apply the same change to every array."""
        return Confusion(change(self.people), change(self.weight), change(self.weight2))

    def take(self, groups: Sequence[int]) -> "Confusion":
        return self.map(lambda table: table[list(groups)])

    def pooled(self) -> "Confusion":
        """Everyone as one group."""
        return self.map(lambda table: table.sum(axis=0, keepdims=True))

    def count(self, cells: Cell) -> Floats:
        """The number of people in `cells`, for each group."""
        return self.people @ indicator(cells)

    @property
    def one_sided(self) -> Bools:
        """The groups whose outcomes are known after one decision only, as for loans never made."""
        selected, rejected = (
            (self.count(side & LABELLED) == 0) & (self.count(side) > 0)
            for side in (SELECTED, REJECTED)
        )
        return np.asarray(selected | rejected)

    def rates(self, rates: Sequence[Rate]) -> Estimates:
        """Each rate for each group."""
        of, rest, needs_both_sides = _masks(tuple((rate.of, rate.among) for rate in rates))
        hits, misses = of @ self.weight.T, rest @ self.weight.T
        value = share(hits, hits + misses)
        if self.people[:, -2:].any():
            value[np.ix_(needs_both_sides, self.one_sided)] = np.nan
        n = (of + rest) @ self.people.T
        if self.weight is self.people:
            return Estimates(value, n, n)
        hits2, misses2 = of @ self.weight2.T, rest @ self.weight2.T
        kish = share((hits + misses) ** 2, hits2 + misses2)
        # Kish's size assumes that weights are unrelated to the outcome, so it is also worked out
        # from the typical weight of each. A group that lacks one borrows their overall ratio.
        hit, miss = share(hits2, hits), share(misses2, misses)
        ratio = share(hits2.sum(1) * misses.sum(1), hits.sum(1) * misses2.sum(1))[:, None]
        hit, miss = np.where(hits, hit, miss * ratio), np.where(misses, miss, share(hit, ratio))
        linearised = share(hits + misses, (1 - value) * hit + value * miss)
        return Estimates(value, n, np.fmin(kish, linearised))

    def selected_share(self, compared: Bools) -> Estimates:
        """Each group's share of all the selected among the `compared` groups."""
        chosen, chosen2 = self.weight @ indicator(SELECTED), self.weight2 @ indicator(SELECTED)
        total, total2 = chosen[compared].sum(), chosen2[compared].sum()
        value = np.where(compared, share(chosen, total), np.nan)
        size = np.full_like(value, share(total**2, total2))
        # Shares of one whole pull against each other. Poisson variances allow for that.
        spread = np.sqrt(share(np.maximum(chosen2, share(total2, size)), total2))
        n = np.full_like(value, self.count(SELECTED)[compared].sum())
        return Estimates(value[None], n[None], size[None], spread[None])

    def cost(self, cost_fp: float, cost_fn: float) -> Estimates:
        """The expected cost of errors for one person of each group."""
        price = cost_fp * indicator(Cell.FP) + cost_fn * indicator(Cell.FN)
        known = indicator(LABELLED)
        total = self.weight @ known
        value = np.where(self.one_sided, np.nan, share(self.weight @ price, total))
        size = share(total**2, self.weight2 @ known)
        # Half an error of each kind is added, so that a group with none still has an interval.
        squares = (self.weight2 * known * (price - value[:, None]) ** 2).sum(axis=1)
        variance = share(squares, total**2) * size + share((cost_fp**2 + cost_fn**2) / 2, size)
        return Estimates(
            value[None], self.count(LABELLED)[None], size[None], np.sqrt(variance)[None]
        )


@cache
def _masks(rates: tuple[tuple[Cell, Cell], ...]) -> tuple[Floats, Floats, Bools]:
    return (
        np.array([indicator(of) for of, _ in rates]),
        np.array([indicator(among & ~of) for of, among in rates]),
        np.array([a in LABELLED and a not in SELECTED and a not in REJECTED for _, a in rates]),
    )
