"""The one group-by that turns rows into Counts, on whichever engine holds them."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Literal

import narwhals as nw
import numpy as np
import polars as pl

from evenhand.errors import InputError, plural, quote
from evenhand.measure import levels
from evenhand.measure.arrays import Floats
from evenhand.measure.counts import Axis, Counts, figure_names, moments, sum_names
from evenhand.measure.plan import Plan
from evenhand.tables import groups, outcomes
from evenhand.tables.axes import axis_of
from evenhand.tables.names import as_number
from evenhand.tables.numbers import Numbers
from evenhand.tables.table import FAULT, Frame, Table

#: How much of the scores to keep: only the decision they lead to, fine levels, or every value.
ScoreDetail = Literal["none", "levels", "exact"]

#: A frame in memory up to this size is grouped at once. Larger ones get a first look.
_SAFE_ROWS = 2_000_000
#: Levels are too coarse if more than this share of pairs of people would be tied by them alone.
_MOST_TIED_PAIRS = 0.01


def tally(table: Table, plan: Plan, scores: ScoreDetail = "levels") -> Counts:
    """Count the rows of a table by their raw values."""
    if plan.score is None:
        scores = "none"
    height = table.height
    if height is None or height > _SAFE_ROWS:
        # The first rows either are the whole table, or show in time that a column is an id.
        first = table.head(levels.EXACT_UP_TO_ROWS + 1)
        counts = _count(first, plan, "exact" if scores == "levels" else scores)
        if counts.rows.sum() <= levels.EXACT_UP_TO_ROWS:
            return _finish(counts, table, plan, scores)
        groups.check_size(counts)
        outcomes.check_size(counts)
    elif height <= levels.EXACT_UP_TO_ROWS and scores == "levels":
        scores = "exact"
    counts = _count(table, plan, scores)
    if counts.levelled and _too_coarse(counts):
        counts = _count(table, plan, "exact")
    return _finish(counts, table, plan, scores)


def _finish(counts: Counts, table: Table, plan: Plan, scores: ScoreDetail) -> Counts:
    if table.may_hold_empty_rows:
        axes = (*counts.attributes.values(), counts.decision if plan.output else counts.label)
        blank = [np.array([not (n or "").strip() for n in a.names], bool)[a.codes] for a in axes]
        if np.all(blank, axis=0).any():
            return tally(table.without_empty_rows(), plan, scores)
    groups.check_size(counts)
    outcomes.check_size(counts)
    return replace(counts, notes=table.notes)


def number_columns(plan: Plan) -> dict[str, Numbers]:
    """The columns that must be numbers, by their aliases in the query."""
    columns = {
        f"attribute{i}": Numbers(name, compared_with=max(plan.bins[name]), unknown=plan.unknown)
        for i, name in enumerate(plan.attributes)
        if plan.bins.get(name)
    }
    if plan.score is not None:
        columns["output"] = Numbers(plan.score, compared_with=plan.threshold or 0)
    elif plan.output is not None and not plan.decides:
        columns["output"] = Numbers(plan.output)
    if plan.task == "regression" and plan.label is not None:
        columns["truth"] = Numbers(plan.label)
    if plan.weight is not None:
        columns["given_weight"] = Numbers(plan.weight)
    if plan.count is not None:
        columns["given_count"] = Numbers(plan.count, whole=True)
    return columns


def _count(table: Table, plan: Plan, scores: ScoreDetail) -> Counts:
    columns: dict[str, str | Numbers] = {f"attribute{i}": a for i, a in enumerate(plan.attributes)}
    if plan.task != "regression":
        named = {"label": plan.label, "decision": plan.decision}
        columns |= {role: name for role, name in named.items() if name is not None}
    columns |= number_columns(plan)
    threshold = plan.threshold
    if plan.score is not None and threshold is not None and table.dtype(plan.score) == nw.Float32:
        threshold = float(np.float32(threshold))  # so that a stored 0.7 is at least 0.7
    cells = table.query(columns, partial(_group, plan=plan, threshold=threshold, scores=scores))

    attributes = {}
    for i, name in enumerate(plan.attributes):
        axis = _axis(cells, f"attribute{i}")
        if edges := plan.bins.get(name):
            bands = groups.band_names(edges)
            axis = Axis(tuple(None if n is None else bands[int(n)] for n in axis.names), axis.codes)
        attributes[name] = axis
    decision = _axis(cells, "decision", absent="true")
    sums = {name: _floats(cells, f"sum{i}") for i, name in enumerate(sum_names(plan))}
    _check_amounts(cells, plan, sums, decision)
    score = None if scores == "none" else cells["lowest"].cast(pl.Float64).to_numpy()
    counts = Counts(plan, attributes, _axis(cells, "label"), decision, sums, score)
    return counts.on_levels() if scores == "levels" else counts


def _group(rows: Frame, plan: Plan, threshold: float | None, scores: ScoreDetail) -> Frame:
    """The query itself. Only this, and its small result, touch the engine."""
    present = rows.collect_schema().names()
    output, truth = nw.col("output"), nw.col("truth")
    keys = {
        name: nw.col(name) for name in present if name.startswith(("attr", "label", "decision"))
    }
    for i, name in enumerate(plan.attributes):
        if edges := plan.bins.get(name):
            number = nw.col(f"attribute{i}")
            if codes := [code for code in map(as_number, plan.unknown) if code is not None]:
                number = nw.when(~number.is_in(codes)).then(number)
            keys[f"attribute{i}"] = reduce(add, ((number >= e).cast(nw.Int32) for e in edges))
    if threshold is not None:
        keys["decision"] = output >= threshold
    elif "output" in present and "decision" not in keys:
        keys["decision"] = nw.when(~output.is_null()).then(nw.lit(True))
    if "truth" in present:
        keys["label"] = nw.when(~truth.is_null()).then(nw.lit(True))
    if scores == "exact":
        keys["level"] = output
    elif scores == "levels":
        keys["level"] = levels.level(output, nw.Expr.log).floor()

    amounts = _amounts(plan)
    summed = {f"sum{i}": amounts[name] for i, name in enumerate(sum_names(plan)) if i}
    checks = _checks(plan)
    extremes = {"lowest": output} if scores != "none" else {}
    extremes |= {FAULT: nw.col(FAULT)} if FAULT in present else {}
    if summed or checks or extremes:
        rows = rows.select(**keys, **summed, **checks, **extremes)
    elif plan.bins:
        rows = rows.select(**keys)
    return rows.group_by(list(keys)).agg(
        nw.len().alias("sum0"),
        *(nw.col(name).sum() for name in (*summed, *checks)),
        *(nw.col(name).max() if name == FAULT else nw.col(name).min() for name in extremes),
    )


def _amounts(plan: Plan) -> dict[str, nw.Expr]:
    """What each row adds to each of the sums."""
    people = [nw.col("given_count")] if plan.count is not None else []
    weight = [nw.col("given_weight")] if plan.weight is not None else []
    output, truth = nw.col("output"), nw.col("truth")
    error = output - truth
    figures = {
        "output": output,
        "label": truth,
        "error": error,
        "absolute_error": error.abs(),
        "squared_error": error * error,
    }
    factors = {"people": people, "weight": people + weight, "weight2": people + weight * 2}
    for name in figure_names(plan):
        for suffix, (weight_power, power) in moments(plan).items():
            factors[name + suffix] = people + weight * weight_power + [figures[name]] * power
    return {name: reduce(nw.Expr.__mul__, parts) for name, parts in factors.items() if parts}


def _checks(plan: Plan) -> dict[str, nw.Expr]:
    """Per-row faults to be counted."""
    weight, count = nw.col("given_weight"), nw.col("given_count")
    checks: dict[str, nw.Expr] = {}
    if plan.weight is not None:
        checks |= {"weight_negative": weight < 0, "weight_blank": weight.is_null()}
    if plan.count is not None:
        checks |= {"count_negative": count < 0, "count_blank": count.is_null()}
        checks["count_fractional"] = count != count.floor()
    return {name: test.cast(nw.Int64) for name, test in checks.items()}


def _check_amounts(
    cells: pl.DataFrame, plan: Plan, sums: dict[str, Floats], decision: Axis
) -> None:
    decided = np.array([bool((name or "").strip()) for name in decision.names], bool)[
        decision.codes
    ]
    cures = {
        "negative": "Correct or remove them.",
        "blank": "Fill them in (0 leaves a row out), or remove them.",
        "fractional": "A count is a whole number. For survey weights, audit takes --weight.",
    }
    for check in _checks(plan):
        role, fault = check.split("_")
        found = _floats(cells, check)
        if rows := (found[decided] if fault == "blank" else found).sum():
            raise InputError(
                f"The {role} column {quote(getattr(plan, role))} is {fault} in "
                f"{plural(rows, 'row')}.\n{cures[fault]}"
            )
    sources = {"people": plan.count, "weight": plan.weight, "label": plan.label}
    for name, amounts in sums.items():
        if not np.isfinite(amounts).all():
            column = next((c for start, c in sources.items() if name.startswith(start)), None)
            raise InputError(
                f"Column {quote(column or plan.score or plan.output)} holds an infinite or "
                "enormous number.\nCorrect it, or leave the cell blank."
            )


def _too_coarse(counts: Counts) -> bool:
    """Whether levels tie many people whose scores differ, as when all scores lie very close."""
    scored = ~np.isnan(np.asarray(counts.score))
    lowest, level = np.unique(np.asarray(counts.score)[scored], return_inverse=True)
    weight, total = (np.bincount(level, a[scored]) for a in (counts.weight, counts.sums["output"]))
    mixed = ~np.isclose(total, lowest * weight, rtol=1e-11, atol=0)
    return bool((weight[mixed] ** 2).sum() > _MOST_TIED_PAIRS * weight.sum() ** 2)


def _floats(cells: pl.DataFrame, column: str) -> Floats:
    values = cells[column]
    if values.dtype.is_decimal():
        values = values.cast(pl.Float64)
    return (values.fill_null(0) if values.has_nulls() else values).to_numpy().astype(float)


def _axis(cells: pl.DataFrame, column: str, absent: str | None = None) -> Axis:
    """A key column of the result. If there is none, every cell has the name `absent`."""
    if column not in cells.columns:
        return Axis((absent,), np.zeros(len(cells), dtype=np.intp))
    return axis_of(cells[column])
