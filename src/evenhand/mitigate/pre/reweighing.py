"""Reweighing (Kamiran and Calders 2012): weights that make group and outcome independent."""

from typing import Any, Self

import numpy as np

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, share
from evenhand.mitigate.base import Training, read_classes
from evenhand.mitigate.retrained import Wrapper, one_outcome_groups
from evenhand.tables.frames import check_aligned
from evenhand.tables.sample import Grouper, Sample


def independent_cells(sizes: Floats) -> Floats:
    """Groups by outcomes: the sizes that cells would have if the two were unrelated.

    A group that lacks an outcome cannot be repaired, so it keeps its sizes and the rest are
    balanced among themselves.
    """
    whole = sizes.min(axis=1) > 0
    mix = share(sizes[whole].sum(axis=0), sizes[whole].sum())
    return np.where(whole[:, None], np.outer(sizes.sum(axis=1), mix), sizes)


def _weights(training: Training) -> Floats:
    sizes = training.cell_sizes()
    factor = np.nan_to_num(share(independent_cells(sizes), sizes))[training.group, training.y]
    return np.asarray(factor if training.weight is None else factor * training.weight)


def reweighing_weights(X: Any, y: Any, *, groups: Any, bins: Any = None) -> Floats:
    """A weight for each training row, under which every group has the same share of positives.

    The weights sum to the number of rows. Never put them on the rows that a model is tested on.

    `groups` names the protected columns of `X`, `y` is the outcome, and `bins` gives band edges for
    a numeric attribute.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": list("mmmfff")})
    >>> reweighing_weights(X, [1, 1, 0, 1, 0, 0], groups="sex").tolist()
    [0.75, 0.75, 1.5, 1.5, 0.75, 0.75]
    """
    if not Sample.holds(X):
        raise InputError("X must be a data frame or a 2-D array that holds the protected column.")
    check_aligned([("X", X), ("y", y)])
    if not len(X):
        raise InputError("X has no rows.")
    sample = Sample(X)
    grouper, group = Grouper.fit(sample, groups, bins)
    training = Training(sample, group, grouper, read_classes(y)[1], None)
    one_outcome_groups(training)
    return _weights(training)


class Reweighing(Wrapper):
    """Fit a model with the weights of `reweighing_weights`. They are kept in `weights_`.

    The weights reach the last step of a Pipeline. A model that takes no weights gets rows copied
    in proportion to them. The protected column is not needed to predict.

    Args:
        model: Any scikit-learn classifier or Pipeline; by default, boosted trees. A Pipeline gets
            the columns as they are. For another model, text and blanks are encoded first.
        groups: The protected column of X, or a list of them for their intersection.
        criterion: What `summary_` judges the model on. It does not change the weights.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        positive: The positive class, where that is not plain.
        punitive: Whether a positive decision hurts the person.
        use_groups: Let the model see the protected columns. This can be unlawful.
        random_state: Seeds anything random, including a model that has no seed of its own.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": ["f", "m"] * 50, "years": range(100)})
    >>> model = Reweighing(groups="sex").fit(X, X["years"] >= 50)
    >>> model.predict(pl.DataFrame({"years": [3, 90]})).tolist()
    [False, True]
    """

    title = "Reweighing"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weigh the rows, and train the model on them."""
        training = self._training(X, y, sample_weight)
        remarks = one_outcome_groups(training)
        self.weights_ = _weights(training)
        inputs = self._start(training)
        model = self._refit(inputs, training.y, self.weights_)
        return self._finish(training, inputs, model, remarks=remarks)
