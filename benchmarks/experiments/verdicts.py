"""Coverage, false alarms and power of the audit, on synthetic data whose truth is known.

Run as `python -m benchmarks.experiments.verdicts`. The tests run the same with fewer repeats.
"""

from typing import NamedTuple

import numpy as np

import evenhand as eh
from evenhand.measure.criteria import DEMOGRAPHIC_PARITY


class Shape(NamedTuple):
    sizes: list
    rate: float
    weights: str | None = None


SHAPES = {
    "2 groups of 8": Shape([8, 8], 0.5),
    "2 groups of 500": Shape([500, 500], 0.3),
    "6 unequal groups": Shape([8, 20, 50, 120, 300, 500], 0.4),
    "30 groups of 50": Shape([50] * 30, 0.5),
    "A rare outcome, 29 groups of 8 and one of 5,000": Shape([8] * 29 + [5000], 0.01),
    "Survey weights": Shape([15, 60, 200, 700], 0.3, "random"),
    "Weights that follow the decision": Shape([40, 150, 600], 0.2, "informative"),
}


def draw(random, shape, rates):
    """The arguments of an audit of people who are selected at their group's rate."""
    group = np.repeat(np.arange(len(shape.sizes)), shape.sizes)
    chance, weight = rates[group], None
    if shape.weights == "informative":  # the selected are sampled a fifth as often
        chance = chance / (chance + 5 * (1 - chance))
    decision = random.random(len(group)) < chance
    if shape.weights:
        weight = (
            random.lognormal(0, 1, len(group)) if shape.weights == "random" else 1 + 4.0 * decision
        )
    label = random.random(len(group)) < np.where(decision, 0.7, shape.rate / 2)
    return {"groups": group, "decision": decision, "label": label, "weight": weight}


def coverage(shape, runs):
    """How often the 95% interval holds the true gap, which is 0 in every third run."""
    random, covered = np.random.default_rng(1), 0
    for run in range(runs):
        rates = shape.rate * (1 + 0.3 * (run % 3) * random.uniform(-1, 1, len(shape.sizes)))
        columns = draw(random, shape, rates) | {"label": None}
        gap = eh.audit(**columns).comparisons[0].widest(DEMOGRAPHIC_PARITY)[0]
        covered += gap.low <= np.ptp(rates) <= gap.high
    return covered / runs


def false_fails(shape, runs):
    """How often any criterion fails, on two attributes and their intersection, when all is fair."""
    random, fails = np.random.default_rng(2), 0
    for _ in range(runs):
        columns = draw(random, shape, np.full(len(shape.sizes), shape.rate))
        columns["groups"] = [columns["groups"], random.integers(0, 2, sum(shape.sizes))]
        fails += eh.audit(**columns).verdict == "fail"
    return fails / runs


def power(rates, size, verdict, runs):
    """How often two groups' selection gets `verdict`, in an audit of every criterion."""
    random, found = np.random.default_rng(3), 0
    for _ in range(runs):
        result = eh.audit(**draw(random, Shape([size, size], 0.5), np.array(rates)))
        found += result.comparisons[0].verdict(DEMOGRAPHIC_PARITY) == verdict
    return found / runs


if __name__ == "__main__":
    print("| Data | Coverage | Any fail when fair |")
    for name, shape in SHAPES.items():
        print(
            f"| {name} | {coverage(shape, 1500):.1%} | {false_fails(shape, 1000):.1%} |", flush=True
        )
    print(
        "0.50 against 0.35 in groups of 1,000 fails in "
        f"{power((0.5, 0.35), 1000, 'fail', 2000):.1%}"
    )
    print(f"Equal groups of 20,000 pass in {power((0.5, 0.5), 20_000, 'pass', 300):.1%}")
