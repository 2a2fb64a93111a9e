import json
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given
from hypothesis import strategies as st
from samples import COLUMNS, LOAN_CELLS, by_group, counts, criterion, from_cells, people, rate
from sklearn import metrics

import evenhand as eh

FOUR = ["demographic_parity", "equal_opportunity", "equalized_odds", "predictive_parity"]
COMPAS = {
    "groups": ["race", "sex"],
    "label": "two_year_recid",
    "score": "decile_score",
    "threshold": 5,
}
FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_lectures_loans_fail_all_four_criteria(cases):
    result = eh.audit(cases / "loans.csv", groups="group", label="repaid", decision="approved")
    assert rate(result, "selection_rate") == {"A": 0.76, "B": 0.45}
    assert rate(result, "tpr") == {"A": 0.9, "B": 0.6}
    assert rate(result, "fpr") == {"A": 0.2, "B": 0.3}
    assert rate(result, "ppv") == {"A": 72 / 76, "B": 30 / 45}
    assert [criterion(result, name)["verdict"] for name in FOUR] == ["fail"] * 4


def test_compas_gives_propublicas_counts_and_leads_with_black_and_white_defendants(data):
    result = eh.audit(data / "tabular" / "compas.csv", **COMPAS, punitive=True)
    assert counts(result)["African-American"] == {"tn": 990, "fp": 805, "fn": 532, "tp": 1369}
    assert counts(result)["Caucasian"] == {"tn": 1139, "fp": 349, "fn": 461, "tp": 505}
    for evidence in criterion(result, "equalized_odds", "race")["evidence"].values():
        assert evidence["lead"]["worse_off"] == {"race": "African-American"}
        assert evidence["lead"]["lower"]["group"] == {"race": "Caucasian"}
    assert (
        "44.8% in the African-American group were flagged, against 23.5%"
        in result.to_dict()["findings"][1]
    )


def test_decisions_without_outcomes_are_audited_for_selection_alone(data):
    result = eh.audit(
        data / "tabular" / "hmda_boston.csv", groups="afam", decision="deny", punitive=True
    )
    assert rate(result, "selection_rate") == pytest.approx({"yes": 0.283, "no": 0.093}, abs=5e-4)
    assert [(c["name"], c["verdict"]) for c in result.to_dict()["criteria"]] == [(FOUR[0], "fail")]


def test_every_shared_case_gives_its_right_answer(cases, cli):
    for case in json.loads((cases / "cases.json").read_text()):
        words = "audit", cases / case["file"], *case["args"]
        if "error" in case:
            message = cli(*words, status=2).stderr
            assert all(part in message for part in case["error"]), case
            continue
        result = cli.json(*words)
        found = by_group(result)
        assert bool(result["notes"]) == case.get("note", False), case
        assert set(found) == {group["g"] for group in case["groups"]}, case
        for group in case["groups"]:
            entry = found[group.pop("g")]
            assert entry["n"] == group.pop("n"), case
            for name, expected in group.items():
                assert entry["rates"][name]["value"] == (expected and float(Fraction(expected))), (
                    case
                )


@pytest.mark.parametrize("weighted", [False, True])
def test_point_values_agree_with_fairlearn(weighted):
    rows = people(1500, "abcd").to_pandas()
    oracles = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "fnr": fairlearn.false_negative_rate,
        "tnr": fairlearn.true_negative_rate,
        "ppv": metrics.precision_score,
        "accuracy": metrics.accuracy_score,
    }
    weight = {"sample_weight": rows["w"]} if weighted else {}
    shared = {"y_true": rows["y"], "y_pred": rows["pred"], "sensitive_features": rows[["g", "sex"]]}
    theirs = fairlearn.MetricFrame(
        metrics=oracles, sample_params=dict.fromkeys(oracles, weight), **shared
    )
    ours = eh.audit(
        rows, groups=["g", "sex"], label="y", decision="pred", weight="w" if weighted else None
    )
    for name in oracles:
        assert {group: rate(ours, name)[group] for group in theirs.by_group.index} == pytest.approx(
            theirs.by_group[name].to_dict()
        )
    odds = criterion(ours, "equalized_odds", "g", "sex")
    assert odds["gap"]["value"] == pytest.approx(
        fairlearn.equalized_odds_difference(**shared, **weight)
    )
    assert odds["ratio"]["value"] == pytest.approx(
        fairlearn.equalized_odds_ratio(**shared, **weight)
    )


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "c", None]),
        st.sampled_from([0, 1, None]),
        st.sampled_from([0, 1]),
    ),
    min_size=2,
    max_size=40,
)


def frame_of(rows):
    return pl.DataFrame(rows, {"g": pl.String, "y": pl.Int8, "pred": pl.Int8}, orient="row")


@given(ROWS)
def test_counts_agree_with_a_plain_recount_and_every_form_of_the_result_works(rows):
    result = eh.audit(frame_of(rows), **COLUMNS)
    for name, entry in by_group(result).items():
        own = [(y, pred) for g, y, pred in rows if g == name]
        cells = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}
        assert entry["counts"] == {cell: own.count(pair) for cell, pair in cells.items()}
        assert entry["rates"]["selection_rate"]["value"] == sum(p for _, p in own) / len(own)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"]["read"] == len(rows)
    assert max(map(len, str(result).splitlines())) <= 80
    assert result.report().headline == result.headline
    assert len(result.table()) == 13 * len(by_group(result))


@given(ROWS, st.randoms())
def test_row_order_and_splitting_never_change_a_result(rows, random):
    whole = eh.audit(frame_of(rows), **COLUMNS).to_dict()
    random.shuffle(rows)
    cut = random.randrange(1, len(rows))
    parts = [eh.count(frame_of(part), **COLUMNS) for part in (rows[:cut], rows[cut:])]
    assert eh.audit(frame_of(rows), **COLUMNS).to_dict() == whole
    assert eh.audit(sum(parts)).to_dict() == whole


def selection(*selected, n=100_000, **options):
    columns = {
        "groups": np.repeat(list("abc")[: len(selected)], 2),
        "decision": [1, 0] * len(selected),
    }
    return eh.audit(
        **columns, count=[round(n * x) for s in selected for x in (s, 1 - s)], **options
    )


@pytest.mark.parametrize(
    ("rates", "options", "verdict"),
    [
        ((0.06, 0.09), {}, "fail"),
        ((0.06, 0.09), {"tolerance": 0.05}, "pass"),
        ((0.80, 0.90), {}, "fail"),
        ((0.80, 0.90), {"min_ratio": 0.8}, "pass"),
        ((0.80, 0.90), {"min_ratio": 0.8, "tolerance": 0.05}, "fail"),
        ((0.46, 0.5, 0.54), {}, "fail"),
        ((0.46, 0.5, 0.54), {"reference": "b"}, "pass"),
        ((0.46, 0.5, 0.54), {"reference": {"group": "A"}}, "fail"),
        ((0.5,), {}, "inconclusive"),
        ((0.0, 0.0), {}, "inconclusive"),
    ],
)
def test_the_limits_that_apply_are_the_ones_given(rates, options, verdict):
    assert selection(*rates, **options).verdict == verdict


def test_a_real_difference_within_the_limits_is_still_reported():
    result = selection(0.50, 0.52)
    assert (result.verdict, criterion(result, FOUR[0])["real"]) == ("pass", True)
    assert "real, but within the limits" in result.to_dict()["findings"][0]


def test_punitive_changes_who_is_worse_off_and_no_rate():
    plain, punitive = (selection(0.3, 0.6, punitive=flag).to_dict() for flag in (False, True))
    assert plain["groups"] == punitive["groups"]
    leads = [d["criteria"][0]["evidence"]["selection_rate"]["lead"] for d in (plain, punitive)]
    assert [lead["worse_off"] for lead in leads] == [{"group": "a"}, {"group": "b"}]


def test_an_undefined_rate_has_a_reason_and_never_passes():
    even = {(1, 1): 9000, (1, 0): 9000, (0, 1): 9000, (0, 0): 9000}
    result = eh.audit(from_cells({"a": even, "b": even, "c": {(0, 0): 5}}), **COLUMNS)
    tpr = by_group(result)["c"]["rates"]["tpr"]
    assert (tpr["value"], tpr["reason"]) == (None, "this group has nobody who had y = 1")
    assert criterion(result, "equal_opportunity")["verdict"] == "inconclusive"


def test_outcomes_known_only_for_the_approved_leave_error_rates_undefined():
    rows = people().with_columns(y=pl.when(pl.col("pred") == 1).then("y"))
    result = eh.audit(rows, **COLUMNS)
    assert {*rate(result, "tpr").values(), *rate(result, "fpr").values()} == {None}
    assert rate(result, "ppv") == rate(eh.audit(people(), **COLUMNS), "ppv")


def test_a_count_is_people_and_a_weight_is_not():
    rows = from_cells(LOAN_CELLS)
    grouped = rows.group_by("g", "y", "pred").len()
    plain = eh.audit(rows, **COLUMNS).to_dict()
    assert eh.audit(grouped, **COLUMNS, count="len").to_dict()["criteria"] == plain["criteria"]
    scaled = eh.audit(rows.with_columns(w=1000), **COLUMNS, weight="w")
    assert criterion(scaled, FOUR[0])["gap"] == pytest.approx(criterion(plain, FOUR[0])["gap"])


def test_pairs_and_comparisons_hold_each_difference_and_ratio():
    result = eh.audit(from_cells(LOAN_CELLS), **COLUMNS, reference="g=A")
    pair = result.pairs("selection_rate").row(0, named=True)
    assert (pair["group"], pair["against"], pair["n"]) == ("B", "A", 100)
    assert pair["difference_low"] < pair["difference"] == pytest.approx(-0.31)
    assert pair["ratio_low"] < pair["ratio"] == pytest.approx(45 / 76)
    entry = result.to_dict()["comparisons"][0]["rates"]["selection_rate"]
    assert entry["ratio"]["high"] == pair["ratio_high"] < 1


def test_a_result_gives_the_callers_kind_of_frame_and_survives_pickling():
    rows = people(200)
    result = eh.audit(rows.to_pandas(), **COLUMNS)
    assert isinstance(result.table(), pd.DataFrame)
    assert isinstance(eh.audit(rows, **COLUMNS).verdicts(), pl.DataFrame)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def contains(new, old):
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) >= len(old) and all(map(contains, new, old))
    return isinstance(new, str) if isinstance(old, str) else new == pytest.approx(old)


def test_todays_json_holds_all_that_format_1_held():
    result = eh.audit(from_cells(LOAN_CELLS), **COLUMNS).to_dict()
    assert contains(result, json.loads((FIXTURES / "audit-1.json").read_text()))


def test_a_label_whose_positive_value_opposes_the_decision_gets_a_note():
    rows = {"g": ["a", "b"] * 50, "default": [0, 0, 1, 1] * 25, "approved": [1, 1, 0, 0] * 25}
    columns = {"groups": "g", "label": "default", "decision": "approved"}
    assert "go against each other" in eh.audit(rows, **columns).notes[0]
    assert not eh.audit(rows, **columns, positive={"default": 0}).notes
