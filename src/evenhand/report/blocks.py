"""The parts of a report. They hold plain text and numbers, and know nothing of how they look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from evenhand.measure.criteria import Verdict


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["body", "aside", "code", "heading"] = "body"


@dataclass(frozen=True)
class Finding:
    """A sentence that a non-programmer can repeat, under a short label."""

    verdict: Verdict | None
    label: str
    text: str
    aside: str = ""

    @property
    def rank(self) -> int:
        """Its place in a list, with failures first and passes last."""
        return [Verdict.FAIL, None, Verdict.INCONCLUSIVE, Verdict.PASS].index(self.verdict)


@dataclass(frozen=True)
class Value:
    """A table cell with more to it than text: an interval beside it, or a verdict before it."""

    text: str
    detail: str = ""
    verdict: Verdict | None = None


Row = list[str | Value]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Value]]
    caption: str = ""
    #: How many columns, from the left, hold words. The others hold figures.
    text_columns: int = 1


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    items: Mapping[str, str]


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite chart. `name` is what `Result.chart` takes."""

    name: str
    description: str
    spec: dict[str, Any]


@dataclass(frozen=True)
class Picture:
    """A PNG image, such as a sheet of faces."""

    name: str
    description: str
    png: bytes


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix: outcomes down the side, decisions across the top."""

    title: str
    outcomes: Sequence[str]
    decisions: Sequence[str]
    counts: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Sliders:
    """Threshold controls. `lookups` holds every figure that they can show."""

    lookups: Mapping[str, Any]


@dataclass(frozen=True)
class Panel:
    """Blocks that belong together, such as a criterion's verdict and its chart."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Grid:
    """Blocks side by side, as many to a row as fit."""

    blocks: Sequence["Block"]
    narrow: bool = False


Block = Text | Finding | Table | Bullets | Facts | Chart | Picture | Matrix | Sliders | Panel | Grid


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    #: Whether a page shows only the title until the reader asks for more.
    folded: bool = False


@dataclass(frozen=True)
class Report:
    """A whole result, ready to draw."""

    #: What was done, such as "Audit of loans.csv".
    title: str
    #: The answer, in one sentence.
    headline: str
    verdict: Verdict | None
    sections: Sequence[Section]

    def walk(self) -> list[Block]:
        """Every block, at any depth, in reading order."""

        def within(blocks: Sequence[Block]) -> list[Block]:
            nested = (within(b.blocks) if isinstance(b, Panel | Grid) else [b] for b in blocks)
            return [block for part in nested for block in part]

        return within([block for section in self.sections for block in section.blocks])


def ranked(found: Sequence[Finding]) -> list[Finding]:
    """Failures first and passes last."""
    return sorted(found, key=lambda finding: finding.rank)
