"""The rows themselves, for the few questions that counts cannot answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InputError, plural, quote
from evenhand.tables import sources, tally
from evenhand.tables.names import BLANKS, matches
from evenhand.tables.numbers import Numbers
from evenhand.tables.request import make_plan
from evenhand.tables.sources import Origin
from evenhand.tables.table import Table
from evenhand.tables.tidy import Tidy, tidy

MOST_PEOPLE = 200_000_000


def read_frame(
    data: Any,
    columns: list[str] | None = None,
    *,
    text: tuple[str, ...] = (),
    arrays: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    required: list[str] | None = None,
    optional: tuple[str, ...] = (),
    numbers: list[str] | None = None,
) -> tuple[pl.DataFrame, Origin, tuple[str, ...]]:
    """Read `columns` (all, by default) into memory. Also returns the origin and any notes.

    A text column of a file becomes numbers if every value is one, unless it is named in `text`, or
    `numbers` is given and does not name it. `required` names columns that must exist, and keeps the
    caller's spelling for them; any of them that is `optional` and absent is all blank.
    """
    wanted = [name for name in columns or required or [] if name not in optional]
    from_file = sources.is_path(data)
    frames, notes = [], list[str]()
    with sources.opened(
        data,
        wanted,
        every_column=not columns,
        numbers=[c for c in wanted if c not in text],
        arrays=arrays,
        sheet=sheet,
        decimal=decimal,
    ) as (parts, origin):
        for part in parts:
            if not isinstance(part, Table):
                raise InputError(f"{origin.name} holds counts, and this needs the rows themselves.")
            table = part.without_empty_rows()
            spelled = {table.positions(name)[0]: name for name in wanted}
            spelled |= {at: name for name in optional for at in matches(name, table.header)}
            titles = (spelled.get(i, title.strip()) for i, title in enumerate(table.header))
            names = columns or [name for name in dict.fromkeys(titles) if name]
            frame = table.rows(names)
            if from_file:
                frame = frame.with_columns(
                    _typed(frame[name], table)
                    for name in names
                    if name not in text
                    and name in (names if numbers is None else numbers)
                    and frame[name].dtype == pl.String
                )
            frames.append(frame)
            notes += table.notes
    whole = pl.concat(frames, how="diagonal_relaxed")
    if whole.is_empty():
        raise InputError(f"{origin.name if from_file else 'The data'} has no rows.")
    absent = (pl.lit(None, pl.String).alias(name) for name in optional if name not in whole.columns)
    return whole.with_columns(absent) if optional else whole, origin, tuple(notes)


def _typed(column: pl.Series, source: Table) -> pl.Series:
    """A file's text column as numbers if all its values are numbers, and otherwise trimmed."""
    alone = replace(source, frame=nw.from_native(column.to_frame().lazy()), header=(column.name,))
    trimmed = column.str.strip_chars().replace("", None)
    filled = trimmed.filter(~trimmed.str.to_lowercase().is_in(BLANKS))
    if (
        filled.is_empty()
        or filled.str.contains(r"^0\d|[^-+()\u22120-9eE.,%$€£¥₹'\u2019\s]|^[^0-9]*$|\d-").any()
    ):
        return trimmed
    numbers = alone.query({"number": Numbers(column.name)}, lambda rows: rows)["number"]
    whole = (numbers == numbers.floor()).all() and (numbers.abs().max() or 0) < 2**53  # type: ignore[operator]
    return (numbers.cast(pl.Int64) if whole else numbers).alias(column.name)


def read_rows(
    data: Any, options: Mapping[str, Any], *, sheet: str | None, decimal: str | None
) -> tuple[Tidy, list[NDArray[Any]], Origin]:
    """Tidy counts with a cell for each usable row, and those rows' label and output."""
    plan, arrays = make_plan(data, {k: v for k, v in options.items() if v is not None})
    if plan.positive or plan.task:
        raise InputError("--metric gets the columns as they are. Leave out --positive and --task.")
    frame, origin, notes = read_frame(
        data, plan.columns, text=plan.attributes, arrays=arrays, sheet=sheet, decimal=decimal
    )
    used = [name for name in (plan.label, plan.output) if name is not None]
    complete = frame.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None)).drop_nulls(used)
    if left_out := len(frame) - len(complete):
        blank = " or ".join(map(quote, used))
        notes += (f"Left out for a blank {blank}: {plural(left_out, 'row')}.",)

    # Each row's number stands in as its score, so that no two rows share a cell.
    number = "\0row"
    by_row = replace(plan, label=None, decision=None, threshold=None, value=None, score=number)
    with sources.opened(complete.with_row_index(number), by_row.columns, decimal=decimal) as (
        parts,
        _,
    ):
        raw = tally.tally(next(iter(parts)), by_row, "exact")  # type: ignore[arg-type]
    raw = replace(raw.take(raw.score.argsort()), score=None)  # type: ignore[union-attr]
    if raw.people.sum() > MOST_PEOPLE:
        raise InputError(f"--metric needs a row for each person, and the limit is {MOST_PEOPLE:,}.")
    ready = tidy(replace(raw, notes=notes))
    kept = raw.people > 0
    arguments = [complete[name].to_numpy()[kept] for name in used]
    if plan.threshold is not None:
        arguments[-1] = (arguments[-1] >= plan.threshold).astype(int)
    shown = replace(plan, label=None, decision=None, score=None, threshold=None, value=plan.output)
    return (
        replace(ready, counts=replace(ready.counts, plan=shown), rows_read=len(frame)),
        arguments,
        origin,
    )
