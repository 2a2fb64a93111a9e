"""Lotteries in which the same person always draws the same ticket.

A ticket is a number from 0 to 1, made from a person's id or else from their row's values. Saved
rules depend on this exact arithmetic, so it uses no library's own hash, and it must never change.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InputError, plural, quote
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.tables.axes import axis_of
from evenhand.tables.sample import Sample

Hashes = NDArray[np.uint64]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_EXACT = 2**53
_FEW_ROWS = 1000
_BLANK = 0x7FF8000000000000
#: How far shared tickets may shake a group's rate, beyond what any lottery does.
_MOST_EXTRA_NOISE = 0.005


@dataclass(frozen=True)
class Draw:
    """What a lottery is keyed on: the column `id` or, without one, the values in `key`."""

    id: str | None
    key: tuple[str, ...]
    random_state: int | None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.key if self.id is None else (self.id,)

    def tickets(self, sample: Sample, rows: Ints | None = None) -> Floats:
        if self.id is not None:
            check_ids(sample, self.id)
        return tickets(sample, self.columns, self.random_state, rows)

    def too_alike(self, sample: Sample, group: Ints, entrants: Bools) -> bool:
        """Whether so many entrants share a ticket that a group's rate is left to luck."""
        rows, sizes = np.flatnonzero(entrants), np.bincount(group[: len(entrants)])
        ticket, group = tickets(sample, self.columns, self.random_state, rows), group[rows]
        _, first, sharing = np.unique(ticket + group, return_index=True, return_counts=True)
        shared, apart = (np.bincount(group[first], s, len(sizes)) for s in (sharing**2.0, sharing))
        extra = 0.5 * np.sqrt(shared - apart) / np.maximum(sizes, 1)
        return bool(((shared > 2 * apart) & (extra > _MOST_EXTRA_NOISE)).any())

    def require_fair(self, sample: Sample, group: Ints, entrants: Bools) -> None:
        """Ask for an id if there is none, and the entrants' values are too alike."""
        if self.id is None and self.too_alike(sample, group, entrants):
            raise needs_id()


def tickets(
    sample: Sample,
    columns: Sequence[str],
    random_state: int | None = 0,
    rows: Ints | None = None,
) -> Floats:
    """A ticket for each row, or for each of `rows`, from its values in `columns`."""
    size = len(sample) if rows is None else len(rows)
    state = _mix(np.full(size, (random_state or 0) % 2**64, dtype=np.uint64))
    for column in columns:
        state = _mix(state ^ _hashes(sample, column, rows))
    return (state >> np.uint64(11)) / _EXACT


def check_ids(sample: Sample, column: str) -> None:
    """Refuse blank ids, whose owners would all share one ticket."""
    if (numbers := sample.plain_array(column)) is not None and not np.isnan(numbers).any():
        return
    values = sample.series(column)
    blank = values.null_count()
    if values.dtype.is_float():
        blank += int(values.is_nan().sum())
    elif values.dtype == pl.String:
        blank += int((values.str.strip_chars() == "").sum())
    if blank:
        raise InputError(
            f"The id column {quote(column)} is blank in {plural(blank, 'row')}. Fill it in."
        )


def needs_id() -> InputError:
    return InputError(
        "This rule needs a lottery, and too many rows are alike to draw it fairly from their "
        'values.\nName a column that tells people apart: id="applicant", or --id COL.'
    )


def _mix(state: Hashes) -> Hashes:
    """One step of SplitMix64."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def _hashes(sample: Sample, column: str, rows: Ints | None) -> Hashes:
    """The same for 1, 1.0, True and "1", so that a file and a frame give one answer."""
    numbers = sample.plain_array(column)
    if (
        numbers is not None
        and (found := _of_numbers(numbers if rows is None else numbers[rows])) is not None
    ):
        return found
    values = sample.series(column) if rows is None else sample.series(column).gather(rows)
    if values.dtype == pl.Float32:
        values = values.cast(pl.String)
    if len(values) > _FEW_ROWS and (values.dtype.is_numeric() or values.dtype == pl.String):
        cast = values.cast(pl.Float64, strict=False)
        if (
            cast.null_count() == values.null_count()
            and (found := _of_numbers(cast.to_numpy())) is not None
        ):
            return found
    axis = axis_of(values)
    return np.array([hash_text(name) for name in axis.names], dtype=np.uint64)[axis.codes]


def _of_numbers(numbers: NDArray[Any]) -> Hashes | None:
    """Each number's own bits, unless some are too large for a float to tell apart."""
    if (np.abs(numbers) >= _EXACT).any():
        return None
    floats = numbers + 0.0  # which also turns -0.0 into 0.0
    return np.where(floats != floats, np.uint64(_BLANK), floats.view(np.uint64))


def hash_text(name: str | None) -> int:
    text = (name or "").strip().lower()
    text = {"false": "0", "true": "1"}.get(text, text)
    if text in ("", "nan"):
        return _BLANK
    if _NUMBER.fullmatch(text) and abs(float(text)) < _EXACT:
        return int(np.float64(float(text) + 0.0).view(np.uint64))
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")
