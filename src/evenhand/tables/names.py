"""Text as people type it: when two spellings are one name, and how a value is spelled."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from evenhand.errors import listing, quote, unknown

#: What programs write for "no value" in a column of numbers or outcomes. A group may be "NA".
BLANKS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>", "?", ".", "\\n"})


#: Characters that take no room, and come along when text is pasted from a page.
_UNSEEN = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
#: One blank in a column of codes makes pandas write them all like this.
_WHOLE = re.compile(r"(-?\d+)\.0")


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """The same whatever the case, spacing or Unicode form, and with a final stop or a final .0."""
    folded = " ".join(unicodedata.normalize("NFKC", text).translate(_UNSEEN).casefold().split())
    return (code[1] if (code := _WHOLE.fullmatch(folded)) else folded.removesuffix(".")) or folded


def letters(text: str) -> str:
    """The same for "two_year_recid" and "Two Year Recid"."""
    return re.sub(r"[\s_\-.]+", "", fold(text)) or text


def spell(value: object) -> str | None:
    """A value as text, the same whichever engine or file it came from. None is a blank."""
    if value is None or isinstance(value, str):
        return None if value is None else str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else repr(float(value) + 0.0).removesuffix(".0")
    return str(value)


def as_number(text: str) -> float | None:
    """The number that a short piece of text spells, if any."""
    plain = fold(text).replace("\N{MINUS SIGN}", "-").replace(",", ".")
    return float(plain) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", plain) else None


@lru_cache(maxsize=4096)
def natural(name: str) -> tuple[str | float, ...]:
    """A sort key that puts "9" before "10"."""
    parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", fold(name))
    return tuple(float(part) if odd % 2 else part for odd, part in enumerate(parts))


def matches(name: str, header: Sequence[str]) -> list[int]:
    """The positions of the columns called `name`, by the strictest reading that finds any."""
    for key in (str.strip, fold, letters):
        wanted = key(name)
        if found := [i for i, title in enumerate(header) if key(title) == wanted]:
            return found
    return []


def find_columns(name: str, header: Sequence[str], source: str) -> list[int]:
    """`matches`, or an error that offers the nearest name."""
    if found := matches(name, header):
        return found
    titles = list(dict.fromkeys(title.strip() for title in header if title.strip()))
    error = unknown(f"{source} has no column", name, titles)
    if any(as_number(title) is not None for title in titles):
        error.args = (f"{error}\nIf the file has no header row, add one that names the columns.",)
    raise error


def with_rows(tally: Sequence[tuple[str, float]], most: int = 6) -> str:
    """List values with how often each occurs: 1 (412 rows) and 2 (588 rows)."""
    return listing(
        (
            f"{name if as_number(name) is not None else quote(name)} ({n:,.0f} row{'s' * (n != 1)})"
            for name, n in tally
        ),
        most=most,
    )


def group_key(group: Iterable[str | None]) -> tuple[str, ...]:
    """The same for every spelling of a group."""
    return tuple(fold(name or "") for name in group)


def find_name(typed: object, names: Sequence[str | None], problem: str) -> int:
    """The position of the name that the user typed, however they cased and spaced it."""
    wanted = spell(typed) or ""
    for at, name in enumerate(names):
        if name is not None and fold(name) == fold(wanted):
            return at
    raise unknown(problem, wanted, filter(None, names))
