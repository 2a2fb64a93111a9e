"""The people on the page, and what each model says about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from evenhand.errors import InputError, quote, unknown
from evenhand.explorer.predictors import Answer, Predictor
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.criteria import Limits
from evenhand.tables.edits import with_columns
from evenhand.tables.names import fold, spell
from evenhand.tables.outcomes import same_as
from evenhand.tables.sample import Sample

#: A column of numbers with no more values than this is treated as categories.
FEW_VALUES = 12
_BOOLEANS = ("true", "false")


@dataclass(frozen=True, eq=False)
class World:
    title: str
    #: The columns that describe a person, in the kind of frame that the models take.
    people: Sample
    #: Each person's row in the data, from 1, and a note on any rows that were left out.
    numbers: Ints
    notes: tuple[str, ...]
    predictors: tuple[Predictor, ...]
    answers: tuple[Answer, ...]
    task: str
    label: str | None
    #: The outcome as given, and for two classes as 1, 0 and NaN.
    outcome: pl.Series | None
    truth: Floats
    groups: tuple[str, ...]
    graph: Mapping[str, Any] | None
    limits: Mapping[str, Any]
    punitive: bool

    @cached_property
    def frame(self) -> pl.DataFrame:
        frame = self.people.polars()
        text = (name for name, kind in frame.schema.items() if not kind.is_numeric())
        return frame.with_columns(
            pl.col(pl.Float32, pl.Float64).fill_nan(None), *(frame[n].cast(pl.String) for n in text)
        )

    @cached_property
    def quantities(self) -> frozenset[str]:
        """The columns that hold amounts, and not categories or codes."""
        numeric = (column for column in self.frame if column.dtype.is_numeric())
        return frozenset(column.name for column in numeric if column.n_unique() > FEW_VALUES)

    @cached_property
    def classes(self) -> tuple[str, str]:
        """What the data calls a negative outcome and a positive one."""
        outcome = pl.Series([None] * len(self.truth)) if self.outcome is None else self.outcome
        held = (outcome.filter(self.truth == side).unique() for side in (0, 1))
        no, yes = (" or ".join(sorted(str(spell(value)) for value in values)) for values in held)
        return (no, yes) if no and yes else ("0", "1")

    @property
    def live(self) -> bool:
        """Whether there are models to ask about people who do not exist."""
        return all(predictor.model is not None for predictor in self.predictors)

    @property
    def rules(self) -> Limits:
        limits = Limits.given(**self.limits)
        return limits if self.task == "regression" else limits.for_rates()

    def column(self, name: object) -> pl.Series:
        if not isinstance(name, str) or name not in self.frame.columns:
            raise unknown("There is no column", str(name), self.frame.columns)
        return self.frame[name]

    def as_text(self, row: int) -> dict[str, str]:
        """A real person's values, as the page shows them."""
        return {name: spell(value) or "" for name, value in self.frame.row(row, named=True).items()}

    def as_held(self, name: str, typed: Any) -> str | None:
        """A typed value, spelled as its column spells it. A new value stays as it is."""
        column, text = self.column(name), spell(typed) or None
        if column.dtype.is_numeric():
            return text
        if name in self._booleans and (text or not column.has_nulls()):
            if not (side := same_as(text, {"true", "false"})):
                raise InputError(f"{quote(name)} is true or false. Type one of those.")
            return side.pop()
        if text is None or (column == text).any():
            return text
        return next(iter(same_values(column, text)), text)

    @cached_property
    def _booleans(self) -> frozenset[str]:
        spelled = (c for c in self.frame.select(pl.col(pl.String)) if c.is_in(_BOOLEANS).all())
        return frozenset(c.name for c in spelled if self.people.series(c.name).dtype == pl.Boolean)

    def edited(self, rows: Ints, changes: Mapping[str, Sequence[Any]]) -> Sample:
        """Some rows, with a new value for each of them in some columns. Values may be as typed."""
        columns = {}
        for name, values in changes.items():
            kind = self.column(name).dtype
            held = {value: self.as_held(name, value) for value in set(values)}
            new = pl.Series(name, [held[value] for value in values], dtype=pl.String)
            if kind.is_numeric():
                numbers = Sample(new.to_frame()).numbers(name)
                new = pl.Series(name, numbers, nan_to_null=True)
                new = new.cast(kind) if kind.is_float() or (numbers % 1 == 0).all() else new
            elif name in self._booleans:
                new = new == "true"
            columns[name] = new
        return with_columns(self.people.take(rows), columns) if columns else self.people.take(rows)


def same_values(column: pl.Series, typed: str) -> list[str]:
    """The values of a text column that `typed` stands for: in any case, or as any yes or no."""
    held, sides = column.drop_nulls().unique(maintain_order=True).to_list(), {"yes", "no"}
    if len(held) == 2 and same_as(held[0], sides) | same_as(held[1], sides) == sides:
        return [value for value in held if same_as(value, sides) == same_as(typed, sides)]
    return [value for value in held if fold(value) == fold(typed)]
