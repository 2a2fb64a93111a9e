"""The three methods that aim at the user's limits."""

import numpy as np
import polars as pl
import pytest
from applicants import applicants, gap
from fairlearn import reductions
from sklearn.linear_model import LogisticRegression

from benchmarks import datasets
from evenhand import InputError
from evenhand.mitigate import (
    ExponentiatedGradient,
    FairBoosting,
    FairLogisticRegression,
    FairnessWarning,
    fairness_scorer,
)

X, y = applicants(5000, groups=("a", "b", "c"))
NEW = applicants(20_000, seed=1, groups=("a", "b", "c"))


def reduction(**options):
    return ExponentiatedGradient(LogisticRegression(), **options)


def prejudice(**options):
    return FairLogisticRegression(penalty="prejudice", **options)


each = pytest.mark.parametrize(
    "build", [FairBoosting, FairLogisticRegression, prejudice, reduction]
)


@each
@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds", "fpr_parity"])
def test_the_limit_is_met_at_a_modest_price(build, criterion):
    model = build(groups="group", criterion=criterion, tolerance=0.025).fit(X, y)
    before = model.summary_.to_dict()["before"]["gap"]["value"]
    assert model.summary_.met
    assert gap(X, y, model.predict(X), criterion) < 0.035 < before
    assert model.score(*NEW) > 0.75


@each
def test_on_average_the_limit_nearly_holds_on_new_rows(build):
    model = build(groups="group", criterion="demographic_parity", tolerance=0.06)
    samples = (applicants(5000, seed, groups=("a", "b", "c")) for seed in range(2, 6))
    assert np.mean([gap(*NEW, model.fit(*rows).predict(NEW[0])) for rows in samples]) < 0.075


@each
def test_a_ratio_given_alone_applies_alone(build):
    model = build(groups="group", criterion="demographic_parity", min_ratio=0.7).fit(X, y)
    ratio = fairness_scorer("group", "demographic_parity", kind="ratio")(model, X, y)
    assert 0.69 < ratio < 0.8
    assert gap(X, y, model.predict(X)) > 0.1


@each
def test_a_model_within_the_limits_is_left_as_it_is(build):
    summary = build(groups="group", tolerance=0.9).fit(X, y).check(*NEW)
    assert summary.accuracy[0] == summary.accuracy[1]
    assert summary.worse_off() == []


@each
def test_survey_weights_decide_whose_rates_are_held(build):
    weight = np.where((X["group"] == "a") & (X["skill"] > 0), 0.3, 1)
    model = build(groups="group", criterion="demographic_parity", tolerance=0.05)
    chosen = model.fit(X, y, weight).predict(X)
    rows = [(X["group"] == group).to_numpy() for group in "abc"]
    assert np.ptp([np.average(chosen[r], weights=weight[r]) for r in rows]) < 0.06
    assert gap(X, y, chosen) > 0.07


@each
def test_a_tiny_group_is_named_and_does_not_spoil_the_model(build):
    rows = X.with_columns(group=pl.Series(["few"] * 3 + X["group"].to_list()[3:]))
    with pytest.warns(FairnessWarning, match="misses the limits"):
        model = build(groups="group", tolerance=0.06).fit(rows, y)
    assert 'too few people, in "few"' in model.summary_.remarks[0]
    assert gap(*NEW, model.predict(NEW[0]), "equalized_odds") < 0.1


@each
def test_what_training_cannot_aim_at_is_refused(build):
    with pytest.raises(InputError, match="cannot aim at predictive parity"):
        build(groups="group", criterion="predictive_parity").fit(X, y)
    with pytest.raises(InputError, match="at most 60"):
        build(groups="many").fit(
            X.with_columns(many=pl.Series([f"g{i % 70}" for i in range(5000)])), y
        )


def test_boosting_meets_its_mark_on_acs_income(data):
    train, outcome = datasets.acs_income(data, "validation")
    half = len(train) // 2
    model = FairBoosting(groups="race", tolerance=0.05).fit(train.head(half), outcome[:half])
    new, truth = datasets.acs_income(data, "test")
    decisions = model.predict(new.drop("race"))
    assert gap({"group": new["race"]}, truth, decisions, "equalized_odds") <= 0.065
    assert (decisions == truth).mean() >= 0.804


def test_boostings_summary_describes_the_trees_that_it_kept():
    model = FairBoosting(groups="group", tolerance=0.05).fit(X, y)
    assert model.summary_.accuracy == pytest.approx(model.check(X, y).accuracy)
    assert model.booster_.num_trees() == model.summary_.details["trees"] > 100


def test_boosting_survives_columns_that_say_nothing():
    with pytest.warns(FairnessWarning, match="same answer"):
        model = FairBoosting(groups="group").fit(X.select("group", same=1), y)
    assert model.predict_proba(X.select(same=pl.lit(1)))[0, 1] == pytest.approx(y.mean())


@pytest.mark.filterwarnings("ignore")
def test_the_reduction_is_as_accurate_as_fairlearns_at_its_gap_in_half_the_fits():
    rows, outcome = applicants(3000)
    numbers, group = rows.select("skill", "zone").to_pandas(), rows["group"].to_numpy()
    theirs = reductions.ExponentiatedGradient(LogisticRegression(), reductions.DemographicParity())
    decisions = theirs.fit(numbers, outcome, sensitive_features=group).predict(numbers, 0)
    ours = reduction(groups="group", criterion="demographic_parity", tolerance=0.02)
    ours.fit(rows.select("group", "skill", "zone"), outcome)
    assert ours.summary_.met
    assert ours.summary_.accuracy[1] > (decisions == outcome).mean() - 0.005
    assert ours.summary_.details["fits"] <= theirs.n_oracle_calls_ / 2


def test_the_reductions_lottery_follows_its_chances_and_the_id():
    rows = X.with_row_index("person")
    model = reduction(groups="group", tolerance=0.01, id="person").fit(rows, y)
    chance = model.predict_proba(rows)[:, 1]
    undecided = int(np.abs(chance - 0.5).argmin())
    clones = rows[[undecided] * 4000].with_columns(person=pl.int_range(4000))
    assert 0 < chance[undecided] < 1
    assert model.predict(clones).mean() == pytest.approx(chance[undecided], abs=0.03)
    assert "person" not in model.learner_.features.names


def test_without_a_lottery_one_model_meets_the_limit():
    model = reduction(groups="group", tolerance=0.05, lottery=False).fit(X, y)
    assert model.summary_.met
    assert set(model.predict_proba(X).ravel()) == {0, 1}
