"""Calibrated recommendations (Steck 2018): a list whose mix of topics follows the user's own."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.options import require_number
from evenhand.mitigate.ranking.candidates import best_first, checked

DEFAULT_STRENGTH = 0.5
#: A little of the user's mix is added to the list's, so that a missing topic costs a finite sum.
_SMOOTHING = 0.01


def miscalibration(interests: Floats, mix: Floats) -> Floats:
    """The Kullback-Leibler divergence of a list's `mix` of topics from the user's `interests`."""
    smoothed = (1 - _SMOOTHING) * mix + _SMOOTHING * interests
    return np.asarray(rel_entr(interests, smoothed).sum(axis=-1))


def calibrated(
    scores: ArrayLike,
    topics: ArrayLike,
    interests: ArrayLike,
    *,
    top: int | None = None,
    strength: float = DEFAULT_STRENGTH,
) -> Ints:
    """Greedily maximise (1 - strength) x total score - strength x miscalibration.

    `topics` is candidates by topics, and `interests` the user's history by topic. Take the history
    from before the ranker shaped it, or the list is calibrated to the bubble. Scores are scaled
    from 0 to 1, so that `strength` means the same for any model. Returns positions, best first.

    >>> calibrated([9, 8, 7, 6], [[1, 0], [1, 0], [1, 0], [0, 1]], [7, 3], top=3).tolist()
    [0, 3, 1]
    """
    mixes, wanted = np.asarray(topics, dtype=float), np.asarray(interests, dtype=float)
    numbers, top = checked(scores, mixes, top)
    require_number("--strength", strength, 0, 1, "from 0 to 1, like 0.5")
    if wanted.ndim != 1 or mixes.shape[1:] != wanted.shape:
        raise InputError("topics must be candidates by topics, and interests one number a topic.")
    if not ((mixes >= 0).all() and (wanted >= 0).all() and 0 < wanted.sum() < np.inf):
        raise InputError("topics and interests must be 0 or more, with some interest above 0.")
    order = best_first(numbers)
    sizes = mixes.sum(axis=1, keepdims=True)
    mixes = (mixes / np.where(sizes > 0, sizes, 1))[order][:, wanted > 0]
    wanted = wanted[wanted > 0] / wanted.sum()
    worth = (1 - strength) * (numbers[order] - numbers.min()) / (np.ptp(numbers) or 1)
    chosen, held = [], np.zeros(len(wanted))
    for length in range(1, top + 1):
        best = int(np.argmax(worth - strength * miscalibration(wanted, (held + mixes) / length)))
        chosen.append(best)
        held += mixes[best]
        worth[best] = -np.inf
    return order[chosen]
