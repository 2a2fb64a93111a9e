"""The people on the page, and what each model says about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InputError, listing, quote, unknown
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.criteria import Limits
from evenhand.measure.options import column_names, require_threshold
from evenhand.measure.plan import TASKS
from evenhand.tables.axes import axis_of
from evenhand.tables.edits import as_model_takes, with_columns
from evenhand.tables.models import Model, finite_scores
from evenhand.tables.names import fold, spell
from evenhand.tables.outcomes import Values, meaning, read_flags, same_as
from evenhand.tables.request import positive_in, read_positive
from evenhand.tables.rows import left_out, read_sample
from evenhand.tables.sample import Sample

MOST_MODELS = 2
#: A column of numbers with no more values than this is treated as categories.
FEW_VALUES = 12
_BOOLEANS = ("true", "false")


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


@dataclass(frozen=True, eq=False)
class World:
    title: str
    #: The columns that describe a person, in the kind of frame that the models take.
    people: Sample
    #: Each person's row in the data, from 1, and a note on any rows that were left out.
    numbers: Ints
    notes: tuple[str, ...]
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

    def as_held(self, name: str, typed: Any) -> str | None:
        """A typed value, spelled as its column spells it. A new value stays as it is."""
        column, text = self.column(name), spell(typed) or None
        if column.dtype.is_numeric():
            return text
        if name in self._booleans and (text or not column.has_nulls()):
            if not (side := same_as(text, {"true", "false"})):
                raise InputError(f"{quote(name)} is true or false. Type one of those.")
            return side.pop()
        if text is None or (column == text).any():
            return text
        return next(iter(same_values(column, text)), text)

    @cached_property
    def _booleans(self) -> frozenset[str]:
        spelled = (c for c in self.frame.select(pl.col(pl.String)) if c.is_in(_BOOLEANS).all())
        return frozenset(c.name for c in spelled if self.people.series(c.name).dtype == pl.Boolean)

    def edited(self, rows: Ints, changes: Mapping[str, Sequence[Any]]) -> Sample:
        """Some rows, with a new value for each of them in some columns. Values may be as typed."""
        columns = {}
        for name, values in changes.items():
            kind = self.column(name).dtype
            held = {value: self.as_held(name, value) for value in set(values)}
            new = pl.Series(name, [held[value] for value in values], dtype=pl.String)
            if kind.is_numeric():
                numbers = Sample(new.to_frame()).numbers(name)
                new = pl.Series(name, numbers, nan_to_null=True)
                new = new.cast(kind) if kind.is_float() or (numbers % 1 == 0).all() else new
            elif name in self._booleans:
                new = new == "true"
            columns[name] = new
        return with_columns(self.people.take(rows), columns) if columns else self.people.take(rows)


def same_values(column: pl.Series, typed: str) -> list[str]:
    """The values of a text column that `typed` stands for: in any case, or as any yes or no."""
    held, sides = column.drop_nulls().unique(maintain_order=True).to_list(), {"yes", "no"}
    if len(held) == 2 and same_as(held[0], sides) | same_as(held[1], sides) == sides:
        return [value for value in held if same_as(value, sides) == same_as(typed, sides)]
    return [value for value in held if fold(value) == fold(typed)]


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
    answered = np.flatnonzero(~_blank(whole, scores + decisions))
    notes = left_out(len(whole) - len(answered), *scores, *decisions)
    whole = whole.take(answered) if notes else whole
    people = whole.only([name for name in whole.names if name not in (*label, *scores, *decisions)])
    outcome = whole.series(label[0]).alias(label[0]) if label else None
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
        predictor = Predictor(name, task, wrapped, None if wrapped else name)
        if task == "binary" and name in decisions:
            flags = read_flags(whole.series(name), name, positive.get(name), like)[0]
            answer = Answer(finite_scores(flags, f"Column {quote(name)}"))
        elif task == "binary":
            if wrapped and (like is not None or wrapped.classes):
                classes = wrapped.classes or ([0, 1] if outcome is None else outcome.unique())
                predictor = replace(predictor, labels=wrapped.gives_labels(people, classes))
            answer = predictor.ask(people if wrapped else whole)
            if not predictor.labels:
                threshold = _threshold(predictor, answer.number, options["threshold"])
                predictor = replace(predictor, threshold=threshold)
        else:
            answer = predictor.ask(people if wrapped else whole)
            if task == "multiclass" and outcome is not None:
                _check_classes(predictor, answer, outcome)
        predictors.append(predictor)
        answers.append(answer)
    return World(
        title=origin.title,
        people=people,
        numbers=answered + 1,
        notes=notes,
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


def _blank(whole: Sample, columns: Sequence[str]) -> Bools:
    """The rows that lack a prediction. Beside a single value a blank may mean no, so it stays."""
    blank = np.zeros(len(whole), dtype=bool)
    for column in map(whole.series, columns):
        if column.dtype.is_numeric():
            own = np.isnan(column.cast(pl.Float64).to_numpy())
        else:
            axis = axis_of(column)
            own = np.array([meaning(name) is None for name in axis.names])[axis.codes]
        if own.any() and column.filter(~own).n_unique() > 1:
            blank |= own
    if blank.all():
        raise InputError(f"No row has both {listing(map(quote, columns))}. Explore one at a time.")
    return blank


def _threshold(predictor: Predictor, scores: Floats, given: float | None) -> float:
    """The user's threshold, or else the model's own, or else an even chance."""
    own = predictor.model.even_score if predictor.model else None
    if given is None and own is None and np.abs(scores - 0.5).max() > 0.5 + 1e-6:
        raise InputError(
            f"{quote(predictor.name)} gives numbers from {scores.min():g} to {scores.max():g}, "
            "which are not chances.\nIf they are scores, add --threshold T. If they are amounts or "
            "classes, add --task regression or --task multiclass."
        )
    return next(threshold for threshold in (given, own, 0.5) if threshold is not None)


def _check_classes(predictor: Predictor, answer: Answer, outcome: pl.Series) -> None:
    """Refuse predictions that cannot be set beside the label's classes."""
    if answer.classes is None or (predictor.model and predictor.model.classes):
        return
    names = pl.Series(list(answer.by_class or ()) or answer.classes)
    said, true = (Values.of(c.name, axis_of(c), np.ones(len(c))) for c in (names, outcome))
    if answer.by_class:
        if true.found.keys() <= said.found.keys():
            return
        problem = f"{len(names)} chances for each row, and does not say which class each is for"
        cure = "Have it return the class itself, or give it classes_ in the order of the chances."
    elif said.continuous and len(said.found.keys() - true.found.keys()) > len(true.found):
        problem = f"{len(said.found):,} different numbers"
        cure = "If they are predicted amounts, add --task regression."
    elif true.found and not said.found.keys() & true.found.keys():
        problem = said.spelled(list(said.found))
        cure = "Name the classes alike or, if they are amounts, add --task regression."
    else:
        return
    raise InputError(
        f"{quote(predictor.name)} gives {problem}, while {quote(outcome.name)} is "
        f"{true.spelled(list(true.found))}.\n{cure}"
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
