"""A difference between groups, pooled over the strata of a legitimate factor."""

from statistics import NormalDist

import numpy as np

from evenhand.measure.arrays import Floats, share
from evenhand.measure.estimates import Estimates


def pooled_difference(
    first: Estimates, second: Estimates, tail: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Pool first - second over strata, which are the last axis, with Mantel-Haenszel weights.

    Returns the difference, its margin at the one-sided chance `tail`, the two-sided p-value of
    no difference, and the number of people in the strata that hold both groups. For proportions
    the variance is Sato's, which holds for many thin strata too, and the test is Cochran, Mantel
    and Haenszel's.
    """
    both = ~np.isnan(first.value - second.value)
    a, b = np.where(both, first.value, 0), np.where(both, second.value, 0)
    n, m = np.where(both, first.size, 1), np.where(both, second.size, 1)
    weight = both * n * m / (n + m)
    total = weight.sum(axis=-1)
    difference = share((weight * (a - b)).sum(axis=-1), total)

    if first.spread is None or second.spread is None:
        p = (weight * (n * b - m * a + (m - n) / 2) / (n + m)).sum(axis=-1)
        q = (weight * (a * (1 - b) + b * (1 - a)) / 2).sum(axis=-1)
        overall = (n * a + m * b) / (n + m)
        null = weight * overall * (1 - overall) * (n + m) / np.maximum(n + m - 1, 1)
        null_variance = share(null.sum(axis=-1), total**2)
        # Sato's variance vanishes when one group has no events, so the test's is its floor.
        variance = np.maximum(share(difference * p + q, total**2), null_variance)
    else:
        each = np.where(both, first.spread**2 / n + second.spread**2 / m, 0)
        variance = null_variance = share((weight**2 * each).sum(axis=-1), total**2)

    from scipy.special import ndtr

    p_value = 2 * ndtr(-np.abs(share(difference, np.sqrt(null_variance))))
    margin = -NormalDist().inv_cdf(tail) * np.sqrt(variance)
    return difference, margin, p_value, np.where(both, first.n + second.n, 0).sum(axis=-1)
