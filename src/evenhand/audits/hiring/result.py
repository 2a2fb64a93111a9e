"""The tables and findings of a hiring audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evenhand.audits import displays, method, sections
from evenhand.audits.hiring.impacts import (
    Impact,
    highest,
    impacts_in,
    is_excluded,
    people_selected,
    people_unknown,
)
from evenhand.audits.result import Audit
from evenhand.audits.words import group_name
from evenhand.errors import plural
from evenhand.measure.comparison import Comparison
from evenhand.measure.rates import SELECTION_RATE
from evenhand.report import figures
from evenhand.report.blocks import Block, Facts, Finding, Report, Row, Section, Table, Text

_GUIDE = (
    "An impact ratio is a category's rate divided by the highest rate. Local Law 144 asks for "
    "these ratios and sets no pass mark. Federal guidelines (29 CFR 1607.4(D)) treat a ratio under "
    "0.8 as evidence of adverse impact, but allow that small samples can mislead and that smaller "
    "differences can matter. Fisher's exact p compares each category with the highest. The law "
    "requires an independent auditor, and this summary is not legal advice."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hiring(Audit):
    """An audit of selection, with each category's impact ratio."""

    #: The whole sample's median score, for a tool that scores.
    median: float | None = None
    details: Mapping[str, str | None] = field(default_factory=dict)

    @cached_property
    def impacts(self) -> list[list[Impact]]:
        """For each table, each category's ratio and test."""
        return [impacts_in(comparison) for comparison in self.comparisons]

    def content(self) -> dict[str, Any]:
        content = super().content()
        impacts = [
            (impact, c, g)
            for c, row in zip(self.comparisons, self.impacts, strict=True)
            for g, impact in enumerate(row)
        ]
        content["groups"] = [
            {"group": entry["group"], "n": entry["n"], "impact_ratio": impact.ratio}
            | {key: x for key, x in impact._asdict().items() if key != "ratio"}
            | {"excluded": is_excluded(comparison, group)}
            | entry
            for entry, (impact, comparison, group) in zip(content["groups"], impacts, strict=True)
        ]
        unknown = [
            {"attributes": list(c.attributes), "n": people_unknown(c)} for c in self.comparisons
        ]
        return content | {"hiring": {"median": self.median, "unknown": unknown, **self.details}}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        impacts = [impact for row in self.impacts for impact in row]
        names = ["impact_ratio", *Impact._fields[1:]]
        return {**super().columns(), **dict(zip(names, zip(*impacts, strict=True), strict=True))}

    def describe(self, full: bool) -> Report:
        below = [
            (c, group, impact)
            for c, row in zip(self.comparisons, self.impacts, strict=True)
            for group, impact in enumerate(row)
            if impact.meets_four_fifths is False
        ]
        below.sort(key=lambda entry: entry[2].p_value or 0)
        alpha = 1 - self.terms.limits.confidence
        firm = sum((impact.p_value_adjusted or 0) <= alpha for *_, impact in below)
        headline = "No category is below four-fifths of the highest rate."
        if not any(impact.p_value is not None for row in self.impacts for impact in row):
            anyone = any(people_selected(self.comparisons[0]))
            headline = (
                "There are no two categories to compare." if anyone else "Nobody was selected."
            )
        elif below:
            chance = "each could be chance" if len(below) > 1 else "that could be chance"
            evidence = f"for {firm} the difference is significant" if firm else chance
            headline = (
                f"{plural(len(below), 'category is', 'categories are')} below four-fifths of the "
                f"highest rate; {evidence}."
            )
        facts = {
            figures.sentence_case(key.replace("_", " ")): text or "not given"
            for key, text in self.details.items()
            if full or text
        }
        parts = [
            Section(
                "", [Text(self.words.definition.split(", which")[0] + ".", "aside"), Facts(facts)]
            )
        ]
        if below:
            parts.append(Section("Findings", [self._finding(*entry, alpha) for entry in below[:5]]))
        parts += [
            self._table(c, row) for c, row in zip(self.comparisons, self.impacts, strict=True)
        ]
        parts.append(Section("Reading this", [Text(_GUIDE, "aside")]))
        if full:
            limits = sections.preamble(self).blocks
            chart = displays.dots(self, SELECTION_RATE)
            found = [entry.finding for entry in self.findings]
            parts += [Section("How sure is it?", [*limits, *found, chart]), method.accounting(self)]
        return Report(sections.title(self, "Hiring audit"), headline, None, parts)

    def _finding(self, comparison: Comparison, group: int, impact: Impact, alpha: float) -> Finding:
        significant = (impact.p_value_adjusted or 0) <= alpha
        return Finding(
            None,
            f"{group_name(comparison, group)}: impact ratio {impact.ratio:.3f}",
            self.words.contrast(comparison, SELECTION_RATE, (group, highest(comparison))),
            f"This {'is unlikely to' if significant else 'could'} be chance (p = "
            f"{impact.p_value:.2g}; {impact.p_value_adjusted:.2g} allowing for the other "
            "categories).",
        )

    def _table(self, comparison: Comparison, impacts: list[Impact]) -> Section:
        rows: list[Row] = []
        for group in displays.shown_groups(comparison, 500):
            if None in comparison.groups[group]:
                continue
            ratio, meets, p_value, _ = impacts[group]
            rows.append(
                [
                    group_name(comparison, group, bare=True),
                    f"{comparison.people[group]:,.0f}",
                    f"{people_selected(comparison)[group]:,}",
                    figures.percent(comparison.figure(SELECTION_RATE, group).value),
                    "excluded"
                    if is_excluded(comparison, group)
                    else figures.DASH
                    if ratio is None
                    else f"{ratio:.3f}",
                    {True: "met", False: "BELOW", None: ""}[meets],
                    "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}",
                ]
            )
        scoring = self.median is not None
        header = [
            "Category",
            "People",
            "Above median" if scoring else "Selected",
            "Scoring rate" if scoring else "Rate",
            "Impact ratio",
            "4/5 rule",
            "Exact p",
        ]
        caption = f"Left out as unknown: {plural(people_unknown(comparison), 'person', 'people')}."
        if any(is_excluded(comparison, group) for group in range(len(impacts))):
            caption += " Excluded categories are each under 2% of the data."
        blocks: list[Block] = [Table(header, rows, caption)]
        return Section(f"By {comparison.title}", blocks)
