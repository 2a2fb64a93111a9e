"""The one error that bad input raises, and the pieces that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

#: The note that an error from the user's own model carries.
MODEL_FAILED = "That came from the model, when it was given the columns"


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the cure."""


class FairnessWarning(UserWarning):
    """A mitigator finished, but its result should not be taken as fair and useful."""


class MissingExtraError(InputError, ImportError):
    """An optional library is not installed."""


def quote(text: object) -> str:
    """Quote the user's text for a message, cut to a readable length."""
    shown = str(text)
    return f'"{shown}"' if len(shown) <= 60 else f'"{shown[:57]}..."'


def listing(items: Iterable[str], last: str = "and", most: int = 12) -> str:
    """Join items as a sentence does: "a, b and c"."""
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def nearest(wanted: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(wanted.lower(), by_lower, n=1)
    return f" Did you mean {quote(by_lower[close[0]])}?" if close else ""


def unknown(problem: str, wanted: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    choices = f"\nThe choices are {listing(map(quote, names), most=30)}." if names else ""
    return InputError(f"{problem} {quote(wanted)}.{nearest(wanted, names)}{choices}")


def plural(count: float, one: str, many: str | None = None) -> str:
    """A count with its noun: "1 row", "1,200 rows"."""
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def require(module: str, extra: str, package: str | None = None) -> ModuleType:
    """Import a library that comes with an extra, or say in one line how to install it.

    `package` is its own name for pip, where the whole extra would be far more than is needed.
    """
    if find_spec(module) is None:
        command = f"pip install {package}" if package else f'pip install ".[{extra}]"'
        place = "Run" if package else "In Evenhand's folder, run"
        raise MissingExtraError(f"This needs {module}, from the {extra} extra. {place}: {command}")
    return import_module(module)
