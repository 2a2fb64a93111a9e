"""A criterion and its limits as linear constraints on who is selected.

Rows fall into cells, one for each group and outcome. A rate whose denominator does not depend on
the decision is a linear function of how many are selected from each cell.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Bools, Floats, Ints, share
from evenhand.measure.criteria import CRITERIA, Criterion, Limits, find_criterion
from evenhand.measure.rates import FN, FP, TN, TP, Cell, Measure, Rate
from evenhand.mitigate.base import Training
from evenhand.tables.sample import Grouper

#: A rate that rests on fewer people is mostly luck, and chasing it would harm everyone else.
FEWEST_PEOPLE = 20
#: Every pair of groups is a constraint, so the work grows with the square of their number.
MOST_GROUPS = 60
#: How many standard errors inside a limit to aim. A gap is usually wider on new rows.
_MARGIN = 0.5

# By outcome: negative, then positive.
_IF_SELECTED, _IF_REJECTED = (FP, TP), (TN, FN)


def _holds(cells: Cell, side: tuple[Cell, Cell]) -> Floats:
    return np.array([cell in cells for cell in side], dtype=float)


def _is_linear(rate: Measure) -> bool:
    return isinstance(rate, Rate) and np.array_equal(
        _holds(rate.among, _IF_SELECTED), _holds(rate.among, _IF_REJECTED)
    )


def trainable(name: str) -> Criterion:
    """The criterion of that name, if training can aim at it."""
    criterion = find_criterion(name)
    able = [c.name for c in CRITERIA if all(map(_is_linear, c.measures))]
    if criterion.name not in able:
        raise InputError(
            f"Training cannot aim at {criterion.words}, because whom it counts depends on the "
            f"decision. Choose {listing(map(quote, able), 'or')}."
        )
    return criterion


def enough_people(people: NDArray[Any]) -> Bools:
    """Which groups, along the last axis, are large enough. The two largest are, if not empty."""
    second_largest = np.sort(people)[..., -2:].min(axis=-1, keepdims=True)
    return np.asarray(people >= np.clip(second_largest, 1, FEWEST_PEOPLE))


@dataclass(frozen=True, eq=False)
class LinearRates:
    """A criterion's rates on the fitting rows: `floor + slope @ selected`."""

    #: Each row's cell: twice its group, plus its outcome.
    cell: Ints
    #: Each row's share of everyone.
    weight: Floats
    #: Rates by groups: the rate if nobody is selected.
    floor: Floats
    #: Rates by groups by cells.
    slope: Floats
    #: Rates by groups: how many rows the rate rests on, and their share of everyone.
    people: Floats
    size: Floats
    #: Rates by groups: which rates training aims at.
    held: Bools

    @classmethod
    def of(cls, training: Training, criterion: Criterion) -> Self:
        groups = len(training.grouper.groups)
        if groups > MOST_GROUPS:
            raise InputError(
                f"There are {groups:,} groups, and training can hold at most {MOST_GROUPS} to a "
                "limit. Merge small groups, or name fewer columns."
            )
        cell = 2 * training.group + training.y
        weight = np.ones(len(cell)) if training.weight is None else training.weight
        weight = weight / weight.sum()
        rows, shares = (
            np.bincount(cell, amounts, 2 * groups).reshape(groups, 2)
            for amounts in (weight > 0, weight)
        )
        rates = criterion.rates
        among = np.array([_holds(rate.among, _IF_SELECTED) for rate in rates])
        selected = np.array([_holds(rate.of, _IF_SELECTED) for rate in rates])
        rejected = np.array([_holds(rate.of, _IF_REJECTED) for rate in rates])

        people, size = among @ rows.T, among @ shares.T
        per_person = np.nan_to_num(share(1, size))
        slope = np.einsum("ry,rg,gh->rghy", selected - rejected, per_person, np.eye(groups))
        held = enough_people(people * training.grouper.compared)
        floor = rejected @ shares.T * per_person
        slope = slope.reshape(len(rates), groups, -1)
        return cls(cell, weight, floor, slope, people, size, held)

    def selected(self, chances: NDArray[Any]) -> Floats:
        """The share of everyone that is selected from each cell."""
        return np.asarray(np.bincount(self.cell, chances * self.weight, self.slope.shape[2]), float)

    def values(self, selected: Floats) -> Floats:
        """Rates by groups."""
        return self.floor + self.slope @ selected

    def pairs(self) -> Ints:
        """Three rows: the rate, the first group and the second, for each ordered pair held."""
        found = [
            (rate, *pair)
            for rate, held in enumerate(self.held)
            for pair in permutations(np.flatnonzero(held), 2)
        ]
        return np.array(found, dtype=np.intp).reshape(-1, 3).T

    def remarks(self, grouper: Grouper) -> list[str]:
        """A sentence on the groups that are too small to aim at, if there are any."""
        small = np.flatnonzero(grouper.compared & ~self.held.all(axis=0)).tolist()
        if not small or not grouper.columns:
            return []
        names = listing((quote(grouper.name(group)) for group in small), most=5)
        return [f"Training did not aim at rates that rest on too few people, in {names}."]


@dataclass(frozen=True, eq=False)
class Constraints:
    """The limits are met where `matrix @ selected <= bound`."""

    rates: LinearRates
    #: Constraints by cells.
    matrix: Floats
    bound: Floats
    #: For each constraint: which rate it is on, and the smaller group's share of everyone.
    rate: Ints
    size: Floats

    @classmethod
    def of(cls, rates: LinearRates, limits: Limits, plain: Floats, margin: float = _MARGIN) -> Self:
        """Aim `margin` standard errors inside the limits, but never more than halfway to zero.

        `plain` is what an unconstrained model selects, from which the noise is estimated.
        """
        rate, first, second = rates.pairs()
        values = np.clip(rates.values(plain), 0, 1)
        variance = np.nan_to_num(share(values * (1 - values), rates.people))
        noise = margin * np.sqrt(variance[rate, first] + variance[rate, second])
        level = (values[rate, first] + values[rate, second]) / 2

        # Each limit reads: factor * first - second <= allowance.
        forms = []
        if limits.tolerance is not None:
            allowance = np.maximum(limits.tolerance - noise, limits.tolerance / 2)
            forms.append((np.ones(len(rate)), allowance))
        if limits.min_ratio is not None:
            factor = np.fmin(limits.min_ratio + share(noise, level), (1 + limits.min_ratio) / 2)
            forms.append((factor, np.zeros(len(rate))))
        matrix = [
            factor[:, None] * rates.slope[rate, first] - rates.slope[rate, second]
            for factor, _ in forms
        ]
        bound = [
            allowance - factor * rates.floor[rate, first] + rates.floor[rate, second]
            for factor, allowance in forms
        ]
        size = np.minimum(rates.size[rate, first], rates.size[rate, second])
        each = len(forms)
        return cls(
            rates, np.vstack(matrix), np.hstack(bound), np.tile(rate, each), np.tile(size, each)
        )

    def excess(self, selected: Floats) -> Floats:
        """How far each constraint is overstepped. Negative where it has room."""
        return self.matrix @ selected - self.bound

    def worst(self, selected: Floats) -> float:
        """The largest excess, or 0 if every constraint is met."""
        return float(self.excess(selected).max(initial=0))

    def costs(self, multipliers: Floats) -> Floats:
        """For each cell: the cost of selecting one of its rows, in errors plus priced excess."""
        return self.errors + multipliers @ self.matrix

    @property
    def errors(self) -> Floats:
        """For each cell: how the error changes when one of its rows is selected."""
        return np.tile([1.0, -1.0], self.matrix.shape[1] // 2)


class Multipliers:
    """A price for each constraint, moved by exponentiated gradient steps.

    How high a price must go depends on how well the columns reveal the groups, which nobody knows
    in advance. Steps that multiply find any scale quickly. Each excess is measured against the
    plain model's gap, so a first step of 1 suits any data, and each step then adapts.
    """

    #: In units of the smaller group's share: a first price, the least, and the most.
    _START, _LEAST, _MOST = 0.05, 0.001, 20
    _NARROWEST_GAP = 0.02
    _LONGEST_STEP = 2

    def __init__(self, constraints: Constraints, plain: Floats) -> None:
        rates = constraints.rates
        values = rates.values(plain)
        highest = values.max(axis=1, where=rates.held, initial=0)
        lowest = values.min(axis=1, where=rates.held, initial=1)
        self._scale = np.maximum(highest - lowest, self._NARROWEST_GAP)[constraints.rate]
        self._least, self.most = self._LEAST * constraints.size, self._MOST * constraints.size
        self._step, self._move = np.ones(len(self._scale)), np.zeros(len(self._scale))
        overstepped = constraints.excess(plain) > 0
        self.prices: Floats = np.where(overstepped, self._START * constraints.size, self._least)

    def update(self, excess: Floats, least_rise: float = 0) -> None:
        move = np.clip(excess / self._scale, np.where(excess > 0, least_rise, -1), 1)
        # A price that swings back and forth is being moved too hard.
        swing = np.sqrt(np.maximum(-move * self._move, 0))
        change = np.where(swing > 0, 1 - swing / 2, 1.05)
        self._step = np.minimum(self._step * change, self._LONGEST_STEP)
        self._move = move
        growth = np.exp(self._step * move)
        self.prices = np.clip(self.prices * growth, self._least, self.most)
