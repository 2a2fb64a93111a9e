"""LEACE (Belrose et al. 2023): the least change that hides a concept from every linear model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evenhand.measure.arrays import Floats

#: Directions with less than this share of the largest variance hold only rounding error.
_NEGLIGIBLE = 1e-10
#: A correlation with the concept below this is rounding error too.
_UNCORRELATED = 1e-7


@dataclass(frozen=True, eq=False)
class Eraser:
    """The map x - (x - mean) @ read @ write, after which no column is correlated with the concept.

    >>> vectors = np.array([[0.0, 2.0], [1.0, 1.0], [4.0, 2.0], [5.0, 1.0]])
    >>> Eraser.fit(vectors, [0, 0, 1, 1])(vectors).round(6).tolist()
    [[2.0, 2.0], [3.0, 1.0], [2.0, 2.0], [3.0, 1.0]]
    """

    mean: Floats
    #: Columns by erased directions: how much of the concept a row holds.
    read: Floats
    #: Erased directions by columns: what is taken away for it.
    write: Floats

    @classmethod
    def fit(cls, matrix: ArrayLike, concept: ArrayLike, weight: Floats | None = None) -> Self:
        """`concept` is an integer code for each row, or a float matrix with a row for each."""
        rows = np.asarray(matrix, dtype=float)
        amounts = np.ones(len(rows)) if weight is None else weight
        mean = amounts @ rows / amounts.sum()
        rows = rows - mean
        weighted = rows if weight is None else rows * weight[:, None]
        whiten, restore = _whitening(weighted.T @ rows)
        correlation = (_unit_concepts(np.asarray(concept), amounts) @ weighted @ whiten).T
        directions, strengths, _ = np.linalg.svd(correlation, full_matrices=False)
        basis = directions[:, strengths > _UNCORRELATED]
        return cls(mean, whiten @ basis, basis.T @ restore)

    def __call__(self, matrix: ArrayLike) -> NDArray[Any]:
        """Rows, or one vector, without the concept. Single precision stays single."""
        rows = np.asarray(matrix)
        kind = np.float32 if rows.dtype == np.float32 else np.float64
        held = rows @ self.read - self.mean @ self.read
        # Laid out as the rows are, since subtracting across layouts is several times slower.
        by_column = rows.ndim == 2 and rows.flags.f_contiguous
        change = np.dot(self.write.T, held.T).T if by_column else np.dot(held, self.write)
        return np.asarray(np.subtract(rows, change, out=change), dtype=kind)

    @property
    def rank(self) -> int:
        """How many directions are erased."""
        return len(self.write)


def _unit_concepts(concept: NDArray[Any], amounts: Floats) -> Floats:
    """Uncorrelated rows of unit length that span the concept."""
    if concept.ndim == 1 and concept.dtype.kind in "biu":
        sizes = np.bincount(concept - concept.min().astype(np.intp), amounts)
        used = np.flatnonzero(sizes)
        return np.asarray(
            np.equal.outer(used + concept.min(), concept) / np.sqrt(sizes[used, None])
        )
    columns = concept.reshape(len(concept), -1).astype(float)
    columns -= np.average(columns, axis=0, weights=amounts)
    return np.asarray((columns @ _whitening(columns.T * amounts @ columns)[0]).T)


def _whitening(scatter: Floats) -> tuple[Floats, Floats]:
    """A map onto uncorrelated unit directions, and the map back."""
    # Scaling first keeps a column of small units from passing for rounding error.
    scale = np.sqrt(np.diag(scatter))
    scale = np.where(scale > _NEGLIGIBLE * scale.max(), scale, np.inf)
    variances, axes = np.linalg.eigh(scatter / np.outer(scale, scale))
    kept = variances > _NEGLIGIBLE * variances[-1]
    whiten = axes[:, kept] / np.sqrt(variances[kept]) / scale[:, None]
    return whiten, whiten.T @ scatter
