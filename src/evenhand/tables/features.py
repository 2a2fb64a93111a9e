"""Ordinary columns, with text categories and missing values, as matrices for a model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats
from evenhand.tables.amounts import EITHER_ORDER, MOST_CATEGORIES, as_amounts
from evenhand.tables.axes import axis_of
from evenhand.tables.names import fold
from evenhand.tables.sample import Sample

#: scikit-learn's boosted trees tell this many values of a column apart, and one more for blanks.
_MOST_STEPS = 254
_ID = re.compile(r"(?i)(^|[\W_])(id|index|uuid)$|^unnamed")


@dataclass(frozen=True)
class Feature:
    """One column, as it was in fitting."""

    name: str
    #: The commonest categories first. None for a column of numbers.
    categories: tuple[str, ...] | None
    mean: float = 0.0
    deviation: float = 1.0
    has_blanks: bool = False
    #: For amounts or dates that came as text, how `as_amounts` read them.
    way: str | None = None

    @classmethod
    def fit(cls, sample: Sample, name: str, weight: Floats | None = None) -> Self:
        values, way = as_amounts(sample.series(name).alias(name))
        if values.dtype in (pl.Date, pl.Datetime):
            way = way or EITHER_ORDER
        if _is_number(values):
            numbers = numbers_of(Sample(values.to_frame()), name)
            return replace(cls._of_numbers(name, numbers, weight), way=way)
        axis = axis_of(values)
        rows: dict[str, float] = {}
        for title, count in zip(axis.names, np.bincount(axis.codes, weight).tolist(), strict=False):
            if count and title is not None and fold(title):
                rows[fold(title)] = rows.get(fold(title), 0) + count
        commonest = sorted(rows, key=lambda key: (-rows[key], key))
        if len(rows) > MOST_CATEGORIES:  # nobody's name or address should end up in a model
            repeated = np.flatnonzero(np.bincount(axis.codes) > 1)
            shared = {fold(axis.names[code] or "") for code in repeated}
            commonest = [key for key in commonest if key in shared] or [""]
        return cls(name, tuple(commonest[:MOST_CATEGORIES]))

    @classmethod
    def _of_numbers(cls, name: str, numbers: Floats, weight: Floats | None) -> Self:
        if weight is not None:
            numbers, weight = numbers[weight > 0], weight[weight > 0]
        blank = np.isnan(numbers)
        if has_blanks := bool(blank.any()):
            numbers, weight = numbers[~blank], None if weight is None else weight[~blank]
        if not len(numbers):
            return cls(name, None, has_blanks=True)
        mean = float(np.average(numbers, weights=weight))
        deviation = float(np.sqrt(np.average((numbers - mean) ** 2, weights=weight)))
        # The mean of a constant column is rounded, which leaves it a trace of spread.
        return cls(name, None, mean, deviation if deviation > 1e-12 * abs(mean) else 1, has_blanks)

    def values(self, sample: Sample) -> Floats:
        """The numbers, or the categories' positions. NaN is missing."""
        if self.categories is None:
            return numbers_of(sample, self.name, self.way)
        position = {category: index for index, category in enumerate(self.categories)}
        axis = axis_of(sample.series(self.name))
        return np.array([position.get(fold(n or ""), np.nan) for n in axis.names], float)[
            axis.codes
        ]

    @property
    def width(self) -> int:
        """How many columns of `Features.dense` it takes."""
        return 1 + self.has_blanks if self.categories is None else len(self.categories)

    @property
    def endings(self) -> list[str]:
        """What follows its name in the title of each of those columns."""
        if self.categories is None:
            return ["", " is blank"][: self.width]
        return [f"={category}" for category in self.categories]


@dataclass(frozen=True)
class Features:
    """The columns that a model sees. One new row is encoded exactly as it would be in a batch."""

    columns: tuple[Feature, ...]

    @classmethod
    def fit(cls, sample: Sample, without: Iterable[str] = (), weight: Floats | None = None) -> Self:
        """A row of weight 2 counts as two rows, and one of weight 0 as none."""
        hidden = set(without)
        names = [name for name in sample.names if name not in hidden]
        if not names:
            raise InputError(
                f"X has {len(sample.names)} feature(s), and none is left for the model to see."
            )
        return cls(tuple(Feature.fit(sample, name, weight) for name in names))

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


def coarse(codes: Floats, weight: Floats) -> Floats:
    """Weighted rows for boosted trees to fit, each number moved to the nearest of a few quantiles.

    The trees would find those themselves, but with weights they sort a column again for each.
    They split halfway between values, so new rows need no rounding.
    """
    rounded = codes.copy()
    for column in rounded.T:
        used = ~np.isnan(column) & (weight > 0)
        values = column[used]
        if len(np.unique(values)) > _MOST_STEPS:
            shares = (np.arange(_MOST_STEPS) + 0.5) / _MOST_STEPS
            steps = np.quantile(values, shares, weights=weight[used], method="inverted_cdf")
            steps = np.unique(steps)
            column[used] = steps[np.searchsorted(steps[:-1] / 2 + steps[1:] / 2, values)]
    return rounded


def _is_number(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean


def numbers_of(sample: Sample, name: str, way: str | None = None) -> Floats:
    """A column as finite floats, with NaN for a blank. A date is its seconds since 1970."""
    values = sample.series(name).alias(name)
    if way is not None:
        values = as_amounts(values, way)[0]
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("s").cast(pl.Float64).to_numpy()
    return (Sample(values.to_frame()) if way else sample).finite_numbers(name)


def without_ids(columns: Iterable[pl.Series]) -> tuple[list[str], list[str]]:
    """The names of the columns that are not ids, and a note on any that are."""
    found = {column.name: _is_id(column) for column in columns}
    ids = listing(quote(name) for name in found if found[name])
    notes = [f"Taken for an id, and not used as a feature: {ids}."] if ids else []
    return [name for name in found if not found[name]], notes


def _is_id(column: pl.Series) -> bool:
    if column.dtype.is_float() or column.dtype.is_temporal() or len(column) < 50:
        return False
    first = column.head(5000)
    if first.n_unique() < 0.9 * len(first):
        return False
    if _ID.search(column.name):
        return True
    if column.dtype.is_integer():
        return bool(first.diff().drop_nulls().eq(1).all())
    read = as_amounts(first)[0].dtype  # bare digits are an account or a telephone
    marked = read.is_float() and first.cast(pl.String).str.contains("[.,%$€£¥₹]").any()
    return not (read.is_temporal() or marked)
