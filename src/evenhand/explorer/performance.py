"""How each model does on each slice, at thresholds that the user moves or that one click sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits import displays, findings
from evenhand.audits.audit import audit
from evenhand.audits.result import Audit
from evenhand.errors import InputError, unknown
from evenhand.explorer.slicing import Slicing
from evenhand.measure.arrays import Floats, share
from evenhand.measure.criteria import Verdict, find_criterion
from evenhand.measure.groups import BLANK, attributes_title
from evenhand.measure.thresholds.menu import Menu, cheapest_single
from evenhand.measure.thresholds.problem import Problem, nearly_constant, unconstrained
from evenhand.measure.thresholds.solve import solve
from evenhand.mitigate.post.rule import Rule, Steps
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Grid, Row, Table, Value

#: The one-click settings, and the criterion that each meets.
PRESETS = {
    "Single threshold": None,
    "Best for each slice": None,
    "Demographic parity": "demographic_parity",
    "Equal opportunity": "equal_opportunity",
    "Equalized odds": "equalized_odds",
    "Equal accuracy": "accuracy_parity",
}
_CURVE_POINTS = 40
_SLICE = "slice"


def audited(slicing: Slicing, model: int, thresholds: Floats, cost: float) -> Audit:
    """An ordinary audit of the slices. A yes-or-no one is made from counts, which is instant."""
    world, answer = slicing.world, slicing.world.answers[model]
    title = attributes_title(slicing.grouper.columns) or _SLICE
    label = world.label and ("outcome" if world.label in (title, "n") else world.label)
    said = world.predictors[model].name
    said = f"{said} (predicted)" if said in (title, label or "outcome", "n") else said
    options = {
        "groups": title,
        "label": label,
        "decision": said,
        "bins": "none",
        "punitive": world.punitive,
        **world.limits,
    }
    names = pl.Series(
        [
            None if None in group else name
            for name, group in zip(slicing.names, slicing.grouper.groups, strict=True)
        ],
        dtype=pl.String,
    )
    if world.task != "binary":
        output = answer.number if answer.classes is None else answer.classes
        columns = {title: names.gather(slicing.index), said: output}
        return audit(
            columns | ({label: world.outcome} if label else {}), **options, task=world.task
        )
    rows = [
        (name, outcome, decision, count)
        for name, sides, threshold in zip(names, slicing.ranked[model], thresholds, strict=False)
        for outcome, side in zip((*world.classes, None), sides, strict=True)
        for selected in [float(side.selected(np.array([threshold]))[0])]
        for decision, count in ((1, selected), (0, side.people - selected))
        if count
    ]
    cells = dict(zip((title, label or "outcome", said, "n"), zip(*rows, strict=True), strict=True))
    options |= {"cost_fp": cost, "positive": {label: world.classes[1]}} if label else {}
    return audit(cells, **options, count="n")


def blocks(result: Audit) -> list[Block]:
    """The findings, each slice with its intervals and its verdict, and confusion matrices."""
    (comparison,) = result.comparisons
    found: list[Block] = []
    if len(comparison.groups) > 1:
        found += [entry.finding for entry in findings.in_brief(result.findings, 2)]
    measures = displays.table_measures(result, full=False)
    measures += [
        m for m in result.terms.measures if m.name in ("accuracy", "cost") and m not in measures
    ]
    judged = [result.terms.rows[measure.name] for measure in result.leading_measures]
    baseline, everyone = comparison.baseline, range(len(comparison.groups))
    verdicts = comparison.pair_verdicts(list(everyone), [baseline or 0] * len(everyone))
    rows: list[Row] = [
        [
            comparison.groups[group][0] or BLANK,
            Value("", "the largest")
            if group == baseline
            else Value("", "", Verdict.worst(verdicts[row][group] for row in judged)),
            f"{comparison.people[group]:,.0f}",
            *(figures.cell(comparison.figure(m, group), m.percent, brief=True) for m in measures),
        ]
        for group in everyone
    ]
    titles = [displays.column_title(m, result.words, full=False) for m in measures]
    caption = (
        "Each slice's verdict compares it with the largest slice on the main criteria. "
        + findings.limits_sentence(result.terms, result.leading_measures)
    )
    found.append(Table([comparison.title, "Verdict", "n", *titles], rows, caption, 2))
    return found + [
        b for section in displays.matrices(result) for b in section.blocks if isinstance(b, Grid)
    ]


def curves(slicing: Slicing, model: int) -> list[Block]:
    """ROC and precision-recall curves for the largest slices."""
    sides = slicing.ranked[model]
    usable = [i for i, (no, yes, _) in enumerate(sides) if no.people and yes.people]
    largest = sorted(
        sorted(usable, key=lambda i: -sides[i][0].people - sides[i][1].people)[
            : len(charts.PALETTE)
        ]
    )
    roc, precision = {}, {}
    for index in largest:
        no, yes, _ = sides[index]
        spread = (side.scores[:: len(side.scores) // _CURVE_POINTS + 1] for side in (no, yes))
        steps = np.unique(np.concatenate([*spread, [np.inf]]))
        fp, tp = no.selected(steps), yes.selected(steps)
        name, recall = slicing.names[index], (tp / yes.people).tolist()
        roc[name] = list(zip((fp / no.people).tolist(), recall, strict=True))
        precision[name] = list(zip(recall, share(tp, tp + fp).tolist(), strict=True))
    if not roc:
        return []
    return [
        Grid(
            [
                charts.curves(
                    "roc", "ROC", roc, ("False positive rate", "True positive rate"), diagonal=True
                ),
                charts.curves(
                    "precision_recall", "Precision and recall", precision, ("Recall", "Precision")
                ),
            ]
        )
    ]


def preset(slicing: Slicing, model: int, name: object, cost: float) -> tuple[list[float], str]:
    """The cheapest plain thresholds under a preset, and a remark on them."""
    world = slicing.world
    if not isinstance(name, str) or name not in PRESETS:
        raise unknown("There is no setting", str(name), PRESETS)
    if np.isnan(world.truth).all():
        raise InputError(
            "The best thresholds depend on the outcomes. Start the page with --label COL."
        )
    ranked, costs = [sides[:2] for sides in slicing.ranked[model]], (cost, 1.0)
    scores = world.answers[model].number
    ends = float(scores.min()), _just_above(scores)
    single = cheapest_single(ranked, costs)
    if name == "Single threshold":
        return [min(single, ends[1])] * len(ranked), ""
    criterion = find_criterion(PRESETS[name] or "demographic_parity")
    labelled = np.array([no.people + yes.people > 0 for no, yes in ranked])
    problem = Problem(
        Menu.of(ranked, single),
        criterion.rates,
        slicing.grouper.compared & labelled,
        world.rules,
        costs=costs,
    )
    mix = unconstrained(problem) if PRESETS[name] is None else solve(problem, lottery=False)
    if mix is None:
        raise InputError(f"No thresholds meet {criterion.words} on these slices. Try fewer slices.")
    steps = [Steps.of(problem.menu, mix, group) for group in range(len(ranked))]
    remark = "These thresholds give nearly everyone the same decision." * nearly_constant(
        problem, mix
    )
    return [s.thresholds[0] if s.thresholds else ends[not s.chances[0]] for s in steps], remark


def _just_above(scores: Floats) -> float:
    """A threshold that nobody reaches, with few enough digits to read."""
    top, digits = float(scores.max()), 2 - int(np.floor(np.log10(np.ptp(scores) or 1)))
    return max(round(top + 10.0**-digits, digits), float(np.nextafter(top, np.inf)))


def rule(slicing: Slicing, model: int, thresholds: Sequence[float]) -> dict[str, Any]:
    """The thresholds as a rule for `evenhand apply`."""
    steps = tuple(Steps.plain(float(threshold)) for threshold in thresholds[:-1])
    about = {"method": "Set on the what-if page", "confidence": None}
    return Rule(
        slicing.grouper, steps, slicing.world.predictors[model].column or "score", about=about
    ).to_dict()
