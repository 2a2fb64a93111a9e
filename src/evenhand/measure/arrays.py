"""Array types, and the one place that decides what 0/0 means."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part / whole`, and NaN (undefined, never zero) where there is no whole."""
    quotient: Floats = np.divide(part, np.where(np.greater(whole, 0), whole, np.nan))
    return quotient


def finite(number: float) -> float | None:
    """The number as JSON holds it: null where it is undefined or unbounded."""
    return float(number) if number - number == 0 else None


def rows_by_group(group: Ints, count: int) -> list[Ints]:
    """The rows of each group."""
    order = np.argsort(group.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(group, minlength=count).cumsum()[:-1])


def place_in_group(ordered: Ints) -> Ints:
    """Given groups in rising order, how many of its own group come before each row."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def off_device(values: Any) -> Any:
    """A PyTorch tensor as an array, wherever it is and whatever it tracks. Else what was given."""
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu()
    return (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()
