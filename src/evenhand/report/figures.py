"""How numbers and names are written, the same in the terminal and on the page."""

import math
import re

from evenhand.measure.gaps import Interval
from evenhand.report.blocks import Value

DASH = "\N{EN DASH}"

# Control characters, and those that reorder text, could redraw a terminal or disguise a name.
_UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The user's text, with any character that would act on a display spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def number(value: float, digits: int = 3) -> str:
    """A number to about `digits` significant figures, without exponents in the usual range."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "-" * (value < 0) + "\N{INFINITY}"
    if value == 0 or not 1e-5 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    return f"{value:,.{decimals}f}"


def points(share: float, decimals: int = 1) -> str:
    """A share in percentage points. A rare one keeps enough digits not to read as 0."""
    if not math.isfinite(share):
        return number(share)
    share = round(share, 9) + 0.0  # a solver's zero is seldom exact
    rare = 0 < abs(share) < 0.01
    return number(100 * share, decimals + 1) if rare else f"{100 * share:.{decimals}f}"


def percent(share: float) -> str:
    return points(share) + "%" * math.isfinite(share)


def amount(value: float, is_share: bool) -> str:
    """A figure on its own: 44.8% or 0.712."""
    return percent(value) if is_share else number(value)


def bare(value: float, is_share: bool) -> str:
    """A figure whose unit is given elsewhere: 44.8 or 0.712."""
    return points(value) if is_share else number(value)


def distance(value: float, is_share: bool) -> str:
    """A difference between figures: 21.4 points or 0.031."""
    return f"{points(value)} points" if is_share else number(value)


def span(interval: Interval, is_share: bool, brief: bool = False) -> str:
    """The two ends of an interval."""
    precise = not brief or interval.high - interval.low < 0.02
    ends = interval.low, interval.high
    low, high = (points(end, int(precise)) if is_share else number(end) for end in ends)
    if is_share and 0.01 <= max(map(abs, ends)) < math.inf:  # a rare end's digits then say nothing
        low, high = (f"{round(100 * end, precise) + 0:.{precise:d}f}" for end in ends)
        high = "100" if high == "100.0" else high
    return f"{low} to {high}" if interval.low < 0 else f"{low}{DASH}{high}"


def cell(interval: Interval, is_share: bool, brief: bool = False) -> Value:
    """A figure and its interval, for a table whose caption gives the unit."""
    if math.isnan(interval.value):
        return Value("", "undefined")
    return Value(bare(interval.value, is_share), span(interval, is_share, brief))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
