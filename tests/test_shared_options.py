"""An option means the same to every function that takes it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import COLUMNS, people, rate
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import evenhand as eh
from evenhand import probes

ROWS = people(400, "ab")


def on_pandas(rows):
    assert isinstance(rows, pd.DataFrame)
    return (rows["g"] == 1).to_numpy(dtype=float)


def on_polars(rows):
    return rows.select(pl.col("g") == 1).to_numpy().ravel().astype(float)


@pytest.mark.parametrize("model", [on_pandas, on_polars])
def test_a_model_gets_a_files_rows_in_the_frame_and_types_that_it_takes(model, tmp_path):
    path = tmp_path / "rows.csv"
    ROWS.select("y", "w", g=(pl.col("g") == "a").cast(int)).write_csv(path)
    assert eh.flip_test(model, path, groups="g").verdict == "fail"
    found = eh.diagnose(path, groups="g", label="y", model=model)
    assert found.checks["flip_test"].verdict == "fail"


def test_a_metric_lines_up_with_counts_when_a_row_of_totals_is_left_out(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("g,y,pred,n\na,1,1,30\na,1,0,10\nb,1,1,10\nb,1,0,30\nTotal,,,80\n")

    def hits(y, pred):
        return np.mean(y == pred)

    result = eh.audit(path, **COLUMNS, count="n", metric=hits)
    assert rate(result, "hits") == {"a": 0.75, "b": 0.25}


def test_a_numbered_id_is_not_a_feature():
    found = eh.compare(ROWS.select("id", "g", "y", "w"), groups="g", label="y", methods=[])
    assert any('not used as a feature: "id"' in note for note in found.notes)


def test_positive_picks_a_text_classifiers_class():
    model = make_pipeline(CountVectorizer(), LogisticRegression(C=100))
    model.fit(["old", "young"], ["abusive", "fine"])

    def scores(positive):
        result = probes.identity_swaps(model, terms=["old", "young"], positive=positive)
        return dict(result.table().filter(rate="mean_score")["group", "value"].rows())

    assert scores("abusive")["old"] > 0.9 > 0.1 > scores("fine")["old"]


@pytest.mark.parametrize("function", [eh.audit, eh.thresholds, eh.find_slices])
def test_a_negative_seed_is_refused(function):
    columns = {} if function is eh.find_slices else {"groups": "g"}
    with pytest.raises(eh.InputError, match="--random-state"):
        function(ROWS, **columns, label="y", score="score", random_state=-1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": float("nan")}, "--threshold"),
        ({"tolerance": 5}, "give 0.05"),
        ({"groups": "g", "graph": {"w": ["g"]}}, "--graph needs --model"),
        ({"groups": "score"}, "is a group"),
    ],
)
def test_the_page_refuses_what_other_calls_do(options, message):
    with pytest.raises(eh.InputError, match=message):
        eh.explore(None, ROWS, score="score", label="y", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tolerance": 5}, "give 0.05"), ({"count": "w"}, "no count"), ({"top": 0}, "--top")],
)
def test_slices_refuse_what_other_calls_do(options, message):
    with pytest.raises(eh.InputError, match=message):
        eh.find_slices(ROWS, label="y", decision="pred", **options)


@pytest.mark.parametrize("option", ["time", "positive"])
def test_a_ranking_audit_refuses_an_option_that_it_would_not_use(option):
    with pytest.raises(eh.InputError, match=f"--{option}"):
        eh.audit_ranking(ROWS, query="sex", score="score", groups="g", **{option: "w"})


def test_a_report_never_replaces_the_rule_or_the_decisions(tmp_path):
    rows, rule, decided = (tmp_path / name for name in ("rows.csv", "rule.json", "decided.csv"))
    ROWS.write_csv(rows)
    eh.thresholds(rows, groups="g", label="y", score="score").rule.save(rule)
    applied = eh.apply(rule, rows, output=decided)
    for path in (rule, decided):
        with pytest.raises(eh.InputError):
            applied.to_html(path)
