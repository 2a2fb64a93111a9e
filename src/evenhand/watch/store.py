"""The monitor's state in SQLite. Every change is one transaction, so a kill loses nothing."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from evenhand.errors import InputError
from evenhand.storage import PathLike, located

FORMAT = 1
_APPLICATION = 0x4576_486D
_WAIT_SECONDS = 120
#: How many of the latest batches of one name a longer batch is tried as a continuation of.
_CONTINUABLE = 4
_TABLES = (
    "CREATE TABLE documents (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE batches (id INTEGER PRIMARY KEY, name TEXT NOT NULL, rows INTEGER NOT NULL,"
    " opening INTEGER NOT NULL, digest TEXT NOT NULL, counts TEXT)",
    "CREATE UNIQUE INDEX by_digest ON batches (name, rows, digest)",
    "CREATE INDEX continuable ON batches (name, opening, id) WHERE counts IS NOT NULL",
    "CREATE TABLE steps (step INTEGER PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, json TEXT NOT NULL)",
)
#: Made at first need, since a state has it only once rows with ids have been fed.
_MARKS = (
    "CREATE TABLE IF NOT EXISTS marks (id INTEGER PRIMARY KEY, name TEXT NOT NULL, rows BLOB NOT "
    "NULL)",
    "CREATE INDEX IF NOT EXISTS marks_by_name ON marks (name)",
)
#: How many of the latest batches have the marks of their rows kept.
_MARKED = 1000


class Seen(NamedTuple):
    """A batch that was counted. Its `counts` are None once a longer version has replaced it."""

    id: int
    rows: int
    digest: str
    counts: str | None


class Store:
    """A file or, with no path, memory."""

    def __init__(self, path: PathLike | None) -> None:
        self.name = "the monitor's state" if path is None else str(path)
        self._path = ":memory:" if path is None else located(path).absolute()
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @property
    def exists(self) -> bool:
        return self._connection is not None or (
            isinstance(self._path, Path) and self._path.exists()
        )

    @property
    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(
                self._path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._connection.close)
        return self._connection

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """A writer takes the lock before it reads, so that two writers take turns."""
        try:
            with self._lock, self._database as database:
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                self._check_format()
                yield
        except sqlite3.Error as error:
            raise InputError(
                f"{self.name} cannot be used as a monitor's state: {error}."
            ) from error

    def _check_format(self) -> None:
        run = self._database.execute
        application, version = (
            run(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if application != _APPLICATION:
            if run("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                raise InputError(
                    f"{self.name} is another program's database. Choose another --state."
                )
            for statement in (
                *_TABLES,
                f"PRAGMA application_id = {_APPLICATION}",
                f"PRAGMA user_version = {FORMAT}",
            ):
                run(statement)
        elif version > FORMAT:
            raise InputError(
                f"{self.name} has format {version}, and this version of Evenhand reads up to "
                f"format {FORMAT}. Upgrade Evenhand."
            )

    def document(self, name: str) -> Any:
        row = self._database.execute("SELECT json FROM documents WHERE name = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def save(self, name: str, content: Any) -> None:
        self._database.execute("REPLACE INTO documents VALUES (?, ?)", [name, json.dumps(content)])

    def same_batch(self, name: str, rows: int, digest: str) -> Seen | None:
        query = (
            "SELECT id, rows, digest, counts FROM batches WHERE name = ? AND rows = ? AND digest "
            "= ?"
        )
        row = self._database.execute(query, [name, rows, digest]).fetchone()
        return row and Seen(*row)

    def is_latest(self, batch: Seen) -> bool:
        return bool(self._database.execute("SELECT max(id) FROM batches").fetchone()[0] == batch.id)

    def shorter_batches(self, name: str, opening: int, rows: int) -> list[Seen]:
        """The latest batches that a longer one, with the same first row, might continue."""
        query = (
            "SELECT id, rows, digest, counts FROM batches WHERE name = ? AND opening = ?"
            " AND counts IS NOT NULL AND rows < ? ORDER BY id DESC LIMIT ?"
        )
        return [
            Seen(*row) for row in self._database.execute(query, [name, opening, rows, _CONTINUABLE])
        ]

    def add_batch(
        self, name: str, rows: int, opening: int, digest: str, counts: Any, replacing: Seen | None
    ) -> None:
        if replacing is not None:
            self._database.execute("UPDATE batches SET counts = NULL WHERE id = ?", [replacing.id])
        query = "REPLACE INTO batches (name, rows, opening, digest, counts) VALUES (?, ?, ?, ?, ?)"
        self._database.execute(query, [name, rows, opening, digest, json.dumps(counts)])

    def marks(self, name: str) -> Iterator[bytes]:
        """The marks of the rows in each of the latest batches of that name."""
        for statement in _MARKS:
            self._database.execute(statement)
        found = self._database.execute("SELECT rows FROM marks WHERE name = ?", [name])
        return (blob for (blob,) in found)

    def add_marks(self, name: str, marks: bytes) -> None:
        added = self._database.execute(
            "INSERT INTO marks (name, rows) VALUES (?, ?)", [name, marks]
        )
        self._database.execute("DELETE FROM marks WHERE id <= ? - ?", [added.lastrowid, _MARKED])

    def add_step(self, step: int, content: Any, events: list[dict[str, Any]]) -> None:
        self._database.execute("INSERT INTO steps VALUES (?, ?)", [step, json.dumps(content)])
        self.add_events(events)

    def add_events(self, events: list[dict[str, Any]]) -> None:
        self._database.executemany(
            "INSERT INTO events (json) VALUES (?)", [[json.dumps(e)] for e in events]
        )

    def latest_events(self, most: int = 100) -> list[dict[str, Any]]:
        rows = self._database.execute("SELECT json FROM events ORDER BY id DESC LIMIT ?", [most])
        return [json.loads(text) for (text,) in rows][::-1]

    def history(self, steps: int) -> list[dict[str, Any]]:
        """The first `steps` steps."""
        if not steps:
            return []
        with self.transaction(writing=False):
            rows = self._database.execute(
                "SELECT json FROM steps WHERE step < ? ORDER BY step", [steps]
            )
            return [json.loads(text) for (text,) in rows]
