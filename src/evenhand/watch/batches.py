"""Rows as batches for the monitor, and how a batch is recognised when it comes again."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats
from evenhand.measure.plan import Plan
from evenhand.mitigate import lottery
from evenhand.tables import dates, frames, tally
from evenhand.tables.names import fold, spell
from evenhand.tables.sample import Sample
from evenhand.tables.tidy import Tidy, tidy
from evenhand.tables.unknowns import with_unknowns_blank

#: A batch is recognised by its length and by this many of its rows.
_ROWS_IN_DIGEST = 600
#: Rows that differ from the one before them this often will not come again by chance.
_FEWEST_CHANGES = 25
ID_NAME = re.compile(r"((?i:(^|[\W_])(id|uuid))|[a-z]I[Dd])$")


@dataclass(frozen=True)
class Batch:
    """Rows that arrived together."""

    rows: pl.DataFrame
    plan: Plan
    #: The period or the name that the user gave. Empty if there is neither.
    name: str
    #: The name of the file that the rows came from, if any.
    file: str = ""
    _shorter: dict[int, "Batch"] = field(default_factory=dict, init=False, repr=False)

    def counted(self) -> Tidy:
        table = frames.open_frame(self.rows, self.plan.columns, {})
        return tidy(with_unknowns_blank(tally.tally(table, self.plan, "exact")))

    @cached_property
    def keys(self) -> list[str]:
        """The columns that tell rows apart, as an id, a time stamp or a fine score does."""
        plain = (*self.plan.groups, self.plan.label, self.plan.decision, self.plan.count)
        step = len(self.rows) // _ROWS_IN_DIGEST + 1
        sample = self.rows.gather_every(step) if step > 1 else self.rows
        usable = (c for c in sample if c.name not in plain and not c.dtype.is_nested())
        return sorted((c.name for c in usable if c.n_unique() == len(c)), key=fold)

    @cached_property
    def _marks(self) -> pl.DataFrame:
        """What marks a row. Not its label, nor other things that may be filled in beside an id."""
        others = [name for name, kind in self.rows.schema.items() if not kind.is_nested()]
        kept = {*self.plan.columns, *(self.keys or others)} - {self.plan.label}
        return pl.DataFrame([self.rows[name] for name in sorted(kept, key=fold)])

    @cached_property
    def opening(self) -> int:
        """A mark of the first row, which rules out many earlier batches at no cost."""
        values = (
            spell(self.rows[name][0]) for name in self.plan.columns if name != self.plan.label
        )
        return sum(map(lottery.hash_text, values)) % 2**63

    def first(self, length: int) -> "Batch":
        """The batch as it was when it had only `length` rows."""
        if length not in self._shorter:
            self._shorter[length] = replace(self, rows=self.rows[:length])
        return self._shorter[length]

    @cached_property
    def _tickets(self) -> Floats:
        rows, length = self._marks, len(self.rows)
        if length > _ROWS_IN_DIGEST and not self.keys:
            rows = rows[np.linspace(0, length - 1, _ROWS_IN_DIGEST).astype(int)]
        elif length > _ROWS_IN_DIGEST:
            # Ids must sort alike whether they came as numbers or as text.
            key = rows[self.keys[0]]
            numbers = key.cast(pl.Float64, strict=False) if key.dtype == pl.String else key
            rows = rows.top_k(_ROWS_IN_DIGEST, by=pl.lit(key if numbers.has_nulls() else numbers))
        return lottery.tickets(Sample(rows), rows.columns)

    @cached_property
    def distinctive(self) -> bool:
        """Whether others could hardly give the same rows. In a table of counts, they can."""
        changes = int(np.count_nonzero(np.diff(self._tickets)))
        return changes >= _FEWEST_CHANGES or any(map(ID_NAME.search, self.keys))

    @cached_property
    def fingerprint(self) -> str:
        """With `keys`, it does not depend on the order of the rows."""
        drawn = self._tickets
        if self.keys and len(np.unique(drawn)) == len(drawn):
            drawn = np.sort(drawn)
        source = b"" if self.distinctive or self.name else os.fsencode(self.file)
        return hashlib.blake2b(drawn.astype("<f8").tobytes() + source, digest_size=12).hexdigest()


def split(whole: Batch, name: str | None, timing: dict[str, Any]) -> Iterator[Batch]:
    """One batch or, given a time column, one for each period, in order."""
    rows = whole.rows
    if timing.get("time") is None:
        if timing.get("every") or timing.get("date_order"):
            raise InputError("--every and --date-order need the column of dates: add --time COL.")
        yield replace(whole, name=name or "")
        return
    period = dates.periods(
        rows[timing["time"]], timing.get("every", "day"), timing.get("date_order")
    )
    parts = rows.with_columns(period.alias("\0")).partition_by(
        "\0", as_dict=True, include_key=False
    )
    for (title,), part in sorted(parts.items()):
        yield replace(whole, rows=part, name=f"{str(title).strip()} {name or ''}".strip())
