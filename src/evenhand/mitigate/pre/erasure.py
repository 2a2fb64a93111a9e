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
        rows, concepts = np.asarray(matrix, dtype=float), _as_columns(np.asarray(concept))
        mean = np.average(rows, axis=0, weights=weight)
        rows = rows - mean
        concepts = concepts - np.average(concepts, axis=0, weights=weight)
        if weight is not None:
            rows, concepts = rows * np.sqrt(weight)[:, None], concepts * np.sqrt(weight)[:, None]

        whiten, restore = _whitening(rows.T @ rows)
        correlation = whiten.T @ (rows.T @ concepts) @ _whitening(concepts.T @ concepts)[0]
        directions, strengths, _ = np.linalg.svd(correlation, full_matrices=False)
        basis = directions[:, strengths > _UNCORRELATED]
        return cls(mean, whiten @ basis, basis.T @ restore)

    def __call__(self, matrix: ArrayLike) -> NDArray[Any]:
        """Rows, or one vector, without the concept. Single precision stays single."""
        rows = np.asarray(matrix)
        kind = np.float32 if rows.dtype == np.float32 else np.float64
        held = rows @ self.read - self.mean @ self.read
        return np.asarray(rows - held @ self.write, dtype=kind)

    @property
    def rank(self) -> int:
        """How many directions are erased."""
        return len(self.write)


def _as_columns(concept: NDArray[Any]) -> Floats:
    if concept.ndim == 1 and concept.dtype.kind != "f":
        return np.asarray(np.equal.outer(concept, np.unique(concept)), dtype=float)
    return concept.reshape(len(concept), -1).astype(float)


def _whitening(scatter: Floats) -> tuple[Floats, Floats]:
    """A map onto uncorrelated unit directions, and the map back."""
    # Scaling first keeps a column of small units from passing for rounding error.
    scale = np.sqrt(np.diag(scatter))
    scale = np.where(scale > _NEGLIGIBLE * scale.max(), scale, np.inf)
    variances, axes = np.linalg.eigh(scatter / np.outer(scale, scale))
    kept = variances > _NEGLIGIBLE * variances[-1]
    whiten = axes[:, kept] / np.sqrt(variances[kept]) / scale[:, None]
    return whiten, whiten.T @ scatter
