"""The people on the page, and what each model says about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InputError, quote, unknown
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.criteria import Limits
from evenhand.measure.plan import TASKS
from evenhand.tables import outcomes
from evenhand.tables.edits import with_columns
from evenhand.tables.frames import as_kind
from evenhand.tables.models import Model, finite_scores
from evenhand.tables.names import spell
from evenhand.tables.rows import read_frame
from evenhand.tables.sample import Sample

MOST_MODELS = 2
#: A column of numbers with no more values than this is treated as categories.
FEW_VALUES = 12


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

    def ask(self, sample: Sample) -> Answer:
        if self.model is None:
            return self._read(sample)
        try:
            if self.task == "binary":
                return Answer(self.model.scores(sample))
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


@dataclass(frozen=True, eq=False)
class World:
    title: str
    #: The columns that describe a person, in the kind of frame that the models take.
    people: Sample
    predictors: tuple[Predictor, ...]
    answers: tuple[Answer, ...]
    task: str
    label: str | None
    #: The outcome as given, and for two classes as 1, 0 and NaN.
    outcome: pl.Series | None
    truth: Floats
    groups: tuple[str, ...]
    graph: Mapping[str, Any] | None
    limits: Mapping[str, Any]
    punitive: bool

    @cached_property
    def frame(self) -> pl.DataFrame:
        frame = self.people.polars()
        text = (name for name, kind in frame.schema.items() if not kind.is_numeric())
        return frame.with_columns(
            pl.col(pl.Float32, pl.Float64).fill_nan(None), *(frame[n].cast(pl.String) for n in text)
        )

    @cached_property
    def quantities(self) -> frozenset[str]:
        """The columns that hold amounts, and not categories or codes."""
        numeric = (column for column in self.frame if column.dtype.is_numeric())
        return frozenset(column.name for column in numeric if column.n_unique() > FEW_VALUES)

    @property
    def live(self) -> bool:
        """Whether there are models to ask about people who do not exist."""
        return all(predictor.model is not None for predictor in self.predictors)

    @property
    def rules(self) -> Limits:
        return Limits.given(**self.limits)

    def column(self, name: object) -> pl.Series:
        if not isinstance(name, str) or name not in self.frame.columns:
            raise unknown("There is no column", str(name), self.frame.columns)
        return self.frame[name]

    def edited(self, rows: Ints, changes: Mapping[str, Sequence[Any]]) -> Sample:
        """Some rows, with a new value for each of them in some columns. Values may be as typed."""
        columns = {}
        for name, values in changes.items():
            kind = self.column(name).dtype
            new = pl.Series(name, [spell(value) or None for value in values], dtype=pl.String)
            if kind.is_numeric():
                numbers = Sample(new.to_frame()).numbers(name)
                new = pl.Series(name, numbers, nan_to_null=True)
                new = new.cast(kind) if kind.is_float() or (numbers % 1 == 0).all() else new
            elif self.people.take(rows[:1]).series(name).dtype == pl.Boolean:
                new = new == "true"
            columns[name] = new
        return with_columns(self.people.take(rows), columns) if columns else self.people.take(rows)


def gather(model: Any, data: Any, options: Mapping[str, Any]) -> World:
    """Read the people, and ask each model about all of them once."""
    label, positive = options["label"], options["positive"]
    columns = [*_listed(options["score"]), *_listed(options["decision"])]
    models = (
        dict(model)
        if isinstance(model, Mapping)
        else dict(zip(("Model A", "Model B", "Model C"), _listed(model), strict=False))
    )
    models = (
        {"Model": model}
        if len(models) == 1 and not isinstance(model, Mapping | list | tuple)
        else models
    )
    if not 1 <= len(models) + len(columns) <= MOST_MODELS:
        raise InputError(
            "Give one or two things to explore: --model MODULE:NAME, --score COL or --decision COL."
        )
    groups = _listed(options["groups"])
    if data is None or not all(
        isinstance(name, str | int) for name in (*_listed(label), *columns, *groups)
    ):
        raise InputError(
            "The page needs one table: put the outcome and the groups in it, and name their "
            "columns."
        )
    named = [name for name in (label, *columns, *groups) if isinstance(name, str)]
    title, everything = "a table in memory", data
    if not (Sample.is_frame(data) or (isinstance(data, np.ndarray) and data.ndim == 2)):
        frame, origin, _ = read_frame(
            data, required=named, sheet=options["sheet"], decimal=options["decimal"]
        )
        # A user's own function most likely expects pandas.
        title, everything = (
            origin.title,
            as_kind(frame, "pandas" if models and find_spec("pandas") else "polars"),
        )
    whole = Sample(everything)
    if not len(whole):
        raise InputError("The data has no rows.")
    label, columns = (
        None if label is None else whole.name(label),
        [whole.name(name) for name in columns],
    )
    people = whole.only([name for name in whole.names if name not in (label, *columns)])
    outcome = None if label is None else whole.series(label)

    decided = [whole.name(name) for name in _listed(options["decision"])]
    task = options["task"] or _guess_task(outcome, list(models.values()))
    if task not in TASKS:
        raise unknown("There is no task", task, TASKS)
    truth = np.full(len(whole), np.nan)
    typed = [str(spell(value)) for value in _listed(positive)]
    if task == "binary" and outcome is not None:
        truth = outcomes.read_flags(outcome, str(label), typed)[0]
    predictors, answers = [], []
    for name, found in (*models.items(), *((column, None) for column in columns)):
        wrapped = None if found is None else Model(found, groups, typed[0] if typed else None)
        even = None if wrapped is None else wrapped.even_score
        threshold = next(t for t in (options["threshold"], even, 0.5) if t is not None)
        predictors.append(
            Predictor(str(name), task, wrapped, name if found is None else None, threshold)
        )
        if task == "binary" and name in decided:
            flags = outcomes.read_flags(whole.series(name), name, like=typed[0] if typed else None)[
                0
            ]
            answers.append(Answer(finite_scores(flags, f"Column {quote(name)}")))
        else:
            answers.append(predictors[-1].ask(whole if found is None else people))
    limits = {name: options[name] for name in ("tolerance", "min_ratio", "confidence")}
    return World(
        title,
        people,
        tuple(predictors),
        tuple(answers),
        task,
        label,
        outcome,
        truth,
        tuple(people.name(name) for name in groups),
        options["graph"],
        limits,
        options["punitive"],
    )


def _listed(option: Any) -> list[Any]:
    return [] if option is None else list(option) if isinstance(option, list | tuple) else [option]


def _guess_task(outcome: pl.Series | None, models: Sequence[Any]) -> str:
    if models and hasattr(models[0], "classes_"):
        return "binary" if len(models[0].classes_) == 2 else "multiclass"
    if (
        models
        and hasattr(models[0], "__sklearn_tags__")
        and models[0].__sklearn_tags__().estimator_type == "regressor"
    ):
        return "regression"
    if outcome is None or outcome.drop_nulls().n_unique() <= 2:
        return "binary"
    return (
        "regression"
        if outcome.dtype.is_numeric() and outcome.n_unique() > FEW_VALUES
        else "multiclass"
    )
