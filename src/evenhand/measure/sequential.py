"""Evidence that builds up batch by batch, and stays valid however often one looks.

Each way of breaking a limit is a game of bets that cannot be expected to gain while the limit
holds. So a stake of 1, spread over all the games, ever grows to 1/alpha with a chance of at most
alpha (Ville's inequality). A slice of the stake joins at every batch, so a long fair stretch,
which ruins the old bets, hardly delays an alarm. Wealth is kept as its logarithm.
"""

import numpy as np

from evenhand.measure.arrays import Floats

#: How far beyond the limit each bet supposes the truth to be, in standard deviations of one person.
_BETS = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])[:, None, None]
#: Half of the stake that is not placed at once has been placed after this many batches.
_HALF_LIFE = 100
_PLACED_AT_ONCE = 0.2
_EDGE = 1e-3

BETS = len(_BETS)


def stake(step: int) -> float:
    """The slice of the stake that joins at batch `step`, counting from 0. All add up to 1."""
    later = _HALF_LIFE / ((step + _HALF_LIFE) * (step + _HALF_LIFE + 1))
    return _PLACED_AT_ONCE * (step == 0) + (1 - _PLACED_AT_ONCE) * later


def pair_gains(hits: Floats, size: Floats, expected: Floats, factor: float, room: float) -> Floats:
    """The log-gain of each bet that `factor * rate[i] - rate[j] > room`, as bets by i by j.

    `expected` guesses each group's rate from earlier batches only. A gain is a likelihood ratio
    against the point on the limit nearest that guess, tilted so that no other point on the limit
    does better. So a poor guess costs speed, and never validity. Both groups must have people.
    """
    x, n, y, m = hits[:, None], size[:, None], hits[None, :], size[None, :]
    if factor <= room:
        return np.zeros((BETS, len(size), len(size)))
    n, m = np.maximum(n, _EDGE), np.maximum(m, _EDGE)
    guess = (n * (factor * expected[:, None] - room) + m * expected[None, :]) / (n + m)
    low = np.clip(guess / (factor - room), _EDGE, 1 - _EDGE) * (factor - room)
    high = (low + room) / factor
    variance = factor**2 * high * (1 - high) / n + low * (1 - low) / m
    middle = (low + high) / 2
    tilt = _BETS * np.sqrt(middle * (1 - middle)) / variance
    tilt = np.minimum(tilt, 0.9 * np.minimum(n / (factor * high), m / (1 - low)))
    up, down = tilt / (n / factor - tilt * high), -tilt / (m + tilt * low)
    gain: Floats = (
        x * np.log1p(up) - n * np.log1p(high * up) + y * np.log1p(down) - m * np.log1p(low * down)
    )
    return gain


def share_gains(hits: Floats, size: Floats, low: Floats, high: Floats) -> Floats:
    """The log-gain of bets that a share is under `low` or over `high`: bets by side by share."""
    limit = np.clip([low, high], _EDGE, 1 - _EDGE)
    side = np.array([[-1], [1]])
    guess = np.clip(limit + side * _BETS * np.sqrt(limit * (1 - limit)), _EDGE, 1 - _EDGE)
    gain = hits * np.log(guess / limit) + (size - hits) * np.log((1 - guess) / (1 - limit))
    return np.where([low > _EDGE, high < 1 - _EDGE], gain, 0)


def total(wealth: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The sum of wealth, as a logarithm."""
    most = wealth.max(axis=axis, keepdims=True, initial=-1e300)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(wealth - most).sum(axis=axis)) + most.squeeze(axis))
