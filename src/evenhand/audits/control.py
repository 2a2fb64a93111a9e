"""An audit within the strata of a legitimate factor, and the differences pooled over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from evenhand.audits.words import group_name
from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats, finite, rows_by_group
from evenhand.measure.comparison import Comparison
from evenhand.measure.counts import Counts
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import Group, group_title
from evenhand.measure.rates import Measure
from evenhand.measure.strata import pooled_difference
from evenhand.progress import working
from evenhand.report import figures

MOST_STRATA = 1000
#: With more groups than this, each is pooled against the largest and not against every other.
_MOST_GROUPS_IN_PAIRS = 12


@dataclass(frozen=True)
class Pooled:
    """Two groups' difference in one measure, overall and within strata."""

    comparison: Comparison
    measure: Measure
    #: The group that is higher overall, and the lower one.
    pair: tuple[int, int]
    overall: Interval
    within: Interval
    p_value: float
    people: int
    #: The difference in each stratum. NaN where it lacks one of the groups.
    by_stratum: Floats

    @property
    def real(self) -> bool:
        return self.within.low > 0 or self.within.high < 0

    @property
    def reversed(self) -> bool:
        """Whether the two differences point opposite ways, and at least one is not chance."""
        return self.within.value < 0 < self.overall.value and (self.real or self.overall.low > 0)

    def sentence(self, factor: str) -> str:
        first, second = (group_name(self.comparison, group) for group in self.pair)
        share, within = self.measure.percent, self.within
        start = (
            f"Overall, the {self.measure.title} is {figures.distance(self.overall.value, share)} "
            f"higher in the {first} group than in the {second} group."
        )
        if np.isnan(within.value):
            return (
                f"{start} No value of {factor} has people of both groups, so it cannot be held "
                "fixed."
            )
        ending = "so the direction reverses" if self.reversed else "so a difference remains"
        if not self.real:
            ending = (
                "the direction reverses, though this " if self.reversed else "this "
            ) + "could be chance"
        return (
            f"{start} Among people with the same {factor} it is "
            f"{figures.distance(abs(within.value), share)} "
            f"{'lower' if within.value < 0 else 'higher'}"
            f"{',' if self.real else ';'} {ending}."
        )

    def to_dict(self, strata: Sequence[dict[str, str | None]], factor: str) -> dict[str, Any]:
        return {
            "attributes": list(self.comparison.attributes),
            "rate": self.measure.name,
            "higher": self.comparison.where(self.pair[0]),
            "lower": self.comparison.where(self.pair[1]),
            "overall": self.overall.to_dict(),
            "pooled": self.within.to_dict() | {"n": self.people},
            "p_value": finite(self.p_value),
            "real": self.real,
            "reversed": self.reversed,
            "reversed_in": [strata[i] for i in np.flatnonzero(self.by_stratum < 0).tolist()],
            "finding": self.sentence(factor),
        }


@dataclass(frozen=True)
class Control:
    """The comparisons in each stratum, and the pooled differences."""

    columns: tuple[str, ...]
    strata: tuple[Group, ...]
    within: tuple[tuple[Comparison, ...], ...]
    pooled: tuple[Pooled, ...]

    @property
    def factor(self) -> str:
        return listing(self.columns)

    def name(self, stratum: int) -> str:
        return group_title(self.strata[stratum])

    def notable(self) -> list[Pooled]:
        """For each measure, its best-supported pair overall and within strata, and any reversal."""
        alike: dict[tuple[int, str], list[Pooled]] = {}
        for entry in self.pooled:
            alike.setdefault((id(entry.comparison), entry.measure.name), []).append(entry)
        chosen = []
        for entries in alike.values():
            strongest = min(entries, key=lambda entry: np.nan_to_num(entry.p_value, nan=1))
            chosen += [
                entry
                for entry in entries
                if entry.pair == entry.comparison.gap(entry.measure).lead
                or (entry.real and (entry is strongest or entry.reversed))
            ]
        return sorted(
            chosen, key=lambda e: (len(e.comparison.attributes), not e.reversed, not e.real)
        )


def controlled(
    counts: Counts,
    overall: Sequence[Comparison],
    measures: Sequence[Measure],
    compare: Callable[[Counts, int], Sequence[Comparison]],
) -> Control:
    """Run `compare` in each stratum, telling it how many there are, and pool `measures`."""
    columns = counts.plan.control
    strata = counts.grouped(columns)
    number = len(strata.groups)
    if number > MOST_STRATA:
        raise InputError(
            f"--control {listing(map(quote, columns))} makes {number:,} strata, and the limit is "
            f"{MOST_STRATA:,}. Use fewer factors, or wider --bins."
        )
    within = []
    with working("Auditing each stratum", number) as step:
        for cells in rows_by_group(strata.index, number):
            within.append(tuple(compare(counts.take(cells), number)))
            step()
    pooled = [
        entry
        for index, comparison in enumerate(overall)
        for measure in measures
        for entry in _pool(comparison, [stratum[index] for stratum in within], measure)
    ]
    return Control(columns, strata.groups, tuple(within), tuple(pooled))


def _pool(overall: Comparison, strata: Sequence[Comparison], measure: Measure) -> list[Pooled]:
    row = overall.terms.rows[measure.name]
    values = overall.estimates.value[row]
    present = np.flatnonzero(overall.compared & ~np.isnan(values)).tolist()
    if len(present) < 2:
        return []
    if overall.reference is None and len(present) <= _MOST_GROUPS_IN_PAIRS:
        unordered = list(combinations(present, 2))
    else:
        unordered = [(g, b) for b in present if b == overall.baseline for g in present if g != b]
    pairs = [(a, b) if values[a] >= values[b] else (b, a) for a, b in unordered]
    if (lead := overall.gap(measure).lead) and lead not in pairs and lead[::-1] not in pairs:
        pairs.append(lead)

    position = {group: index for index, group in enumerate(overall.groups)}
    table = np.full((4, len(position), len(strata)), np.nan)
    for column, stratum in enumerate(strata):
        found = stratum.estimates
        arrays = (
            found.value,
            found.n,
            found.size,
            found.value * np.nan if found.spread is None else found.spread,
        )
        table[:, [position[group] for group in stratum.groups], column] = [a[row] for a in arrays]
    high, low = np.array(pairs).T
    is_mean = not np.isnan(table[3]).all()
    first, second = (Estimates(*table[: 3 + is_mean, side]) for side in (high, low))
    tail = overall.terms.alpha[row] / (2 * len(pairs))
    difference, margin, p_value, people = pooled_difference(first, second, tail)
    plain = overall.pairs(high.tolist(), low.tolist())[0][:, row].T.tolist()
    ends = np.array([difference, difference - margin, difference + margin]).T.tolist()
    return [
        Pooled(
            overall,
            measure,
            pair,
            Interval(*plain[i]),
            Interval(*ends[i]),
            float(p_value[i]),
            int(people[i]),
            first.value[i] - second.value[i],
        )
        for i, pair in enumerate(pairs)
    ]
