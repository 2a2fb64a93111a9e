"""Answers that name no group, such as "Prefer not to say"."""

import re
from dataclasses import replace
from functools import lru_cache

from evenhand.errors import listing, quote
from evenhand.measure.counts import Counts
from evenhand.tables.names import BLANKS, fold, group_key

_REFUSING = (
    r"not|\w+n['\u2019]t|unk(nown)?|missing|blank|opt(ed)?|select"
    r"|un(specified|disclosed|declared|reported|answered|stated|available)"
    r"|(no|none) (answer|response|data|given)"
)
#: Any other word may name a category, as in "Asian, not otherwise specified".
_FILLING = (
    r"i|do|does|did|to|or|one|out|self|race|ethnicity|gender|sex|applicable"
    r"|(say|answer|disclos|identif|declar|stat|specif|provid|know|report|given|availab|respond"
    r"|shar|record|collect|indicat)\w*"
)
_NOTHING_ELSE = re.compile(rf"(({_FILLING})\W+)*({_REFUSING})(\W+({_REFUSING}|{_FILLING}))*\W*")
#: These mean a refusal in any company.
_REFUSAL = re.compile(
    r"\b(declin|refus|(prefer\w*|rather|ch\w+se) not|(not|\w+n['\u2019]t) (wish|want)"
    r"|not provided by)|^[-?]+$"
)
#: A remark in brackets, or a code like "9:" or "U -" at the start.
_ASIDE = re.compile(r"(?<=.)\(.*?\)|^\w{1,2} *[-:.=] *|^\(")


@lru_cache(maxsize=4096)
def is_refusal(name: str) -> bool:
    """Whether an answer only says that there is no answer."""
    folded = fold(name)
    if folded in BLANKS:
        return folded not in ("", "na")  # which may be North America
    return bool(_REFUSAL.search(folded) or _NOTHING_ELSE.fullmatch(_ASIDE.sub("", folded)))


def with_unknowns_blank(raw: Counts, refusals: bool = False) -> Counts:
    """Blank the plan's unknown values, and any `refusals`. Refusals that stay are noted."""
    named = group_key(raw.plan.unknown)
    attributes, notes = dict(raw.attributes), list(raw.notes)
    for column in raw.plan.groups:
        axis = attributes[column]
        refused = {name for name in axis.names if name and is_refusal(name)}
        unknown = {name for name in axis.names if name and fold(name) in named}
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
