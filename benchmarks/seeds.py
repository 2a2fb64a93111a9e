"""Running an experiment over seeds, and the table of means and spreads that comes of it."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np


def options(description, **choices):
    """The command line of an experiment. Each of `choices` can be narrowed to a few."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--jobs", type=int, default=1, help="How many runs at a time.")
    for name, values in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=list(values), default=list(values))
    return parser.parse_args()


def table(trial, cases, seeds, jobs=1):
    """Print the mean and standard deviation of the figures that `trial(*case, seed)` returns."""
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        runs = {case: [pool.submit(trial, *case, seed) for seed in seeds] for case in cases}
        for number, (case, futures) in enumerate(runs.items()):
            results = [future.result() for future in futures]
            if not number:
                print(f"| | {' | '.join(results[0])} |\n|{'---|' * (len(results[0]) + 1)}")
            cells = (_spread([result[name] for result in results]) for name in results[0])
            print(f"| {', '.join(case)} | {' | '.join(cells)} |", flush=True)


def _spread(values):
    digits = 1 if np.abs(values).max() > 1.5 else 4
    spread = f" \N{PLUS-MINUS SIGN} {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}"
