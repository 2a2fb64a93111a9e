"""The folders, whole processes, and peers in their own environments."""

import json
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.clock import best
from benchmarks.table import Row

__all__ = ["WORK", "Row", "best", "command", "data_folder", "in_peer", "peer_python"]

HERE = Path(__file__).parent
WORK = HERE / ".work"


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


def in_peer(name, *arguments, script=None):
    """Run benchmarks/peers/run_NAME.py, or run_SCRIPT.py, in the peer's environment."""
    module = f"benchmarks.peers.run_{(script or name).replace('-', '_')}"
    return _answer(peer_python(name), "-m", module, *arguments)


def command(*words):
    """The best seconds, and the peak memory in MB, of a whole process."""
    # A child inherits its parent's peak, so a small process must stand between.
    return _answer(sys.executable, "-m", "benchmarks.clock", *words)


def _answer(*words):
    """The JSON on a process's last line."""
    done = subprocess.run(list(map(str, words)), cwd=HERE.parent, capture_output=True, text=True)
    if done.returncode not in (0, -signal.SIGALRM):
        raise RuntimeError(f"{words[2]} ended with status {done.returncode}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])
