"""Whether two groups have moved further apart than they were in a saved result."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from evenhand import storage
from evenhand.errors import InputError
from evenhand.measure.comparison import Comparison
from evenhand.measure.gaps import Interval
from evenhand.measure.rates import Measure
from evenhand.report.result import FORMAT
from evenhand.tables.names import fold

#: Only the largest groups are paired, which bounds the work.
_MOST_GROUPS = 500

Key = frozenset[tuple[str, str]]


class Change(NamedTuple):
    """The pair of groups whose difference has most surely grown."""

    comparison: Comparison
    measure: Measure
    pair: tuple[int, int]
    before: float
    now: float
    growth: Interval
    regressed: bool
    #: The groups that the baseline has no figure for.
    new_groups: list[int]


def _key(group: dict[str, str | None]) -> Key:
    return frozenset((fold(column), fold(name or "")) for column, name in group.items())


class Baseline(NamedTuple):
    """An earlier result's figures by group, with their standard errors."""

    name: str
    figures: dict[str, dict[Key, tuple[float, float]]]

    @classmethod
    def of(cls, saved: Any) -> "Baseline":
        """Read a result, its `to_dict()`, or the file that `--json` was saved to."""
        name = "The baseline"
        if hasattr(saved, "to_dict"):
            saved = saved.to_dict()
        elif not isinstance(saved, dict):
            name, saved = str(saved), storage.read_document(saved, "audit", FORMAT, "check")
        figures: dict[str, dict[Key, tuple[float, float]]] = {}
        try:
            z = NormalDist().inv_cdf((1 + saved["options"]["confidence"]) / 2)
            for entry in saved["groups"]:
                for rate, found in entry["rates"].items():
                    value, low, high = found["value"], found["low"], found["high"]
                    known = figures.setdefault(rate, {})
                    if None not in (value, low, high):
                        known[_key(entry["group"])] = value, max(value - low, high - value) / z
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{name} is not a whole audit result ({error!r}). Save it again with --json."
            ) from error
        return cls(name, figures)

    def change(
        self, comparison: Comparison, measure: Measure, allowed: float, tests: int
    ) -> Change:
        """Compare one measure, as one of `tests` that share the allowance for error."""
        known, confidence = self.figures.get(measure.name, {}), comparison.terms.limits.confidence
        value, low, high = comparison.intervals[:, comparison.terms.rows[measure.name]]
        usable = np.flatnonzero(comparison.compared & np.isfinite(high - low))
        largest = usable[np.argsort(-comparison.people[usable])][:_MOST_GROUPS].tolist()
        groups = [group for group in largest if _key(comparison.where(group)) in known]
        if len(groups) < 2:
            raise InputError(
                f"{self.name} and this data share no two groups of {comparison.title} that have a "
                f"{measure.title}.\nMake the baseline with the same policy."
            )
        old, old_error = np.array([known[_key(comparison.where(group))] for group in groups]).T
        normal = NormalDist()
        error = np.maximum(value - low, high - value)[groups] / normal.inv_cdf((1 + confidence) / 2)
        variance = error**2 + old_error**2
        before, now = np.abs(old[:, None] - old), value[groups, None] - value[groups]
        z = -normal.inv_cdf((1 - confidence) / (tests * len(groups) * (len(groups) - 1)))
        margin = z * np.sqrt(variance[:, None] + variance)
        surest = np.where(np.eye(len(groups)), -np.inf, now - before - margin)
        at = np.unravel_index(surest.argmax(), surest.shape)
        grown = float(now[at] - before[at])
        growth = Interval(grown, grown - float(margin[at]), grown + float(margin[at]))
        pair = groups[at[0]], groups[at[1]]
        return Change(
            comparison,
            measure,
            pair,
            float(before[at]),
            float(now[at]),
            growth,
            growth.low > allowed,
            [group for group in largest if group not in groups],
        )
