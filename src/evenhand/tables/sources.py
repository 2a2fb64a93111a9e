"""Whatever the caller gave as data, opened as one or more parts."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from evenhand.errors import InputError, quote
from evenhand.measure.counts import Counts
from evenhand.tables import files, frames
from evenhand.tables.table import Table, reading


@dataclass(frozen=True)
class Origin:
    """Where the rows came from, so that a result can be traced to them and never replaces them."""

    name: str = "a table in memory"
    kind: str = "polars"
    paths: tuple[str, ...] = ()
    #: The size and time of each file when it was read.
    stamps: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    known_checksum: str | None = field(default=None, repr=False)
    #: Other files that the result was made from, such as a policy.
    also_read: tuple[str, ...] = ()
    #: Where rows were read: each column as the caller named it, and as the data spells it.
    spellings: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of_files(cls, name: str, files: Sequence[Path]) -> Self:
        """The origin of what is about to be read from these files."""
        paths = tuple(str(file.resolve()) for file in files)
        return cls(name, paths=paths, stamps=_stamps(paths))

    @property
    def inputs(self) -> tuple[str, ...]:
        """Every file that an output may not replace."""
        return self.paths + self.also_read

    @property
    def title(self) -> str:
        """The name without its folders, which a report that is sent on should not reveal."""
        return Path(self.name).name or self.name

    def checksum(self) -> str | None:
        """The SHA-256 of the files' bytes in order, unless they have changed since being read."""
        if self.known_checksum or not self.paths:
            return self.known_checksum
        try:
            return _sha256(self.paths) if _stamps(self.paths) == self.stamps else None
        except OSError:
            return None


def _stamps(paths: Sequence[str]) -> tuple[tuple[int, int], ...]:
    return tuple((status.st_size, status.st_mtime_ns) for status in map(os.stat, paths))


def _sha256(paths: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with Path(path).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def is_path(data: object) -> bool:
    """Whether `data` names one or more files."""
    several = isinstance(data, list | tuple) and bool(data)
    return all(isinstance(item, str | os.PathLike) for item in (data if several else [data]))  # type: ignore[attr-defined]


@contextmanager
def opened(
    data: Any,
    wanted: Sequence[str] = (),
    *,
    numbers: Sequence[str] = (),
    every_column: bool = False,
    arrays: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Iterator[tuple[Iterator[Table | Counts], Origin]]:
    """Open `data`, which must have the `wanted` columns. Others count only for `every_column`.

    Yields its parts, which can be read while the block runs, and its origin.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {quote(decimal)}.")
    if isinstance(data, Counts):
        yield iter([data]), Origin("saved counts", paths=data.files)
        return
    if not is_path(data):
        with reading(frames.NAME):
            table = frames.open_frame(data, () if every_column else wanted, arrays or {})
        yield iter([replace(table, decimal=decimal)]), Origin(kind=table.kind)
        return
    if arrays:
        raise frames.arrays_need_a_frame(arrays)

    given = [os.fspath(item) for item in (data if isinstance(data, list | tuple) else [data])]
    name = given[0] if len(given) == 1 else f"{given[0]} and {len(given) - 1} more"
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="evenhand-")))
        with reading(name):
            found = [entry for item in given for entry in files.expand(item, scratch)]
            origin = Origin.of_files(name, [path for _, path in found])
            data_set = len(found) > 1 and all(files.is_parquet(path) for _, path in found)
        if len(set(origin.paths)) < len(origin.paths):
            raise InputError("A file is named twice, so its rows would count twice. Name it once.")
        if any(scratch in path.parents for _, path in found):  # the copy will soon be gone
            origin = replace(origin, name=found[0][0], known_checksum=_sha256(origin.paths))

        def parts() -> Iterator[Table | Counts]:
            for title, path in [(name, found[0][1])] if data_set else found:
                with reading(title):
                    if files.is_counts(path):
                        yield Counts.load(path)
                    elif data_set:
                        table = files.scan_parquet([path for _, path in found], title)
                        yield replace(table, decimal=decimal)
                    else:
                        table = files.scan(
                            path, title, wanted, None if every_column else numbers, sheet, scratch
                        )
                        yield replace(table, decimal=decimal)

        yield parts(), origin
