"""The tables and findings of a hiring audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from evenhand.audits import displays, findings, method, sections
from evenhand.audits.hiring.impacts import (
    SMALL_SHARE,
    Impact,
    Shortfall,
    highest,
    impacts_in,
    is_excluded,
    people_selected,
    people_unknown,
    shortfalls_in,
)
from evenhand.audits.result import Audit
from evenhand.audits.words import group_name
from evenhand.errors import listing, plural
from evenhand.measure.comparison import Comparison
from evenhand.measure.rates import SELECTION_RATE
from evenhand.report import figures
from evenhand.report.blocks import Facts, Finding, Report, Row, Section, Table, Text

_GUIDE = (
    "An impact ratio is a category's rate divided by the highest rate. Local Law 144 asks for "
    "these ratios and sets no pass mark. Federal guidelines (29 CFR 1607.4(D)) treat a ratio under "
    "0.8 as evidence of adverse impact, but allow that small samples can mislead and that smaller "
    "differences can matter. Fisher's exact p compares each category with the highest. The law "
    "requires an independent auditor, and this summary is not legal advice."
)


class _Entry(NamedTuple):
    comparison: Comparison
    group: int
    impact: Impact
    shortfall: Shortfall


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

    @cached_property
    def shortfalls(self) -> dict[tuple[str, ...], dict[int, Shortfall]]:
        """For each table's attributes, the clearest shortfall of each category that has one."""
        return {c.attributes: shortfalls_in(c) for c in self.comparisons}

    def _shortfall(self, comparison: Comparison, group: int) -> dict[str, Any] | None:
        if not (found := self.shortfalls[comparison.attributes].get(group)):
            return None
        names = zip(comparison.attributes, comparison.groups[found.against], strict=True)
        return found._asdict() | {"against": dict(names)}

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
            | {
                "excluded": is_excluded(comparison, group),
                "shortfall": self._shortfall(comparison, group),
            }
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
        entries = [
            _Entry(c, group, impacts[group], shortfall)
            for c, impacts in zip(self.comparisons, self.impacts, strict=True)
            for group, shortfall in self.shortfalls[c.attributes].items()
        ]
        entries.sort(key=lambda entry: (len(entry.comparison.attributes), entry.shortfall.p_value))
        alpha = 1 - self.terms.limits.confidence
        firm = [entry for entry in entries if entry.shortfall.p_value_adjusted <= alpha]
        below = [entry for entry in entries if not entry.impact.meets_four_fifths]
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
        if shown := [*firm, *(entry for entry in below if entry not in firm)][:5]:
            parts.append(Section("Findings", [self._finding(e, e in firm) for e in shown]))
        parts += [
            self._table(c, row, [entry.group for entry in firm if entry.comparison is c])
            for c, row in zip(self.comparisons, self.impacts, strict=True)
        ]
        parts.append(Section("Reading this", [Text(_GUIDE, "aside")]))
        if full:
            limits = Text(findings.limits_sentence(self.terms, self.leading_measures), "aside")
            chart = displays.dots(self, SELECTION_RATE)
            found = [entry.finding for entry in self.findings]
            parts += [Section("How sure is it?", [limits, *found, chart]), method.accounting(self)]
        headline = " ".join([self._headline(below, firm), *self._left_uncompared()])
        return Report(sections.title(self, "Hiring audit"), headline, None, parts)

    def _left_uncompared(self) -> list[str]:
        """What a reassuring headline would otherwise hide."""
        alone = [c for c in self.comparisons if len(c.attributes) == 1]
        lone = [c.title for c in alone if c.compared.sum() < 2]
        said = [f"Nobody has a decision in {listing(c.absent, most=3)}." for c in alone if c.absent]
        if 0 < len(lone) < len(alone):
            said.append(f"There are no two categories of {lone[0]} to compare.")
        return said

    def _headline(self, below: list[_Entry], firm: list[_Entry]) -> str:
        if not any(impact.p_value is not None for row in self.impacts for impact in row):
            anyone = any(people_selected(self.comparisons[0]))
            return "There are no two categories to compare." if anyone else "Nobody was selected."
        some = plural(len(below), "category is", "categories are") if below else "No category is"
        ratios = f"{some} below four-fifths of the highest rate"
        if firm:
            comparison, group, _, shortfall = firm[0]
            lower, higher = (group_name(comparison, g) for g in (group, shortfall.against))
            return (
                f"{ratios}. {plural(len(firm), 'has', 'have')} a lower rate than another by more "
                f"than chance explains, most clearly {lower} against {higher}."
            )
        chance = "each could be chance" if len(below) > 1 else "that could be chance"
        return f"{ratios}; {chance}." if below else f"{ratios}."

    def _finding(self, entry: _Entry, firm: bool) -> Finding:
        comparison, group, impact, shortfall = entry
        against = shortfall.against if firm else highest(comparison)
        chance = f"exact p {figures.p_text(shortfall.p_value)}"
        label = f"{group_name(comparison, group)}: impact ratio {_ratio(impact)}"
        if against != (top := highest(comparison)):
            label += f" against {group_name(comparison, top)}, the highest rate"
        return Finding(
            None,
            label,
            self.words.contrast(comparison, SELECTION_RATE, (group, against)),
            f"This is unlikely to be chance ({chance}), allowing for every pair of categories."
            if firm
            else "With so few people, or so many categories compared, this could be chance.",
        )

    def _table(self, comparison: Comparison, impacts: list[Impact], firm: list[int]) -> Section:
        rows: list[Row] = []
        selected = people_selected(comparison)
        for group in displays.shown_groups(comparison, 500):
            if None in comparison.groups[group]:
                continue
            _, meets, p_value, _ = impacts[group]
            rows.append(
                [
                    group_name(comparison, group, bare=True),
                    f"{comparison.people[group]:,.0f}",
                    f"{selected[group]:,}",
                    figures.percent(comparison.figure(SELECTION_RATE, group).value)
                    + "*" * (group in firm),
                    "excluded" if is_excluded(comparison, group) else _ratio(impacts[group]),
                    {True: "met", False: "BELOW", None: ""}[meets],
                    "" if p_value is None else figures.p_text(p_value),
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
        top = comparison.people[highest(comparison)]
        if comparison.compared.any() and top < SMALL_SHARE * comparison.people.sum():
            caption += (
                f" Every ratio rests on the {plural(int(top), 'person', 'people')} with the "
                "highest "
                "rate, who are under 2% of the data. --exclude-small leaves such categories out."
            )
        if any(is_excluded(comparison, group) for group in range(len(impacts))):
            caption += " Excluded categories are each under 2% of the data."
        if firm:
            caption += " *Lower than some other category's rate by more than chance explains."
        return Section(f"By {comparison.title}", [Table(header, rows, caption)])


def _ratio(impact: Impact) -> str:
    """Three decimals, and never rounded up to a four-fifths that was not met."""
    if impact.ratio is None:
        return figures.DASH
    return f"{impact.ratio if impact.meets_four_fifths else min(impact.ratio, 0.799):.3f}"
