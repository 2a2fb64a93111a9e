"""A mitigator's summary as a report: what the fix cost, and each group before and after."""

import math
from typing import TYPE_CHECKING

from evenhand.audits.displays import column_title, shown_groups
from evenhand.audits.findings import limits_sentence
from evenhand.audits.words import Words
from evenhand.errors import listing
from evenhand.measure import rates
from evenhand.measure.groups import group_title
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Bullets, Grid, Report, Section, Table, Text

if TYPE_CHECKING:
    from evenhand.mitigate.summary import Summary

_ARROW = " \N{RIGHTWARDS ARROW} "


def report(summary: "Summary", full: bool) -> Report:
    criterion = summary.criterion
    limits = limits_sentence(summary.after.terms, criterion.measures).rpartition(", at ")[0]
    points = [*_price(summary), *summary.remarks]
    parts = [
        Section("", [Text(f"{limits}. Measured on {summary.rows}.", "aside")]),
        *([Section("What it cost", [Bullets(points)])] if points else []),
        Section("Before and after", _figures(summary, full)),
        *summary.sections,
    ]
    return Report(summary.method, summary.headline, summary.verdict, parts)


def _price(summary: "Summary") -> list[str]:
    before, after = summary.accuracy
    lines = []
    if not math.isnan(before + after):
        lines.append(f"Accuracy went from {figures.percent(before)} to {figures.percent(after)}.")
    by_group: dict[int, list[str]] = {}
    for group, measure, change in summary.worse_off():
        way, amount = (
            "up" if change > 0 else "down",
            figures.distance(abs(change), measure.percent),
        )
        # A lower false positive rate sounds like good news, so say what it means for people.
        meaning = f", so {'more are flagged' if summary.punitive else 'fewer are selected'}" * (
            measure is rates.FPR
        )
        by_group.setdefault(group, []).append(f"{measure.title} {way} {amount}{meaning}")
    losses = [
        f"{group_title(summary.after.groups[group])} ({'; '.join(ways[:3])})"
        for group, ways in by_group.items()
    ]
    return [
        *lines,
        f"Worse off: {listing(losses, most=4)}." if losses else "No group is worse off.",
    ]


def _figures(summary: "Summary", full: bool) -> list[Block]:
    usual = [m for m in (rates.SELECTION_RATE, rates.ACCURACY) if m in summary.after.terms.measures]
    measures = list(dict.fromkeys([*summary.criterion.measures, *usual]))[: 8 if full else 4]
    groups = shown_groups(summary.after, 60 if full else 24)
    stages = {"before": summary.before, "after": summary.after}
    rows = [
        [group_title(summary.after.groups[group]), f"{summary.after.people[group]:,.0f}"]
        + [
            _ARROW.join(
                figures.cell(c.figure(m, group), m.percent).text or figures.DASH
                for c in stages.values()
            )
            for m in measures
        ]
        for group in groups
    ]
    header = [
        summary.after.title or "Group",
        "n",
        *(column_title(m, Words(summary.punitive), full) for m in measures),
    ]
    table = Table(header, rows, "Percentages." if all(m.percent for m in measures) else "")
    if not full:
        return [table]
    drawn = [
        charts.dots(
            measure.name,
            figures.sentence_case(measure.title),
            {
                stage.capitalize(): [
                    charts.Dot(
                        group_title(summary.after.groups[g]),
                        c.figure(measure, g),
                        "plain" if c is summary.after else "faint",
                    )
                    for g in groups
                ]
                for stage, c in stages.items()
            },
            measure.percent,
        )
        for measure in summary.criterion.measures[:4]
    ]
    return [table, Grid(drawn)]
