"""Samples that keep the small groups whole."""

import numpy as np

from evenhand.measure.arrays import Ints


def even_sample(codes: Ints, most_rows: int, random: np.random.Generator, fewest: int = 1) -> Ints:
    """About `most_rows` row numbers at most, with only the largest groups cut down.

    Rows with a negative code, and groups of under `fewest` rows, are left out.
    """
    known, sizes = np.unique(codes[codes >= 0], return_counts=True)
    usable = sorted((n, code) for code, n in zip(known, sizes, strict=True) if n >= fewest)
    taken = [np.empty(0, np.intp)]
    room = most_rows
    for done, (size, code) in enumerate(usable):
        share = min(size, max(fewest, room // (len(usable) - done)))
        taken.append(random.choice(np.flatnonzero(codes == code), share, replace=False))
        room -= share
    return np.sort(np.concatenate(taken))
