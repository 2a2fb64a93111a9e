"""A model or a column of predictions, asked about rows in one way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Floats
from evenhand.tables.models import Model, finite_scores
from evenhand.tables.names import spell
from evenhand.tables.sample import Sample


class Answer(NamedTuple):
    """What a model says about some rows."""

    #: The score, the predicted amount or, with many classes, the chosen class's probability.
    number: Floats
    #: With many classes: each row's class, and a column of probabilities by class if there are any.
    classes: NDArray[Any] | None = None
    by_class: Mapping[str, Floats] | None = None


@dataclass(frozen=True, eq=False)
class Predictor:
    """A model, or a column of its predictions."""

    name: str
    task: str
    model: Model | None
    column: str | None
    #: For a yes-or-no model, the score from which it says yes.
    threshold: float = 0.5
    #: Whether a yes-or-no model answers with a class, and not with a score.
    labels: bool = False

    def ask(self, sample: Sample) -> Answer:
        if self.model is None:
            return self._read(sample)
        try:
            if self.task == "binary":
                return Answer((self.model.decisions if self.labels else self.model.scores)(sample))
            outputs = self.model.outputs(sample)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"The model {quote(self.name)} failed: {error!r}") from error
        if self.task == "regression":
            return Answer(finite_scores(outputs.astype(float), "The prediction"))
        if outputs.ndim == 1:
            return Answer(np.ones(len(outputs)), np.array([spell(value) for value in outputs]))
        names = [
            str(spell(c)) for c in getattr(self.model.model, "classes_", range(outputs.shape[1]))
        ]
        chosen = np.array(names)[outputs.argmax(axis=1)]
        return Answer(outputs.max(axis=1), chosen, dict(zip(names, outputs.T, strict=True)))

    def _read(self, sample: Sample) -> Answer:
        column = str(self.column)
        if self.task == "multiclass":
            axis = sample.axis(column)
            return Answer(
                np.ones(len(sample)), np.array([name or "" for name in axis.names])[axis.codes]
            )
        return Answer(finite_scores(sample.numbers(column), f"Column {quote(column)}"))
