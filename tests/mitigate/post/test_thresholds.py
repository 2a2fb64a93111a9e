import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from samples import LOAN_CELLS, from_cells, people
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import evenhand as eh
from benchmarks.experiments import promise
from evenhand.mitigate import (
    CalibratedEqualizedOdds,
    EqualizedOdds,
    FairnessWarning,
    GroupThresholds,
    RejectOption,
)

ROWS = people(6000, shift=0.8).with_columns(
    # One group's scores are noisier, so that equalized odds needs a lottery.
    score=pl.when(pl.col("g") == "c")
    .then(0.6 * pl.col("score") + (pl.col("id") % 97) / 243)
    .otherwise("score")
)
AMONG = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "fpr_parity": [(0,)],
    "equalized_odds": [(0,), (1,)],
}


def fit(rows=ROWS, method=GroupThresholds, weight=None, **options):
    options = {"score": "score", "groups": "g", "confidence": None} | options
    return method(**options).fit(rows, rows["y"], weight)


def chances(fitted, rows=ROWS):
    return rows.with_columns(chance=fitted.predict_proba(rows)[:, 1])


def rates(rows, outcomes):
    return (
        rows.filter(pl.col("y").is_in(outcomes))
        .group_by("g")
        .agg(pl.col("chance").mean())
        .sort("g")["chance"]
        .to_numpy()
    )


def error(rows):
    return (rows["chance"] - rows["y"]).abs().mean()


def brute_force(rows, criterion, tolerance):
    """The least error over mixes of every point of each ROC curve, with a row for each pair."""
    groups, points = [], []
    for index, part in enumerate(rows.partition_by("g")):
        fpr, tpr, _ = roc_curve(part["y"].to_numpy(), part["score"].to_numpy())
        no, yes = (part["y"] == 0).sum(), part["y"].sum()
        groups += [index] * len(fpr)
        points.append([fpr, tpr, (no * fpr + yes * tpr) / len(part), no * fpr + yes * (1 - tpr)])
    *figures, cost = np.hstack(points)
    member = np.equal.outer(range(3), groups).astype(float)
    figure = dict(zip([(0,), (1,), (0, 1)], figures, strict=True))
    pairs = [(a - b) * figure[among] for among in AMONG[criterion] for a in member for b in member]
    return linprog(cost, pairs, [tolerance] * len(pairs), member, [1] * 3).fun / len(rows)


@pytest.mark.parametrize("tolerance", [0, 0.02, 0.1])
@pytest.mark.parametrize("criterion", AMONG)
def test_the_rule_is_the_optimum_and_meets_the_limit_on_its_rows(criterion, tolerance):
    decided = chances(fit(criterion=criterion, tolerance=tolerance))
    assert error(decided) == pytest.approx(brute_force(ROWS, criterion, tolerance), abs=6e-5)
    assert max(np.ptp(rates(decided, among)) for among in AMONG[criterion]) <= tolerance + 1e-7
    assert decided.sort("score").select((pl.col("chance").diff().over("g") >= 0).all()).item()


def test_the_lectures_loans_get_hardts_answer_and_a_constant_rule_is_no_success():
    loans = from_cells(LOAN_CELLS)
    options = {"decision": "pred", "groups": "g", "tolerance": 0, "confidence": None}
    with pytest.warns(FairnessWarning, match="nearly everyone the same chance"):
        everyone = EqualizedOdds(**options).fit(loans, loans["y"])
    assert (everyone.summary_.accuracy[1], everyone.summary_.met) == (pytest.approx(0.65), False)
    found = chances(EqualizedOdds(**options, cost_fp=2).fit(loans, loans["y"]), loans)
    assert {(g, pred): chance for g, _, pred, chance in found.rows()} == pytest.approx(
        {("A", 1): 9 / 14, ("A", 0): 3 / 14, ("B", 1): 1, ("B", 0): 0}
    )


def test_the_fico_profit_shares_are_within_a_point_of_the_papers(data):
    folder = data / "tabular" / "fico"
    cdf, default = (
        pl.read_csv(folder / f"transrisk_{name}_by_race_ssa.csv", infer_schema_length=None)
        for name in ("cdf", "performance")
    )
    totals = pl.read_csv(folder / "totals.csv").row(0, named=True)
    rows = pl.concat(
        pl.DataFrame(
            {
                "g": race,
                "score": cdf[:, 0],
                "y": y,
                "w": totals[race] * np.diff(cdf[race], prepend=0) * abs(y - default[race] / 100),
            }
        )
        for race in cdf.columns[1:]
        for y in (0, 1)
    )

    def profit(**options):
        decided = chances(fit(rows, weight=rows["w"], cost_fp=0.82, cost_fn=0.18, **options), rows)
        return (decided["w"] * decided["chance"] * (decided["y"] - 0.82)).sum()

    criteria = "equal_opportunity", "equalized_odds", "demographic_parity"
    shares = [100 * profit(criterion=name, tolerance=0) / profit(tolerance=1) for name in criteria]
    assert shares == pytest.approx([92.8, 80.2, 69.8], abs=1)


@pytest.mark.parametrize("criterion", ["equalized_odds", "demographic_parity"])
def test_the_limit_holds_on_new_people_only_if_it_is_promised(criterion):
    population = promise.synthetic([3, 2, 1], [0.8, 0, -0.8], size=60_000)
    holds, accuracy, _ = promise.trial(population, 20_000, criterion, samples=40)
    bare, best, _ = promise.trial(population, 20_000, criterion, samples=15, confidence=None)
    assert holds >= 0.9 > 0.7 > bare
    assert best - accuracy < 0.01


def test_the_summary_prices_the_promise_and_names_the_group_that_sets_it():
    rows = people(40_000, "aaaaaaaab")
    promised, optimum = (fit(rows, confidence=c, tolerance=0.05).summary_ for c in (0.95, None))
    found = promised.to_dict()["promise"]
    assert found["price"] == pytest.approx(optimum.accuracy[1] - promised.accuracy[1])
    assert found["limiting_group"] == {"g": "b"}
    assert 0 < found["with_more_rows"][0]["price"] < found["price"]
    assert "<svg" in promised.to_html()


def test_the_summary_agrees_with_a_recount():
    fitted = fit(tolerance=0.01, threshold=0.5)
    decided, summary = chances(fitted), fitted.summary_.to_dict()
    assert summary["lottery_share"] == pytest.approx(
        decided["chance"].is_between(0, 1, "none").mean()
    )
    assert summary["after"]["accuracy"] == pytest.approx(1 - error(decided))
    assert summary["before"]["accuracy"] == pytest.approx(
        ((ROWS["score"] >= 0.5) == ROWS["y"]).mean()
    )
    assert [g["rates"]["tpr"]["value"] for g in summary["after"]["groups"]] == pytest.approx(
        rates(decided, [1])
    )
    assert {"g": "a"} in [entry["group"] for entry in summary["worse_off"]]


@pytest.mark.parametrize("lottery", [True, False])
def test_a_ratio_a_cap_and_levelling_up_are_each_kept(lottery):
    ratio = rates(
        chances(fit(criterion="demographic_parity", min_ratio=0.9, lottery=lottery)), (0, 1)
    )
    assert 0.9 - 1e-7 <= ratio.min() / ratio.max() < 0.91
    capped = chances(fit(criterion="equal_opportunity", max_selected=600, lottery=lottery))
    assert 550 < capped["chance"].sum() <= 600 + 1e-4
    today = rates(ROWS.with_columns(chance=pl.col("score") >= 0.5), [1])
    for punitive, sign in ((False, 1), (True, -1)):
        raised = fit(
            criterion="equal_opportunity",
            level_up=True,
            threshold=0.5,
            punitive=punitive,
            lottery=lottery,
        )
        assert (sign * (rates(chances(raised), [1]) - today) >= -1e-7).all()
        assert (raised.summary_.met, raised.summary_.worse_off()) == (True, [])


def test_a_lottery_is_used_only_where_it_pays_and_never_if_forbidden():
    assert not fit(people(40_000), criterion="equal_opportunity", confidence=0.95).rule_.has_lottery
    mixed, plain = (fit(tolerance=0.05, lottery=allowed) for allowed in (True, False))
    assert (mixed.rule_.has_lottery, plain.rule_.has_lottery, plain.summary_.met) == (
        True,
        False,
        True,
    )
    assert error(chances(plain)) > error(chances(mixed))


@pytest.mark.parametrize("confidence", [None, 0.95])
def test_predictive_parity_is_met(confidence):
    rows = people(30_000, shift=1)
    decided = chances(
        fit(rows, criterion="predictive_parity", tolerance=0.04, confidence=confidence), rows
    )
    ppv = decided.group_by("g").agg(pl.col("chance").dot("y") / pl.col("chance").sum())["chance"]
    assert ppv.max() - ppv.min() <= 0.04 + 1e-7
    assert error(decided) < error(rows.with_columns(chance=pl.col("pred"))) + 0.01


def test_many_intersecting_groups_are_met():
    rows = people(60_000, [f"g{i}" for i in range(20)], shift=0.05)
    summary = fit(
        rows, groups=["g", "sex"], criterion="demographic_parity", tolerance=0.1, confidence=0.95
    ).summary_
    assert (summary.met, len(summary.after.groups)) == (True, 40)


def test_a_score_that_runs_the_wrong_way_is_named_as_the_cause():
    with pytest.warns(FairnessWarning, match="Higher scores go with negative outcomes"):
        fit(ROWS.with_columns(score=1 - pl.col("score")))


def test_a_count_is_the_same_as_repeating_rows():
    rows = people(20_000).with_columns(pl.col("score").round(1))
    counted = fit(rows.group_by("g", "score", "y").len(), count="len", confidence=0.95)
    assert counted.predict_proba(rows) == pytest.approx(
        fit(rows, confidence=0.95).predict_proba(rows)
    )


def test_an_unseen_group_or_a_blank_score_is_an_error_unless_a_fallback_was_chosen():
    new = pl.DataFrame({"g": ["z", "z", " A"], "score": [0.6, 0.4, 0.99]})
    with pytest.raises(eh.InputError, match='"z" \\(2 rows\\), not seen in fitting'):
        fit().predict(new)
    assert fit(fallback="overall", threshold=0.5, lottery=False).predict(new).tolist() == [1, 0, 1]
    with pytest.raises(eh.InputError, match="blank, NaN or inf in 1 row"):
        fit().predict(pl.DataFrame({"g": ["a"], "score": [np.nan]}))
    with pytest.raises(eh.InputError, match="indexes"):
        GroupThresholds(score="score", groups="g").fit(
            ROWS.to_pandas(), ROWS.to_pandas()["y"][::-1]
        )


def test_a_fitted_model_is_left_alone_and_a_function_works_too():
    X = ROWS.select("g", "score", "w").to_pandas()
    model = LogisticRegression().fit(X[["w", "score"]], ROWS["y"])
    before = pickle.dumps(model)
    wrapped, called = (
        GroupThresholds(m, groups="g", confidence=None).fit(X, ROWS["y"])
        for m in (model, lambda rows: model.predict_proba(rows[["w", "score"]]))
    )
    assert pickle.dumps(model) == before
    assert wrapped.predict_proba(X) == pytest.approx(called.predict_proba(X))


def test_a_model_trained_here_sees_no_group_and_its_thresholds_come_from_held_out_scores():
    from sklearn.tree import DecisionTreeClassifier

    X, state = ROWS.select("id", "g", "score"), np.random.get_state()[1].copy()
    y = np.where(ROWS["y"], "approve", "deny")
    fitted = GroupThresholds(DecisionTreeClassifier(), groups="g", id="id", positive="approve").fit(
        X, y
    )
    assert fitted.scorer_.model.model.feature_names_in_.tolist() == ["score"]
    assert fitted.summary_.accuracy[0] < 0.7  # on its own training rows the tree is perfect
    assert (fitted.predict(X)[fitted.predict_proba(X)[:, 0] == 0] == "deny").all()
    assert (np.random.get_state()[1] == state).all()


def test_a_score_column_does_not_get_in_the_way_of_scikit_learns_scoring():
    estimator = GroupThresholds(score="score", groups="g", confidence=None)
    assert cross_val_score(estimator, ROWS, ROWS["y"], cv=2).min() > 0.65
    search = GridSearchCV(estimator, {"tolerance": [0.01, 0.3]}, cv=2).fit(ROWS, ROWS["y"])
    assert search.best_params_ == {"tolerance": 0.3}


def test_reject_option_changes_only_decisions_near_the_threshold():
    rows = people(20_000, "abcd")
    fitted = fit(rows, RejectOption, threshold=0.5, tolerance=0.02)
    decided = chances(fitted, rows)
    band = (decided.filter(pl.col("chance") != pl.col("pred"))["score"] - 0.5).abs().max()
    assert np.ptp(rates(decided, (0, 1))) <= 0.02 + 1e-7
    narrower = fit(
        rows.filter(pl.col("g").is_in(["a", "d"])),
        RejectOption,
        threshold=0.5,
        tolerance=0.02,
        margin=band - 0.01,
    )
    assert not narrower.summary_.met


def test_a_rule_that_is_worse_than_a_constant_is_no_success():
    rows = people(5000, "ab").with_columns(y=pl.col("score") > 0.9)
    with pytest.warns(FairnessWarning, match="more costly errors"):
        assert not fit(rows, RejectOption, threshold=0.5).summary_.met


def test_calibrated_equalized_odds_matches_pleiss_and_keeps_scores_calibrated():
    rows = people(40_000, "ab", shift=0).with_columns(
        score=pl.when(pl.col("g") == "b")
        .then(pl.col("score").mean().over(pl.col("score") > 0.5))
        .otherwise("score")
    )
    options = {"score": "score", "groups": "g", "tolerance": 0}
    with pytest.warns(FairnessWarning, match="but the decisions are not"):
        fitted = CalibratedEqualizedOdds(**options, id="id").fit(rows, rows["y"])
    cost = 1 - rates(rows.with_columns(chance=pl.col("score")), [1])
    trivial = 1 - rows.filter(g="a")["y"].mean()
    assert fitted.withheld_ == pytest.approx([(cost[1] - cost[0]) / (trivial - cost[0]), 0])
    new = chances(fitted, rows)
    assert np.ptp(rates(new, [1])) < 0.004
    bands = (
        new.filter(g="a")
        .group_by((pl.col("chance") * 5).floor().alias("band"))
        .agg((pl.col("chance") - pl.col("y")).mean())
    )
    assert bands["chance"].abs().max() < 0.025


def test_the_frontier_is_the_optimum_at_each_tolerance():
    found = eh.frontier(ROWS, groups="g", label="y", score="score", points=6)
    for point in found.points[::2]:
        assert 1 - point.accuracy == pytest.approx(
            brute_force(ROWS, "equalized_odds", point.tolerance)
        )
    assert found.chart_names() == ["frontier"]
    assert found.table()["accuracy"].is_sorted()


@parametrize_with_checks(
    [
        GroupThresholds(LogisticRegression(), cv=2),
        GroupThresholds(
            LogisticRegression(), groups=0, bins={0: [0.5]}, tolerance=1, fallback="overall", cv=2
        ),
        EqualizedOdds(LogisticRegression(), cv=2),
        RejectOption(LogisticRegression(), cv=2),
        CalibratedEqualizedOdds(LogisticRegression(tol=1e-12), cv=2),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    if (
        "array_api" not in check.func.__name__
    ):  # scikit-learn skips it unless SciPy is set up for it
        with warnings.catch_warnings(action="ignore"):
            check(estimator)
