"""Audits of groups and of individuals, beside Aequitas, Fairlearn and AIF360."""

from dataclasses import replace

import numpy as np
import polars as pl
from fairlearn import metrics
from sklearn.metrics import precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

import evenhand as eh
from benchmarks.case import Case, Rival
from benchmarks.harness import in_peer
from benchmarks.inputs import GRAPH, GROUPS
from benchmarks.speed.floors import DECIDED, GROUP_BY, SCORED, group_by

ROWS, PREDICTED, PEOPLE = (10_000, 1_000_000), (3_000, 300_000), (3_000, 50_000)
RATES = [
    *(metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate),
    precision_score,
]


def aequitas(faster, groups=GROUPS):
    def seconds(branches, folder):
        rows = branches.select(*groups, y="ill", pred=pl.col("sent").cast(pl.Int64))
        rows.write_parquet(folder / "rows.parquet")
        return in_peer("aequitas", folder / "rows.parquet", *groups)

    return Rival("Aequitas", seconds, faster, elsewhere=True)


def fairlearn(faster, functions, output):
    def by_group(pandas):
        columns = {"y_true": pandas["ill"], "y_pred": pandas[output]}
        named = {function.__name__: function for function in functions}
        return metrics.MetricFrame(metrics=named, **columns, sensitive_features=pandas[GROUPS])

    return Rival("Fairlearn", by_group, faster)


def aif360(numbers, y, folder):
    np.savez(folder / "rows.npz", X=numbers, y=y)
    return in_peer("aif360", folder / "rows.npz", script="aif360_consistency")


def consistency(numbers, y):
    return eh.consistency(pl.DataFrame(numbers).with_columns(y=y), decision="y")


def counts(table, folder):
    first, second = (eh.count(half, **DECIDED) for half in table.iter_slices(len(table) // 2))
    (first + second).save(folder / "counts.json")
    return eh.Counts.load(folder / "counts.json")


FLOOR = replace(GROUP_BY, within=2)
FROM_PANDAS = Rival(
    "`from_pandas`, then that group-by",
    lambda pandas: group_by(pl.from_pandas(pandas[[*GROUPS, "ill", "sent"]])),
)
NEIGHBOURS = Rival(
    "scikit-learn's nearest neighbours",
    lambda numbers: NearestNeighbors(n_neighbors=10).fit(numbers).kneighbors(),
)
PREDICTION = Rival("Predicting each row once", lambda model, X: model.predict(X))

TIMINGS = [
    Case(
        "`audit` from Polars",
        ROWS,
        lambda table: eh.audit(table, **DECIDED),
        aequitas(8),
        fairlearn(300, RATES, "sent"),
        FLOOR,
    ),
    Case(
        "`audit` from pandas",
        ROWS,
        lambda pandas: eh.audit(pandas, **DECIDED),
        aequitas(8),
        FLOOR,
        FROM_PANDAS,
    ),
    Case(
        "`audit`, and its JSON",
        ROWS,
        lambda table: eh.audit(table, **DECIDED).to_dict(),
        aequitas(2),
    ),
    Case(
        "`audit` of 2,000 groups",
        ROWS,
        lambda branches: eh.audit(branches, **DECIDED | {"groups": "branch"}),
        aequitas(2, ["branch"]),
    ),
    Case(
        "`audit` of scores, with AUC",
        ROWS,
        lambda table: eh.audit(table, **SCORED | {"groups": GROUPS}),
        fairlearn(10, [roc_auc_score], "risk"),
    ),
    Case("`count` two halves, add, save and load the `Counts`", ROWS, counts, GROUP_BY),
    Case(
        "`hiring`",
        ROWS,
        lambda table: eh.hiring(table, sex="sex", race="language", decision="sent"),
        GROUP_BY,
    ),
    Case("`choose`", (1,), lambda: eh.choose(concern="selection", share="equal")),
    Case("`consistency`", PEOPLE, consistency, Rival("AIF360", aif360, 2, elsewhere=True)),
    Case(
        "`lipschitz`",
        PEOPLE,
        lambda numbers, risk: eh.lipschitz(
            pl.DataFrame(numbers).with_columns(risk=risk), score="risk"
        ),
        NEIGHBOURS,
    ),
    Case(
        "`Distance`: the nearest to ten people",
        ROWS,
        lambda X: eh.Distance.fit(X).nearest(X[:10], X, 5),
        Rival(
            "The same by scikit-learn, already encoded",
            lambda matrix: NearestNeighbors().fit(matrix).kneighbors(matrix[:10]),
        ),
    ),
    Case(
        "`flip_test`", PREDICTED, lambda model, X: eh.flip_test(model, X, groups=GROUPS), PREDICTION
    ),
    Case(
        "`counterfactual`",
        PREDICTED,
        lambda model, X: eh.counterfactual(model, X, groups="sex", graph=GRAPH),
        PREDICTION,
    ),
    Case(
        "`CausalModel`: fit, and move everyone",
        ROWS,
        lambda X: eh.CausalModel.fit(X, groups="sex", graph=GRAPH).counterfactual(X, {"sex": "F"}),
        Rival("One least-squares fit", lambda numbers, risk: np.linalg.lstsq(numbers, risk)),
    ),
]
