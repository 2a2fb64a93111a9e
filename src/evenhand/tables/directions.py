"""The direction in which pairs of words differ, such as the gender direction."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats
from evenhand.tables.vectors import Vectors, read_vectors, unit

#: The defining pairs of Bolukbasi et al. (2016), with the female word first.
GENDER_PAIRS = (
    ("she", "he"),
    ("her", "his"),
    ("woman", "man"),
    ("girl", "boy"),
    ("mother", "father"),
    ("daughter", "son"),
    ("female", "male"),
    ("herself", "himself"),
    ("gal", "guy"),
    ("Mary", "John"),
)


def known_pairs(vectors: Vectors, pairs: Iterable[Sequence[str]]) -> list[tuple[str, str]]:
    """The pairs of which both words have a vector. It is an error if there is none."""
    listed = list(pairs)
    if any(isinstance(pair, str) or len(pair) != 2 for pair in listed):
        raise InputError('Each pair must be two words, as in pairs=[("she", "he")].')
    known = [(first, second) for first, second in listed if not vectors.missing([first, second])]
    if not known:
        absent = listing(map(quote, vectors.missing(word for pair in listed for word in pair)))
        raise InputError(
            f"No pair has a vector for both of its words (missing: {absent or 'the pairs'}). "
            "Give pairs that these vectors hold."
        )
    return known


def pair_direction(vectors: Any, pairs: Iterable[Sequence[str]] = GENDER_PAIRS) -> Floats:
    """The unit vector that best explains the pairs' differences, pointing to their first words.

    By default it is the gender direction, and positive is female. A pair that lacks a vector is
    left out; `known_pairs` says which are used.

    >>> pair_direction({"she": [3, 4], "he": [-3, 4]}).round(2).tolist()[0]
    1.0
    """
    vectors = read_vectors(vectors)
    firsts, seconds = zip(*known_pairs(vectors, pairs), strict=True)
    differences = (unit(vectors.rows(firsts)) - unit(vectors.rows(seconds))).astype(np.float64)
    if not differences.any():
        raise InputError("The two words of every pair have the same vector. Give other pairs.")
    # Not centred: what the differences have in common is the very thing that is sought.
    direction: Floats = np.linalg.svd(differences, full_matrices=False).Vh[0]
    return direction if differences.sum(axis=0) @ direction >= 0 else -direction
