"""People moved from one group to another, and what a model makes of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any, Self

import numpy as np
import polars as pl

from evenhand.audits.causal.model import CausalModel
from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Floats, Ints, rows_by_group
from evenhand.measure.sampling import even_sample
from evenhand.tables.edits import with_columns
from evenhand.tables.models import Model
from evenhand.tables.names import find_name
from evenhand.tables.sample import Grouper, Sample

#: With more groups than this, people move only to and from the largest.
_MOST_PAIRED, MOST_GROUPS = 12, 200
#: With fewer rows to a group, a column could follow the groups by chance.
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Reader:
    """Which answers a model gives: a "decision", a "score", or both."""

    model: Model
    threshold: float | None
    outputs: tuple[str, ...]

    @classmethod
    def of(cls, model: Model, sample: Sample, threshold: float | None) -> Self:
        """Find out by asking about `sample`."""
        scores = model.scores(sample)
        if threshold is not None or (
            model.even_score is not None and hasattr(model.model, "predict")
        ):
            reader = cls(model, threshold, ("decision", "score"))
        else:
            reader = cls(model, None, ("decision" if np.isin(scores, [0, 1]).all() else "score",))
        if not np.allclose(reader.read(sample), reader.read(sample)):
            raise InputError(
                "The model gave different answers when asked twice about the same rows, so a "
                "change cannot be laid to the attribute. Fix its seed, or test its scores."
            )
        return reader

    def read(self, sample: Sample) -> Floats:
        """Outputs by rows."""
        if self.outputs == ("decision",) and self.model.positive is not None:
            return self.model.decisions(sample)[None]
        scores = self.model.scores(sample)
        if len(self.outputs) == 1:
            return scores[None]
        cut = self.threshold
        return np.array([self.model.decisions(sample) if cut is None else scores >= cut, scores])


@dataclass(frozen=True, eq=False)
class Moves:
    """Rows as they are, and with one attribute changed. A row may be moved to several groups."""

    attribute: str
    #: The columns that only restate it, and change with it.
    copies: tuple[str, ...]
    #: The names of the groups moved from and to, and the size of the first.
    pairs: tuple[tuple[str, str], ...]
    sizes: Floats
    #: Each move's pair, and its row in the data.
    pair: Ints
    row: Ints
    actual: Sample
    flipped: Sample

    @classmethod
    def of(
        cls,
        sample: Sample,
        attribute: str,
        bins: Mapping[str, Any],
        reference: Any,
        most_rows: int,
        random: np.random.Generator,
        others: Iterable[str] = (),
    ) -> Self:
        """Those of the columns `others` that only restate the attribute change with it."""
        grouper, codes = Grouper.of(sample, (attribute,), bins)
        pairs = _pairs(grouper, codes, reference)
        members = rows_by_group(codes, len(grouper.groups))
        row = np.concatenate([members[source] for source, _ in pairs])
        sizes = np.array([len(members[source]) for source, _ in pairs])
        pair = np.repeat(np.arange(len(pairs)), sizes)
        kept = even_sample(pair, max(most_rows, 30 * len(pairs)), random)
        row, pair = row[kept], pair[kept]
        # A real member lends the new value, which so has the column's type and, in a band, spread.
        donors = [random.choice(members[pairs[at][1]], n) for at, n in enumerate(np.bincount(pair))]
        actual = sample.take(row)
        copies = copies_of(sample, np.where(grouper.compared[codes], codes, -1), others)
        lent = {n: sample.series(n).gather(np.concatenate(donors)) for n in (attribute, *copies)}
        names = tuple((grouper.name(source), grouper.name(target)) for source, target in pairs)
        flipped = with_columns(actual, lent)
        return cls(attribute, copies, names, sizes.astype(float), pair, row, actual, flipped)

    def follow(self, reader: Reader, world: CausalModel | None, random_state: int) -> list[Floats]:
        """The model's outputs after each affected column has moved in turn."""
        if world is None:
            return []
        steps = world.follow(self.actual, self.flipped, np.random.default_rng([random_state, 1]))
        return [reader.read(step) for step in steps]

    def means(self, values: Floats) -> Floats:
        """The mean along the last axis, for each pair."""
        counts = np.bincount(self.pair)
        return np.asarray(np.add.reduceat(values, counts.cumsum() - counts, axis=-1) / counts)


def copies_of(sample: Sample, groups: Ints, columns: Iterable[str]) -> tuple[str, ...]:
    """The `columns` that say only which group a row is in, as one-hot columns do. -1 is none."""
    rows = np.flatnonzero(groups >= 0)
    codes = pl.Series("\0", groups[rows])
    count = codes.n_unique()

    def follows(name: str) -> bool:
        try:
            column = sample.series(name).gather(rows)
        except InputError:  # only the model can read it, as with a column of vectors
            return False
        if column.dtype.is_nested() or column.head(1000).n_unique() > count:
            return False
        return column.n_unique() > 1 and pl.DataFrame([column, codes]).n_unique() == count

    return tuple(filter(follows, columns)) if len(rows) >= _FEWEST_ROWS * count else ()


def _pairs(grouper: Grouper, codes: Ints, reference: Any) -> list[tuple[int, int]]:
    groups, column = np.flatnonzero(grouper.compared).tolist(), quote(grouper.columns[0])
    if not 2 <= len(groups) <= MOST_GROUPS:
        raise InputError(
            f"This needs from 2 to {MOST_GROUPS} groups to move people between, and {column} has "
            f"{len(groups):,}. Choose another column, or merge its groups."
        )
    every = list(permutations(groups, 2))
    if reference is None:
        hub = int(np.argmax(np.bincount(codes) * grouper.compared))
        return [pair for pair in every if len(groups) <= _MOST_PAIRED or hub in pair]
    names = [name for (name,) in grouper.groups]
    hub = find_name(reference, names, f"Column {column} has no group")
    return [pair for pair in every if hub in pair]
