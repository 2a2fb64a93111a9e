"""Amounts and dates give the same features, whatever holds them."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import evenhand as eh
from evenhand.mitigate import Baseline
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample

RANDOM = np.random.default_rng(0)
PAY = pd.Series(RANDOM.integers(20_000, 90_000, 600)).where(np.arange(600) != 7)
DAY = pd.Series(pd.to_datetime(RANDOM.integers(17_000, 19_000, 600), unit="D"))
FORMS = {
    "objects": (PAY, PAY.astype(object)),
    "decimals": (PAY, PAY.map(Decimal, na_action="ignore")),
    "dollars": (PAY, PAY.map("${:,.0f}".format, na_action="ignore")),
    "a mark for a blank": (PAY, PAY.map("{:.0f}".format).replace("nan", "?")),
    "decimal commas": (PAY / 1000, (PAY / 1000).map(lambda x: f"{x:g}".replace(".", ","))),
    "ISO dates": (DAY, DAY.dt.strftime("%Y-%m-%d")),
    "month first": (DAY, DAY.dt.strftime("%m/%d/%Y")),
}


@pytest.mark.parametrize(("clean", "typed"), FORMS.values(), ids=FORMS)
def test_a_feature_is_read_as_its_clean_form_is_in_a_batch_and_alone(clean, typed):
    clean, typed = (Sample(column.to_frame("x")) for column in (clean, typed))
    expected, features = Features.fit(clean).codes(clean), Features.fit(typed)
    np.testing.assert_array_equal(features.codes(typed), expected)
    alone = [features.codes(typed.take(np.array([row])))[0] for row in range(20)]
    np.testing.assert_array_equal(alone, expected[:20])


def test_codes_stay_categories():
    jobs = [*RANDOM.integers(100, 160, 598).astype(str), "N/A", "-1"]
    codes = pd.DataFrame({"job": jobs, "school year": ["2009-10", "2010-11"] * 300})
    assert Features.fit(Sample(codes)).categorical == [True, True]


def test_dates_may_come_as_text_after_fitting():
    features = Features.fit(Sample(DAY.to_frame("x")))
    typed = pd.DataFrame({"x": ["1970-01-02", "unknown"]})
    np.testing.assert_array_equal(features.codes(Sample(typed))[:, 0], [86_400, np.nan])


def test_dates_in_a_text_file_explain_a_gap_as_they_do_in_parquet(tmp_path):
    late = DAY.median() < DAY
    rows = pd.DataFrame({"opened": DAY, "sex": late ^ (RANDOM.random(600) < 0.3), "yes": late})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    text, typed = (
        eh.gap_breakdown(tmp_path / f"rows.{kind}", groups="sex", decision="yes").table()
        for kind in ("csv", "parquet")
    )
    assert text["value"].equals(typed["value"])
    assert abs(text.filter(part="unexplained")["value"].item()) < 0.05


def test_a_model_keeps_no_text_that_is_one_persons_alone():
    X = pd.DataFrame({"sex": ["f", "m"] * 300, "pay": PAY, "mail": [f"p{i}@x" for i in range(600)]})
    assert b"@x" not in pickle.dumps(Baseline(groups="sex").fit(X, PAY > 50_000))
