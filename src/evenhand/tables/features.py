"""Ordinary columns, with text categories and missing values, as matrices for a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Floats
from evenhand.tables.axes import axis_of
from evenhand.tables.names import fold
from evenhand.tables.sample import Sample

#: Rarer categories than these are treated as missing, as unseen ones are.
MOST_CATEGORIES = 250


@dataclass(frozen=True)
class Feature:
    """One column, as it was in fitting."""

    name: str
    #: The commonest categories first. None for a column of numbers.
    categories: tuple[str, ...] | None
    mean: float = 0.0
    deviation: float = 1.0
    has_blanks: bool = False

    @classmethod
    def fit(cls, sample: Sample, name: str) -> Self:
        values = sample.series(name)
        if _is_number(values):
            numbers = _numbers(sample, name)
            known = numbers[~np.isnan(numbers)]
            mean, deviation = (known.mean(), known.std()) if len(known) else (0, 0)
            return cls(name, None, float(mean), float(deviation) or 1.0, len(known) < len(numbers))
        axis = axis_of(values)
        rows: dict[str, int] = {}
        for title, count in zip(axis.names, np.bincount(axis.codes).tolist(), strict=False):
            if title is not None and fold(title):
                rows[fold(title)] = rows.get(fold(title), 0) + count
        return cls(name, tuple(sorted(rows, key=lambda key: (-rows[key], key))[:MOST_CATEGORIES]))

    def values(self, sample: Sample) -> Floats:
        """The numbers, or the categories' positions. NaN is missing."""
        if self.categories is None:
            return _numbers(sample, self.name)
        position = {category: index for index, category in enumerate(self.categories)}
        axis = axis_of(sample.series(self.name))
        return np.array([position.get(fold(n or ""), np.nan) for n in axis.names], float)[
            axis.codes
        ]

    @property
    def width(self) -> int:
        """How many columns of `Features.dense` it takes."""
        return 1 + self.has_blanks if self.categories is None else len(self.categories)


@dataclass(frozen=True)
class Features:
    """The columns that a model sees. One new row is encoded exactly as it would be in a batch."""

    columns: tuple[Feature, ...]

    @classmethod
    def fit(cls, sample: Sample, without: Iterable[str] = ()) -> Self:
        hidden = set(without)
        names = [name for name in sample.names if name not in hidden]
        if not names:
            raise InputError(
                f"X has {len(sample.names)} feature(s), and none is left for the model to see."
            )
        return cls(tuple(Feature.fit(sample, name) for name in names))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def categorical(self) -> list[bool]:
        return [column.categories is not None for column in self.columns]

    def codes(self, sample: Sample) -> Floats:
        """For trees: one column for each feature, with categories numbered and NaN for missing."""
        return np.array([column.values(sample) for column in self.columns]).T

    def dense(self, sample: Sample, dtype: type = np.float64) -> Floats:
        """For linear models and networks: standard scores, flags for blanks, one-hot columns."""
        matrix: Floats = np.zeros((len(sample), sum(c.width for c in self.columns)), dtype=dtype)
        start = 0
        for column in self.columns:
            values = column.values(sample)
            known = ~np.isnan(values)
            if column.categories is not None:
                matrix[np.flatnonzero(known), start + values[known].astype(np.intp)] = 1
            else:
                matrix[:, start] = np.where(known, (values - column.mean) / column.deviation, 0)
                if column.has_blanks:
                    matrix[:, start + 1] = ~known
            start += column.width
        return matrix


def _is_number(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean


def _numbers(sample: Sample, name: str) -> Floats:
    values = sample.series(name)
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("s").cast(pl.Float64).to_numpy()
    numbers = sample.numbers(name)
    if np.isinf(numbers).any():
        raise InputError(f"Column {quote(name)} holds inf. Correct it, or leave the cell blank.")
    return numbers
