"""A ratio that should stay near 1, and does harm in one direction only."""

from dataclasses import dataclass
from typing import Any

from evenhand.audits.contrasts import Standard
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.report import figures


@dataclass(frozen=True)
class LimitedRatio:
    """The interval of `ratio` allows for the result's other questions."""

    ratio: Interval
    #: Whether the harm lies above 1, or below.
    upward: bool
    standard: Standard

    @property
    def limit(self) -> float:
        """The ratio beyond which it fails."""
        tolerance, min_ratio = self.standard.limits.tolerance, self.standard.limits.min_ratio
        room = float("inf") if tolerance is None else tolerance
        if self.upward:
            return min(1 + room, 1 / min_ratio if min_ratio else float("inf"))
        return max(1 - room, min_ratio or 0)

    @property
    def real(self) -> bool:
        return self.ratio.low > 1 if self.upward else self.ratio.high < 1

    @property
    def verdict(self) -> Verdict:
        if self.ratio.low > self.limit:
            return Verdict.FAIL if self.upward else Verdict.PASS
        if self.ratio.high < self.limit:
            return Verdict.PASS if self.upward else Verdict.FAIL
        return Verdict.INCONCLUSIVE

    @property
    def aside(self) -> str:
        ratio, limit = figures.number(self.ratio.value), figures.number(self.limit)
        chance = "" if self.real or self.verdict is Verdict.PASS else " This could be chance."
        span = figures.span(self.ratio, is_share=False)
        return f"The ratio is {ratio} (interval {span}), and the limit is {limit}.{chance}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.value,
            "ratio": self.ratio.to_dict(),
            "limit": self.limit,
            "real": self.real,
            "harm": "representation",
        }
