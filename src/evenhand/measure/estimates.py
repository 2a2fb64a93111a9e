"""Figures for each group, with the limits of what the true figures could be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from evenhand.measure.arrays import Floats, share


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays of measures by groups. NaN is an undefined figure."""

    value: Floats
    #: How many people each figure rests on.
    n: Floats
    #: How many unweighted people would give the same precision.
    size: Floats
    #: The standard deviation per person, for a mean. NaN, or None for all, marks a proportion.
    spread: Floats | None = None
    #: How far noise alone inflates the figure, times the square root of `size`.
    bias: Floats | None = None

    @classmethod
    def stack(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """Put the measures of several estimates in one."""
        if len(parts) == 1:
            return parts[0]

        def stacked(name: str, absent: float = np.nan) -> Floats:
            arrays = [(getattr(part, name), part.value.shape) for part in parts]
            return np.vstack([np.full(shape, absent) if a is None else a for a, shape in arrays])

        means = any(part.spread is not None for part in parts)
        extra = (stacked("spread"), stacked("bias", 0)) if means else ()
        return cls(stacked("value"), stacked("n"), stacked("size"), *extra)

    def map(self, pick: Callable[[Floats], Floats]) -> Self:
        """Apply the same indexing to every array."""
        arrays = self.value, self.n, self.size, self.spread, self.bias
        return type(self)(*(None if array is None else pick(array) for array in arrays))  # type: ignore[arg-type]

    def grown(self, factor: Floats) -> Self:
        """The same figures, had they come from `factor` times as many people."""
        return replace(self, size=self.size * factor)

    def margins(self, tail: Floats, *, exact: bool = False) -> tuple[Floats, Floats]:
        """How far below and above each figure the truth could lie, with chance `tail` of more.

        `tail` has one entry for each measure. Proportions get Wilson's limits or, if `exact`,
        Clopper and Pearson's, which stay honest far out in the tails and at tiny counts.
        """
        z = _normal_quantile(tail)[:, None]
        both = np.array([self.value, 1 - self.value])
        with np.errstate(invalid="ignore", divide="ignore"):
            lowest = (_clopper_pearson if exact else _wilson)(both, self.size, z)
        down, up = np.maximum(both - lowest, 0)
        if self.spread is None:
            return down, up

        from scipy.special import stdtrit

        # One person says nothing about spread: a tiny number of degrees of freedom says as much.
        t = -stdtrit(np.maximum(self.size - 1, 0.5), tail[:, None])
        reach = share(t * self.spread, np.sqrt(self.size))
        inflation = 0 if self.bias is None else share(self.bias, np.sqrt(self.size))
        mean = ~np.isnan(self.spread)
        return np.where(mean, reach + inflation, down), np.where(mean, reach, up)

    def interval(self, confidence: float) -> tuple[Floats, Floats]:
        """The ordinary two-sided interval of each figure on its own."""
        down, up = self.margins(np.full(len(self.value), (1 - confidence) / 2))
        return self.value - down, self.value + up

    def ends(self, confidence: float) -> Floats:
        """The value, low and high of each measure for each group."""
        return np.array([self.value, *self.interval(confidence)])


def _normal_quantile(tail: Floats) -> Floats:
    tails = tail.tolist()
    z = {chance: -NormalDist().inv_cdf(chance) for chance in set(tails)}
    return np.array([z[chance] for chance in tails])


def _wilson(p: Floats, n: Floats, z: Floats) -> Floats:
    """Wilson's lower limit, in a form that gives exactly 0 at 0."""
    shift = z * z / (2 * n)
    lower: Floats = p * p / (p + shift + np.sqrt(shift * (2 * p * (1 - p) + shift)))
    return lower


def _clopper_pearson(p: Floats, n: Floats, z: Floats) -> Floats:
    """The exact binomial lower limit, through Paulson's cube-root form of the F distribution.

    It errs low at the smallest counts, and is far quicker than inverting the beta function.
    """
    hits, misses = np.maximum(p * n, 1 / 9), n - p * n + 1
    a, b = 1 / (9 * hits), 1 / (9 * misses)
    slack = np.maximum((1 - a) ** 2 - z * z * a, 0)
    root = z * np.sqrt(b * slack + a * (1 - b) ** 2)
    cube_root = slack / ((1 - a) * (1 - b) + root)
    odds = cube_root * cube_root * cube_root * hits / misses
    lower: Floats = odds / (1 + odds)
    return lower
