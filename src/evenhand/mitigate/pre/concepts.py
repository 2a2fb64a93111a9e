"""Linear erasure of the group from a table or an embedding."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from evenhand.mitigate.concealment import Probed, Repairer
from evenhand.mitigate.pre.erasure import Eraser
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample


@dataclass(eq=False, repr=False, kw_only=True)
class ConceptEraser(Repairer):
    """LEACE: the least change to the columns after which no linear model can tell groups apart.

    `transform` needs no group, and returns a matrix without the protected column. An embedding, or
    any table of numbers without blanks, keeps its units. Another table is first encoded as
    standard scores and a column for each category. Trees and networks may still find the group:
    `summary_` tells how well.

    Args:
        groups: The protected column of X, or a list of them for their intersection.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.

    >>> X = np.array([[0, 0, 2], [0, 1, 1], [1, 4, 2], [1, 5, 1]])  # column 0 is the group
    >>> ConceptEraser(groups=0).fit_transform(X).round(6).tolist()
    [[2.0, 2.0], [3.0, 1.0], [2.0, 2.0], [3.0, 1.0]]
    """

    title = "Concept erasure"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the directions that carry the groups."""
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[Any]:
        matrix = self._fit(X, sample_weight)
        return self.eraser_(matrix)

    def _fit(self, X: Any, sample_weight: Any) -> NDArray[Any]:
        """Fit, and return the matrix that was fitted to."""
        training = self._training(X, None, sample_weight)
        sample, hidden = training.X, training.grouper.columns
        self.columns_ = [name for name in sample.names if name not in hidden]
        self.features_: Features | None = None
        matrix = _numbers(sample, self.columns_)
        if matrix is None or not np.isfinite(matrix).all():
            self.features_ = Features.fit(sample, hidden, training.weight)
            matrix = self.features_.dense(sample)
        self.eraser_ = Eraser.fit(matrix, training.group, training.weight)
        self._keep_for_probe(training)
        return matrix

    def transform(self, X: Any) -> NDArray[Any]:
        """The rows without the concept. A blank is first filled with its column's mean."""
        matrix = self._matrix(self._sample(X))
        return self.eraser_(matrix)

    def _matrix(self, sample: Sample) -> NDArray[Any]:
        if self.features_ is not None:
            return self.features_.dense(sample)
        matrix = _numbers(sample, self.columns_)
        if matrix is not None and np.isfinite(matrix).all():
            return matrix
        kind = float if matrix is None else matrix.dtype
        matrix = np.array([sample.finite_numbers(name) for name in self.columns_], kind).T
        return np.where(np.isnan(matrix), self.eraser_.mean.astype(matrix.dtype), matrix)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_is_fitted(self)
        names = self._names_out(self.columns_, input_features)
        if self.features_ is None:
            return names
        columns = zip(names, self.features_.columns, strict=True)
        return np.array([name + end for name, c in columns for end in c.endings], dtype=object)

    def _views(self, sample: Sample) -> tuple[Probed, Probed]:
        matrix = self._matrix(sample)
        return Probed(matrix), Probed(self.eraser_(matrix))


def _numbers(sample: Sample, names: list[str]) -> NDArray[Any] | None:
    """Some columns as one matrix, if they are all typed as numbers."""
    if not names:
        return None
    table = sample.select(names)
    if isinstance(table, np.ndarray):
        return table if table.dtype.kind in "biuf" else None
    frame = nw.from_native(table, eager_only=True)
    return frame.to_numpy() if all(kind.is_numeric() for kind in frame.schema.values()) else None
