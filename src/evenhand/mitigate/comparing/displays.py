"""The comparison as a report: a recommendation, the tables, and the frontier."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from evenhand.audits.findings import limits_sentence
from evenhand.errors import listing
from evenhand.measure.criteria import Verdict
from evenhand.measure.groups import group_title
from evenhand.mitigate.comparing.methods import BASELINE
from evenhand.mitigate.comparing.trials import Trial
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Bullets, Chart, Report, Row, Section, Table, Text, Value
from evenhand.report.charts import field, mark

if TYPE_CHECKING:
    from evenhand.mitigate.comparing.result import Comparisons

#: A smaller change in a group's rate would be printed as zero.
_NOTICEABLE = 0.0005


def report(result: "Comparisons", full: bool) -> Report:
    baseline = result.trials[0].test
    sizes = result.sizes
    setting = (
        f"{limits_sentence(baseline.after.terms, baseline.criterion.measures)} Methods were "
        f"trained on {sizes['train']:,} rows and chosen on {sizes['choose']:,}. Every figure here "
        f"comes from {sizes['test']:,} other rows."
    )
    sections = [
        Section("", [*_advice(result), Text(setting, "aside")]),
        Section("Every method", [_figures(result, full), *([frontier(result)] if full else [])]),
        Section("Who gains and who loses, with each verdict", [_winners(result)]),
    ]
    if left_out := _left_out(result):
        sections.append(Section("Not usable here", [Bullets(left_out)]))
    if (trial := result.recommended) is not None:
        if full and trial.method is not BASELINE:
            last = trial.test.describe(full).sections[-1]
            sections.append(Section(f"{trial.method.title}, group by group", last.blocks))
        sections.append(Section("To build it again", [Text(trial.code, "code")]))
    title = (
        f"Fixes for {baseline.criterion.words} by {baseline.after.title}, in {result.origin.title}"
    )
    return Report(title, _headline(result), result.verdict, sections)


def _headline(result: "Comparisons") -> str:
    trial, baseline = result.recommended, result.trials[0]
    if trial is None and any(trial.choosing.met for trial in result.trials):
        return "No method is recommended: the one that was chosen missed the limits when tested."
    if trial is None:
        return "No method met the limits on the choosing rows, so none is recommended."
    gap = figures.distance(trial.gap.value, True)
    if trial is baseline:
        return f"Keeping the plain model is recommended: its gap is {gap}."
    changes = [f"the gap from {figures.points(baseline.gap.value)} to {gap}"]
    if trial.test.after.terms.limits.min_ratio is not None:
        changes.append(f"the ratio from {baseline.ratio.value:.2f} to {trial.ratio.value:.2f}")
    return (
        f"{trial.method.title} is recommended. It takes {', '.join(changes)} and accuracy from "
        f"{figures.percent(baseline.accuracy.value)} to {figures.percent(trial.accuracy.value)}."
    )


def _advice(result: "Comparisons") -> list[Block]:
    trial = result.recommended
    if trial is None:
        usable = [trial for trial in result.trials if trial.usable]
        best = result.chosen or max(usable, key=lambda trial: trial.merit, default=None)
        cure = "Gather more rows, or reconsider the limits."
        if best is None:
            return [Text(cure)]
        did_best = f"{best.method.title} did best on the choosing rows."
        return [Text(f"{did_best} By the test rows, {_range(best)} {cure}")]
    if trial.verdict is Verdict.PASS:
        sentences = ["The test rows confirm that it meets the limits."]
    else:
        parts = {"the choosing rows": trial.choosing, "the test rows": trial.test}
        met = listing(name for name, part in parts.items() if part.met)
        only = "" if all(part.met for part in parts.values()) else " only"
        sentences = [f"It met the limits on {met}{only}, but that is not proof: {_range(trial)}"]
    better = [
        t
        for t in result.trials
        if t.usable and t.gap.value < trial.gap.value and t.accuracy.value > trial.accuracy.value
    ]
    if better:
        rival = max(better, key=lambda t: t.accuracy.value)
        sentences.append(
            f"{rival.method.title} looks better on the test rows, but those take no part in "
            f"choosing. On the choosing rows it had {_when_chosen(rival)}, against "
            f"{_when_chosen(trial)}."
        )
    if trial.method.needs_group:
        sentences.append(
            "It needs each person's group to decide, which can be unlawful in hiring and credit; "
            "--group-blind leaves such methods out."
        )
    return [Text(" ".join(sentences))]


def _when_chosen(trial: Trial) -> str:
    gap = trial.choosing.after.widest(trial.choosing.criterion)[0].value
    return (
        f"{figures.percent(trial.choosing.accuracy[1])} accuracy and a gap of {figures.points(gap)}"
    )


def _range(trial: Trial) -> str:
    """What the test rows say of each limit that applies."""
    limits, ranges = trial.test.after.terms.limits, []
    if limits.tolerance is not None:
        ranges.append(f"its gap could be {figures.span(trial.gap, True)} points")
    if limits.min_ratio is not None:
        ranges.append(f"its ratio could be {trial.ratio.low:.2f} to {trial.ratio.high:.2f}")
    return f"{' and '.join(ranges)}."


def _title(result: "Comparisons", trial: Trial) -> str:
    return trial.method.title + " *" * (trial is result.recommended)


def _figures(result: "Comparisons", full: bool) -> Table:
    has_ratio = result.trials[0].test.after.terms.limits.min_ratio is not None
    rows: list[Row] = []
    for number, trial in enumerate(result.trials, 1):
        ratio = trial.ratio.value
        row: Row = [
            f"{number}. " * full + _title(result, trial),
            *([trial.method.stage] if full else []),
            "yes" if trial.method.needs_group else "no",
            figures.cell(trial.accuracy, True),
            figures.cell(trial.gap, True),
            *([figures.DASH if math.isnan(ratio) else f"{ratio:.2f}"] if has_ratio else []),
            f"{trial.seconds:.1f}",
        ]
        rows.append(row)
    header = [
        "Method",
        *(["Stage"] if full else []),
        "Needs group" if full else "Group?",
        "Accuracy",
        "Gap",
        *(["Ratio"] if has_ratio else []),
        "Seconds" if full else "Secs",
    ]
    measures = listing((m.title for m in result.trials[0].test.criterion.measures), "or")
    caption = f"Percentages, with intervals. The gap is the largest in the {measures}."
    if not full:
        caption += " Group? says whether a person's group is needed to decide."
    if result.recommended is not None:
        caption += " * Recommended."
    return Table(header, rows, caption, text_columns=2 + full)


def _winners(result: "Comparisons") -> Table:
    def most(trial: Trial, sign: int) -> str:
        after = trial.test.after
        changes = np.where(after.compared, sign * np.nan_to_num(trial.gains), 0)
        group = int(changes.argmax())
        if changes[group] < _NOTICEABLE:
            return figures.DASH
        name = group_title(after.groups[group])
        return f"{name} {100 * sign * changes[group]:+.1f}"

    rows: list[Row] = [
        [_title(result, trial), Value("", verdict=trial.verdict), most(trial, 1), most(trial, -1)]
        for trial in result.trials
    ]
    welcome = "not flagged" if result.trials[0].test.punitive else "selected"
    caption = f"Change from no mitigation in the share {welcome}, in points."
    return Table(["Method", "Verdict", "Gains most", "Loses most"], rows, caption, text_columns=4)


def _left_out(result: "Comparisons") -> list[str]:
    absent = [
        f"{absence.method.title} {'failed' if absence.failed else 'was not run'}. {absence.reason}"
        for absence in result.absent
    ]
    useless = [
        f"{trial.method.title} cannot be recommended. {objection}"
        for trial in result.trials
        if (objection := trial.choosing.objection)
    ]
    return absent + useless


def _unbeaten(trials: list[Trial]) -> list[Trial]:
    """Those that no other betters in both gap and accuracy, from the smallest gap up."""
    front: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: (trial.gap.value, -trial.accuracy.value)):
        if not front or trial.accuracy.value > front[-1].accuracy.value:
            front.append(trial)
    return front


def frontier(result: "Comparisons") -> Chart:
    """Accuracy against the gap. Each method is drawn with its number in the table, and a key."""
    drawn = [t for t in result.trials if math.isfinite(t.gap.value) and not t.test.objection]
    front = _unbeaten(drawn)
    rows: list[dict[str, Any]] = [
        {
            "number": result.trials.index(trial) + 1,
            "stage": trial.method.stage,
            "accuracy": trial.accuracy.value,
            "gap": trial.gap.value,
            "low": trial.gap.low,
            "high": trial.gap.high,
            "front": trial in front,
            "recommended": trial is result.recommended,
        }
        for trial in sorted(drawn, key=lambda trial: trial is result.recommended)
    ]
    limit = result.trials[0].test.after.terms.limits.tolerance
    rows += [] if limit is None else [{"limit": limit}]
    rows += [
        {"key": f"{result.trials.index(trial) + 1}. {trial.method.title}", "down": 8 + 17 * line}
        for line, trial in enumerate(drawn)
    ]
    key = {"x": {"value": 476}, "y": field("down", scale=None), "text": {"field": "key"}}
    percent = {"format": "~%", "tickCount": 6}
    x = field(
        "gap",
        title="Gap between groups (the dashed line is the limit)"
        if limit
        else "Gap between groups",
        axis=percent,
    )
    y = field("accuracy", title="Accuracy", axis=percent, scale={"zero": False, "padding": 16})
    stages = ["none", "pre-processing", "in-processing", "post-processing"]
    colours = [charts.MUTED, *charts.PALETTE[:3]]
    colour = {
        "field": "stage",
        "scale": {"domain": stages, "range": colours},
        "legend": {"columns": 2},
    }
    at, method = {"x": x, "y": y}, "datum.number"
    interval = {"x": x | {"field": "low"}, "x2": {"field": "high"}, "y": y}
    layers = [
        mark("rule", {"x": x | {"field": "limit"}}, "isValid(datum.limit)", strokeDash=[5, 4]),
        mark("rule", interval, method, color=charts.FAINT, opacity=0.5),
        mark("line", at, "datum.front", color=charts.INK, strokeWidth=1, interpolate="step-after"),
        mark("point", at, "datum.recommended", size=640, color=charts.INK, opacity=1),
        mark("circle", at | {"color": colour}, method, size=300, opacity=1, stroke="white"),
        mark("text", at | {"text": {"field": "number"}}, method, color="white", fontSize=10),
        mark("text", key, "datum.key", align="left"),
    ]
    body = {"width": 460, "height": 420, "layer": layers}
    return charts.chart("frontier", "Accuracy against the gap, on the test rows", rows, body)
