"""What score levels show: ranking quality, calibration, and the effect of any threshold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.measure import means
from evenhand.measure.arrays import Floats, Ints, share
from evenhand.measure.confusion import Confusion
from evenhand.measure.counts import Counts, Grouping
from evenhand.measure.estimates import Estimates
from evenhand.measure.levels import shortest_between

CALIBRATION_BANDS = 10


@dataclass(frozen=True, eq=False)
class Scores:
    """Tidy counts in which every cell has a score, seen through one grouping."""

    counts: Counts
    grouping: Grouping

    @cached_property
    def _levels(self) -> tuple[Floats, Ints]:
        return np.unique(np.asarray(self.counts.score), return_inverse=True)

    @cached_property
    def _outcome(self) -> Ints:
        """0 for negative, 1 for positive and 2 for unknown."""
        return np.where(self.counts.label.known, self.counts.label.codes, 2)

    @property
    def are_probabilities(self) -> bool:
        levels = self._levels[0]
        return bool(len(levels) and levels[0] >= 0 and levels[-1] <= 1)

    def quantiles(self, parts: int) -> Floats:
        """Scores that cut everyone into about `parts` equal shares, from the lowest score up."""
        levels, level = self._levels
        if len(levels) <= parts:
            return levels
        weight = np.bincount(level, self.counts.weight)
        below = (np.cumsum(weight) - weight) / weight.sum()
        return levels[np.unique(np.searchsorted(below, np.arange(parts) / parts, "right") - 1)]

    def readable(self, threshold: float) -> float:
        """The shortest number that selects the same levels as `threshold`, which is a level."""
        levels = self._levels[0]
        at = int(np.searchsorted(levels, threshold))
        return shortest_between(float(levels[at - 1]), threshold) if at else threshold

    def _by_band(self, amounts: Floats, edges: Floats) -> Floats:
        """Groups by bands by outcomes. Band i + 1 starts at `edges[i]`."""
        band = np.searchsorted(edges, np.asarray(self.counts.score), "right")
        table = self.grouping.cross(amounts, band * 3 + self._outcome, (len(edges) + 1) * 3)
        return table.reshape(len(table), -1, 3)

    def at(self, thresholds: Floats) -> list[Confusion]:
        """The confusion matrices of the decisions `score >= t`, for rising thresholds."""

        def cells(amounts: Floats) -> Floats:
            bands = self._by_band(amounts, thresholds)
            below = np.cumsum(bands, axis=1)[:, :-1]
            above = np.cumsum(bands[:, ::-1], axis=1)[:, -2::-1]
            return np.concatenate([above, below], axis=2)[:, :, [1, 0, 4, 3, 2, 5]].swapaxes(0, 1)

        counts = self.counts
        if counts.plan.weight is None:
            return [Confusion(people, people, people) for people in cells(counts.people)]
        tables = (cells(amounts) for amounts in (counts.people, counts.weight, counts.weight2))
        return [Confusion(*parts) for parts in zip(*tables, strict=True)]

    def auc(self) -> Estimates:
        """The chance that a positive outscores a negative of the same group; ties count half."""
        counts, groups, (levels, level) = self.counts, len(self.grouping.groups), self._levels
        keys, step = np.unique(self.grouping.index * len(levels) + level, return_inverse=True)
        group = keys // len(levels)

        def by_outcome(amounts: Floats) -> Floats:
            return (
                np.bincount(step * 3 + self._outcome, amounts, len(keys) * 3)
                .reshape(-1, 3)
                .T[:2]
                .astype(float)
            )

        def total(amounts: Floats) -> Floats:
            return np.array([np.bincount(group, row, groups) for row in amounts], dtype=float)

        weight, weight2 = by_outcome(counts.weight), by_outcome(counts.weight2)
        totals = total(weight)
        start = np.cumsum(totals, axis=1) - totals
        rank = share(np.cumsum(weight, axis=1) - weight / 2 - start[:, group], totals[:, group])
        # Each negative's share of positives above it, and each positive's of negatives below it.
        placement = np.array([1 - rank[1], rank[0]])
        auc = np.clip(share(total(weight * placement)[1], totals[1]), 0, 1)

        delong = share(total(weight2 * (placement - auc[group]) ** 2), totals**2).sum(axis=0)
        # DeLong's variance is too hopeful in a small group, so Hanley and McNeil's is its floor
        # there, in Newcombe's symmetric form.
        sizes = share(totals**2, total(weight2))
        shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
        modelled = share(sizes.prod(axis=0), 1 + (sizes.mean(axis=0) - 1) * shape)
        size = np.fmin(share(auc * (1 - auc), delong), modelled)
        return Estimates(auc[None], total(by_outcome(counts.people)).sum(axis=0)[None], size[None])

    def calibration(self) -> tuple[Floats, Estimates]:
        """In each tenth of the scores: the mean score, and the share with a positive outcome.

        Both are bands by groups.
        """
        counts, edges = self.counts, self.quantiles(CALIBRATION_BANDS)[1:]
        people, weight, weight2, score = (
            self._by_band(amounts, edges)[:, :, :2].swapaxes(0, 1)
            for amounts in (counts.people, counts.weight, counts.weight2, counts.sums["output"])
        )
        total = weight.sum(axis=2)
        size = share(total**2, weight2.sum(axis=2))
        observed = Estimates(share(weight[:, :, 1], total), people.sum(axis=2), size)
        return share(score.sum(axis=2), total), observed

    def calibration_bias(self) -> Estimates:
        """Outcomes less scores, on average. Two groups can be equally far off in opposite ways."""
        counts = self.counts
        sums, y = dict(counts.sums), counts.label.codes == 1
        for weight, end in ((counts.weight, ""), (counts.weight2, "*w")):
            if f"output{end}" in sums:
                score, square = sums[f"output{end}"], sums[f"output^2{end}"]
                sums |= {
                    f"x{end}": y * weight - score,
                    f"x^2{end}": y * (weight - 2 * score) + square,
                }
        return means.mean(replace(counts, sums=sums), self.grouping, "x", counts.label.known)

    def calibration_error(self) -> Estimates:
        """The mean distance between score and observed share, over the tenths of the scores."""
        counts, edges = self.counts, self.quantiles(CALIBRATION_BANDS)[1:]
        predicted, observed = self.calibration()
        weight = self._by_band(counts.weight, edges)[:, :, :2].sum(axis=2).T
        part = share(weight, weight.sum(axis=0))
        distance = np.abs(observed.value - predicted)
        error = np.where(weight.any(axis=0), np.nansum(part * distance, axis=0), np.nan)
        smoothed = (observed.value * observed.size + 0.5) / (observed.size + 1)
        variance = np.maximum(smoothed * (1 - smoothed), predicted * (1 - predicted))
        noise = np.nan_to_num(part * np.sqrt(share(variance, observed.size)))
        size = np.nansum(observed.size, axis=0)
        # Even perfect scores miss each band by chance, which a small group must not be blamed for.
        bias = np.sqrt(2 / np.pi * size) * noise.sum(axis=0)
        spread = np.sqrt((noise**2).sum(axis=0) * size)
        if not self.are_probabilities:
            error[:] = np.nan
        return Estimates(*(a[None] for a in (error, observed.n.sum(axis=0), size, spread, bias)))
