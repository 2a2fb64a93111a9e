"""The one clock. It needs only the standard library, so peers' environments use it too."""

import json
import resource
import subprocess
import sys
import time


def best(work, repeats=7, budget=3.0):
    """The fewest seconds that `work()` takes, stopping early once `budget` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    seconds = best(lambda: subprocess.run(sys.argv[2:], check=True, **quiet), int(sys.argv[1]), 20)
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024]))
