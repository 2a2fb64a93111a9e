"""Each category's rate beside the highest, and the shortfalls that are not chance."""

from math import comb
from typing import NamedTuple

import numpy as np

from evenhand.measure.arrays import finite, share
from evenhand.measure.comparison import Comparison
from evenhand.measure.rates import SELECTED

#: The law lets an auditor leave out a category below this share of the data.
SMALL_SHARE = 0.02


class Impact(NamedTuple):
    """One category beside the category with the highest rate."""

    ratio: float | None = None
    meets_four_fifths: bool | None = None
    p_value: float | None = None
    #: The p-value corrected by Holm's method for the other tests in its table.
    p_value_adjusted: float | None = None


class Shortfall(NamedTuple):
    """A category beside the one that it most clearly falls short of.

    The highest rate often belongs to a handful of people, beside whom nothing is significant.
    """

    against: int
    p_value: float
    #: Multiplied by the number of pairs in its table, since any of them might have been picked.
    p_value_adjusted: float


def impacts_in(comparison: Comparison) -> list[Impact]:
    chosen, people = people_selected(comparison), comparison.people.astype(int).tolist()
    top = highest(comparison)
    impacts = [Impact()] * len(people)
    if not comparison.compared.any() or not chosen[top]:
        return impacts
    impacts[top] = Impact(1.0, True)
    tests = {
        group: _exact(chosen, people, (group, top))
        for group in np.flatnonzero(comparison.compared).tolist()
        if group != top
    }
    adjusted = 0.0
    for rank, group in enumerate(sorted(tests, key=tests.__getitem__)):
        adjusted = min(max(adjusted, tests[group] * (len(tests) - rank)), 1.0)
        # Whole numbers, so that a ratio of exactly four-fifths is not lost to rounding.
        part, whole = chosen[group] * people[top], chosen[top] * people[group]
        impacts[group] = Impact(finite(part / whole), 5 * part >= 4 * whole, tests[group], adjusted)
    return impacts


def shortfalls_in(comparison: Comparison) -> dict[int, Shortfall]:
    """An entry for each compared category whose rate is not the highest."""
    chosen, people = people_selected(comparison), comparison.people.astype(int).tolist()
    compared = np.flatnonzero(comparison.compared)
    hits, n = np.take(chosen, compared), np.take(people, compared)
    found = {}
    for group in compared.tolist():
        pooled = share(hits + chosen[group], n + people[group])
        lead = hits * people[group] - chosen[group] * n
        spread = np.sqrt(pooled * (1 - pooled) * n * people[group] * (n + people[group]))
        if (lead > 0).any():
            against = int(compared[np.nanargmax(share(lead, spread))])
            p_value = _exact(chosen, people, (group, against))
            found[group] = Shortfall(against, p_value, min(p_value * comb(len(compared), 2), 1))
    return found


def _exact(chosen: list[int], people: list[int], pair: tuple[int, int]) -> float:
    from scipy.stats import fisher_exact

    return float(fisher_exact(np.array([[chosen[g], people[g] - chosen[g]] for g in pair])).pvalue)


def highest(comparison: Comparison) -> int:
    """The compared category with the highest rate; among equals, the largest."""
    rate = np.where(comparison.compared, comparison.estimates.value[0], -1)
    return int(np.lexsort((comparison.people, rate))[-1])


def people_selected(comparison: Comparison) -> list[int]:
    return comparison.confusion.count(SELECTED).astype(int).tolist() if comparison.confusion else []


def people_unknown(comparison: Comparison) -> int:
    return int(
        sum(
            n
            for n, names in zip(comparison.people, comparison.groups, strict=True)
            if None in names
        )
    )


def is_excluded(comparison: Comparison, group: int) -> bool:
    return not comparison.compared[group] and None not in comparison.groups[group]
