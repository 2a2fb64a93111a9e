"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import fastexcel
import narwhals as nw
import polars as pl

from evenhand.errors import InputError, listing, quote
from evenhand.tables import layout
from evenhand.tables.merged import merged_ranges, unmerged
from evenhand.tables.names import find_columns, matches
from evenhand.tables.numbers import proven_mark
from evenhand.tables.table import Table

# It logs a warning for each empty column, which Python would print for want of a handler.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read(
    path: Path, name: str, wanted: Sequence[str], numbers: Sequence[str] | None, sheet: str | None
) -> Table:
    """Read the named sheet, or the only one that has the wanted columns."""
    try:
        book = fastexcel.read_excel(path.read_bytes())
        title, cells, at = _find_sheet(book, name, wanted, sheet)
        header = _rows(cells[at])[0]
        if any(
            cells[at + 1 :, i].has_nulls() for column in wanted for i in matches(column, header)
        ):
            cells = unmerged(cells, merged_ranges(path, book.sheet_names.index(title)), at)
        body = cells[at + 1 :].rename({old: str(i) for i, old in enumerate(cells.columns)})
        first, last = _rows(body.head(layout.SAMPLE_ROWS)), _rows(body.tail(layout.SAMPLE_ROWS))
        exact = [
            str(i)
            for column in (header if numbers is None else numbers)
            for i in matches(column, header)
        ]
        if exact and len(body):
            # Read as text, a number keeps only nine decimals.
            typed = book.load_sheet(
                title, header_row=None, skip_rows=at + 1, schema_sample_rows=None
            ).to_polars()
            body = body.with_columns(
                typed.to_series(int(i)).alias(f"exact {i}")
                for i in set(exact)
                if typed.dtypes[int(i)] == pl.Float64
                and typed[:, int(i)].null_count() == body[i].null_count()
            )
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{name} cannot be opened as a workbook: it is damaged, has a password, or is another "
            "kind of archive.\nSave the table as .xlsx or CSV, or unpack it."
        ) from error
    frame, notes = layout.drop_extras(body.lazy(), header, first, last)
    columns = (
        pl.col(f"exact {i}" if f"exact {i}" in body.columns else str(i)) for i in range(len(header))
    )
    rows = layout.drop_empty(frame.select(columns)).collect()
    where = name if len(book.sheet_names) == 1 else f"Sheet {quote(title)} of {name}"
    if sheet is None and (others := [other for other in book.sheet_names if other != title]):
        unread = listing(map(quote, others), "or", most=5)
        notes += (f"Only the sheet {quote(title)} was read, and not {unread}.",)
    return Table(
        where,
        nw.from_native(rows.lazy()),
        tuple(header),
        len(rows),
        notes=notes,
        likely_decimal=proven_mark(chain(*first)),
    )


def _rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.rows()]


def _find_sheet(
    book: fastexcel.ExcelReader, name: str, wanted: Sequence[str], sheet: str | None
) -> tuple[str, pl.DataFrame, int]:
    """The sheet's title, its cells as text, and the position of its header."""
    titles = book.sheet_names
    if sheet is not None:
        try:
            titles = [titles[find_columns(sheet, titles, name)[0]]]
        except InputError as error:
            raise InputError(str(error).replace("has no column", "has no sheet", 1)) from None
    found = []
    for title in titles:
        cells = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if rows := _rows(cells.head(layout.SAMPLE_ROWS)):
            at = layout.find_header(rows, wanted)
            found.append((layout.header_rank(rows[at], wanted), title, cells, at))
    if not found:
        raise InputError(f"{name} is empty: it has no header and no rows.")
    complete = [title for (named, _), title, *_ in found if named == len(wanted)]
    if len(complete) > 1:
        raise InputError(
            f"Sheets {listing(map(quote, complete))} of {name} all have these columns; which is "
            f"meant?\nAdd --sheet {quote(complete[0])}."
        )
    return max(found, key=lambda candidate: candidate[0])[1:]
