"""Fixes to the data and the training, beside AIF360, Fairlearn and plain fits."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks import datasets
from benchmarks.case import Case, Rival, measure
from benchmarks.harness import Row, best, data_folder, in_peer
from benchmarks.inputs import GRAPH
from benchmarks.speed.floors import FIT
from evenhand import audit, compare, mitigate

PARITY, ODDS = "demographic_parity", "equalized_odds"
ROWS, TEXTS = (3_000, 200_000), (1_000, 20_000)


def quality(group, y, decisions, criterion):
    found = audit(groups=group, label=y, decision=np.asarray(decisions, int)).to_dict()
    gap = next(entry["gap"]["value"] for entry in found["criteria"] if entry["name"] == criterion)
    return f"gap {gap:.3f} at accuracy {np.mean(np.asarray(decisions) == y):.3f}"


def timed(work):
    """The best seconds, and what the work returned."""
    results = []
    return best(lambda: results.append(work()), budget=1), results[-1]


def as_peers_take(inputs):
    """Standardised numbers and a group of 0 or 1, as arrays and as a frame."""
    group = (inputs.table["sex"] == "M").to_numpy().astype(int)
    arrays = {"X": inputs.numbers, "y": inputs.y.astype(int), "group": group}
    return arrays, pl.DataFrame(inputs.numbers).with_columns(group=group)


class Contest(Case):
    """A case with both sides' held-out gap and accuracy, since speed at a worse result is none.

    `work` takes X and y. `decide` takes its result, X, y and new rows. `peers` maps titles to the
    jobs of run_aif360.py, and the fastest is shown.
    """

    def __init__(self, title, work, decide, peers, criterion=PARITY):
        super().__init__(title, (10_000, 300_000), work)
        self.decide, self.peers, self.criterion = decide, peers, criterion

    def rows(self, inputs):
        (train, X), (test, new) = map(as_peers_take, (inputs, replace(inputs, size=30_000, seed=1)))
        path, parts = inputs.folder / "rows.npz", {"train": train, "test": test}
        np.savez(path, **{f"{p}_{k}": a for p, part in parts.items() for k, a in part.items()})
        kept = {}
        ours, megabytes = measure(lambda: kept.update(result=self.work(X, train["y"])))
        decisions = self.decide(kept["result"], X, train["y"], new)
        for title, job in self.peers.items():
            peer = in_peer("aif360", job, path)
            outcomes = tuple(
                "" if side is None else quality(test["group"], test["y"], side, self.criterion)
                for side in (decisions, peer["decisions"])
            )
            yield Row(
                self.title, ours, title, peer["seconds"], 2, None, inputs.size, megabytes, outcomes
            )


def weighted(weight, X, y, new):
    return LogisticRegression().fit(X.drop("group"), y, weight).predict(new.drop("group"))


def transformer(kind, peers):
    changer = kind(groups="group")

    def decide(changed, X, y, new):
        return LogisticRegression().fit(changed, y).predict(changer.transform(new))

    return Contest(f"`{kind.__name__}`", lambda X, y: changer.fit_transform(X), decide, peers)


def classifier(model, peers, criterion=PARITY):
    title = f"`{type(model).__name__}`"
    return Contest(
        title, model.fit, lambda fitted, X, y, new: fitted.predict(new), peers, criterion
    )


def fit(kind, rival=FIT, **options):
    options = {"groups": "language"} | options
    return Case(f"`{kind.__name__}`", ROWS, lambda X, y: kind(**options).fit(X, y), rival)


def boosting():
    X, y = datasets.acs_income(data_folder(), "validation")
    X, y = X.head(len(X) // 2), y[: len(X) // 2]
    new, new_y = datasets.acs_income(data_folder(), "test")
    numbers, new_numbers = (frame.drop("race").to_pandas() for frame in (X, new))

    def outcome(decisions):
        return quality(new["race"], new_y, decisions, ODDS)

    ours, fair = timed(lambda: mitigate.FairBoosting(groups="race", tolerance=0.05).fit(X, y))
    row = partial(Row, "`FairBoosting` of ACSIncome", ours, size=len(X))
    our_outcome = outcome(fair.predict(new))
    seconds, plain = timed(lambda: LGBMClassifier(verbose=-1).fit(numbers, y))
    yield row(
        "Plain LightGBM",
        seconds,
        within=4,
        quality=(our_outcome, outcome(plain.predict(new_numbers))),
    )

    reduction = ExponentiatedGradient(LGBMClassifier(verbose=-1), EqualizedOdds())
    seconds, _ = timed(lambda: reduction.fit(numbers, y, sensitive_features=X["race"].to_numpy()))
    theirs = outcome(reduction.predict(new_numbers, random_state=0))
    yield row(
        "Fairlearn's reduction with LightGBM", seconds, faster=30, quality=(our_outcome, theirs)
    )


LINEAR = Rival("One linear regression", lambda matrix, y: LinearRegression().fit(matrix, y))
LIGHTGBM = Rival(
    "Plain LightGBM", lambda matrix, y: LGBMClassifier(verbose=-1).fit(matrix, y), within=4
)
TFIDF = Rival(
    "TF-IDF and logistic regression",
    lambda texts, y: LogisticRegression().fit(TfidfVectorizer().fit_transform(texts), y),
)

TIMINGS = [
    Contest(
        "`reweighing_weights`",
        partial(mitigate.reweighing_weights, groups="group"),
        weighted,
        {"AIF360, scikit-learn form": "reweighing_sklearn"},
    ),
    transformer(mitigate.ConceptEraser, {"Fairlearn's CorrelationRemover": "correlation_remover"}),
    transformer(mitigate.DisparateImpactRemover, {"AIF360": "impact_remover"}),
    classifier(
        mitigate.FairPrototypes(groups="group"), {"AIF360, PyTorch form": "prototypes_torch"}
    ),
    # AIF360's prejudice remover sees the group, so ours does too.
    classifier(
        mitigate.FairLogisticRegression(
            groups="group", penalty="prejudice", criterion=PARITY, tolerance=0.02, use_groups=True
        ),
        {"AIF360's prejudice remover": "prejudice_remover"},
    ),
    # Fairlearn's default holds each group within 0.01 of the mean, so pairs within 0.02.
    classifier(
        mitigate.ExponentiatedGradient(LogisticRegression(), groups="group", tolerance=0.02),
        {"Fairlearn": "reduction"},
        ODDS,
    ),
    fit(mitigate.FairBoosting, LIGHTGBM),
    boosting,
    fit(mitigate.Baseline),
    fit(mitigate.Reweighing),
    fit(mitigate.CellBalancing),
    fit(mitigate.Massaging),
    fit(mitigate.PreferentialSampling),
    fit(mitigate.CounterfactualAugmentation, groups="sex"),
    fit(mitigate.CounterfactualClassifier, groups="sex", graph=GRAPH),
    fit(mitigate.CounterfactualRegressor, LINEAR, groups="sex", graph=GRAPH),
    Case(
        "`TextAugmentation`",
        TEXTS,
        lambda texts, y: mitigate.TextAugmentation().fit(texts, y),
        TFIDF,
    ),
    Case(
        "`swap_terms`",
        TEXTS,
        lambda texts: list(map(mitigate.swap_terms, texts)),
        Rival("Splitting into words", lambda texts: list(map(str.split, texts))),
    ),
    Case(
        "`fairness_scorer`",
        ROWS,
        lambda model, X, y: mitigate.fairness_scorer("language")(model, X, y),
        Rival("The model's own score", lambda model, X, y: model.score(X, y)),
    ),
    Case(
        "`compare`, every method",
        (1_000, 30_000),
        lambda decided: compare(decided.drop("sent"), groups="sex", label="ill"),
        FIT,
    ),
]
