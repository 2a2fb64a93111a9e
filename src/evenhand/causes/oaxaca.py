"""The Oaxaca-Blinder decomposition of a gap between two groups, by one pooled regression."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor

from evenhand.causes.levels import Levels
from evenhand.causes.probe import quick_trees
from evenhand.causes.threads import threads_for
from evenhand.errors import InputError
from evenhand.measure.arrays import Bools, Floats
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample

_MOST_KNOTS, _MOST_CATEGORIES, _MOST_COLUMNS = 12, 200, 3000
_MOST_BOOSTED_ROWS = 20_000
#: Each feature gets at most one coefficient for so many people of the smaller group.
_PEOPLE_PER_COEFFICIENT = 25
#: With less of the group's variance left over than this, the features give the group away.
_LEAST_OVERLAP = 1e-6


def basis(sample: Sample, column: str, people: int) -> sparse.csr_array:
    """A feature's columns in the regression: a flag for each category, or a bendable line."""
    room = max(people // _PEOPLE_PER_COEFFICIENT, 2)
    series = sample.series(column)
    if not series.dtype.is_numeric():
        levels = Levels.of(sample, column, min(max(room, 12), _MOST_CATEGORIES))
        position, width = levels.codes.astype(float), levels.size
    else:
        numbers = sample.finite_numbers(column)
        blank = np.isnan(numbers)
        known = np.sort(numbers[~blank]) if not blank.all() else np.zeros(1)
        knots = np.unique(known)
        if len(knots) > min(room, 2 * _MOST_KNOTS):
            knots = np.unique(np.quantile(known, np.linspace(0, 1, min(room, _MOST_KNOTS))))
        position = np.where(blank, len(knots), np.interp(numbers, knots, np.arange(len(knots))))
        width = len(knots) + 1
    # A number between two knots belongs partly to each.
    lower, part = np.divmod(position, 1)
    columns = np.column_stack([lower, np.minimum(lower + 1, width - 1)]).astype(np.int32).ravel()
    entries = np.column_stack([1 - part, part]).ravel(), columns, 2 * np.arange(len(lower) + 1)
    matrix = sparse.csr_array(entries, shape=(len(lower), width))
    matrix.eliminate_zeros()
    return matrix


class Part(NamedTuple):
    """A part of the gap, and how far each row sways it."""

    value: float
    sway: Floats

    def minus(self, other: "Part") -> "Part":
        return Part(self.value - other.value, self.sway - other.sway)

    def with_error(self) -> tuple[float, float]:
        return self.value, float(np.linalg.norm(self.sway))


def decompose(sample: Sample, first: Bools, outcome: Floats, weight: Floats, seed: int) -> Floats:
    """The parts of the `first` rows' mean minus the others', each with its standard error.

    There is one for each column of `sample`. Then come their combinations, the unexplained rest,
    all that is explained, and the whole gap.
    """
    people = min(first.sum(), (~first).sum())
    bases = [basis(sample, name, people) for name in sample.names]
    additive = flexible = _Pooled(bases, first, outcome, weight)
    if len(bases) > 1:
        # A sum of separate effects misses a rule like "income and no debt", and would call what
        # it misses unexplained. Trees that see no group supply what is missing.
        joint = Sample(_boosted(sample, outcome, seed)[:, None])
        flexible = _Pooled([*bases, basis(joint, "0", people)], first, outcome, weight)
    own = [additive.part([at]).with_error() for at in range(len(bases))]
    gap, unexplained = additive.part(range(len(bases) + 1)), flexible.part([-1])
    totals = additive.part([-1]).minus(unexplained), unexplained, gap.minus(unexplained), gap
    return np.array([*own, *(part.with_error() for part in totals)])


def _boosted(sample: Sample, outcome: Floats, seed: int) -> Floats:
    """Each row's outcome as predicted from the other half of the rows."""
    features = Features.fit(sample)
    codes, predicted = features.codes(sample), np.empty(len(outcome))
    halves = np.array_split(np.random.default_rng(seed).permutation(len(outcome)), 2)
    for train, test in (halves, halves[::-1]):
        trees = quick_trees(HistGradientBoostingRegressor, features.categorical, seed)
        with threads_for(len(test)):
            trees.fit(codes[train[:_MOST_BOOSTED_ROWS]], outcome[train[:_MOST_BOOSTED_ROWS]])
            predicted[test] = trees.predict(codes[test])
    return predicted


class _Pooled:
    """One regression on both groups, with a flag for the group so no feature stands in for it."""

    def __init__(
        self, bases: Sequence[sparse.csr_array], first: Bools, outcome: Floats, weight: Floats
    ) -> None:
        blocks = [*bases, sparse.csr_array(first[:, None].astype(float))]
        self.widths = [block.shape[1] for block in blocks]
        if sum(self.widths) > _MOST_COLUMNS:
            raise InputError("There are too many categories. Choose fewer columns with --feature.")
        self.design = design = sparse.hstack(blocks, format="csr")
        gram = (design.T @ design.multiply(weight[:, None])).toarray()
        left = gram[-1, -1] - gram[-1, :-1] @ _inverse(gram[:-1, :-1]) @ gram[:-1, -1]
        if left < _LEAST_OVERLAP * gram[-1, -1]:
            raise InputError(
                "The features tell the two groups apart completely, so no one in either is like "
                "anyone in the other. Leave out the feature that restates the group."
            )
        self.inverse = _inverse(gram)
        self.slopes = self.inverse @ (design.T @ (weight * outcome))
        spare = max(len(outcome) - np.trace(self.inverse @ gram), 1)
        self.errors = weight * (outcome - design @ self.slopes) * np.sqrt(len(outcome) / spare)
        # Sums under these weights are the two groups' means, the second with its sign turned.
        sides = np.array([first, ~first]) * weight
        self.sides = sides / sides.sum(axis=1, keepdims=True) * np.array([[1], [-1]])
        self.contrast = self.sides.sum(axis=0)
        self.differences = design.T @ self.contrast

    def part(self, blocks: Sequence[int]) -> Part:
        """What goes with some features. The last block is the group's own flag."""
        chosen = np.zeros(len(self.widths))
        chosen[list(blocks)] = 1
        columns = np.repeat(chosen, self.widths)
        fitted = self.design @ (self.slopes * columns)
        # A row sways a part in two ways: through the groups' means, and through the slopes.
        by_means = self.contrast * fitted - (self.sides @ fitted) @ np.abs(self.sides)
        by_slopes = self.errors * (self.design @ (self.inverse @ (self.differences * columns)))
        return Part(float(self.contrast @ fitted), by_means + by_slopes)


def _inverse(gram: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(gram, rtol=1e-11, hermitian=True), dtype=float)
