"""How one column follows from its parents, and what it would have been had they differed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression

from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Floats, Ints, share
from evenhand.tables.features import Feature, Features
from evenhand.tables.sample import Sample


@dataclass(frozen=True, eq=False)
class Amount:
    """A number that is its parents' expected value plus a part that is the person's own."""

    column: Feature
    parents: Features
    regressor: Any
    #: Two rows of positions in the parents' matrix: categories that together have their own effect.
    joint: Ints

    @classmethod
    def fit(
        cls, sample: Sample, column: Feature, parents: Features, weight: Floats, regressor: Any
    ) -> Self:
        values = column.values(sample)
        known = _known(column, values)
        model = LinearRegression() if regressor is None else clone(regressor)
        matrix, values, weight = parents.dense(sample)[known], values[known], weight[known]
        model.fit(matrix, values, sample_weight=weight)
        joint = np.zeros((2, 0), dtype=np.intp)
        if regressor is None and sum(parents.categorical) > 1:
            joint = _joint(parents, matrix, values - model.predict(matrix), weight)
        if joint.size:
            model.fit(_with_products(matrix, joint), values, sample_weight=weight)
        return cls(column, parents, model, joint)

    def expected(self, sample: Sample) -> Floats:
        matrix = _with_products(self.parents.dense(sample), self.joint)
        return np.asarray(self.regressor.predict(matrix), dtype=float)

    def residual(self, sample: Sample) -> Floats:
        """The person's own part, which stays the same in every world."""
        return self.column.values(sample) - self.expected(sample)

    def follow(self, actual: Sample, altered: Sample, draws: Floats | None) -> pl.Series:
        shift = self.expected(altered) - self.expected(actual)
        return pl.Series(self.column.values(actual) + shift).fill_nan(None)


@dataclass(frozen=True, eq=False)
class Category:
    """A category whose chances depend on its parents.

    Data cannot show which people would change category. This assumes that as few do as the
    change in chances allows, which for a yes or no means that nobody moves against the tide.
    """

    column: Feature
    parents: Features
    classifier: Any
    #: One value of each category, of the column's own type.
    examples: pl.Series

    @classmethod
    def fit(cls, sample: Sample, column: Feature, parents: Features, weight: Floats) -> Self:
        values = column.values(sample)
        known = _known(column, values)
        present, first = np.unique(values[known], return_index=True)
        if len(present) < 2:
            raise InputError(f"{quote(column.name)} never varies. Leave it out of the graph.")
        model = LogisticRegression(C=100, solver="newton-cg", tol=1e-5, max_iter=200)
        model.fit(parents.dense(sample)[known], values[known], sample_weight=weight[known])
        return cls(column, parents, model, sample.series(column.name).gather(known[first]))

    def follow(self, actual: Sample, altered: Sample, draws: Floats | None) -> pl.Series:
        """Each row's category given its draw from 0 to 1, or else its likeliest category."""
        values = self.column.values(actual)
        known = np.flatnonzero(~np.isnan(values))
        before, after = (
            self.classifier.predict_proba(self.parents.dense(world))[known]
            for world in (actual, altered)
        )
        had = values[known].astype(np.intp)
        chances = _transitions(had, before, after)
        if draws is None:
            has = chances.argmax(axis=1)
        else:
            has = (chances.cumsum(axis=1)[:, :-1] <= draws[known, None]).sum(axis=1)
        # Taking from one pool keeps the column's type, and the spelling of those who stay.
        own = actual.series(self.column.name)
        both = [own, self.examples]
        if own.dtype != self.examples.dtype and not own.dtype.is_numeric():
            both = [values.cast(pl.String) for values in both]
        pool = pl.concat([values.to_frame("x") for values in both], how="vertical_relaxed")
        at = np.arange(len(own))
        at[known[has != had]] = len(own) + has[has != had]
        return pool["x"].gather(at)


def _joint(parents: Features, matrix: Floats, residual: Floats, weight: Floats) -> Ints:
    """The pairs of categories whose people plainly stray from a sum of separate effects."""
    at = np.flatnonzero(np.repeat(parents.categorical, [c.width for c in parents.columns]))
    flags = matrix[:, at]
    people, total, square = (
        flags.T * amounts @ flags
        for amounts in (weight > 0, weight * residual, (weight * residual) ** 2)
    )
    strays = (people >= 30) & (total**2 > 16 * square)  # by four standard errors
    return at[np.array(np.nonzero(np.triu(strays, 1)))]


def _with_products(matrix: Floats, pairs: Ints) -> Floats:
    return np.hstack([matrix, matrix[:, pairs[0]] * matrix[:, pairs[1]]]) if pairs.size else matrix


def _transitions(had: Ints, before: Floats, after: Floats) -> Floats:
    """Each row's chances of each category, under the maximal coupling of `before` and `after`."""
    rows = np.arange(len(had))
    stay = np.fmin(share(after[rows, had], before[rows, had]), 1)
    gained = np.maximum(after - before, 0)
    chances = np.nan_to_num(share(gained, gained.sum(axis=1, keepdims=True))) * (1 - stay[:, None])
    chances[rows, had] += 1 - chances.sum(axis=1)
    return np.asarray(chances)


def _known(column: Feature, values: Floats) -> Ints:
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        raise InputError(f"{quote(column.name)} is always blank. Leave it out of the graph.")
    return known
