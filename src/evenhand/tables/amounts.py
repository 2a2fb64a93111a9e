"""Features that are amounts or dates, though they came as text."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from evenhand.errors import InputError
from evenhand.measure.arrays import Ints
from evenhand.tables import dates
from evenhand.tables.axes import axis_of
from evenhand.tables.frames import open_frame
from evenhand.tables.names import BLANKS, fold
from evenhand.tables.numbers import NO_VALUE, NOT_A_NUMBER, Numbers

#: Text with no more different values than this is taken for categories.
MANY_NUMBERS = 20
#: A model tells this many categories of a column apart.
MOST_CATEGORIES = 250
#: The way to read text that comes in place of real dates: it must not leave the order in doubt.
EITHER_ORDER = "either"
#: A column that starts with so many values and no digit is ordinary text.
_FIRST_LOOK = 20
_DATE = re.compile(r"\s*([A-Za-z, ]*\d+(st|nd|rd|th)?[-/., ]+\w+[-/., ]+\d|\d{4}-\d\d$)")


def as_amounts(column: pl.Series, way: str | None = None) -> tuple[pl.Series, str | None]:
    """Text as the dates or amounts that it spells, and the `way` in which it was read.

    That is the order of day and month, or the decimal mark. Given one, any text is read so.
    Otherwise text that could be codes stays as it is, as do dates whose day could be their month.
    """
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column, None
    first = column.head(_FIRST_LOOK).cast(pl.String)
    if not (way or first.has_nulls() or first.str.contains(r"\d").any()):
        return column, None
    axis = axis_of(column)
    folded = (fold(name or "") for name in axis.names)
    filled = [at for at, key in enumerate(folded) if not (key in BLANKS or re.match(NO_VALUE, key))]
    texts = pl.Series(column.name, [axis.names[at] for at in filled], pl.String)
    way = way or _way(texts, np.bincount(axis.codes, minlength=len(axis.names))[filled])
    if way is None:
        return column, None
    place = np.full(len(axis.names), len(filled))
    place[filled] = np.arange(len(filled))
    read = _read(texts, way).extend_constant(None, 1)
    return read.gather(place[axis.codes]).alias(column.name), way


def _way(texts: pl.Series, rows: Ints) -> str | None:
    """How to read some different values, which so many rows have, if they are not categories."""
    if len(texts) <= MANY_NUMBERS:
        return None
    dated = all(map(_DATE.match, texts))
    shared = np.sort(rows[rows > 1])[-MOST_CATEGORIES:].sum() / rows.sum()
    could_be_codes = shared > 0.75 and not texts.str.contains("[,%$€£¥₹]").any()
    if not dated and (could_be_codes or texts.str.contains(NOT_A_NUMBER).any()):
        return None
    readings = {}
    for way in dates.ORDERS if dated else ".,":
        with suppress(InputError):
            readings[way] = _read(texts, way)
    first, *others = readings or [None]
    return None if dated and others and not pl.Series.equals(*readings.values()) else first


def _read(texts: pl.Series, way: str) -> pl.Series:
    if way not in ".,":
        order = None if way == EITHER_ORDER else way
        return dates.moments(texts, order) if len(texts) else texts.cast(pl.Datetime)
    table = replace(open_frame(texts.to_frame(), [], {}), decimal=way)
    return table.query({"x": Numbers(texts.name)}, lambda rows: rows)["x"]
