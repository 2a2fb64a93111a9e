"""The parts of an audit's page that scores make possible: curves, and threshold sliders."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.audits.displays import column_title, shown_groups
from evenhand.audits.result import Audit
from evenhand.audits.subjects import scored
from evenhand.audits.words import group_name
from evenhand.measure import criteria, rates
from evenhand.measure.arrays import Floats
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.scores import Scores
from evenhand.measure.thresholds.menu import Menu
from evenhand.measure.thresholds.plain import cheapest_plain
from evenhand.measure.thresholds.problem import Problem, nearly_constant
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Grid, Row, Section, Sliders, Table, Text
from evenhand.tables.names import spell

_STEPS = 50
_MOST_ATTRIBUTES, _MOST_SLIDERS = 4, 12
_COST_RATIOS = ((1, 10), (1, 5), (1, 2), (1, 1), (2, 1), (5, 1), (10, 1))
#: A point of a calibration curve that rests on fewer people than this is mostly noise.
_FEWEST_IN_BAND = 10


def sections(audit: Audit) -> Iterator[Section]:
    counts = audit.tidy.counts
    if counts.score is None or np.isnan(counts.score).all():
        return
    alone = [c for c in audit.comparisons if len(c.attributes) == 1][:_MOST_ATTRIBUTES]
    views = [(c, scored(counts, counts.grouped(c.attributes))) for c in alone]
    steps, labels, start = _thresholds(audit, views[0][1])
    tables = [scores.at(steps) for _, scores in views]
    if audit.plan.label is not None:
        text = (
            "An ROC curve shows what each threshold would catch, and at what price in false "
            "positives; the area under it (AUC) is 0.5 for a coin and 1 for a perfect ranking. A "
            "calibration curve shows whether one score means the same in each group."
        )
        blocks = [
            b for view, at in zip(views, tables, strict=True) for b in _curves(audit, *view, at)
        ]
        yield Section("Scores", [Text(text, "aside"), *blocks])

    prices = _prices(audit)
    labelled = audit.plan.label is not None
    judged = [c for c in criteria.CRITERIA if c.main][: 4 if labelled else 1]
    shown = list(dict.fromkeys(m for criterion in judged for m in criterion.measures))
    everything = (rates.RATES, criteria.CRITERIA) if labelled else (tuple(shown), tuple(judged))
    terms = Terms(*everything, audit.terms.limits, audit.terms.shared_by)
    lookups = {
        "thresholds": labels,
        "start": start,
        "costs": [f"{fp:g} : {fn:g}" for fp, fn in prices],
        "costStart": prices.index(audit.costs or (1, 1)) if prices else 0,
        "columns": [column_title(m, audit.words.verb, full=False) for m in shown]
        + ["Cost each"] * labelled,
        "criteria": [criterion.title for criterion in judged],
        "verdictNames": list(Verdict),
        "attributes": [
            _lookups(comparison, steps, at, start, terms, judged, shown, prices)
            for (comparison, _), at in zip(views, tables, strict=True)
        ],
    }
    text = (
        f"People whose {audit.plan.score} is at or above the threshold are {audit.words.verb}. "
        "These "
        "figures describe this data only: a setting picked here may miss the limits on new people. "
        "A different threshold for each group can be unlawful in hiring and credit."
    )
    yield Section("Try other thresholds", [Text(text, "aside"), Sliders(lookups)])


def _thresholds(audit: Audit, scores: Scores) -> tuple[Floats, list[str], int]:
    """The sliders' stops, their labels, and the stop to start at."""
    steps = np.append(scores.quantiles(_STEPS), np.inf)
    current = steps[len(steps) // 2]
    if audit.plan.threshold is not None:
        selected = np.asarray(scores.counts.score)[scores.counts.decision.codes == 1]
        current = selected.min(initial=np.inf)
        steps = np.union1d(steps, [current])
    labels = [str(spell(scores.readable(step))) for step in steps[:-1].tolist()] + ["above all"]
    start = int(np.searchsorted(steps, current))
    if audit.plan.threshold is not None:
        labels[start] = str(spell(float(audit.plan.threshold)))
    return steps, labels, start


def _prices(audit: Audit) -> list[tuple[float, float]]:
    if audit.plan.label is None:
        return []
    own = [audit.costs] if audit.costs else []
    by_ratio = {fp / (fp + fn): (fp, fn) for fp, fn in (*_COST_RATIOS, *own)}
    return [by_ratio[ratio] for ratio in sorted(by_ratio)]


def _lookups(
    comparison: Comparison,
    thresholds: Floats,
    tables: list[Confusion],
    start: int,
    terms: Terms,
    judged: list[criteria.Criterion],
    shown: list[rates.Measure],
    prices: list[tuple[float, float]],
) -> dict[str, Any]:
    """Every figure that one attribute's sliders can show."""
    each = [
        replace(comparison, terms=terms, confusion=table, estimates=table.rates(terms.measures))  # type: ignore[arg-type]
        for table in tables
    ]
    values = np.array([at.estimates.value[[terms.rows[m.name] for m in shown]] for at in each])
    costs = np.array([[table.cost(*price).value[0] for table in tables] for price in prices])
    groups = [g for g in shown_groups(comparison, _MOST_SLIDERS) if comparison.compared[g]]

    def texts(series: Floats, write: Any) -> list[str | None]:
        return [None if np.isnan(figure) else write(figure) for figure in series.tolist()]

    return {
        "name": figures.printable(comparison.title),
        "groups": [
            {
                "name": figures.printable(group_name(comparison, group, bare=True)),
                "rates": [texts(series, figures.points) for series in values[:, :, group].T],
                "costs": [texts(series[:, group], figures.number) for series in costs],
            }
            for group in groups
        ],
        "verdicts": [[list(Verdict).index(at.verdict(rule)) for rule in judged] for at in each],
        "presets": _presets(comparison, thresholds, tables, start, groups, judged, prices),
    }


def _presets(
    comparison: Comparison,
    thresholds: Floats,
    tables: list[Confusion],
    start: int,
    groups: list[int],
    judged: list[criteria.Criterion],
    prices: list[tuple[float, float]],
) -> list[dict[str, Any]]:
    """At each price, the cheapest single threshold, and the cheapest for each criterion."""
    if not prices or not groups:
        return []
    own = [Confusion(*(part[groups] for part in (t.people, t.weight, t.weight2))) for t in tables]
    menu = Menu.of_confusions(thresholds, own, start)
    if not menu.total:
        return []
    everyone, limits = np.ones(len(groups), dtype=bool), comparison.terms.limits

    def setting(
        criterion: criteria.Criterion | None, price: tuple[float, float]
    ) -> dict[str, Any] | None:
        measured = (criterion or judged[0]).measures
        problem = Problem(
            menu,
            tuple(m for m in measured if isinstance(m, rates.Rate)),
            everyone,
            limits,
            costs=price,
        )
        if criterion is None:
            step = problem.cost.reshape(len(groups), -1).sum(axis=0).argmin()
            mix: Floats | None = menu.only(menu.starts[:-1] + step)
        else:
            mix = cheapest_plain(problem, 0)
        if mix is None or (criterion is not None and nearly_constant(problem, mix)):
            return None
        cost = figures.number(float(mix @ problem.cost * np.mean(price)))
        what = f"Meets the limits on {criterion.words} in this data. " if criterion else ""
        steps = (np.flatnonzero(mix) - menu.starts[:-1]).tolist()
        return {"steps": steps, "text": f"{what}Errors cost {cost} for each person."}

    return [
        {
            "name": criterion.title if criterion else "One threshold",
            "byCost": [setting(criterion, p) for p in prices],
        }
        for criterion in (None, *judged)
    ]


def _curves(
    audit: Audit, comparison: Comparison, scores: Scores, tables: list[Confusion]
) -> list[Block]:
    groups = [g for g in shown_groups(comparison, len(charts.PALETTE)) if comparison.compared[g]]
    names = {group: group_name(comparison, group, bare=True) for group in groups}
    points = np.array([table.rates([rates.FPR, rates.TPR]).value for table in tables])
    now = {}
    if comparison.confusion is not None:
        at = comparison.confusion.rates([rates.FPR, rates.TPR]).value
        now = {name: [tuple(at[:, group].tolist())] for group, name in names.items()}
    key = comparison.attributes[0]
    roc = charts.curves(
        f"roc_{key}",
        f"ROC curves by {key}" + ", with today's decisions as dots" * bool(now),
        {name: list(map(tuple, points[:, :, group].tolist())) for group, name in names.items()},
        ("False positive rate", "True positive rate"),
        diagonal=True,
        marked=now,
    )
    predicted, observed = scores.calibration()
    bands = {
        name: list(
            zip(
                predicted[solid, group].tolist(), observed.value[solid, group].tolist(), strict=True
            )
        )
        for group, name in names.items()
        for solid in [observed.n[:, group] >= _FEWEST_IN_BAND]
    }
    calibration = charts.curves(
        f"calibration_{key}",
        f"Calibration by {key}",
        bands,
        (f"Mean {audit.plan.score}", f"Share with {audit.words.label} = {audit.words.outcomes[1]}"),
        percent=(False, True),
        diagonal=scores.are_probabilities,
        marked=bands,
    )
    blocks: list[Block] = [Grid([roc, calibration])]
    if rates.AUC not in audit.terms.measures:
        auc = scores.auc()
        ends = np.array([auc.value, *auc.interval(audit.terms.limits.confidence)])[:, 0]
        rows: list[Row] = [
            [name, figures.cell(Interval(*ends[:, g].tolist()), False)] for g, name in names.items()
        ]
        blocks.append(Grid([Table([key, "AUC"], rows)]))
    return blocks
