"""Rows that were fed before, in a file that overlaps an earlier one."""

import re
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
from evenhand.watch.batches import Batch

_ID_NAME = re.compile(r"((?i:(^|[\W_])(id|uuid))|[a-z]I[Dd])$")
#: In fewer rows than this, any column may be distinct by chance.
_FEWEST_ROWS = 50
_SAMPLE_ROWS = 5000
#: A saved mark is a row's 53-bit hash, with these two flags below it.
_LABELLED, _NUMBERED = 1, 2


@dataclass(frozen=True)
class Identity:
    """How a decision is known when it comes again."""

    columns: list[str]
    #: Whether the only ids start at 0 or 1, as row numbers do in every new file.
    numbered: bool = False
    #: Whether the other columns nearly tell rows apart, so that few could match by chance.
    varied: bool = False

    @classmethod
    def of(cls, rows: pl.DataFrame, plan: Plan, id: str | None) -> Self | None:
        """By `id`. Else by all but the label, if some column is an id. Else there is no way."""
        if id is not None:
            lottery.check_ids(Sample(rows), id)
            return cls([id])
        columns = [c for c in rows if c.name != plan.label and not c.dtype.is_nested()]
        ids = [
            column for column in columns if column.name not in plan.columns and _names_rows(column)
        ]
        if not ids:
            return None
        numbered = all(column.cast(pl.Int64, strict=False).min() in (0, 1) for column in ids)
        names = sorted((column.name for column in columns), key=fold)
        rest = rows.head(_SAMPLE_ROWS).select(names).drop(column.name for column in ids)
        return cls(names, numbered, numbered and rest.n_unique() >= 0.9 * len(rest))

    def counted(self, batch: Batch, saved: Iterable[bytes]) -> tuple[Batch | None, bytes]:
        """The part of a batch that `saved` marks cover, as it was then; and marks for the rest."""
        plan = batch.plan
        sizes = [pl.col(name) > 0 for name in (plan.weight, plan.count) if name]
        rows = batch.rows.filter(_filled(str(plan.output)), *sizes)
        hashes = (lottery.tickets(Sample(rows), self.columns) * 2**53).astype(np.int64)
        distinct, index = np.unique(hashes, return_inverse=True)
        if len(distinct) < len(rows) and len(self.columns) == 1:
            twice = rows[int(np.bincount(index)[index].argmax()), self.columns[0]]
            raise InputError(
                f"The id {quote(twice)} is in more than one row of {quote(self.columns[0])}. "
                "Name a column that tells decisions apart."
            )
        seen, had_label = np.zeros((2, len(distinct)), dtype=bool)
        # Few saved marks share their leading bits with a row here. Only those are searched for.
        bits = min(max(len(distinct).bit_length() + 6, 20), 26)
        possible = np.zeros(2**bits, dtype=bool)
        possible[distinct >> (53 - bits)] = True
        for every in (np.frombuffer(blob, "<i8") for blob in saved):
            if not len(marks := every[possible.take(every >> (55 - bits))]):
                continue
            at = np.searchsorted(distinct, marks >> 2).clip(max=len(distinct) - 1)
            same = distinct[at] == marks >> 2
            most = same.sum() >= max(min(len(every), len(rows)), _FEWEST_ROWS) / 2
            if self.numbered and every[0] & _NUMBERED and not (self.varied and most):
                continue
            seen[at[same]] = True
            had_label[at[same & (marks & _LABELLED > 0)]] = True
        seen, had_label = seen[index], had_label[index]
        has_label = had_label
        if plan.label is not None:
            has_label = rows.select(_filled(plan.label)).to_series().to_numpy()
            rows = rows.with_columns(pl.when(pl.Series(had_label)).then(plan.label))
        marks = hashes << 2 | has_label * _LABELLED | self.numbered * _NUMBERED
        fresh = np.sort(marks[~seen | (has_label & ~had_label)]).astype("<i8").tobytes()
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
    if _ID_NAME.search(column.name):
        return True
    numbers = first.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return bool(first.cast(pl.String).str.contains(r"\pL.*\d|\d.*\pL").all())
    return numbers.is_sorted() or numbers.is_sorted(descending=True)
