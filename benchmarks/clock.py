"""The one clock. It needs only the standard library, so peers' environments use it too."""

import json
import math
import resource
import signal
import subprocess
import sys
import time

#: The seconds after which a peer is stopped. Its row then gives a bound on the ratio.
PATIENCE = 10
_SLOW = 3


class _Stopped(BaseException):
    """No library's `except Exception` can swallow it."""


def best(work, repeats=30, budget=0.5):
    """The fewest seconds that `work()` takes, stopping early once `budget` seconds are spent.

    A first try pays for cold caches, so it is repeated unless it was slow.
    """
    times = []
    while len(times) < repeats and sum(times) < max(budget, _SLOW * (len(times) == 1)):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def patiently(work):
    """As `best`, but infinity for work that has not ended after `PATIENCE` seconds."""

    def stop(*_):
        raise _Stopped

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(PATIENCE)
    try:
        return best(work)
    except _Stopped:
        return math.inf
    finally:
        signal.alarm(0)


def _run(words):
    """Run a command to its end or, if it serves a page, until it says that it is ready."""
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            if line.startswith(b"Press Ctrl-C"):
                process.terminate()
                return
    if process.returncode:
        sys.exit(process.returncode)


if __name__ == "__main__":
    seconds = best(lambda: _run(sys.argv[1:]), 3, 1)
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024]))
