"""Who there should be: the size of each group in a population, or in other rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from evenhand.audits.people import Counted
from evenhand.causes import countries
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Bools, Floats
from evenhand.measure.counts import Counts
from evenhand.measure.groups import Group, without_blank
from evenhand.tables.names import fold, matches, spell
from evenhand.tables.rows import read_frame
from evenhand.tables.sample import Grouper, Sample

_SIZE = re.compile(r"(?i)(pop.*|count|people|persons|size|share|percent.*|total|value|weight|n)")
_UNNAMED, _AMOUNT = "(unnamed)", "size"


@dataclass(frozen=True, eq=False)
class Census:
    """The groups of some attributes, without blanks, and how many are in each."""

    attributes: tuple[str, ...]
    groups: tuple[Group, ...]
    amounts: Floats
    #: How many unweighted people the shares rest on. None where they are known exactly.
    size: float | None
    #: The number of rows of each group, where there are rows.
    rows: Floats

    @classmethod
    def of(cls, counts: Counts, attributes: Sequence[str], among: Bools | None = None) -> Self:
        """The groups in some counts, or in those of their cells that `among` marks."""
        counts = counts if among is None else counts.take(among)
        grouping = counts.grouped(attributes)
        named = without_blank(grouping.groups)
        weight, weight2, rows = (
            grouping.total(part)[named] for part in (counts.weight, counts.weight2, counts.people)
        )
        if not weight.sum():
            raise InputError(f"{listing(map(quote, attributes))} is always blank.")
        groups = tuple(group for group in grouping.groups if None not in group)
        return cls(
            tuple(attributes), groups, weight, float(weight.sum() ** 2 / weight2.sum()), rows
        )


class Reference(NamedTuple):
    """Censuses that were read from elsewhere, with notes on how, and from which files."""

    censuses: list[Census]
    notes: list[str]
    files: tuple[str, ...]


def censuses(people: Counted) -> list[Census]:
    """The data's own groups: each attribute alone, and then their intersection."""
    return [Census.of(people.counts, names) for names in people.counts.plan.attribute_sets]


def of_rows(data: Any, like: Counted) -> Reference:
    """The groups in other rows, such as a training set, that have the same group columns."""
    bins, decimal = like.counts.plan.bins, like.given.get("decimal")
    reading = {"groups": list(like.groups), "bins": bins, "decimal": decimal}
    reading["unknown"] = like.counts.plan.unknown
    try:
        others = Counted.count({"data": data, **reading})
        return Reference(censuses(others), [], others.rows.origin.paths)
    except InputError as error:
        raise InputError(f"In the training set: {error}") from error


def of_population(given: Any, people: Counted) -> Reference:
    """Read the `population` option."""
    if isinstance(given, Mapping):
        tables, files = _tables(given, people), tuple[str, ...]()
    else:
        frame, origin, _ = read_frame(given, decimal=people.given.get("decimal"))
        tables, files = [frame], origin.paths
    found, notes = list[Census](), list[str]()
    for table in tables:
        table = _latest(table, people, notes)
        columns = _group_columns(table, people)
        size = people.given.get("population_size") or _size_column(table, list(columns.values()))
        amounts = None if size is None else _amounts(table, size)
        if not isinstance(given, Mapping):
            each = "one person" if size is None else f"as many people as {quote(size)} says"
            notes.append(f"Each row of the population was taken for {each}.")
        for attributes in people.counts.plan.attribute_sets:
            if set(attributes) <= columns.keys():
                keys = Sample(table.select(**{name: pl.col(columns[name]) for name in attributes}))
                found.append(_census(keys, amounts, people))
    if left := [name for name in people.groups if all(c.attributes != (name,) for c in found)]:
        notes.append(f"The population says nothing of {listing(map(quote, left), 'or')}.")
    return Reference(found, notes, files)


def _tables(given: Mapping[Any, Any], people: Counted) -> list[pl.DataFrame]:
    """The tables that a mapping of sizes stands for."""
    if not given:
        raise InputError('population is empty. Give sizes by group, like {"f": 51, "m": 49}.')
    if all(isinstance(sizes, Mapping) for sizes in given.values()):
        return [_listed(sizes, [str(column)]) for column, sizes in given.items()]
    if any(np.ndim(size) for size in given.values()):
        return [read_frame(given)[0]]
    joint = all(isinstance(key, tuple) and len(key) == len(people.groups) for key in given)
    return [_listed(given, people.groups if joint else [_UNNAMED])]


def _listed(sizes: Mapping[Any, Any], columns: Sequence[str]) -> pl.DataFrame:
    keys = [key if isinstance(key, tuple) else (key,) for key in sizes]
    names = {column: [spell(key[at]) for key in keys] for at, column in enumerate(columns)}
    return pl.DataFrame(names | {_AMOUNT: [spell(size) for size in sizes.values()]})


def _latest(table: pl.DataFrame, people: Counted, notes: list[str]) -> pl.DataFrame:
    at = matches("year", table.columns)
    if not at or matches("year", people.groups):
        return table
    year = table[:, at[0]]
    if year.n_unique() > 1:
        notes.append(f"The population is that of {spell(year.max())}, the table's latest year.")
    return table.filter(year == year.max()).drop(year.name)


def _group_columns(table: pl.DataFrame, people: Counted) -> dict[str, str]:
    """The table's column for each attribute: that of its name, or else that of its groups."""
    named = {a: table.columns[at[0]] for a in people.groups if (at := matches(a, table.columns))}
    if named:
        return named
    shared = {}
    for attribute in people.groups:
        ours = [name for name in people.counts.attributes[attribute].names if name]
        for column in table.select(pl.col(pl.String, pl.Categorical, pl.Enum)):
            theirs = [str(name) for name in column.drop_nulls().unique()]
            key = countries.code_of if countries.are_countries(attribute, ours, theirs) else fold
            shared[attribute, column.name] = len(
                set(map(key, ours)) & set(map(key, theirs)) - {None}
            )
    if not any(shared.values()):
        held = [name for axis in people.counts.attributes.values() for name in axis.names if name]
        raise InputError(
            f"The population has no column called {listing(map(quote, people.groups), 'or')}, and "
            f"names none of the data's groups ({listing(map(quote, held), most=5)}).\nSpell the "
            "groups as the data does."
        )
    return dict([max(shared, key=lambda pair: shared[pair])])


def _size_column(table: pl.DataFrame, keys: list[str]) -> str | None:
    """The column that says how many people each row stands for, or None if each is one person."""
    others = [name for name in table.columns if name not in keys]
    sizes = [name for name in others if _SIZE.fullmatch(name.strip())]
    if not sizes and table.select(keys).is_duplicated().any():
        return None
    sizes = sizes or [name for name in others if table[name].dtype.is_numeric()]
    if len(sizes) != 1:
        raise InputError(
            "Cannot tell which column of the population holds each group's size "
            f"({listing(map(quote, sizes or others), 'or') or 'it has none'}).\nName it with "
            "--population-size COL."
        )
    return sizes[0]


def _amounts(table: pl.DataFrame, size: str) -> Floats:
    amounts = Sample(table).finite_numbers(size)
    if np.isnan(amounts).any():
        raise InputError(
            f"The population's {quote(size)} is blank in {plural(np.isnan(amounts).sum(), 'row')}. "
            "Fill it in, or remove those rows."
        )
    if (amounts < 0).any() or not amounts.sum():
        raise InputError("The population's sizes must be 0 or more, and not all 0.")
    return amounts


def _census(keys: Sample, amounts: Floats | None, people: Counted) -> Census:
    bins = people.counts.plan.bins
    # A table may hold a banded attribute's own numbers, or already the names of its bands.
    edges = {n: bins.get(n, ()) if keys.series(n).dtype.is_numeric() else () for n in keys.names}
    grouper, codes = Grouper.of(keys, keys.names, edges)
    named = grouper.compared
    totals = np.bincount(codes, amounts, len(named))[named].astype(float)
    groups = tuple(group for group in grouper.groups if None not in group)
    size = float(totals.sum()) if amounts is None else None
    return Census(keys.names, groups, totals, size, np.bincount(codes)[named].astype(float))
