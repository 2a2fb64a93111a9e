"""Copying, dropping and relabelling rows until the outcome no longer depends on the group."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import plural
from evenhand.measure.arrays import Ints, share
from evenhand.mitigate.base import Training
from evenhand.mitigate.learner import scores
from evenhand.mitigate.pre.reweighing import independent_cells
from evenhand.mitigate.retrained import Wrapper, one_outcome_groups
from evenhand.tables.sample import Sample


class Resampler(Wrapper):
    """A wrapper that trains on `rows_` of X, with the classes `targets_`."""

    def fit(self, X: Any, y: Any) -> Self:
        """Change the training rows, and train the model on them."""
        training = self._training(X, y)
        inputs = self._start(training)
        rows, codes, remarks = self._resample(training, inputs)
        self.rows_, self.targets_ = rows, self.labels_[codes]
        kept = len(np.unique(rows))
        changes = {
            "copied": len(rows) - kept,
            "dropped": len(training.y) - kept,
            "relabelled": int((codes != training.y[rows]).sum()),
        }
        remarks += [f"It {verb} {plural(n, 'row')}." for verb, n in changes.items() if n]
        model = self._refit(Sample(inputs).take(rows).native, codes)
        return self._finish(training, inputs, model, details=changes, remarks=remarks)

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
        """The repaired training rows and their classes. Set the test rows aside first."""
        return self.fit(X, y)._sample(X).take(self.rows_).native, self.targets_

    @abstractmethod
    def _resample(self, training: Training, inputs: Any) -> tuple[Ints, Ints, list[str]]:
        """The rows to train on, their classes as codes, and any remarks."""


def _cells(training: Training, order: NDArray[Any]) -> list[Ints]:
    """The rows of each cell, with the lowest `order` first."""
    rows = np.lexsort([order, 2 * training.group + training.y])
    return np.split(rows, training.cell_sizes().cumsum().astype(np.intp)[:-1])


def _borderline_first(training: Training, score: NDArray[Any]) -> list[Ints]:
    """The rows of each cell, starting with those that look most like the other outcome."""
    return _cells(training, np.where(training.y == 1, score, -score))


class Massaging(Resampler):
    """Relabel the borderline rows until every group has the same share of positives.

    This is Kamiran and Calders' method, for any number of groups. The plain model ranks the rows.
    It changes the record of what happened, so test on the original labels. The parameters are
    those of `Reweighing`.

    >>> import polars as pl
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = pl.DataFrame({"sex": list("mmmmffff"), "score": [9, 8, 6, 3, 7, 5, 2, 1]})
    >>> massaging = Massaging(LogisticRegression(), groups="sex")
    >>> massaging.fit_resample(X, [1, 1, 1, 0, 1, 0, 0, 0])[1].tolist()
    [1, 1, 0, 0, 1, 1, 0, 0]
    """

    title = "Massaging"

    def _resample(self, training: Training, inputs: Any) -> tuple[Ints, Ints, list[str]]:
        sizes = training.cell_sizes()
        surplus = np.rint(
            sizes - sizes.sum(axis=1, keepdims=True) * sizes.sum(axis=0) / sizes.sum()
        )
        codes = training.y.copy()
        cells = _borderline_first(training, scores(self.plain_, inputs))
        for rows, too_many in zip(cells, surplus.ravel(), strict=True):
            codes[rows[: max(int(too_many), 0)]] ^= 1
        return np.arange(len(codes)), codes, []


class PreferentialSampling(Resampler):
    """Copy and drop the borderline rows until every group has the same share of positives.

    This is Kamiran and Calders' method, for any number of groups. The plain model ranks the rows.
    No label changes. The parameters are those of `Reweighing`.

    >>> import polars as pl
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = pl.DataFrame({"sex": list("mmmmffff"), "score": [9, 8, 6, 3, 7, 5, 2, 1]})
    >>> sampling = PreferentialSampling(LogisticRegression(), groups="sex")
    >>> sampling.fit_resample(X, [1, 1, 1, 0, 1, 0, 0, 0])[0]["score"].to_list()
    [9, 8, 3, 3, 7, 7, 2, 1]
    """

    title = "Preferential sampling"

    def _resample(self, training: Training, inputs: Any) -> tuple[Ints, Ints, list[str]]:
        wanted = np.rint(independent_cells(training.cell_sizes())).astype(np.intp).ravel()
        cells = _borderline_first(training, scores(self.plain_, inputs))
        resized = [
            np.resize(rows, size) if size >= len(rows) else rows[len(rows) - size :]
            for rows, size in zip(cells, wanted, strict=True)
        ]
        rows = np.sort(np.concatenate(resized))
        return rows, training.y[rows], one_outcome_groups(training)


@dataclass(eq=False, repr=False, kw_only=True)
class CellBalancing(Resampler):
    """Copy rows of the rare group and outcome cells, until every group has the same mix.

    No row is dropped or relabelled, and the overall share of positives stays as it was. With
    `equal_sizes=True` small groups are also grown to the size of the largest, though no row is
    used over 20 times for that. The other parameters are those of `Reweighing`.

    >>> import polars as pl
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = pl.DataFrame({"sex": list("mmmfff"), "score": [9, 8, 3, 7, 2, 1]})
    >>> balancing = CellBalancing(LogisticRegression(), groups="sex")
    >>> balancing.fit_resample(X, [1, 1, 0, 1, 0, 0])[0]["score"].to_list()
    [9, 8, 3, 3, 7, 7, 2, 1]
    """

    equal_sizes: bool = False

    title = "Cell balancing"
    _MOST_GROWTH = 20

    def _resample(self, training: Training, inputs: Any) -> tuple[Ints, Ints, list[str]]:
        sizes = training.cell_sizes()
        wanted = independent_cells(sizes)
        wanted *= np.nanmax(share(sizes, wanted), axis=1, keepdims=True)
        if self.equal_sizes:
            totals, whole = wanted.sum(axis=1), (sizes > 0).all(axis=1)
            room = self._MOST_GROWTH / np.nanmax(share(wanted, sizes), axis=1)
            growth = np.minimum(totals.max() / totals, room)
            wanted *= np.where(whole, np.maximum(growth, 1), 1)[:, None]
        shuffled = np.random.default_rng(self.random_state or 0).random(len(training.y))
        cells = zip(_cells(training, shuffled), np.rint(wanted).ravel(), strict=True)
        rows = np.sort(np.concatenate([np.resize(rows, int(size)) for rows, size in cells]))
        return rows, training.y[rows], one_outcome_groups(training)
