"""The program itself, and what every command does with a result."""

import functools
import json
import re
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from evenhand.cli.guard import OUTPUTS, Guarded
from evenhand.errors import InputError, quote
from evenhand.version import VERSION

if TYPE_CHECKING:
    from evenhand.report.result import Result

Function = TypeVar("Function", bound=Callable[..., None])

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


class _Command(Guarded):
    """Its help has whole sentences, and no Python types."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.short_help = (self.help or "").partition("\n")[0]
        for argument in (p for p in self.params if p.param_type_name == "argument"):
            vars(argument).update(
                display_type_rich=lambda ctx: "",
                get_usage_pieces=lambda ctx, shown=argument.metavar: [shown],
            )


def command(example: str, parent: typer.Typer = app) -> Callable[[Function], Function]:
    """Add a guarded command, with an example in its help."""
    return parent.command(cls=_Command, epilog=f"\b\nExample:\n  {example}")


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
    sys.stdout.flush()
    if html is not None:
        wrote(html, "the report")


def wrote(path: Path, what: str) -> None:
    from evenhand.report.figures import printable

    print(printable(f"\nWrote {what} to {path}"), file=sys.stderr)


def library_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as the library takes them, without those about output."""
    own = {"as_json", *OUTPUTS}
    return {
        name: value for name, value in arguments.items() if name not in own and value is not None
    }


def load_object(reference: str, option: str) -> Any:
    """Import `package.module:name`, looking in the current folder too."""
    module, _, name = reference.partition(":")
    if not (name and re.fullmatch(r"[\w.-]+(?<!\.py)", module)):
        raise InputError(
            f"{option} must look like package.module:name, not {quote(reference)}.\n"
            "Define or load it in a Python file: credit:model is `model` in credit.py."
        )
    sys.path.append(str(Path.cwd()))
    try:
        return functools.reduce(getattr, name.split("."), import_module(module))
    except Exception as error:
        raise InputError(f"Cannot load {option} {quote(reference)}: {error}") from error
