"""Post-processing, beside error-parity and Fairlearn. The rows are synthetic."""

import sys
from functools import partial

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

import evenhand as eh
from benchmarks.experiments.promise import synthetic
from benchmarks.harness import WORK, Row, best, command, in_peer
from benchmarks.speed.audit import EVENHAND
from evenhand.mitigate import GroupThresholds


class Scores(ClassifierMixin, BaseEstimator):
    """Hands Fairlearn the score column."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        return X[:, 0]


def error_parity(rows, *arguments):
    WORK.mkdir(exist_ok=True)
    group = np.unique(rows["group"], return_inverse=True)[1]
    np.savez(WORK / "scored.npz", scores=rows[["score"]].to_numpy(), y=rows["y"], group=group)
    return in_peer("error-parity", WORK / "scored.npz", *arguments)


def million():
    # Scores differ in quality between the groups, so equalized odds needs its lottery.
    return synthetic(
        [10, 4, 3, 2, 1, 1],
        np.linspace(1, -1, 6),
        np.linspace(0.2, 1.5, 6).tolist(),
        size=1_000_000,
    )


def rule(confidence=None):
    return GroupThresholds(score="score", groups="group", tolerance=0.05, confidence=confidence)


def fitting():
    from fairlearn.postprocessing import ThresholdOptimizer

    rows = million()
    peer = error_parity(rows)
    scores, y, group = rows[["score"]].to_numpy(), rows["y"].to_numpy(), rows["group"].to_numpy()
    theirs = ThresholdOptimizer(
        estimator=Scores().fit(scores, y), constraints="equalized_odds", prefit=True
    )
    slow = best(lambda: theirs.fit(scores, y, sensitive_features=group), 1)
    ours = best(lambda: rule().fit(rows, y), 15)
    work = "Thresholds for 1M rows in 6 groups"
    yield Row(work, ours, "error-parity", peer, faster=8)
    yield Row(work, ours, "Fairlearn", slow, faster=100)
    yield Row(
        "The same, with the 95% promise",
        best(lambda: rule(0.95).fit(rows, y), 15),
        "error-parity",
        peer,
        faster=8,
    )
    frontier = best(lambda: eh.frontier(rows, groups="group", label="y", score="score"))
    yield Row("A 50-point frontier", frontier, "One fit", ours, within=5)
    fitted = rule().fit(rows, y)
    slow = best(lambda: theirs.predict(scores, sensitive_features=group))
    yield Row("Deciding 1M rows", best(lambda: fitted.predict(rows)), "Fairlearn", slow, faster=5)


def one_row():
    rows = million()[:50_000]
    X, y = rows.select("group", "score"), rows["y"]
    fitted = rule().fit(X, y)
    chance = fitted.predict_proba(X)[:, 1]
    for kind, table in (("pandas", X.to_pandas()), ("NumPy", X.to_numpy())):
        model = LogisticRegression().fit(table, y)
        for drawn, at in (
            ("", np.argmax(chance == 0)),
            (", by lottery", np.argmax(chance % 1 > 0)),
        ):
            ours, theirs = (
                best(partial(m.predict, table[at : at + 1]), 500) for m in (fitted, model)
            )
            yield Row(
                f"Deciding one {kind} row{drawn}", ours, "Logistic regression", theirs, within=1
            )


def applying():
    rows, source, output = million(), WORK / "apply.csv", WORK / "applied.csv"
    rule().fit(rows, rows["y"]).rule_.save(WORK / "rule.json")
    pl.concat([rows] * 5).write_csv(source)
    copy = f"import polars as pl; pl.scan_csv({str(source)!r}).sink_csv({str(output)!r})"
    ours, megabytes = command(
        EVENHAND, "apply", WORK / "rule.json", source, "-o", output, repeats=2
    )
    floor = command(sys.executable, "-c", copy, repeats=2)[0]
    yield Row(
        f"`evenhand apply`, 5M rows of CSV (peak {megabytes:.0f} MB)",
        ours,
        "Copying it with Polars",
        floor,
    )


TIMINGS = [fitting, one_row, applying]
