"""Frames and arrays that are already in memory or in an engine."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import off_device
from evenhand.tables.names import find_columns, spell
from evenhand.tables.table import Table

NAME = "The data"
#: What pandas calls a column of objects that are numbers, as from a database or beside a None.
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


def open_frame(data: Any, wanted: Sequence[str], extra: Mapping[str, Any]) -> Table:
    """Open a frame, with `extra` arrays as further columns. `data` may be None."""
    if data is None or isinstance(data, Mapping) or is_pandas_dataframe(data):
        columns = [] if data is None else list(data.items())
        if is_pandas_dataframe(data):
            levels = (name for name in data.index.names if name in wanted and name not in data)
            columns += [(name, data.index.get_level_values(name)) for name in levels]
        return _from_columns(columns, wanted, extra)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        keys = dict.fromkeys(key for record in data for key in record)
        return open_frame({key: [row.get(key) for row in data] for key in keys}, wanted, extra)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return _from_columns(list(enumerate(data.T)), wanted, extra)
    if isinstance(data, pl.DataFrame):
        return _from_columns(
            [(column.name, column) for column in data.get_columns()], wanted, extra
        )
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        columns = [(name, frame.get_column(name).to_native()) for name in frame.columns]
        return replace(_from_columns(columns, wanted, extra), kind=frame.implementation.value)
    if not isinstance(frame, nw.LazyFrame):
        raise InputError(
            f"Cannot read a {type(data).__name__} as a table. Give a path or a data frame, "
            "or give arrays by role: groups=..., label=..., decision=..."
        )
    if extra:
        raise arrays_need_a_frame(extra)
    header, kind = tuple(frame.collect_schema()), frame.implementation.value
    if kind.startswith("pyspark"):  # it would take a dot in a name for a nested field
        frame = nw.from_native(data.toDF(*map(str, range(len(header)))))
    return Table(NAME, frame, header, kind=kind)


def arrays_need_a_frame(extra: Mapping[str, Any]) -> InputError:
    return InputError(
        f"Arrays ({listing(extra)}) can be lined up only with a frame in memory. "
        "For a file or a lazy frame, give column names."
    )


def _from_columns(
    columns: list[tuple[Any, Any]], wanted: Sequence[str], extra: Mapping[str, Any]
) -> Table:
    """Convert only the wanted columns, since converting is the slow part."""
    titles = [str(title) for title, _ in columns]
    names = [name for name in wanted if name not in extra]
    used = {i for name in names for i in find_columns(name, titles, NAME)}
    chosen = [(titles[i], columns[i][1]) for i in (sorted(used) if wanted else range(len(titles)))]
    chosen += extra.items()
    everything = [*(columns[:1] if extra else ()), *chosen]
    check_aligned(everything)
    frame = pl.DataFrame([to_series(v, title).alias(str(i)) for i, (title, v) in enumerate(chosen)])
    kind = "pandas" if any(is_pandas_series(values) for _, values in everything) else "polars"
    header = tuple(title for title, _ in chosen)
    return Table(NAME, nw.from_native(frame.lazy()), header, len(frame), kind)


def check_aligned(columns: Sequence[tuple[Any, Any]]) -> None:
    """Refuse columns that do not line up row for row."""
    for title, values in columns:
        if (
            isinstance(values, str | set | Mapping)
            or getattr(values, "ndim", 1) == 0
            or not hasattr(values, "__len__")
        ):
            raise InputError(
                f"{title} must be a column name or an array with a value for each row."
            )
    if len({len(values) for _, values in columns}) > 1:
        lengths = listing(f"{title} has {len(values):,}" for title, values in columns)
        raise InputError(f"Every column needs one value for each row, but {lengths}.")
    indexed = [(t, v.index) for t, v in columns if is_pandas_series(v) or is_pandas_dataframe(v)]
    for title, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(
                f"The pandas indexes of {quote(indexed[0][0])} and {quote(title)} differ, so their "
                "rows may not be the same people.\nAlign them, or pass .to_numpy() to match rows "
                "by position."
            )


def to_series(values: Any, title: str) -> pl.Series:
    """One column of any kind as a Polars series."""
    if isinstance(values, pl.Series):
        return values
    if is_pandas_series(values):
        return _from_pandas(values)
    frame = (
        None if isinstance(values, np.ndarray | list) else nw.from_native(values, pass_through=True)
    )
    if isinstance(frame, nw.DataFrame) and len(frame.columns) == 1:
        return to_series(frame[:, 0].to_native(), title)
    if not isinstance(frame, nw.DataFrame):
        if type(values).__module__.startswith("pandas"):  # an index or an extension array
            return _from_pandas(sys.modules["pandas"].Series(values))
        if type(values).__module__.startswith("pyarrow"):
            return pl.Series(values)
    array = np.asarray(off_device(values), object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            f"{title} has shape {array.shape}, and needs one value for each row. "
            "For predict_proba, pass the positive class's column, [:, 1]."
        )
    if np.ma.is_masked(values):
        return pl.Series(values.tolist(), strict=False)
    if array.dtype != object:
        return pl.Series(array)
    items = array.tolist()
    if set(map(type, items)) in ({int}, {float}, {bool}, {str}):
        return pl.Series(items)
    return pl.Series([None if _is_na(item) else spell(item) for item in items], dtype=pl.String)


def _is_na(item: object) -> bool:
    return type(item).__name__ in ("NAType", "NaTType")


def _from_pandas(column: Any) -> pl.Series:
    """Convert without pyarrow, which pandas users may not have."""
    pandas, dtype = sys.modules["pandas"], column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
        return pl.Series(column.to_numpy())
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column)
    if dtype.kind in "iuf" and not isinstance(dtype, pandas.CategoricalDtype):
        numbers = getattr(dtype, "numpy_dtype", float)
        return pl.Series(column.to_numpy(numbers, na_value=0)).scatter(
            np.flatnonzero(column.isna()), None
        )
    try:
        if isinstance(dtype, pandas.CategoricalDtype):
            codes, distinct = column.cat.codes.to_numpy(), dtype.categories
        elif dtype.kind == "O" and not isinstance(dtype, pandas.IntervalDtype):
            codes, distinct = _factorize_objects(np.asarray(column), pandas)
        else:
            codes, distinct = pandas.factorize(column)
    except TypeError as error:
        raise InputError(
            f"Column {quote(column.name)} must hold plain values ({error}). Drop it, or give each "
            "of its parts a column."
        ) from error
    if dtype == object and pandas.api.types.infer_dtype(distinct) in _NUMBER_KINDS:  # noqa: E721
        numbers = pandas.to_numeric(distinct)
        if numbers.dtype.kind == "i" or (numbers.dtype.kind == "f" and abs(numbers).max() < 2**53):
            return pl.Series(numbers).extend_constant(None, 1).gather(codes)
    names = [spell(value) for value in distinct]
    kinds = pl.Enum([name for name in dict.fromkeys(names) if name is not None])
    return pl.Series([*names, None], dtype=kinds).gather(codes)  # a blank has the code -1


def _factorize_objects(values: Any, pandas: Any) -> tuple[Any, Any]:
    """Number the distinct objects.

    A column of repeated text mostly points at the same few objects, and comparing their
    addresses is several times quicker than hashing each one.
    """
    addresses = np.frombuffer(values.tobytes(), dtype=np.intp)
    if len(np.unique(addresses[:2000])) > 1500:
        return pandas.factorize(values)  # type: ignore[no-any-return]
    object_codes, objects = pandas.factorize(addresses)
    one_of_each = np.empty(len(objects), dtype=np.intp)
    one_of_each[object_codes] = np.arange(len(values))
    codes, distinct = pandas.factorize(values[one_of_each])
    return codes[object_codes], distinct


def as_kind(frame: pl.DataFrame, kind: str) -> Any:
    """A small result as the kind of frame that the caller gave."""
    if kind == "pandas":
        return import_module("pandas").DataFrame(frame.to_dict(as_series=False))
    if kind == "pyarrow":
        return frame.to_arrow()
    if kind == "duckdb":
        return import_module("duckdb").from_arrow(frame.to_arrow())
    if kind.startswith("pyspark"):
        return import_module("pyspark.sql").SparkSession.active().createDataFrame(frame.to_arrow())
    return frame
