"""Dates as people write them, and the periods that they fall in."""

import re
from contextlib import suppress
from datetime import date, datetime

import polars as pl

from evenhand.errors import InputError, plural, quote, unknown

PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
ORDERS = {"day-first": "%d %m", "month-first": "%m %d"}

_STAMP = (
    r"(?i)^(?<date>.*?)(?:[T ,]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r" *(?<half>[ap]m)? *(?:Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]* ")
_PLAIN = ["%Y %m %d", "%Y %m", "%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b %d", "%b %Y"]
_EXCEL_DAY_ZERO = -25_569


def periods(column: pl.Series, every: str = "day", order: str | None = None) -> pl.Series:
    """The name of each row's period. Names sort in the order of time.

    Times that carry an offset are taken in UTC. Small whole numbers are periods already.
    """
    if every not in PERIODS:
        raise unknown("--every cannot be", every, PERIODS)
    times = moments(column, order)
    if times.dtype.is_integer():
        return times.cast(pl.String).str.pad_start(5)
    return times.dt.to_string(PERIODS[every])


def moments(column: pl.Series, order: str | None = None) -> pl.Series:
    """Each row's time. Small whole numbers stay as they are."""
    if order is not None and order not in ORDERS:
        raise unknown("--date-order cannot be", order, ORDERS)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if not (column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime)):
        column = column.cast(pl.String).str.strip_chars().replace("", None)
    if blank := column.null_count():
        raise InputError(
            f"Column {quote(column.name)} has no time in {plural(blank, 'row')}. Fill it in, or "
            "remove the rows."
        )
    if column.dtype == pl.String:
        numbers = column.cast(pl.Float64, strict=False)
        column = _from_text(column, order) if numbers.has_nulls() else numbers
    if column.dtype.is_numeric():
        if column.is_between(0, 20_000).all() and (column == column.floor()).all():
            return column.cast(pl.Int64)
        column = _from_number(column.cast(pl.Float64))
    return column.cast(pl.Datetime("ms"))


def _from_number(numbers: pl.Series) -> pl.Series:
    """A spreadsheet's day number, 20260131, or seconds or milliseconds since 1970."""
    if numbers.is_between(19_000_101, 22_001_231).all():
        return _from_text(numbers.cast(pl.Int64).cast(pl.String), None)
    for low, high, start, milliseconds in (
        (2e4, 1e5, _EXCEL_DAY_ZERO, 864e5),
        (1e8, 1e10, 0, 1e3),
        (1e11, 1e13, 0, 1),
    ):
        if numbers.is_between(low, high).all():
            return ((numbers + start) * milliseconds).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    raise InputError(
        f"Column {quote(numbers.name)} holds numbers such as {numbers[0]:g}, which are not times. "
        "Write dates like 2026-01-31."
    )


def _from_text(column: pl.Series, order: str | None) -> pl.Series:
    parts = column.str.extract_groups(_STAMP).struct.unnest()
    days = _days(parts["date"].fill_null("").unique().sort().to_list(), column.name, order)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "pm"))
    )
    ahead = (number("hours") * 60 + number("minutes")) * pl.when(pl.col("sign") == "-").then(
        -1
    ).otherwise(1)
    day = pl.col("date").replace_strict(days, return_dtype=pl.Date).cast(pl.Datetime("ms"))
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    since = pl.duration(
        hours=hour, minutes=number("minute") - ahead, milliseconds=(seconds * 1000).cast(pl.Int64)
    )
    return parts.select(day + since).to_series()


def _days(texts: list[str], column: str, order: str | None) -> dict[str, date]:
    """Read each date. One order of day and month must fit them all."""
    orders = [order] if order else list(ORDERS)
    readings = {name: {text: _day(text, ORDERS[name]) for text in texts} for name in orders}
    for text in texts:
        if not any(days[text] for days in readings.values()):
            raise InputError(
                f"Column {quote(column)} holds {quote(text)}, which is not a date. Write it like "
                "2026-01-31."
            )
    fitting = [days for days in readings.values() if all(days.values())]
    if not fitting:
        raise InputError(
            f"Column {quote(column)} mixes day-first and month-first dates. Write them all one way."
        )
    if doubtful := [text for text in texts if fitting[0][text] != fitting[-1][text]]:
        raise InputError(
            f"Column {quote(column)} holds {quote(doubtful[0])}; does the day or the month come "
            "first?"
            "\nAdd --date-order day-first or --date-order month-first."
        )
    return {text: day for text, day in fitting[0].items() if day}


def _day(text: str, order: str) -> date | None:
    words = re.sub(r"[\s/.,\-]+", " ", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)).strip()
    words = re.sub(r"([A-Za-z]{3})[A-Za-z]+", r"\1", _WEEKDAY.sub("", words))
    words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", words)
    for form in (*_PLAIN, f"{order} %Y", f"{order} %y"):
        with suppress(ValueError):
            return datetime.strptime(words, form).date()
    return None
