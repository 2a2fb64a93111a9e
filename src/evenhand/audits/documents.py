"""An audit's comparisons as the entries of its JSON."""

import math
from typing import Any

import numpy as np

from evenhand.audits.subjects import COST
from evenhand.audits.words import Words
from evenhand.measure.arrays import Floats, finite, share
from evenhand.measure.comparison import Comparison
from evenhand.measure.criteria import Criterion
from evenhand.measure.rates import FN, FP, LABELLED, Measure, indicator

Entry = dict[str, Any]


def _listed(array: Floats) -> Any:
    """Nested lists, with null for what is undefined or unbounded."""
    return np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]


def groups(comparison: Comparison, words: Words, labelled: bool, weighted: bool) -> list[Entry]:
    """Each group with its counts and its figures."""
    measures, estimates, confusion = (
        comparison.terms.measures,
        comparison.estimates,
        comparison.confusion,
    )
    figures = _listed(comparison.intervals.T)
    counts = estimates.n.T.round().astype(int).tolist()
    entries = []
    for group, people in enumerate(comparison.people.astype(int).tolist()):
        entry: Entry = {"group": comparison.where(group), "n": people}
        if confusion is not None:
            tp, fp, fn, tn, chosen, passed = confusion.people[group].astype(int).tolist()
            entry["selected"] = tp + fp + chosen
            names = ("tp", "fp", "fn", "tn") if labelled else ("selected", "rejected")
            cells = slice(0, 4) if labelled else slice(4, 6)
            entry["counts"] = dict(zip(names, (tp, fp, fn, tn, chosen, passed)[cells], strict=True))
            if weighted:
                entry["weighted_counts"] = dict(
                    zip(names, confusion.weight[group, cells].tolist(), strict=True)
                )
        rates = entry["rates"] = {}
        for row, (measure, (value, low, high), n) in enumerate(
            zip(measures, figures[group], counts[group], strict=True)
        ):
            rate = rates[measure.name] = {"value": value, "low": low, "high": high, "n": n}
            if value is None:
                rate["reason"] = words.why_undefined(comparison, measure, group)
            elif weighted:
                rate["effective_n"] = finite(estimates.size[row, group])
        entries.append(entry)
    return entries


def criteria(comparison: Comparison, words: Words) -> list[Entry]:
    """Each criterion with its verdict, its gap and the evidence in each of its measures."""
    return [_criterion(comparison, criterion, words) for criterion in comparison.terms.criteria]


def _criterion(comparison: Comparison, criterion: Criterion, words: Words) -> Entry:
    gap, ratio = comparison.widest(criterion)
    return {
        "name": criterion.name,
        "attributes": list(comparison.attributes),
        "verdict": comparison.verdict(criterion).value,
        "gap": gap.to_dict(),
        "ratio": ratio.to_dict(),
        "n": int(comparison.people @ comparison.compared),
        "real": gap.low > 0,
        "people_needed": comparison.people_needed(criterion.measures),
        "evidence": {m.name: _evidence(comparison, m, words) for m in criterion.measures},
    }


def _evidence(comparison: Comparison, measure: Measure, words: Words) -> Entry:
    gap, terms = comparison.gap(measure), comparison.terms
    entry: Entry = {
        "verdict": gap.verdict.value,
        "gap": gap.difference.to_dict(),
        "ratio": gap.ratio.to_dict(),
        "tolerance": terms.tolerance(measure),
        "min_ratio": terms.min_ratio(measure),
        "reason": words.why_unsettled(comparison, measure),
        "lead": None,
    }
    if gap.lead is not None:
        difference, ratio = comparison.lead(measure)
        worse = words.worse_off(comparison, measure)
        entry["lead"] = {
            **{
                side: {
                    "group": comparison.where(group),
                    "value": comparison.figure(measure, group).value,
                    "n": comparison.n(measure, group),
                }
                for side, group in zip(("higher", "lower"), gap.lead, strict=True)
            },
            "difference": difference.to_dict(),
            "ratio": ratio.to_dict(),
            "worse_off": None if worse is None else comparison.where(worse),
            "harm": None if worse is None else measure.harm,
            "finding": words.contrast(comparison, measure, gap.lead),
        }
    return entry


def against_baseline(comparison: Comparison) -> list[Entry]:
    """Each group beside the reference group, or else the largest, in every measure."""
    baseline = comparison.baseline
    others = [group for group in np.flatnonzero(comparison.compared).tolist() if group != baseline]
    if baseline is None or not others:
        return []
    both = _listed(
        np.array(comparison.pairs(others, [baseline] * len(others))).transpose(3, 2, 0, 1)
    )
    sizes = (comparison.estimates.n[:, others].T + comparison.estimates.n[:, baseline]).astype(int)
    return [
        {
            "group": comparison.where(group),
            "against": comparison.where(baseline),
            "rates": {
                measure.name: {
                    "difference": {"value": d[0], "low": d[1], "high": d[2]},
                    "ratio": {"value": r[0], "low": r[1], "high": r[2]},
                    "n": n,
                }
                for measure, (d, r), n in zip(comparison.terms.measures, pairs, ns, strict=True)
            },
        }
        for group, pairs, ns in zip(others, both, sizes.tolist(), strict=True)
    ]


def costs(comparison: Comparison, prices: tuple[float, float]) -> list[Entry]:
    """Each group's expected cost for one person, where it comes from, and its part of the whole."""
    confusion = comparison.confusion
    if confusion is None:
        return []
    known = confusion.weight @ indicator(LABELLED)
    parts = [
        price * confusion.weight @ indicator(cell)
        for price, cell in zip(prices, (FP, FN), strict=True)
    ]
    total = parts[0] + parts[1]
    entries = []
    for group in range(len(comparison.groups)):
        cost = comparison.figure(COST, group)
        figures = {
            "from_false_positives": share(parts[0][group], known[group]),
            "from_false_negatives": share(parts[1][group], known[group]),
            "total": total[group],
            "share_of_cost": share(total[group], total.sum()),
            "share_of_people": share(known[group], known.sum()),
        }
        entries.append(
            {"group": comparison.where(group), "per_person": cost.to_dict()}
            | {
                name: None if math.isnan(cost.value) else finite(float(x))
                for name, x in figures.items()
            }
        )
    return entries
