"""The summary that New York City's Local Law 144 asks of a hiring tool."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evenhand.audits import displays, method, sections
from evenhand.audits.audit import judge
from evenhand.audits.result import Audit
from evenhand.audits.subjects import subjects_for
from evenhand.audits.words import group_name
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import finite
from evenhand.measure.comparison import Comparison
from evenhand.measure.counts import Axis, Counts
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.options import listed
from evenhand.measure.rates import SELECTED, SELECTION_RATE
from evenhand.report import figures
from evenhand.report.blocks import Block, Facts, Finding, Report, Row, Section, Table, Text
from evenhand.tables.names import fold, spell
from evenhand.tables.request import count_rows
from evenhand.tables.tidy import tidy

SMALL_SHARE = 0.02
_UNKNOWN = re.compile(
    r"n/a|null|#n/a|[-?]+|missing|blank|none given|no (answer|response|data)|opt(ed)?[ -]out"
    r"|.*\b(unknown|declin\w+|refus\w+|un(specified|disclosed|declared|reported|answered))\b.*"
    r"|.*(\bnot|n['\u2019]t)\b.*\b(say|answer|disclos|identif|declar|stat|specif|provid|known|report|"
    r"given|availab|respond|share)\w*.*"
)


class Impact(NamedTuple):
    """One category beside the category with the highest rate."""

    ratio: float | None = None
    meets_four_fifths: bool | None = None
    p_value: float | None = None
    #: The p-value corrected by Holm's method for the other tests in its table.
    p_value_adjusted: float | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hiring(Audit):
    """An audit of selection, with each category's impact ratio."""

    #: The whole sample's median score, for a tool that scores.
    median: float | None = None
    details: Mapping[str, str | None] = field(default_factory=dict)

    @cached_property
    def impacts(self) -> list[list[Impact]]:
        return [_impacts(comparison) for comparison in self.comparisons]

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
            | {"excluded": _is_excluded(comparison, group)}
            | entry
            for entry, (impact, comparison, group) in zip(content["groups"], impacts, strict=True)
        ]
        unknown = [{"attributes": list(c.attributes), "n": _unknown(c)} for c in self.comparisons]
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
            anyone = any(_selected(self.comparisons[0]))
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
            self.words.contrast(comparison, SELECTION_RATE, (group, _highest(comparison))),
            f"This {'is unlikely to' if significant else 'could'} be chance (p = "
            f"{impact.p_value:.2g}; "
            f"{impact.p_value_adjusted:.2g} allowing for the other categories).",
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
                    f"{_selected(comparison)[group]:,}",
                    figures.percent(comparison.figure(SELECTION_RATE, group).value),
                    "excluded"
                    if _is_excluded(comparison, group)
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
        caption = f"Left out as unknown: {plural(_unknown(comparison), 'person', 'people')}."
        if any(_is_excluded(comparison, group) for group in range(len(impacts))):
            caption += " Excluded categories are each under 2% of the data."
        blocks: list[Block] = [Table(header, rows, caption)]
        return Section(f"By {comparison.title}", blocks)


_GUIDE = (
    "An impact ratio is a category's rate divided by the highest rate. Local Law 144 asks for "
    "these "
    "ratios and sets no pass mark. Federal guidelines (29 CFR 1607.4(D)) treat a ratio under 0.8 "
    "as "
    "evidence of adverse impact, but allow that small samples can mislead and that smaller "
    "differences can matter. Fisher's exact p compares each category with the highest. The law "
    "requires an independent auditor, and this summary is not legal advice."
)


def hiring(
    data: Any = None,
    *,
    sex: Any = None,
    race: Any = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    positive: Any = None,
    count: Any = None,
    exclude_small: bool = False,
    unknown: str | Sequence[str] = (),
    audit_date: str | None = None,
    data_source: str | None = None,
    in_use_since: str | None = None,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Hiring:
    """Impact ratios by sex, by race or ethnicity, and by both, as Local Law 144 asks.

    With `score` and no `threshold`, a person counts as selected if they scored above the whole
    sample's median. `exclude_small` leaves categories under 2% of the data out of the ratios.
    Refusals to answer count as unknown, and so do the values in `unknown`.
    `audit_date`, `data_source` and `in_use_since` are printed in the summary as given. The other
    options are those of `audit`.

    >>> result = hiring(sex=["F"] * 10 + ["M"] * 10, decision=[1] * 3 + [0] * 11 + [1] * 6)
    >>> [group["impact_ratio"] for group in result.to_dict()["groups"]]
    [0.5, 1.0]
    """
    limits = Limits.given(tolerance, min_ratio, confidence)
    attributes = {
        name: column for name, column in (("sex", sex), ("race", race)) if column is not None
    }
    if not attributes:
        raise InputError("Name the categories with --sex COL, --race COL or both.")
    if (decision is None) == (score is None):
        raise InputError(
            "Give --decision COL for a tool that selects, or --score COL for one that scores."
        )
    options = {"decision": decision, "score": score, "threshold": threshold, "positive": positive}
    options |= {"groups": attributes, "count": count, "task": "binary"}
    by_median = score is not None and threshold is None
    raw, origin = count_rows(
        data, options, sheet=sheet, decimal=decimal, scores="exact" if by_median else "none"
    )
    raw = _with_unknowns_blank(raw, listed(unknown))
    median = None
    if by_median:
        raw, median = _above_median(raw)
    ready = tidy(raw)
    fewest = SMALL_SHARE * ready.counts.people.sum() * exclude_small
    audit = judge(
        ready, subjects_for(ready, None, None, False)[0], limits, origin, least_people=fewest
    )
    shown = {
        k: v
        for k, v in audit.options.items()
        if k != "task" and not (by_median and k == "threshold")
    }
    changes: dict[str, Any] = {"options": shown | {"exclude_small": exclude_small}}
    if by_median:
        rule = f"{raw.plan.score} is above the median of {spell(median)}"
        changes["words"] = replace(audit.words, rule=rule)
    if len(attributes) == 1:
        missing = "--race" if "sex" in attributes else "--sex"
        changes["notes"] = (
            *audit.notes,
            f"The law asks for sex, race and both together. Add {missing} COL.",
        )
    details = {"audit_date": audit_date, "data_source": data_source, "in_use_since": in_use_since}
    texts = {key: None if text is None else str(text) for key, text in details.items()}
    return Hiring(**vars(audit) | changes, median=median, details=texts)


def _with_unknowns_blank(raw: Counts, named: Sequence[str]) -> Counts:
    also = {fold(str(name)) for name in named}
    attributes, notes = {}, list(raw.notes)
    for column, axis in raw.attributes.items():
        unknown = sorted(
            name
            for name in axis.names
            if name and (_UNKNOWN.fullmatch(fold(name)) or fold(name) in also)
        )
        names = [None if name in unknown else name for name in axis.names]
        attributes[column] = axis.renamed(names, dict.fromkeys(names))
        if unknown:
            notes.append(f"In {quote(column)}, {listing(map(quote, unknown))} counted as blank.")
    return replace(raw, attributes=attributes, notes=tuple(notes))


def _above_median(raw: Counts) -> tuple[Counts, float | None]:
    scores = np.asarray(raw.score)
    order = np.argsort(scores)[: np.count_nonzero(~np.isnan(scores))]
    reached = np.cumsum(raw.people[order])
    if not len(order) or not reached[-1]:
        return raw, None
    middle = np.searchsorted(reached, [(reached[-1] + 1) // 2, reached[-1] // 2 + 1])
    median = float(scores[order[middle]].mean())
    decision = Axis(("false", "true", None), np.where(np.isnan(scores), 2, scores > median))
    return replace(
        raw, plan=replace(raw.plan, threshold=median), decision=decision, score=None
    ), median


def _selected(comparison: Comparison) -> list[int]:
    return comparison.confusion.count(SELECTED).astype(int).tolist() if comparison.confusion else []


def _unknown(comparison: Comparison) -> int:
    return int(
        sum(
            n
            for n, names in zip(comparison.people, comparison.groups, strict=True)
            if None in names
        )
    )


def _is_excluded(comparison: Comparison, group: int) -> bool:
    return not comparison.compared[group] and None not in comparison.groups[group]


def _highest(comparison: Comparison) -> int:
    """The compared category with the highest rate; among equals, the largest."""
    rate = np.where(comparison.compared, comparison.estimates.value[0], -1)
    return int(np.lexsort((comparison.people, rate))[-1])


def _impacts(comparison: Comparison) -> list[Impact]:
    from scipy.stats import fisher_exact

    chosen, people = _selected(comparison), comparison.people.astype(int).tolist()
    top = _highest(comparison)
    impacts = [Impact()] * len(people)
    if not comparison.compared.any() or not chosen[top]:
        return impacts
    impacts[top] = Impact(1.0, True)
    tests = {
        group: float(
            fisher_exact(
                np.array([[chosen[g], people[g] - chosen[g]] for g in (group, top)])
            ).pvalue
        )
        for group in np.flatnonzero(comparison.compared).tolist()
        if group != top
    }
    adjusted = 0.0
    for rank, group in enumerate(sorted(tests, key=tests.__getitem__)):
        adjusted = min(max(adjusted, tests[group] * (len(tests) - rank)), 1.0)
        # Whole numbers, so that a ratio of exactly four-fifths is not lost to rounding.
        part, whole = chosen[group] * people[top], chosen[top] * people[group]
        impacts[group] = Impact(finite(part / whole), 5 * part >= 4 * whole, tests[group], adjusted)
    return impacts
