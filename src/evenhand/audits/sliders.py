"""Every figure that the page's threshold sliders can show."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evenhand.audits.displays import column_title, shown_groups
from evenhand.audits.result import Audit
from evenhand.audits.words import group_name
from evenhand.measure import criteria, rates
from evenhand.measure.arrays import Floats
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Verdict
from evenhand.measure.scores import Scores
from evenhand.measure.thresholds.menu import Menu
from evenhand.measure.thresholds.plain import cheapest_plain
from evenhand.measure.thresholds.problem import Problem, nearly_constant
from evenhand.report import figures
from evenhand.report.blocks import Section, Sliders, Text
from evenhand.tables.names import spell

_STEPS = 50
_MOST_SLIDERS = 12
_COST_RATIOS = ((1, 10), (1, 5), (1, 2), (1, 1), (2, 1), (5, 1), (10, 1))


class Stops(NamedTuple):
    """The thresholds that a slider stops at, their labels, and the stop to start at."""

    thresholds: Floats
    labels: list[str]
    start: int


def section(
    audit: Audit, comparisons: list[Comparison], stops: Stops, tables: list[list[Confusion]]
) -> Section:
    """Sliders for each of `comparisons`, whose confusion matrices at each stop are in `tables`."""
    steps, labels, start = stops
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
        "columns": [column_title(m, audit.words, full=False) for m in shown]
        + ["Cost each"] * labelled,
        "criteria": [criterion.title for criterion in judged],
        "verdictNames": list(Verdict),
        "attributes": [
            _lookups(comparison, steps, at, start, terms, judged, shown, prices)
            for comparison, at in zip(comparisons, tables, strict=True)
        ],
    }
    text = (
        f"People whose {audit.plan.score} is at or above the threshold are {audit.words.verb}. "
        "These figures describe this data only: a setting picked here may miss the limits on new "
        "people. A different threshold for each group can be unlawful in hiring and credit."
    )
    if prices:
        text += " A button is grey if no setting meets its criterion and still tells people apart."
    return Section("Try other thresholds", [Text(text, "aside"), Sliders(lookups)])


def stops_for(audit: Audit, scores: Scores) -> Stops:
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
    return Stops(steps, labels, start)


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
    own = [table.take(groups) for table in tables]
    menu = Menu.of_confusions(thresholds, own, start)
    if not menu.total:
        return []
    everyone, limits = np.ones(len(groups), dtype=bool), comparison.terms.limits

    def setting(
        criterion: criteria.Criterion | None, price: tuple[float, float]
    ) -> dict[str, Any] | None:
        problem = Problem(menu, (criterion or judged[0]).rates, everyone, limits, costs=price)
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
