"""The rows themselves, for the few questions that counts cannot answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import polars as pl

from evenhand.errors import InputError, plural, quote
from evenhand.tables import sources
from evenhand.tables.amounts import MANY_NUMBERS
from evenhand.tables.names import BLANKS, matches
from evenhand.tables.numbers import NO_VALUE, NOT_A_NUMBER, Numbers
from evenhand.tables.sample import Sample
from evenhand.tables.sources import Origin
from evenhand.tables.table import Table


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
    frames, notes, spellings = [], list[str](), dict[str, str]()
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
            spellings = spellings or {
                name: table.header[at].strip() for at, name in spelled.items()
            }
            titles = (spelled.get(i, title.strip()) for i, title in enumerate(table.header))
            names = columns or [name for name in dict.fromkeys(titles) if name]
            frame = table.rows(names)
            for name in names if from_file else ():
                typed = name not in text and (numbers is None or name in numbers)
                if typed and frame[name].dtype == pl.String:
                    column, said = _without_strays(frame[name])
                    frame, notes = frame.with_columns(_typed(column, table)), notes + said
            frames.append(frame)
            notes += table.notes
    whole = pl.concat(frames, how="diagonal_relaxed")
    if whole.is_empty():
        raise InputError(f"{origin.name if from_file else 'The data'} has no rows.")
    for name in optional:
        if name not in whole.columns:
            whole = whole.with_columns(pl.lit(None, pl.String).alias(name))
            notes.append(f"There is no column {quote(name)}, so it counted as blank.")
    return whole, replace(origin, spellings=tuple(spellings.items())), tuple(notes)


def _typed(column: pl.Series, source: Table) -> pl.Series:
    """A file's text column as numbers if all its values are numbers, and otherwise trimmed."""
    alone = replace(source, frame=nw.from_native(column.to_frame().lazy()), header=(column.name,))
    trimmed = column.str.strip_chars().replace("", None)
    filled = trimmed.filter(~trimmed.str.to_lowercase().is_in(BLANKS))
    if filled.is_empty() or filled.str.contains(NOT_A_NUMBER).any():
        return trimmed
    numbers = alone.query({"number": Numbers(column.name)}, lambda rows: rows)["number"]
    whole = (numbers == numbers.floor()).all() and (numbers.abs().max() or 0) < 2**53  # type: ignore[operator]
    return (numbers.cast(pl.Int64) if whole else numbers).alias(column.name)


def _without_strays(column: pl.Series) -> tuple[pl.Series, list[str]]:
    """Amounts with any cells like "#DIV/0!" blank, and a note on cells that are not numbers."""
    if column.head(200).cast(pl.Float64, strict=False).n_unique() < MANY_NUMBERS:
        return column, []
    words = column.str.strip_chars().str.to_lowercase()
    odd = words.cast(pl.Float64, strict=False).is_null() & ~words.is_in(BLANKS).fill_null(True)
    lacking = odd & words.str.contains(NO_VALUE)
    name, stray = (
        quote(column.name),
        column.filter(odd & ~lacking & words.str.contains(NOT_A_NUMBER)),
    )
    if len(stray) >= 0.05 * len(column) or not (len(stray) or lacking.any()):
        return column, []
    if len(stray):
        return column, [f"{name} is read as text, because of {_cells(stray)}. Correct such cells."]
    blanked = f"In {name}, {_cells(column.filter(lacking))} counted as blank."
    return column.set(lacking, None), [blanked]


def _cells(values: pl.Series) -> str:
    return f"{plural(len(values), 'cell')} like {quote(values[0])}"


def read_sample(data: Any, **options: Any) -> tuple[Sample, Origin, tuple[str, ...]]:
    """A frame or a matrix as it is. Anything else is read, with the options of `read_frame`."""
    if isinstance(data, Sample) or Sample.holds(data):
        sample = data if isinstance(data, Sample) else Sample(data)
        return sample, sample.origin, ()
    frame, origin, notes = read_frame(data, **options)
    return Sample(frame), origin, notes


def as_sample(data: Any) -> Sample:
    return read_sample(data)[0]


def left_out(rows: int, *columns: object) -> tuple[str, ...]:
    """A note on the rows that were left out for a blank in one of `columns`, if any were."""
    blank = " or ".join(map(quote, columns))
    return (f"Left out for a blank {blank}: {plural(rows, 'row')}.",) if rows else ()
