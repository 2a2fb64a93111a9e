"""Writing rows back out, a batch at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from evenhand.errors import InputError, listing, quote

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
#: Text that a spreadsheet would run as a formula. A plain signed number is not.
_FORMULA = r"^([=@\t\r]|[+-].*[^0-9.,eE%+\- ])"


def check_ending(named: Path) -> str:
    """The ending of a table's name, if that is of a format that can be written."""
    ending, known = named.suffix.lower(), [*_SEPARATORS, ".parquet"]
    if ending not in known:
        raise InputError(
            f"Cannot tell which format {named} should be. End its name in {listing(known, 'or')}."
        )
    return ending


def write(
    batches: Iterator[pl.DataFrame],
    header: Sequence[str],
    scratch: Path,
    named: Path,
    separator: str | None,
) -> None:
    """Write to `scratch` in the format that the ending of `named` stands for.

    `separator` is the source's, if that was a text table: its cells are then copied untouched.
    From any other source, text that a spreadsheet would run gets an apostrophe before it.
    """
    ending = check_ending(named)
    if ending == ".parquet":
        _parquet(batches, header, scratch)
        return
    titles = pl.DataFrame([list(header)], orient="row")
    between = separator if separator and ending != ".tsv" else _SEPARATORS[ending]
    with scratch.open("wb") as file:
        for batch in chain([titles], batches):
            cells = batch if separator else _inert(batch)
            cells.with_columns(pl.col(pl.String).replace("", None)).write_csv(
                file, include_header=False, separator=between
            )


def _inert(batch: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    plain = batch.with_columns((pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String))
    return plain.with_columns(
        pl.when(text.str.contains(_FORMULA)).then("'" + text).otherwise(text).name.keep()
    )


def _parquet(batches: Iterator[pl.DataFrame], header: Sequence[str], scratch: Path) -> None:
    if repeated := [title for title in header if header.count(title) > 1]:
        raise InputError(
            f"Parquet cannot hold two columns called {quote(repeated[0])}. Write a .csv."
        )
    renamed = (batch.rename(dict(zip(batch.columns, header, strict=True))) for batch in batches)
    first = next(renamed, None)
    if first is None:
        return
    failures: list[InputError] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], renamed)
        except InputError as error:  # Polars would wrap it in an error of its own
            failures.append(error)

    try:
        register_io_source(source, schema=first.schema).sink_parquet(scratch)
    except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
        raise OSError(str(error)) from error
    if failures:
        raise failures[0]
