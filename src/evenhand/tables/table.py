"""A table on some engine, and the checked way to run a query on it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import polars as pl
from narwhals.exceptions import InvalidOperationError, NarwhalsError

from evenhand.errors import InputError, quote
from evenhand.tables import layout, numbers
from evenhand.tables.names import find_columns
from evenhand.tables.numbers import Numbers

Frame = nw.LazyFrame[Any]

#: A column that a query must carry through, by its maximum. It is above 0 where a row is unsound.
FAULT = "evenhand_fault"
_BATCH_ROWS = 100_000
_NUMBER_SAMPLE_ROWS = 1000
_MOST_SHAPES = 10_000


@dataclass(frozen=True)
class Table:
    """Rows that have not been read yet."""

    name: str
    frame: Frame
    #: The title of each of the frame's columns. One beyond these catches overlong rows.
    header: tuple[str, ...]
    #: The number of rows, where it is known without reading them.
    height: int | None = None
    #: The kind of frame that the caller gave, and so gets back.
    kind: str = "polars"
    notes: tuple[str, ...] = ()
    may_hold_empty_rows: bool = False
    separator: str | None = None
    #: The decimal mark that the user gave, and the one to assume where a column could have either.
    decimal: str | None = None
    likely_decimal: str | None = "."
    #: Searches the source for what stops it from being read.
    explain: Callable[[], InputError | None] = lambda: None

    def without_empty_rows(self) -> Self:
        """Leave out empty rows. This costs a look at every column, so it is done only at need."""
        if not self.may_hold_empty_rows:
            return self
        rows = layout.drop_empty(self.frame.to_native())
        return replace(self, frame=nw.from_native(rows), may_hold_empty_rows=False)

    def head(self, rows: int) -> Self:
        return replace(self, frame=self.frame.head(rows))

    @cached_property
    def _dtypes(self) -> list[nw.dtypes.DType]:
        return self.frame.collect_schema().dtypes()

    def positions(self, name: str) -> list[int]:
        return find_columns(name, self.header, self.name)

    def dtype(self, name: str) -> nw.dtypes.DType:
        return self._dtypes[self.positions(name)[0]]

    def query(
        self, columns: Mapping[str, str | Numbers], then: Callable[[Frame], Frame]
    ) -> pl.DataFrame:
        """Select `columns` under the given aliases, apply `then`, and collect the result.

        Numbers come as floats, with null for a blank or a NaN.
        """
        return self._run(columns, then)[0]

    def rows(self, names: Sequence[str]) -> pl.DataFrame:
        """Some columns as they are, in memory and under the given names."""
        found = [self.positions(name) for name in names]
        if self.height is not None and all(len(at) == 1 for at in found):  # nothing to check or run
            frame: pl.DataFrame = self.frame.to_native().collect(engine="in-memory")
            return pl.DataFrame(
                [frame[:, at].alias(n) for (at,), n in zip(found, names, strict=True)]
            )
        frame = self.query({f"c{i}": name for i, name in enumerate(names)}, lambda rows: rows)
        frame.columns = list(names)
        return frame

    def batches(
        self, columns: Mapping[str, str | Numbers]
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each batch of rows as it stands, and its `columns` as `query` would give them.

        A first pass checks every row, so that nothing is handed out from a faulty table.
        """
        chosen = self._run(columns, lambda rows: rows.select(nw.all().max()))[1]
        own = self.frame.collect_schema().names()[: len(self.header)]
        read = {f"\0{alias}": column for alias, column in chosen.items()}
        with reading(self.name, self.explain):
            for batch in (
                self.frame.with_columns(**read).to_native().collect_batches(chunk_size=_BATCH_ROWS)
            ):
                inputs = batch[list(read)]
                inputs.columns = list(chosen)
                yield batch[own], inputs

    def _run(
        self, columns: Mapping[str, str | Numbers], then: Callable[[Frame], Frame]
    ) -> tuple[pl.DataFrame, dict[str, nw.Expr]]:
        """The result of a query, and the expressions that proved to read its columns."""
        names = dict.fromkeys(c if isinstance(c, str) else c.name for c in columns.values())
        faults = self._faults(list(names))
        codes = [test.cast(nw.Int32) * (i + 1) for i, (test, _) in enumerate(faults)]
        check = {FAULT: nw.max_horizontal(codes) if codes[1:] else codes[0]} if codes else {}

        def run(quickly: bool) -> tuple[pl.DataFrame, dict[str, nw.Expr]]:
            chosen = {
                alias: self._plain(column)
                if isinstance(column, str)
                else self._number(column, quickly)
                for alias, column in columns.items()
            }
            return collect(then(self.frame.select(**chosen, **check))), chosen

        with reading(self.name, self.explain):
            try:
                result, chosen = run(quickly=self.frame.implementation.is_polars())
            except InvalidOperationError:  # some number was not as plain as the first ones
                result, chosen = run(quickly=False)
            if check and (worst := result[FAULT].max()):
                raise faults[int(worst) - 1][1]()  # type: ignore[arg-type]
        return result.drop(FAULT) if check else result, chosen

    def _faults(self, names: list[str]) -> list[tuple[nw.Expr, Callable[[], InputError]]]:
        """Tests that no row may meet, each with its error."""
        faults: list[tuple[nw.Expr, Callable[[], InputError]]] = []
        for name in names:
            first, *repeats = (nw.nth(i).cast(nw.String) for i in self.positions(name))
            error = InputError(
                f"{self.name} has more than one column called {quote(name)}, and their values "
                "differ.\nRename all but the one that you mean."
            )
            for repeat in repeats:
                a, b = (text.fill_null("").str.strip_chars() for text in (first, repeat))
                faults.append((a != b, lambda error=error: error))  # type: ignore[misc]
        if len(self._dtypes) > len(self.header):
            too_long = nw.nth(len(self.header)).str.strip_chars().fill_null("") != ""
            general = InputError(
                f"{self.name} has a row with more values than its header has names."
            )
            faults.append((too_long, lambda: self.explain() or general))
        return faults

    def _plain(self, name: str) -> nw.Expr:
        dtype = self.dtype(name)
        if dtype.is_nested() or dtype in (nw.Object, nw.Binary):
            raise InputError(f"Column {quote(name)} must hold text or numbers, not {dtype}.")
        return nw.nth(self.positions(name)[0])

    def _number(self, column: Numbers, quickly: bool) -> nw.Expr:
        values, dtype = self._plain(column.name), self.dtype(column.name)
        if dtype.is_temporal():
            raise InputError(f"Column {quote(column.name)} must hold numbers, not dates or times.")
        if dtype.is_numeric() or dtype == nw.Boolean:
            number = values.cast(nw.Float64)
            return number.fill_nan(None) if dtype.is_float() else number
        text = values.cast(nw.String)
        if column.unknown:
            unknown = [value.strip().lower() for value in column.unknown]
            text = nw.when(~text.str.strip_chars().str.to_lowercase().is_in(unknown)).then(text)
        if quickly:
            likely = None if column.whole else self.likely_decimal
            first = collect(self.frame.head(_NUMBER_SAMPLE_ROWS).select(text=text))["text"]
            plain = numbers.quick(text, first.drop_nulls().to_list(), self.decimal, likely)
            if plain is not None:
                return plain.fill_nan(None)
        shapes = self.frame.select(text=text, shape=numbers.shape(text)).drop_nulls()
        examples = collect(shapes.group_by("shape").agg(nw.col("text").min()).head(_MOST_SHAPES))
        found = examples["text"].sort().to_list()
        try:
            return numbers.careful(text, found, column, self.decimal, self.likely_decimal)
        except InputError as error:  # the odd value may have slipped in from another column
            raise self.explain() or error from None


def collect(frame: Frame) -> pl.DataFrame:
    """Run a query on its own engine, and bring the result here."""
    options = {"engine": "streaming"} if frame.implementation.is_polars() else {}
    result: pl.DataFrame = frame.collect(backend="polars", **options).to_native()
    return result


@contextmanager
def reading(name: str, explain: Callable[[], InputError | None] = lambda: None) -> Iterator[None]:
    """Turn a failure to read into an error that a user can act on."""
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        NarwhalsError,
        OSError,
        UnicodeError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().split("\n")[0]
        raise explain() or InputError(f"{name} cannot be read: {cause}") from error
