"""The checked arguments of a method that orders one list."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.options import require_count


def checked(scores: ArrayLike, about: Any, top: int | None) -> tuple[Floats, int]:
    """The scores as numbers, and the length of the list to make. `about` has a row for each."""
    try:
        numbers = np.asarray(scores, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("The scores must be numbers.") from error
    if numbers.ndim != 1 or not len(numbers) or not np.isfinite(numbers).all():
        raise InputError("Give one finite score for each candidate, and at least one candidate.")
    if len(about) != len(numbers):
        raise InputError(f"There are {len(numbers):,} scores but {len(about):,} candidates.")
    if top is not None:
        require_count("--top", top)
    return numbers, min(top or len(numbers), len(numbers))


def best_first(scores: Floats) -> Ints:
    """Ties keep the order that they came in."""
    return np.argsort(-scores, kind="stable")


def group_codes(groups: ArrayLike) -> tuple[list[Any], Ints]:
    """The groups in order of first appearance, and each candidate's."""
    position: dict[Any, int] = {}
    values = np.asarray(groups, dtype=object).tolist()
    codes = [position.setdefault(v if v == v else None, len(position)) for v in values]
    return list(position), np.array(codes, dtype=np.intp)
