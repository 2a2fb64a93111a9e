"""Penalties on unfair chances of selection, each with its gradient."""

from collections.abc import Callable

import numpy as np

from evenhand.measure.arrays import Floats
from evenhand.mitigate.training.constraints import LinearRates

#: From the share of everyone that is selected in each cell, to a penalty and its gradient.
Penalty = Callable[[Floats], tuple[float, Floats]]

#: Within this of zero an absolute value is rounded off, so that it has a gradient everywhere.
ROUNDED = 0.01
_NEVER = 1e-12


def smooth_size(values: Floats) -> tuple[Floats, Floats]:
    """Nearly the absolute values, and their slopes."""
    root = np.sqrt(values**2 + ROUNDED**2)
    return root - ROUNDED, values / root


def gap(rates: LinearRates) -> Penalty:
    """For each rate, the difference between groups. With many groups, every pair counts."""
    rate, first, second = rates.pairs()
    matrix = rates.slope[rate, first] - rates.slope[rate, second]
    floor = rates.floor[rate, first] - rates.floor[rate, second]
    # Pairs come in both orders, and the sum must not grow with the number of groups.
    weight = 1 / (2 * (rates.held.sum(axis=1)[rate] - 1))

    def penalty(selected: Floats) -> tuple[float, Floats]:
        size, slope = smooth_size(floor + matrix @ selected)
        return float(weight @ size), (weight * slope) @ matrix

    return penalty


def prejudice(rates: LinearRates) -> Penalty:
    """Kamishima's estimate of the mutual information between the decision and the group.

    For a criterion such as equalized odds, it is the information among people with one outcome.
    """
    size = rates.size * rates.held
    total = np.maximum(size.sum(axis=1, keepdims=True), _NEVER)

    def penalty(selected: Floats) -> tuple[float, Floats]:
        own = np.clip(rates.values(selected), _NEVER, 1 - _NEVER)
        overall = np.clip((size * own).sum(axis=1, keepdims=True) / total, _NEVER, 1 - _NEVER)
        yes, no = np.log(own / overall), np.log((1 - own) / (1 - overall))
        information = float((size * (own * yes + (1 - own) * no)).sum())
        return information, np.einsum("rg,rgc->c", size * (yes - no), rates.slope)

    return penalty


PENALTIES = {"gap": gap, "prejudice": prejudice}
