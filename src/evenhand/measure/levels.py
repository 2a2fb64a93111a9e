"""Score levels: a fixed, fine grid that keeps the order of scores on any scale.

Between 0 and 1 the grid is even in log-odds, so it is finest where rare outcomes and confident
models put their scores; outside it is even in the logarithm. It does not depend on the data, so
levels from different partitions and engines line up.
"""

from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np

from evenhand.measure.arrays import Floats, Ints

#: Tables with no more rows than this keep every distinct score as its own level.
EXACT_UP_TO_ROWS = 100_000
STEPS_PER_LOG_ODDS = 128
_TINY = 1e-12


def level(score: Any, log: Any) -> Any:
    """The level of each score, for a NumPy array or a Narwhals expression with its `log`."""
    rest = 1 - score
    above = (score.clip(0, None) + _TINY) * (_TINY - rest.clip(None, 0))
    below = (rest.clip(0, None) + _TINY) * (_TINY - score.clip(None, 0))
    # The half keeps a score of 0.5 off a boundary, where engines might round differently.
    return log(above / below) * STEPS_PER_LOG_ODDS + 0.5


def lowest_in_level(scores: Floats, side: Ints | None = None) -> Floats:
    """Replace each score by the lowest one that shares its level and its `side` of a threshold."""
    key = np.floor(level(scores, np.log))
    distinct, member = np.unique(key if side is None else key * 4 + side, return_inverse=True)
    lowest = np.full(len(distinct), np.nan)
    np.fmin.at(lowest, member, scores)
    return lowest[member]


def shortest_between(below: float, at: float) -> float:
    """The number with the fewest digits that is above `below` and at most `at`.

    As a threshold it selects the same scores as `at`, and it is easier to read.
    """
    exact = Decimal(repr(at))
    for digits in range(1, 18):
        rounded = float(Context(digits, ROUND_FLOOR).plus(exact))
        if below < rounded <= at:
            return rounded
    return at
