import numpy as np
import polars as pl
import pytest
from samples import by_group
from scipy.stats import fisher_exact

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


def test_a_tiny_category_with_the_highest_rate_hides_no_real_shortfall():
    result = eh.hiring(
        race=["Black", "Black", "White", "White", "Few", "Few"],
        decision=[1, 0] * 3,
        count=[100, 290, 379, 603, 5, 5],
    )
    black = by_group(result)["Black"]
    assert black["p_value"] > 0.1
    assert black["shortfall"]["against"] == {"race": "White"}
    expected = fisher_exact([[100, 290], [379, 603]]).pvalue
    assert black["shortfall"]["p_value_adjusted"] == pytest.approx(3 * expected)
    text = " ".join(str(result).split())
    assert "most clearly Black against White" in text
    assert "rests on the 10 people" in text


def test_equal_categories_rarely_show_a_shortfall():
    random, people = np.random.default_rng(0), np.array([900, 400, 300, 60, 12, 5])
    alarms = 0
    for _ in range(150):
        chosen = random.binomial(people, 0.3)
        result = eh.hiring(
            race=list("abcdef") * 2, decision=[1] * 6 + [0] * 6, count=[*chosen, *people - chosen]
        )
        alarms += any(s.p_value_adjusted <= 0.05 for s in result.shortfalls["race",].values())
    assert alarms <= 0.05 * 150


def test_people_who_withdrew_can_be_left_out():
    stages = {"sex": list("FFFMMM"), "decision": ["Hired", "Rejected", "Withdrawn"] * 2}
    result = eh.hiring(**stages, positive="Hired", undecided="withdrawn")
    assert [group["n"] for group in by_group(result).values()] == [2, 2]
    with pytest.raises(eh.InputError, match='Did you mean "Withdrawn"'):
        eh.hiring(**stages, positive="Hired", undecided="withdrew")


def test_the_summary_takes_a_title_and_never_rounds_a_miss_up_to_four_fifths():
    table = {"sex": list("ffmm"), "hired": [1, 0] * 2, "n": [3999, 6001, 5000, 5000]}
    text = str(eh.hiring(table, sex="sex", decision="hired", count="n", title="Spring intake"))
    assert text.startswith("Spring intake")
    assert "impact ratio 0.799" in text


def test_a_median_that_nobody_is_above_is_refused_with_its_cure():
    with pytest.raises(eh.InputError, match="--threshold 5"):
        eh.hiring(sex=list("fm") * 5, score=[3, 5, 4, 5, 5, 5, 5, 5, 5, 5])
