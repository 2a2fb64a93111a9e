"""The groups of one attribute, or of one intersection, judged on several criteria."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evenhand.measure.arrays import Bools, Floats, share
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import DEFAULT_TOLERANCE, Criterion, Limits, Verdict, tolerance_for
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import UNDEFINED, Contest, Gap, Interval
from evenhand.measure.groups import Group, attributes_title
from evenhand.measure.rates import CALIBRATION_ERROR, Measure

#: How many times another measure's share of the error a main criterion's measure gets.
_MAIN_SHARE = 4


@dataclass(frozen=True, eq=False)
class Terms:
    """What is measured, what is demanded of it, and how strictly."""

    measures: tuple[Measure, ...]
    criteria: tuple[Criterion, ...]
    limits: Limits
    #: How many comparisons share the chance of a false "fail".
    shared_by: int = 1
    #: For a measure that has units, the standard deviation that its default tolerance follows.
    scales: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(measure.percent for criterion in self.criteria for measure in criterion.measures):
            self.limits.for_rates()

    @cached_property
    def rows(self) -> dict[str, int]:
        return {measure.name: row for row, measure in enumerate(self.measures)}

    @cached_property
    def alpha(self) -> Floats:
        """Each measure's part of the chance that anything at all fails by luck."""
        shares: Counter[object] = Counter()
        for criterion in self.criteria:
            shares |= {m.contrast: _MAIN_SHARE if criterion.main else 1 for m in criterion.measures}
        parts = np.array([shares[measure.contrast] or 1 for measure in self.measures])
        return share(parts * (1 - self.limits.confidence), shares.total() * self.shared_by)

    def tolerance(self, measure: Measure) -> float | None:
        limits = self.limits
        if limits.chosen and (limits.tolerance is not None or measure.has_ratio):
            return limits.tolerance
        scale = self.scales.get(measure.name)
        return tolerance_for(scale) if scale else DEFAULT_TOLERANCE

    def min_ratio(self, measure: Measure) -> float | None:
        return self.limits.min_ratio if measure.has_ratio else None

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        """The lowest and the highest that each measure can be, as columns."""
        least = [[0 if m.has_ratio or m is CALIBRATION_ERROR else -np.inf] for m in self.measures]
        return np.array(least), np.array([[1 if m.percent else m.most] for m in self.measures])

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        tolerances = [self.tolerance(measure) for measure in self.measures]
        return (
            np.array([np.inf if tolerance is None else tolerance for tolerance in tolerances]),
            np.array([self.min_ratio(measure) or 0 for measure in self.measures], dtype=float),
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each group's figures, and the gaps between the groups."""

    terms: Terms
    attributes: tuple[str, ...]
    groups: tuple[Group, ...]
    people: Floats
    estimates: Estimates
    #: Which groups take part. A blank group never does.
    compared: Bools
    reference: int | None = None
    confusion: Confusion | None = None
    #: Groups that should take part, and have no figures at all. Then nothing passes.
    absent: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        self.intervals, self.contest.gaps  # noqa: B018 - a result is complete once it is made

    @cached_property
    def contest(self) -> Contest:
        terms = self.terms
        confidence = terms.limits.confidence
        return Contest.of(
            self.estimates, self.compared, self.reference, terms.alpha, confidence, terms.bounds
        )

    @cached_property
    def intervals(self) -> Floats:
        """The value, low and high of each measure for each group."""
        ends = self.estimates.ends(self.terms.limits.confidence)
        least, most = self.terms.extremes
        return np.asarray(ends.clip(np.minimum(least, ends[0]), np.maximum(most, ends[0])) + 0.0)

    @property
    def title(self) -> str:
        return attributes_title(self.attributes)

    @property
    def baseline(self) -> int | None:
        """The group that others are set beside: the reference, or else the largest."""
        if self.reference is not None or not self.compared.any():
            return self.reference
        return int(np.argmax(self.people * self.compared))

    def where(self, group: int) -> dict[str, str | None]:
        return dict(zip(self.attributes, self.groups[group], strict=True))

    def figure(self, measure: Measure, group: int) -> Interval:
        return Interval(*self.intervals[:, self.terms.rows[measure.name], group].tolist())

    def n(self, measure: Measure, group: int) -> int:
        return int(self.estimates.n[self.terms.rows[measure.name], group])

    def undefined(self, measure: Measure) -> list[int]:
        """The compared groups that have no figure."""
        missing = np.isnan(self.estimates.value[self.terms.rows[measure.name]]) & self.compared
        return np.flatnonzero(missing).tolist()

    @cached_property
    def _gaps(self) -> dict[str, Gap]:
        gaps = {}
        for measure, gap in zip(self.terms.measures, self.contest.gaps, strict=True):
            if self.absent and gap.verdict is Verdict.PASS:
                gap = gap._replace(verdict=Verdict.INCONCLUSIVE)
            gaps[measure.name] = gap if measure.has_ratio else gap._replace(ratio=UNDEFINED)
        return gaps

    def gap(self, measure: Measure) -> Gap:
        return self._gaps[measure.name]

    def pairs(self, first: Sequence[int], second: Sequence[int]) -> tuple[Floats, Floats]:
        """first - second and first / second, as (value, low, high) by measures by pairs."""
        measures = self.terms.measures
        rows = np.arange(len(measures))[:, None]
        difference, ratio = self.contest.pairs(
            rows, np.array(first, np.intp), np.array(second, np.intp)
        )
        most = np.array([[measure.most] for measure in measures])
        difference = difference.clip(-most, most)
        return difference, np.where([[measure.has_ratio] for measure in measures], ratio, np.nan)

    @cached_property
    def _leads(self) -> Floats:
        high, low = np.array([gap.lead or (0, 0) for gap in self.contest.gaps]).T
        rows = np.arange(len(high))
        difference, ratio = self.contest.pairs(rows, low, high)
        return np.array([-difference[[0, 2, 1]], ratio]).transpose(2, 0, 1)

    def lead(self, measure: Measure) -> tuple[Interval, Interval]:
        """For the best-supported pair: higher - lower, and lower / higher."""
        difference, ratio = self._leads[self.terms.rows[measure.name]].tolist()
        return Interval(*difference), Interval(*ratio) if measure.has_ratio else UNDEFINED

    def pair_verdicts(self, first: Sequence[int], second: Sequence[int]) -> list[list[Verdict]]:
        """The verdict on each of some pairs, as measures by pairs."""
        (_, low, high), (_, fewest, most) = self.pairs(first, second)
        tolerance, ratio = (bound[:, None] for bound in self.terms.bounds)
        with np.errstate(invalid="ignore"):
            fails = (np.maximum(low, -high) > tolerance) | (most < ratio) | (fewest * ratio > 1)
            by_ratio = (ratio == 0) | ((fewest >= ratio) & (most * ratio <= 1))
        passes = (np.maximum(high, -low) <= tolerance) & by_ratio
        names = np.select([fails, passes], [Verdict.FAIL, Verdict.PASS], Verdict.INCONCLUSIVE)
        return [list(map(Verdict, row)) for row in names.tolist()]

    def verdict(self, criterion: Criterion) -> Verdict:
        return Verdict.worst(self.gap(measure).verdict for measure in criterion.measures)

    def widest(self, criterion: Criterion) -> tuple[Interval, Interval]:
        """The largest difference and the smallest ratio over a criterion's measures."""
        gaps = [self.gap(measure) for measure in criterion.measures]
        differences = [gap.difference for gap in gaps if gap.lead]
        ratios = [gap.ratio for gap in gaps if not math.isnan(gap.ratio.value)]
        return (
            Interval(*map(max, zip(*differences, strict=True))) if differences else UNDEFINED,
            Interval(*map(min, zip(*ratios, strict=True))) if ratios else UNDEFINED,
        )

    @cached_property
    def _growth(self) -> dict[int, tuple[float, Verdict]]:
        judged = {self.terms.rows[m.name] for c in self.terms.criteria for m in c.measures}
        gaps = self.contest.gaps
        open_ = [
            r for r in sorted(judged) if gaps[r].verdict is Verdict.INCONCLUSIVE and gaps[r].lead
        ]
        return self.contest.growth(open_) if open_ else {}

    def people_needed(self, measures: Sequence[Measure]) -> int | None:
        """About how many people in all would settle these measures, if no figure moved.

        None if they are settled already, or if no number would do it.
        """
        verdicts = {self.terms.rows[m.name]: self.gap(m).verdict for m in measures}
        if self.absent or Verdict.worst(verdicts.values()) is not Verdict.INCONCLUSIVE:
            return None
        open_ = [self._growth.get(row) for row, v in verdicts.items() if v is Verdict.INCONCLUSIVE]
        settled = [entry for entry in open_ if entry is not None]
        failing = [factor for factor, verdict in settled if verdict is Verdict.FAIL]
        if not failing and len(settled) < len(open_):
            return None
        people = (min(failing) if failing else max(settled)[0]) * self.people[self.compared].sum()
        step = 10 ** max(math.floor(math.log10(people)) - 1, 0)
        return int(math.ceil(people / step) * step)
