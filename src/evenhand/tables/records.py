"""JSON Lines, and JSON arrays of records."""

import glob
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path

import narwhals as nw
import polars as pl

from evenhand.errors import InputError
from evenhand.tables.names import fold, matches
from evenhand.tables.table import Table

_SAMPLE_RECORDS = 1000
_decode = json.JSONDecoder(parse_constant=str).decode


def scan(path: Path, name: str, wanted: Sequence[str], scratch: Path) -> Table:
    """Open a UTF-8 file of JSON objects for streaming, with every value as text."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as text:
        # Polars takes no array, byte-order mark or leading blank line, nor Python's NaN.
        strict = text[:1] == b"{" and text.find(b"NaN") < 0 and text.find(b"Infinity") < 0
    source = path
    if not strict:
        source = scratch / "lines"
        with source.open("w", encoding="utf-8") as out:
            out.writelines(json.dumps(record) + "\n" for record in _records(path, name))

    keys = _keys(islice(_records(source, name), _SAMPLE_RECORDS))
    if not all(matches(column, keys) for column in wanted) or not wanted:
        keys = _keys(_records(source, name))
    if not keys:
        raise InputError(f"{name} has no rows.")
    spellings: dict[str, list[str]] = {}
    for key in keys:
        spellings.setdefault(fold(key), []).append(key)
    sample = list(islice(_records(source, name), _SAMPLE_RECORDS))
    if len(sample) == 1 and all(isinstance(value, dict | list) for value in sample[0].values()):
        raise _not_rows(name)
    columns = []
    for alike in spellings.values():
        # Keys that differ in case are one column, unless some record has both.
        together = any(sum(key in record for key in alike) > 1 for record in sample)
        columns += [[key] for key in alike] if together else [alike]

    frame = pl.scan_ndjson(glob.escape(str(source)), schema=dict.fromkeys(keys, pl.String)).select(
        pl.coalesce(pl.selectors.by_name(key) for key in alike).alias(str(i))
        for i, alike in enumerate(columns)
    )

    def explain() -> InputError | None:
        for _ in _records(source, name):
            pass
        return None

    return Table(name, nw.from_native(frame), tuple(alike[0] for alike in columns), explain=explain)


def _not_rows(name: str) -> InputError:
    return InputError(
        f'{name} must hold one JSON object for each row, like {{"a": 1}}.\n'
        'With pandas, write it with orient="records".'
    )


def _keys(records: Iterator[dict[str, object]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _records(path: Path, name: str) -> Iterator[dict[str, object]]:
    with path.open(encoding="utf-8-sig") as file:
        array = file.read(4096).lstrip().startswith("[")
        file.seek(0)
        for number, line in enumerate([file.read()] if array else file):
            try:
                records = _decode(line) if array else [_decode(line)] if line.strip() else []
            except (json.JSONDecodeError, RecursionError) as error:
                at = getattr(error, "lineno", 1) if array else number + 1
                raise InputError(
                    f"Line {at:,} of {name} is not valid JSON ({getattr(error, 'msg', error)}).\n"
                    "Write one object on each line, or one array of objects."
                ) from error
            if not all(isinstance(record, dict) for record in records):
                raise _not_rows(name)
            yield from records
