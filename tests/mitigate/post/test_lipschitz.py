import pickle
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from evenhand import InputError
from evenhand.audits.individuals.programme import best_chances
from evenhand.mitigate import LipschitzClassifier


def applicants(rows, seed):
    random = np.random.default_rng(seed)
    income, debt = random.normal(size=(2, rows))
    X = pl.DataFrame(
        {
            "sex": random.choice(["f", "m"], rows),
            "income": income,
            "debt": debt,
            "job": random.choice(["cook", "vet"], rows),
        }
    )
    return X, (2 * income - debt**2 + 1 + random.normal(size=rows) > 0).astype(int)


@pytest.fixture(scope="module")
def fitted():
    return LipschitzClassifier(groups="sex", most_rows=400).fit(*applicants(2000, 0))


def test_the_neighbour_graph_reaches_the_optimum_of_the_whole_programme():
    random = np.random.default_rng(0)
    points, gain = random.normal(size=(60, 2)), random.normal(size=60)
    allowed, each, pairs = 0.4 * cdist(points, points), np.eye(60), list(permutations(range(60), 2))
    whole = linprog(
        -gain, [each[i] - each[j] for i, j in pairs], [allowed[p] for p in pairs], bounds=(0, 1)
    )
    found = best_chances(gain, allowed, k=2)
    assert gain @ found == pytest.approx(-whole.fun)
    assert (np.abs(found[:, None] - found) <= allowed + 1e-6).all()


def test_the_promise_holds_between_every_two_new_people(fitted):
    X, y = applicants(1000, 1)
    seen = applicants(2000, 0)[0]
    points = [X[name] / seen[name].std(ddof=0) for name in ("income", "debt")] + [X["job"] == "vet"]
    apart = cdist(*[np.array(points, dtype=float).T] * 2)
    chance = fitted.predict_proba(X)[:, 1]
    assert (np.abs(chance[:, None] - chance) <= apart + 1e-9).all()
    assert fitted.score(X, y) > 0.75 > 0.6 > max(y.mean(), 1 - y.mean())


def test_anchors_get_the_chances_that_the_programme_gave_them(fitted):
    assert fitted.predict_proba(fitted.anchors_)[:, 1] == pytest.approx(fitted.chances_, abs=1e-5)


def test_the_same_person_gets_the_same_answer(fitted):
    X = applicants(2000, 2)[0]
    decisions = fitted.predict(X)
    assert decisions.mean() == pytest.approx(fitted.predict_proba(X)[:, 1].mean(), abs=0.02)
    assert (
        pickle.loads(pickle.dumps(fitted)).predict(X.reverse().to_pandas())[::-1] == decisions
    ).all()
    assert [fitted.predict(X[i].drop("sex"))[0] for i in range(20)] == decisions[:20].tolist()


def test_an_array_gives_the_chances_that_a_frame_does():
    X, y = applicants(300, 0)
    X = X.select(pl.col("sex") == "f", "income", "debt")
    found = [
        LipschitzClassifier(LogisticRegression(), groups=0).fit(rows, y).predict_proba(rows)
        for rows in (X, X.to_numpy())
    ]
    assert found[0] == pytest.approx(found[1])


def test_the_summary_counts_violations_and_their_price(fitted):
    found = fitted.summary_.to_dict()
    assert found["met"]
    assert found["violated"]["after"] == 0 < 0.3 < found["violated"]["before"]
    assert found["accuracy_given_up"] > 0
    assert "enter a lottery" in str(fitted.summary_)


def test_a_constant_so_strict_that_it_ignores_people_is_no_success():
    strict = LipschitzClassifier(LogisticRegression(), groups="sex", constant=1e-3, most_rows=100)
    assert not strict.fit(*applicants(300, 0)).summary_.met


def test_a_function_that_is_no_metric_is_caught_by_the_summary():
    X, y = applicants(120, 0)

    def fit(distance):
        model = LipschitzClassifier(
            LogisticRegression(), groups="sex", distance=distance, most_rows=40
        )
        return model.fit(X, y).summary_.within_limits

    assert fit(lambda a, b: abs(a["income"] - b["income"]))
    assert not fit(lambda a, b: (a["income"] - b["income"]) ** 2)


def test_rows_too_alike_for_a_lottery_need_an_id():
    X = pl.DataFrame({"sex": ["f", "m"] * 300, "grade": [1, 2, 3] * 200, "person": range(600)})
    y = X["grade"] > 1
    model = LipschitzClassifier(LogisticRegression(), groups="sex", constant=0.5)
    with pytest.raises(InputError, match="id="):
        model.fit(X.drop("person"), y)
    lowest = X.filter(grade=1)
    chance = model.set_params(id="person").fit(X, y).predict_proba(lowest)[0, 1]
    assert 0 < chance < 1
    assert model.predict(lowest).mean() == pytest.approx(chance, abs=0.1)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(LipschitzClassifier(LogisticRegression()), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
