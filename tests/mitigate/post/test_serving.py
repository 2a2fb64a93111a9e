"""A rule meets its people in other forms than it was fitted on."""

import numpy as np
import polars as pl
import pytest
from samples import people
from sklearn.linear_model import LogisticRegression

import evenhand as eh
from evenhand.mitigate import FairnessWarning, GroupThresholds

ROWS = people(4000, "ab", shift=1.5)
TIGHT = {"groups": "g", "score": "score", "tolerance": 0.01, "confidence": None}


def test_single_precision_scores_draw_the_same_lottery_from_parquet(tmp_path):
    rows = ROWS.select("g", pl.col("score").cast(pl.Float32))
    fitted = GroupThresholds(**TIGHT).fit(rows, ROWS["y"])
    assert fitted.rule_.has_lottery
    rows.write_parquet(tmp_path / "in.parquet")
    eh.apply(fitted.rule_, tmp_path / "in.parquet", tmp_path / "out.parquet")
    assert np.array_equal(
        pl.read_parquet(tmp_path / "out.parquet")["decision"], fitted.predict(rows)
    )


def test_true_and_1_draw_the_same_ticket():
    rows = ROWS.select("g", "score", owner=pl.col("w") > 1)
    fitted = GroupThresholds(**TIGHT | {"score": None}).fit(rows, ROWS["y"])
    assert fitted.rule_.has_lottery
    assert np.array_equal(fitted.predict(rows), fitted.predict(rows.cast({"owner": pl.Int64})))


@pytest.mark.parametrize("scales", [(1, 100), (550, 1)])
def test_scores_on_another_scale_are_noticed(scales, tmp_path):
    old, new = (ROWS.with_columns(pl.col("score") * k + (k - 1) / 2) for k in scales)
    fitted = GroupThresholds(**TIGHT).fit(old, ROWS["y"])
    with pytest.warns(FairnessWarning, match="same scale"):
        fitted.predict(new)
    with pytest.raises(eh.InputError, match="same scale"):
        eh.apply(fitted.rule_, new, tmp_path / "out.csv")


def test_the_class_opposite_a_refusal_is_positive_and_any_other_guess_is_named():
    y = np.where(ROWS["y"], "approved", "denied")
    assert GroupThresholds(**TIGHT).fit(ROWS, y).labels_.tolist() == ["denied", "approved"]
    X = ROWS.select(b=(pl.col("g") == "b").cast(int))
    (effect,) = eh.flip_test(LogisticRegression().fit(X, y), X, groups="b").effects[:1]
    (plain,) = eh.flip_test(LogisticRegression().fit(X, ROWS["y"]), X, groups="b").effects[:1]
    assert effect.total == pytest.approx(plain.total)
    with pytest.warns(FairnessWarning, match='"good" was taken for the positive class'):
        GroupThresholds(**TIGHT).fit(ROWS, np.where(ROWS["y"], "good", "bad"))


def test_before_keeps_to_the_cap_too():
    result = eh.thresholds(ROWS, **TIGHT, label="y", id="id", max_selected=0.1)
    before = result.to_dict()["before"]["groups"]
    assert 380 < sum(g["n"] * g["rates"]["selection_rate"]["value"] for g in before) <= 400.5


def test_a_frontier_refuses_a_score_that_runs_backward():
    with pytest.raises(eh.InputError, match="Turn the score around"):
        eh.frontier(ROWS.with_columns(-pl.col("score")), groups="g", label="y", score="score")


def test_a_headline_says_what_is_left_of_a_gap_without_a_handful_of_people():
    few = pl.DataFrame({"g": ["c"] * 4, "score": [0.9, 0.8, 0.2, 0.1], "y": [0, 0, 1, 1]})
    rows = pl.concat([ROWS[few.columns], few])
    result = eh.thresholds(rows, **TIGHT | {"tolerance": 1}, label="y", threshold=0.5)
    assert "Without rates of under 30 people" in result.headline


def test_a_function_that_gives_labels_is_read_by_the_positive_class():
    X = ROWS.select("g")
    found = [
        eh.flip_test(lambda rows: (rows["g"] == "b").cast(int), X, groups="g", positive=positive)
        for positive in (1, 0)
    ]
    assert [result.effect("a", "b").total.value for result in found] == [1, -1]
