"""Swapping gendered words, or any pairs of terms, in English text."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from evenhand.errors import InputError, quote

Pairs = tuple[tuple[str, str], ...]

# Model-written. Words with a common second meaning (miss, count, master) are left out.
_NOUNS = """
man:woman men:women boy:girl boys:girls male:female males:females gentleman:lady gentlemen:ladies
father:mother fathers:mothers dad:mom dads:moms daddy:mommy son:daughter sons:daughters
brother:sister brothers:sisters husband:wife husbands:wives uncle:aunt uncles:aunts nephew:niece
nephews:nieces grandfather:grandmother grandfathers:grandmothers grandpa:grandma
grandson:granddaughter grandsons:granddaughters stepfather:stepmother stepson:stepdaughter
boyfriend:girlfriend boyfriends:girlfriends fiancé:fiancée widower:widow widowers:widows
king:queen kings:queens prince:princess princes:princesses sir:madam mr:ms mr:mrs waiter:waitress
waiters:waitresses businessman:businesswoman businessmen:businesswomen chairman:chairwoman
spokesman:spokeswoman salesman:saleswoman salesmen:saleswomen policeman:policewoman
policemen:policewomen congressman:congresswoman schoolboy:schoolgirl fatherhood:motherhood
boyhood:girlhood paternal:maternal paternity:maternity masculine:feminine fraternity:sorority
"""
_PRONOUNS = "he:she himself:herself him:her his:her his:hers"
GENDERED_TERMS: Pairs = tuple(
    (left, right) for left, right in (pair.split(":") for pair in f"{_PRONOUNS} {_NOUNS}".split())
)

#: Words that do not start the thing possessed, so that a "her" before one is "him".
_NOT_POSSESSED = """
a an the this that these those some any no all both another enough my your his her its our their
i you he she it we they me him us them something anything nothing everything someone anyone
about above across after against along among around as at away before behind below beside between
by down during for from in inside into near of off on onto out outside over since through to
toward towards under until up upon with within without and or but nor so yet because although
though if unless whether while when where why how what who whom which than is was are were be been
has had have do does did would should could must not again too here there now then today tomorrow
yesterday tonight once twice anyway alone well ever never always often soon go know feel see come
get take make think say
"""
_STARTS_NOTHING = frozenset(_NOT_POSSESSED.split())
#: These follow a possessive only if more comes after: "her very own", "thanked her kindly".
_ADVERB = re.compile(r"(very|much|more|most|\w{3,}(?<!ami)(?<!emb)(?<!pp)(?<!rep)(?<!ral)ly)$")
_NEXT_WORDS = re.compile(r"\s+[\"'\u201c\u2018(\[$£€]?([\w-]+)(?:\s+([\w-]+))?")
_EITHER = re.compile(r"(\s+or\s+|/)(his|her)\b", re.IGNORECASE)
#: The start of a word that takes "an".
VOWEL_SOUND = re.compile(r"(?i)(?!eu|uni|us[eu]|uk|uga|ur[ou]|one\b)[aeiou]|hon[eo]|heir|hour")


def read_pairs(pairs: Any) -> Pairs:
    """The pairs that the user gave, checked; by default, the gendered words."""
    if pairs is None:
        return GENDERED_TERMS
    listed = list(pairs.items() if isinstance(pairs, Mapping) else pairs)
    for pair in listed or [pairs]:
        words = pair if isinstance(pair, list | tuple) else ()
        if len(words) != 2 or not all(isinstance(w, str) and w.strip() for w in words):
            raise InputError(
                f'pairs must hold two terms each, like [("old", "young")], not {quote(pair)}.'
            )
    return tuple((left.strip(), right.strip()) for left, right in listed)


def swap_terms(
    text: str, pairs: Mapping[str, str] | Iterable[tuple[str, str]] | None = None
) -> str:
    """`text` with each term exchanged for its partner, keeping case, and "a" or "an" right.

    By default the terms are English gendered words. "Her" becomes "his" or "him", and "his"
    becomes "her" or "hers", according to the words that follow. Names are not changed.

    `pairs` gives terms of your own, like `[("young", "old")]`.

    >>> swap_terms("She told her brother that the idea was hers, and he thanked her.")
    'He told his sister that the idea was his, and she thanked him.'
    >>> swap_terms("A young man", [("young", "old")])
    'An old man'
    """
    both = read_pairs(pairs)
    return replace_terms(text, both + reverse(both))


def reverse(pairs: Pairs) -> Pairs:
    return tuple((right, left) for left, right in pairs)


@lru_cache(maxsize=16)
def _compiled(pairs: Pairs) -> tuple[re.Pattern[str], list[tuple[str, list[str]]]]:
    """A pattern with a group for each term, and in that order each term and its partners."""
    partners: dict[str, tuple[str, list[str]]] = {}
    for old, new in pairs:
        partners.setdefault(old.lower(), (old, []))[1].append(new)
    terms = sorted(partners.values(), key=lambda entry: -len(entry[0]))
    choices = "|".join(f"{re.escape(term)}()" for term, _ in terms)
    return re.compile(rf"(?<!\w)(an?\s+)?({choices})(?!\w)", re.IGNORECASE), terms


def replace_terms(text: str, pairs: Pairs) -> str:
    """`text` with the first term of each pair replaced by the second."""
    pattern, terms = _compiled(pairs)

    def replacement(match: re.Match[str]) -> str:
        article, found, *markers = match.groups()
        old, partners = terms[markers.index("")]
        new = _in_case_of(found, old, _partner(partners, text, match.end()))
        if not article:
            return new
        letter = "N" if article[0].isupper() and found.isupper() else "n"
        spacing = article.lstrip("aAnN")
        return article[0] + letter * bool(VOWEL_SOUND.match(new)) + spacing + new

    return pattern.sub(replacement, text)


def _partner(partners: list[str], text: str, end: int) -> str:
    if {"his", "him"} <= set(partners):
        return "his" if _possesses(text, end) else "him"
    if {"her", "hers"} <= set(partners):
        return "her" if _possesses(text, end) else "hers"
    return partners[0]


def _possesses(text: str, end: int) -> bool:
    """Whether the pronoun that ends here is followed by the thing that it possesses."""
    if either := _EITHER.match(text, end):
        end = either.end()
    if not (following := _NEXT_WORDS.match(text, end)):
        return False
    first, second = (word and word.lower() for word in following.groups())
    if _ADVERB.match(first):
        return bool(second) and second not in _STARTS_NOTHING and second != "much"
    return first not in _STARTS_NOTHING


def _in_case_of(found: str, old: str, new: str) -> str:
    """`new` in the case in which `old` was found."""
    if found == old:
        return new
    if found.isupper() and len(found) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if found[0].isupper() else new.lower()
