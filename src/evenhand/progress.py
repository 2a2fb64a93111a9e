"""Progress bars for long work. They appear only on a terminal, and only after a moment."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

DELAY_SECONDS = 0.7

# Work inside other work stays silent, since two bars would garble each other.
_inside = ContextVar("inside", default=False)


@contextmanager
def working(description: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar while the block runs. Yields a function to call after each of the `steps`."""
    if _inside.get() or sys.stderr is None or not sys.stderr.isatty():
        yield lambda: None
        return

    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=steps)
    with ExitStack() as shown:
        timer = threading.Timer(DELAY_SECONDS, shown.enter_context, [bar])
        timer.start()
        shown.callback(_inside.reset, _inside.set(True))
        try:
            yield lambda: bar.advance(task)
        finally:
            timer.cancel()
            timer.join()
