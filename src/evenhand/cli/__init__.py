"""The command line. It parses options and calls the library, and nothing more."""

import gc
import sys
from importlib import import_module
from pkgutil import iter_modules

from evenhand.cli.program import app as app

for _module in iter_modules(__path__):  # importing a module adds its commands
    import_module(f"{__name__}.{_module.name}")


def main() -> None:
    # A name that the terminal cannot show must not stop the program.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing makes many objects and no garbage, so frequent collection only slows the start.
    gc.set_threshold(200_000)
    try:
        app(prog_name="evenhand")
    finally:
        gc.freeze()
