"""How unlike two people are, on columns of numbers and categories."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from evenhand.errors import InputError, quote, unknown
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.options import require_number
from evenhand.tables.features import Features
from evenhand.tables.rows import as_sample


@dataclass(frozen=True)
class Distance:
    """Euclidean distance, in which one standard deviation and a different category each count 1.

    A column's weight multiplies its differences. A blank number counts as the mean, plus 1
    against anyone whose number is known.

    Make one with `Distance.fit`.

    >>> import polars as pl
    >>> people = pl.DataFrame({"age": [20, 40, 20, 40], "job": ["cook", "cook", "vet", "vet"]})
    >>> distance = Distance.fit(people)
    >>> distance.between(people[0], people).round(2).tolist()
    [[0.0, 2.0, 1.0, 2.24]]
    >>> distance.nearest(people[0], people[1:]).tolist()
    [[1]]
    """

    features: Features
    weights: tuple[float, ...]

    @classmethod
    def fit(
        cls, data: Any, *, without: Iterable[str] = (), weights: Mapping[str, float] | None = None
    ) -> Self:
        """Learn each column's scale from a frame. A column that `weights` does not name gets 1."""
        sample, given = as_sample(data), dict(weights or {})
        features = Features.fit(sample, without)
        for name, weight in given.items():
            if name not in features.names:
                raise unknown("The distance has no column", str(name), features.names)
            require_number(f"The weight of {quote(name)}", weight, 0, 1e9, "of 0 or more")
        kept = tuple(column for column in features.columns if given.get(column.name, 1))
        if not kept:
            raise InputError("Every weight is 0, so everyone would be alike. Raise at least one.")
        return cls(Features(kept), tuple(float(given.get(column.name, 1)) for column in kept))

    @property
    def width(self) -> int:
        """How many coordinates a point has."""
        return sum(column.width for column in self.features.columns)

    def points(self, data: Any) -> Floats:
        """Each row as a point, such that the plain distance between points is this one."""
        columns = self.features.columns
        # Two categories differ in two of their one-hot columns.
        units = [1 if column.categories is None else np.sqrt(0.5) for column in columns]
        points = self.features.dense(as_sample(data))
        points *= np.repeat(np.multiply(units, self.weights), [column.width for column in columns])
        return points

    def between(self, first: Any, second: Any) -> Floats:
        """The distance from each row of `first` to each row of `second`."""
        return cdist(self.points(first), self.points(second))

    def nearest(self, rows: Any, among: Any, k: int = 1) -> Ints:
        """For each of a few `rows`, the positions of its `k` nearest in `among`, nearest first."""
        apart = self.between(rows, among)
        found = np.empty((len(apart), min(k, apart.shape[1])), dtype=np.intp)
        for row, nearest in zip(apart, found, strict=True) if found.size else ():
            close = np.flatnonzero(row <= np.partition(row, len(nearest) - 1)[len(nearest) - 1])
            nearest[:] = close[np.argsort(row[close], kind="stable")[:k]]
        return found
