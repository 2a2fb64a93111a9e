"""The model with nothing mitigated, against which every fix is measured."""

from typing import Any, Self

from evenhand.mitigate.retrained import Wrapper


class Baseline(Wrapper):
    """`model` fitted to an ordinary table, with the protected columns hidden and nothing else done.

    The parameters are those of `Reweighing`. With `groups=[]` no column is hidden.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": ["f", "m"] * 50, "years": range(100)})
    >>> model = Baseline(groups="sex").fit(X, X["years"] >= 50)
    >>> model.predict(pl.DataFrame({"years": [3, 90]})).tolist()
    [False, True]
    """

    title = "No mitigation"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model without the protected columns."""
        training = self._training(X, y, sample_weight)
        inputs = self._start(training)
        self.model_ = self.plain_
        decisions = self.plain_.predict(inputs)
        return self._conclude(training, decisions, decisions)
