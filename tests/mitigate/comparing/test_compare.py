import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from applicants import applicants, gap
from sklearn.linear_model import LogisticRegression

from evenhand import InputError, compare
from evenhand.mitigate import Reweighing
from evenhand.mitigate.comparing.methods import METHODS
from evenhand.mitigate.comparing.rows import Dataset
from evenhand.mitigate.comparing.trials import choose

X, y = applicants(5000)
TABLE = X.with_columns(hired=pl.Series(np.where(y, "good", "poor")))
ASK = {"groups": "group", "label": "hired", "positive": "good", "criterion": "demographic_parity"}
FLAGS = "--group", "group", "--label", "hired", "--positive", "good", "--method", "linear"


def quick(table=TABLE, **options):
    return compare(table, **{**ASK, "model": LogisticRegression(), "methods": "linear", **options})


def parts(table=TABLE, **options):
    columns = dict.fromkeys(["features", "ignore", "weight", "bins", "id"]) | ASK | options
    return Dataset.read(table, columns, {}).dealt(0)


@pytest.fixture(scope="module")
def result():
    return quick(methods=None, tolerance=0.08)


def test_every_method_of_every_stage_runs(result):
    assert result.absent == ()
    assert result.table()["method"].to_list() == [method.name for method in METHODS]
    assert result.sizes == pytest.approx({"train": 3000, "choose": 1000, "test": 1000}, abs=4)
    json.dumps(result.to_dict(), allow_nan=False)


def test_the_recommended_model_holds_on_a_fresh_population(result):
    new, truth = applicants(20_000, seed=1)
    decisions = result.model.predict(new) == "good"
    assert gap(new, truth, decisions) < 0.1 < result["baseline"].gap.low
    assert (decisions == truth).mean() > result["baseline"].accuracy.value - 0.07


def test_reported_figures_are_those_of_the_test_rows(result):
    test = parts().test
    for trial in result.trials:
        decisions = trial.model.predict(test.X.native) == "good"
        assert trial.accuracy.value == pytest.approx((decisions == test.y).mean())
        assert trial.gap.value == pytest.approx(gap(test.X.native, test.y, decisions))


def test_the_test_rows_play_no_part_in_the_choice(result):
    shuffled = zip(result.trials, reversed(result.trials), strict=True)
    swapped = [replace(trial, test=other.test) for trial, other in shuffled]
    assert choose(swapped).method is result.chosen.method


def test_a_choice_that_fails_its_test_is_withdrawn_with_no_second_try(result):
    failing = result["baseline"].test
    trials = [replace(t, test=failing) if t is result.chosen else t for t in result.trials]
    failed = replace(result, trials=tuple(trials))
    assert (failed.model, failed.code) == (None, None)
    assert "missed the limits when tested" in failed.report().headline


def test_the_printed_lines_rebuild_each_model(result):
    train = parts().train
    for trial in result.trials:
        names = {"X": train.X.native, "y": np.where(train.y, "good", "poor")}
        exec(trial.code, names := names | {"your_model": LogisticRegression()})
        assert (names["model"].predict(X) == trial.model.predict(X)).all(), trial.code


def test_needs_group_is_true_of_just_those_that_need_it(result):
    def needs(trial):
        try:
            trial.model.predict(X.head(5).drop("group"))
        except InputError:
            return True
        return False

    assert [needs(trial) for trial in result.trials] == result.table()["needs_group"].to_list()


def test_gains_follow_who_gets_the_welcome_decision(result):
    women, men = result["linear"].gains
    assert women > 0 > men
    assert quick(tolerance=0.08, punitive=True)["linear"].gains == pytest.approx([-women, -men])


def test_the_page_draws_the_frontier(result, open_page):
    page = open_page(result)
    assert "is recommended" in page.inner_text("body")
    assert result.chart_names()[0] == "frontier"
    assert page.locator("svg").count() >= 2


def test_it_says_so_when_nothing_meets_the_limit():
    found = quick(methods="reweighing", tolerance=0.0001, criterion="predictive_parity")
    assert found.model is None
    assert "none is recommended" in found.report().headline
    assert found.to_dict()["verdict"] != "pass"


def test_a_fair_baseline_is_left_alone():
    assert quick(tolerance=0.9).recommended.method.name == "baseline"


def test_one_failing_method_does_not_stop_the_rest(monkeypatch):
    monkeypatch.setattr(Reweighing, "fit", lambda *_: 1 / 0)
    found = quick(methods=["reweighing", "massaging", "boosting"], criterion="predictive_parity")
    assert [trial.method.name for trial in found.trials] == ["baseline", "massaging"]
    assert [(a.method.name, a.failed) for a in found.absent] == [
        ("reweighing", True),
        ("boosting", False),
    ]
    assert "ZeroDivisionError" in repr(found)


def test_rows_too_alike_for_a_lottery_get_the_method_without_one():
    coarse = TABLE.select("group", "club", "hired", pl.col("skill").round())
    assert "lottery=False" in quick(coarse, methods="reduction")["reduction"].code


def test_group_blind_leaves_out_what_needs_the_group():
    found = quick(methods=["thresholds", "linear"], group_blind=True)
    assert found.table()["method"].to_list() == ["baseline", "linear"]


def test_a_tiny_group_is_named_and_blocks_a_pass():
    table = TABLE.with_columns(group=pl.Series(["few"] * 12 + X["group"].to_list()[12:]))
    found = quick(table, tolerance=0.9)
    assert found.verdict == "inconclusive"
    assert '"few"' in found.notes[0]


def test_blank_labels_names_and_leaks_are_noted():
    table = TABLE.with_columns(
        name=pl.int_range(5000).cast(pl.String) + "x",
        leak=y,
        hired=pl.when(pl.int_range(5000) >= 7).then("hired"),
    )
    notes = " ".join(quick(table.to_pandas(), methods=[]).notes)
    assert all(words in notes for words in ['a feature: "name"', "7 rows", "suspiciously accurate"])
    assert "suspiciously" not in " ".join(quick(table, methods=[], ignore="leak").notes)


def test_the_rows_of_one_person_stay_in_one_part():
    table = TABLE.with_columns(person=pl.int_range(5000) // 4)
    people = [set(part.X.native["person"]) for part in parts(table, id="person")]
    assert sum(map(len, people)) == len(set.union(*people)) == 1250
    found = quick(table, id="person", methods=["reduction", "impact-remover", "erasure"])
    assert found.absent == ()
    assert "person" not in found["baseline"].model.feature_names_in_


def test_weights_count_and_methods_without_them_are_left_out():
    table = TABLE.with_columns(w=1 + 4 * (pl.col("skill").abs() < 0.3))
    found = quick(table, weight="w", methods=["linear", "massaging"])
    assert found.absent[0].reason == "It takes no weights."
    assert found["baseline"].accuracy.value < quick(methods=[])["baseline"].accuracy.value - 0.03


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"label": None}, "needs --label"),
        (TABLE, {"groups": X["group"]}, "must name a column"),
        (TABLE, {"groups": "hired"}, "different columns"),
        (TABLE, {"positive": None}, "which is the positive one"),
        (TABLE, {"methods": "bosting"}, 'Did you mean "boosting"'),
        (TABLE, {"ignore": "skil"}, 'Did you mean "skill"'),
        (TABLE, {"model": "trees"}, "scikit-learn classifier"),
        (TABLE.head(30), {}, "at least 25"),
        (TABLE.filter(group="f"), {}, "no two groups"),
        (TABLE.select("group", "hired"), {}, "no column to learn from"),
    ],
)
def test_bad_input_is_refused_before_any_training(table, options, message):
    with pytest.raises(InputError, match=message):
        quick(table, **options)


def test_the_command_gives_the_librarys_figures(cli):
    TABLE.write_csv("rows.csv", separator=";")
    model = "--model", "sklearn.linear_model:LogisticRegression"
    printed = cli.json("compare", "rows.csv", *FLAGS, *model, "--tolerance", "0.1")
    found = quick(criterion="equalized_odds", tolerance=0.1)
    gaps = [entry["gap"]["value"] for entry in printed["methods"]]
    assert gaps == pytest.approx(found.table()["gap"].to_list())
    shown = cli("compare", "rows.csv", *FLAGS, "--tolerance", "0.9").stdout
    assert "model.fit(X, y)" in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert "--label" in cli("compare", "rows.csv", "--group", "group", status=2).stderr


def test_an_id_that_repeats_is_no_feature_and_keeps_its_rows_together():
    random = np.random.default_rng(0)
    customers = {"customer_id": np.arange(400), "g": random.choice(["a", "b"], 400)}
    customers |= {"x": random.normal(size=400), "y": random.integers(2, size=400)}
    rows = pl.concat([pl.DataFrame(customers)] * 10)
    result = compare(rows, groups="g", label="y", methods=["reweighing"])
    assert result.trials[0].accuracy.value < 0.7
    assert '"customer_id" was taken for an id, and its rows were kept together.' in result.notes
