"""A result made of several questions, each with its kind of harm.

Audits of rankings and probes of pretrained models are put together from these parts.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from evenhand.errors import listing
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.report import figures
from evenhand.report.blocks import Block, Finding, Report, Section, Text
from evenhand.report.result import RATE_COLUMNS, Result, as_columns

Harm = Literal["representation", "stereotype", "denigration", "quality of service"]

_MOST_FINDINGS, _MOST_FINDINGS_IN_BRIEF = 10, 5
_MOST_PARTS = 4


class Answer(NamedTuple):
    """What one question came to."""

    harm: Harm
    #: Its verdict is None where the question has no limit to be held to.
    finding: Finding
    #: Whether something was shown to be there, beyond the limits or not.
    real: bool

    def labelled(self) -> Finding:
        """The finding under its kind of harm, which must not read as an accusation if unshown."""
        unshown = " not shown" * (self.finding.verdict is None and not self.real)
        label = f"{figures.sentence_case(self.harm)}{unshown}: {self.finding.label}"
        return replace(self.finding, label=label)


class Line(NamedTuple):
    """One row of a result's table."""

    attribute: str
    group: str | None
    rate: str
    figure: Interval
    n: int


class Part(ABC):
    """Some figures, and what they say."""

    @abstractmethod
    def answers(self) -> list[Answer]:
        """A sentence for each question, whether or not anything was found."""

    @abstractmethod
    def section(self, full: bool) -> Section:
        """The figures as tables and charts."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """Entries of the JSON. Lists that several parts give under one key are joined."""

    @abstractmethod
    def lines(self) -> list[Line]:
        """Rows of the tidy table."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Composite(Result):
    """The parts share one allowance for error, so that it holds for the result as a whole."""

    title: str
    #: What was done, and what the intervals are over.
    method: str
    parts: tuple[Part, ...]
    #: Entries of the JSON that belong to no part.
    facts: Mapping[str, Any] = field(default_factory=dict)
    appendix: tuple[Section, ...] = ()

    @cached_property
    def answers(self) -> list[Answer]:
        """Every question's answer: failures, then other real differences, then the rest."""
        answers = [answer for part in self.parts for answer in part.answers()]
        return sorted(answers, key=lambda a: (not a.real, a.finding.rank))

    @property
    def findings(self) -> list[Answer]:
        """The answers in which something was shown to be there."""
        return [answer for answer in self.answers if answer.real]

    @property
    def verdict(self) -> Verdict | None:
        """The worst verdict. None if nothing fails and some question has no limit."""
        verdicts = [answer.finding.verdict for answer in self.answers]
        if None in verdicts and Verdict.FAIL not in verdicts:
            return None
        return Verdict.worst(filter(None, verdicts))

    @property
    def headline(self) -> str:
        failed = self.verdict is Verdict.FAIL
        shown = (a for a in self.findings if not failed or a.finding.verdict is Verdict.FAIL)
        harms = listing(dict.fromkeys(answer.harm for answer in shown))
        return {
            Verdict.FAIL: f"Differences are beyond the limits. The harm: {harms}.",
            Verdict.INCONCLUSIVE: "This data cannot settle whether differences exceed the limits.",
            Verdict.PASS: "Differences are within the limits.",
            None: f"Evidence of bias: {harms}."
            if harms
            else "No bias is shown; none is ruled out.",
        }[self.verdict]

    def content(self) -> dict[str, Any]:
        content: dict[str, Any] = {
            **self.facts,
            "verdict": self.verdict and self.verdict.value,
            "harms": list(dict.fromkeys(answer.harm for answer in self.findings)),
            "findings": [answer.finding.text for answer in self.findings],
        }
        for part in self.parts:
            for key, entry in part.content().items():
                content[key] = content[key] + entry if key in content else entry
        return content

    def columns(self) -> Mapping[str, Sequence[Any]]:
        """One row for each group and figure."""
        rows = [(*line[:3], *line.figure, line.n) for part in self.parts for line in part.lines()]
        return as_columns(RATE_COLUMNS, rows)

    def _tables(self, full: bool) -> list[Section]:
        """Where there are many parts, those with nothing in them stand back."""
        quiet = {id(p) for p in self.parts if not any(answer.real for answer in p.answers())}
        if len(self.parts) <= _MOST_PARTS:
            return [part.section(full) for part in self.parts]
        ordered = sorted(self.parts, key=lambda part: id(part) in quiet)
        if full:
            return [replace(part.section(full), folded=id(part) in quiet) for part in ordered]
        rest = Text(f"--html and --json have {len(ordered) - _MOST_PARTS} more tables.", "aside")
        return [*(part.section(full) for part in ordered[:_MOST_PARTS]), Section("", [rest])]

    def describe(self, full: bool) -> Report:
        shown = self.answers[: _MOST_FINDINGS if full else _MOST_FINDINGS_IN_BRIEF]
        blocks: list[Block] = [answer.labelled() for answer in shown]
        if more := len(self.answers) - len(shown):
            blocks.append(Text(f"{more:,} more are in the tables and the JSON.", "aside"))
        sections = [
            Section("", [Text(self.method, "aside")]),
            Section("Findings", blocks),
            *self._tables(full),
            *self.appendix,
        ]
        return Report(self.title, self.headline, self.verdict, sections)
