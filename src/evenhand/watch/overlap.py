"""Rows that were fed before, in a file that overlaps an earlier one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from evenhand.errors import InputError, quote
from evenhand.measure.plan import Plan
from evenhand.mitigate import lottery
from evenhand.tables.names import BLANKS, fold
from evenhand.tables.sample import Sample
from evenhand.watch.batches import ID_NAME, Batch

#: In fewer rows than this, any column may be distinct by chance.
_FEWEST_ROWS = 50
_SAMPLE_ROWS = 5000
#: A saved mark is 53 bits of hash for a row's id, 8 for its other values, and a flag for a label.
_VALUES, _LABELLED, _ID_SHIFT = 0b1_1111_1110, 1, 9
#: Ids that were not named may be row numbers or returning customers, so the rows that share them
#: must agree. Where rows vary widely, this share will do. Elsewhere all must, and be so many.
_AGREEING, _FEWEST_SHARED = 0.95, 10


@dataclass(frozen=True)
class Identity:
    """How a decision is known when it comes again."""

    ids: list[str]
    #: The columns that must bear out ids which the user did not name.
    others: list[str]

    @classmethod
    def of(cls, rows: pl.DataFrame, plan: Plan, id: str | None) -> Self | None:
        """By `id`, or else by any columns that look like ids."""
        if id is not None:
            lottery.check_ids(Sample(rows), id)
            return cls([id], [])
        names = [c.name for c in rows if c.name != plan.label and not c.dtype.is_nested()]
        names.sort(key=fold)
        ids = [name for name in names if name not in plan.columns and _names_rows(rows[name])]
        return cls(ids, [name for name in names if name not in ids]) if ids else None

    def repeats(self, batch: Batch, saved: Iterable[bytes]) -> tuple[Batch | None, bytes]:
        """The part of a batch that `saved` marks cover, as it was then; and marks for the rest."""
        plan = batch.plan
        sizes = [pl.col(name) > 0 for name in (plan.weight, plan.count) if name]
        rows = batch.rows.filter(_filled(str(plan.output)), *sizes)
        hashes, values = (
            (lottery.tickets(Sample(rows), columns) * 2**53).astype(np.int64)
            for columns in (self.ids, self.others)
        )
        own = hashes << _ID_SHIFT | values & _VALUES
        distinct, first, index = np.unique(hashes, return_index=True, return_inverse=True)
        if len(distinct) < len(rows) and not self.others:
            twice = rows[int(np.bincount(index)[index].argmax()), self.ids[0]]
            raise InputError(
                f"The id {quote(twice)} is in more than one row of {quote(self.ids[0])}. "
                "Name a column that tells decisions apart."
            )
        varied = len(np.unique(own & _VALUES)) > min(len(rows) / 2, 100)
        seen, had_label = np.zeros((2, len(distinct)), dtype=bool)
        # Few saved marks share their leading bits with a row here. Only those are searched for.
        bits = min(max(len(distinct).bit_length() + 6, 20), 26)
        possible = np.zeros(2**bits, dtype=bool)
        possible[distinct >> (53 - bits)] = True
        for every in (np.frombuffer(blob, "<i8") for blob in saved):
            if not len(marks := every[possible.take(every >> (53 + _ID_SHIFT - bits))]):
                continue
            at = np.searchsorted(distinct, marks >> _ID_SHIFT).clip(max=len(distinct) - 1)
            same = distinct[at] == marks >> _ID_SHIFT
            at, marks = at[same], marks[same]
            agreeing = (own[first[at]] == marks & ~_LABELLED).sum()
            least = max(len(at), min(_FEWEST_SHARED, len(every) / 2))
            least = _AGREEING * len(at) if varied else least
            if agreeing >= least or not self.others:
                seen[at] = True
                had_label[at[marks & _LABELLED > 0]] = True
        seen, had_label = seen[index], had_label[index]
        has_label = had_label
        if plan.label is not None:
            has_label = rows.select(_filled(plan.label)).to_series().to_numpy()
            rows = rows.with_columns(pl.when(pl.Series(had_label)).then(plan.label))
        fresh = np.sort((own | has_label)[~seen | (has_label & ~had_label)]).astype("<i8").tobytes()
        return replace(batch, rows=rows.filter(seen)) if seen.any() else None, fresh


def _filled(column: str) -> pl.Expr:
    text = pl.col(column).cast(pl.String).str.strip_chars().str.to_lowercase()
    return ~text.is_in(BLANKS).fill_null(True)


def _names_rows(column: pl.Series) -> bool:
    """Whether its values are distinct, and are named as ids, run in order or are codes like A17."""
    first = column.head(_SAMPLE_ROWS)
    if len(first) < _FEWEST_ROWS or not (first.dtype.is_integer() or first.dtype == pl.String):
        return False
    if first.n_unique() < 0.98 * len(first):
        return False
    if ID_NAME.search(column.name):
        return True
    numbers = first.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return bool(first.cast(pl.String).str.contains(r"\pL.*\d|\d.*\pL").all())
    return numbers.is_sorted() or numbers.is_sorted(descending=True)
