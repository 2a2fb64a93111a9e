"""Writes the manual's reference pages from the code. The site's builder calls `define_env`."""

import html
import inspect
from importlib import import_module
from typing import Any

import typer

import evenhand
from evenhand.cli import app
from evenhand.report.result import Result


def define_env(env: Any) -> None:
    for macro in (api, results, commands):
        env.macro(macro)


def api(package: str) -> str:
    """An entry for each public name. They load lazily, so only `__all__` knows them."""
    module, entries = import_module(package), []
    for name in sorted(module.__all__, key=str.lower):
        entries.append(f"::: {package}.{name}")
        if given := _given_by(getattr(module, name)):
            entries.append(f"**Returns** [`{given.__name__}`][{_path(given)}].")
    return "\n\n".join(entries)


def public(package: Any = evenhand) -> dict[str, Any]:
    """Every public object of a package, and of the packages in it, by its full name."""
    found = {}
    for name in dir(package):
        member = getattr(package, name)
        found |= (
            public(member) if inspect.ismodule(member) else {f"{package.__name__}.{name}": member}
        )
    return found


def results() -> str:
    """An entry for each class that a public call gives back, without what all results share."""
    classes = {*map(_given_by, public().values()), *_descendants(Result)} - {None}
    options = "{show_root_full_path: false, inherited_members: false, merge_init_into_class: false}"
    return "\n\n".join(
        f"::: {_path(found)}\n    options: {options}"
        for found in [Result, *sorted(classes, key=lambda found: found.__name__)]
    )


def _given_by(function: Any) -> type | None:
    """The class of ours that a function returns, unless it has a public name of its own."""
    given = function.__annotations__.get("return") if inspect.isfunction(function) else None
    ours = inspect.isclass(given) and given.__module__.startswith("evenhand.")
    return given if ours and given not in public().values() else None


def _path(found: type) -> str:
    return f"{found.__module__}.{found.__name__}"


def _descendants(parent: type) -> set[type]:
    return {found for child in parent.__subclasses__() for found in {child, *_descendants(child)}}


def commands(command: Any = None, parent: Any = None) -> str:
    """Each command's help, with its options as a table."""
    command = command or typer.main.get_command(app)
    context = command.make_context(command.name or "evenhand", [], parent, resilient_parsing=True)
    if hasattr(command, "commands"):
        return "\n\n".join(commands(child, context) for child in command.commands.values())
    records = filter(None, (option.get_help_record(context) for option in command.params))
    rows = [f"| `{name}` | {html.escape(meaning, quote=False)} |" for name, meaning in records]
    return "\n\n".join(
        [
            f"## {context.command_path}",
            inspect.cleandoc(command.help).replace("\b", ""),
            f"```sh\n{inspect.cleandoc(command.epilog.partition(':')[2])}\n```",
            "\n".join(["| Option | Meaning |", "|---|---|", *rows]),
        ]
    )
