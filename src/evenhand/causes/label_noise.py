"""Measurement bias: how many wrong labels it would take to overturn a finding."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from evenhand.audits.displays import column_title
from evenhand.audits.evidence import Evidence
from evenhand.audits.people import Counted, Options
from evenhand.audits.words import Words, group_name
from evenhand.errors import plural
from evenhand.measure import rates
from evenhand.measure.arrays import Floats
from evenhand.measure.comparison import Comparison
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Interval
from evenhand.measure.pairs import Reach
from evenhand.measure.rates import FN, FP, LABELLED, TN, TP, Cell, Rate, indicator
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Finding, Table
from evenhand.report.result import as_columns

_RATES = (rates.TPR, rates.FPR, rates.PPV, rates.BASE_RATE)
#: Where a person really belongs, if their label is wrong.
_CORRECTED = {TP: FP, FP: TP, FN: TN, TN: FN}


class Errors(NamedTuple):
    """Wrong labels, all in one cell of one group."""

    labels: int
    #: As a share of the group's labels.
    share: float
    group: str
    #: "tp", "fp", "fn" or "tn", as the people are recorded now.
    cell: str


class Tipping(NamedTuple):
    """A gap that is beyond the limits, and the fewest wrong labels that would undo it."""

    attribute: str
    rate: Rate
    higher: str
    lower: str
    gap: float
    #: After these the pair no longer fails, and after these it has no gap. None if none would do.
    to_overturn: Errors | None
    to_erase: Errors | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelSensitivity(Evidence):
    """How far each failing gap rests on the labels being right."""

    kind: ClassVar[str] = "label_sensitivity"
    title: ClassVar[str] = "Sensitivity to wrong labels"
    caution: ClassVar[str] = (
        "This is the worst case, with every error in one group and of one kind. It does not say "
        "that any label is wrong."
    )

    #: The most fragile first.
    tippings: tuple[Tipping, ...]
    words: Words

    @property
    def headline(self) -> str:
        if not self.tippings:
            return (
                "No gap that rests on the labels is beyond the limits, so none can be overturned."
            )
        if (errors := self.tippings[0].to_overturn) is None:
            return "No one kind of wrong label could overturn these findings."
        return f"{plural(errors.labels, 'wrong label')} could overturn the most fragile finding."

    @property
    def findings(self) -> list[Finding]:
        return [self._finding(t, t.to_overturn) for t in self.tippings if t.to_overturn]

    def _finding(self, tipping: Tipping, errors: Errors) -> Finding:
        words = self.words
        recorded = words.outcomes[errors.cell in ("tp", "fn")]
        who = f"recorded with {words.label} = {recorded}"
        if words.rule and tipping.rate is not rates.BASE_RATE:
            who = f"{'not ' * (errors.cell in ('fn', 'tn'))}{words.verb} and {who}"
        text = (
            f"The gap of {figures.distance(tipping.gap, True)} between {tipping.higher} and "
            f"{tipping.lower} would no longer fail if the label were wrong for "
            f"{plural(errors.labels, 'person', 'people')} in the {errors.group} group "
            f"({figures.percent(errors.share)} of it), all {who}."
        )
        erase = tipping.to_erase
        aside = f"It would take {erase.labels:,} to erase the gap." if erase else ""
        return Finding(
            None,
            f"{figures.sentence_case(tipping.rate.title)}, by {tipping.attribute}",
            text,
            aside,
        )

    def details(self, full: bool) -> list[Block]:
        rows = [
            [t.rate.title, f"{t.higher} and {t.lower}", figures.points(t.gap)]
            + [f"{errors.labels:,}" if errors else figures.DASH for errors in t[-2:]]
            for t in self.tippings
        ]
        header = ["Rate", "Groups", "Gap", "To overturn", "To erase"]
        table = Table(header, rows, "Gaps in percentage points, and numbers of wrong labels.", 2)
        dots = [
            charts.Dot(
                f"{column_title(t.rate, Words(), False)}, {t.attribute}",
                Interval(*[errors.share] * 3),
            )
            for t in self.tippings
            if (errors := t.to_overturn)
        ]
        title = "Share of a group's labels that would have to be wrong"
        return (
            [table, charts.dots(self.kind, title, {"": dots}, True)]
            if dots
            else [table] * bool(rows)
        )

    def entries(self) -> dict[str, Any]:
        listed = [
            t._asdict()
            | {"rate": t.rate.name}
            | {
                key: errors and errors._asdict()
                for key, errors in zip(t._fields[-2:], t[-2:], strict=True)
            }
            for t in self.tippings
        ]
        return {"gaps": listed}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [
            (t.attribute, t.rate.name, t.higher, t.lower, t.gap, *(e and e.labels for e in t[-2:]))
            for t in self.tippings
        ]
        return as_columns(Tipping._fields, rows)


def label_sensitivity(
    data: Any = None,
    *,
    groups: Any,
    label: Any,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    count: Any = None,
    **options: Unpack[Options],
) -> LabelSensitivity:
    """For each failing gap that rests on the labels, find how many wrong ones would undo it.

    Other arguments, and the `Options`, are as in `audit`.

    >>> result = label_sensitivity(groups=["a"] * 100 + ["b"] * 100, label=[1] * 160 + [0] * 40)
    >>> result.tippings[0].to_erase.labels
    40
    """
    return of_people(Counted.count(locals()))


def of_people(people: Counted) -> LabelSensitivity:
    people.need("groups", "label")
    wanted = _RATES if people.has("decision") else _RATES[-1:]
    audit = people.judge("labels", wanted, lambda view: view.confusion.rates(wanted))
    found = []
    for comparison in audit.comparisons:
        confusion = Confusion.of(people.counts, people.counts.grouped(comparison.attributes))
        for rate in wanted:
            gap = comparison.gap(rate)
            if gap.verdict is Verdict.FAIL and gap.lead:
                found.append(_tipping(comparison, confusion, rate, gap.lead))
    found.sort(key=lambda tipping: tipping.to_overturn.labels if tipping.to_overturn else np.inf)
    return LabelSensitivity(tippings=tuple(found), words=people.words, **people.provenance())


def _tipping(c: Comparison, confusion: Confusion, rate: Rate, pair: tuple[int, int]) -> Tipping:
    row = c.terms.rows[rate.name]
    tolerance, min_ratio = (bound[row] for bound in c.terms.bounds)
    tail = c.contest.near_tail[row : row + 1]
    both = confusion.take(pair)
    names = [group_name(c, group) for group in pair]

    def fails(estimates: Estimates) -> bool:
        reach = Reach(estimates.value, *estimates.margins(tail, exact=True))
        difference, ratio = reach.floors((0, 0), (0, 1))
        return bool(difference > tolerance or (min_ratio and ratio > 1 / min_ratio))

    def fewest(holds: Callable[[Estimates], bool]) -> Errors | None:
        found = []
        for side, cell in product(range(2), _CORRECTED):
            there = int(both.count(cell)[side])

            def undone(count: int, side: int = side, cell: Cell = cell) -> bool:
                estimates = _corrected(both, side, cell, count).rates([rate])
                return bool(np.isnan(estimates.value).any()) or not holds(estimates)

            count = bisect_left(range(there + 1), True, key=undone)
            if count <= there:
                part = count / both.count(LABELLED)[side]
                found.append(Errors(count, float(part), names[side], str(cell.name).lower()))
        return min(found, default=None)

    def differs(estimates: Estimates) -> bool:
        return bool(estimates.value[0, 0] > estimates.value[0, 1] + 1e-12)

    gap = c.lead(rate)[0].value
    return Tipping(c.title, rate, names[0], names[1], gap, fewest(fails), fewest(differs))


def _corrected(confusion: Confusion, side: int, cell: Cell, count: int) -> Confusion:
    """The table, had `count` people of one group's cell, of average weight, the other label."""
    part = count / max(confusion.count(cell)[side], 1)

    def moved(table: Floats) -> Floats:
        table = table.copy()
        amount = part * table[side] @ indicator(cell)
        table[side] += amount * (indicator(_CORRECTED[cell]) - indicator(cell))
        return np.maximum(table, 0)

    return confusion.map(moved)
