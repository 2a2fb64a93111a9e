"""The people on the page, and what each model says about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InputError, quote, unknown
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.criteria import Limits
from evenhand.measure.options import column_names, require_threshold
from evenhand.measure.plan import TASKS
from evenhand.tables.edits import as_model_takes, with_columns
from evenhand.tables.models import Model, finite_scores
from evenhand.tables.names import spell
from evenhand.tables.outcomes import read_flags
from evenhand.tables.request import positive_in, read_positive
from evenhand.tables.rows import read_sample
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

    @cached_property
    def classes(self) -> tuple[str, str]:
        """What the data calls a negative outcome and a positive one."""
        outcome = pl.Series([None] * len(self.truth)) if self.outcome is None else self.outcome
        held = (outcome.filter(self.truth == side).unique() for side in (0, 1))
        no, yes = (" or ".join(sorted(str(spell(value)) for value in values)) for values in held)
        return (no, yes) if no and yes else ("0", "1")

    @property
    def live(self) -> bool:
        """Whether there are models to ask about people who do not exist."""
        return all(predictor.model is not None for predictor in self.predictors)

    @property
    def rules(self) -> Limits:
        limits = Limits.given(**self.limits)
        return limits if self.task == "regression" else limits.for_rates()

    def column(self, name: object) -> pl.Series:
        if not isinstance(name, str) or name not in self.frame.columns:
            raise unknown("There is no column", str(name), self.frame.columns)
        return self.frame[name]

    def as_text(self, row: int) -> dict[str, str]:
        """A real person's values, as the page shows them."""
        return {name: spell(value) or "" for name, value in self.frame.row(row, named=True).items()}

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
    models = _named(model)
    label, scores, decisions, groups = (
        column_names(option, options[option], positions=True)
        for option in ("label", "score", "decision", "groups")
    )
    if not 1 <= len(models) + len(scores) + len(decisions) <= MOST_MODELS:
        raise InputError(
            "Give one or two things to explore: --model MODULE:NAME, --score COL or --decision COL."
        )
    if data is None:
        raise InputError("The page needs one table, with the outcome and the groups in it.")
    if options["graph"] and not models:
        raise InputError("--graph needs --model, to score the people that it changes.")
    require_threshold(options["threshold"])
    named = [name for name in (*label, *scores, *decisions, *groups) if isinstance(name, str)]
    reading = {"sheet": options["sheet"], "decimal": options["decimal"]}
    whole, origin, _ = read_sample(data, required=named, **reading)
    if not len(whole):
        raise InputError("The data has no rows.")
    label, scores, decisions, groups = (
        tuple(map(whole.name, names)) for names in (label, scores, decisions, groups)
    )
    if both := [name for name in groups if name in (*label, *scores, *decisions)]:
        raise InputError(
            f"{quote(both[0])} is a group, so it cannot also be the outcome or the model's output."
        )
    people = whole.only([name for name in whole.names if name not in (*label, *scores, *decisions)])
    outcome = whole.series(label[0]) if label else None
    task = options["task"] or _guess_task(outcome, list(models.values()))
    if task not in TASKS:
        raise unknown("There is no task", task, TASKS)

    roles = {name: name for name in decisions} | ({"label": label[0]} if label else {})
    positive = read_positive(options["positive"], roles)
    yes = positive_in(positive, label[0] if label else "")
    truth = np.full(len(whole), np.nan)
    if task == "binary" and outcome is not None:
        truth = read_flags(outcome, label[0], yes)[0]
    like, predictors, answers = next(iter(yes), None), [], []
    asked = {str(name): Model(found, groups, like) for name, found in models.items()}
    if asked and not Sample.holds(data):
        people = as_model_takes(people, next(iter(asked.values())))
    for name, wrapped in (*asked.items(), *dict.fromkeys(scores + decisions).items()):
        even = None if wrapped is None else wrapped.even_score
        threshold = next(t for t in (options["threshold"], even, 0.5) if t is not None)
        predictors.append(Predictor(name, task, wrapped, None if wrapped else name, threshold))
        if task == "binary" and name in decisions:
            flags = read_flags(whole.series(name), name, positive.get(name), like)[0]
            answers.append(Answer(finite_scores(flags, f"Column {quote(name)}")))
        else:
            answers.append(predictors[-1].ask(people if wrapped else whole))
    return World(
        title=origin.title,
        people=people,
        predictors=tuple(predictors),
        answers=tuple(answers),
        task=task,
        label=label[0] if label else None,
        outcome=outcome,
        truth=truth,
        groups=tuple(map(people.name, groups)),
        graph=options["graph"],
        limits={name: options[name] for name in ("tolerance", "min_ratio", "confidence")},
        punitive=options["punitive"],
    )


def _named(model: Any) -> Mapping[Any, Any]:
    """The `model` option, as models by their names on the page."""
    if isinstance(model, list | tuple):
        return {f"Model {letter}": one for letter, one in zip("ABC", model, strict=False)}
    return model if isinstance(model, Mapping) else {} if model is None else {"Model": model}


def _guess_task(outcome: pl.Series | None, models: Sequence[Any]) -> str:
    first: Any = next(iter(models), None)
    if hasattr(first, "classes_"):
        return "binary" if len(first.classes_) == 2 else "multiclass"
    if (
        hasattr(first, "__sklearn_tags__")
        and first.__sklearn_tags__().estimator_type == "regressor"
    ):
        return "regression"
    if outcome is None or outcome.drop_nulls().n_unique() <= 2:
        return "binary"
    is_amount = outcome.dtype.is_numeric() and outcome.n_unique() > FEW_VALUES
    return "regression" if is_amount else "multiclass"
