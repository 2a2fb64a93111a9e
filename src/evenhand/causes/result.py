"""The result of `diagnose`: one report, in the order in which bias can enter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar

from evenhand.audits.evidence import Evidence, as_columns, ranked
from evenhand.causes.sources import Source
from evenhand.errors import listing, plural, unknown
from evenhand.measure.criteria import Verdict
from evenhand.report.blocks import Block, Finding, Report, Row, Section, Table, Text, Value
from evenhand.report.result import Result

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
    #: Whether a check that has a verdict could not be run.
    incomplete: bool

    @property
    def verdict(self) -> Verdict | None:
        verdicts = [check.verdict for check in self.checks if check.verdict]
        if not verdicts:
            return None
        return Verdict.worst(verdicts + [Verdict.INCONCLUSIVE] * self.incomplete)

    @property
    def status(self) -> str:
        return _STATUS[self.verdict]

    @property
    def findings(self) -> list[Finding]:
        return ranked([finding for check in self.checks for finding in check.findings])

    def summary(self) -> dict[str, Any]:
        source = self.source
        evidence = self.findings[0].text if self.verdict else None
        needs = None if self.verdict else source.needs
        entries = source.name, source.stage, self.status, evidence, needs, source.mitigation
        return dict(zip(_FIELDS, entries, strict=True))

    def blocks(self, full: bool) -> list[Block]:
        source, name = self.source, f"{self.source.name.capitalize()} bias"
        if self.verdict is None:
            opening: list[Block] = [Finding(None, name, f"Not checked. It needs {source.needs}.")]
        elif not full:
            shown = [f for f in self.findings if f.verdict is Verdict.FAIL][:3] or self.findings[:1]
            opening = [Finding(self.verdict, name, " ".join(finding.text for finding in shown))]
        else:
            opening = [Text(name, "heading"), Text(source.question, "aside")]
        if not full:
            advice = [Text(f"What helps: {source.mitigation}", "aside")]
            return [*opening, *(advice if self.verdict is Verdict.FAIL else [])]
        evidence = [block for check in self.checks for block in _evidence(check, 3)]
        lead = "What helps" if self.verdict is Verdict.FAIL else "What would help, if it is found"
        return [*opening, *evidence, Text(f"{lead}: {source.mitigation}")]


def _evidence(check: Evidence, most: int) -> list[Block]:
    """A check's first findings, with its figures unless it passed."""
    if not check.findings:
        return [Finding(None, check.title, check.headline)]
    quiet = check.verdict is Verdict.PASS
    details = [] if quiet else [*check.details(True), Text(check.caution, "aside")]
    return [*check.findings[: 1 if quiet else most], *details]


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
        made = [
            *(check for inquiry in self.inquiries for check in inquiry.checks),
            *self.closer_looks,
        ]
        return {check.kind: check for check in made}

    def __getitem__(self, kind: str) -> Evidence:
        if kind not in self.checks:
            raise unknown("This diagnosis has no result", kind, self.checks)
        return self.checks[kind]

    @property
    def headline(self) -> str:
        statuses = [inquiry.status for inquiry in self.inquiries]
        start = "No source of bias is shown to exceed the limits."
        if self.found:
            start = f"The data shows signs of {listing(self.found)} bias."
        rest = [
            f"{statuses.count(status)} {verb}"
            for status, verb in (("unsettled", "settled"), ("not checked", "checked"))
            if status in statuses
        ]
        if not rest:
            return start
        open_ = listing(part.replace(" ", " could not be ", 1) for part in rest)
        return f"{start} Of the {plural(len(statuses), 'source')}, {open_}."

    def content(self) -> dict[str, Any]:
        def document(check: Evidence) -> dict[str, Any]:
            return {"kind": check.kind, **check.content()}

        return {
            "found": self.found,
            "headline": self.headline,
            "findings": [
                finding.text
                for inquiry in self.inquiries
                for finding in inquiry.findings
                if finding.verdict is Verdict.FAIL
            ],
            "sources": [
                inquiry.summary() | {"checks": [document(check) for check in inquiry.checks]}
                for inquiry in self.inquiries
            ],
            "closer_looks": [document(check) for check in self.closer_looks],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        """One row for each source."""
        return as_columns(_FIELDS, [list(i.summary().values()) for i in self.inquiries])

    def describe(self, full: bool) -> Report:
        sections = [Section("", [self._overview()])] if full else []
        for stage, inquiries in groupby(self.inquiries, lambda inquiry: inquiry.source.stage):
            blocks = [block for inquiry in inquiries for block in inquiry.blocks(full)]
            sections.append(Section(stage.capitalize(), blocks))
        if full:
            sections += [Section(look.title, _evidence(look, 3)) for look in self.closer_looks]
        elif self.closer_looks:
            sections.append(
                Section("A closer look", [_in_brief(look) for look in self.closer_looks])
            )
        verdict = Verdict.FAIL if self.found else None
        return Report(f"Diagnosis of {self.origin.title}", self.headline, verdict, sections)

    def _overview(self) -> Table:
        rows: list[Row] = [
            [
                inquiry.source.name.capitalize(),
                inquiry.source.stage,
                Value("" if inquiry.verdict else "not checked", verdict=inquiry.verdict),
                inquiry.source.question,
            ]
            for inquiry in self.inquiries
        ]
        caption = "A fail is a sign in the data of that source. It does not prove a cause."
        return Table(["Source", "Stage", "Result", "Question"], rows, caption, 4)


def _in_brief(check: Evidence) -> Finding:
    if not check.findings:
        return Finding(None, check.title, check.headline)
    first = ranked(check.findings)[0]
    label = f"Worst slice: {first.label}" if check.kind == "slices" else first.label
    return replace(first, label=label, aside="")
