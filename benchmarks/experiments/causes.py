"""The quality figures in docs/diagnose.md, slices.md, individuals.md and causal.md.

Run all with `python -m benchmarks.experiments.causes`, or name some of `EXPERIMENTS`.
"""

import sys

import numpy as np
import polars as pl
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import ShuffleSplit

import evenhand as eh
from benchmarks import planted
from benchmarks.datasets import adult
from benchmarks.harness import data_folder
from evenhand.mitigate import Baseline, CounterfactualRegressor, LipschitzClassifier

#: Table 1 of Kusner, Loftus, Russell and Silva (2017).
PUBLISHED = {"full": 0.873, "unaware": 0.894, "level 2": 0.929, "level 3": 0.918}


def law_school_errors(folder, splits):
    """The mean test RMSE of each of Kusner's four models, over random 80/20 splits."""
    rows = pl.read_csv(folder / "tabular" / "law_data.csv")
    X, y = rows["race", "sex", "LSAT", "UGPA"], rows["ZFYA"].to_numpy()
    graph = {"LSAT": ["race", "sex"], "UGPA": ["race", "sex"]}
    models = {
        "full": (LinearRegression(), X.to_dummies(["race", "sex"], drop_first=True)),
        "unaware": (LinearRegression(), X["LSAT", "UGPA"]),
        "level 2": (CounterfactualRegressor(groups=["race", "sex"], graph=graph, level=2), X),
        "level 3": (CounterfactualRegressor(groups=["race", "sex"], graph=graph), X),
    }
    errors = {name: [] for name in models}
    for train, test in ShuffleSplit(splits, test_size=0.2, random_state=0).split(y):
        for name, (model, inputs) in models.items():
            predicted = model.fit(inputs[train], y[train]).predict(inputs[test])
            errors[name].append(root_mean_squared_error(y[test], predicted))
    return {name: float(np.mean(found)) for name, found in errors.items()}


def law_school():
    for name, error in law_school_errors(data_folder(), 20).items():
        print(f"| {name} | {error:.3f} | {PUBLISHED[name]:.3f} |")


def sources(runs=10):
    for source in (*planted.SOURCES, "proxy"):
        found = [eh.diagnose(**planted.lending(10_000, seed, source)).found for seed in range(runs)]
        wanted = "measurement" if source == "proxy" else source
        named, others = sum(wanted in f for f in found), sum(bool(set(f) - {wanted}) for f in found)
        print(f"| {source} | {named} of {runs} | {others} of {runs} |")


def clean(runs=50):
    for rows, limits in ((300, {}), (3000, {}), (3000, {"tolerance": 0})):
        results = (eh.diagnose(**planted.lending(rows, seed), **limits) for seed in range(runs))
        print(f"| {rows:,} rows {limits} | {sum(bool(r.findings) for r in results)} of {runs} |")


def slices():
    def found(rows, seed, error):
        result = eh.find_slices(planted.with_slice(rows, seed, error), label="y", decision="pred")
        return [entry.where for entry in result.slices]

    for error in (0.3, 0.2, 0.15):
        exact = sum(found(100_000, s, error)[:1] == [dict.fromkeys("abc", "x")] for s in range(20))
        print(f"| errors of {error:.0%} | first and exact in {exact} of 20 |")
    for rows, runs in ((100_000, 100), (2000, 200)):
        empty = sum(not found(rows, seed, 0.1) for seed in range(runs))
        print(f"| noise, {rows:,} rows | nothing in {empty} of {runs} |")


def scorer(rows):
    return (
        0.7 * (rows["sex"] == "m").to_numpy() + (rows["pay"] + 0.5 * rows["schooling"]).to_numpy()
    )


def effects(runs=60):
    women, men = (planted.causal_world(2_000_000, sex=sex) for sex in "fm")
    total = (scorer(men) - scorer(women)).mean()
    truth = {"total": total, "direct": 0.7, "through_proxies": total - 0.7}
    found = [
        eh.counterfactual(
            scorer, planted.causal_world(2000, seed), groups="sex", graph=planted.GRAPH
        ).effect("f", "m")
        for seed in range(runs)
    ]
    for name, true in truth.items():
        value, low, high = np.array([effect.parts[name] for effect in found]).T
        covered = ((low - 1e-9 <= true) & (true <= high + 1e-9)).sum()
        print(f"| {name} | {true:.3f} | {value.mean():.3f} | {covered} of {runs} |")


def lipschitz():
    (X, y), (new, outcome) = (adult(data_folder(), part) for part in ("data", "test"))
    groups = ["race", "sex"]
    models = {"plain": Baseline(groups=groups)}
    models |= {c: LipschitzClassifier(groups=groups, constant=c) for c in (2, 1, 0.5)}
    for name, model in models.items():
        model.fit(X, y)
        chance = model.predict(new) if name == "plain" else model.predict_proba(new)[:, 1]
        accuracy = np.mean(np.where(outcome, chance, 1 - chance))
        drawn = np.mean((chance > 1e-6) & (chance < 1 - 1e-6))
        print(f"| {name} | {accuracy:.3f} | {drawn:.0%} |")


EXPERIMENTS = (sources, clean, slices, effects, law_school, lipschitz)

if __name__ == "__main__":
    for experiment in EXPERIMENTS:
        if experiment.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{experiment.__name__}", flush=True)
            experiment()
