"""From the options to the people and the models' answers, checked before the page opens."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, quote, unknown
from evenhand.explorer.predictors import Answer, Predictor
from evenhand.explorer.world import FEW_VALUES, World
from evenhand.measure.arrays import Bools, Floats
from evenhand.measure.options import column_names, require_threshold
from evenhand.measure.plan import TASKS
from evenhand.tables.axes import axis_of, blanks_in
from evenhand.tables.edits import as_model_takes
from evenhand.tables.models import Model, finite_scores
from evenhand.tables.outcomes import Values, read_flags
from evenhand.tables.request import positive_in, read_positive
from evenhand.tables.rows import left_out, read_sample
from evenhand.tables.sample import Sample

MOST_MODELS = 2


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
        own = blanks_in(column)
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
