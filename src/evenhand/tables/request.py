"""From the options that a caller typed to a plan, and from there to counts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_index

from evenhand.errors import InputError, quote, unknown
from evenhand.measure.counts import Counts
from evenhand.measure.options import listed
from evenhand.measure.plan import Plan
from evenhand.progress import working
from evenhand.storage import located
from evenhand.tables import files, sources, tally
from evenhand.tables.names import as_number, matches, spell
from evenhand.tables.sources import Origin

_ONE_COLUMN = ("label", "decision", "score", "value", "weight", "count")


def count_rows(
    data: Any,
    options: Mapping[str, Any],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    scores: tally.ScoreDetail = "levels",
    needs_output: bool = True,
) -> tuple[Counts, Origin]:
    """Count `data` under `options`, which are named as the fields of `Plan`."""
    given = {name: value for name, value in options.items() if value is not None}
    plan, arrays = (None, None) if _is_counted(data) else make_plan(data, given, needs_output)
    wanted = plan.columns if plan else []
    numbers = [column.name for column in tally.number_columns(plan).values()] if plan else []
    with (
        sources.opened(
            data, wanted, numbers=numbers, arrays=arrays, sheet=sheet, decimal=decimal
        ) as (parts, origin),
        working("Counting rows"),
    ):
        counted = []
        for part in parts:
            if isinstance(part, Counts):
                counted.append(_with_options(part, given))
            else:
                counted.append(tally.tally(part, plan or counted[0].plan, scores))
        counts = reduce(add, counted)
    if not len(counts.rows):
        raise InputError(f"{origin.name if origin.paths else 'The data'} has no rows.")
    return replace(counts, files=origin.paths), origin


def _is_counted(data: Any) -> bool:
    """Whether the data starts with counts, which bring their own plan."""
    if not sources.is_path(data):
        return isinstance(data, Counts)
    first = data[0] if isinstance(data, list | tuple) else data
    # Opening mistyped counts says that they are missing, where a plan would ask for columns.
    mistyped = re.fullmatch(r"[^*?[]*\.json", str(first)) and not located(first).exists()
    return bool(mistyped) or files.names_counts(first)


def _with_options(counts: Counts, given: Mapping[str, Any]) -> Counts:
    """Check options against counts that were made earlier. Only some can still be changed."""
    saved = counts.plan
    plan, _ = make_plan(counts, {**vars(saved), **given})
    free: dict[str, Any] = {"positive": plan.positive}
    plan = replace(plan, unknown=tuple(dict.fromkeys(saved.unknown + plan.unknown)))
    added = plan.unknown[len(saved.unknown) :]
    # A band does not tell which numbers went into it.
    if not any(saved.bins.values()) or all(as_number(value) is None for value in added):
        free["unknown"] = plan.unknown
    if "regression" not in (plan.task, saved.task):
        free["task"] = plan.task
    if plan.groups != saved.groups and set(plan.groups) < set(saved.groups):
        free["groups"] = plan.groups
    for option, value in vars(plan).items():
        if option not in free and value != getattr(saved, option):
            raise InputError(
                f"These rows were counted with {option} = {getattr(saved, option)}, which cannot "
                f"now become {value}.\nLeave the option out, or count the rows again."
            )
    return replace(counts, plan=plan)


def make_plan(
    data: Any, given: Mapping[str, Any], needs_output: bool = True
) -> tuple[Plan, dict[str, Any]]:
    """The plan that the options describe, and any arrays among them under their names in it."""
    arrays: dict[str, Any] = {}
    # An array may not take a name that the call also uses for one of the data's own columns.
    columns = [given.get(role) for role in (*_ONE_COLUMN, "groups", "control")]
    named = (c for one in columns for c in (one[:99] if isinstance(one, list | tuple) else [one]))
    taken = [column for column in named if isinstance(column, str)] if data is not None else []

    def name_of(column: Any, role: str, titled: bool = False) -> str:
        if isinstance(column, str) or (data is not None and isinstance(column, int)):
            if data is None:
                raise InputError(f"{role} is the name {quote(column)}, but no data was given.")
            return str(column)
        own = getattr(column, "name", None)
        name = own if isinstance(own, str) and own and not titled else role
        while matches(name, [*arrays, *taken]):
            name = role if name != role and not name.endswith("'") else f"{name}'"
        arrays[name] = column
        return name

    groups, control = (
        tuple(
            name_of(c, title, isinstance(columns, Mapping))
            for title, c in _several(columns, role, data)
        )
        for columns, role in ((given.get("groups"), "group"), (given.get("control"), "control"))
    )
    roles = {
        role: name_of(given[role], role) for role in _ONE_COLUMN if given.get(role) is not None
    }
    known = {**given, **roles}
    outcomes = {role: known[role] for role in ("label", "decision", "final") if known.get(role)}
    plan = Plan(
        groups=groups,
        control=control,
        threshold=given.get("threshold"),
        task=given.get("task"),
        bins=band_edges(given.get("bins"), [*groups, *control]),
        positive=read_positive(given.get("positive"), outcomes),
        unknown=tuple(filter(None, map(spell, listed(given.get("unknown"))))),
        **roles,
    )
    if needs_output and plan.output is None:
        raise InputError("Say what to audit: --decision COL, or --score COL --threshold T.")
    return plan, arrays


def _several(columns: Any, role: str, data: Any) -> list[tuple[str, Any]]:
    """The columns in one name or array, or in a list, mapping, frame or matrix of them."""
    if columns is None:
        return []
    if isinstance(columns, Mapping):
        return [(str(name), column) for name, column in columns.items()]
    if is_pandas_index(columns) and is_pandas_dataframe(data) and len(columns) != len(data):
        columns = list(columns)  # some of data.columns
    frame = None if isinstance(columns, str | list) else nw.from_native(columns, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return [(str(series.name), series.to_native()) for series in frame.iter_columns()]
    if isinstance(columns, np.ndarray) and columns.ndim == 2:
        columns = list(columns.T)
    elif not isinstance(columns, list | tuple):
        return [(role, columns)]
    elif columns and data is None and np.ndim(columns[0]) == 0:
        return [(role, columns)]  # with no data, a plain list holds values and not names
    return [(f"{role} {i + 1}" if len(columns) > 1 else role, c) for i, c in enumerate(columns)]


def by_column(option: Any, columns: Sequence[str], flag: str, example: str) -> dict[str, Any]:
    """Read `{"COL": VALUE}` or `["COL=VALUE"]`. With one column, its name may be left out."""
    if option is None:
        return {}
    if isinstance(option, Mapping):
        pairs = list(option.items())
    else:
        items = listed(option)
        if not all(isinstance(item, str) for item in items):
            items = [option]
        pairs = [_split(item, columns) for item in items]
    found: dict[str, Any] = {}
    for column, value in pairs:
        if column is None:
            if len(columns) == 1 and not (flag == "--bins" and "=" in str(value)):
                column = columns[0]
            elif "=" in str(value):
                column = value.partition("=")[0]
            else:
                raise InputError(f"Say which column {flag} is for, as in {flag} COL={example}.")
        at = matches(str(column), columns)
        if not at:
            raise unknown(f"{flag} is for a group column, and none is", str(column), columns)
        if columns[at[0]] in found:
            raise InputError(f"{flag} is given twice for {quote(column)}. Give it once.")
        found[columns[at[0]]] = value
    return found


def _split(item: Any, columns: Sequence[str]) -> tuple[str | None, Any]:
    """Split "COL=VALUE" only at a column's name: a value may hold "=", as "<=50K" does."""
    text = item if isinstance(item, str) else ""
    for at in (i for i, character in enumerate(text) if character == "="):
        if found := matches(text[:at], columns):
            return columns[found[0]], text[at + 1 :]
    return None, item


def band_edges(bins: Any, columns: Sequence[str]) -> dict[str, tuple[float, ...]]:
    """Read the `bins` option."""
    return {
        name: _edges(name, e) for name, e in by_column(bins, columns, "--bins", "25,45").items()
    }


def _edges(column: str, edges: Any) -> tuple[float, ...]:
    if edges is None or (isinstance(edges, str) and edges.strip().lower() == "none"):
        return ()
    parts = edges.split(",") if isinstance(edges, str) else listed(edges)
    numbers = [as_number(str(part)) for part in parts]
    if None in numbers:
        raise InputError(
            f"--bins for {quote(column)} must be numbers like 25,45, or none; not {quote(edges)}."
        )
    return tuple(number for number in numbers if number is not None)


def read_positive(option: Any, roles: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Read the `positive` option as `Plan` holds it, given the yes-or-no columns by role."""
    columns = list(roles.values())
    if isinstance(option, Mapping):
        pairs = [(str(column), value) for column, v in option.items() for value in listed(v)]
    else:
        pairs = [(c or "", value) for c, value in (_split(i, columns) for i in listed(option))]
    found: dict[str, tuple[str, ...]] = {}
    for column, value in pairs:
        at = matches(column, columns) if column else []
        if column and not at and column not in ("label", "decision"):
            raise unknown(
                "--positive is for the label or the decision, and neither is", column, columns
            )
        name = columns[at[0]] if at else roles.get(column, "")
        found[name] = (*found.get(name, ()), spell(value) or "")
    return found


def positive_in(positive: Mapping[str, tuple[str, ...]], column: str) -> tuple[str, ...]:
    """Of what `read_positive` gave, the values for a column that is read on its own."""
    return positive.get(column) or positive.get("", ())
