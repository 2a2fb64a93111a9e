"""Features that are amounts or dates, though they came as text."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from evenhand.errors import InputError
from evenhand.tables import dates
from evenhand.tables.axes import axis_of
from evenhand.tables.names import BLANKS, fold
from evenhand.tables.numbers import NOT_A_NUMBER
from evenhand.tables.sample import Sample

#: Text with fewer different numbers than this is taken for categories.
MANY_NUMBERS = 20
#: A column that starts with so many values and no digit is ordinary text.
_FIRST_LOOK = 20
_DATE = re.compile(r"[A-Za-z, ]*\d+(st|nd|rd|th)?[-/., ]+\w+[-/., ]+\d|\d{4}-\d\d$")


def as_amounts(column: pl.Series, order: str | None = None) -> tuple[pl.Series, str | None]:
    """Text as the dates or amounts that it spells, and the `order` that its dates are in.

    Anything else stays as it is. So do whole numbers that repeat, which may be codes, and dates
    whose day could be their month.
    """
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column, None
    if not column.drop_nulls().head(_FIRST_LOOK).cast(pl.String).str.contains(r"\d").any():
        return column, None
    axis = axis_of(column)
    filled = [at for at, name in enumerate(axis.names) if fold(name or "") not in BLANKS]
    texts = pl.Series(column.name, [axis.names[at] for at in filled], pl.String)
    read = None
    with suppress(InputError):
        if all(_DATE.match(text.strip()) for text in texts):
            read, order = dates.moments(texts, order), order or dates.order_of(texts)
        elif len(texts) > MANY_NUMBERS and not texts.str.contains(NOT_A_NUMBER).any():
            marked = any(fold(name) in BLANKS - {""} for name in axis.names if name)
            plain = texts.str.contains(r"^\s*\d+(\.0)?\s*$").all()
            if marked or not plain or len(texts) > len(column) / 4:
                read = pl.Series(Sample(texts.to_frame()).numbers(0), nan_to_null=True)
    if read is None:
        return column, None
    place = np.full(len(axis.names), len(filled))
    place[filled] = np.arange(len(filled))
    return read.extend_constant(None, 1).gather(place[axis.codes]).alias(column.name), order
