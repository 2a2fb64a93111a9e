"""A user's model, whether a fitted estimator or any function, asked about rows in one way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from numpy.typing import NDArray

from evenhand.errors import MODEL_FAILED, InputError, listing, plural, quote
from evenhand.measure.arrays import Floats, off_device
from evenhand.tables.names import spell
from evenhand.tables.outcomes import likely_positive, meaning, same_as
from evenhand.tables.sample import Sample


@dataclass(frozen=True)
class Model:
    """Gives a model the columns that it was fitted on, and checks what comes back."""

    model: Any
    #: Columns to leave out if the model, fitted without names, takes that many fewer than X has.
    spare: Sequence[str] = ()
    #: The positive class. By default it is the `likely_positive` of the model's.
    positive: Any = None

    def __post_init__(self) -> None:
        methods = ("predict_proba", "decision_function", "predict", "__call__")
        if not any(hasattr(self.model, name) for name in methods):
            raise InputError(
                f"The model is a {type(self.model).__name__}. Give an object with predict_proba, "
                "decision_function or predict, or a function from rows to scores."
            )

    @property
    def classes(self) -> list[Any]:
        """Empty for a model that does not say."""
        return list(np.asarray(getattr(self.model, "classes_", ()), dtype=object).flat)

    @property
    def even_score(self) -> float | None:
        """The score at which the model itself turns from no to yes, if it says."""
        if hasattr(self.model, "predict_proba"):
            return 0.5
        return 0.0 if hasattr(self.model, "decision_function") else None

    def columns(self, sample: Sample) -> list[str]:
        """The columns of `sample` that the model takes."""
        names = getattr(self.model, "feature_names_in_", None)
        kept = [name for name in sample.names if name not in self.spare]
        if names is not None and not str(names[0]).startswith("Column_"):  # LightGBM's own names
            return [sample.name(str(name)) for name in names]
        return (
            kept if getattr(self.model, "n_features_in_", None) == len(kept) else list(sample.names)
        )

    def _call(self, methods: Sequence[str], sample: Sample) -> NDArray[Any]:
        method = next(
            (getattr(self.model, m) for m in methods if hasattr(self.model, m)), self.model
        )
        columns = self.columns(sample)
        rows = sample.select(columns)
        try:
            output = _in_order(method(rows), rows)
        except Exception as error:
            error.add_note(f"{MODEL_FAILED} {listing(map(quote, columns))}.")
            raise
        answer = np.asarray(off_device(output))
        if answer.ndim not in (1, 2) or len(answer) != len(sample):
            raise InputError(
                f"The model returned shape {answer.shape} for {plural(len(sample), 'row')}. "
                "It must return one answer for each row."
            )
        return answer[:, 0] if answer.shape[1:] == (1,) else answer

    def predictions(self, sample: Sample) -> NDArray[Any]:
        """What `predict`, or the function, returns."""
        return self._call(("predict",), sample)

    def outputs(self, sample: Sample) -> NDArray[Any]:
        """The model's most detailed answer: a column for each class, or one value for each row."""
        return self._call(("predict_proba", "decision_function", "predict"), sample)

    def scores(self, sample: Sample) -> Floats:
        """A number for each row that is higher where the positive class is likelier."""
        answer = self.outputs(sample)
        if answer.ndim == 2:
            if answer.shape[1] != 2:
                raise InputError(f"The model scores {answer.shape[1]} classes, and this needs two.")
            answer = answer[:, int(self._positive_is_last(self.classes or [0, 1]))]
        elif answer.dtype.kind in "OU":
            return self.decisions(sample)
        elif not self._positive_is_last(self.classes):
            answer = -answer.astype(float)
        return finite_scores(answer.astype(float), "The model's score")

    def decisions(self, sample: Sample) -> Floats:
        """1 where the model predicts the positive class, and otherwise 0."""
        distinct, index = np.unique(self.predictions(sample), return_inverse=True)
        names = [meaning(spell(value)) or "" for value in distinct]
        classes = self.classes or ["no", "yes"]
        usual = classes[likely_positive(classes) if len(classes) == 2 else -1]
        positive = spell(usual if self.positive is None else self.positive)
        yes = same_as(positive, set(names))
        if len(set(names) - yes) > 1 or index.ndim > 1:
            raise InputError(
                f"The model must predict {quote(positive)} or one other class, but it gave "
                f"{len(names):,} different values, such as {quote(distinct[0])}.\nSay which is "
                "the positive one with --positive VALUE."
            )
        return np.array([float(name in yes) for name in names])[index]

    def gives_labels(self, sample: Sample, classes: Iterable[Any]) -> bool:
        """Whether it answers with one of `classes` for every row, and so has no scores."""
        if self.even_score is not None:
            return False
        answer, known = self.outputs(sample), {meaning(spell(name)) or "" for name in classes}
        if answer.ndim > 1 or answer.dtype.kind in "OU":
            return answer.ndim == 1
        two = len(known - {""}) <= 2
        return two and all(same_as(spell(value), known) for value in np.unique(answer))

    def _positive_is_last(self, classes: Sequence[Any]) -> bool:
        if len(classes) != 2:
            return True
        if self.positive is None:
            return bool(likely_positive(classes))
        return not same_as(spell(self.positive), {meaning(spell(classes[0])) or ""})


def _in_order(output: Any, rows: Any) -> Any:
    """A pandas answer that was sorted or grouped on the way goes back to the order of the rows."""
    if not (
        is_pandas_dataframe(rows) and (is_pandas_series(output) or is_pandas_dataframe(output))
    ):
        return output
    given, returned = rows.index, output.index
    renumbered = np.array_equal(returned, np.arange(len(returned)))
    shuffled = (
        not renumbered
        and returned.is_unique
        and len(returned) == len(given)
        and given.isin(returned).all()
    )
    return output.loc[given] if shuffled else output


def finite_scores(scores: Floats, what: str) -> Floats:
    """Refuse scores that are blank or infinite: nobody may be turned down for a missing number."""
    if not np.isfinite(scores).all():
        rows = np.flatnonzero(~np.isfinite(scores))
        raise InputError(
            f"{what} is blank, NaN or inf in {plural(len(rows), 'row')}, first in row "
            f"{rows[0] + 1:,}.\nGive everyone a score, or leave those rows out."
        )
    return scores
