"""A column of times, split into an earlier period and a later one."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats
from evenhand.measure.counts import Axis
from evenhand.tables.dates import moments
from evenhand.tables.names import as_number, fold, natural, spell

#: Of two periods named in words, one of these is the earlier.
_EARLIER = {"before", "earlier", "old", "past", "pre", "previous", "then", "baseline", "train"}
#: Text that sorts by time starts with its year, or has one number only: "2024-03", "week 9".
_SORTABLE = re.compile(r"\d{4}(\D.*)?|\D*\d+\D*")
_DATE = re.compile(r"\s*\w{1,9}\W+\w{1,9}\W+(\d\d){1,2}\b")


def split(axis: Axis, column: str, since: Any) -> tuple[Floats, tuple[str, str]]:
    """Each row's period, as 0, 1 or NaN, and the names of the two.

    The later one starts at `since`, or else where the rows are most evenly divided.
    """
    spelled = {fold(name): name.strip() for name in axis.names if name and fold(name)}
    typed = None if since is None else fold(spell(since) or "")
    if len(spelled) < 2:
        raise InputError(f"{quote(column)} must hold at least two periods to compare.")
    times = _in_order(list(spelled), column, typed)
    position = {time: at for at, time in enumerate(times)}
    when = np.array([position.get(fold(name or ""), np.nan) for name in axis.names])[axis.codes]
    if typed is None:
        reached = np.bincount(when[when == when].astype(np.intp)).cumsum()
        start = 1 + int(np.abs(reached[:-1] - reached[-1] / 2).argmin())
    else:
        start = position.get(typed) or sorted([*times, typed], key=_time).index(typed)
        if typed == times[0] or not 0 < start < len(times):
            raise InputError(
                f"--since {quote(since)} leaves one period empty: {quote(column)} runs from "
                f"{quote(spelled[times[0]])} to {quote(spelled[times[-1]])}."
            )
    earlier, later = (
        " to ".join(dict.fromkeys([spelled[part[0]], spelled[part[-1]]]))
        for part in (times[:start], times[start:])
    )
    return np.where(when == when, when >= start, np.nan), (earlier, later)


def _time(name: str) -> tuple[Any, ...]:
    number = as_number(name)
    return natural.__wrapped__(name) if number is None else ("", number, "")


def _in_order(times: Sequence[str], column: str, since: str | None) -> list[str]:
    if len(times) == 2 and since in times and not all(map(_SORTABLE.fullmatch, times)):
        return sorted(times, key=lambda time: time == since)
    if len(times) == 2 and len(_EARLIER.intersection(times)) == 1:
        return sorted(times, key=lambda time: time not in _EARLIER)
    if all(as_number(time) is not None or _SORTABLE.fullmatch(time) for time in times):
        patterns = {re.sub(r"[\d\W]+", "", time) for time in times if as_number(time) is None}
        if len(patterns) <= 1:
            return sorted(times, key=_time)
    cure = "Write dates as 2025-03-31, or number the periods."
    raise InputError(
        f"Cannot tell the order of {listing(map(quote, times), most=3)} in {quote(column)}.\n"
        f"{'Name the later one with --since VALUE.' if len(times) == 2 else cure}"
    )


def as_dates(times: pl.Series, since: Any, order: str | None) -> tuple[pl.Series, Any]:
    """Written dates that do not start with the year, as dates. `since` may be written like them."""
    written = (
        [text for text in times.unique().drop_nulls().sort() if fold(str(text))]
        if times.dtype == pl.String
        else []
    )
    unsorted = all(map(_DATE.match, written)) and not all(map(_SORTABLE.fullmatch, written))
    # Of two dates, `since` names the later, however they are read.
    if written and (order or (unsorted and (len(written) > 2 or since not in written))):
        alike = [since] if isinstance(since, str) and _DATE.match(since) else []
        read = moments(pl.Series(times.name, written + alike), order)
        times = times.replace_strict(written, read[: len(written)], default=None)
        since = read.dt.date()[-1] if alike else since
    return times.dt.date() if times.dtype == pl.Datetime else times, since
