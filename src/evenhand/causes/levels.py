"""Any feature as a few levels: its categories, or bands of its numbers or dates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from evenhand.measure.arrays import Floats, Ints
from evenhand.tables.groups import band_names
from evenhand.tables.names import fold, spell
from evenhand.tables.sample import Sample

#: A column with no more distinct numbers than this may hold codes, so each is a level.
_MOST_CODES = 30
#: With so few levels, a range of them says little that the levels do not.
_FEWEST_FOR_RANGES = 5
_DECILES = np.arange(1, 10) / 10


class Condition(NamedTuple):
    """The levels from `start` up to, but not including, `stop`."""

    start: int
    stop: int
    #: None is a blank.
    name: str | None


@dataclass(frozen=True, eq=False)
class Levels:
    """Each row's level in one column, and the conditions that can be put on it."""

    column: str
    codes: Ints
    size: int
    conditions: tuple[Condition, ...]

    @classmethod
    def of(
        cls, sample: Sample, column: str, most: int, edges: Sequence[float] | None = None
    ) -> Self:
        """Keep the `most` commonest categories. No `edges` at all means that numbers are codes."""
        values = sample.series(column)
        if values.dtype in (pl.Date, pl.Datetime):
            days = values.dt.date().to_numpy()
            few = values.dt.date().dt.month_start().n_unique() < _FEWEST_FOR_RANGES
            times = days.astype("M8[D]" if few else "M8[M]")
            numbers = np.where(np.isnat(times), np.nan, times.astype(np.int64))
            return cls._of_numbers(
                column, numbers, None, lambda time: str(np.array(int(time), times.dtype))
            )
        if edges or (values.dtype.is_numeric() and edges is None):
            return cls._of_numbers(column, sample.finite_numbers(column), edges)
        axis = sample.axis(column)
        rows = np.bincount(axis.codes, minlength=len(axis.names))
        position: dict[str, int] = {}
        conditions = []
        for code in np.argsort(-rows, kind="stable")[:most].tolist():
            name = (axis.names[code] or "").strip()
            if rows[code] and fold(name) not in position:
                at = position[fold(name)] = len(position)
                conditions.append(Condition(at, at + 1, name or None))
        # The rarer categories share a last level, which no condition names.
        codes = np.array([position.get(fold(name or ""), len(position)) for name in axis.names])
        return cls(column, codes[axis.codes], len(position) + 1, tuple(conditions))

    @classmethod
    def _of_numbers(
        cls,
        column: str,
        numbers: Floats,
        given: Sequence[float] | None,
        spelled: Callable[[float], str | None] = spell,
    ) -> Self:
        blank = np.isnan(numbers)
        distinct, rows = np.unique(numbers[~blank], return_counts=True)
        exact = not given and len(distinct) <= _MOST_CODES
        cuts = sorted(set(given or _near_deciles(distinct, rows)))
        edges = distinct[1:].tolist() if exact else cuts
        bands = len(edges) + 1
        conditions: dict[tuple[int, int], str | None] = {}
        if blank.any():
            conditions[bands, bands + 1] = None
        if exact:
            conditions |= {(at, at + 1): spelled(value) for at, value in enumerate(distinct)}
        if not exact or bands >= _FEWEST_FOR_RANGES:
            after = {cut: int(np.searchsorted(edges, cut)) + 1 for cut in cuts}
            for cut, at in after.items():
                below, above = band_names([cut], spelled)
                conditions = {(0, at): below, (at, bands): above} | conditions
            for pair in combinations(cuts if given else cuts[::2], 2):
                conditions.setdefault(
                    (after[pair[0]], after[pair[1]]), band_names(pair, spelled)[1]
                )
        codes = np.where(blank, bands, np.searchsorted(edges, numbers, "right"))
        named = tuple(Condition(*span, name) for span, name in conditions.items())
        return cls(column, codes, bands + 1, named)


def _near_deciles(distinct: Floats, rows: Ints) -> list[float]:
    """Round numbers that cut the rows into about ten even bands."""
    if len(distinct) < 2:
        return []
    below = np.concatenate([[0], rows.cumsum()]) / rows.sum()
    cuts = set()
    for decile in _DECILES:
        at = 1 + int(np.abs(below[1:-1] - decile).argmin())
        cut = float(distinct[at])
        if len(distinct) > _MOST_CODES:
            for rounded in (0.0, *(float(f"{cut:.{digits}g}") for digits in range(1, 18))):
                moved = int(np.searchsorted(distinct, rounded))
                if 0 < moved < len(distinct) and abs(below[moved] - below[at]) < 0.01:
                    cut = rounded
                    break
        cuts.add(cut)
    return sorted(cuts)
