"""What is checked before any command starts, and how it ends when something goes wrong."""

import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from evenhand import storage
from evenhand.cli import BAD_INPUT, FAULT, INTERRUPTED, TERMINATED, streams
from evenhand.errors import MODEL_FAILED, InputError

#: The parameters that name files to write.
OUTPUTS = ("output", "junit", "markdown", "prometheus", "html")
#: How the help shows a value that may name a file, or code in one.
_FILE = re.compile("FILE|PATH|RULE|MODEL|MODULE|VECTORS|IMAGES")
_ASIDE = re.compile(r"\b(?:If|For) [^.\n]*?(--[a-z-]+)[^.\n]*\.")
_MAY_BE_BLANK = ("unknown", "audit_date", "data_source", "in_use_since")


class Guarded(TyperCommand):
    """A command that ends with a message and a status. Python's own 1 would mean a violation."""

    def invoke(self, ctx: Any) -> None:
        inputs = list[str]()
        try:
            inputs = self._inputs(ctx.params)
            _check_outputs(ctx.params, inputs)
            streams.let_interrupt()
            super().invoke(ctx)
        except typer.Exit:
            raise
        except BaseException as error:  # a panic in Polars is no Exception
            if status := _stopped(error):
                print("\nInterrupted.", file=sys.stderr)
                raise typer.Exit(status) from None
            from evenhand.report.figures import printable

            status, message = _blame(error, inputs)
            if "policy" not in ctx.params:  # which takes the options that its command lacks
                message = self._without_other_options(message)
            print(printable(message), file=sys.stderr)
            raise typer.Exit(status) from None

    def _without_other_options(self, message: str) -> str:
        """Drop an aside that advises an option which only other commands have."""
        own = {flag for parameter in self.params for flag in parameter.opts}
        return _ASIDE.sub(lambda aside: aside[0] * (aside[1] in own), message).rstrip()

    def _inputs(self, given: dict[str, Any]) -> list[str]:
        """The values that may name files to read. Refuses a blank one, of any kind."""
        inputs = list[str]()
        for parameter in self.params:
            name, shown = parameter.name or "", parameter.metavar or ""
            value = given.get(name)
            values = value if isinstance(value, list | tuple) else [] if value is None else [value]
            if "" in values and name not in _MAY_BE_BLANK:
                flag = parameter.opts[0]
                raise InputError(
                    f"{flag if flag.startswith('-') else shown} is blank. If it comes from a "
                    "variable, set that variable."
                )
            if name not in OUTPUTS and _FILE.search(shown):
                inputs += map(str, values)
        return inputs


def _modules(inputs: list[str]) -> set[str]:
    return {name.partition(":")[0] for name in inputs if ":" in name}


def _check_outputs(given: dict[str, Any], inputs: list[str]) -> None:
    """Refuse an output that could not be written, before any work is done."""
    sources = [*inputs, *(f"{module.replace('.', '/')}.py" for module in _modules(inputs))]
    outputs = [given[name] for name in OUTPUTS if given.get(name) is not None]
    targets = [storage.check_writable(path, sources) for path in outputs]
    if given.get("state") and given["data"]:  # the one file that is both read and written
        targets.append(storage.check_writable(given["state"], [*given["data"], given["policy"]]))
    for path, target in zip(outputs, targets, strict=False):
        if targets.count(target) > 1:
            raise InputError(f"{path} is named for two outputs. Give each a name of its own.")


def _stopped(error: BaseException | None) -> int | None:
    """The status if a signal is behind the error. A library may have dressed it as its own."""
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, SystemExit) and error.code == TERMINATED:
        return TERMINATED
    return None if error is None else _stopped(error.__cause__ or error.__context__)


def _blame(error: BaseException, inputs: list[str]) -> tuple[int, str]:
    """The status and the message for an error."""
    if isinstance(error, InputError):
        return BAD_INPUT, str(error)
    what = "".join(traceback.format_exception_only(error)).strip()
    status, message = (
        FAULT,
        (
            f"Evenhand stopped on an error that it did not expect: {what}\n"
            "To report it, run the command again with EVENHAND_TRACEBACK=1 in the environment."
        ),
    )
    if isinstance(error, OSError) and error.filename:
        status, message = BAD_INPUT, f"Cannot use {error.filename}: {error.strerror}."
    if MODEL_FAILED in what:
        status, message = BAD_INPUT, what
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") in _modules(inputs):
            file = Path(frame.f_code.co_filename).name
            status, message = BAD_INPUT, f"Your code failed at line {line} of {file}: {what}"
    if os.environ.get("EVENHAND_TRACEBACK"):
        message = "".join(traceback.format_exception(error))
    return status, message
