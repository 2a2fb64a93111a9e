import json

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import evenhand as eh
from benchmarks.experiments.causes import scorer
from benchmarks.planted import GRAPH, causal_world


@pytest.fixture(scope="module")
def rows():
    return causal_world(4000)


def test_estimated_effects_are_the_true_ones(rows):
    women, men = (causal_world(200_000, seed=1, sex=sex) for sex in "fm")
    total = (scorer(men) - scorer(women)).mean()
    result = eh.counterfactual(scorer, rows, groups="sex", graph=GRAPH)
    effect = result.effect("f", "m")
    assert effect.direct.value == pytest.approx(0.7)
    assert effect.total.low < total < effect.total.high < effect.total.low + 0.3
    assert effect.via["schooling"].low < 0.5 * 0.8 < effect.via["schooling"].high
    assert effect.via["job"].value == 0  # the model sees the job only through the pay
    assert sum(part.value for part in effect.via.values()) == pytest.approx(
        effect.through_proxies.value
    )
    assert result.effect("m", "f").total.value == pytest.approx(-total, abs=0.15)


def test_a_model_that_uses_only_a_proxy_passes_the_flip_test_and_fails_the_other(rows):
    frame = rows.to_pandas()
    encoder = make_column_transformer((OneHotEncoder(), ["job"]))
    model = make_pipeline(encoder, LogisticRegression()).fit(frame[["job"]], frame["pay"] > 1)
    assert eh.flip_test(model, frame, groups="sex").verdict == "pass"
    result = eh.counterfactual(model, frame, groups="sex", graph=GRAPH, most_rows=2000)
    women, men = (causal_world(100_000, seed=1, sex=sex)["job"] for sex in "fm")
    changed = result.effect("f", "m").changed
    assert result.verdict == "fail"
    assert changed.low < (women != men).mean() < changed.high
    assert "0.0 points directly" in result.findings[0].aside


def test_a_model_of_what_the_group_does_not_cause_passes_both(rows):
    model = LinearRegression().fit(rows[["age"]], rows["pay"])
    assert eh.flip_test(model, rows, groups="sex").verdict == "pass"
    assert eh.counterfactual(model, rows[:500], groups="sex", graph=GRAPH).verdict == "pass"


def test_an_arrow_that_has_no_effect_raises_no_alarm():
    verdicts = [
        eh.counterfactual(
            lambda X: X["age"] > 0, causal_world(60, seed), groups="sex", graph={"age": ["sex"]}
        ).verdict
        for seed in range(12)
    ]
    assert "fail" not in verdicts


def test_changes_that_cancel_out_still_fail(rows):
    result = eh.flip_test(lambda X: (X["age"] > 0) == (X["sex"] == "m"), rows, groups="sex")
    effect = result.effect("f", "m")
    assert (effect.changed.value, result.verdict) == (1, "fail")
    assert effect.total.low < 0 < effect.total.high


def test_any_direct_use_fails_unless_a_tolerance_allows_it(rows):
    def model(X):
        return X["age"] + 0.02 * (X["sex"] == "m").to_numpy()

    options = {"groups": "sex", "threshold": 0}
    assert eh.flip_test(model, rows, **options).verdict == "fail"
    assert eh.flip_test(model, rows, **options, tolerance=0.05).verdict == "pass"
    unmoved = eh.flip_test(model, rows, groups="sex", threshold=99)
    assert (unmoved.effect("f", "m").changed.value, unmoved.verdict) == (0, "fail")


def test_many_groups_bands_and_a_reference():
    rows = pl.DataFrame({"race": list("abc") * 40, "age": [20, 30, 60, 70] * 30})

    def model(X):
        return (X["race"] != "c") & (X["age"] < 50)

    result = eh.flip_test(
        model, rows, groups=["race", "age"], bins={"age": [50]}, reference={"race": "A"}
    )
    found = {(e.source, e.target): e.total.value for e in result.effects}
    assert found == pytest.approx(
        {("a", "b"): 0, ("a", "c"): -0.5, ("b", "a"): 0, ("c", "a"): 0.5}
        | {("under 50", "50 and over"): -2 / 3, ("50 and over", "under 50"): 2 / 3}
    )


def test_a_model_of_arrays_can_be_tested():
    X = np.column_stack([np.arange(100) % 2, np.arange(100.0)])
    model = LinearRegression().fit(X, 3 * X[:, 0] + X[:, 1])
    assert eh.flip_test(model, X, groups=0).effect(0, 1).total.value == pytest.approx(3)


def test_people_are_listed_only_when_asked(rows):
    rows = rows[:200].with_columns(name=pl.format("person-{}", pl.int_range(200)))

    def model(X):
        return X["age"] * (X["sex"] == "m").to_numpy()

    quiet = eh.flip_test(model, rows, groups="sex", id="name")
    assert "person-" not in json.dumps(quiet.to_dict(), allow_nan=False) + str(quiet)
    assert len(quiet.table()) == 8
    listed = eh.flip_test(model, rows, groups="sex", id="name", examples=2)
    assert listed.examples[0].who == f"person-{rows['age'].abs().arg_max()}"
    assert listed.examples[0].who in str(listed)


def test_what_cannot_be_tested_is_refused(rows):
    random = np.random.default_rng(0)
    with pytest.raises(eh.InputError, match="asked twice"):
        eh.flip_test(lambda X: random.random(len(X)), rows, groups="sex")
    with pytest.raises(eh.InputError, match="from 2 to 200 groups"):
        eh.flip_test(scorer, rows.filter(sex="f"), groups="sex")
    with pytest.raises(eh.InputError, match="affects no column"):
        eh.counterfactual(scorer, rows, groups="sex", graph={"pay": ["age"]})
    with pytest.raises(eh.InputError, match="Give an object with"):
        eh.flip_test("model.pkl", rows, groups="sex")


@pytest.mark.parametrize("kind", ["polars", "pandas"])
def test_a_column_that_only_restates_the_attribute_changes_with_it(rows, kind):
    coded = rows.with_columns(male=(pl.col("sex") == "m").cast(pl.Int8), one=1, tags=[1, 2])
    coded = coded.to_pandas() if kind == "pandas" else coded
    result = eh.flip_test(lambda X: X["male"] > 0, coded, groups="sex")
    assert result.effect("f", "m").total.value == 1
    assert result.notes == ('Changed with "sex", for only restating it: "male".',)


def test_a_pass_says_so_if_the_model_never_takes_the_attribute(rows):
    frame = rows.to_pandas()
    model = LinearRegression().fit(frame[["pay"]], frame["schooling"])
    assert 'does not take "sex"' in eh.flip_test(model, frame, groups="sex").notes[0]


def test_a_tolerance_in_points_is_refused_for_decisions_but_not_for_amounts(rows):
    with pytest.raises(eh.InputError, match=r"give 0\.05"):
        eh.flip_test(lambda X: X["sex"] == "m", rows, groups="sex", tolerance=5)
    assert eh.flip_test(scorer, rows, groups="sex", tolerance=5).verdict == "pass"


def test_the_finding_gives_the_interval_of_its_figure(rows):
    result = eh.counterfactual(lambda X: X["pay"] > 1, rows[:500], groups="sex", graph=GRAPH)
    assert result.findings[0].aside.startswith("The interval is ")
