"""Post-processing, beside error-parity and Fairlearn."""

from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

import evenhand as eh
from benchmarks.case import Case, Rival
from benchmarks.clock import best
from benchmarks.harness import in_peer
from benchmarks.speed.floors import FIT, SCORED, SORT
from evenhand import mitigate

ROWS = (10_000, 1_000_000)


class Scores(ClassifierMixin, BaseEstimator):
    """Hands Fairlearn the score column."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        return X[:, 0]


def error_parity(rows, *arguments):
    group = np.unique(rows["group"], return_inverse=True)[1]
    with TemporaryDirectory() as folder:
        path = f"{folder}/scored.npz"
        np.savez(path, scores=rows[["score"]].to_numpy(), y=rows["y"], group=group)
        return in_peer("error-parity", path, *arguments)


def fairlearn(risk, y, codes):
    scores = risk[:, None]
    model = ThresholdOptimizer(
        estimator=Scores().fit(scores, y), constraints="equalized_odds", prefit=True
    )
    return model.fit(scores, y, sensitive_features=codes)


def fairlearn_deciding(risk, y, codes):
    fitted = fairlearn(risk[:10_000], y[:10_000], codes[:10_000])
    return best(lambda: fitted.predict(risk[:, None], sensitive_features=codes))


def logistic_row(pandas):
    rows = pandas[["age", "risk"]]
    model, row = LogisticRegression().fit(rows, pandas["ill"]), rows[:1]
    return best(lambda: model.predict(row))


def fit(kind, **options):
    return lambda table, y: kind(groups="language", **options).fit(table, y)


OPTIMUM = fit(mitigate.GroupThresholds, score="risk", tolerance=0.05, confidence=None)
ERROR_PARITY = Rival(
    "error-parity",
    lambda codes, risk, y: error_parity(pl.DataFrame({"group": codes, "score": risk, "y": y})),
    faster=8,
    elsewhere=True,
)

TIMINGS = [
    Case(
        "`GroupThresholds`: the optimum",
        ROWS,
        OPTIMUM,
        ERROR_PARITY,
        Rival("Fairlearn", fairlearn, 100),
    ),
    Case(
        "`GroupThresholds`: the 95% promise",
        ROWS,
        fit(mitigate.GroupThresholds, score="risk", tolerance=0.05),
        ERROR_PARITY,
    ),
    Case(
        "`thresholds`, with its summary", ROWS, lambda table: eh.thresholds(table, **SCORED), SORT
    ),
    Case(
        "`frontier` of 50 points",
        ROWS,
        lambda table: eh.frontier(table, **SCORED),
        Rival("One optimum", OPTIMUM, within=5),
    ),
    Case(
        "`Rule`: deciding",
        ROWS,
        lambda rule, table: rule.predict(table),
        Rival("Fairlearn", fairlearn_deciding, 5, elsewhere=True),
    ),
    Case(
        "`Rule`: one pandas row, by lottery",
        (10_000,),
        lambda rule, entrant: rule.predict(entrant),
        Rival("Logistic regression", logistic_row, within=1, elsewhere=True),
    ),
    Case(
        "`apply`",
        ROWS,
        lambda rule, csv, folder: eh.apply(rule, csv, folder / "out.csv"),
        Rival(
            "Copying it with Polars",
            lambda csv, folder: pl.scan_csv(csv, infer_schema=False).sink_csv(folder / "out.csv"),
        ),
    ),
    Case("`EqualizedOdds`", ROWS, fit(mitigate.EqualizedOdds, decision="sent"), SORT),
    Case(
        "`CalibratedEqualizedOdds`", ROWS, fit(mitigate.CalibratedEqualizedOdds, score="risk"), SORT
    ),
    Case("`RejectOption`", ROWS, fit(mitigate.RejectOption, score="risk"), SORT),
    Case(
        "`LipschitzClassifier`",
        (1_000, 100_000),
        lambda X, y: mitigate.LipschitzClassifier(groups="language").fit(X, y),
        FIT,
    ),
]
