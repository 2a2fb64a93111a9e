"""The summary of a mitigator whose target concerns individuals, and not a gap between groups."""

from dataclasses import dataclass, replace
from typing import Any

from evenhand.mitigate.summary import Summary
from evenhand.report.blocks import Report, Section, Text


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndividualSummary(Summary):
    """The groups' figures show only what the method did to them on the way to its own target."""

    target: str
    #: Whether the target was reached, and a sentence that says so in figures.
    reached: bool
    outcome: str

    @property
    def within_limits(self) -> bool:
        return self.reached

    def content(self) -> dict[str, Any]:
        return super().content() | {"target": self.target, "tolerance": None, "min_ratio": None}

    def describe(self, full: bool) -> Report:
        report = super().describe(full)
        scope = Section("", [Text(f"Measured on {self.rows}.", "aside")])
        headline = self.objection or self.outcome
        return replace(report, headline=headline, sections=[scope, *report.sections[1:]])
