"""What the values of a label or a decision mean."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Floats
from evenhand.measure.counts import Axis, Counts
from evenhand.measure.options import listed
from evenhand.tables.axes import axis_of
from evenhand.tables.names import BLANKS, as_number, fold, letters, natural, spell, with_rows

MOST_CLASSES = 200
_MOST_VALUES_TO_SPLIT = 20
_YES = {"1", "yes", "y", "true", "t", "ja", "oui", "sí", "si", "wahr", "vrai", "verdadero"}
_NO = {"0", "-1", "no", "n", "false", "f", "nein", "non", "falsch", "faux", "falso"}
_GRANTED = re.compile(r"(approve|accept|grant|pass|hire|admit|select)(d|t?ed)?")
_REFUSED = re.compile(r"den(y|ied)|(reject|decline|refuse|fail)(e?d)?")
#: Blanks beside a yes and a no, but possibly a real answer elsewhere.
_MAYBE_BLANK = {"none", "-", "unknown", "missing"}


def meaning(name: str | None) -> str | None:
    """The same for "1", "1.0" and "+1", or for "Yes" and "yes.". None is a blank."""
    folded = fold(name or "")
    if folded in BLANKS:
        return None
    number = as_number(folded)
    return folded if number is None else spell(number)


@dataclass(frozen=True)
class Values:
    """The distinct values of a label or a decision column."""

    column: str
    #: For each meaning, its commonest spelling and its number of rows, in natural order.
    found: dict[str, tuple[str, float]]
    blank_rows: float

    @classmethod
    def of(cls, column: str, axis: Axis, rows: Floats) -> "Values":
        found: dict[str, tuple[str, float]] = {}
        blank = 0.0
        tallies = zip((-axis.total(rows)).tolist(), (n or "" for n in axis.names), strict=True)
        for fewer, name in sorted(tallies):
            if (key := meaning(name)) is None:
                blank -= fewer
            elif fewer:
                spelling, before = found.get(
                    key, (key if as_number(key) is not None else name.strip(), 0)
                )
                found[key] = spelling, before - fewer
        if found.keys() & _YES and found.keys() & _NO:
            blank += sum(found.pop(key)[1] for key in _MAYBE_BLANK & found.keys())
        return cls(column, {key: found[key] for key in sorted(found, key=natural)}, blank)

    @property
    def self_evident(self) -> bool:
        """Whether the values plainly mean yes and no."""
        return self.found.keys() <= _YES | _NO and not {"0", "-1"} <= self.found.keys()

    @property
    def continuous(self) -> bool:
        numbers = [as_number(key) for key in self.found]
        fractional = any(number is not None and not number.is_integer() for number in numbers)
        return None not in numbers and (
            len(numbers) > _MOST_VALUES_TO_SPLIT or (fractional and len(numbers) > 2)
        )

    def spelled(self, keys: Sequence[str]) -> str:
        return listing((self.found[key][0] for key in keys), "or", most=4)


def columns(counts: Counts) -> dict[str, Values]:
    """The values of the label and the decision, where they are categories."""
    plan = counts.plan
    roles = {"label": (plan.label, counts.label), "decision": (plan.decision, counts.decision)}
    return {
        role: Values.of(name, axis, counts.rows)
        for role, (name, axis) in roles.items()
        if name is not None and plan.task != "regression"
    }


def check_size(counts: Counts) -> None:
    """Refuse a label or a decision with far too many values, before all its rows are read."""
    if max(len(counts.label.names), len(counts.decision.names)) > MOST_CLASSES:
        for role, values in reversed(columns(counts).items()):
            if len(values.found) > MOST_CLASSES:
                raise not_binary(values, role)


def is_multiclass(counts: Counts, found: dict[str, Values]) -> bool:
    """Whether the user said so, or the label has three or more classes that the decision uses."""
    if counts.plan.task is not None or counts.plan.positive or counts.plan.score is not None:
        return counts.plan.task == "multiclass"
    if len(found) < 2 or any(v.self_evident or v.continuous for v in found.values()):
        return False
    label, decision = (found[role].found.keys() for role in ("label", "decision"))
    return len(label & decision) > 2 or (len(label) > 2 and len(decision) > 1 and decision < label)


def positives(given: Mapping[str, Sequence[str]], found: dict[str, Values]) -> dict[str, set[str]]:
    """The positive meanings of each column, by role."""
    anywhere = {key for values in found.values() for key in values.found}
    bare = _match(given.get("", ()), anywhere, list(found.values()))
    unmatched = any(not same_as(text, anywhere) for text in given.get("", ()))
    chosen: dict[str, set[str]] = {}
    for role, values in reversed(found.items()):
        keys = set(values.found)
        if values.column in given:
            chosen[role] = _match(given[values.column], keys, [values])
        elif bare & keys:
            chosen[role] = bare & keys
        elif bare and len(keys) == 1 and _is_negative_elsewhere(values, found, bare):
            chosen[role] = set()
        elif values.self_evident:
            chosen[role] = keys & _YES
        elif unmatched and len(keys) == 1:
            chosen[role] = set()
        else:
            raise not_binary(
                values, role, both=len({frozenset(v.found) for v in found.values()}) == 1
            )
        if values.continuous:
            raise not_binary(values, role)
    decisions = found.get("decision")
    if decisions and decisions.blank_rows and chosen["decision"] == set(decisions.found) != set():
        raise InputError(
            f"Column {quote(decisions.column)} holds only "
            f"{with_rows(list(decisions.found.values()))} "
            f"and blanks ({plural(decisions.blank_rows, 'row')}); does a blank mean no, or not "
            "decided?\nWrite a 0 where it means no, and remove the rows that were not decided."
        )
    return chosen


def read_flags(
    column: pl.Series, name: str, positive: Any = None, like: object = None
) -> tuple[Floats, dict[str, bool]]:
    """A yes-or-no column as 1, 0 and NaN for a blank, and which of its meanings are positive.

    If the values are not plain and no `positive` is given, the value `like` is tried.
    """
    positive = [spell(value) or "" for value in listed(positive)]
    axis = axis_of(column)
    values = Values.of(name, axis, np.ones(len(column)))
    if not positive and meaning(spell(like)) in values.found:
        positive = [str(spell(like))]
    yes = positives({name: positive} if positive else {}, {"label": values})["label"]
    sides = {key: key in yes for key in values.found}
    return flags(axis, sides), sides


def _sure_positive(classes: Sequence[Any]) -> int | None:
    """Which of two classes is opposite a no, its own negation or, as an approval, a refusal."""
    keys = [meaning(spell(name)) or "" for name in classes]
    for at, (yes, no) in enumerate((keys, keys[::-1])):
        decided = _GRANTED.fullmatch(yes) and _REFUSED.fullmatch(no)
        negated = letters(no) in {start + letters(yes) for start in ("not", "no", "non")}
        if decided or negated or (no in _NO and yes not in _NO):
            return at
    return None


def likely_positive(classes: Sequence[Any]) -> int:
    """Which of a model's two classes to take for positive. In doubt it is the second."""
    return int(_sure_positive(classes) != 0)


def guess_note(classes: Sequence[Any]) -> str | None:
    """What to tell a user who did not say which of a model's classes is positive, if anything."""
    if len(classes) != 2 or _sure_positive(classes) is not None:
        return None
    return (
        f"{quote(classes[1])} was taken for the positive class. If that is wrong, add "
        f"positive={classes[0]!r}; if it is right, add positive={classes[1]!r}."
    )


def flags(axis: Axis, sides: Mapping[str, bool]) -> Floats:
    """1 and 0 for the meanings in `sides`, and NaN for any other."""
    return np.array([sides.get(meaning(name) or "", np.nan) for name in axis.names], float)[
        axis.codes
    ]


def _is_negative_elsewhere(values: Values, found: dict[str, Values], positive: set[str]) -> bool:
    return any(
        positive & other.found.keys() and values.found.keys() <= other.found.keys()
        for other in found.values()
    )


def same_as(text: str | None, keys: set[str]) -> set[str]:
    """The meanings among `keys` that `text` stands for: itself, or else another yes or no."""
    key = meaning(text)
    synonyms = next((words for words in (_YES, _NO) if key in words), set())
    return {key} if key in keys else synonyms & keys


def _match(typed: Sequence[str], keys: set[str], columns: Sequence[Values]) -> set[str]:
    """The meanings that the user's --positive values stand for."""
    matched: set[str] = set()
    for text in typed:
        same = same_as(text, keys)
        # If a column holds one value only, then nobody in it was positive.
        uniform = any(
            len(v.found) == 1 and (len(columns) == 1 or not v.self_evident) for v in columns
        )
        if not same and not uniform:
            held = "; ".join(
                f"{quote(v.column)} holds {with_rows(list(v.found.values())) or 'nothing'}"
                for v in columns
            )
            raise InputError(
                f"--positive {quote(text)} is not a value of the label or the decision"
                f"{': ' + held if held else ', since neither column is given'}."
            )
        matched |= same
    return matched


def not_binary(values: Values, role: str, both: bool = False) -> InputError:
    """Say why a column is not a plain yes or no, and what to do about it."""
    column, held = values.column, list(values.found.values())
    where = f"Column {quote(column)} holds"
    if values.continuous:
        span = f"{where} {len(held):,} different numbers, such as {held[len(held) // 2][0]}"
        if role == "label":
            return InputError(
                f"{span}, not yes or no.\nIf it is an amount, evenhand audit takes --task "
                "regression."
            )
        return InputError(
            f"{span}, not yes or no.\nIf they are scores, use --score {column} --threshold T in "
            "place of --decision. For predicted amounts, evenhand audit takes --task regression."
        )
    if len(held) > MOST_CLASSES:
        return InputError(
            f"{where} {len(held):,} different values, and the limit is {MOST_CLASSES} classes. "
            f"Is it the right column for the {role}?"
        )

    def flag(name: str) -> str:
        return f"--positive {shlex.quote(name if both else f'{column}={name}')}"

    if len(held) <= 2:
        return InputError(
            f"{where} {with_rows(held)}; which is the positive one?\nAdd "
            f"{listing((flag(name) for name, _ in held), 'or')}."
        )
    odd = [tally for key, tally in values.found.items() if key not in _YES | _NO]
    if values.found.keys() & _YES and values.found.keys() & _NO and 0 < len(odd) <= 3:
        return InputError(
            f"{where} yes and no values, but also {with_rows(odd)}.\nCorrect or blank those cells, "
            "or name every positive value with --positive. For classes, evenhand audit takes "
            "--task multiclass."
        )
    return InputError(
        f"{where} {with_rows(held, 12)}; which are positive?\nName each one with {flag('VALUE')}. "
        "For scores use --score COL --threshold T. For classes, evenhand audit takes --task "
        "multiclass."
    )
