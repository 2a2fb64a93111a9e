"""Rules with no lottery: one plain threshold for each group."""

from itertools import pairwise

import numpy as np

from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.thresholds.problem import Problem

#: How many places a window of rates is tried at, for a criterion of one rate and of two.
_PLACES = {1: 4000, 2: 300}
_PRICES = (0, 0.1, 0.25, 0.5, 0.75, 1, 2)
_ROUNDING = 1e-12


def nearest(problem: Problem, mix: Floats) -> tuple[Floats, float]:
    """The plain thresholds whose rates lie nearest a mix's, and the furthest that one lies."""
    menu = problem.menu
    target = np.nan_to_num(problem.outcome(mix)[0])[:, menu.group]
    distance = (np.abs(problem.value - target) * problem.bound[:, menu.group]).max(axis=0)
    # Among equals, such as a run of scores that all belong to negatives, take the cheapest.
    offers = menu.best(np.where(_usable(problem), distance + 1e-9 * problem.cost, np.inf))
    return menu.only(offers), float(distance[offers].max())


def cheapest_plain(problem: Problem, z: float) -> Floats | None:
    """The cheapest plain thresholds that meet the limits with `z` standard errors to spare."""
    menu = problem.menu
    # Under a cap, a charge for each place steers groups to the offers that use places best.
    prices = [0] if problem.cap is None else _PRICES
    tried = (
        search(problem, margins, problem.cost + price * menu.selected, problem.cost)
        for margins in problem.window_margins(z)
        for price in prices
    )
    return problem.cheapest(menu.only(offers) for offers in tried if offers is not None)


def search(
    problem: Problem, margins: Floats, taste: Floats, badness: Floats, combine: np.ufunc = np.add
) -> Ints | None:
    """One offer for each group, all within one window of rates, with the least combined badness.

    Within a window, each group takes the offer that is lowest in `taste`.

    The limits are met exactly when some window holds every group's rates. Each offer fits a
    range of windows, so painting those ranges from worst offer to best finds each group's best
    offer in every window at once.
    """
    menu, usable = problem.menu, _usable(problem)
    highest = problem.value - margins  # the highest that a window's foot may be
    lowest = problem.limits.lowest_beside(problem.value + margins)
    unbound = ~problem.bound[:, menu.group] | (problem.bound.sum(axis=1, keepdims=True) < 2)
    usable = usable & ((lowest <= highest + _ROUNDING) | unbound).all(axis=0)
    if not usable.any():
        return None
    ranges, shape = [], []
    for free, low, high in zip(unbound, lowest, highest, strict=True):
        feet = np.unique(high[usable])
        feet = feet[np.unique(np.linspace(0, len(feet) - 1, _PLACES[len(lowest)]).astype(int))]
        ends = np.searchsorted(feet, low - _ROUNDING), np.searchsorted(feet, high + _ROUNDING)
        ranges.append(np.where(free, [[0], [len(feet)]], ends))
        shape.append(len(feet))

    total, selected = np.zeros((2, *shape))
    for start, stop in pairwise(menu.starts):
        offers = start + np.flatnonzero(usable[start:stop])
        offers = offers[np.argsort(taste[offers], kind="stable")[::-1]]
        painted = np.full(shape, -1, dtype=np.int32)
        places = zip(*(map(slice, *ends[:, offers].tolist()) for ends in ranges), strict=True)
        for place, offer in zip(places, offers.tolist(), strict=True):
            painted[place] = offer
        total = combine(total, np.where(painted < 0, np.inf, badness[painted]))
        if problem.cap is not None:
            selected += menu.selected[painted]
    total[selected > (problem.cap or 1) + _ROUNDING] = np.inf
    if np.isinf(total.min()):
        return None
    window = np.unravel_index(total.argmin(), total.shape)
    inside = [(first <= at) & (at < last) for (first, last), at in zip(ranges, window, strict=True)]
    return menu.best(np.where(usable & np.all(inside, axis=0), taste, np.inf))


def _usable(problem: Problem) -> Bools:
    return problem.allowed & (problem.guarded >= -_ROUNDING).all(axis=0)
