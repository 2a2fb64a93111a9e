"""Algorithmic bias: gaps in the model's decisions that are not already in the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Unpack

import numpy as np

from evenhand.audits.evidence import Evidence, GroupGaps
from evenhand.audits.people import Counted, Options, People
from evenhand.audits.subjects import View
from evenhand.causes import emergent, historical
from evenhand.causes.widening import LINE, Widening, stages
from evenhand.measure.criteria import Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import BASE_RATE, FPR, SELECTION_RATE, TPR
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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DecisionGaps(GroupGaps):
    """Gaps in selection and in errors. Amplification misses these where outcomes are rare."""

    kind: ClassVar[str] = "decision_gaps"
    title: ClassVar[str] = "Gaps in the decisions"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "The decisions differ by group beyond the limits, and the labels do not.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether the model makes a gap of its own.",
        Verdict.PASS: "Differences in selection and in errors are within the limits.",
    }
    caution: ClassVar[str] = "Where the labels differ by group, even a calibrated model has gaps."

    #: By attributes, what else could be behind their gaps.
    excuses: Mapping[tuple[str, ...], str]

    @property
    def findings(self) -> list[Finding]:
        found = []
        for finding, comparison, _ in self.audit.findings:
            excuse = self.excuses.get(comparison.attributes)
            if excuse and finding.verdict is Verdict.FAIL:
                text = f"{finding.text} {excuse}, so the model may not be the source."
                finding = replace(finding, verdict=Verdict.INCONCLUSIVE, text=text)
            found.append(finding)
        return ranked(found)


def decision_gaps(people: People) -> DecisionGaps:
    wanted = (SELECTION_RATE, TPR, FPR)
    audit = people.judge("decisions", wanted, lambda view: view.confusion.rates(wanted))
    changes = emergent.of_people(people).widenings if people.has("period") else ()
    excuses = {w.comparison.attributes: "A gap grew over time" for w in changes if w.grown}
    for labels in historical.of_people(people).audit.comparisons:
        if labels.gap(BASE_RATE).real:
            excuses[labels.attributes] = "The labels differ too"
    return DecisionGaps(audit=audit, excuses=excuses, **people.provenance())
