"""Clocks, peers in their own environments, and the rows of the speed table."""

import json
import os
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

from benchmarks.clock import best

__all__ = ["HEADER", "WORK", "Row", "best", "command", "data_folder", "in_peer", "peer_python"]

HERE = Path(__file__).parent
WORK = HERE / ".work"
HEADER = "| Work | Evenhand | Against | Its time | Ratio | Target |\n|---|---|---|---|---|---|"


def data_folder():
    if not os.environ.get("EVENHAND_DATA"):
        sys.exit("Set EVENHAND_DATA to the folder of public data sets.")
    return Path(os.environ["EVENHAND_DATA"]).resolve()


def peer_python(name):
    """The interpreter of a peer's own environment, built from benchmarks/peers/NAME.txt."""
    folder = WORK / "peers" / name
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        venv.create(folder, with_pip=True)
        requirements = HERE / "peers" / f"{name}.txt"
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        ready.touch()
    return python


def in_peer(name, *arguments):
    """Run benchmarks/peers/run_NAME.py in the peer's environment. Its last line is JSON."""
    module = f"benchmarks.peers.run_{name.replace('-', '_')}"
    words = [peer_python(name), "-m", module, *map(str, arguments)]
    done = subprocess.run(words, cwd=HERE.parent, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def command(*words, repeats=3):
    """The best seconds, and the peak memory in MB, of a whole process."""
    # A child inherits its parent's peak, so a small process must stand between.
    words = [sys.executable, "-m", "benchmarks.clock", str(repeats), *map(str, words)]
    done = subprocess.run(words, cwd=HERE.parent, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


@dataclass
class Row:
    """One comparison. Give `faster` (at least so many times) or `within` (at most so many)."""

    work: str
    ours: float
    against: str
    theirs: float
    faster: float | None = None
    within: float | None = None

    def __str__(self):
        times = "\N{MULTIPLICATION SIGN}"
        if self.within is None and self.theirs >= self.ours:
            ratio = f"{_short(self.theirs / self.ours)}{times} faster"
        else:
            ratio = f"{_short(self.ours / self.theirs)}{times} its time"
        target = ""
        if self.faster or self.within:
            met = self.ours <= self.theirs * (self.within or 1 / self.faster)
            goal = f"at least {self.faster:g}" if self.faster else f"at most {self.within:g}"
            target = f"{goal}{times}: {'met' if met else '**missed**'}"
        cells = self.work, _time(self.ours), self.against, _time(self.theirs), ratio, target
        return f"| {' | '.join(cells)} |"


def _short(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _time(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
