"""Rows in memory with each column's role understood, exactly as an audit understands it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Bools, Ints
from evenhand.measure.counts import Axis, Counts
from evenhand.measure.plan import Plan
from evenhand.tables import frames, sources
from evenhand.tables.names import matches
from evenhand.tables.request import make_plan
from evenhand.tables.rows import read_frame
from evenhand.tables.sample import Grouper, Sample
from evenhand.tables.sources import Origin
from evenhand.tables.tidy import Tidy, tidy

#: A plan needs a group and an output. Where the caller has none, a constant stands in.
_EVERYONE, _NO_OUTPUT = "everyone", "no output"
_ROLES = ("label", "decision", "score", "value", "weight")
_ID = re.compile(r"(?i)(^|[\W_])(id|index|uuid)$|^unnamed")


@dataclass(frozen=True, eq=False)
class Rows:
    """The usable rows. Their counts have one cell for each row."""

    frame: pl.DataFrame
    #: Each row's position in the data as it was given.
    positions: Ints
    tidy: Tidy
    groups: tuple[str, ...]
    #: The column of each role that was given, such as "label" or "period".
    roles: Mapping[str, str]
    origin: Origin


def read_roles(
    data: Any, options: Mapping[str, Any], others: Mapping[str, str], everything: bool
) -> Rows:
    """Read the columns that `options` and `others` give a role, or `everything`."""
    given = {f.name: options[f.name] for f in fields(Plan) if options.get(f.name) is not None}
    grouped = "groups" in given
    judged = bool(given.keys() & {"decision", "score", "value", "threshold"})
    stand_ins = {} if grouped else {"groups": {_EVERYONE: ()}}
    stand_ins |= {} if judged else {"score": pl.Series(_NO_OUTPUT, []), "threshold": 0}  # type: ignore[dict-item]
    plan, arrays = make_plan(data, given | stand_ins)
    groups = plan.groups if grouped else ()
    roles = {role: getattr(plan, role) for role in _ROLES if role in given} | dict(others)

    wanted = list(dict.fromkeys([*groups, *roles.values()]))
    if not everything:
        wanted += [name for name in _listed(options.get("features")) if not matches(name, wanted)]
    arrays = {name: values for name, values in arrays.items() if name in wanted}
    named = [name for name in wanted if name not in arrays]
    reading = {"sheet": options.get("sheet"), "decimal": options.get("decimal")}
    text = tuple(name for name in groups if not plan.bins.get(name))
    frame, origin, notes = _read(data, named, arrays, everything, text=text, **reading)

    ready = tidy(replace(_cells(Sample(frame), plan, groups, roles), notes=notes))
    positions = ready.counts.sums["position"].astype(np.intp)
    usable = frame if len(positions) == len(frame) else frame[positions]
    return Rows(usable, positions, ready, groups, roles, origin)


def _read(
    data: Any, named: list[str], arrays: Mapping[str, Any], everything: bool, **reading: Any
) -> tuple[pl.DataFrame, Origin, tuple[str, ...]]:
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = Sample(data).polars()
    if arrays and sources.is_path(data):
        raise frames.arrays_need_a_frame(arrays)
    if data is None or not everything:
        return read_frame(data, [*named, *arrays], arrays=arrays, **reading)
    frame, origin, notes = read_frame(data, required=named, **reading)
    frames.check_aligned([(frames.NAME, data if Sample.is_frame(data) else frame), *arrays.items()])
    for name, values in arrays.items():
        column = frames.to_series(values, name).alias(name)
        # A series worked out from a column inherits its name, and must not take its place.
        if name in frame.columns and not frame[name].equals(column):
            frame = frame.rename({name: f"{name} (column)"})
        frame = frame.with_columns(column)
    return frame, origin, notes


def _cells(sample: Sample, plan: Plan, groups: Sequence[str], roles: Mapping[str, str]) -> Counts:
    """What `tally` would give, if no two rows shared a cell."""
    zeros = np.zeros(len(sample), dtype=np.intp)
    attributes = {
        name: _attribute(sample, name, plan) if groups else Axis((_EVERYONE,), zeros)
        for name in plan.groups
    }
    label = Axis((None,), zeros)
    if "label" in roles:
        label = _outcome(sample, roles["label"], plan.task != "regression")
    output = next((roles[role] for role in ("decision", "score", "value") if role in roles), None)
    if output is None:
        decision = Axis(("true",), zeros)
    elif plan.threshold is not None:
        scores = sample.finite_numbers(output)
        single = sample.series(output).dtype == pl.Float32  # a stored 0.7 is at least 0.7
        cut = float(np.float32(plan.threshold)) if single else plan.threshold
        decision = _flags(scores >= cut, np.isnan(scores))
    else:
        decision = _outcome(sample, output, plan.decides)

    sums = {"rows": np.ones(len(sample)), "position": np.arange(len(sample), dtype=float)}
    if plan.weight is not None:
        weight = sample.finite_numbers(plan.weight)
        if not (weight >= 0).all():
            raise InputError(
                f"The weight {quote(plan.weight)} is blank or negative in row "
                f"{np.argmin(weight >= 0) + 1:,}. Every weight must be 0 or more."
            )
        sums |= {"weight": weight, "weight2": weight**2}
    return Counts(plan, attributes, label, decision, sums)


def _attribute(sample: Sample, name: str, plan: Plan) -> Axis:
    if not plan.bins.get(name):
        return sample.axis(name)
    grouper, codes = Grouper.fit(sample, name, {name: plan.bins[name]})
    return Axis(tuple(band for (band,) in grouper.groups), codes)


def _outcome(sample: Sample, name: str, is_category: bool) -> Axis:
    """A column's categories or, for amounts, only whether each is known."""
    if is_category:
        return sample.axis(name)
    return _flags(np.ones(len(sample), bool), np.isnan(sample.finite_numbers(name)))


def _flags(yes: Bools, blank: Bools) -> Axis:
    return Axis(("false", "true", None), np.where(blank, 2, yes).astype(np.intp))


def feature_names(rows: Rows, given: Any) -> tuple[list[str], list[str]]:
    """The features named, or else every column with no role that is not an id; and any note."""
    if given is not None:
        return list(dict.fromkeys(map(Sample(rows.frame).name, _listed(given)))), []
    taken = {*rows.groups, *rows.roles.values()}
    free = [c for c in rows.frame if c.name not in taken and not c.dtype.is_nested()]
    ids = [column.name for column in free if _is_id(column)]
    notes = [f"Taken for an id, and not used as a feature: {listing(map(quote, ids))}."]
    return [column.name for column in free if column.name not in ids], notes if ids else []


def _listed(features: Any) -> list[str]:
    names = [features] if isinstance(features, str | int) else [] if features is None else features
    return list(dict.fromkeys(map(str, names)))


def _is_id(column: pl.Series) -> bool:
    if column.dtype.is_float() or column.dtype.is_temporal() or len(column) < 50:
        return False
    first = column.head(5000)
    if first.n_unique() < 0.9 * len(first):
        return False
    if not column.dtype.is_integer() or _ID.search(column.name):
        return True
    return bool(first.diff().drop_nulls().eq(1).all())
