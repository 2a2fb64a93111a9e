"""The same person gets the same answer, from an estimator, a saved rule or a file."""

import csv
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import people

import evenhand as eh
from evenhand.mitigate import GroupThresholds, Rule

ROWS = people(3000, shift=1).with_columns(pl.col("score").round(1))
OPTIONS = {"score": "score", "groups": "g", "tolerance": 0.01, "confidence": None}
FITTED = GroupThresholds(**OPTIONS, id="id").fit(ROWS, ROWS["y"])
DECISIONS = FITTED.predict(ROWS)
FIXTURE = Path(__file__).parents[2] / "fixtures" / "rule-1.json"
FIT = (
    "thresholds",
    "scored.csv",
    "--group",
    "g",
    "--label",
    "y",
    "--score",
    "score",
    "--tolerance",
    0.01,
    "--confidence",
    "none",
)


@given(st.lists(st.integers(0, len(ROWS) - 1), min_size=1, max_size=700), st.booleans())
def test_no_decision_changes_under_repetition_shuffling_or_batching(rows, as_pandas):
    batch = ROWS[rows].with_columns(pl.col("id").cast(pl.String if as_pandas else pl.Float64))
    assert (FITTED.predict(batch.to_pandas() if as_pandas else batch) == DECISIONS[rows]).all()


def test_no_decision_changes_in_a_new_process(tmp_path):
    FITTED.rule_.save(tmp_path / "rule.json")
    (tmp_path / "all.pickle").write_bytes(pickle.dumps((FITTED, ROWS)))
    script = (
        "import pickle, evenhand as eh; fitted, rows = pickle.load(open('all.pickle', 'rb'))\n"
        "print([m.predict(rows).tolist() for m in (fitted, eh.mitigate.Rule.load('rule.json'))])"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert json.loads(output) == [DECISIONS.tolist()] * 2


@pytest.mark.parametrize(
    "ids", [pl.col("id"), "person " + pl.col("id").cast(pl.String), pl.col("id") + 2**60]
)
def test_the_lottery_selects_each_score_at_its_chance(ids):
    crowd = pl.DataFrame({"id": np.arange(20_000), "g": "a", "score": 3}).with_columns(id=ids)
    assert Rule.load(FIXTURE).predict(crowd).mean() == pytest.approx(0.25, abs=0.01)


def test_rows_that_are_too_alike_ask_for_an_id():
    with pytest.raises(eh.InputError, match="--id"):
        GroupThresholds(**OPTIONS).fit(ROWS, ROWS["y"]).predict(ROWS)
    with pytest.raises(eh.InputError, match="share a value of the id"):
        GroupThresholds(**OPTIONS, id="sex").fit(ROWS, ROWS["y"])


def test_format_1_opens_and_draws_the_tickets_that_it_always_drew():
    rows = pl.DataFrame({"id": [*map(str, range(12)), *"abcdefghijkl"], "g": "a", "score": 3})
    assert "".join(map(str, Rule.load(FIXTURE).predict(rows))) == "010000010101010000010001"
    others = pl.DataFrame({"id": 1, "g": ["a", "a", "b", "b", "new"], "score": [2, 7, 4, 5, 5]})
    assert Rule.load(FIXTURE).predict(others).tolist() == [0, 1, 0, 1, 0]


def test_an_edited_rule_that_makes_no_sense_is_refused(tmp_path):
    path = tmp_path / "rule.json"
    for old, new, cause in (
        ("0.25", "25", "from 0 to 1"),
        ('"steps"', '"step"', "lacks the key"),
        ("}", "", "not valid JSON"),
    ):
        path.write_text(FIXTURE.read_text().replace(old, new))
        with pytest.raises(eh.InputError, match=cause):
            Rule.load(path)


def test_the_command_line_fits_and_applies_the_same_rule(cli):
    ROWS.write_csv("scored.csv")
    assert "--id" in cli(*FIT, "-o", "rule.json", status=2).stderr
    assert cli.json(*FIT, "--id", "id", "-o", "rule.json")["met"]
    for name, read in (("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet)):
        cli("apply", "rule.json", "scored.csv", "-o", name)
        assert read(name)["decision"].to_list() == DECISIONS.tolist()
    assert len(cli.json("frontier", *FIT[1:8], "--points", 5)["points"]) == 5
    assert "is the input" in cli(*FIT, "--id", "id", "-o", "scored.csv", status=2).stderr


def test_apply_keeps_rows_order_and_cells_as_they_were(cli):
    table = [
        ["id", " G", "score", "zip", "note", "note", "decision"],
        ["9", "b", "5,0", "007", "a;b", "=1+1", "x"],
        ["2", "A", "", "1e3", 'say "hi"', "NA", ""],
        ["5", "a", "0,50", "", "two\nlines", " é ", ""],
    ]
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(table)
    result = cli.json("apply", FIXTURE, "in.csv", "-o", "out.csv")
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        written = list(csv.reader(file, delimiter=";"))
    assert written == [
        [*row, new] for row, new in zip(table, ["evenhand_decision", "1", "", "0"], strict=True)
    ]
    assert "1 row got no decision" in result["notes"][0]


def test_text_from_another_format_does_not_become_a_formula(cli):
    pl.DataFrame({"id": [1, 2], "g": "b", "score": -5, "note": ["=1+1", "-3.5"]}).write_parquet(
        "in.parquet"
    )
    cli("apply", FIXTURE, "in.parquet", "-o", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1:] == ["1,b,-5,'=1+1,0", "2,b,-5,-3.5,0"]


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_late_unseen_group_leaves_no_partial_output(cli, output):
    FITTED.rule_.save("rule.json")
    pl.concat([ROWS] * 60 + [ROWS[:1].with_columns(g=pl.lit("z"))]).write_csv("in.csv")
    assert (
        "not seen in fitting" in cli("apply", "rule.json", "in.csv", "-o", output, status=2).stderr
    )
    assert {path.name for path in Path().iterdir()} == {"rule.json", "in.csv"}


def test_scores_on_another_scale_are_refused(cli):
    FITTED.rule_.save("rule.json")
    ROWS.with_columns(pl.col("score") * 100).write_csv("in.csv")
    assert "same scale" in cli("apply", "rule.json", "in.csv", "-o", "out.csv", status=2).stderr
