"""What every result can do: print, show in a notebook, and become a table, JSON or a page."""

import hashlib
import json
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from evenhand import storage
from evenhand.errors import InputError, unknown
from evenhand.report import charts
from evenhand.report.blocks import Bullets, Chart, Facts, Picture, Report, Section
from evenhand.tables.frames import as_kind
from evenhand.tables.names import spell
from evenhand.tables.sources import Origin
from evenhand.version import VERSION

if TYPE_CHECKING:
    import altair

#: The version of the JSON that `to_dict` gives.
FORMAT = 1
#: The columns of a table with a row for each group and figure.
RATE_COLUMNS = ("attribute", "group", "rate", "value", "low", "high", "n")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """What every call gives back.

    Print it for a brief report, or show it in a notebook for the full one. `table` gives a frame,
    `to_dict` the JSON, `to_html` a page, and `chart` and `save_chart` one of its charts.
    """

    kind: ClassVar[str]
    origin: Origin = field(default_factory=Origin)
    #: What was left out or assumed, and what limits the result.
    notes: tuple[str, ...] = ()
    #: The options that would make this result again.
    options: Mapping[str, Any] = field(default_factory=dict)

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """What `to_dict` holds besides the format, the kind, the options and the notes."""

    @abstractmethod
    def columns(self) -> Mapping[str, Sequence[Any]]:
        """The columns of `table`."""

    @abstractmethod
    def describe(self, full: bool) -> Report:
        """The report: in full for a page, or in brief for a terminal. Notes are added to it."""

    def to_dict(self) -> dict[str, Any]:
        """Everything, unrounded, as `--json` prints it."""
        return {
            "format": FORMAT,
            "kind": self.kind,
            **self.content(),
            "notes": list(self.notes),
            "options": json.loads(json.dumps(dict(self.options), default=str)),
        }

    def table(self) -> Any:
        """The figures as a tidy frame, of the same kind as the data that was given."""
        return self.frame(self.columns())

    def frame(self, columns: Mapping[str, Sequence[Any]]) -> Any:
        frame = pl.DataFrame(dict(columns), strict=False).fill_nan(None)
        return as_kind(frame.cast({pl.Null: pl.String}), self.origin.kind)

    def report(self, full: bool = True) -> Report:
        report = self.describe(full)
        ending = [Section("Notes", [Bullets(self.notes)])] if self.notes else []
        if full:
            ending.append(Section("To reproduce this", [Facts(self._provenance())]))
        return replace(report, sections=[*report.sections, *ending])

    def _provenance(self) -> dict[str, str]:
        origin = self.origin
        facts = {"Input": origin.title}
        if origin.paths:
            facts["SHA-256"] = origin.checksum() or "unknown: the file changed after it was read"
        else:
            facts["SHA-256 of the figures"] = _digest(self.content())
        if self.options:
            facts["Options"] = flags(self.options)
        return facts | {"Evenhand version": VERSION}

    def to_html(self, path: storage.PathLike | None = None) -> str:
        """The report as one self-contained page. It is also written to `path`, if one is given."""
        from evenhand.report import page

        return self._written(page.render(self.report()), path)

    def _written(self, text: str, path: storage.PathLike | None) -> str:
        if path is not None:
            storage.write(path, text, self.origin.inputs)
        return text

    def _drawings(self) -> dict[str, Chart | Picture]:
        return {b.name: b for b in self.report().walk() if isinstance(b, Chart | Picture)}

    def _drawing(self, name: str | None) -> Chart | Picture:
        drawings = self._drawings()
        if not drawings:
            raise InputError("This result has no chart.")
        if name is not None and name not in drawings:
            raise unknown("There is no chart", name, drawings)
        return drawings[name or next(iter(drawings))]

    def chart_names(self) -> list[str]:
        """The names of the report's charts and pictures, in order."""
        return list(self._drawings())

    def chart(self, name: str | None = None) -> "altair.TopLevelMixin":
        """One of the report's charts, by default the first, as an Altair chart."""
        import altair

        drawing = self._drawing(name)
        if isinstance(drawing, Picture):
            raise InputError(f"{drawing.name} is a picture. Write it with save_chart.")
        return altair.Chart.from_dict(drawing.spec)

    def save_chart(self, path: storage.PathLike, name: str | None = None) -> None:
        """Write one of the report's charts as .svg or .png, or a picture as .png."""
        drawing, ending = self._drawing(name), Path(path).suffix.lower()
        allowed = [".png"] if isinstance(drawing, Picture) else [".svg", ".png"]
        if ending not in allowed:
            raise InputError(
                f"Cannot tell which format {path} is. End it in {' or '.join(allowed)}."
            )
        if isinstance(drawing, Picture):
            content: str | bytes = drawing.png
        else:
            content = charts.svg(drawing) if ending == ".svg" else charts.png(drawing)
        storage.write(path, content, self.origin.inputs)

    def __repr__(self) -> str:
        from evenhand.report import terminal

        return terminal.plain(self.report(full=False))

    def _repr_html_(self) -> str:
        from evenhand.report import page

        return page.framed(self.report())


def _digest(content: Mapping[str, Any]) -> str:
    """A checksum of figures to nine digits. The last ones vary with the order of adding."""
    text = json.dumps(content, sort_keys=True, default=str)
    rounded = json.loads(text, parse_float=lambda number: f"{round(float(number), 12) + 0:.9g}")
    return hashlib.sha256(json.dumps(rounded).encode()).hexdigest()


def flags(options: Mapping[str, Any]) -> str:
    """Options as they are typed on the command line, safely quoted."""
    words = []
    for name, given in options.items():
        flag = "--" + re.sub(r"(group|feature)s$", r"\1", name).replace("_", "-")
        if name == "lottery":
            words += [] if given else ["--no-lottery"]
            continue
        by_column = given.items() if isinstance(given, Mapping) else [("", given)]
        for column, value in by_column:
            values = value if isinstance(value, list | tuple) else [value]
            if name == "bins":
                values = [",".join(str(spell(edge)) for edge in values) or "none"]
            for item in values:
                if item is True:
                    words.append(flag)
                elif item is not False and item is not None:
                    words += [flag, f"{column}{'=' * bool(column)}{spell(item)}"]
    return shlex.join(words)


def as_columns(titles: Sequence[str], rows: Sequence[Sequence[Any]]) -> dict[str, list[Any]]:
    """Rows turned into the columns of a table, which may be empty."""
    return {title: [row[at] for row in rows] for at, title in enumerate(titles)}
