"""Moving one group's values of a column onto another distribution, changing as little as may be."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand.measure.arrays import Bools, Floats, Ints, share

#: A group's quantiles are rough below this many values.
_ENOUGH = 30
#: The most points at which a group's repair is stored. It is a straight line between them.
_KNOTS = 1000


def _trust(sizes: NDArray[np.intp]) -> Floats:
    """From 0 to 1: how far a group's own distribution is believed, beside the largest group's."""
    return np.asarray(np.minimum(sizes / np.clip(0.1 * sizes.max(), 1, _ENOUGH), 1))


def well_measured(sizes: NDArray[np.intp]) -> Bools:
    """Which groups are large enough to be a standard for the others."""
    return np.asarray((_trust(sizes) == 1) & (sizes >= 0.01 * sizes.max()))


@dataclass(frozen=True, eq=False)
class Shift:
    """What a full repair adds to one group's numbers."""

    knots: Floats
    amounts: Floats

    def __call__(self, values: Floats) -> Floats:
        """Beyond the values seen in fitting the last amount holds, so order is kept there too."""
        return np.asarray(np.interp(values, self.knots, self.amounts))


def shifts(numbers: Floats, rows: list[Ints], compared: Bools) -> list[Shift]:
    """For each group, the way to the median of the groups' quantile functions."""
    ordered = [np.sort(own[~np.isnan(own)]) for own in (numbers[some] for some in rows)]
    sizes = np.array([len(own) for own in ordered])
    voters = [ordered[g] for g in np.flatnonzero(well_measured(sizes * compared))]

    def towards_median(own: Floats, trust: float) -> Shift:
        if not len(own) or not voters:
            return Shift(np.zeros(1), np.zeros(1))
        knots = np.unique(own[np.linspace(0, len(own) - 1, _KNOTS).round().astype(np.intp)])
        # Tied values cannot be parted, so they all take the middle of their ranks.
        ranks = (own.searchsorted(knots, "left") + own.searchsorted(knots, "right")) / 2
        quantiles = [other[(ranks * len(other) // len(own)).astype(np.intp)] for other in voters]
        return Shift(knots, trust * (np.median(quantiles, axis=0) - knots))

    return list(map(towards_median, ordered, _trust(sizes)))


def steps_of(numbers: Floats) -> Floats | None:
    """The values of a column that many people share, as counts and flags are. Otherwise None."""
    if len(np.unique(numbers[: 10 * _KNOTS])) > _KNOTS:
        return None
    steps = np.unique(numbers[~np.isnan(numbers)])
    return steps if 1 < len(steps) <= min(len(numbers) / 10, _KNOTS) else None


def on_steps(moved: Floats, own: Floats, steps: Floats) -> Floats:
    """The nearest steps, and of two the one nearer home. A value between them names a group."""
    middles = (steps[1:] + steps[:-1]) / 2
    down, up = (steps[middles.searchsorted(moved, side)] for side in ("left", "right"))
    inside = (steps[0] <= moved) & (moved <= steps[-1]) & (moved != own)
    return np.where(inside, np.where(own < moved, down, up), moved)


@dataclass(frozen=True, eq=False)
class Exchange:
    """How one group's categories change: the chance of leaving each, and where leavers go."""

    leaving: Floats
    #: The running total of the destinations' chances.
    arriving: Floats

    @classmethod
    def between(cls, own: Floats, target: Floats, trust: float = 1) -> "Exchange":
        """Between two sets of shares. Only a category's surplus leaves it."""
        surplus, room = np.maximum(own - target, 0), np.maximum(target - own, 0)
        leaving = trust * np.nan_to_num(share(surplus, own)) * room.any()
        return cls(leaving, np.nan_to_num(share(room.cumsum(), room.sum())))

    def __call__(self, codes: Ints, tickets: Floats, amount: float = 1) -> Ints:
        """The new categories, given a ticket from 0 to 1 for each row."""
        chance = amount * self.leaving[codes]
        leaves = tickets < chance
        # A leaver's ticket is evenly spread below that chance, so it picks the destination too.
        reached = self.arriving[:-1].searchsorted(tickets[leaves] / chance[leaves], "right")
        moved = codes.copy()
        moved[leaves] = reached
        return moved


def category_codes(positions: Floats) -> Ints:
    """A `Feature`'s categories numbered from 1, with 0 for a blank or a rare one."""
    return np.nan_to_num(positions + 1).astype(np.intp)


def category_shares(codes: Ints, rows: list[Ints]) -> Floats:
    """Groups by categories."""
    counts = np.array([np.bincount(codes[some], minlength=codes.max() + 1) for some in rows])
    return np.nan_to_num(share(counts, counts.sum(axis=1, keepdims=True)))


def exchanges(codes: Ints, rows: list[Ints], compared: Bools) -> list[Exchange]:
    """For each group, the way to the mean of the groups' shares. Blanks stay blank."""
    known = [some[codes[some] > 0] for some in rows]
    shares, sizes = category_shares(codes, known), np.array([len(some) for some in known])
    voters = shares[well_measured(sizes * compared)]
    return [
        Exchange.between(own, voters.mean(axis=0) if len(voters) else own, trust)
        for own, trust in zip(shares, _trust(sizes), strict=True)
    ]
