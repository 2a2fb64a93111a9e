"""People in memory, as a model takes them: the `X` of `fit` and `predict`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe
from numpy.typing import NDArray

from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.counts import Axis, Counts, combine
from evenhand.measure.groups import Group, group_title, without_blank
from evenhand.measure.options import column_names
from evenhand.measure.plan import Plan
from evenhand.tables import groups as group_names
from evenhand.tables.axes import axis_of, axis_of_list
from evenhand.tables.frames import open_frame, to_series
from evenhand.tables.names import find_columns, group_key
from evenhand.tables.numbers import Numbers
from evenhand.tables.request import band_edges
from evenhand.tables.sources import Origin

#: For so few rows, converting a column would take longer than reading it in Python.
_FEW_ROWS = 100
_PLAIN = (np.int64, np.float64)


class Sample:
    """A pandas, Polars or Arrow frame, or a 2-D array, whose columns can be had by name.

    Columns without names are called "0", "1" and so on. The caller's data is never changed.
    """

    def __init__(self, data: Any) -> None:
        self.native = data
        self.kind = "numpy"
        titles: Sequence[object]
        if isinstance(data, np.ndarray):
            titles = range(data.shape[1])
        elif isinstance(data, pl.DataFrame):
            self.kind, titles = "polars", data.columns
        elif is_pandas_dataframe(data):
            self.kind, titles = "pandas", data.columns.tolist()
        else:
            frame = nw.from_native(data, eager_only=True)
            self.kind, titles = frame.implementation.value, frame.columns
        self.named = any(isinstance(title, str) for title in titles)
        self.names = tuple(map(str, titles))
        self._found: dict[int, Any] = {}

    @staticmethod
    def is_frame(data: Any) -> bool:
        quick = isinstance(data, pl.DataFrame) or is_pandas_dataframe(data)
        return quick or isinstance(nw.from_native(data, pass_through=True), nw.DataFrame)

    @staticmethod
    def holds(data: Any) -> bool:
        """Whether `data` is a frame or a matrix, which a sample takes as it is."""
        return Sample.is_frame(data) or (isinstance(data, np.ndarray) and data.ndim == 2)

    @property
    def origin(self) -> Origin:
        return Origin(kind=self.kind)

    def __len__(self) -> int:
        return len(self.native)

    def position(self, column: str | int) -> int:
        """Where a column is, given its name or its position."""
        if self.names.count(str(column)) == 1:
            return self.names.index(str(column))
        if not isinstance(column, str) and -len(self.names) <= column < len(self.names):
            return int(column) % len(self.names)
        if not self.named:
            raise InputError(
                f"X has no column names, so {quote(column)} cannot be found. Pass a data frame, "
                f"or give a position from 0 to {len(self.names) - 1}."
            )
        found = find_columns(str(column), self.names, "The data")
        if len(found) > 1:
            raise InputError(
                f"The data has more than one column called {quote(column)}. Rename one."
            )
        return found[0]

    def name(self, column: str | int) -> str:
        return self.names[self.position(column)]

    def _native_column(self, column: str | int) -> Any:
        at = self.position(column)
        if self.kind == "numpy":
            return self.native[:, at]
        if self.kind == "pandas":  # looking a column up takes longer than deciding about a row
            if at not in self._found:
                self._found[at] = self.native[self.native.columns[at]]
            return self._found[at]
        return self.native[self.names[at]]

    def series(self, column: str | int) -> pl.Series:
        return to_series(self._native_column(column), str(column))

    def axis(self, column: str | int) -> Axis:
        """A column's distinct values as text, and a code for each row."""
        if len(self) <= _FEW_ROWS and (numbers := self.plain_array(column)) is not None:
            return axis_of_list(numbers.tolist())
        return axis_of(self.series(column))

    def plain_array(self, column: str | int) -> NDArray[Any] | None:
        """A column that NumPy holds as 64-bit numbers already, and otherwise None."""
        native = self._native_column(column)
        dtype = getattr(native, "dtype", None)
        if isinstance(native, pl.Series):
            return (
                native.to_numpy()
                if dtype in (pl.Int64, pl.Float64) and not native.has_nulls()
                else None
            )
        return np.asarray(native) if isinstance(dtype, np.dtype) and dtype in _PLAIN else None

    def numbers(self, column: str | int) -> Floats:
        """A column as floats, with NaN for a blank. Numbers written as text are read."""
        if (numbers := self.plain_array(column)) is not None:
            return numbers.astype(float, copy=False)
        values = self.series(column)
        if values.dtype.is_numeric() or values.dtype == pl.Boolean:
            return values.cast(pl.Float64).to_numpy()
        name = self.name(column)
        table = open_frame({name: values}, [name], {})
        return table.query({"x": Numbers(name)}, lambda rows: rows)["x"].to_numpy()

    def finite_numbers(self, name: str) -> Floats:
        """The same, refusing inf."""
        numbers = self.numbers(name)
        if np.isinf(numbers).any():
            raise InputError(
                f"Column {quote(name)} holds inf. Correct it, or leave the cell blank."
            )
        return numbers

    def amounts(self, name: str, role: Literal["weight", "count"]) -> Floats:
        """A column of survey weights, or of how many people each row stands for."""
        numbers = self.finite_numbers(name)
        sound = (numbers >= 0) & ((role == "weight") | (numbers % 1 == 0))
        if not sound.all():
            kind = "numbers" if role == "weight" else "whole numbers"
            raise InputError(
                f"The {role} column {quote(name)} must hold {kind} of 0 or more, and row "
                f"{np.argmin(sound) + 1:,} does not. Correct or remove it."
            )
        return numbers

    def polars(self) -> pl.DataFrame:
        """Every column, in a Polars frame."""
        return pl.DataFrame([self.series(name).alias(name) for name in self.names])

    def select(self, columns: Iterable[str | int]) -> Any:
        """Some columns, as the same kind of object that was given."""
        at = [self.position(column) for column in columns]
        if at == list(range(len(self.names))):
            return self.native
        if self.kind == "numpy":
            return self.native[:, at]
        return (
            self.native.iloc[:, at]
            if self.kind == "pandas"
            else self.native.select([self.names[i] for i in at])
        )

    def only(self, columns: Sequence[str]) -> "Sample":
        """Some columns, under the names that they have here."""
        part = Sample(self.select(columns))
        part.names = tuple(columns)
        return part

    def take(self, rows: Ints) -> "Sample":
        """Some rows, by position."""
        by_take = self.kind in ("pandas", "pyarrow")
        part = Sample(self.native.take(rows) if by_take else self.native[rows])
        part.names = self.names
        return part


@dataclass(frozen=True)
class Grouper:
    """The groups that were seen in fitting, and how to tell which one a row is in.

    With several columns the groups are their combinations. Names match as in an audit, whatever
    their case and spacing, and a blank is a group of its own.
    """

    columns: tuple[str, ...]
    bins: Mapping[str, tuple[float, ...]]
    groups: tuple[Group, ...]

    @classmethod
    def fit(cls, sample: Sample, groups: Any, bins: Any = None) -> tuple[Self, Ints]:
        """Learn the groups in the columns `groups`. Also returns each row's group."""
        named = column_names("groups", groups, positions=True)
        columns = tuple(sample.name(column) for column in named)
        return cls.of(sample, columns, band_edges(bins, columns) if columns else {})

    @classmethod
    def of(
        cls, sample: Sample, columns: tuple[str, ...], bins: Mapping[str, tuple[float, ...]]
    ) -> tuple[Self, Ints]:
        """The same for options that were read already. `bins` may be for other columns too."""
        if not columns:
            return cls((), {}, ((),)), np.zeros(len(sample), dtype=np.intp)
        edges = {name: bins[name] for name in columns if name in bins}
        axes = {name: _axis(sample, name, edges.get(name)) for name in columns}
        cell, first = combine([axis.codes for axis in axes.values()])
        nothing = Axis((None,), np.zeros(len(first), dtype=np.intp))
        cells = Counts(
            Plan(columns, bins=edges),
            {name: axis.take(first) for name, axis in axes.items()},
            nothing,
            nothing,
            {"rows": np.bincount(cell).astype(float)},
        )
        group_names.check_size(cells)
        for name in columns:
            tidy = group_names.tidy_names(cells, name, cells.attributes[name], edges.get(name, ()))
            cells.attributes[name] = tidy[0]
        grouping = cells.grouped(columns)
        return cls(columns, edges, grouping.groups), grouping.index[cell]

    @cached_property
    def _lookup(self) -> dict[tuple[str, ...], int]:
        return {group_key(group): i for i, group in enumerate(self.groups)}

    @property
    def compared(self) -> Bools:
        """Which groups take part in comparisons: all but those with a blank."""
        return without_blank(self.groups)

    def name(self, group: int) -> str:
        return group_title(self.groups[group])

    def codes(self, sample: Sample, cure: str | None = "Fit on rows that include them.") -> Ints:
        """Each row's group. An unseen group is an error or, if `cure` is None, the code -1."""
        axes = [_axis(sample, name, self.bins.get(name)) for name in self.columns]
        if not axes:
            return np.zeros(len(sample), dtype=np.intp)
        if len(axes) == 1:
            found, index = [(name,) for name in axes[0].names], axes[0].codes
        else:
            index, first = combine([axis.codes for axis in axes])
            found = list(zip(*([a.names[c] for c in a.codes[first]] for a in axes), strict=True))
        known = [self._lookup.get(group_key(group), -1) for group in found]
        codes: Ints = np.array(known, dtype=np.intp)[index]
        if cure is not None and -1 in known and (codes < 0).any():
            unseen = sorted(quote(group_title(found[i])) for i in np.unique(index[codes < 0]))
            raise InputError(
                f"{listing(map(quote, self.columns))} holds {listing(unseen, most=5)} "
                f"({plural((codes < 0).sum(), 'row')}), not seen in fitting.\n{cure}"
            )
        return codes


def _axis(sample: Sample, column: str, edges: Sequence[float] | None) -> Axis:
    if not edges:
        return sample.axis(column)
    numbers = sample.numbers(column)
    band = np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers, "right"))
    return Axis((*group_names.band_names(edges), None), band)
