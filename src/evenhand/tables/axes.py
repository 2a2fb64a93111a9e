"""A column of values as an axis: its distinct names, and a code for each row."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.measure.arrays import Bools, Ints
from evenhand.measure.counts import Axis, combine
from evenhand.tables.names import BLANKS, fold, spell

#: Below this many values, plain Python is quicker than a query.
_FEW = 2000
#: From this many, it pays to start the engine that uses every core.
_MANY = 100_000


def axis_of(values: pl.Series) -> Axis:
    """Values are spelled the same whichever type holds them."""
    if values.dtype in (pl.Float32, pl.Decimal):  # 0.1 should not come out as 0.10000000149
        values = values.cast(pl.String).cast(pl.Float64)
    return axis_of_list(values.to_list()) if len(values) < _FEW else _named(*_numbered(values))


def blanks_in(values: pl.Series) -> Bools:
    """The rows that are empty, NaN, or a mark such as "?" or "NA"."""
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        return (values.fill_nan(None) if values.dtype.is_float() else values).is_null().to_numpy()
    axis = axis_of(values)
    return np.array([fold(name or "") in BLANKS for name in axis.names])[axis.codes]


def axis_of_list(values: list[object]) -> Axis:
    position: dict[object, int] = {}
    codes = np.array([position.setdefault(value, len(position)) for value in values], np.intp)
    return _named(list(position), codes)


def _named(distinct: list[object], codes: Ints) -> Axis:
    names = [spell(value) for value in distinct]
    axis = Axis(tuple(names), codes)
    return axis if len(set(names)) == len(names) else axis.renamed(names, dict.fromkeys(names))


def _numbered(values: pl.Series) -> tuple[list[object], Ints]:
    if values.dtype.is_integer() and not values.has_nulls():
        numbers = values.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if low >= 0 and high < len(numbers):
            present = np.bincount(numbers.astype(np.intp, copy=False)) > 0
            codes = numbers if present.all() else (np.cumsum(present) - 1)[numbers]
            return [*np.flatnonzero(present).tolist()], codes.astype(np.intp, copy=False)
    if values.dtype == pl.String:
        # The first rows usually hold every name, which saves a pass over the rest.
        for sample in (values.head(10_000), values):
            found = sample.drop_nulls().unique()
            coded = _cast(values, pl.Enum(found))
            if coded.null_count() == values.null_count():
                break
        if not coded.has_nulls():  # then every name occurs
            return found.to_list(), coded.to_physical().to_numpy().astype(np.intp)
        values = coded
    if isinstance(values.dtype, pl.Enum):
        names = [*values.dtype.categories.to_list(), None]
        used, codes = _numbered(values.to_physical().cast(pl.Int64).fill_null(len(names) - 1))
        return [names[code] for code in used], codes  # type: ignore[call-overload]
    unique = values.unique().to_frame("value").with_row_index("code")
    rows = values.to_frame("value").join(
        unique, on="value", nulls_equal=True, maintain_order="left"
    )
    return unique["value"].to_list(), rows["code"].to_numpy().astype(np.intp)


def _cast(values: pl.Series, names: pl.Enum) -> pl.Series:
    if len(values) < _MANY:
        return values.cast(names, strict=False)
    rows = values.to_frame().lazy().cast(names, strict=False)
    return rows.collect(engine="streaming").to_series()


def numbered(rows: pl.DataFrame, keys: Sequence[str]) -> Ints:
    """Number the combinations of some id columns, in order of id. A blank is an id too."""
    if not keys:
        return np.zeros(len(rows), dtype=np.intp)
    return combine([_codes(rows[key]) for key in keys])[0]


def _codes(ids: pl.Series) -> Ints:
    if ids.dtype.is_integer() and not ids.has_nulls():
        numbers = ids.to_numpy().astype(np.intp)
        if numbers.min() >= 0 and numbers.max() < 8 * len(numbers):
            return numbers
    if ids.dtype == pl.String:
        ids = ids.str.strip_chars()
    return ids.rank("dense").fill_null(0).to_numpy().astype(np.intp)
