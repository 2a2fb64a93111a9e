"""Numbers written as text: decimal commas, thousands separators, percentages, currency signs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import narwhals as nw

from evenhand.errors import InputError, quote
from evenhand.tables.names import BLANKS, fold

_SPACING = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE} \t\r"
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCIES = "$€£¥₹"
_MINUS = "\N{MINUS SIGN}"
_BLANKS = BLANKS | {"-", "none"}
#: A spreadsheet's errors, and what people type where they have no amount.
NO_VALUE = r"^(#[a-z/0]+[!?]|-+|none|unknown|missing)$"
#: Text that holds this is no amount. A leading zero marks a code.
NOT_A_NUMBER = r"^0\d|[^-+()\u22120-9eE.,%$€£¥₹'\u2019\s]|^[^0-9]*$|\d-"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    comma = f"[{thousands}{_SPACING}{_APOSTROPHES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({comma}\d{{2,3}})*{comma}\d{{3}})"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)"
    sign = f"[{_CURRENCIES}{_SPACING}]*"
    signed = rf"[-+{_MINUS}]?{sign}{number}([eE][-+]?\d+|{sign}%?)"
    return re.compile(rf"{sign}({signed}|\({sign}{number}{sign}%?\)){sign}", re.ASCII)


_PROOF = re.compile(r"(?m)^ *-?(?:0([.,])\d+|\d+([.,])(?:\d{1,2}|\d{4,})) *%? *$")
_READINGS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


@dataclass(frozen=True)
class Numbers:
    """A column to be read as numbers."""

    name: str
    #: Whether only whole numbers make sense, which settles what "1,234" means.
    whole: bool = False
    #: The largest threshold or band edge that the numbers will be compared with.
    compared_with: float = 0
    #: Values that count as blank, whether they are words or numbers like 999.
    unknown: tuple[str, ...] = ()


def shape(text: nw.Expr) -> nw.Expr:
    """A value with its digits blurred, so that a whole column has only a few shapes."""
    return text.str.replace_all("[0-9]{4,}", "9999").str.replace_all("[1-9]", "9")


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that some of these cells can only be read with, if they agree on one."""
    marks = {first or second for first, second in _PROOF.findall("\n".join(cells))}
    return marks.pop() if len(marks) == 1 else None


def quick(
    text: nw.Expr, sample: Sequence[str], decimal: str | None, likely: str | None
) -> nw.Expr | None:
    """A fast reading for a column whose first values are plain. It fails on anything else."""
    joined = "\n".join(sample)
    mark = decimal or proven_mark(sample) or likely
    if re.search(rf"[^-+0-9eE\n{mark or ''}]", joined):
        return None
    if mark is None:
        return text.cast(nw.Int64).cast(nw.Float64)
    if mark == ",":
        text = text.str.replace_all(".", "!", literal=True).str.replace_all(",", ".", literal=True)
    return text.cast(nw.Float64)


def careful(
    text: nw.Expr,
    examples: Sequence[str],
    column: Numbers,
    decimal: str | None,
    likely: str | None,
) -> nw.Expr:
    """The reading that fits every value, given one example of each shape in the column."""
    values = [example for example in examples if fold(example) not in _BLANKS]
    mark = _decimal_mark(values, column, decimal, likely)
    _check_percent(values, column)
    blanks = [example for example in examples if fold(example) in _BLANKS]
    if blanks:
        text = nw.when(~text.is_in(blanks)).then(text)
    noise = set(_SPACING + _APOSTROPHES + _CURRENCIES + ".,") - {mark}
    changes = dict.fromkeys(sorted(noise), "") | {
        ",": "." * (mark == ","),
        _MINUS: "-",
        "%": "e-2",
        "(": "-",
        ")": "",
    }
    if mark == ",":  # points must go before commas become points
        changes = {".": ""} | changes
    for old, new in changes.items():
        if any(old in value for value in values):
            text = text.str.replace_all(old, new, literal=True)
    return text.cast(nw.Float64)


def _decimal_mark(
    values: Sequence[str], column: Numbers, decimal: str | None, likely: str | None
) -> str:
    where = f"Column {quote(column.name)}"
    misfit = {
        mark: next((value for value in values if not pattern.fullmatch(value)), None)
        for mark, pattern in _READINGS.items()
        if decimal in (None, mark)
    }
    for value in values:
        if not any(_READINGS[mark].fullmatch(value) for mark in misfit):
            what = "infinite" if fold(value).lstrip("+-") in ("inf", "infinity") else "not a number"
            under = f" with --decimal {decimal!r}" if decimal else ""
            raise InputError(
                f"{where} holds {quote(value)}, which is {what}{under}.\n"
                "Correct it, or leave the cell blank."
            )
    fitting = [mark for mark, value in misfit.items() if value is None]
    if not fitting:
        raise InputError(
            f"{where} mixes decimal points and commas, as in {quote(misfit[','])} and "
            f"{quote(misfit['.'])}. Write all its numbers one way."
        )
    marked = [value for value in values if "," in value or "." in value]
    if len(fitting) == 1 or not marked:
        return fitting[0]
    # Every mark is followed by exactly three digits.
    mark = "," if "," in marked[0] else "."
    other = "." if mark == "," else ","
    if all(mark in value for value in marked):
        if column.whole and not all(f"{mark}000" in value for value in values):
            return other
        if likely is not None:
            return likely
    raise InputError(
        f"{where} holds {quote(marked[0])}; is {mark!r} its decimal mark or a thousands separator?"
        f"\nAdd --decimal {mark!r} if it is the decimal mark, or --decimal {other!r} if not."
    )


def _check_percent(values: Sequence[str], column: Numbers) -> None:
    percent = next((value for value in values if "%" in value), None)
    if percent is None:
        return
    bare = next((v for v in values if "%" not in v and re.search("[1-9]", v)), None)
    where = f"Column {quote(column.name)}"
    if bare is not None:
        raise InputError(
            f"{where} mixes percentages and plain numbers, as in {quote(percent)} and "
            f"{quote(bare)}. Write all its numbers one way."
        )
    if column.compared_with > 1:
        raise InputError(
            f"{where} holds percentages, and 50% is read as 0.5. Give "
            f"{column.compared_with / 100:g} in place of {column.compared_with:g}."
        )
