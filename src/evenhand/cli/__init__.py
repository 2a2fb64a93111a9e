"""The command line. It parses options and calls the library, and nothing more."""

import gc
import signal
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from evenhand.cli import streams
from evenhand.errors import InputError

BAD_INPUT, FAULT, INTERRUPTED, TERMINATED = 2, 70, 130, 143


def __getattr__(name: str) -> Any:
    """`app` loads at first use, so that `main` can answer a Ctrl-C while it does."""
    if name != "app":
        raise AttributeError(name)
    for module in iter_modules(__path__):  # importing a module adds its commands
        import_module(f"{__name__}.{module.name}")
    return import_module(f"{__name__}.program").app


def main() -> None:
    streams.prepare()
    # Leaving by an exception removes scratch files, which may hold people's rows.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    # Importing makes many objects and no garbage, so frequent collection only slows the start.
    gc.set_threshold(200_000)
    try:
        __getattr__("app")(prog_name="evenhand")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except InputError as error:  # the help could not be written
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        gc.freeze()
