"""Finding the table in a sheet or a text file, below its titles and above its totals."""

import re
from collections.abc import Sequence

import polars as pl

from evenhand.errors import quote
from evenhand.tables.names import as_number, fold, matches

Row = Sequence[str]

#: How many rows at each end are searched for the header and for totals.
SAMPLE_ROWS = 200

TOTAL = re.compile(
    r"((grand|sub|overall) ?)?(totals?|average|mean|totale|totaal|sum|"
    r"summe|gesamt(summe|ergebnis)?)"
    r"( \(.*\)| of .*| result| général| general)?:?"
)


_UNIT = re.compile(r"[-=:+\N{EN DASH}\N{EM DASH} ]+|\(\D+\)|\[\D+\]")


def header_rank(row: Row, wanted: Sequence[str]) -> tuple[int, int]:
    """Higher for a likelier header: it names more of the wanted columns, and then is fuller."""
    filled = sum(bool(cell.strip()) for cell in row)
    over_row_names = filled > 1 and not row[0].strip()  # pandas and R leave that title blank
    return sum(bool(matches(name, row)) for name in wanted), filled + over_row_names


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> int:
    """The position of the header among the first rows."""
    ranks = []
    for at, row in enumerate(rows):
        ranks.append(header_rank(row, wanted))
        if wanted and ranks[-1][0] == len(wanted):
            return at
    if wanted and max(ranks)[0] < 2:
        # A column is missing. One match may be a person's value, as "Hired" is for "hired".
        fullest = max(filled for _, filled in ranks)
        return next(at for at, (_, filled) in enumerate(ranks) if filled >= 0.8 * fullest)
    return ranks.index(max(ranks))


def drop_extras(
    frame: pl.LazyFrame,
    header: Row,
    first: Sequence[Row],
    last: Sequence[Row],
    repeats: bool = False,
) -> tuple[pl.LazyFrame, tuple[str, ...]]:
    """Remove units, totals, footnotes and repeats of the header, with a note for each.

    `first` and `last` are samples of the rows below the header, and may overlap. `repeats` says
    that the header occurs between them. The frame's columns are named "0", "1" and so on.
    """
    extras = {}
    for at, row in reversed(list(enumerate(last))):
        if "".join(row).strip():
            above = next((cell for cell in last[at - 1] if cell.strip()), "") if at else "?"
            apart = not above or bool(TOTAL.fullmatch(fold(above)))
            if not (kind := _trailer(row, [*first, *last], len(header), apart)):
                break
            extras[_cells(row, header)] = kind
    under = [cell for cell in _cells(first[0], header) if cell] if first else []
    if len(under) > 1 and all(map(_UNIT.fullmatch, under)):
        extras[_cells(first[0], header)] = "row of units or dashes"
    titles = _cells(header, header)
    if repeats or any(_cells(row, header) == titles for row in (*first, *last)):
        extras[titles] = "repeated header"

    notes = []
    for cells, kind in extras.items():
        same = (_text(str(i)).str.strip_prefix("\ufeff") == cell for i, cell in enumerate(cells))
        frame = frame.filter(~pl.all_horizontal(same))
        # A footnote may hold anything, such as the name of whoever made the export.
        named = "" if kind == "footnote" else f" {quote(next(filter(None, cells)))}"
        notes.append(f"The {kind}{named} was not counted as a row.")
    return frame, tuple(dict.fromkeys(notes))


def drop_empty(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Remove the rows that hold nothing at all."""
    names = frame.collect_schema().names()
    return frame.filter(pl.any_horizontal(_text(name) != "" for name in names))


def _text(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.strip_chars().fill_null("")


def _cells(row: Row, header: Row) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in (*row, *[""] * len(header))[: len(header)])


def _trailer(row: Row, others: Sequence[Row], width: int, apart: bool) -> str | None:
    """What kind of extra a row at the foot is, if any. It is `apart` below a gap or the totals."""
    filled = [(i, cell) for i, cell in enumerate(row[:width]) if cell.strip()]
    words = [(i, cell) for i, cell in filled if as_number(cell) is None]
    if not words:
        return None
    column, text = words[0]
    # A value that other rows hold too, such as an employer called Total, is data.
    sharing = [other for other in others if other[column : column + 1] == [text]]
    if any(other != row for other in sharing) or len(sharing) > 2:
        return None
    if TOTAL.fullmatch(fold(text)):
        return "totals row"
    alone = len(filled) == 1 and width > 1 and (len(row) == 1 or apart or len(text.split()) > 2)
    return "footnote" if alone else None
