"""Algorithmic bias: how far the model widens the gap that is already in the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Unpack

import numpy as np

from evenhand.audits.evidence import Evidence
from evenhand.audits.people import Counted, Options
from evenhand.audits.subjects import View
from evenhand.causes.widening import LINE, Widening, stages
from evenhand.measure.criteria import Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import BASE_RATE
from evenhand.report.blocks import Block, Finding, Grid, ranked
from evenhand.report.result import as_columns


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Amplification(Evidence):
    """Each group's share of positive labels, beside its share of positive decisions."""

    kind: ClassVar[str] = "amplification"
    title: ClassVar[str] = "Amplification"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "The decisions differ by group more than the labels do, beyond the limit.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether the model widens the labels' gap.",
        Verdict.PASS: "The model widens no gap in the labels by more than the limit.",
    }
    caution: ClassVar[str] = (
        "The labels are taken as the yardstick, fair or not. Any threshold on a score can widen a "
        "gap, even where the score is well calibrated."
    )

    widenings: tuple[Widening, ...]

    @property
    def findings(self) -> list[Finding]:
        return ranked([widening.finding(self.title) for widening in self.widenings])

    def details(self, full: bool) -> list[Block]:
        drawn: list[Block] = [Grid([w.chart(self.kind) for w in self.widenings])] if full else []
        return [*drawn, *(widening.table(full) for widening in self.widenings)]

    def entries(self) -> dict[str, Any]:
        return {"gaps": [widening.to_dict() for widening in self.widenings]}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        return as_columns(LINE, [line for widening in self.widenings for line in widening.lines()])


def amplification(
    data: Any = None,
    *,
    groups: Any,
    label: Any,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    count: Any = None,
    **options: Unpack[Options],
) -> Amplification:
    """Set the gap in decisions beside the gap in labels.

    Other arguments, and the `Options`, are as in `audit`.

    >>> group = ["a"] * 500 + ["b"] * 500
    >>> repaid = [1] * 300 + [0] * 200 + [1] * 250 + [0] * 250
    >>> approved = [1] * 350 + [0] * 150 + [1] * 150 + [0] * 350
    >>> result = amplification(groups=group, label=repaid, decision=approved)
    >>> round(result.to_dict()["gaps"][0]["lead"]["added"]["value"], 2)
    0.3
    """
    return of_people(Counted.count(locals()))


def of_people(people: Counted) -> Amplification:
    people.need("groups", "label", "decision")
    label = people.values("label")
    # Each person is their own control, which makes the change more precise than either gap.
    change = people.values("decision") - label

    def estimate(view: View) -> Estimates:
        before = view.confusion.rates([BASE_RATE])
        rest = [
            people.mean(view.grouping, label + change, True),
            people.mean(view.grouping, change, False),
        ]
        # Outcomes known only for the selected say nothing of the gap.
        rest = [
            replace(part, value=np.where(np.isnan(before.value), np.nan, part.value))
            for part in rest
        ]
        return Estimates.stack([before, *rest])

    measures = stages("positive_rate", "the labels", "the decisions")
    audit = people.judge("amplification", measures, estimate)
    return Amplification(
        widenings=tuple(
            Widening(c, tuple(measures), "positive_rate", "positive rate")
            for c in audit.comparisons
        ),
        **people.provenance(),
    )
