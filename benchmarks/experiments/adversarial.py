"""Adversarial debiasing for equalized odds, judged on a test file that it never saw."""

from functools import cache

import numpy as np
import polars as pl

from benchmarks import datasets, seeds
from benchmarks.harness import data_folder
from evenhand.neural import AdversarialClassifier

METHODS = {
    "plain": {"method": "reversal", "strength": 0, "tolerance": 1},
    "projection": {},
    "reversal": {"method": "reversal"},
}


@cache
def load(name):
    """The attribute, and (X, y) to train on and to test on."""
    if name == "adult":
        return "sex", *(datasets.adult(data_folder(), part) for part in ("data", "test"))
    (X, y), test = (datasets.acs_income(data_folder(), part) for part in ("validation", "test"))
    rows = np.random.default_rng(0).permutation(len(y))[:50_000]
    return "race", (X[rows], y[rows]), test


def measured(group, y, predicted):
    """Accuracy and the gaps, recounted without Evenhand."""
    rows = pl.DataFrame({"group": group, "y": y, "wrong": predicted != y})
    errors = rows.group_by("group", "y").agg(pl.col("wrong").mean())
    fpr, fnr = (np.ptp(errors.filter(y=outcome)["wrong"].to_numpy()) for outcome in (0, 1))
    return {"Accuracy": np.mean(predicted == y), "FPR gap": fpr, "FNR gap": fnr}


def trial(name, method, seed):
    attribute, train, (X, y) = load(name)
    model = AdversarialClassifier(attribute, summary=False, random_state=seed, **METHODS[method])
    return measured(X[attribute], y, model.fit(*train).predict(X))


if __name__ == "__main__":
    given = seeds.options(__doc__, data=["adult", "acs"], methods=METHODS)
    cases = [(name, method) for name in given.data for method in given.methods]
    seeds.table(trial, cases, given.seeds, given.jobs)
