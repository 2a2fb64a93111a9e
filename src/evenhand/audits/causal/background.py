"""What is left of a person once the effects of their protected attributes are taken out."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.decomposition import FactorAnalysis

from evenhand.audits.causal.mechanisms import Amount
from evenhand.audits.causal.model import CausalModel
from evenhand.errors import InputError
from evenhand.measure.arrays import Floats
from evenhand.measure.counts import combine
from evenhand.tables.sample import Sample


@dataclass(frozen=True, eq=False)
class Background:
    """Columns that would be the same in every counterfactual world."""

    #: The columns that the attributes do not affect, and the affected ones that cannot be used.
    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    #: The affected numbers, of which each person's own part is used.
    amounts: tuple[Amount, ...]
    #: If those parts are summed up in one hidden trait: each one's loading and noise variance.
    trait: tuple[Floats, Floats] | None

    @classmethod
    def fit(cls, world: CausalModel, sample: Sample, y: NDArray[Any], level: int) -> Self:
        """`level` is 1, 2 or 3, as in `CounterfactualRegressor`."""
        kept = tuple(n for n in sample.names if n not in world.groups and n not in world.mechanisms)
        # No function of a category and its parents is sure to be the same in every world.
        amounts = tuple(m for m in world.mechanisms.values() if isinstance(m, Amount) and level > 1)
        if not (kept or amounts):
            raise InputError(
                f"X has {len(sample.names)} feature(s), and level {level} leaves none to predict "
                "from. Add a column that the protected attribute does not affect or, at level 2 "
                "or 3, a number that it does."
            )
        used = {amount.column.name for amount in amounts}
        dropped = tuple(name for name in world.mechanisms if name not in used)
        trait = _trait(world, amounts, sample, y) if level == 2 and amounts else None
        return cls(kept, dropped, amounts, trait)

    @property
    def needs_groups(self) -> bool:
        return bool(self.amounts)

    def of(self, sample: Sample) -> pl.DataFrame:
        """The background of each row, with the columns numbered."""
        own = np.array([amount.residual(sample) for amount in self.amounts])
        if self.trait is not None:
            loading, noise = self.trait
            # The trait's posterior mean, given those of a person's numbers that are known.
            precision = 1 + (loading**2 / noise) @ ~np.isnan(own)
            own = ((loading / noise) @ np.nan_to_num(own) / precision)[None]
        columns = [*(sample.series(name) for name in self.kept), *map(pl.Series, own)]
        return pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])


def _trait(
    world: CausalModel, amounts: tuple[Amount, ...], sample: Sample, y: NDArray[Any]
) -> tuple[Floats, Floats]:
    """Fit one standard normal factor. The outcome helps to learn it, but never to infer it."""
    group = combine([sample.axis(name).codes for name in world.groups])[0]
    outcome = y - (np.bincount(group, y) / np.bincount(group))[group]
    parts = np.nan_to_num([*(amount.residual(sample) for amount in amounts), outcome]).T
    scale = np.where(parts.std(axis=0) > 0, parts.std(axis=0), 1)
    factor = FactorAnalysis(1, svd_method="lapack").fit(parts / scale)
    return (factor.components_[0] * scale)[:-1], (factor.noise_variance_ * scale**2)[:-1]
