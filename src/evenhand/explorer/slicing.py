"""People cut into slices by one or two features, and the thresholds that apply to each slice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from evenhand.errors import InputError, listing, quote
from evenhand.explorer.world import World
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.thresholds.menu import Ranked, rank
from evenhand.tables.sample import Grouper, Sample

MOST_SLICES = 60


@dataclass(frozen=True, eq=False)
class Slicing:
    world: World
    grouper: Grouper
    #: Each person's slice.
    index: Ints

    @classmethod
    def by(cls, world: World, features: Sequence[str]) -> Self:
        """An amount is cut at its quartiles."""
        bins = {name: _quartiles(world, name) for name in features}
        grouper, index = Grouper.fit(Sample(world.frame), list(bins), bins)
        if len(grouper.groups) > MOST_SLICES:
            raise InputError(
                f"{listing(map(quote, features))} make {len(grouper.groups):,} slices, and the "
                f"page shows up to {MOST_SLICES}. Choose other features."
            )
        return cls(world, grouper, index)

    @cached_property
    def names(self) -> list[str]:
        return [self.grouper.name(group) for group in range(len(self.grouper.groups))]

    @cached_property
    def ranked(self) -> list[list[tuple[Ranked, Ranked, Ranked]]]:
        """By model and slice, the sorted scores of negatives, positives and the unlabelled."""
        unknown, slices = np.isnan(self.world.truth), len(self.names)
        outcome = np.nan_to_num(self.world.truth).astype(np.intp)
        found = []
        for answer in self.world.answers:
            both = rank(
                answer.number, outcome, self.index + slices * unknown, 2 * slices, None, None
            )
            found.append([(*both[i], both[slices + i][0]) for i in range(slices)])
        return found

    def thresholds(self, model: int, chosen: object) -> Floats:
        """A model's threshold for each slice, and last for a slice that nobody was in."""
        values = np.full(len(self.names) + 1, self.world.predictors[model].threshold, dtype=float)
        if isinstance(chosen, list) and model < len(chosen) and chosen[model]:
            given = np.array(chosen[model], dtype=float)
            if given.shape != values[:-1].shape or not np.isfinite(given).all():
                raise InputError("Each slice needs one threshold, which must be a number.")
            values = np.append(given, given[0] if np.ptp(given) == 0 else values[-1])
        return values


def _quartiles(world: World, name: str) -> list[float] | str:
    column = world.column(name)
    if name not in world.quantities:
        return "none"
    cuts = {float(f"{column.quantile(q):.3g}") for q in (0.25, 0.5, 0.75)}
    lowest = column.min()
    above = sorted(cut for cut in cuts if cut > lowest)  # type: ignore[operator]
    return above or [float(column.filter(column > lowest).min())]  # type: ignore[arg-type]
