"""From a path, a pattern or standard input to tables."""

import glob
import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import narwhals as nw
import polars as pl

from evenhand.errors import InputError, listing, nearest
from evenhand.storage import PathLike, located
from evenhand.tables import delimited, records, text
from evenhand.tables.names import spell
from evenhand.tables.table import Table, reading

STANDARD_INPUT = "-"
_JSON = re.compile(rb'\s*\[\s*[]{[]|\s*(.*\n)?\s*\{\s*("[^"]*"\s*:|\})')
_MARKUP = re.compile(rb"(?i)\s*<(!doctype|\?xml|html|meta|table)\b")
_COUNTS = re.compile(r'\s*\{\s*"(kind"\s*:\s*"counts"|attributes"\s*:\s*\{)')
_MOST_TEXT_BYTES = 2**26
_ROW_ENDINGS = {".csv", ".tsv", ".gz", ".jsonl", ".ndjson", ".xlsx"}
_TABLE_ENDINGS = _ROW_ENDINGS | {".parquet", ".pq", ".json"}


def expand(source: PathLike, scratch: Path) -> list[tuple[str, Path]]:
    """The files that a path or a pattern stands for, each with the name to call it by."""
    given = os.fspath(source)
    path = located(given)
    if given == STANDARD_INPUT or path.is_fifo():
        copy = Path(mkdtemp(dir=scratch)) / "input"
        opened: Any = nullcontext(sys.stdin.buffer) if given == STANDARD_INPUT else path.open("rb")
        with opened as pipe, copy.open("wb") as out:
            # A read that waits to fill its buffer can sleep through a Ctrl-C.
            while chunk := pipe.read1(2**20):
                out.write(chunk)
        return [("standard input" if given == STANDARD_INPUT else given, copy)]
    if re.search("[\ud800-\udfff]", given):  # which Polars cannot open
        raise InputError(f"The name {given} is not in UTF-8. Rename the file.")
    if path.is_file():
        return [(given, path)]
    if given and path.is_dir():
        return [(str(file), file) for file in _folder(path)]
    found = sorted(filter(os.path.isfile, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not found:
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"There is no file {given}.{nearest(path.name, beside[:5000])}")
    return [(file, Path(file)) for file in found]


def read_text(source: PathLike) -> str:
    """A small text file, in any of the encodings that a table may have."""
    with TemporaryDirectory(prefix="evenhand-") as scratch, reading(str(source)):
        if located(source).is_dir():
            raise InputError(f"{source} is a folder. Name a file in it.")
        (name, path), *others = expand(source, Path(scratch))
        if others:
            raise InputError(f"{source} matches several files. Name one of them.")
        if path.stat().st_size > _MOST_TEXT_BYTES:
            raise InputError(f"{name} is over {_MOST_TEXT_BYTES >> 20} MB. Is it the right file?")
        try:
            content = text.as_utf8(path, name, Path(scratch)).read_text("utf-8-sig")
        except (InputError, UnicodeError):
            content = "\0"
    if "\0" in content:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return content


def _folder(folder: Path) -> list[Path]:
    """The Parquet data set in a folder. Spark's markers and hidden files are not part of it."""
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")) or any(
        folder.glob("metadata/*.metadata.json")
    ):
        raise InputError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose files also hold rows that were "
            "replaced.\nExport it, or open it with Polars, DuckDB or Spark and pass the frame."
        )
    visible = sorted(
        file
        for file in folder.rglob("*")
        if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        and file.is_file()
    )
    parts = [file for file in visible if is_parquet(file)]
    if parts and not any(file.suffix in _ROW_ENDINGS for file in set(visible) - set(parts)):
        return parts
    others = sorted({f"{folder / '*'}{f.suffix}" for f in visible if f.suffix in _TABLE_ENDINGS})
    pattern = (
        f", or a pattern such as {listing((f'{p!r}' for p in others), 'or')}" if others else ""
    )
    held = "other tables beside its Parquet files" if parts else "no Parquet files in it"
    raise InputError(f"{folder} is a folder with {held}. Name a file{pattern}.")


def _start(path: Path, size: int = 8) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def is_parquet(path: Path) -> bool:
    return _start(path, 4) == b"PAR1"


def is_counts(path: Path) -> bool:
    """Whether the file is one that `Counts.save` wrote."""
    start = _start(path, 400)
    encoding = json.detect_encoding(start)
    if not (first := _COUNTS.match(start.decode(encoding, "ignore"))):
        return False
    # A formatter that sorts keys moves "kind" to the middle.
    text = first[0] if "kind" in first[0] else _start(path, 2**24).decode(encoding, "ignore")
    return bool(re.search(r'"kind"\s*:\s*"counts"', text))


def names_counts(source: PathLike) -> bool:
    """Whether a path, or the first match of a pattern, is a file of counts."""
    path = located(source)
    first = path if path.exists() else Path(min(glob.glob(str(path), recursive=True), default=path))  # noqa: PTH207
    return first.is_file() and os.access(first, os.R_OK) and is_counts(first)


def scan_parquet(paths: Sequence[Path], name: str) -> Table:
    """Open files as one data set. Folders named like `state=CA` become columns."""
    frame = pl.scan_parquet(list(paths), glob=False, hive_partitioning=True)
    return Table(name, nw.from_native(frame), tuple(frame.collect_schema()))


def scan(
    path: Path,
    name: str,
    wanted: Sequence[str],
    numbers: Sequence[str] | None,
    sheet: str | None,
    scratch: Path,
) -> Table:
    """Open one file, by what it holds and whatever it is called.

    `numbers` names the columns whose numbers matter, or is None if every column does.
    """
    start = _start(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from evenhand.tables import workbook

        return workbook.read(path, name, wanted, numbers, spell(sheet))
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if is_parquet(path):
        return scan_parquet([path], name)
    if start.startswith(b"ARROW1"):
        frame = pl.scan_ipc(path, glob=False)
        return Table(name, nw.from_native(frame), tuple(frame.collect_schema()))
    own = Path(mkdtemp(dir=scratch))
    plain = text.as_utf8(path, name, own)
    start = _start(plain, 4096).removeprefix(b"\xef\xbb\xbf")
    if _MARKUP.match(start):
        raise InputError(
            f"{name} is a web page or XML, whatever its name says.\n"
            "Open it in a spreadsheet, and save the table as .xlsx or CSV."
        )
    if _JSON.match(start):
        return records.scan(plain, name, () if numbers is None else wanted, own)
    return delimited.scan(plain, name, wanted, own)
