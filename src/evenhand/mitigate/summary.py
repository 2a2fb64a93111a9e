"""A mitigator's account of its own work: before and after, the target, and the price."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.audits import documents
from evenhand.audits.words import Words
from evenhand.measure import rates
from evenhand.measure.arrays import finite
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Criterion, Limits, Verdict
from evenhand.measure.groups import group_title
from evenhand.measure.rates import EVERYONE, Measure
from evenhand.mitigate import displays
from evenhand.mitigate.base import Training
from evenhand.report import figures
from evenhand.report.blocks import Report, Section
from evenhand.report.result import Result
from evenhand.tables.sample import Grouper

#: Giving the rarer answer this much less often than the outcome occurs is hardly deciding at all.
_NEARLY_CONSTANT = 0.1
#: A plain model that beats a constant answer by this much has learned something worth keeping.
_CLEARLY_BETTER = 0.02
#: A rate that rests on fewer people is mostly noise.
FEWEST_PEOPLE = 30
_ROUNDING = 1e-7


def comparison_of(
    confusion: Confusion, grouper: Grouper, criterion: Criterion, limits: Limits
) -> Comparison:
    """Every rate of some decisions, judged on one criterion."""
    return Comparison(
        Terms(rates.RATES, (criterion,), limits),
        grouper.columns,
        grouper.groups,
        confusion.count(EVERYONE).round(),
        confusion.rates(rates.RATES),
        grouper.compared,
        confusion=confusion,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary(Result):
    """What a mitigator changed. Both comparisons have one criterion, and the same groups."""

    kind: ClassVar[str] = "mitigation"
    method: str
    before: Comparison
    after: Comparison
    #: Which rows the figures describe, such as "the fitting rows" or "rows held out of training".
    rows: str
    punitive: bool = False
    #: Why this is no success even if the limits are met, such as a rule that is nearly constant.
    objection: str | None = None
    #: What a success comes with that nobody should overlook. It joins the headline.
    warning: str | None = None
    #: Whether the rows are new to the method, so that they can be judged as an audit would.
    held_out: bool = False
    #: What is particular to the method: entries for the JSON, and the same in sentences and blocks.
    details: Mapping[str, Any] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    sections: Sequence[Section] = ()

    @classmethod
    def of(
        cls,
        people: Training,
        before: NDArray[Any],
        after: NDArray[Any],
        criterion: Criterion,
        limits: Limits,
        **facts: Any,
    ) -> Self:
        """Set two models side by side, given each row's chance of being selected by each."""
        was, now = people.confusion(before), people.confusion(after)
        facts.setdefault("origin", people.X.origin)
        return cls(
            before=comparison_of(was, people.grouper, criterion, limits),
            after=comparison_of(now, people.grouper, criterion, limits),
            objection=_objection(was, now),
            **facts,
        )

    @property
    def criterion(self) -> Criterion:
        """What the fix is judged on."""
        return self.after.terms.criteria[0]

    @property
    def within_limits(self) -> bool:
        """Whether the gaps, as measured on these rows, meet the limits."""
        terms = self.after.terms
        for measure in self.criterion.measures:
            gap, tolerance = self.after.gap(measure), terms.tolerance(measure)
            if gap.lead is None or self.after.undefined(measure):
                return False
            too_far = tolerance is not None and gap.difference.value > tolerance + _ROUNDING
            if too_far or gap.ratio.value < (terms.min_ratio(measure) or 0) - _ROUNDING:
                return False
        return True

    @property
    def met(self) -> bool:
        """Whether the gaps on these very rows meet the limits, in a result that is fit to use."""
        return self.within_limits and self.objection is None

    @property
    def verdict(self) -> Verdict:
        """On new rows, an audit's verdict, which allows for chance. On the fitting rows, `met`."""
        if self.held_out and not self.objection:
            return self.after.verdict(self.criterion)
        return Verdict.PASS if self.met else Verdict.FAIL

    @property
    def levels_down(self) -> bool:
        """Whether accuracy fell, and every group is clearly worse off in one same measure."""
        losses = Counter(
            m
            for g, m, change in self.worse_off()
            if self.after.compared[g] and abs(change) > _CLEARLY_BETTER
        )
        before, after = self.accuracy
        return after < before and int(self.after.compared.sum()) in losses.values()

    @property
    def accuracy(self) -> tuple[float, float]:
        """Everyone's accuracy before and after. NaN where the method makes no decisions."""
        return _overall_accuracy(self.before), _overall_accuracy(self.after)

    def worse_off(self) -> list[tuple[int, Measure, float]]:
        """Each group that lost in a measure of the criterion, with the change; largest first."""
        losses = []
        measures = list(self.criterion.measures)
        if (
            all(m.harm != "allocation" for m in measures)
            and rates.SELECTION_RATE.name in self.after.terms.rows
        ):
            # The criterion alone would not show who loses places.
            measures.insert(0, rates.SELECTION_RATE)
        for measure in measures:
            higher_is_worse = measure.higher_is_worse(self.punitive)
            row = self.after.terms.rows[measure.name]
            changes = self.after.estimates.value[row] - self.before.estimates.value[row]
            losses += [
                (group, measure, change)
                for group, change in enumerate(changes.tolist())
                if higher_is_worse is not None and (change if higher_is_worse else -change) > 1e-4
            ]
        return sorted(losses, key=lambda loss: -abs(loss[2]))

    def content(self) -> dict[str, Any]:
        words = Words(self.punitive)

        def stage(comparison: Comparison, accuracy: float) -> dict[str, Any]:
            gap, ratio = comparison.widest(self.criterion)
            groups = documents.groups(comparison, words, labelled=True, weighted=False)
            return {
                "accuracy": finite(accuracy),
                "gap": gap.to_dict(),
                "ratio": ratio.to_dict(),
                "groups": [
                    {key: entry[key] for key in ("group", "n", "rates")} for entry in groups
                ],
            }

        before, after = self.accuracy
        limits = self.after.terms.limits
        return {
            "method": self.method,
            "criterion": self.criterion.name,
            "tolerance": limits.tolerance,
            "min_ratio": limits.min_ratio,
            "met": self.met,
            "verdict": self.verdict.value,
            "objection": self.objection,
            "warning": self.warning,
            "measured_on": self.rows,
            "accuracy_given_up": finite(before - after),
            "worse_off": [
                {"group": self.after.where(group), "rate": measure.name, "change": change}
                for group, measure, change in self.worse_off()
            ],
            "before": stage(self.before, before),
            "after": stage(self.after, after),
            **self.details,
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        names = [measure.name for measure in self.after.terms.measures]
        groups = self.after.groups
        return {
            "group": [group_title(group) for group in groups for _ in names],
            "rate": names * len(groups),
            "before": self.before.estimates.value.T.ravel().tolist(),
            "after": self.after.estimates.value.T.ravel().tolist(),
            "n": self.after.estimates.n.T.ravel().round().astype(int).tolist(),
        }

    @property
    def headline(self) -> str:
        """What became of the gap, in a sentence."""
        criterion, is_share = self.criterion, self.criterion.measures[0].percent
        before, after = (c.widest(criterion)[0] for c in (self.before, self.after))
        if self.objection or math.isnan(after.value):
            return self.objection or f"There are no two groups to compare on {criterion.words}."
        was, now = (figures.distance(gap.value, is_share) for gap in (before, after))
        change = f"stayed at {now}" if was == now else f"went from {was} to {now}"
        outcome = ", and is within the limits" if self.within_limits else ", and misses the limits"
        if self.verdict is Verdict.INCONCLUSIVE:
            span = figures.span(after, is_share)
            outcome = f" (interval {span}). These rows cannot settle whether it meets the limits"
        said = f"The gap in {criterion.words} {change}{outcome}."
        sound = [self._sound_gap(comparison) for comparison in (self.before, self.after)]
        if max(before.value - sound[0], after.value - sound[1]) > _CLEARLY_BETTER and is_share:
            was, now = (figures.distance(gap, True) for gap in sound)
            said += f" Without rates of under {FEWEST_PEOPLE} people, it went from {was} to {now}."
        return f"{said} {self.warning or ''}".strip()

    def _sound_gap(self, comparison: Comparison) -> float:
        """The gap among rates that rest on enough people. NaN if no two do."""
        rows = [comparison.terms.rows[measure.name] for measure in self.criterion.measures]
        value, n = comparison.estimates.value[rows], comparison.estimates.n[rows]
        sound = comparison.compared & (n >= FEWEST_PEOPLE) & ~np.isnan(value)
        gaps = [np.ptp(rate[own]) for rate, own in zip(value, sound, strict=True) if own.sum() > 1]
        return float(max(gaps, default=math.nan))

    def describe(self, full: bool) -> Report:
        return displays.report(self, full)


def _overall_accuracy(comparison: Comparison) -> float:
    row = comparison.terms.rows.get(rates.ACCURACY.name)
    if row is None:
        return math.nan
    confusion = comparison.confusion
    size = comparison.estimates.n[row] if confusion is None else confusion.weight[:, :4].sum(axis=1)
    return float(np.nansum(comparison.estimates.value[row] * size) / size.sum())


def _objection(before: Confusion, after: Confusion) -> str | None:
    """Any limit can be met by ignoring the people, which is no fix."""
    (was, *_), (now, selected, positive) = (
        confusion.pooled()
        .rates([rates.ACCURACY, rates.SELECTION_RATE, rates.BASE_RATE])
        .value[:, 0]
        for confusion in (before, after)
    )
    if selected < _NEARLY_CONSTANT * positive or 1 - selected < _NEARLY_CONSTANT * (1 - positive):
        return (
            f"The model gives nearly everyone the same answer: it selects "
            f"{figures.percent(selected)}, where {figures.percent(positive)} are positive."
        )
    constant = max(positive, 1 - positive)
    if now <= constant < was - _CLEARLY_BETTER:
        return (
            f"The model is right for {figures.percent(now)} of people, and giving everyone the "
            f"same answer would be right for {figures.percent(constant)}."
        )
    return None
