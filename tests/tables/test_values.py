import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import COLUMNS, by_group, counts, people

import evenhand as eh

ROWS = people(80)
EXPECTED = counts(eh.audit(ROWS, **COLUMNS))


def spelled(column, no, yes):
    return [(no, yes)[value] for value in ROWS[column]]


@pytest.mark.parametrize(
    "pair",
    [
        ("no", "YES"),
        ("N", "y"),
        (False, True),
        ("FALSE", "True "),
        (-1, 1),
        ("-1", "+1"),
        (0.0, 1.0),
        ("0.0", "1.0"),
    ],
)
def test_plain_yes_and_no_need_no_option_even_if_the_columns_differ(pair):
    result = eh.audit(
        groups=ROWS["g"], label=spelled("y", *pair), decision=spelled("pred", "No", "Yes")
    )
    assert counts(result) == EXPECTED


@pytest.mark.parametrize(
    ("label", "decision", "positive"),
    [
        ((1, 2), (1, 2), 2),
        ((2, 1), (0, 1), "1"),
        (("<=50K", ">50K."), ("<=50K", ">50K"), ">50K"),
        ((">50K", "<=50K"), (0, 1), "y=<=50K"),
        (("bad", "good"), ("deny", "grant"), ["Good", "grant"]),
        ((1, 0), (0, 1), {"y": 0}),
    ],
)
def test_other_pairs_take_positive(label, decision, positive):
    rows = {"g": ROWS["g"], "y": spelled("y", *label), "pred": spelled("pred", *decision)}
    assert counts(eh.audit(rows, **COLUMNS, positive=positive)) == EXPECTED


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"decision": [1, 2, 2, 1]}, "Add --positive 1 or --positive 2"),
        ({"decision": [0, -1, 0, -1]}, "which is the positive one"),
        ({"decision": ["yes", "no", "yse", "no"]}, 'but also "yse"'),
        ({"decision": [1, None, 1, None]}, "does a blank mean no"),
        ({"decision": [1, 0, 1, 0], "positive": "approved"}, "is not a value"),
        ({"decision": [1, 0, 1, 0], "label": [1.5, 2.5, 3.5, 9]}, "--task regression"),
        ({"decision": [None] * 4}, "no rows to audit"),
        ({"decision": [1, 0, 1]}, "decision has 3"),
        ({"decision": 1}, "must be a column name or an array"),
        ({"score": np.ones((4, 2))}, "[:, 1]"),
        ({"score": [1, 2, np.inf, 3], "threshold": 2}, "infinite"),
        ({"score": ["1%", "2%", "3%", "4%"], "threshold": 2}, "Give 0.02"),
        ({"decision": [1, 0, 1, 0], "weight": [1, np.inf, 1, 1]}, "infinite"),
        ({"decision": [1, 0, 1, 0], "weight": [0, 0, 0, 0]}, "every weight is 0"),
        ({"decision": [1, 0, 1, 0], "count": [1, 2.5, 1, 1]}, "fractional"),
        ({"decision": [1, 0, 1, 0], "threshold": 0.5}, "--score"),
        ({"decision": [1, 0, 1, 0], "reference": "c"}, 'no group "c"'),
        ({"decision": [1, 0, 1, 0], "bins": "age=3"}, 'none is "age"'),
        ({"decision": [1, 0, 1, 0], "confidence": 95}, "like 0.95"),
        ({"decision": [1, 0, 1, 0], "tolerance": 5}, "give 0.05"),
        ({"decision": [1, 0, 1, 0], "min_ratio": 80}, "like 0.8"),
        ({"decision": [1, 0, 1, 0], "criterion": "equalized_odds"}, "Add --label"),
        ({"decision": [1, 0, 1, 0], "criterion": "demografic parity"}, 'mean "demographic_parity"'),
    ],
)
def test_what_cannot_be_understood_is_refused_with_the_cure(columns, cause):
    with pytest.raises(eh.InputError, match=re.escape(cause)):
        eh.audit(groups=list("aabb"), **columns)


@pytest.mark.parametrize(
    "dtype", ["category", "object", "string[python]", "string[pyarrow]", "str"]
)
def test_every_kind_of_pandas_text_column_works(dtype):
    rows = ROWS.to_pandas().astype({"g": dtype, "y": "boolean", "pred": "Int64"})
    rows.loc[0, ["g", "y"]] = None
    blanked = ROWS.with_columns(pl.when(pl.col("id") > 0).then(pl.col("g", "y")).name.keep())
    assert counts(eh.audit(rows, **COLUMNS)) == counts(eh.audit(blanked, **COLUMNS))


def test_bands_hold_their_lower_edge_and_intervals_keep_their_order():
    age, decision = pd.Series([9, 25, 30, 45, 100, None], name="age"), [1, 0] * 3
    banded = by_group(eh.audit(groups=age, decision=decision, bins="age=25,45"))
    assert {name: entry["n"] for name, entry in banded.items()} == {
        "under 25": 1,
        "25 to under 45": 2,
        "45 and over": 2,
        None: 1,
    }
    cut = by_group(eh.audit(groups=pd.cut(age, [5, 10, 45, 100]), decision=decision))
    assert list(cut) == ["(5, 10]", "(10, 45]", "(45, 100]", None]


def test_many_numbers_ask_for_bins_unless_they_are_called_codes():
    columns = {"groups": np.arange(400) % 50, "decision": np.arange(400) % 2}
    with pytest.raises(eh.InputError, match="--bins group=none"):
        eh.audit(**columns)
    assert len(by_group(eh.audit(**columns, bins="group=none"))) == 50


def test_too_many_intersections_are_refused():
    a, b = np.divmod(np.arange(120_000) % 60_000, 250)
    with pytest.raises(eh.InputError, match="limit is 50,000"):
        eh.audit(groups={"a": a, "b": b}, decision=a % 2, bins={"a": "none", "b": "none"})


def test_arrays_line_up_with_a_frame_unless_their_index_differs():
    rows = ROWS.to_pandas()
    before = rows.copy()
    assert (
        counts(eh.audit(rows, groups="g", label="y", decision=rows["pred"].to_numpy())) == EXPECTED
    )
    assert counts(eh.audit(groups=rows[["g"]], label=rows["y"], decision=rows["pred"])) == EXPECTED
    with pytest.raises(eh.InputError, match="indexes"):
        eh.audit(rows, groups="g", decision=rows["pred"][::-1])
    pd.testing.assert_frame_equal(rows, before)


def test_a_single_precision_score_at_the_threshold_is_selected():
    result = eh.audit(groups=["a"], score=np.array([0.7], dtype=np.float32), threshold=0.7)
    assert by_group(result)["a"]["selected"] == 1
