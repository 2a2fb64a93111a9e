"""Rows as batches for the monitor, and how a batch is recognised when it comes again."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from evenhand.measure.counts import Counts
from evenhand.measure.plan import Plan
from evenhand.mitigate import lottery
from evenhand.tables import dates, frames, tally
from evenhand.tables.names import fold
from evenhand.tables.sample import Sample

#: A batch is recognised by its length and by this many of its rows.
_ROWS_IN_DIGEST = 600


@dataclass(frozen=True)
class Batch:
    """Rows that arrived together."""

    rows: pl.DataFrame
    plan: Plan
    #: The period or the name that the user gave. Empty if there is neither.
    name: str

    def counts(self) -> Counts:
        return tally.tally(frames.open_frame(self.rows, self.plan.columns, {}), self.plan, "exact")

    @cached_property
    def _marks(self) -> pl.DataFrame:
        """What marks a row. Its label does not, since that may be filled in later."""
        kept = (
            n
            for n, kind in self.rows.schema.items()
            if n != self.plan.label and not kind.is_nested()
        )
        return self.rows[sorted(kept, key=fold)]

    @cached_property
    def key(self) -> str | None:
        """A column that tells rows apart, as an id, a time stamp or a fine score does."""
        plain = (*self.plan.groups, self.plan.decision, self.plan.count)
        sample = self._marks.gather_every(len(self.rows) // _ROWS_IN_DIGEST + 1)
        return next(
            (c.name for c in sample if c.name not in plain and c.n_unique() == len(c)), None
        )

    def digest(self, length: int) -> str:
        """A fingerprint of the first `length` rows. With a `key`, their order does not matter."""
        rows = self._marks[:length]
        if length > _ROWS_IN_DIGEST and self.key is None:
            rows = rows[np.linspace(0, length - 1, _ROWS_IN_DIGEST).astype(int)]
        elif length > _ROWS_IN_DIGEST:
            rows = rows.top_k(_ROWS_IN_DIGEST, by=self.key)
        drawn = lottery.tickets(Sample(rows), rows.columns)
        if self.key is not None and len(np.unique(drawn)) == len(drawn):
            drawn.sort()
        return hashlib.blake2b(drawn.astype("<f8").tobytes(), digest_size=12).hexdigest()


def split(
    rows: pl.DataFrame, plan: Plan, name: str | None, timing: dict[str, Any]
) -> Iterator[Batch]:
    """One batch or, given a time column, one for each period, in order."""
    if timing.get("time") is None:
        yield Batch(rows, plan, name or "")
        return
    period = dates.periods(
        rows[timing["time"]], timing.get("every", "day"), timing.get("date_order")
    )
    parts = rows.with_columns(period.alias("\0")).partition_by(
        "\0", as_dict=True, include_key=False
    )
    for (title,), part in sorted(parts.items()):
        yield Batch(part, plan, f"{str(title).strip()} {name or ''}".strip())
