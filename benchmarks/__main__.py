"""Print the speed table: `python -m benchmarks [NAME ...]`, with names from benchmarks/speed."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import HEADER

names = sys.argv[1:] or sorted(path.stem for path in (Path(__file__).parent / "speed").glob("*.py"))
print(HEADER)
for name in names:
    module, _, function = name.partition(".")
    timings = import_module(f"benchmarks.speed.{module}").TIMINGS
    for timing in timings:
        if function in ("", timing.__name__):
            for row in timing():
                print(row, flush=True)
