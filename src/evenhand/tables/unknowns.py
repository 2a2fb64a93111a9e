"""Answers that name no group, such as "Prefer not to say"."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evenhand.errors import listing, quote
from evenhand.measure.counts import Counts
from evenhand.tables.names import fold

_UNKNOWN = re.compile(
    r"n/a|null|#n/a|[-?]+|missing|blank|none given|no (answer|response|data)|opt(ed)?[ -]out"
    r"|.*\b(unknown|declin\w+|refus\w+|un(specified|disclosed|declared|reported|answered))\b.*"
    r"|.*(\bnot|n['\u2019]t)\b.*\b(say|answer|disclos|identif|declar|stat|specif|provid|known|report|"
    r"given|availab|respond|share)\w*.*"
)


def with_unknowns_blank(raw: Counts, named: Sequence[object], refusals: bool) -> Counts:
    """Blank the `named` groups, and any `refusals` to answer. Refusals that stay are noted."""
    also = {fold(str(name)) for name in named}
    attributes, notes = dict(raw.attributes), list(raw.notes)
    for column in raw.plan.groups:
        axis = attributes[column]
        refused = {name for name in axis.names if name and _UNKNOWN.fullmatch(fold(name))}
        unknown = {name for name in axis.names if name and fold(name) in also}
        if unknown := unknown | refused if refusals else unknown:
            names = [None if name in unknown else name for name in axis.names]
            attributes[column] = axis.renamed(names, dict.fromkeys(names))
            notes.append(f"In {quote(column)}, {_quoted(unknown)} counted as unknown.")
        if kept := refused - unknown:
            notes.append(
                f"In {quote(column)}, {_quoted(kept)} may mean no answer, but counted as a group. "
                "--unknown VALUE leaves a value out of the comparisons."
            )
    return replace(raw, attributes=attributes, notes=tuple(notes))


def _quoted(names: set[str]) -> str:
    return listing(map(quote, sorted(names)))
