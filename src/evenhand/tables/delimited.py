"""CSV and its relatives, with any usual separator."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

import narwhals as nw
import polars as pl

from evenhand.errors import InputError, quote
from evenhand.tables import layout
from evenhand.tables.numbers import proven_mark
from evenhand.tables.table import Table
from evenhand.tables.text import MOST_LINE_BYTES, not_text

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 2**18
_SEARCHED_BYTES = 2**23


def scan(path: Path, name: str, wanted: Sequence[str], scratch: Path) -> Table:
    """Open a UTF-8 file for streaming, with every column as text."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    head, tail = _ends(path)
    if not head.strip():
        raise InputError(f"{name} is empty: it has no header and no rows.")
    if head.count("\0") > len(head) / 100:
        raise not_text(name)
    separator, header, lines, first = _find_table(head, wanted)
    tail = "\n".join(tail.split("\n")[lines if tail is head else 1 :][-layout.SAMPLE_ROWS :])
    last = list(_reader([line + "\n" for line in tail.split("\n")], separator))

    header_line = head.split("\n")[lines - 1].rstrip("\r")
    as_written = header_line.split(separator)
    if [title.strip() for title in as_written] == [title.strip() for title in header]:
        header = as_written  # with its leading spaces, for a copy of the file to keep

    for cell in chain(*first):
        inner = cell.split("\n")[1:-1]
        if len(inner) > 1 and all(line.count(separator) == len(header) - 1 for line in inner):
            raise InputError(
                f"In {name}, a stray quote mark makes {len(inner):,} rows, from {quote(inner[0])} "
                'on, part of one cell.\nRemove it, or write a real quote mark as """".'
            )

    source, skip = path, lines
    if separator == " " or _loosely_quoted(head.split("\n", lines)[-1], separator):
        source, skip = _requote(path, separator, lines, scratch / "requoted"), 0
    frame = pl.scan_csv(
        source,
        has_header=False,
        separator=separator,
        skip_lines=skip,
        # One column more than the header has: a value there means that the row has slipped.
        schema={str(i): pl.String for i in range(len(header) + 1)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        glob=False,
    )
    frame, notes = layout.drop_extras(frame, header, first, last, _repeats(path, header_line))
    table = Table(
        name,
        nw.from_native(frame),
        tuple(header),
        notes=notes,
        may_hold_empty_rows=True,
        separator=separator,
        likely_decimal=proven_mark(chain(*first)) or ("." if separator == "," else None),
        explain=partial(_explain, path, name, separator, lines, len(header)),
    )
    seen_empty = any(not "".join(row).strip() for row in (*first, *last[:-1]))
    return table.without_empty_rows() if seen_empty else table


def _ends(path: Path) -> tuple[str, str]:
    """The start and the end of the file. They are one object if the file is short."""
    with path.open("rb") as file:
        head = (file.read(_SAMPLE_BYTES) + file.readline()).decode("utf-8-sig", "replace")
        if not file.read(1):
            return head, head
        file.seek(-_SAMPLE_BYTES // 4, io.SEEK_END)
        return head, file.read().decode("utf-8", "replace")


def _repeats(path: Path, header: str) -> bool:
    """Whether the header comes again, as where exports were joined end to end."""
    with path.open("rb") as file:
        line, text = header.encode(), file.read(_SEARCHED_BYTES + 1)
    at = text.find(line, text.find(line) + 1, _SEARCHED_BYTES)
    before, after = text[max(at - 3, 0) : at], text[at + len(line) : at + len(line) + 1]
    return (
        bool(line.strip())
        and at > 0
        and before.endswith((b"\n", b"\xef\xbb\xbf"))
        and after in b"\r\n"
    )


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_table(head: str, wanted: Sequence[str]) -> tuple[str, list[str], int, list[list[str]]]:
    """The separator, the header, how many lines end with the header, and some rows below it."""
    best = None
    for separator in _SEPARATORS + " ":
        reader = _reader(io.StringIO(head, newline=""), separator)
        rows, line_numbers = [], []
        with suppress(csv.Error):
            for row in islice(reader, layout.SAMPLE_ROWS):
                rows.append(row)
                line_numbers.append(reader.line_num)
        if not rows:
            continue
        at = layout.find_header(rows, wanted)
        named, filled = layout.header_rank(rows[at], wanted)
        alike = sum(len(row) == len(rows[at]) > 1 for row in rows[at:])
        # Spaces occur in any text, so they separate only when they find every column.
        rank = (named, alike * filled) if separator != " " else (named * (named == len(wanted)), -1)
        if best is None or rank > best[0]:
            best = rank, (separator, rows[at], line_numbers[at], rows[at + 1 :])
        if wanted and named == len(wanted):
            break
    assert best is not None  # noqa: S101 - a space splits any text
    return best[1]


def _loosely_quoted(text: str, separator: str) -> bool:
    """Whether a quote mark stands inside a field, as in `5'10"` or after a space."""
    if '"' not in text:
        return False
    edge = re.escape(separator) + r"\r\n"
    return '"' in re.sub(rf'(?<![^{edge}])"[^"]*(?:""[^"]*)*(?:"(?![^{edge}])|\Z)', "", text)


def _requote(path: Path, separator: str, skip: int, copy: Path) -> Path:
    """Write the rows again with the strict quoting that Polars needs."""
    with (
        path.open(encoding="utf-8-sig", newline="") as lines,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        writer = csv.writer(out, delimiter=separator)
        for row in _reader(islice(lines, skip, None), separator):
            # An unclosed quote swallows later rows, which must not go missing in silence.
            if any("\n" in cell and cell.count(separator) >= len(row) for cell in row):
                raise pl.exceptions.ComputeError("a quote mark is not closed")
            writer.writerow(row)
    return copy


def _explain(path: Path, name: str, separator: str, skip: int, width: int) -> InputError | None:
    """Find the line that stops the file from being read."""
    with path.open(encoding="utf-8-sig", newline="") as lines:
        reader, line = _reader(islice(lines, skip, None), separator, strict=True), skip + 1
        try:
            for row in reader:
                if "".join(row[width:]).strip():
                    return InputError(
                        f"Line {line:,} of {name} has {len(row)} values, but the header names "
                        f"{width} columns.\nPut quotes around any value that holds {separator!r}, "
                        "and give every column a name, a column of row names too."
                    )
                line = skip + reader.line_num + 1
        except csv.Error:
            return InputError(
                f"Line {line:,} of {name} has a quote mark that is not closed properly.\n"
                'Put the whole value in quotes, and double any " inside it.'
            )
        except UnicodeError:
            return not_text(name)
    return None
