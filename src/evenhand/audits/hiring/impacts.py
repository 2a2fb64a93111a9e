"""Each category's rate beside the highest, with an exact test."""

from typing import NamedTuple

import numpy as np

from evenhand.measure.arrays import finite
from evenhand.measure.comparison import Comparison
from evenhand.measure.rates import SELECTED


class Impact(NamedTuple):
    """One category beside the category with the highest rate."""

    ratio: float | None = None
    meets_four_fifths: bool | None = None
    p_value: float | None = None
    #: The p-value corrected by Holm's method for the other tests in its table.
    p_value_adjusted: float | None = None


def impacts_in(comparison: Comparison) -> list[Impact]:
    from scipy.stats import fisher_exact

    chosen, people = people_selected(comparison), comparison.people.astype(int).tolist()
    top = highest(comparison)
    impacts = [Impact()] * len(people)
    if not comparison.compared.any() or not chosen[top]:
        return impacts
    impacts[top] = Impact(1.0, True)
    tests = {
        group: float(
            fisher_exact(
                np.array([[chosen[g], people[g] - chosen[g]] for g in (group, top)])
            ).pvalue
        )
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
