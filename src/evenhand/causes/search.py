"""The search for slices: every combination of conditions on up to three features.

Rows are counted once for each set of features. Each slice is then a sum over that small table.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from evenhand.causes.levels import Condition, Levels
from evenhand.measure.arrays import Bools, Floats
from evenhand.progress import working

#: Pairs of a feature's position and a condition on it, all of which must hold.
Rule = tuple[tuple[int, Condition], ...]

#: Rows and cells to count at each depth: some five seconds' worth.
_EFFORT = 1e9
_CELLS_IN_A_TABLE = 200_000
_KEPT_FROM_A_TABLE, _MOST_TRIED = 3, 400
#: Standard errors by which a slice must stand out to be worth confirming, or a condition to stay.
_PROMISING, _EARNS_ITS_PLACE = 3.0, 3.5


@dataclass(frozen=True, eq=False)
class Search:
    """Some rows' levels, with a figure for each row that is higher where it is served worse."""

    features: Sequence[Levels]
    badness: Floats
    #: None, or weights whose mean is 1.
    weight: Floats | None
    depth: int
    fewest: float

    @cached_property
    def _scores(self) -> Floats:
        """Each row's weighted standard score, so that a sum over n rows has a variance of n."""
        weight = 1 if self.weight is None else self.weight
        centred = (self.badness - np.average(self.badness, weights=self.weight)) * weight
        return centred / (centred.std() or 1)

    @cached_property
    def _members(self) -> list[Floats]:
        """For each feature, which levels each of its conditions takes in."""
        return [
            np.array(
                [[c.start <= at < c.stop for c in f.conditions] for at in range(f.size)], float
            )
            for f in self.features
        ]

    @property
    def _affordable(self) -> int:
        return max(int(_EFFORT / (len(self.badness) + _CELLS_IN_A_TABLE)), len(self.features))

    @property
    def exhaustive(self) -> bool:
        """Whether there is time for every set of features."""
        depths = range(1, self.depth + 1)
        return all(math.comb(len(self.features), d) <= self._affordable for d in depths)

    def best(self, top: int) -> list[Rule]:
        """Up to `top` slices, the most surely bad first, each adding rows that are new and bad."""
        chosen: list[Rule] = []
        left = np.ones(len(self.badness), dtype=bool)
        for _, found in sorted(self._candidates(), key=lambda entry: -entry[0])[:_MOST_TRIED]:
            if len(chosen) == top:
                break
            if self._adds(self.rows(found), left):
                chosen.append(self._pruned(found, left))
                left &= ~self.rows(chosen[-1])
        return chosen

    def rows(self, rule: Rule) -> Bools:
        return matching(self.features, rule, len(self.badness))

    def _adds(self, inside: Bools, left: Bools) -> bool:
        new = inside & left
        return bool(2 * new.sum() >= inside.sum()) and self._stands_out(new, left) >= _PROMISING

    def _stands_out(self, inside: Bools, among: Bools) -> float:
        """By how many standard errors some rows are worse than the rest of those they are among."""
        scores, n = self._scores[among], inside.sum()
        rest = len(scores) - n
        if not (n and rest and scores.std()):
            return 0
        excess = self._scores[inside].sum() - n * scores.mean()
        return float(excess / scores.std() / np.sqrt(n * rest / len(scores)))

    def _pruned(self, rule: Rule, left: Bools) -> Rule:
        """Drop conditions that only picked an unlucky corner of a wider slice."""
        while len(rule) > 1:
            inside = self.rows(rule) & left
            wider = list(combinations(rule, len(rule) - 1))
            gains = [self._stands_out(inside, self.rows(other) & left) for other in wider]
            if min(gains) >= _EARNS_ITS_PLACE:
                break
            rule = wider[int(np.argmin(gains))]
        return rule

    def _candidates(self) -> list[tuple[float, Rule]]:
        """The best few slices of each set of features, with a lower bound on how bad each is."""
        found: list[tuple[float, Rule]] = []
        sets: list[tuple[int, ...]] = [(at,) for at in range(len(self.features))]
        conditions = sum(len(feature.conditions) for feature in self.features)
        for depth in range(1, min(self.depth, len(self.features)) + 1):
            # The largest of so many noisy figures lies about this many standard errors up.
            luck = math.sqrt(2 * math.log(1 + math.comb(conditions, depth)))
            promise = {}
            with working(f"Searching slices of {depth}", len(sets)) as step:
                for chosen in sets:
                    promise[chosen], best = self._scan(chosen, luck)
                    found += best
                    step()
            sets = sorted(self._extended(sorted(sets, key=lambda s: -promise[s])))
        return found

    def _extended(self, sets: Sequence[tuple[int, ...]]) -> set[tuple[int, ...]]:
        """Sets with one more feature, starting from the first, for as long as there is time."""
        larger: set[tuple[int, ...]] = set()
        for chosen in sets:
            if len(larger) >= self._affordable:
                break
            others = (at for at in range(len(self.features)) if at not in chosen)
            larger.update(tuple(sorted((*chosen, at))) for at in others)
        return larger

    def _scan(self, chosen: tuple[int, ...], luck: float) -> tuple[float, list[tuple[float, Rule]]]:
        """How far the worst slice of some features stands out, and their best candidates."""
        n, total = self._tables(chosen)
        with np.errstate(divide="ignore", invalid="ignore"):
            root = np.sqrt(n)
            z = np.where(n >= self.fewest, total / root, -np.inf).ravel()
        at = np.flatnonzero(z >= _PROMISING)
        bounds = (z[at] - luck) / root.ravel()[at]
        best = []
        for index in np.argsort(-bounds, kind="stable")[:_KEPT_FROM_A_TABLE]:
            picks = zip(chosen, np.unravel_index(at[index], n.shape), strict=True)
            rule = tuple((f, self.features[f].conditions[pick]) for f, pick in picks)
            best.append((float(bounds[index]), rule))
        return float(z.max()), best

    def _tables(self, chosen: tuple[int, ...]) -> Iterator[Floats]:
        """The number of rows, and then their total score, under each choice of conditions."""
        shape = [self.features[at].size for at in chosen]
        cell = self.features[chosen[0]].codes
        for at in chosen[1:]:
            cell = cell * self.features[at].size + self.features[at].codes
        for amounts in (None, self._scores):
            table = np.bincount(cell, amounts, math.prod(shape)).astype(float).reshape(shape)
            for at in chosen:
                table = np.tensordot(table, self._members[at], (0, 0))
            yield table


def matching(features: Sequence[Levels], rule: Rule, rows: int) -> Bools:
    """Which rows meet every condition of a rule."""
    inside = np.ones(rows, dtype=bool)
    for at, (start, stop, _) in rule:
        inside &= (features[at].codes >= start) & (features[at].codes < stop)
    return inside
