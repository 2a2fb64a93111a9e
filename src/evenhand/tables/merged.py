"""Merged cells in a workbook, which the reader gives as one value and blanks below it."""

import re
from contextlib import suppress
from functools import reduce
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl


def merged_ranges(path: Path, sheet: int) -> list[tuple[int, int, int]]:
    """The column, first row and last row of each cell that is merged downward, counting from 0."""
    with suppress(BadZipFile, LookupError), ZipFile(path) as book:  # other formats do not say
        link = re.findall(rb'<(?:\w+:)?sheet [^>]*:id="([^"]+)"', book.read("xl/workbook.xml"))[
            sheet
        ]
        links = re.findall(rb"<Relationship [^>]*>", book.read("xl/_rels/workbook.xml.rels"))
        entry = [text for text in links if b'Id="%s"' % link in text][0]  # noqa: RUF015
        part = re.findall(rb'Target="(?:/xl/)?([^"]+)"', entry)[0].decode()
        found = re.findall(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"', book.read(f"xl/{part}"))
        return [
            (
                reduce(lambda n, letter: n * 26 + letter - 64, letters, 0) - 1,
                int(top) - 1,
                int(bottom) - 1,
            )
            for letters, top, bottom in found
            if top != bottom
        ]
    return []


def unmerged(cells: pl.DataFrame, ranges: list[tuple[int, int, int]], header: int) -> pl.DataFrame:
    """Give each row of a merged cell its value, which the file stores in the first row only."""
    ranges = [(column, top, bottom) for column, top, bottom in ranges if header < top < len(cells)]
    if not ranges:
        return cells
    blank = cells.select(pl.all().is_null()).to_numpy()

    def fit(shift: int) -> int:
        placed = ((column - shift, top, bottom) for column, top, bottom in ranges)
        return sum(
            bool(c < cells.width and not blank[top, c] and blank[top + 1 : end + 1, c].all())
            for c, top, end in placed
        )

    # Empty columns on the left were dropped in reading, so find how many there were.
    shift = max(range(min(column for column, *_ in ranges) + 1), key=fit)
    source = np.tile(np.arange(len(cells)), (cells.width, 1))
    for column, top, bottom in ranges:
        source[column - shift : column - shift + 1, top : bottom + 1] = top
    return pl.DataFrame([values.gather(rows) for values, rows in zip(cells, source, strict=True)])
