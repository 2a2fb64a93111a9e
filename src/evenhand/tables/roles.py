"""Rows in memory with each column's role understood, exactly as an audit understands it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import listing, quote
from evenhand.measure.arrays import Bools, Ints
from evenhand.measure.counts import Axis, Counts
from evenhand.measure.options import listed
from evenhand.measure.plan import Plan
from evenhand.tables import frames, sources
from evenhand.tables.features import without_ids
from evenhand.tables.names import fold, group_key, matches
from evenhand.tables.request import count_rows, make_plan
from evenhand.tables.rows import read_frame
from evenhand.tables.sample import Grouper, Sample
from evenhand.tables.sources import Origin
from evenhand.tables.tidy import Tidy, tidy
from evenhand.tables.unknowns import with_unknowns_blank

#: A plan needs a group. Where the caller has none, a constant stands in.
_EVERYONE = "everyone"
_ROLES = ("label", "decision", "score", "value", "weight")


@dataclass(frozen=True, eq=False)
class Roles:
    """Tidy counts, and the columns that they were made from."""

    tidy: Tidy
    groups: tuple[str, ...]
    #: The column of each role that was given, such as "label" or "period".
    roles: Mapping[str, str]
    origin: Origin


@dataclass(frozen=True, eq=False)
class Rows(Roles):
    """The usable rows too. Their counts have one cell for each row."""

    frame: pl.DataFrame
    #: Each row's position in the data as it was given.
    positions: Ints


def count_roles(data: Any, options: Mapping[str, Any]) -> Roles:
    """Count the rows where they are, as an audit does, and keep none."""
    raw, origin = count_rows(
        data, _planned(options), **_reading(options), scores="none", needs_output=False
    )
    return Roles(tidy(with_unknowns_blank(raw)), raw.plan.groups, _roles(raw.plan), origin)


def _planned(options: Mapping[str, Any]) -> dict[str, Any]:
    return {f.name: options[f.name] for f in fields(Plan) if options.get(f.name) is not None}


def _reading(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options.get(name) for name in ("sheet", "decimal")}


def _roles(plan: Plan) -> dict[str, str]:
    return {role: name for role in _ROLES if (name := getattr(plan, role)) is not None}


def read_roles(
    data: Any, options: Mapping[str, Any], others: Mapping[str, str], everything: bool
) -> Rows:
    """Read the columns that `options` and `others` give a role, or `everything`."""
    given = _planned(options)
    stand_in = {"groups": {_EVERYONE: ()}}
    plan, arrays = make_plan(data, {**stand_in, **given, **others}, needs_output=False)
    groups = plan.groups if "groups" in given else ()
    roles = _roles(plan) | dict(others)

    wanted = list(dict.fromkeys([*groups, *roles.values()]))
    if not everything:
        wanted += [
            n
            for n in dict.fromkeys(map(str, listed(options.get("features"))))
            if not matches(n, wanted)
        ]
    arrays = {name: values for name, values in arrays.items() if name in wanted}
    named = [name for name in wanted if name not in arrays]
    # A model that was fitted on a group's numeric codes would not know them as text.
    text = () if "model" in options else plan.coded
    frame, origin, notes = _read(data, named, arrays, everything, text=text, **_reading(options))

    cells = replace(cell_for_each_row(Sample(frame), plan, groups, roles), notes=notes)
    ready = tidy(with_unknowns_blank(cells))
    positions = ready.counts.sums["position"].astype(np.intp)
    usable = frame if len(positions) == len(frame) else frame[positions]
    return Rows(ready, groups, roles, origin, usable, positions)


def _read(
    data: Any, named: list[str], arrays: Mapping[str, Any], everything: bool, **reading: Any
) -> tuple[pl.DataFrame, Origin, tuple[str, ...]]:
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


def cell_for_each_row(
    sample: Sample, plan: Plan, groups: Sequence[str], roles: Mapping[str, str]
) -> Counts:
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
    if plan.count is not None:
        sums["people"] = sample.amounts(plan.count, "count")
    if plan.weight is not None:
        weight, people = sample.amounts(plan.weight, "weight"), sums.get("people", 1)
        sums |= {"weight": people * weight, "weight2": people * weight**2}
    return Counts(plan, attributes, label, decision, sums)


def _attribute(sample: Sample, name: str, plan: Plan) -> Axis:
    if not plan.bins.get(name):
        return sample.axis(name)
    if plan.unknown:
        axis, unknown = sample.axis(name), group_key(plan.unknown)
        blank = np.array([fold(value or "") in unknown for value in axis.names])[axis.codes]
        sample = Sample(pl.select(pl.when(pl.Series(~blank)).then(sample.series(name)).alias(name)))
    grouper, codes = Grouper.of(sample, (name,), plan.bins)
    return Axis(tuple(band for (band,) in grouper.groups), codes)


def _outcome(sample: Sample, name: str, is_category: bool) -> Axis:
    """A column's categories or, for amounts, only whether each is known."""
    if is_category:
        return sample.axis(name)
    return _flags(np.ones(len(sample), bool), np.isnan(sample.finite_numbers(name)))


def _flags(yes: Bools, blank: Bools) -> Axis:
    return Axis(("false", "true", None), np.where(blank, 2, yes).astype(np.intp))


def feature_names(rows: Rows, given: Any, ignore: Any) -> tuple[list[str], list[str]]:
    """The features named, or else every column with no role that is not an id; and any note."""
    named, ignored = (
        [Sample(rows.frame).name(str(name)) for name in listed(some)] for some in (given, ignore)
    )
    if given is not None:
        return [name for name in dict.fromkeys(named) if name not in ignored], []
    taken = {*rows.groups, *rows.roles.values(), *ignored}
    names, notes = without_ids(
        c for c in rows.frame if c.name not in taken and not c.dtype.is_nested()
    )
    for role in filter(rows.roles.__contains__, ("label", "decision")):
        own = rows.frame[rows.roles[role]]
        if copies := [name for name in names if _restates(rows.frame[name], own)]:
            names = [name for name in names if name not in copies]
            them = listing(map(quote, copies))
            notes.append(f"Not used as a feature, for only restating {quote(own.name)}: {them}.")
    return names, notes


def _restates(column: pl.Series, other: pl.Series) -> bool:
    """Whether two columns hold the same few classes under different names, beyond chance."""
    if len(column) < 50 or not 1 < column.head(1000).n_unique() <= 10:
        return False
    if column.dtype.is_numeric() and not column.is_between(0, 1).all():
        return False  # an amount that settles the matter is its cause, and not its copy
    return column.n_unique() == other.n_unique() == pl.DataFrame([column, other]).n_unique()
