"""Group names: which spellings are one group, their order, and how many there may be."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise

from evenhand.errors import InputError, listing, quote
from evenhand.measure.counts import Axis, Counts
from evenhand.tables.names import BLANKS, as_number, fold, natural, spell

MOST_GROUPS = 10_000
MOST_INTERSECTIONS = 50_000
#: An attribute with more distinct numbers than this is a quantity, like age, and not codes.
_MOST_WHOLE_CODES = 30
_MOST_OTHER_CODES = 10
#: A column in which nearly every person has a value of their own is an id.
_ID_SHARE = 0.9


def band_names(edges: Sequence[float], spelled: Callable[[float], str | None] = spell) -> list[str]:
    """The name of each band. A band holds its lower edge."""
    cuts = [spelled(edge) for edge in edges]
    inner = (f"{low} to under {high}" for low, high in pairwise(cuts))
    return [f"under {cuts[0]}", *inner, f"{cuts[-1]} and over"]


def check_size(counts: Counts) -> None:
    """Refuse attributes that have too many values to be groups."""
    people = max(counts.people.sum(), counts.rows.sum())
    for column in counts.plan.attributes:
        names = [name for name in counts.attributes[column].names if name and name.strip()]
        if len(names) <= _MOST_OTHER_CODES:
            continue
        personal = len(names) > _ID_SHARE * people
        codes = column in counts.plan.bins
        if not codes and not (personal and len(names) > MOST_GROUPS):
            _check_not_quantity(column, names, personal)
        if len(names) > MOST_GROUPS or (personal and not codes and len(names) > _MOST_WHOLE_CODES):
            raise InputError(
                f"Column {quote(column)} has {len(names):,} different values in {people:,.0f} rows "
                f"(such as {quote(min(names))}): too many to be groups. Is it an id?\nChoose a "
                f"column of categories, of which the limit is {MOST_GROUPS:,}, or cut numbers "
                f"into bands with --bins."
            )
    attributes = counts.plan.attributes
    if len(attributes) > 1 and len(counts.rows) > MOST_INTERSECTIONS:
        combinations = len(counts.combinations(attributes)[1])
        if combinations > MOST_INTERSECTIONS:
            raise InputError(
                f"{listing(map(quote, attributes))} form {combinations:,} or more combinations, "
                "and "
                f"the limit is {MOST_INTERSECTIONS:,}.\nAudit fewer attributes at a time."
            )


def _check_not_quantity(column: str, names: list[str], personal: bool) -> None:
    numbers = []
    for name in names:
        if fold(name) not in BLANKS:
            # A leading zero marks a code, such as a postcode.
            number = None if re.match(r"\s*0\d", name) else as_number(name.strip("$€£¥% "))
            if number is None:
                return
            numbers.append(number)
    numbers = sorted(set(numbers))
    whole = all(number.is_integer() for number in numbers)
    if len(numbers) > (_MOST_WHOLE_CODES if whole and not personal else _MOST_OTHER_CODES):
        thirds = dict.fromkeys(float(f"{numbers[len(numbers) * i // 3]:.2g}") for i in (1, 2))
        raise InputError(
            f"Column {quote(column)} holds {len(numbers):,} different numbers, from "
            f"{spell(numbers[0])} to {spell(numbers[-1])}: too many to be groups.\n"
            f"Cut it into bands, as in --bins {column}={','.join(str(spell(t)) for t in thirds)}, "
            f"or add --bins {column}=none if the numbers are codes."
        )


def tidy_names(
    counts: Counts, column: str, axis: Axis, edges: Sequence[float] = ()
) -> tuple[Axis, list[str]]:
    """Merge spellings under the commonest, sort the names with the blank last, and note merges."""
    tallies = axis.total(counts.people).tolist()
    spellings: dict[str, list[tuple[float, str]]] = {}
    for name, people in zip(axis.names, tallies, strict=True):
        if name is not None and people and (key := fold(name)):
            spellings.setdefault(key, []).append((-people, name))
    chosen = {key: _trimmed(min(found)[1]) for key, found in spellings.items()}
    bands = {name: index for index, name in enumerate(band_names(edges))} if edges else {}
    order = [
        *sorted(chosen.values(), key=lambda name: (bands.get(name), natural(name), name)),
        None,
    ]
    tidy = axis.renamed([chosen.get(fold(name or "")) for name in axis.names], order)
    merged = sorted(
        f"{listing(quote(name) for _, name in sorted(found))} as {quote(chosen[key])}"
        for key, found in spellings.items()
        if len(found) > 1
    )
    if not merged:
        return tidy, []
    return tidy, [
        f"In {quote(column)}, names that differ only in case, spacing, or a final stop or .0 were "
        "counted together: "
        f"{'; '.join(merged[:5])}{f'; and {len(merged) - 5:,} more' if merged[5:] else ''}."
    ]


def _trimmed(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())
