import json

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.experiments.causes import PUBLISHED, law_school_errors
from benchmarks.planted import GRAPH, causal_world
from evenhand import InputError
from evenhand.mitigate import CounterfactualClassifier, CounterfactualRegressor


@pytest.fixture(scope="module")
def training():
    X = causal_world(8000)
    noise = np.random.default_rng(1).normal(size=len(X))
    return X, (X["pay"] + X["schooling"] + X["age"]).to_numpy() + noise


@pytest.mark.parametrize("level", [1, 2, 3])
def test_predictions_hardly_move_in_the_true_counterfactual_world(training, level):
    women, men = (causal_world(2000, seed=5, sex=sex) for sex in "fm")
    fair = CounterfactualRegressor(groups="sex", graph=GRAPH, level=level).fit(*training)
    numbers = ["age", "schooling", "pay"]
    unaware = LinearRegression().fit(training[0][numbers], training[1])
    assert np.abs(unaware.predict(men[numbers]) - unaware.predict(women[numbers])).mean() > 1.5
    assert np.abs(fair.predict(men) - fair.predict(women)).mean() < 0.08
    assert fair.summary_.met
    assert fair.summary_.to_dict()["change_with_group"]["before"] == pytest.approx(1.66, abs=0.15)


def test_each_level_knows_more_than_the_one_before(training):
    fits = [
        CounterfactualRegressor(groups="sex", graph=GRAPH, level=level)
        .fit(*training)
        .score(*training)
        for level in (1, 2, 3)
    ]
    assert fits[0] + 0.1 < fits[1] <= fits[2]


def test_level_one_decides_without_the_group_and_level_three_refuses_an_unseen_one(training):
    X, y = training
    first = CounterfactualRegressor(groups="sex", graph=GRAPH, level=1).fit(X, y)
    assert first.predict(X[["age"]]) == pytest.approx(first.predict(X))
    third = CounterfactualRegressor(groups="sex", graph=GRAPH).fit(X, y)
    with pytest.raises(InputError, match="not seen in fitting"):
        third.predict(X.with_columns(sex=pl.lit("x")))


def test_the_classifier_closes_the_gap_and_says_what_it_cost(training):
    X, y = training
    answer = np.where(y > 1.5, "yes", "no")
    fair = CounterfactualClassifier(groups="sex", graph=GRAPH).fit(X.to_pandas(), answer)
    women, men = (causal_world(2000, seed=5, sex=sex).to_pandas() for sex in "fm")
    assert (fair.predict(women) != fair.predict(men)).mean() < 0.02
    found = json.loads(json.dumps(fair.summary_.to_dict(), allow_nan=False))
    assert found["after"]["gap"]["value"] < 0.03 < 0.2 < found["before"]["gap"]["value"]
    assert found["worse_off"][0]["group"] == {"sex": "m"}
    assert 'Left out, since they are affected: "job"' in str(fair.summary_)


def test_any_model_and_blank_cells_will_do(training):
    X, y = training[0][:1000], training[1][:1000]
    X = X.with_columns(pl.when(pl.int_range(1000) % 9 > 0).then("pay"))
    trees = HistGradientBoostingRegressor(max_iter=20)
    for level in (2, 3):
        fair = CounterfactualRegressor(trees, groups="sex", graph=GRAPH, level=level).fit(X, y)
        assert fair.score(X, y) > 0.6
        assert "root mean squared error went from" in fair.summary_.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which columns"),
        ({"graph": GRAPH, "level": 4}, "level must be"),
        ({"graph": GRAPH | {"age": ["sex"]}, "level": 1}, "leaves none"),
        ({"graph": {"pay": ["job"], "job": ["pay"]}}, "cycle"),
    ],
)
def test_bad_options_are_refused(training, options, message):
    with pytest.raises(InputError, match=message):
        CounterfactualRegressor(groups="sex", **options).fit(*training)


def test_the_law_school_errors_are_kusners(data):
    found = law_school_errors(data, splits=5)
    assert found == pytest.approx(PUBLISHED, abs=0.025)
    assert found["full"] < found["unaware"] < min(found["level 2"], found["level 3"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [CounterfactualRegressor, CounterfactualClassifier])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_an_effect_of_two_attributes_together_is_taken_out_too():
    random = np.random.default_rng(0)
    race, sex, own = (
        random.choice(["a", "b"], 4000),
        random.choice(["f", "m"], 4000),
        random.normal(size=4000),
    )
    X = pl.DataFrame({"race": race, "sex": sex, "test": own + 2 * ((race == "b") & (sex == "f"))})
    model = CounterfactualRegressor(groups=["race", "sex"], graph={"test": ["race", "sex"]})
    assert np.abs(model.fit(X, own).predict(X) - own).max() < 0.15
