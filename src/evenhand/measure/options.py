"""Checks on the options that a caller typed, each with the error that it raises."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from evenhand.errors import InputError, quote


def require_count(option: str, value: object, least: int = 1, most: int | None = None) -> None:
    """Refuse an option that is not a whole number from `least` to `most`."""
    if not (isinstance(value, Integral) and least <= int(value) <= (most or int(value))):
        span = f"of {least} or more" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{option} must be a whole number {span}; it is {quote(value)}.")


def require_number(option: str, value: object, low: float, high: float, expected: str) -> None:
    """Refuse an option that is not a finite number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= float(value) <= min(high, 1e300)):
        raise InputError(f"{option} must be a number {expected}; it is {quote(value)}.")


def require_threshold(threshold: object) -> None:
    """Refuse a threshold that is given, and is not a finite number."""
    if threshold is not None:
        require_number("--threshold", threshold, -1e300, 1e300, "that is finite")


def seed(random_state: int | None) -> int:
    """The `random_state` option. Work is repeatable without it, so None is 0."""
    require_count("--random-state", random_state or 0, 0, 2**32 - 1)
    return int(random_state or 0)


def error_costs(cost_fp: float | None, cost_fn: float | None) -> tuple[float, float]:
    """The costs of a false positive and of a false negative. One that is not given is 1."""
    costs = (1 if cost_fp is None else cost_fp), (1 if cost_fn is None else cost_fn)
    for option, cost in zip(("--cost-fp", "--cost-fn"), costs, strict=True):
        require_number(option, cost, 0, 1e15, "of 0 or more")
    if not any(costs):
        raise InputError("--cost-fp and --cost-fn cannot both be 0.")
    return float(costs[0]), float(costs[1])


def listed(option: Any) -> list[Any]:
    """An option that is one value, several or None."""
    if isinstance(option, str) or not isinstance(option, Iterable):
        return [] if option is None else [option]
    return list(option)


def column_names(option: str, given: Any, positions: bool = False) -> tuple[Any, ...]:
    """An option that names one column, several or none, perhaps by `positions`. Repeats go."""
    names = given if isinstance(given, list | tuple) else [] if given is None else [given]
    if not all(isinstance(name, (str, Integral) if positions else str) for name in names):
        raise InputError(f"{option} must name a column of the data, and not hold values.")
    return tuple(dict.fromkeys(names))
