"""The parts of an audit's page that scores make possible: curves, and threshold sliders."""

from collections.abc import Iterator

import numpy as np

from evenhand.audits import sliders
from evenhand.audits.displays import shown_groups
from evenhand.audits.result import Audit
from evenhand.audits.subjects import scored
from evenhand.audits.words import group_name
from evenhand.measure import rates
from evenhand.measure.comparison import Comparison
from evenhand.measure.confusion import Confusion
from evenhand.measure.gaps import Interval
from evenhand.measure.scores import Scores
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Grid, Row, Section, Table, Text

_MOST_ATTRIBUTES = 4
#: A point of a calibration curve that rests on fewer people than this is mostly noise.
_FEWEST_IN_BAND = 10


def sections(audit: Audit) -> Iterator[Section]:
    counts = audit.tidy.counts
    if counts.score is None or np.isnan(counts.score).all():
        return
    alone = [c for c in audit.comparisons if len(c.attributes) == 1][:_MOST_ATTRIBUTES]
    views = [(c, scored(counts, counts.grouped(c.attributes))) for c in alone]
    stops = sliders.stops_for(audit, views[0][1])
    tables = [scores.at(stops.thresholds) for _, scores in views]
    if audit.plan.label is not None:
        text = (
            "An ROC curve shows what each threshold would catch, and at what price in false "
            "positives; the area under it (AUC) is 0.5 for a coin and 1 for a perfect ranking. A "
            "calibration curve shows whether one score means the same in each group."
        )
        blocks = [
            b for view, at in zip(views, tables, strict=True) for b in _curves(audit, *view, at)
        ]
        yield Section("Scores", [Text(text, "aside"), *blocks], folded=audit.plan.decides)
    yield sliders.section(audit, alone, stops, tables)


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
        ends = auc.ends(audit.terms.limits.confidence)[:, 0]
        rows: list[Row] = [
            [name, figures.cell(Interval(*ends[:, g].tolist()), False)] for g, name in names.items()
        ]
        blocks.append(Grid([Table([key, "AUC"], rows)]))
    return blocks
