"""The Oaxaca-Blinder decomposition of a gap between two groups, by one pooled regression."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from evenhand.causes.levels import Levels
from evenhand.errors import InputError
from evenhand.measure.arrays import Bools, Floats
from evenhand.tables.roles import finite_numbers
from evenhand.tables.sample import Sample

_MOST_KNOTS, _MOST_CATEGORIES, _MOST_COLUMNS = 12, 200, 3000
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
        numbers = finite_numbers(sample, column)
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


def decompose(
    bases: Sequence[sparse.csr_array], first: Bools, outcome: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """The parts of the `first` rows' mean minus the others', and their standard errors.

    There is a part for each feature, and then the unexplained rest, all features together, and
    the whole gap. The regression has a flag for the group, so that no feature stands in for it.
    """
    design = sparse.hstack([*bases, sparse.csr_array(first[:, None].astype(float))], format="csr")
    widths = [block.shape[1] for block in bases] + [1]
    if design.shape[1] > _MOST_COLUMNS:
        raise InputError("There are too many features and categories. Choose some with --feature.")
    weight = weight / weight.sum()
    gram = (design.T @ design.multiply(weight[:, None])).toarray()
    others = np.linalg.pinv(gram[:-1, :-1], rtol=1e-11, hermitian=True)
    if gram[-1, -1] - gram[-1, :-1] @ others @ gram[:-1, -1] < _LEAST_OVERLAP * gram[-1, -1]:
        raise InputError(
            "The features tell the two groups apart completely, so no one in either is like "
            "anyone in the other. Leave out the feature that restates the group."
        )
    inverse = np.linalg.pinv(gram, rtol=1e-11, hermitian=True)
    slopes = inverse @ (design.T @ (weight * outcome))
    residual = outcome - design @ slopes

    # A sum under these weights is the first group's mean minus the second's.
    sides = np.array([first, ~first]) * weight
    sides /= sides.sum(axis=1, keepdims=True)
    contrast = sides[0] - sides[1]
    own = np.repeat(np.eye(len(widths)), widths, axis=0)
    parts = np.column_stack([own, own[:, :-1].sum(axis=1), own.sum(axis=1)])
    differences = (design.T @ contrast)[:, None] * parts
    variances = []
    for part, difference in zip(parts.T, differences.T, strict=True):
        # Each row sways a part in two ways: through the groups' means, and through the slopes.
        fitted = design @ (slopes * part)
        sway = contrast * fitted - (sides @ fitted * [1, -1]) @ sides
        sway += weight * residual * (design @ (inverse @ difference))
        variances.append(sway @ sway)
    spare = max(len(outcome) - np.trace(inverse @ gram), 1)
    return slopes @ differences, np.sqrt(np.array(variances) * len(outcome) / spare)
