"""A result that answers one question, and can stand alone or inside a longer report."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from evenhand.audits import displays, documents, findings
from evenhand.audits.result import Audit
from evenhand.measure.criteria import Verdict
from evenhand.report.blocks import Block, Finding, Grid, Report, Section, Text
from evenhand.report.result import Result

_MOST_CHARTS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evidence(Result):
    """A subclass gives its findings, the figures behind them, and a headline for each verdict."""

    title: ClassVar[str]
    headlines: ClassVar[Mapping[Verdict, str]] = {}
    #: What the figures cannot show.
    caution: ClassVar[str]
    #: Whether a failure is about protected groups. If not, even a fair model may well fail.
    concerns_groups: ClassVar[bool] = True

    @property
    @abstractmethod
    def findings(self) -> list[Finding]:
        """What the data shows, the most important first."""

    @abstractmethod
    def details(self, full: bool) -> list[Block]:
        """The figures, as tables and charts."""

    @abstractmethod
    def entries(self) -> dict[str, Any]:
        """The figures, as entries of the JSON."""

    @property
    def verdict(self) -> Verdict | None:
        """The worst verdict, or None if the question has no limit to be held to."""
        verdicts = [finding.verdict for finding in self.findings if finding.verdict]
        return Verdict.worst(verdicts) if verdicts else None

    @property
    def headline(self) -> str:
        return self.headlines[self.verdict or Verdict.INCONCLUSIVE]

    def content(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict and self.verdict.value,
            "headline": self.headline,
            "findings": [finding.text for finding in self.findings],
            **self.entries(),
        }

    def describe(self, full: bool) -> Report:
        shown = self.findings[: 12 if full else 5]
        sections = [
            Section("Findings", [*shown, Text(self.caution, "aside")]),
            Section("Figures", self.details(full)),
        ]
        title = f"{self.title}: {self.origin.title}"
        return Report(title, self.headline, self.verdict, [s for s in sections if s.blocks])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupGaps(Evidence):
    """Evidence that is a comparison of the groups in some measures."""

    audit: Audit

    @property
    def findings(self) -> list[Finding]:
        return [found.finding for found in self.audit.findings]

    def details(self, full: bool) -> list[Block]:
        audit = self.audit
        limits = findings.limits_sentence(audit.terms, audit.terms.measures)
        blocks = [*displays.rate_tables(audit, full), Text(limits, "aside")]
        if not full:
            return blocks
        named = [found.measure for found in audit.findings if found.measure]
        measures = list(dict.fromkeys([*named, *audit.terms.measures]))[:_MOST_CHARTS]
        return [Grid([displays.dots(audit, measure) for measure in measures]), *blocks]

    def entries(self) -> dict[str, Any]:
        comparisons, words = self.audit.comparisons, self.audit.words
        weighted = self.audit.plan.weight is not None
        return {
            "groups": [g for c in comparisons for g in documents.groups(c, words, False, weighted)],
            "criteria": [entry for c in comparisons for entry in documents.criteria(c, words)],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        return self.audit.columns()
