"""How often a GroupThresholds rule keeps its limit on the population that it was fitted from.

Run as `python -m benchmarks.experiments.promise [acs | synthetic]`.
"""

import sys
import warnings

import numpy as np
import polars as pl

from benchmarks.datasets import acs_income
from benchmarks.harness import data_folder
from evenhand.mitigate import FairnessWarning, GroupThresholds


def gap(people, chance, criterion):
    """The largest difference between groups, recounted without Evenhand."""
    rates = people.with_columns(chance=chance)
    by = ["group"] if criterion == "demographic_parity" else ["group", "y"]
    rates = rates.filter(pl.col("y") == 1) if criterion == "equal_opportunity" else rates
    means = rates.group_by(by).agg(pl.col("chance").mean())
    spread = pl.col("chance").max() - pl.col("chance").min()
    return (means.group_by(by[1:]).agg(spread) if by[1:] else means.select(spread))["chance"].max()


def trial(people, rows, criterion="equalized_odds", samples=100, **options):
    """The share of samples whose rule holds, its mean accuracy, and the share nearly constant."""
    results = []
    y = people["y"].to_numpy()
    for seed in range(samples):
        sample = people.sample(rows, with_replacement=True, seed=seed)
        rule = GroupThresholds(
            score="score", groups="group", criterion=criterion, tolerance=0.05, **options
        )
        with warnings.catch_warnings(action="ignore", category=FairnessWarning):
            chance = rule.fit(sample, sample["y"]).predict_proba(people)[:, 1]
        accuracy = np.where(y == 1, chance, 1 - chance).mean()
        results.append(
            (gap(people, chance, criterion) <= 0.05, accuracy, bool(rule.account_.objection))
        )
    return np.mean(results, axis=0)


def acs_scores():
    """LightGBM, trained on half of ACSIncome's validation file, scores its test file."""
    from lightgbm import LGBMClassifier

    (X, y), (test, truth) = (acs_income(data_folder(), part) for part in ("validation", "test"))
    half = len(y) // 2
    model = LGBMClassifier(verbose=-1).fit(X.drop("race")[:half].to_numpy(), y[:half])
    scores = model.booster_.predict(test.drop("race").to_numpy())
    return pl.DataFrame({"group": test["race"], "score": scores, "y": truth})


def synthetic(shares, shifts, noise=None, levels=None, size=200_000):
    random = np.random.default_rng(1)
    group = random.choice(len(shares), size, p=np.divide(shares, sum(shares)))
    truth = random.normal(np.array(shifts)[group], 1.6)
    score = truth + random.normal(0, np.array(noise or [0.3] * len(shares))[group])
    y = random.random(size) < 1 / (1 + np.exp(-truth))
    score = score if levels is None else np.round(score * levels / 8)
    return pl.DataFrame({"group": group, "score": score, "y": y.astype(int)})


SHAPES = {
    "2 groups, 5,000 rows": (lambda: synthetic([1, 1], [0.6, -0.6]), 5_000),
    "2 groups at 9:1, one scored worse, 20,000 rows": (
        lambda: synthetic([9, 1], [0, -1], [0.2, 1.5]),
        20_000,
    ),
    "8 groups, 80,000 rows": (
        lambda: synthetic([3, 2, 2, 1, 1, 1, 1, 1], np.linspace(-1, 1, 8)),
        80_000,
    ),
    "A rare outcome, 3 groups, 100,000 rows": (
        lambda: synthetic([2, 1, 1], [-3, -3.5, -4]),
        100_000,
    ),
    "Ten score levels, 3 groups, 20,000 rows": (
        lambda: synthetic([3, 2, 1], [0.8, 0, -0.8], levels=10),
        20_000,
    ),
}

if __name__ == "__main__":
    cases = {}
    if "synthetic" not in sys.argv:
        people = acs_scores()
        cases = {f"ACSIncome, {n:,} rows": (people, n, "equalized_odds") for n in (50_000, 5_000)}
    if "acs" not in sys.argv:
        for name, (make, rows) in SHAPES.items():
            for criterion in ("equalized_odds", "equal_opportunity", "demographic_parity"):
                cases[f"{name}: {criterion}"] = make(), rows, criterion
    print(
        "| Data | Holds | Holds with no promise | Accuracy given up | Flagged as nearly constant |"
    )
    for name, case in cases.items():
        (holds, accuracy, constant), (bare, best, _) = (
            trial(*case),
            trial(*case, confidence=None, samples=30),
        )
        print(
            f"| {name} | {holds:.0%} | {bare:.0%} | {100 * (best - accuracy):.2f} | "
            f"{constant:.0%} |",
            flush=True,
        )
