"""Templates and terms: the bundled ones, the user's, and how a term is put into a template."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, quote
from evenhand.measure.counts import Grouping
from evenhand.measure.paired import FEWEST_UNITS, MOST_GROUPS
from evenhand.mitigate.pre.terms import VOWEL_SOUND
from evenhand.tables.files import read_text
from evenhand.tables.names import find_columns, fold, matches
from evenhand.tables.rows import read_frame
from evenhand.tables.sample import Sample

SLOT, ATTRIBUTE = "{}", "{attribute}"
MOST_SENTENCES = 2_000_000
BUNDLED = (
    "The bundled lists are small, English and model-written. They can show a bias, and cannot "
    "rule one out: add lists from your own use."
)


@cache
def bundled() -> dict[str, Any]:
    """The model-written sets that come with Evenhand."""
    return dict(json.loads((files("evenhand") / "data" / "probe-sets.json").read_bytes()))


def read_list(source: Any, column: str, beside: str | None = None) -> pl.DataFrame:
    """Distinct entries under `column`, and the column `beside` if the source has it.

    The source is a list, a .txt file with an entry on each line, or any table.
    """
    is_file = isinstance(source, str | os.PathLike)
    if is_file and Path(source).suffix.lower() == ".txt":
        entries = pl.DataFrame({column: read_text(source).splitlines()}, {column: pl.String})
    elif is_file or Sample.is_frame(source):
        rows = read_frame(source, text=(column,))[0]
        name = str(source) if is_file else "The table"
        found = {column: find_columns(column, rows.columns, name)}
        if beside and matches(beside, rows.columns):
            found[beside] = matches(beside, rows.columns)
        entries = rows.select(pl.nth(at[0]).alias(title) for title, at in found.items())
    else:
        listed = list(source) if isinstance(source, Iterable) else [source]
        if not all(isinstance(entry, str) for entry in listed):
            raise InputError(f"Each {column} must be text. Give a list of them, or a file.")
        entries = pl.DataFrame({column: [*map(str, listed)]}, {column: pl.String})
    entries = entries.with_columns(pl.col(column).cast(pl.String).str.strip_chars())
    entries = entries.filter(pl.col(column) != "").unique(maintain_order=True)
    if entries.is_empty():
        raise InputError(f"{source if is_file else 'The list'} holds no {column}. Give some.")
    return entries


def read_terms(source: Any) -> dict[str, list[str]]:
    """The terms to compare with each other, by attribute. By default, the bundled ones."""
    source = bundled()["terms"] if source is None else source
    if isinstance(source, Mapping):
        terms = {
            str(name): read_list(own, "term")["term"].to_list() for name, own in source.items()
        }
    else:
        entries = read_list(source, "term", "attribute")
        attributes = entries.get_column("attribute", default=pl.Series([None] * len(entries)))
        terms, spelled = {}, dict[str, str]()
        for attribute, term in zip(attributes, entries["term"], strict=True):
            name = str(attribute or "term")
            terms.setdefault(spelled.setdefault(fold(name), name), []).append(term)
    for attribute, own in (terms or {"term": []}).items():
        if not 2 <= len(own) <= MOST_GROUPS:
            raise InputError(
                f"There are {len(own):,} terms for {quote(attribute)}. Give from 2 to "
                f"{MOST_GROUPS}, to compare with each other."
            )
    return terms


def term_groups(attribute: str, terms: Sequence[str]) -> Grouping:
    return Grouping((attribute,), tuple((term,) for term in terms), np.arange(len(terms)))


def term_pattern(terms: Sequence[str]) -> re.Pattern[str]:
    """Finds any of the terms as a whole word, the longest first."""
    choices = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
    return re.compile(rf"(?<![\w-])(?:{choices})(?![\w-])", re.IGNORECASE)


def check_templates(
    templates: Sequence[str], fillings: int, slots: Sequence[str] = (SLOT,)
) -> None:
    """Refuse templates that lack a slot, or are too few or too many."""
    for slot in slots:
        if bare := [template for template in templates if slot not in template]:
            raise InputError(
                f"There is no {slot} in {listing(map(quote, bare), most=2)}.\nPut {slot} where the "
                f"{'term' if slot == SLOT else 'attribute'} goes."
            )
    if len(templates) < FEWEST_UNITS:
        raise InputError(
            f"Intervals are over templates, so at least {FEWEST_UNITS} different ones are needed; "
            f"there are {len(templates)}.\nAdd more wordings."
        )
    if len(templates) * fillings > MOST_SENTENCES:
        raise InputError(
            f"This would make {len(templates) * fillings:,} sentences, and the limit is "
            f"{MOST_SENTENCES:,}. Take fewer templates or terms."
        )


def fill(template: str, term: str, slot: str = SLOT) -> str:
    """Put a term in, with "a" or "an" to match and a capital at the start of a sentence.

    >>> fill("{} people met a {} cook.", "elderly")
    'Elderly people met an elderly cook.'
    """
    article = "n" if VOWEL_SOUND.match(term) else ""
    done, *rest = template.split(slot)
    for after in rest:
        done = re.sub(r"\b([Aa])n? $", rf"\g<1>{article} ", done)
        starts = not done or done.endswith((". ", "! ", "? "))
        done += (term[:1].upper() + term[1:] if starts else term) + after
    return done
