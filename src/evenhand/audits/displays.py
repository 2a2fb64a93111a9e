"""An audit's figures by group, as tables and charts."""

import math
from collections.abc import Iterator

import numpy as np

from evenhand.audits.control import Control, Pooled
from evenhand.audits.result import Audit
from evenhand.audits.words import Words, group_name
from evenhand.measure import rates
from evenhand.measure.comparison import Comparison
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import BLANK, group_title
from evenhand.measure.rates import Measure, Rate
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Chart, Grid, Matrix, Row, Section, Table, Text

#: A cell of the heat map with fewer people than this is greyed out.
THIN = 30
_MOST_DOTS, _MOST_ROWS, _MOST_MATRICES = 130, 240, 60
_MOST_CLASSES_SHOWN = 10
_SHORT = {"selection_rate": "Selected", "base_rate": "Base rate", "accuracy": "Accuracy"}


def shown_groups(comparison: Comparison, most: int) -> list[int]:
    """The groups to list, given room for `most`: those in findings, then the largest."""
    named = [g for gap in comparison.contest.gaps[:40] if gap.real for g in gap.lead or ()]
    by_size = np.argsort(-comparison.people, kind="stable")[:most].tolist()
    return sorted(list(dict.fromkeys([*named[: most // 2], *by_size]))[:most])


def _room(audit: Audit, total: int) -> list[int]:
    """Share `total` rows among the comparisons. Small ones hand on what they do not need."""
    sizes = [len(comparison.groups) for comparison in audit.comparisons]
    room = [0] * len(sizes)
    for left, index in enumerate(np.argsort(sizes)):
        room[index] = min(sizes[index], max(total // (len(sizes) - left), 2))
        total -= room[index]
    return room


def group_dots(
    comparison: Comparison, measure: Measure, words: Words, groups: list[int]
) -> list[charts.Dot]:
    """A dot for each of some groups, with the one that is worse off marked."""
    worse = words.worse_off(comparison, measure)
    return [
        charts.Dot(
            group_name(comparison, group, bare=True),
            comparison.figure(measure, group),
            "worse" if group == worse else "plain" if comparison.compared[group] else "faint",
        )
        for group in groups
    ]


def dots(audit: Audit, measure: Measure) -> Chart:
    panels = {}
    for comparison, most in zip(audit.comparisons, _room(audit, _MOST_DOTS), strict=True):
        groups = shown_groups(comparison, most)
        part = f" ({len(groups)} of {len(comparison.groups):,})" * (
            len(groups) < len(comparison.groups)
        )
        panels[comparison.title + part] = group_dots(comparison, measure, audit.words, groups)
    title = figures.sentence_case(audit.words.name(measure))
    return charts.dots(measure.name, title, panels, measure.percent)


def strata_dots(control: Control, entry: Pooled) -> Chart:
    """One pair's difference overall, pooled, and in each stratum."""
    overall, measure = entry.comparison, entry.measure
    each = []
    for stratum, within in enumerate(control.within[:40]):
        c = next(c for c in within if c.attributes == overall.attributes)
        if not math.isnan(entry.by_stratum[stratum]):
            first, second = ([c.groups.index(overall.groups[group])] for group in entry.pair)
            ends = c.pairs(first, second)[0][:, c.terms.rows[measure.name], 0].tolist()
            each.append(
                charts.Dot(
                    control.name(stratum), Interval(*ends), "worse" if ends[0] < 0 else "plain"
                )
            )
    pooled = charts.Dot("Pooled over strata", entry.within, "worse" if entry.reversed else "plain")
    first_name, second_name = (group_name(overall, group) for group in entry.pair)
    return charts.dots(
        f"strata_{measure.name}_{'_'.join(overall.attributes)}_{entry.pair[0]}_{entry.pair[1]}",
        f"{figures.sentence_case(measure.title)}: {first_name} minus {second_name}",
        {"": [charts.Dot("Overall", entry.overall), pooled], control.factor: each},
        measure.percent,
    )


def column_title(measure: Measure, words: Words, full: bool) -> str:
    if not full and measure.name == "cost":
        return "Cost"
    if full or not isinstance(measure, Rate) or measure.positive_class is not None:
        return figures.sentence_case(words.name(measure))
    return _SHORT.get(measure.name, measure.name.upper()).replace(
        "Selected", words.verb.capitalize()
    )


def table_measures(audit: Audit, full: bool) -> list[Measure]:
    """The measures that there is room for in a table."""
    measures = audit.leading_measures
    if audit.tidy.multiclass:  # accuracy, and how often each class is recognised
        measures = [m for m in measures if m.name.startswith(("accuracy", "tpr["))] or measures
    if full and rates.BASE_RATE in audit.terms.measures:
        measures = list(dict.fromkeys([*measures, rates.BASE_RATE, rates.ACCURACY]))
    return measures[: _MOST_CLASSES_SHOWN if full else 4]


def rate_tables(audit: Audit, full: bool) -> list[Block]:
    """Each group's size and main figures, with their intervals."""
    measures = table_measures(audit, full)
    titles = [column_title(measure, audit.words, full) for measure in measures]
    blocks: list[Block] = []
    for comparison, most in zip(
        audit.comparisons, _room(audit, _MOST_ROWS if full else 36), strict=True
    ):
        groups = shown_groups(comparison, most)
        rows: list[Row] = [
            [group_name(comparison, group, bare=True), f"{comparison.people[group]:,.0f}"]
            + [figures.cell(comparison.figure(m, group), m.percent, not full) for m in measures]
            for group in groups
        ]
        if not full and len(comparison.attributes) > 1:
            rows = _nested(comparison, groups, rows)
        more = len(comparison.groups) - len(groups)
        caption = f"{more:,} smaller groups are not listed here. The JSON has them all." * bool(
            more
        )
        blocks.append(Table([comparison.title, "n", *titles], rows, caption))
    unit = "Percentages" if all(measure.percent for measure in measures) else "Figures"
    key = [
        f"{t}: {m.title}."
        for t, m in zip(titles, measures, strict=True)
        if t.isupper() and t != m.title
    ]
    caption = f"{unit}, with {100 * audit.terms.limits.confidence:g}% intervals. {' '.join(key)}"
    return [*blocks, Text(caption.strip(), "aside")]


def _nested(comparison: Comparison, groups: list[int], rows: list[Row]) -> list[Row]:
    """Put the last attribute's names under the others', which keeps the first column narrow."""
    nested: list[Row] = []
    above = None
    for group, row in zip(groups, rows, strict=True):
        *outer, inner = (name or BLANK for name in comparison.groups[group])
        if outer != above:
            nested.append([" / ".join(above := outer)])
        nested.append([f"  {inner}", *row[1:]])
    return nested


def intersection(audit: Audit) -> Iterator[Section]:
    comparison = audit.comparisons[-1]
    if len(comparison.attributes) < 2:
        return
    across = min(
        range(len(comparison.attributes)), key=lambda i: len(audit.comparisons[i].groups) - i / 100
    )
    placed = [
        (
            group_title((*names[:across], *names[across + 1 :])),
            names[across] or BLANK,
        )
        for names in comparison.groups
    ]
    by_size = np.argsort(-comparison.people, kind="stable")
    rows, columns = (
        list(dict.fromkeys(placed[group][side] for group in by_size))[:most]
        for side, most in ((0, 30), (1, 8))
    )
    groups = [g for g, (row, column) in enumerate(placed) if row in rows and column in columns]
    maps = []
    # Where a decision hurts, a false positive is the error that matters most.
    hurts = audit.words.punitive and rates.FPR in audit.leading_measures
    for measure in [m for m in audit.leading_measures if not (hurts and m == rates.TPR)][:2]:
        row = audit.terms.rows[measure.name]
        value, size = comparison.estimates.value[row], comparison.estimates.size[row]
        patches = [
            charts.Patch(
                *placed[g],
                float(value[g]),
                comparison.n(measure, g),
                not (size[g] >= THIN and value[g] == value[g]),
            )
            for g in groups
        ]
        title = figures.sentence_case(audit.words.name(measure))
        maps.append(charts.heat_map(f"{measure.name}_heat_map", title, patches, measure.percent))
    text = (
        f"Single attributes can hide the worst-served group. Grey cells rest on fewer than {THIN} "
        "people."
    )
    text += " Only the largest rows and columns are shown." * (len(groups) < len(placed))
    yield Section("Intersections", [Text(text, "aside"), Grid(maps)])


def matrices(audit: Audit) -> Iterator[Section]:
    counts, words = audit.tidy.counts, audit.words
    if counts.plan.label is None or not counts.plan.decides:
        return
    classes = [name for name in counts.label.names if name is not None]
    if len(classes) > _MOST_CLASSES_SHOWN:
        return
    order = list(range(len(classes)))
    decisions = classes
    if not audit.tidy.multiclass:
        order, decisions = [1, 0], [words.verb, f"not {words.verb}"]
    outcomes = [f"{words.label} = {classes[code]}" for code in order]
    if all(words.meanings):
        outcomes = [words.had(True), words.had(False)]
    side = len(classes) + 1
    blocks: list[Block] = []
    room = _room(audit, _MOST_MATRICES * 2 // len(classes) if classes else 0)
    for comparison, most in zip(audit.comparisons, room, strict=True):
        if len(comparison.attributes) > 1:
            continue
        slot = counts.label.codes * side + counts.decision.codes
        tables = counts.grouped(comparison.attributes).cross(counts.people, slot, side * side)
        drawn = [
            Matrix(
                group_name(comparison, g),
                outcomes,
                decisions,
                tables[g].reshape(side, side)[np.ix_(order, order)].astype(int).tolist(),
            )
            for g in shown_groups(comparison, most)
        ]
        blocks += [Text(comparison.title, "heading"), Grid(drawn, narrow=len(classes) < 4)]
    text = (
        "People by outcome and decision. Blue cells are right decisions, and orange cells are "
        "errors."
    )
    yield Section("Confusion matrices", [Text(text, "aside"), *blocks], folded=True)
