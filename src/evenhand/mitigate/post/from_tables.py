"""Thresholds and frontiers straight from a file or a frame of scores and outcomes."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import FairnessWarning, InputError
from evenhand.mitigate import lottery
from evenhand.mitigate.post.frontier import Frontier, trace
from evenhand.mitigate.post.rule import Rule
from evenhand.mitigate.post.thresholds import GroupThresholds
from evenhand.mitigate.summary import Summary
from evenhand.tables.outcomes import read_flags
from evenhand.tables.request import make_plan, positive_in
from evenhand.tables.rows import left_out, read_frame
from evenhand.tables.sample import Sample


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Thresholds(Summary):
    """A summary, with the rule that it describes."""

    rule: Rule


def thresholds(
    data: Any = None, *, groups: Any, label: Any, score: Any, **options: Any
) -> Thresholds:
    """Fit `GroupThresholds` to a path, a frame or arrays, read just as `audit` reads them.

    Takes `weight`, `positive`, `sheet` and `decimal` as `audit` does, and the options of
    `GroupThresholds`. The result's `rule` can be saved for `apply`.

    >>> scores, outcomes = [0.9, 0.6, 0.4, 0.4, 0.3, 0.1], [1, 1, 0, 1, 1, 0]
    >>> found = thresholds(groups=list("aaabbb"), label=outcomes, score=scores, confidence=None)
    >>> [steps.words() for steps in found.rule.steps]
    ['everyone from 0.5', 'everyone from 0.3']
    """
    estimator, rows, provenance = _prepare(
        data, {"groups": groups, "label": label, "score": score}, options
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairnessWarning)  # the summary leads with the same words
        estimator.fit(*rows)
    if estimator.rule_.needs_id:
        raise lottery.needs_id()
    rule = replace(estimator.rule_, files=provenance["origin"].paths)
    return Thresholds(**vars(estimator.summary_) | provenance, rule=rule)


def frontier(
    data: Any = None,
    *,
    groups: Any,
    label: Any,
    score: Any,
    points: int = 50,
    confidence: float | None = None,
    **options: Any,
) -> Frontier:
    """The accuracy that group thresholds can keep at each of `points` tolerances.

    The options are those of `thresholds`. By default the figures describe the given rows; with a
    `confidence`, each tolerance is promised on new people.

    >>> scores, outcomes = [0.9, 0.6, 0.4, 0.4, 0.3, 0.1], [1, 1, 0, 1, 0, 0]
    >>> found = frontier(
    ...     groups=list("aaabbb"), label=outcomes, score=scores, criterion="demographic_parity"
    ... )
    >>> round(found.points[0].accuracy, 2), found.points[-1].accuracy
    (0.83, 1.0)
    """
    columns = {"groups": groups, "label": label, "score": score}
    estimator, rows, provenance = _prepare(data, columns, options | {"confidence": confidence})
    provenance["options"]["points"] = points
    return replace(trace(estimator.pose(*rows)[2], points), **provenance)


def _prepare(
    data: Any, columns: dict[str, Any], options: dict[str, Any]
) -> tuple[GroupThresholds, tuple[Any, Any, Any], dict[str, Any]]:
    """An estimator, the arguments of its `fit`, and the fields that trace a result to its input."""
    for role, column in columns.items():
        if column is None:
            raise InputError(f"Thresholds need --{role.removesuffix('s')} COL.")
    reading = {name: options.pop(name, None) for name in ("sheet", "decimal")}
    shared = {name: options.pop(name, None) for name in ("weight", "count", "positive", "bins")}
    plan, arrays = make_plan(data, columns | shared)
    ids = [] if options.get("id") is None else [options["id"]]
    label, score = str(plan.label), str(plan.score)
    wanted = list(dict.fromkeys([*plan.columns, *ids]))
    frame, origin, notes = read_frame(
        data, wanted, text=(*plan.coded, *ids, label), arrays=arrays, **reading
    )

    y = read_flags(frame[label], label, positive_in(plan.positive, label))[0]
    usable = ~np.isnan(y + Sample(frame).finite_numbers(score))
    if not usable.all():
        notes += left_out((~usable).sum(), label, score)
        frame, y = frame.filter(pl.Series(usable)), y[usable]
    weight = None if plan.weight is None else Sample(frame).amounts(plan.weight, "weight")
    estimator = GroupThresholds(
        groups=list(plan.groups), score=score, bins=plan.bins, count=plan.count, **options
    )
    given = {
        name: value
        for name, value in (vars(plan) | options | reading).items()
        if value or value == 0
    }
    given |= {"confidence": "none"} if estimator.confidence is None else {}
    return (
        estimator,
        (frame, y.astype(np.intp), weight),
        {"origin": origin, "notes": notes, "options": given},
    )
