"""The result of `diagnose`: one report, in the order in which bias can enter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar

from evenhand.audits.evidence import Evidence
from evenhand.causes.sources import Source
from evenhand.errors import listing, unknown
from evenhand.measure.criteria import Verdict
from evenhand.report.blocks import Block, Finding, Report, Row, Section, Table, Text, Value, ranked
from evenhand.report.result import Result, as_columns

_STATUS = {
    Verdict.FAIL: "found",
    Verdict.INCONCLUSIVE: "unsettled",
    Verdict.PASS: "not found",
    None: "not checked",
}
_FIELDS = ("source", "stage", "status", "evidence", "needs", "mitigation")


@dataclass(frozen=True, eq=False)
class Inquiry:
    """What became of one source of bias."""

    source: Source
    checks: tuple[Evidence, ...]
    #: Whether a check that the columns allow could not be run.
    incomplete: bool

    @property
    def verdict(self) -> Verdict | None:
        verdicts = [check.verdict for check in self.checks if check.verdict]
        verdicts += [Verdict.INCONCLUSIVE] * self.incomplete
        return Verdict.worst(verdicts) if verdicts else None

    @property
    def status(self) -> str:
        return _STATUS[self.verdict]

    @property
    def evidence(self) -> str:
        """For each attribute, the first finding of each check that has the verdict of the whole."""
        texts = []
        for check in (check for check in self.checks if check.verdict is self.verdict):
            agreeing = [f for f in check.findings if f.verdict is self.verdict]
            by_attribute: dict[str, str] = {}
            for finding in agreeing if self.verdict is Verdict.FAIL else agreeing[:1]:
                by_attribute.setdefault(finding.label.partition(", by ")[2], finding.text)
            alone = [t for by, t in by_attribute.items() if "\N{MULTIPLICATION SIGN}" not in by]
            texts += alone[:3] or [agreeing[0].text]
        return " ".join(texts) or "A check could not be run: see the notes."

    def summary(self) -> dict[str, Any]:
        source = self.source
        evidence, needs = (self.evidence, None) if self.verdict else (None, source.needs)
        entries = source.name, source.stage, self.status, evidence, needs, source.mitigation
        return dict(zip(_FIELDS, entries, strict=True))

    def in_brief(self) -> Finding:
        source, name = self.source, f"{self.source.name.capitalize()} bias"
        if self.verdict is None:
            return Finding(None, name, f"Not checked. It needs {source.needs}.")
        advice = f"What helps: {source.mitigation}" if self.verdict is Verdict.FAIL else ""
        return Finding(self.verdict, name, self.evidence, advice)

    def in_full(self) -> Section:
        source = self.source
        blocks: list[Block] = [Text(source.question, "aside")]
        if self.verdict is None:
            blocks.append(Text(self.in_brief().text))
        blocks += [block for check in self.checks for block in _blocks(check)]
        if self.verdict is Verdict.FAIL:
            blocks.append(Text(f"What helps: {source.mitigation}"))
        else:
            blocks.append(Text(f"If it is found: {source.mitigation}", "aside"))
        return Section(f"{source.stage.capitalize()}: {source.name} bias", blocks)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis(Result):
    """The evidence on each source of bias. `diagnosis["proxies"]` is one check's own result."""

    kind: ClassVar[str] = "diagnosis"
    inquiries: tuple[Inquiry, ...]
    #: Results that describe the gaps without pointing to a source, such as slices.
    closer_looks: tuple[Evidence, ...]

    @property
    def found(self) -> list[str]:
        """The sources whose evidence is beyond the limits, in the order of the pipeline."""
        return [i.source.name for i in self.inquiries if i.verdict is Verdict.FAIL]

    @property
    def checks(self) -> dict[str, Evidence]:
        """Every result that was made, by its kind."""
        of_sources = [check for inquiry in self.inquiries for check in inquiry.checks]
        return {check.kind: check for check in (*of_sources, *self.closer_looks)}

    @property
    def findings(self) -> list[Finding]:
        """Everything that is beyond the limits."""
        made = (finding for check in self.checks.values() for finding in _findings(check))
        return [finding for finding in made if finding.verdict is Verdict.FAIL]

    def __getitem__(self, kind: str) -> Evidence:
        if kind not in self.checks:
            raise unknown("This diagnosis has no result", kind, self.checks)
        return self.checks[kind]

    @property
    def headline(self) -> str:
        """The sources that were found, in a sentence."""
        sentences = ["No source of bias is shown to exceed the limits."]
        if self.found:
            sentences = [f"The data shows signs of {listing(self.found)} bias."]
        if failed := [c.title.lower() for c in self.closer_looks if _verdict(c) is Verdict.FAIL]:
            sentences.append(f"Individuals are treated unequally ({listing(failed)}).")
        verdicts = [inquiry.verdict for inquiry in self.inquiries]
        open_ = [
            f"{verdicts.count(verdict)} could not be {verb}"
            for verdict, verb in ((Verdict.INCONCLUSIVE, "settled"), (None, "checked"))
            if verdict in verdicts
        ]
        if open_ and not self.findings:
            sentences.append(f"Of the {len(verdicts)} sources, {listing(open_)}.")
        return " ".join(sentences)

    def content(self) -> dict[str, Any]:
        return {
            "found": self.found,
            "headline": self.headline,
            "findings": [finding.text for finding in self.findings],
            "sources": [
                inquiry.summary() | {"checks": [_document(check) for check in inquiry.checks]}
                for inquiry in self.inquiries
            ],
            "closer_looks": [_document(check) for check in self.closer_looks],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        """One row for each source."""
        return as_columns(_FIELDS, [list(i.summary().values()) for i in self.inquiries])

    def describe(self, full: bool) -> Report:
        if full:
            sections = [self._overview(), *(inquiry.in_full() for inquiry in self.inquiries)]
            sections += [Section(look.title, _blocks(look)) for look in self.closer_looks]
        else:
            stages = groupby(self.inquiries, lambda inquiry: inquiry.source.stage.capitalize())
            sections = [Section(stage, [i.in_brief() for i in own]) for stage, own in stages]
            looks = [_in_brief(look) for look in self.closer_looks]
            sections += [Section("A closer look", looks)] if looks else []
        verdict = Verdict.FAIL if self.findings else None
        return Report(f"Diagnosis of {self.origin.title}", self.headline, verdict, sections)

    def _overview(self) -> Section:
        rows: list[Row] = [
            [
                inquiry.source.name.capitalize(),
                Value("" if inquiry.verdict else "not checked", verdict=inquiry.verdict),
                inquiry.evidence if inquiry.verdict else f"It needs {inquiry.source.needs}.",
            ]
            for inquiry in self.inquiries
        ]
        caption = "A fail is a sign of that source in the data. It does not prove a cause."
        return Section("", [Table(["Source", "Result", "Evidence"], rows, caption, 3)])


def _verdict(check: Evidence) -> Verdict | None:
    return check.verdict if check.concerns_groups else None


def _findings(check: Evidence) -> list[Finding]:
    """A check's findings, without verdicts that a diagnosis should not raise."""
    if not check.findings:
        return [Finding(None, check.title, check.headline)]
    return [f if check.concerns_groups else replace(f, verdict=None) for f in check.findings]


def _document(check: Evidence) -> dict[str, Any]:
    verdict = _verdict(check)
    return {"kind": check.kind, **check.content(), "verdict": verdict and verdict.value}


def _blocks(check: Evidence) -> list[Block]:
    """A check's first findings, with its figures unless it passed."""
    if check.verdict is Verdict.PASS or not check.findings:
        return [replace(_findings(check)[0], aside=check.caution)]
    return [*_findings(check)[:3], *check.details(True), Text(check.caution, "aside")]


def _in_brief(check: Evidence) -> Finding:
    first = ranked(_findings(check))[0]
    named = first.label.startswith(check.title)
    return replace(first, label=first.label if named else f"{check.title}: {first.label}", aside="")
