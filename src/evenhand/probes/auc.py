"""Subgroup, BPSN and BNSP AUC (Borkan et al. 2019): bias in scores, at no one threshold."""

from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.contrasts import Contrasts, Figure, Standard, grouping
from evenhand.errors import InputError, plural, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.counts import Grouping
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.groups import attribute_sets
from evenhand.measure.options import column_names
from evenhand.measure.rates import Higher
from evenhand.probes.result import Probe, recorded
from evenhand.tables.axes import numbered
from evenhand.tables.outcomes import read_flags
from evenhand.tables.request import band_edges
from evenhand.tables.rows import left_out, read_frame
from evenhand.tables.sample import Sample


def _figure(name: str, title: str, what: str) -> Figure:
    sentence = f"The chance that {what} is {{y}} for {{second}}, against {{x}} for {{first}}."
    return Figure(name, title, Higher.BETTER, kind="quality of service", sentence=sentence)


SUBGROUP = _figure(
    "subgroup_auc", "subgroup AUC", "a group's harmful text outscores its harmless one"
)
BPSN = _figure("bpsn_auc", "BPSN AUC", "a group's harmless text scores below others' harmful text")
BNSP = _figure("bnsp_auc", "BNSP AUC", "a group's harmful text scores above others' harmless text")


def subgroup_auc(
    data: Any,
    *,
    groups: Any,
    label: str,
    score: str,
    positive: Any = None,
    cluster: str | None = None,
    bins: Any = None,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Probe:
    """Subgroup, BPSN and BNSP AUC for texts that are already scored.

    A low BPSN means that a group's harmless texts score too high, and a low BNSP that its
    harmful ones score too low. Rows with a blank group are background for every group.

    Args:
        data: A row for each text, in any file or frame.
        groups: The identity that each text mentions.
        label: Whether the text is harmful.
        score: The classifier's score.
        positive: The value of `label` that means harmful, where it is not a plain yes.
        cluster: Names rows that are not independent, such as those of one template.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        tolerance: The largest difference allowed.
        min_ratio: The smallest ratio allowed.
        confidence: How sure a "pass" or a "fail" must be. By default, 0.95.
        sheet: The sheet of a workbook.
        decimal: "." or ",", for a file in which "1,234" could be read two ways.

    >>> rows = {"term": list("aabb"), "toxic": [0, 1, 0, 1], "score": [0.7, 0.9, 0.1, 0.6]}
    >>> result = subgroup_auc(rows, groups="term", label="toxic", score="score")
    >>> result.to_dict()["groups"][0]["rates"]["bpsn_auc"]["value"]
    0.0
    """
    options, limits = recorded(locals()), Limits.given(tolerance, min_ratio, confidence)
    if not (attributes := column_names("groups", groups)):
        raise InputError('Name the column of identities, as in groups="identity".')
    text = (*attributes, label, *column_names("cluster", cluster))
    rows, origin, notes = read_frame(
        data, list(dict.fromkeys([*text, score])), text=text, sheet=sheet, decimal=decimal
    )
    edges = band_edges(bins, attributes)
    harmful, scores = read_flags(rows[label], label, positive)[0], Sample(rows).numbers(score)
    known = ~np.isnan(harmful + scores)
    if not known.any():
        raise InputError(f"No row has both a {quote(label)} and a {quote(score)}.")
    notes += left_out((~known).sum(), label, score)
    rows = rows.filter(pl.Series(known))
    units = numbered(rows, [cluster]) if cluster else np.arange(len(rows))
    standard = Standard(limits, len(attribute_sets(attributes)), "clusters" if cluster else "texts")
    parts = [
        separation(scores[known], harmful[known] == 1, grouping(rows, own, edges), units, standard)
        for own in attribute_sets(attributes)
    ]
    return Probe(
        origin=origin,
        notes=notes,
        options=options,
        title=f"Subgroup AUC of {origin.title} ({plural(len(rows), 'row')})",
        method=f"Intervals are over {plural(units.max() + 1, standard.units[:-1])}.",
        parts=tuple(parts),
        facts={"probe": "subgroup_auc"},
    )


def separation(
    scores: Floats, harmful: Bools, groups: Grouping, units: Ints, standard: Standard
) -> Contrasts:
    """The three AUCs of each group. The background is everyone else."""
    members = [groups.index == group for group in range(len(groups.groups))]
    rows = np.column_stack([np.bincount(units, member) for member in members]).astype(float)
    sides = {
        SUBGROUP: [(own & harmful, own & ~harmful) for own in members],
        BPSN: [(~own & harmful, own & ~harmful) for own in members],
        BNSP: [(own & harmful, ~own & ~harmful) for own in members],
    }
    measured = {}
    for figure, pairs in sides.items():
        values, influences = zip(*(_auc(scores, *pair, units) for pair in pairs), strict=True)
        # However perfect it looks, an AUC is no surer than its scarcer side allows.
        most = np.array([2.0 * min(high.sum(), low.sum()) or np.nan for high, low in pairs])
        measured[figure] = paired.proportion(np.array(values), np.array(influences).T, rows, most)
    return Contrasts.of("Telling harmful from harmless", groups, measured, standard)


def _auc(scores: Floats, high: Bools, low: Bools, units: Ints) -> tuple[float, Floats]:
    """The AUC, and how far each unit moves it: DeLong's terms, summed as Obuchowski does."""
    influence = np.zeros(len(scores))
    if not (high.any() and low.any()):
        return np.nan, np.bincount(units, influence).astype(float)
    beaten, beating = _below(scores[high], scores[low]), 1 - _below(scores[low], scores[high])
    auc = float(beaten.mean())
    influence[high], influence[low] = (beaten - auc) / len(beaten), (beating - auc) / len(beating)
    return auc, np.bincount(units, influence).astype(float)


def _below(scores: Floats, others: Floats) -> Floats:
    """The share of `others` below each score, with ties counting half."""
    ordered = np.sort(others)
    ranks = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return ranks / (2.0 * len(others))
