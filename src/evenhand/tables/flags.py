"""A yes-or-no column of rows that are in memory."""

from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats
from evenhand.tables.axes import axis_of
from evenhand.tables.names import spell
from evenhand.tables.outcomes import meaning, same_as


def flags(
    column: pl.Series, positive: Any = None, cure: str = "Name it with --positive VALUE."
) -> Floats:
    """1 for a yes or a `positive` value, 0 for any other, and NaN for a blank."""
    axis = axis_of(column)
    meanings = [meaning(name) for name in axis.names]
    held = {key for key in meanings if key is not None}

    def matching(typed: object) -> set[str]:
        return {key for key in held if same_as(spell(typed), {key})}

    if positive is None:
        yes = matching("yes")
        understood = yes | matching("no") == held
    else:
        found = [*map(matching, positive if isinstance(positive, list | tuple) else [positive])]
        yes, understood = set[str]().union(*found), all(found)
    if not understood:
        raise InputError(
            f"Column {quote(column.name)} holds {listing(map(quote, sorted(held)), most=6)}; which "
            f"of these means yes?\n{cure}"
        )
    return np.array([np.nan if key is None else key in yes for key in meanings], float)[axis.codes]
