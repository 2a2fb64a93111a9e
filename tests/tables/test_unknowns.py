"""Answers that name no group."""

import polars as pl
import pytest
from samples import by_group

import evenhand as eh


def test_only_answers_that_name_no_category_are_refusals():
    categories = [
        "Black or African American (Not Hispanic or Latino) (United States of America)",
        "Asian, not otherwise specified",
        "Not Hispanic or Latino",
        "Not listed",
        "None",
    ]
    refusals = ["Decline to State (United States of America)", "(blank)", "Select One", "NaN"]
    refusals += ["I do not wish to self-identify at this time", "U - Unknown", "9: Not stated"]
    result = eh.hiring(race=(categories + refusals) * 2, decision=[1] * 12 + [0] * 12)
    assert set(by_group(result)) == {*categories, None}


@pytest.mark.parametrize(("code", "unknown"), [(999, 999), (-1.0, "-1"), ("Withheld", "withheld")])
def test_an_unknown_value_falls_in_no_band(code, unknown, tmp_path):
    rows = pl.DataFrame({"age": pl.Series([20, 60, code] * 4, strict=False), "d": [1, 0] * 6})
    rows.write_csv(tmp_path / "ages.csv")
    for data in (rows, tmp_path / "ages.csv"):
        result = eh.audit(data, groups="age", decision="d", bins=[40], unknown=unknown)
        sizes = {name: entry["n"] for name, entry in by_group(result).items()}
        assert sizes == {"under 40": 4, "40 and over": 4, None: 4}
        gaps = eh.missing_values(data, groups="age", label="d", bins=[40], unknown=unknown)
        assert {name: entry["n"] for name, entry in by_group(gaps).items()} == sizes


def test_codes_that_were_written_as_floats_are_the_same_groups():
    result = eh.audit(groups=["1", "1", "1.0", "2", "2", "2.0"], decision=[1, 0] * 3)
    assert set(by_group(result)) == {"1", "2"}
