"""Any scikit-learn model, fitted to an ordinary table without its protected columns."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from evenhand.causes.threads import threads_for
from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Floats, Ints
from evenhand.tables.features import Features, coarse
from evenhand.tables.sample import Sample


@dataclass(frozen=True, eq=False)
class Learner:
    """An unfitted model, and the form in which it is shown the columns."""

    model: Any
    features: Features
    #: "codes" and "dense" are the matrices of `Features`; "raw" is the caller's own columns.
    form: str
    random_state: int

    @classmethod
    def of(cls, model: Any, sample: Sample, hidden: Collection[str], random_state: int) -> Self:
        """With no `model`, boosted trees."""
        features = Features.fit(sample, hidden)
        if model is None:
            # Early stopping would split the rows again, and part a row from its copies.
            trees = HistGradientBoostingClassifier(
                categorical_features=features.categorical if any(features.categorical) else None,
                early_stopping=False,
                random_state=random_state,
            )
            return cls(trees, features, "codes", random_state)
        model = seeded(model, random_state)
        if asked := [name for name in _columns_named(model) if name in hidden]:
            raise InputError(
                f"The model asks for {quote(asked[0])}, a group column, which is hidden from it. "
                "Take the column out of the model's ColumnTransformer."
            )
        is_plain = not any(column.has_blanks for column in features.columns) and all(
            (kind := sample.series(name).dtype).is_numeric() or kind == pl.Boolean
            for name in features.names
        )
        form = "raw" if is_plain or _prepares_columns(model) else "dense"
        return cls(model, features, form, random_state)

    def inputs(self, sample: Sample) -> Any:
        """What the model takes for these rows."""
        if self.form == "raw":
            return sample.select(self.features.names)
        return self.features.codes(sample) if self.form == "codes" else self.features.dense(sample)

    def fit(self, inputs: Any, y: Ints, weight: Floats | None = None) -> Any:
        """A fitted copy of the model. One that takes no weights gets rows copied in proportion."""
        keyword = _weight_keyword(self.model)
        if weight is not None and keyword is None:
            rows = in_proportion(weight, np.random.default_rng(self.random_state))
            inputs, y, weight = Sample(inputs).take(rows).native, y[rows], None
        if len(np.unique(y if weight is None else y[weight > 0])) == 1:
            return DummyClassifier().fit(inputs, y, weight)
        if self.form == "codes":
            # The trees refuse a column that is blank throughout, and pass over a constant one.
            inputs = np.where(np.isnan(inputs).all(axis=0), 0, inputs)
            inputs = inputs if weight is None else coarse(inputs, weight)
        given = {} if weight is None else {str(keyword): weight}
        threads = threads_for(len(y)) if self.form == "codes" else nullcontext()
        with config_context(enable_metadata_routing=False), threads:
            return clone(self.model).fit(inputs, y, **given)


def seeded(model: Any, random_state: int) -> Any:
    """An unfitted copy of a model, with a seed wherever the user left none."""
    if isinstance(model, type) or not all(hasattr(model, a) for a in ("fit", "get_params")):
        raise InputError(
            f"model must be a scikit-learn classifier, like LogisticRegression(); it is {model!r}."
        )
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(model).set_params(**dict.fromkeys(unseeded, random_state))


def scores(model: Any, inputs: Any) -> NDArray[Any]:
    """A fitted model's ranking of the rows: higher is likelier to be positive."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(inputs) @ (model.classes_ == 1))
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(inputs))
    raise InputError(
        f"{type(model).__name__} has neither predict_proba nor decision_function, so it cannot "
        "rank the rows. Choose a model that has one."
    )


def in_proportion(weight: Floats, random: np.random.Generator) -> Ints:
    """As many rows as there are weights, each within one copy of its share."""
    order = random.permutation(len(weight))
    reached = np.cumsum(weight[order]) * len(weight) / weight.sum()
    copies = np.diff(np.floor(reached + random.random()), prepend=0).astype(np.intp)
    return np.sort(np.repeat(order, copies))


def _prepares_columns(model: Any) -> bool:
    parts = [model, *model.get_params().values()]
    return any(isinstance(part, Pipeline | ColumnTransformer) for part in parts)


def _columns_named(model: Any) -> list[str]:
    return [
        name
        for part in [model, *model.get_params().values()]
        if isinstance(part, ColumnTransformer)
        for _, _, columns in part.transformers
        for name in np.ravel(np.asarray(columns, dtype=object))
        if isinstance(name, str)
    ]


def _weight_keyword(model: Any) -> str | None:
    """The argument of `fit` by which weights reach the classifier, if any does."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = _weight_keyword(last)
        return inner and f"{name}__{inner}"
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if hasattr(model, "refit"):  # a search hands its arguments to the model that it tunes
        return _weight_keyword(model.estimator)
    return None
