"""The program itself, and what every command does with an error or a result."""

import functools
import json
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

from evenhand.errors import InputError, quote
from evenhand.version import VERSION

if TYPE_CHECKING:
    from evenhand.report.result import Result

P = ParamSpec("P")
BAD_INPUT = 2

app = typer.Typer(
    help="Find, explain and fix bias in machine-learning systems. Start with: evenhand demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"evenhand {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def command(
    example: str, parent: typer.Typer = app
) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Add a command with an example in its help. Bad input ends it with a message and status 2."""

    def register(function: Callable[P, None]) -> Callable[P, None]:
        @functools.wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
            try:
                function(*args, **kwargs)
            except InputError as error:
                from evenhand.report.figures import printable

                print(printable(str(error)), file=sys.stderr)
                raise typer.Exit(BAD_INPUT) from None

        return parent.command(epilog=f"\b\nExample:\n  {example}")(guarded)

    return register


def emit(result: "Result", as_json: bool, html: Path | None) -> None:
    """Write the page first, so that a failure leaves nothing half done, and then print."""
    if html is not None:
        result.to_html(html)
    if as_json:
        print(
            json.dumps(result.to_dict(), indent=2 if sys.stdout.isatty() else None, allow_nan=False)
        )
    else:
        from evenhand.report import terminal

        terminal.show(result.report(full=False))
    if html is not None:
        wrote(html, "the report")


def wrote(path: Path, what: str) -> None:
    from evenhand.report.figures import printable

    sys.stdout.flush()
    print(printable(f"\nWrote {what} to {path}"), file=sys.stderr)


def library_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as the library takes them, without those about output."""
    own = {"as_json", "html", "output"}
    return {
        name: value for name, value in arguments.items() if name not in own and value is not None
    }


def load_object(reference: str, option: str) -> Any:
    """Import `package.module:name`, looking in the current folder too."""
    module, _, name = reference.partition(":")
    if not (module and name):
        raise InputError(f"{option} must look like package.module:name, not {quote(reference)}.")
    sys.path.append(str(Path.cwd()))
    try:
        return functools.reduce(getattr, name.split("."), import_module(module))
    except Exception as error:
        raise InputError(f"Cannot load {option} {quote(reference)}: {error}") from error
