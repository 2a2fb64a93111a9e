"""Emergent bias: gaps that opened, and people who changed, between two periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Unpack

import numpy as np

from evenhand.audits.evidence import Evidence
from evenhand.audits.people import Options, People
from evenhand.audits.subjects import View
from evenhand.causes import periods
from evenhand.causes.mix import Mix, mixes
from evenhand.causes.population import Census
from evenhand.causes.widening import LINE, Widening, stages
from evenhand.errors import listing, plural, quote
from evenhand.measure import rates
from evenhand.measure.arrays import share
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import Rate
from evenhand.report.blocks import Block, Finding, Grid, ranked
from evenhand.report.result import as_columns
from evenhand.tables.axes import axis_of

#: Each rate, and the roles that it needs.
_RATES = {
    rates.SELECTION_RATE: ("decision",),
    rates.TPR: ("decision", "label"),
    rates.FPR: ("decision", "label"),
    rates.BASE_RATE: ("label",),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Drift(Evidence):
    """Each group's share and rates in an earlier period and a later one."""

    kind: ClassVar[str] = "drift"
    title: ClassVar[str] = "Change over time"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "A gap grew, or the mix of groups changed, beyond the limits.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether gaps or the mix of groups changed.",
        Verdict.PASS: "The gaps and the mix of groups stayed within the limits.",
    }
    caution: ClassVar[str] = (
        "This shows what changed, and not why: the people, the world, the model or its use."
    )

    periods: tuple[str, str]
    widenings: tuple[Widening, ...]
    mixes: tuple[Mix, ...]

    @property
    def findings(self) -> list[Finding]:
        # The rates in which nothing is shown share one sentence for each attribute and verdict.
        alike: dict[object, list[Widening]] = {}
        for w in self.widenings:
            key = w if w.grown else (w.comparison, w.lead and w.lead.verdict)
            alike.setdefault(key, []).append(w)
        gaps = [
            replace(some[0], subject=listing((w.subject for w in some), "or")).finding(self.title)
            for some in alike.values()
        ]
        return ranked(gaps + [mix.finding("Change in who is seen") for mix in self.mixes])

    def details(self, full: bool) -> list[Block]:
        grown = [w for w in self.widenings if w.grown]
        shown = (grown or list(self.widenings[:1]))[: 4 if full else 1]
        blocks: list[Block] = [Grid([w.chart(self.kind) for w in shown])] if full and shown else []
        blocks += [widening.table(full) for widening in shown]
        changed = [mix for mix in self.mixes if Verdict.FAIL in mix.verdicts or not shown]
        return blocks + [block for mix in changed for block in mix.blocks(self.kind, full)]

    def entries(self) -> dict[str, Any]:
        return {
            "periods": list(self.periods),
            "gaps": [widening.to_dict() for widening in self.widenings],
            "shares": [mix.to_dict() for mix in self.mixes],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        shares = [
            (mix.title, mix.name(group), "share", stage, *mix.figure(group, side), None)
            for mix in self.mixes
            for group in mix.order
            for stage, side in (("before", 1), ("after", 0))
        ]
        return as_columns(LINE, [line for w in self.widenings for line in w.lines()] + shares)


def drift(
    data: Any,
    *,
    groups: Any,
    period: str,
    since: Any = None,
    date_order: str | None = None,
    label: Any = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    **options: Unpack[Options],
) -> Drift:
    """Compare two periods: the mix of groups, and every gap that the columns allow.

    Args:
        period: A column of dates, numbers or two names.
        since: Where the later period starts. By default the rows are divided evenly.
        date_order: "day-first" or "month-first", if the dates could be either.

    Other arguments, and the `Options`, are as in `audit`.

    >>> hires = {"sex": ["f", "m"] * 400, "year": [2024] * 400 + [2025] * 400}
    >>> hires["hired"] = [1, 1, 0, 0] * 100 + [0, 1, 0, 0] * 100
    >>> result = drift(hires, groups="sex", period="year", decision="hired")
    >>> print(result.verdict, result.periods)
    fail ('2024', '2025')
    """
    return of_people(People.read(locals()))


def of_people(everyone: People) -> Drift:
    everyone.need("groups", "period", *filter(everyone.has, ("label", "decision")))
    column = everyone.rows.roles["period"]
    since, order = map(everyone.given.get, ("since", "date_order"))
    times, since = periods.as_dates(everyone.sample.series(column), since, order)
    period, names = periods.split(axis_of(times), column, since)
    people, (period,) = everyone.counted_by(period)
    earlier, later = period == 0, period == 1
    wanted = [rate for rate, roles in _RATES.items() if all(map(people.has, roles))]
    measures = {rate: stages(rate.name, *names) for rate in wanted}

    def estimate(view: View) -> Estimates:
        index = view.grouping.index
        tables = [
            Confusion.of(view.counts.take(rows), replace(view.grouping, index=index[rows]))
            for rows in (earlier, later)
        ]
        return Estimates.stack([_both(rate, *tables) for rate in wanted])

    widenings = []
    if wanted:
        audit = people.judge("drift", [m for three in measures.values() for m in three], estimate)
        widenings = [
            Widening(comparison, tuple(three), rate.name, rate.title)
            for comparison in audit.comparisons
            for rate, three in measures.items()
        ]
    after, before = (
        [
            Census.of(people.counts, attributes, rows)
            for attributes in people.counts.plan.attribute_sets
        ]
        for rows in (later, earlier)
    )
    undated = people.counts.rows[np.isnan(period)].sum()
    note = f"Left out of the periods for a blank {quote(column)}: {plural(undated, 'row')}."
    return Drift(
        periods=names,
        widenings=tuple(widenings),
        mixes=mixes(after, before, (f"people in {names[1]}", f"people in {names[0]}"), people),
        **people.provenance(*[note] * bool(undated)),
    )


def _both(rate: Rate, earlier: Confusion, later: Confusion) -> Estimates:
    """A rate in each period, and its change."""
    before, after = earlier.rates([rate]), later.rates([rate])
    # Agresti and Caffo's variance, which stays honest at rates near 0 and 1.
    shrunk = [(part.value * part.size + 1) / (part.size + 2) for part in (before, after)]
    variance = sum(
        share(p * (1 - p), part.size) for p, part in zip(shrunk, (before, after), strict=True)
    )
    size = before.size + after.size
    change = Estimates(
        after.value - before.value, before.n + after.n, size, np.sqrt(variance * size)
    )
    return Estimates.stack([before, after, change])
