"""Fixes to the data and the training, against AIF360 and Fairlearn.

Each row gives the held-out gap and accuracy of both sides, since speed at a worse result is none.
"""

import time

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from benchmarks import datasets
from benchmarks.harness import WORK, Row, best, data_folder, in_peer
from evenhand import audit, compare, mitigate

#: The seconds after which a peer is stopped. Its row then gives a floor on the ratio.
PATIENCE = 20
PARITY, ODDS = "demographic_parity", "equalized_odds"


def quality(group, y, decisions, criterion):
    found = audit(groups=group, label=y, decision=np.asarray(decisions, int)).to_dict()
    gap = next(entry["gap"]["value"] for entry in found["criteria"] if entry["name"] == criterion)
    return f"gap {gap:.3f} at accuracy {np.mean(np.asarray(decisions) == y):.3f}"


def timed(work):
    """The best seconds, and what the work returned."""
    results = []
    return best(lambda: results.append(work()), budget=1.0), results[-1]


class Contest:
    """ACSIncome by sex, as standardised numbers: the form that every peer takes."""

    def __init__(self, rows):
        self.rows, self.path = rows, WORK / f"mitigators-{rows}.npz"
        parts, arrays = {"train": ("validation", rows), "test": ("test", 30_000)}, {}
        for name, (file, size) in parts.items():
            X, y = datasets.acs_income(data_folder(), file)
            numbers = X.head(size).drop("race", "SEX").to_numpy(order="c")
            if name == "train":
                mean, deviation = numbers.mean(axis=0), numbers.std(axis=0)
            arrays[f"{name}_X"], arrays[f"{name}_y"] = (numbers - mean) / deviation, y[:size]
            arrays[f"{name}_group"] = (X["SEX"].head(size) == 1).to_numpy().astype(int)
        WORK.mkdir(exist_ok=True)
        np.savez(self.path, **arrays)
        self.X, self.new = (
            pl.DataFrame(arrays[f"{name}_X"]).with_columns(group=arrays[f"{name}_group"])
            for name in parts
        )
        self.y, self.new_y = arrays["train_y"], arrays["test_y"]

    def quality(self, decisions, criterion=PARITY):
        return quality(self.new["group"], self.new_y, decisions, criterion)

    def row(self, title, seconds, decisions, peers, criterion=PARITY):
        """Ours against the fastest of `peers`, which maps titles to jobs."""
        runs = {name: in_peer("aif360", job, self.path, PATIENCE) for name, job in peers.items()}
        name = min(runs, key=lambda name: runs[name]["seconds"])
        theirs = runs[name]["decisions"]
        outcome = "stopped unfinished" if theirs is None else self.quality(theirs, criterion)
        work = f"{title}, {self.rows:,} rows ({self.quality(decisions, criterion)})"
        return Row(work, seconds, f"{name} ({outcome})", runs[name]["seconds"], faster=2)

    def transformer(self, title, transformer, peers):
        seconds, changed = timed(lambda: transformer.fit_transform(self.X))
        model = LogisticRegression().fit(changed, self.y)
        return self.row(title, seconds, model.predict(transformer.transform(self.new)), peers)

    def classifier(self, title, model, peers, criterion=PARITY):
        seconds, _ = timed(lambda: model.fit(self.X, self.y))
        return self.row(title, seconds, model.predict(self.new), peers, criterion)


def _preprocessing(contest):
    X, y = contest.X, contest.y
    seconds, weight = timed(lambda: mitigate.reweighing_weights(X, y, groups="group"))
    model = LogisticRegression().fit(X.drop("group"), y, weight)
    peers = {"AIF360": "reweighing", "AIF360, scikit-learn form": "reweighing_sklearn"}
    yield contest.row("Reweighing", seconds, model.predict(contest.new.drop("group")), peers)
    eraser = mitigate.ConceptEraser(groups="group")
    peers = {"Fairlearn CorrelationRemover": "correlation_remover"}
    yield contest.transformer("Concept erasure", eraser, peers)
    remover = mitigate.DisparateImpactRemover(groups="group")
    yield contest.transformer("Impact remover", remover, {"AIF360": "impact_remover"})


def _training(contest):
    peers = {
        "AIF360": "prototypes",
        "AIF360, PyTorch form": "prototypes_torch",
        "Fairlearn": "prototypes_fairlearn",
    }
    yield contest.classifier("Fair prototypes", mitigate.FairPrototypes(groups="group"), peers)
    # AIF360's prejudice remover sees the group, so ours does too.
    linear = mitigate.FairLogisticRegression(
        groups="group", penalty="prejudice", criterion=PARITY, tolerance=0.02, use_groups=True
    )
    yield contest.classifier("Prejudice remover", linear, {"AIF360": "prejudice_remover"})
    # Fairlearn's default holds each group within 0.01 of the mean, so pairs within 0.02.
    reduction = mitigate.ExponentiatedGradient(LogisticRegression(), groups="group", tolerance=0.02)
    yield contest.classifier("Exponentiated gradient", reduction, {"Fairlearn": "reduction"}, ODDS)


def preprocessing():
    for rows in (10_000, 300_000):
        yield from _preprocessing(Contest(rows))


def training_small():
    yield from _training(Contest(10_000))


def training_large():
    yield from _training(Contest(300_000))


def boosting():
    from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
    from lightgbm import LGBMClassifier

    X, y = datasets.acs_income(data_folder(), "validation")
    X, y = X.head(len(X) // 2), y[: len(X) // 2]
    new, new_y = datasets.acs_income(data_folder(), "test")
    numbers, new_numbers = (frame.drop("race").to_pandas() for frame in (X, new))

    def outcome(decisions):
        return quality(new["race"], new_y, decisions, ODDS)

    ours, fair = timed(lambda: mitigate.FairBoosting(groups="race", tolerance=0.05).fit(X, y))
    work = f"FairBoosting, {len(X):,} rows, 4 groups ({outcome(fair.predict(new))})"
    seconds, plain = timed(lambda: LGBMClassifier(verbose=-1).fit(numbers, y))
    yield Row(
        work, ours, f"Plain LightGBM ({outcome(plain.predict(new_numbers))})", seconds, within=4
    )

    reduction = ExponentiatedGradient(LGBMClassifier(verbose=-1), EqualizedOdds())
    start = time.perf_counter()
    reduction.fit(numbers, y, sensitive_features=X["race"].to_numpy())
    seconds = time.perf_counter() - start
    against = "Fairlearn's reduction with LightGBM"
    decisions = reduction.predict(new_numbers, random_state=0)
    yield Row(work, ours, f"{against} ({outcome(decisions)})", seconds, faster=30)

    X, y = datasets.adult(data_folder(), "data")
    start = time.perf_counter()
    found = compare(X.with_columns(rich=y), groups="sex", label="rich")
    work = f"`compare` on Adult, {len(found.trials)} methods"
    yield Row(work, time.perf_counter() - start, f"{against}, on ACSIncome", seconds, within=1)


TIMINGS = [preprocessing, training_small, training_large, boosting]
