"""What is asked of the thresholds, and how likely a rule is to break it on new people."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.measure.arrays import Bools, Floats, share
from evenhand.measure.criteria import Limits
from evenhand.measure.rates import FN, FP, REJECTED, SELECTED, SELECTION_RATE, Rate, indicator
from evenhand.measure.thresholds.menu import Menu

#: A threshold is chosen where the sample looks best, so its error rates are flattered. The effect
#: shrinks as n^(-2/3), against n^(-1/2) for a standard error; this constant comes from simulation.
_FLATTERY = 0.2
_ROUNDING = 1e-8
_SLICES = 300


@dataclass(frozen=True, eq=False)
class Problem:
    """Arrays here are rates by offers, or rates by groups."""

    menu: Menu
    rates: tuple[Rate, ...]
    #: Which groups the limits apply to. Any other keeps today's threshold.
    compared: Bools
    limits: Limits
    #: How sure the limits must be to hold on new people. None asks only about these rows.
    confidence: float | None = None
    costs: tuple[float, float] = (1.0, 1.0)
    #: The largest share of people that may be selected.
    cap: float | None = None
    #: For each rate: 1 if no group's may fall below today's, -1 if none may rise, 0 if it is free.
    guard: tuple[int, ...] = ()

    @cached_property
    def cost(self) -> Floats:
        """Each offer's part in the cost for one person, where an average error costs 1."""
        price = self.costs[0] * indicator(FP) + self.costs[1] * indicator(FN)
        return np.asarray(self.menu.cells @ price / (self.menu.total * np.mean(self.costs)))

    @cached_property
    def conditional(self) -> bool:
        """Whether the rates are among the selected or the rejected, and so not linear in a mix."""
        return any(rate.among in SELECTED or rate.among in REJECTED for rate in self.rates)

    @cached_property
    def among(self) -> Floats:
        return np.array([self.menu.cells @ indicator(rate.among) for rate in self.rates])

    @cached_property
    def value(self) -> Floats:
        """Each rate under each offer, and 0 where it is undefined."""
        of = np.array([self.menu.cells @ indicator(rate.of) for rate in self.rates])
        return np.nan_to_num(share(of, self.among))

    @cached_property
    def size(self) -> Floats:
        """The effective number of people behind each rate."""
        squares = self.menu.cells * self.menu.weight2_per_weight[self.menu.group]
        weight2 = np.array([squares @ indicator(rate.among) for rate in self.rates])
        return share(self.among**2, weight2)

    @cached_property
    def error(self) -> Floats:
        """How far each rate may be off on new people, as a standard error."""
        if self.confidence is None:
            return np.zeros_like(self.value)
        size, value = self.size, self.value
        smoothed = (value * size + 2) / (size + 4)
        uses_outcomes = np.array([[rate != SELECTION_RATE] for rate in self.rates])
        flattery = 1 + uses_outcomes * _FLATTERY * size ** (-1 / 6)
        error = np.nan_to_num(flattery * np.sqrt(smoothed * (1 - smoothed) / size))
        # Selecting everyone, or nobody, gives the same rate on any people.
        spans = np.array([[rate.of in SELECTED or rate.of in REJECTED] for rate in self.rates])
        certain = np.isinf(self.menu.threshold) & spans & ((value == 0) | (value == 1))
        return np.where(certain & (not self.conditional), 0, error)

    def window_margins(self, z: float) -> list[Floats]:
        """Ways to keep `z` standard errors clear when every group must fit one window of rates.

        Each group can keep its own margin from both ends. That asks too much of a group whose
        margin is over half the window, so the alternative splits the largest margin among all.
        """
        if not z:
            return [np.zeros_like(self.value)]
        sizes = np.maximum.reduceat(np.nan_to_num(self.size), self.menu.starts[:-1], axis=1)
        smallest = np.where(self.bound, sizes, np.inf).min(axis=1, keepdims=True)
        even = np.nan_to_num(np.sqrt(sizes / smallest))[:, self.menu.group] / 2
        return [z * self.error, z * self.error * even]

    @cached_property
    def bound(self) -> Bools:
        """Rates by groups: where the limits apply and the rate can be defined."""
        return np.asarray(self.compared & (self.menu.mixed(np.ones(1), self.among) > 0))

    @cached_property
    def allowed(self) -> Bools:
        """The offers that a group may be given."""
        group = self.menu.group
        defined = ((self.among > 0) | ~self.bound[:, group]).all(axis=0)
        return np.where(self.compared[group], defined, self.menu.today)

    @cached_property
    def guarded(self) -> Floats:
        """For each guarded rate, how much better than today each offer is."""
        gain = self.value - self.value[:, self.menu.today][:, self.menu.group]
        return np.asarray(np.array(self.guard or [0] * len(self.rates))[:, None] * gain)

    def outcome(self, mix: Floats) -> tuple[Floats, Floats]:
        """Each group's rates under a mix, and their standard errors. NaN where not bound."""
        among = np.where(self.bound, self.menu.mixed(mix, self.among), 0)
        value, error = (self.menu.mixed(mix, a * self.among) for a in (self.value, self.error))
        return share(value, among), share(error, among)

    def risk(self, mix: Floats) -> float:
        """The chance that some pair of groups breaks a limit on new people.

        With no confidence asked, it is 1 if a pair breaks one on these rows, and otherwise 0.
        """
        holds = 1.0
        for bound, value, error in zip(self.bound, *self.outcome(mix), strict=True):
            if bound.sum() > 1:
                holds *= _chance_within(self.limits, value[bound], error[bound])
        return 1 - holds

    def cheapest(self, mixes: Iterable[Floats | None]) -> Floats | None:
        found = (mix for mix in mixes if mix is not None)
        return min(found, key=lambda mix: mix @ self.cost, default=None)

    def within(self, tolerance: float) -> "Problem":
        """The same problem with only this limit. What was worked out for this one carries over."""
        changed = copy(self)
        vars(changed)["limits"] = Limits(tolerance, None)
        return changed


def _chance_within(limits: Limits, value: Floats, error: Floats) -> float:
    """The chance that independent normal rates all meet the limits, by where the lowest falls."""
    if not error.any():
        return float(value.max() <= limits.highest_beside(value.min()) + _ROUNDING)

    from scipy.special import ndtr

    error = np.maximum(error, _ROUNDING)
    edges = np.linspace((value - 7 * error).min(), (value + 7 * error).min(), _SLICES + 1)
    top = limits.highest_beside(np.maximum(edges[1:] + edges[:-1], 0) / 2)
    top[top >= 1] = np.inf  # no rate is above 1, whatever a normal curve says
    under_edge, under_top = (ndtr((at[:, None] - value) / error) for at in (edges, top))
    from_start, from_end = (
        np.maximum(under_top - under, 0).prod(axis=1) for under in (under_edge[:-1], under_edge[1:])
    )
    return min(float((from_start - from_end).sum()), 1.0)


def unconstrained(problem: Problem) -> Floats:
    """Each group's cheapest threshold, with no limit on gaps."""
    menu = problem.menu
    # Among equal costs a real threshold beats selecting everyone or nobody.
    cost = problem.cost + 1e-13 * np.isinf(menu.threshold)
    return menu.only(menu.best(np.where(problem.allowed, cost, np.inf)))


def nearly_constant(problem: Problem, mix: Floats) -> bool:
    """Whether a rule gives almost everyone the same chance, where a free rule would not."""
    free = unconstrained(problem)
    possible = _unevenness(problem, free)
    if problem.cap is not None:  # no rule under the cap can be more uneven than this
        possible = min(possible, 2 * problem.cap * (1 - min(problem.cap, 0.5)))
    return _unevenness(problem, mix) <= max(0.15 * possible, 1e-9)


def _unevenness(problem: Problem, mix: Floats) -> float:
    """The mean distance between a person's chance of selection and the average chance."""
    menu = problem.menu
    chance = np.cumsum(mix) - menu.group  # of those from each threshold up to the next
    people = np.append(-np.diff(menu.selected), 0).clip(0)
    return float(people @ np.abs(chance - mix @ menu.selected))
