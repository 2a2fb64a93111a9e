"""Whether a gap is wider at a later stage than at an earlier one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evenhand.audits import displays
from evenhand.audits.words import group_name
from evenhand.measure.comparison import Comparison
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.rates import Higher, Measure
from evenhand.report import charts, figures
from evenhand.report.blocks import Chart, Finding, Row, Table

_MOST_GROUPS = 300


def stages(name: str, before: str, after: str) -> list[Measure]:
    """The three measures of a `Widening`, given the titles of the first two."""
    titles = {"before": before, "after": after, "change": "change"}
    return [
        Measure(f"{name}_{stage}", title, Higher.NEITHER, percent=True, has_ratio=False)
        for stage, title in titles.items()
    ]


class Lead(NamedTuple):
    """The pair whose gap most surely grew. The first is the higher at the later stage."""

    pair: tuple[int, int]
    before: Interval
    after: Interval
    #: How much of the later gap was not there before.
    added: Interval
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class Widening:
    """One rate of each group at two stages."""

    comparison: Comparison
    #: What `stages` gave: the rate before, the rate after, and the change.
    measures: tuple[Measure, ...]
    #: The name of the rate, and a phrase for it.
    name: str
    subject: str

    @cached_property
    def lead(self) -> Lead | None:
        c = self.comparison
        largest = np.argsort(-c.people, kind="stable")
        groups = largest[c.compared[largest]][:_MOST_GROUPS]
        first, second = (side.ravel() for side in np.meshgrid(groups, groups))
        counted = (first != second) & (
            c.reference is None or (first == c.reference) | (second == c.reference)
        )
        first, second = first[counted], second[counted]
        rows = np.array([[c.terms.rows[measure.name]] for measure in self.measures])
        before, after, change = c.contest.pairs(rows, first, second)[0].swapaxes(0, 1)
        # A gap that shrinks changes too. It has added no more than there is of it afterwards.
        added = np.minimum(after, change)
        if np.isnan(added[0]).all():
            return None
        at = int(np.nanargmax(added[1]))
        tolerance = c.terms.tolerance(self.measures[-1]) or 0
        within = (added[2] <= tolerance).all() and len(groups) == c.compared.sum()
        within &= not c.absent
        verdict = Verdict.PASS if within else Verdict.INCONCLUSIVE
        verdict = Verdict.FAIL if added[1, at] > tolerance else verdict
        was, now, more = (Interval(*figure[:, at].tolist()) for figure in (before, after, added))
        return Lead((int(first[at]), int(second[at])), was, now, more, verdict)

    @property
    def grown(self) -> bool:
        """Whether some gap is shown to have grown at all."""
        return self.lead is not None and self.lead.added.low > 0

    def finding(self, label: str) -> Finding:
        lead, label = self.lead, f"{label}, by {self.comparison.title}"
        if lead is None:
            text = f"No two groups have a {self.subject} at both stages to compare."
            return Finding(Verdict.INCONCLUSIVE, label, text)
        if not self.grown:
            text = f"No gap in the {self.subject} grew by more than the limit."
            if lead.verdict is Verdict.INCONCLUSIVE:
                text = f"No gap in the {self.subject} is shown to grow, but it is not ruled out."
            return Finding(lead.verdict, label, text)
        high, low = (group_name(self.comparison, group) for group in lead.pair)
        was = figures.distance(abs(lead.before.value), True) + " below" * (lead.before.value < 0)
        text = (
            f"The {self.subject} of the {high} group is {figures.distance(lead.after.value, True)} "
            f"above that of the {low} group in {self.measures[1].title}, against {was} in "
            f"{self.measures[0].title}."
        )
        if lead.verdict is not Verdict.FAIL:
            text += " The growth is real, but not shown to exceed the limit."
        aside = (
            f"The gap grew by {figures.distance(lead.added.value, True)} "
            f"(interval {figures.span(lead.added, True)})."
        )
        return Finding(lead.verdict, label, text, aside)

    def table(self, full: bool) -> Table:
        c = self.comparison
        rows: list[Row] = [
            [group_name(c, group, bare=True)]
            + [figures.cell(c.figure(measure, group), True, not full) for measure in self.measures]
            for group in displays.shown_groups(c, 40 if full else 12)
        ]
        header = [c.title, *(figures.sentence_case(measure.title) for measure in self.measures)]
        return Table(header, rows, f"{figures.sentence_case(self.subject)}, in percent.")

    def chart(self, name: str) -> Chart:
        c = self.comparison
        panels = {
            figures.sentence_case(measure.title): [
                charts.Dot(
                    group_name(c, group), c.figure(measure, group), "plain" if later else "faint"
                )
                for group in displays.shown_groups(c, 12)
            ]
            for later, measure in enumerate(self.measures[:2])
        }
        title = f"{figures.sentence_case(self.subject)}, by {c.title}"
        return charts.dots("_".join([name, self.name, *c.attributes]), title, panels, True)

    def lines(self) -> list[tuple[Any, ...]]:
        """Rows under the titles `LINE`."""
        c = self.comparison
        return [
            (c.title, group_name(c, g, bare=True), self.name, stage, *c.figure(m, g), c.n(m, g))
            for g in range(len(c.groups))
            for stage, m in zip(("before", "after", "change"), self.measures, strict=True)
        ]

    def to_dict(self) -> dict[str, Any]:
        c, lead = self.comparison, self.lead
        return {
            "attributes": list(c.attributes),
            "rate": self.name,
            "verdict": (lead.verdict if lead else Verdict.INCONCLUSIVE).value,
            "lead": lead
            and {
                "higher": c.where(lead.pair[0]),
                "lower": c.where(lead.pair[1]),
                "gap_before": lead.before.to_dict(),
                "gap_after": lead.after.to_dict(),
                "added": lead.added.to_dict(),
            },
            "groups": [
                {"group": c.where(group)}
                | {
                    stage: c.figure(measure, group).to_dict() | {"n": c.n(measure, group)}
                    for stage, measure in zip(
                        ("before", "after", "change"), self.measures, strict=True
                    )
                }
                for group in range(len(c.groups))
            ],
        }


LINE = ("attribute", "group", "rate", "stage", "value", "low", "high", "n")
