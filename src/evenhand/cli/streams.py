"""Standard streams that cannot change the exit status by being closed."""

import io
import os
import signal
import sys
from importlib import import_module
from typing import Any

from evenhand.errors import InputError


class _Outlet(io.FileIO):
    """Drops what is written once its reader has left, as `head` does."""

    broken = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.broken else super().write(data)
        except OSError as error:
            self.broken = True
            if isinstance(error, BrokenPipeError) or self.fileno() != 1:
                return len(data)
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def prepare() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream: Any = getattr(sys, name) or os.fdopen(
            os.open(os.devnull, os.O_RDWR), mode, closefd=False
        )
        if mode == "w":
            if not stream.isatty():
                outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
                stream = io.TextIOWrapper(outlet, stream.encoding, line_buffering=True)
            # A name that the terminal cannot show must not stop the program.
            stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def let_interrupt() -> None:
    """Let Ctrl-C end a wait for input. The handler that Polars installs would resume the wait."""
    import_module("polars")
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)
