"""`hiring`: from applicants to impact ratios."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.audits.audit import judge
from evenhand.audits.hiring.impacts import SMALL_SHARE
from evenhand.audits.hiring.result import Hiring
from evenhand.audits.subjects import subjects_for
from evenhand.errors import InputError, listing, quote
from evenhand.measure.counts import Axis, Counts
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.options import listed
from evenhand.tables.names import find_name, fold, spell
from evenhand.tables.request import count_rows
from evenhand.tables.tidy import tidy
from evenhand.tables.unknowns import with_unknowns_blank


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
    unknown: Any = None,
    undecided: str | Sequence[str] = (),
    title: str | None = None,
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
    Refusals to answer count as unknown, and so do the values in `unknown`. People whose decision
    is one of `undecided`, such as "Withdrawn", are left out.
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
    if isinstance(sex, str) and isinstance(race, str) and fold(sex) == fold(race):
        raise InputError(f"--sex and --race both name {quote(sex)}. Give each its own column.")
    if (decision is None) == (score is None):
        raise InputError(
            "Give --decision COL for a tool that selects, or --score COL for one that scores."
        )
    options = {"decision": decision, "score": score, "threshold": threshold, "positive": positive}
    options |= {"groups": attributes, "count": count, "unknown": unknown, "task": "binary"}
    by_median = score is not None and threshold is None
    raw, origin = count_rows(
        data, options, sheet=sheet, decimal=decimal, scores="exact" if by_median else "none"
    )
    raw = with_unknowns_blank(raw, refusals=True)
    raw = _without_undecided(raw, listed(undecided))
    median = None
    if by_median:
        raw, median = _above_median(raw)
    # Each table's caption counts its unknowns, which have no row there.
    ready = tidy(raw, blank_groups_shown=False)
    fewest = SMALL_SHARE * ready.counts.people.sum() * exclude_small
    audit = judge(
        ready, subjects_for(ready, None, None, False)[0], limits, origin, least_people=fewest
    )
    implied = {"groups", "task", *(["threshold"] if by_median else [])}
    shown: dict[str, Any] = dict(zip(attributes, raw.plan.groups, strict=True))
    shown |= {name: given for name, given in audit.options.items() if name not in implied}
    more = {"title": title, "undecided": listed(undecided)}
    shown |= {"exclude_small": exclude_small} | {k: given for k, given in more.items() if given}
    changes: dict[str, Any] = {"options": shown}
    if by_median:
        rule = f"{raw.plan.score} is above the median of {spell(median)}"
        changes["words"] = replace(audit.words, rule=rule)
    if len(attributes) == 1:
        missing = "--race" if "sex" in attributes else "--sex"
        asked = f"The law asks for sex, race and both together. Add {missing} COL."
        changes["notes"] = (*audit.notes, asked)
    details = {"audit_date": audit_date, "data_source": data_source, "in_use_since": in_use_since}
    texts = {key: None if text is None else str(text) for key, text in details.items()}
    return Hiring(**vars(audit) | changes, median=median, details=texts)


def _without_undecided(raw: Counts, named: Sequence[str]) -> Counts:
    if not named:
        return raw
    if raw.plan.decision is None or raw.decision is None:
        raise InputError("--undecided names values of a decision. Give --decision COL with it.")
    held, problem = raw.decision.names, f"{quote(raw.plan.decision)} has no value"
    typed = {fold(held[find_name(value, held, problem)] or "") for value in named}
    left_out = [name for name in held if name and fold(name) in typed]
    names = [None if name in left_out else name for name in held]
    note = f"In {quote(raw.plan.decision)}, {listing(map(quote, left_out))} counted as no decision."
    decision = raw.decision.renamed(names, dict.fromkeys(names))
    return replace(raw, decision=decision, notes=(*raw.notes, note))


def _above_median(raw: Counts) -> tuple[Counts, float | None]:
    scores = np.asarray(raw.score)
    order = np.argsort(scores)[: np.count_nonzero(~np.isnan(scores))]
    reached = np.cumsum(raw.people[order])
    if not len(order) or not reached[-1]:
        return raw, None
    middle = np.searchsorted(reached, [(reached[-1] + 1) // 2, reached[-1] // 2 + 1])
    median = float(scores[order[middle]].mean())
    if median == scores[order[-1]] > scores[order[0]]:
        raise InputError(
            f"Most people have the highest {quote(raw.plan.score)}, {spell(median)}, so nobody is "
            f"above the median.\nAdd --threshold {spell(median)} to compare who reaches it."
        )
    decision = Axis(("false", "true", None), np.where(np.isnan(scores), 2, scores > median))
    return replace(
        raw, plan=replace(raw.plan, threshold=median), decision=decision, score=None
    ), median
