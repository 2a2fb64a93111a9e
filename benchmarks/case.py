"""A piece of work, timed at two sizes beside its peers or its floor."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.clock import best, patiently
from benchmarks.harness import WORK, command
from benchmarks.inputs import Inputs
from benchmarks.table import Row

EVENHAND = Path(sys.executable).with_name("evenhand")


@dataclass
class Rival:
    """A peer, which must be `faster` times slower than Evenhand, or else a floor."""

    title: str
    #: Takes inputs by name.
    work: Callable
    faster: float | None = None
    within: float | None = None
    #: Whether `work` runs another process, and returns the seconds that it took there.
    elsewhere: bool = False

    def row(self, work, ours, inputs, large):
        bound = inputs.bind(self.work)
        theirs = bound() if self.elsewhere else (patiently if self.faster else best)(bound)
        # Fixed costs rule a small input, so there a peer need only be beaten twice over.
        targets = (self.faster, self.within) if large else (self.faster and 2, None)
        return Row(work, ours[0], self.title, theirs, *targets, inputs.size, ours[1])


class Case:
    """`work` is a function that takes inputs by name, or a command with `{input}` among its words.

    The title holds, in backticks, the public names or the command that the case times.
    """

    def __init__(self, title, sizes, work, *rivals):
        self.title, self.sizes, self.work, self.rivals = title, sizes, work, rivals
        self.names = re.findall(r"`([\w -]+)`", title)
        self.__name__ = self.names[0].replace(" ", "_")

    def __call__(self):
        WORK.mkdir(exist_ok=True)
        for size in self.sizes:
            with TemporaryDirectory(dir=WORK) as folder:
                yield from self.rows(Inputs(size, Path(folder)))

    def measure(self, inputs):
        if isinstance(self.work, str):
            return command(EVENHAND, *map(inputs.fill, self.work.split()))
        return measure(inputs.bind(self.work))

    def rows(self, inputs):
        ours = self.measure(inputs)
        if not self.rivals:
            yield Row(self.title, ours[0], "", None, megabytes=ours[1])
        for rival in self.rivals:
            yield rival.row(self.title, ours, inputs, inputs.size == self.sizes[-1])


def measure(work):
    """The best seconds, and the most MB that `work` added to the process. It needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = _peak()
    return best(work), max(_peak() - before, 0)


def _peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
