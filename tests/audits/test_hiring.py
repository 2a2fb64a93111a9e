import polars as pl
import pytest
from samples import by_group

import evenhand as eh

OPTIONS = {"sex": "sex", "race": "race", "decision": "selected", "count": "applicants"}
NATIVE = "Native American or Alaska Native"


def test_the_citys_worked_example_is_reproduced(cases):
    result = eh.hiring(cases / "hiring.csv", **OPTIONS)
    groups = by_group(result)
    assert (groups["Female"]["selected"], groups["Female"]["n"]) == (555, 1181)
    assert groups["Female"]["impact_ratio"] == pytest.approx(0.979, abs=5e-4)
    assert groups["Male", "Black or African American"]["impact_ratio"] == pytest.approx(
        0.806, abs=5e-4
    )
    native = groups["Female", NATIVE]
    assert (native["impact_ratio"], native["p_value"]) == pytest.approx((0.789, 0.46), abs=5e-3)
    assert native["meets_four_fifths"] is False
    assert [entry["n"] for entry in result.to_dict()["hiring"]["unknown"]] == [250] * 3
    assert max(map(len, str(result).splitlines())) <= 80


def test_small_categories_can_be_left_out_of_the_ratios_but_keep_their_rates(cases):
    groups = by_group(eh.hiring(cases / "hiring.csv", **OPTIONS, exclude_small=True))
    native = groups["Female", NATIVE]
    assert (native["excluded"], native["impact_ratio"], native["n"]) == (True, None, 17)
    assert native["rates"]["selection_rate"]["value"] == 7 / 17
    assert groups["Female"]["excluded"] is False


def test_a_scoring_tool_is_cut_at_the_whole_samples_median(data):
    path = data / "tabular" / "ricci.csv"
    rows = pl.read_csv(path)
    above = rows.group_by("Race").agg((pl.col("Combine") > rows["Combine"].median()).mean())
    expected = {race: share / above["Combine"].max() for race, share in above.rows()}
    result = eh.hiring(path, race="Race", score="Combine")
    assert {race: g["impact_ratio"] for race, g in by_group(result).items()} == pytest.approx(
        expected
    )
    cut, promoted = (
        by_group(eh.hiring(path, race="Race", **how))
        for how in ({"score": "Combine", "threshold": 70}, {"decision": "Promoted"})
    )
    assert cut == promoted


def test_ties_at_the_median_are_not_above_it_and_unknowns_count_toward_it():
    result = eh.hiring(
        sex=["F", "F", "M", "M", "Declined"], score=[3, 4, 3, 5, 1], audit_date="2 May 2027"
    )
    assert {sex: g["selected"] for sex, g in by_group(result).items()} == {"F": 1, "M": 1, None: 0}
    assert result.to_dict()["hiring"]["median"] == 3
    assert "2 May 2027" in result.to_html()


def test_exactly_four_fifths_meets_the_rule():
    result = eh.hiring(sex=list("FFMM"), decision=[1, 0, 1, 0], count=[28, 72, 35, 65])
    assert result.table()["meets_four_fifths"].to_list() == [True, True]


def test_a_refusal_to_answer_is_not_a_category():
    refusals = [
        "I don't wish to answer",
        "Choose not to disclose",
        "Unknown/Declined",
        "Opt Out",
        "?",
        "ZZ",
    ]
    races = ["White (Not Hispanic or Latino)", "Not Hispanic or Latino", "Two or More Races"]
    result = eh.hiring(race=races + refusals, decision=[1, 0, 1] * 3, unknown="zz")
    assert set(by_group(result)) == {*races, None}


def test_the_report_gives_the_commands_own_options_and_whole_names(cases):
    result = eh.hiring(cases / "hiring.csv", **OPTIONS, unknown="other")
    page = result.to_html()
    assert "--sex sex --race race" in page
    assert "--unknown other" in page
    (rows,) = result.chart().to_dict()["datasets"].values()
    labels = " ".join(row.get("label", "") for row in rows)
    assert f"Female / {NATIVE}" in labels


def test_sex_and_race_cannot_be_one_column(cases):
    with pytest.raises(eh.InputError, match="--sex and --race"):
        eh.hiring(cases / "hiring.csv", **OPTIONS | {"race": "sex"})
