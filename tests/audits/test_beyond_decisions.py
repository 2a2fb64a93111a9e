import numpy as np
import polars as pl
import pytest
from samples import by_group, criterion, people, rate
from scipy import stats
from sklearn import metrics

import evenhand as eh


def each_group(rows, figure):
    return {name: figure(part) for (name,), part in rows.group_by("g")}


@pytest.mark.parametrize("weight", [None, "w"])
def test_auc_and_mean_score_agree_with_scikit_learn(weight):
    rows = people().with_columns(pl.col("score").round(2), one=1)
    result = eh.audit(rows, groups="g", label="y", score="score", weight=weight)
    w = weight or "one"
    auc = each_group(rows, lambda r: metrics.roc_auc_score(r["y"], r["score"], sample_weight=r[w]))
    assert rate(result, "auc") == pytest.approx(auc)
    assert rate(result, "mean_score") == pytest.approx(
        each_group(rows, lambda r: np.average(r["score"], weights=r[w]))
    )


@pytest.mark.parametrize(
    "scale",
    [
        lambda s: s**12,
        lambda s: 1 - (1 - s) ** 8,
        lambda s: (s / (1 - s)).log(),
        lambda s: 300 + 550 * s,
        lambda s: 1e6 + s,
    ],
    ids=["rare", "confident", "log-odds", "credit", "narrow"],
)
def test_score_levels_keep_the_auc_of_a_large_table_on_any_scale(scale):
    rows = people(110_000, "ab").with_columns(score=scale(pl.col("score")))
    result = eh.audit(rows, groups="g", label="y", score="score")
    exact = each_group(rows, lambda r: metrics.roc_auc_score(r["y"], r["score"]))
    assert rate(result, "auc") == pytest.approx(exact, abs=2e-4)


def test_the_auc_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    y = np.tile([1] * 15 + [0] * 45, 200)
    result = eh.audit(
        groups=np.repeat(np.arange(200), 60), bins="none", label=y, score=random.normal(1.5 * y)
    )
    for entry in result.to_dict()["groups"]:
        covered += (
            entry["rates"]["auc"]["low"]
            <= stats.norm.cdf(1.5 / 2**0.5)
            <= entry["rates"]["auc"]["high"]
        )
    assert 0.93 <= covered / 200 < 1


def test_scores_that_are_too_high_for_one_group_fail_calibration():
    rows = people(30_000, "ab", shift=0)
    inflated = pl.when(pl.col("g") == "b").then(pl.col("score") ** 0.5).otherwise("score")
    fair, unfair = (
        eh.audit(r, groups="g", label="y", score="score")
        for r in (rows, rows.with_columns(score=inflated))
    )
    assert [criterion(r, "calibration_parity")["verdict"] for r in (fair, unfair)] == [
        "pass",
        "fail",
    ]
    b = rows.filter(g="b")
    assert rate(unfair, "calibration_error")["b"] == pytest.approx(
        (b["score"] ** 0.5).mean() - b["y"].mean(), abs=1e-3
    )


def test_three_shared_classes_are_audited_class_by_class():
    random = np.random.default_rng(1)
    rows = people(6000, "ab").with_columns(y=random.choice(["cat", "dog", "fox"], 6000))
    wrong = (pl.col("g") == "b") & (pl.col("y") == "fox") & (pl.col("score") < 0.5)
    rows = rows.with_columns(
        pred=pl.when(wrong | (pl.col("id") % 9 == 0)).then(pl.lit("Dog")).otherwise("y")
    )
    result = eh.audit(rows, groups="g", label="y", decision="pred")
    rows = rows.with_columns(pl.col("pred").str.to_lowercase())
    assert rate(result, "accuracy") == pytest.approx(
        each_group(rows, lambda r: metrics.accuracy_score(r["y"], r["pred"]))
    )
    precision = each_group(
        rows, lambda r: metrics.precision_score(r["y"] == "dog", r["pred"] == "dog")
    )
    assert rate(result, "ppv[dog]") == pytest.approx(precision)
    evidence = criterion(result, "equal_opportunity")["evidence"]
    assert evidence["tpr[fox]"]["lead"]["worse_off"] == {"g": "b"}
    assert evidence["tpr[cat]"]["verdict"] != "fail"
    assert "classed as fox" in result.to_html()


def test_regression_errors_agree_with_scikit_learn_and_the_tolerance_follows_the_units():
    random = np.random.default_rng(0)
    rows = people(40_000, "ab").with_columns(y=random.normal(50_000, 10_000, 40_000))
    fair = rows.with_columns(pred=pl.col("y") + random.normal(0, 3000, 40_000))
    unfair = fair.with_columns(pl.col("pred") - 4000 * (pl.col("g") == "b"))
    options = {"groups": "g", "label": "y", "decision": "pred", "task": "regression"}
    result = eh.audit(unfair, **options)
    for name, oracle in (
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
    ):
        assert rate(result, name) == pytest.approx(
            each_group(unfair, lambda r, f=oracle: f(r["y"], r["pred"]))
        )
    signed = criterion(result, "signed_error_parity")["evidence"]["signed_error"]
    assert (signed["verdict"], signed["tolerance"], signed["lead"]["worse_off"]) == (
        "fail",
        1000,
        {"g": "b"},
    )
    assert eh.audit(fair, **options).verdict == "pass"
    assert "Mean absolute error" in result.to_html()


def test_the_mean_of_a_value_has_students_interval():
    rows = people(3000, "a")
    mean = by_group(eh.audit(rows, groups="g", value="w"))["a"]["rates"]["mean"]
    assert (mean["low"], mean["high"]) == pytest.approx(
        stats.ttest_1samp(rows["w"], 0).confidence_interval()
    )


def test_dollar_street_scores_rise_with_income(data):
    rows = pl.read_parquet(data / "geo" / "dollarstreet_clip_scores.parquet")
    score = next(name for name in rows.columns if "score" in name.lower())
    edges = [rows["income"].quantile(q) for q in (0.25, 0.5, 0.75)]
    result = eh.audit(rows, groups=["income", "country"], bins={"income": edges}, value=score)
    assert list(rate(result, "mean").values())[:4] == pytest.approx(
        [0.253, 0.268, 0.276, 0.277], abs=1.5e-3
    )
    assert criterion(result, "value_parity", "income")["real"]
    assert criterion(result, "value_parity", "country")["real"]


def test_the_users_own_metric_gets_a_repeatable_bootstrap_interval():
    rows = people(900, "ab", shift=1.5)
    options = {"groups": "g", "label": "y", "decision": "pred"}

    def recall(y, pred):
        return pred[y == 1].mean()

    own = eh.audit(rows, **options, metric=recall)
    for name, entry in by_group(eh.audit(rows, **options)).items():
        ours, wilson = by_group(own)[name]["rates"]["recall"], entry["rates"]["tpr"]
        assert ours["value"] == pytest.approx(wilson["value"])
        assert (ours["low"], ours["high"]) == pytest.approx(
            (wilson["low"], wilson["high"]), abs=0.02
        )
    assert own.verdict == "fail"
    assert eh.audit(rows.reverse(), **options, metric=recall).to_dict() == own.to_dict()
    assert "bootstrap" in own.to_html()


def test_a_metric_that_cannot_be_computed_for_a_group_is_undefined_there():
    rows = people(300, "abc").with_columns(y=pl.when(pl.col("g") == "c").then(0).otherwise("y"))
    rows = rows.with_columns(score=pl.when(pl.col("id") > 4).then("score"))

    def spread(y, score):
        return score[y == 1].max() - score[y == 0].min()

    result = eh.audit(rows, groups="g", label="y", score="score", metric=spread)
    assert rate(result, "spread")["c"] is None
    assert (result.verdict, result.to_dict()["rows"]) == (
        "inconclusive",
        {"read": 300, "used": 295},
    )


def test_a_few_people_who_happen_to_be_uniform_prove_nothing():
    for value in ([1, 9], [1, 1, 9, 9]):
        assert (
            eh.audit(groups=np.repeat(["a", "b"], len(value) // 2), value=value).verdict
            == "inconclusive"
        )


def test_a_costs_interval_ends_at_the_dearest_error():
    rows = {"groups": list("aabbb"), "label": [1, 0, 1, 0, 1], "decision": [0, 1, 1, 0, 0]}
    result = eh.audit(**rows, cost_fp=1, cost_fn=5)
    assert [entry["rates"]["cost"]["high"] for entry in by_group(result).values()] == [5, 5]


def test_figures_of_opposite_signs_pass_if_they_are_within_the_tolerance():
    rows = {"g": ["a", "b"] * 200, "v": [0.011, -0.011, 0.009, -0.009] * 100}
    assert eh.audit(rows, groups="g", value="v", tolerance=1).verdict == "pass"
    assert eh.audit(rows, groups="g", value="v", tolerance=0.01).verdict == "fail"
