"""A ranking log, summed on its own engine to a few numbers for each list."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from evenhand.audits.rankings.layout import Layout
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Floats, Ints
from evenhand.progress import working
from evenhand.tables import sources
from evenhand.tables.axes import axis_of, numbered
from evenhand.tables.numbers import Numbers
from evenhand.tables.rows import left_out, read_frame
from evenhand.tables.sources import Origin
from evenhand.tables.table import FAULT, Frame, Table

Amounts = Callable[[Layout], Mapping[str, nw.Expr]]


class Cells(NamedTuple):
    """Sums by list and by some of the user's columns."""

    sums: pl.DataFrame
    #: Those columns, under the user's names.
    described: pl.DataFrame
    #: Each cell's list, and the user or list that counts as one observation.
    lists: Ints
    units: Ints

    def amount(self, name: str) -> Floats:
        return self.sums[name].cast(pl.Float64).fill_null(0).to_numpy()

    def require_whole_lists(self) -> None:
        """Refuse lists that are in pieces: an item set beside itself always gets its due."""
        lists = int(self.lists.max()) + 1
        cure = (
            "A time or an id for each row or page splits a list. Give --query a column that is "
            "the same for the whole list"
        )
        if 2 * (alone := int((np.bincount(self.lists, self.amount("rows")) == 1).sum())) > lists:
            raise InputError(
                f"{alone:,} of {plural(lists, 'list')} hold one row, which leaves no order to "
                f"judge.\n{cure}. If they are whole, give --rank, and --catalogue or --target."
            )
        if "highest" in self.sums.columns:  # the order was given as ranks
            starts = self.amount("lowest")
            first = max(starts.min(), 1)
            if 2 * (late := int((np.bincount(self.lists, starts <= first) == 0).sum())) >= lists:
                raise InputError(
                    f"{late:,} of {plural(lists, 'list')} start after rank {first:g}.\n{cure}, and "
                    "keep all its rows."
                )


@dataclass(frozen=True, eq=False)
class Log:
    """What the questions need of a log. A part that no question needs is None."""

    origin: Origin
    rows_read: int
    rows_used: int
    notes: tuple[str, ...]
    #: One row for each item that could have been shown.
    catalogue: pl.DataFrame | None
    exposure: Cells | None
    quality: Cells | None
    topics: Cells | None


def _exposure(layout: Layout) -> dict[str, nw.Expr]:
    seen, relevance = nw.col("seen"), nw.col("relevance")
    amounts = {"exposure": seen, "top": nw.col("shown")}
    if layout.relevance and layout.groups:
        amounts |= {"merit": relevance, "gain": relevance * seen, "merit2": relevance * relevance}
    return amounts


def _quality(layout: Layout) -> dict[str, nw.Expr]:
    shown, relevance, ideal = nw.col("shown"), nw.col("relevance"), nw.col("ideal")
    return {
        "top": shown,
        "merit": relevance * shown,
        "gain": relevance * nw.col("seen_in_top"),
        "best_gain": relevance * (ideal <= layout.top).cast(nw.Int32) * _attention(ideal),
    }


def _topics(layout: Layout) -> dict[str, nw.Expr]:
    return {"top": nw.col("shown"), "top2": nw.col("shown") * nw.col("shown")}


def _attention(position: nw.Expr) -> nw.Expr:
    return float(np.log(2)) / (position + 1).log()


@dataclass(frozen=True)
class _Query:
    """One group-by: the columns that it keeps apart, and what it sums."""

    by: tuple[str, ...]
    amounts: Amounts


def read_log(data: Any, layout: Layout, catalogue: Any, reading: Mapping[str, Any]) -> Log:
    """Run a group-by for each kind of question. `reading` holds `sheet` and `decimal`."""
    items, paths = None, tuple[str, ...]()
    if catalogue is not None:
        items, paths = _read_catalogue(catalogue, layout, reading["decimal"])
    queries = _queries(layout, items is not None)
    numbers = [name for name in (layout.rank, layout.score, layout.relevance) if name]
    keys = [*layout.list_keys.values(), *(name for q in queries.values() for name in q.by)]
    found: dict[str, list[pl.DataFrame]] = {name: [] for name in queries}
    notes: list[str] = []
    with (
        sources.opened(data, [*keys, *numbers], numbers=numbers, **reading) as (parts, origin),
        working("Summing lists"),
    ):
        for part in parts:
            if not isinstance(part, Table):
                raise InputError(f"{origin.name} holds counts, and this needs the rows themselves.")
            notes += part.notes
            for name, query in queries.items():
                found[name].append(_summed(part.without_empty_rows(), layout, query, notes))
    sums = pl.concat(next(iter(found.values())), how="vertical_relaxed")
    rows_read, rows_used = int(sums["read"].sum()), int(sums["rows"].sum())
    notes += _accounting(sums, layout, origin)
    cells = {}
    for name, frames in found.items():
        windowed = layout.score is not None or name == "quality"
        cells[name] = _cells(frames, layout, queries[name], windowed)
        if windowed:
            cells[name].require_whole_lists()
        if items is not None and name != "quality":
            cells[name] = _look_up(cells[name], items, layout)
    return Log(
        replace(origin, also_read=paths),
        rows_read,
        rows_used,
        tuple(dict.fromkeys(notes)),
        items,
        *map(cells.get, ("exposure", "quality", "topics")),
    )


def _queries(layout: Layout, catalogued: bool) -> dict[str, _Query]:
    def by(*columns: str | None) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, columns)))

    queries = {}
    if layout.groups or layout.flagged:
        own = by(*layout.groups, layout.flagged, layout.flagged and layout.item)
        queries["exposure"] = _Query(by(layout.item) if catalogued else own, _exposure)
    if layout.user_groups:
        queries["quality"] = _Query(layout.user_groups, _quality)
    if layout.topic:
        topic = layout.item if catalogued else layout.topic
        queries["topics"] = _Query(by(layout.time, topic), _topics)
    return queries


def _summed(table: Table, layout: Layout, query: _Query, notes: list[str]) -> pl.DataFrame:
    columns: dict[str, str | Numbers] = {**layout.list_keys}
    columns |= {f"by{i}": name for i, name in enumerate(query.by)}
    columns["order"] = Numbers(layout.rank or layout.score or "", whole=layout.rank is not None)
    if layout.relevance:
        columns["relevance"] = Numbers(layout.relevance)
    sums = table.query(columns, partial(_group, layout=layout, query=query, first=1))
    starts = sums["lowest"].cast(pl.Float64).drop_nulls().to_numpy()
    if layout.rank and len(odd := starts[(starts < 1) & (starts != 0)]):
        raise InputError(
            f"Column {quote(layout.rank)} holds {odd.min():g}, and ranks start at 1 or at 0.\nIf "
            "it holds scores, give it as --score."
        )
    if layout.rank and (starts == 0).any():
        if 2 * (starts == 0).sum() < (starts == 1).sum():
            raise InputError(
                f"In {quote(layout.rank)} some lists start at 0 and most at 1. Number them all "
                "alike."
            )
        notes.append(f"{quote(layout.rank)} starts at 0, which was taken as the first position.")
        sums = table.query(columns, partial(_group, layout=layout, query=query, first=0))
        lists = numbered(sums.filter(pl.col("zeros") > 0), list(layout.list_keys)).max() + 1
        # Lists that were taken for one repeat every rank alike, and not 0 alone.
        if (zeros := int(sums["zeros"].sum())) > 1.5 * max(lists, int(sums["ones"].sum())):
            raise InputError(
                f"{quote(layout.rank)} is 0 in {plural(zeros, 'row')} of {plural(lists, 'list')}, "
                "too many for 0 to be first place.\nIf it means not shown, give those rows a rank "
                "after the last, or remove them and add --catalogue FILE."
            )
        return sums.drop("zeros", "ones")
    return sums


def _group(rows: Frame, layout: Layout, query: _Query, first: int) -> Frame:
    """The query itself. Only this, and its sums, touch the engine."""
    lists, order = list(layout.list_keys), nw.col("order")

    def ranked(column: str) -> nw.Expr:
        rank = nw.col(column).rank("ordinal", descending=True)
        return rank.over(lists) if lists else rank

    position = ranked("order") if layout.score else order + (1 - first)
    # Ranks below 1 are refused afterwards; until then they must not reach a logarithm.
    rows = rows.with_columns(position=nw.when(~order.is_null()).then(position.clip(1)))
    seen, shown = _attention(nw.col("position")), (nw.col("position") <= layout.top).cast(nw.Int32)
    worth = {"seen": seen, "shown": shown, "seen_in_top": seen * shown}
    rows = rows.with_columns(**worth)
    if layout.score:  # tied rows share the positions that they fill, as a lottery would
        rows = rows.with_columns(nw.col(*worth).mean().over(*lists, "order"))
    checks = [order.min().alias("lowest"), order.count().alias("rows")]
    if first == 0:
        rows = rows.with_columns(
            zeros=(order == 0).cast(nw.Int32), ones=(order == 1).cast(nw.Int32)
        )
        checks += [nw.col("zeros").sum(), nw.col("ones").sum()]
    if layout.rank:
        checks.append(order.max().alias("highest"))
    if layout.relevance:
        relevance = nw.col("relevance")
        rows = rows.with_columns(relevance=nw.when(~order.is_null()).then(relevance))
        checks += [relevance.min().alias("least"), relevance.count().alias("judged")]
    if FAULT in rows.collect_schema():
        checks.append(nw.col(FAULT).max())
    if query.amounts is _quality:
        rows = rows.with_columns(ideal=ranked("relevance"))
    amounts = query.amounts(layout)
    return (
        rows.with_columns(**amounts)
        .group_by(*lists, *(f"by{i}" for i in range(len(query.by))))
        .agg(nw.len().alias("read"), *(nw.col(name).sum() for name in amounts), *checks)
    )


def _accounting(sums: pl.DataFrame, layout: Layout, origin: Origin) -> list[str]:
    """Refuse what cannot be used, and say what became of the other odd rows."""
    order = quote(layout.rank or layout.score)
    if not sums["rows"].sum():
        cause = f": {order} is always blank" if len(sums) else ""
        raise InputError(f"{origin.name if origin.paths else 'The data'} has no rows{cause}.")
    for role, name in layout.list_keys.items():
        missing = sums[role].is_null()
        missing = missing | (sums[role] == "") if sums[role].dtype == pl.String else missing
        if missing.any() and (blank := sums["rows"].filter(missing).sum()):
            raise InputError(
                f"Column {quote(name)} is blank in {plural(float(blank), 'row')}, so their list "
                "is unknown.\nFill them in, or remove them."
            )
    notes: list[str] = []
    if layout.rank and (sums["rows"] > sums["highest"] + 1).sum() > len(sums) / 4:
        notes.append(
            f"{order} repeats within lists, so several lists may have been taken for one. Add "
            "--query COL or --time COL to tell them apart."
        )
    if layout.score and list(layout.list_keys) == ["user"]:
        notes.append(
            "All of a user's rows were taken for one list. If a user saw several, add --query COL "
            "or --time COL to tell them apart."
        )
    notes += left_out(
        int(sums["read"].sum()) - int(sums["rows"].sum()), layout.rank or layout.score
    )
    if layout.relevance:
        column = quote(layout.relevance)
        merit = sums.get_column("merit", default=sums["least"]).cast(pl.Float64)
        if (sums["least"] < 0).any() or (merit > 1e100).any():
            raise InputError(
                f"Column {column} holds a negative or infinite number.\nRelevance needs a true "
                "zero, as clicks, ratings and probabilities have."
            )
        if unjudged := int(sums["rows"].sum()) - int(sums["judged"].sum()):
            notes.append(f"A blank {column} was counted as 0 in {plural(unjudged, 'row')}.")
    return notes


def _cells(frames: list[pl.DataFrame], layout: Layout, query: _Query, windowed: bool) -> Cells:
    keys = list(layout.list_keys)
    parts = (frame.with_columns(part=pl.lit(index)) for index, frame in enumerate(frames))
    sums = pl.concat(parts, how="vertical_relaxed").filter(pl.col("rows") > 0)
    lists = numbered(sums, keys)
    if windowed and frames[1:] and numbered(sums, [*keys, "part"]).max() > lists.max():
        raise InputError(
            "A list is spread over several files, so it cannot be put in order.\nJoin the files, "
            "or add --query COL or --time COL to tell their lists apart."
        )
    units = numbered(sums, ["user"]) if layout.user and keys[1:] else lists
    described = pl.DataFrame([sums[f"by{i}"].alias(name) for i, name in enumerate(query.by)])
    return Cells(sums, described, lists, units)


def _read_catalogue(
    catalogue: Any, layout: Layout, decimal: str | None
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    if layout.item is None:
        raise InputError("--catalogue is matched to the log by item. Add --item COL.")
    columns = list(dict.fromkeys([layout.item, *layout.item_columns]))
    items, origin, _ = read_frame(catalogue, columns, text=tuple(columns), decimal=decimal)
    items = items.unique(maintain_order=True)
    if len(twice := items.filter(pl.col(layout.item).is_duplicated())):
        raise InputError(
            f"The catalogue describes the item {quote(twice[layout.item][0])} in two ways.\nGive "
            "each item one row. Several topics go in one cell, as in Comedy|Drama."
        )
    return items, origin.paths


def _look_up(cells: Cells, catalogue: pl.DataFrame, layout: Layout) -> Cells:
    """Add what the catalogue says of each cell's item. Ids match as text, whatever their type."""
    item = layout.item or ""
    known, shown = axis_of(catalogue[item]), axis_of(cells.described[item])
    row = {(known.names[code] or "").strip(): at for at, code in enumerate(known.codes.tolist())}
    ids = [(name or "").strip() for name in shown.names]
    if absent := sorted({name for name in ids if name not in row}):
        raise InputError(
            f"The catalogue lacks {plural(len(absent), 'item')} of the log: "
            f"{listing(map(quote, absent), most=3)}.\nAdd them, with blanks for what is unknown."
        )
    rows = np.array([row[name] for name in ids])[shown.codes]
    return cells._replace(described=cells.described.with_columns(catalogue[rows]))
