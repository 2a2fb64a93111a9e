import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import evenhand as eh


def wages(rows, seed):
    """Of a gap of 2.1, 1.0 goes with the years, 0.6 with the job, and 0.5 with nothing."""
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.6
    years, office = random.normal(0.5 * male), random.random(rows) < 0.3 + 0.2 * male
    wage = 2 * years + 3 * office + 0.5 * male + random.normal(0, 1 + male)
    columns = {"sex": np.where(male, "m", "f"), "years": years, "height": random.normal(male)}
    return pl.DataFrame(columns | {"job": np.where(office, "office", "shop"), "wage": wage})


def split(rows, **options):
    return eh.gap_breakdown(rows, groups="sex", value="wage", **options).splits[0]


def test_the_intervals_cover_the_true_parts():
    found = [split(wages(600, seed)) for seed in range(50)]
    parts = [s.parts | s.totals for s in found]
    truth = {
        "years": 1.0,
        "job": 0.6,
        "height": 0,
        "unexplained": 0.5,
        "explained": 1.6,
        "gap": 2.1,
    }
    for name, true in truth.items():
        assert sum(p[name].low < true < p[name].high for p in parts) >= 44
        spread = np.std([p[name].value for p in parts])
        assert np.mean([p[name].high - p[name].value for p in parts]) < 2.5 * spread


def test_it_is_the_pooled_regression_that_statsmodels_fits():
    rows = wages(2000, 0).with_columns(pl.col("years").round().clip(-2, 2))
    fit = smf.ols("wage ~ C(years) + job + sex", rows.to_pandas()).fit(cov_type="HC1")
    found = split(rows, features=["years", "job"])
    rest = found.combined.value + found.unexplained.value
    assert rest == pytest.approx(fit.params["sex[T.m]"])
    alone = smf.ols("wage ~ job + sex", rows.to_pandas()).fit(cov_type="HC1").conf_int()
    ends = split(rows, features=["job"]).unexplained[1:]
    assert ends == pytest.approx(tuple(alone.loc["sex[T.m]"]), abs=0.001)
    men, women = (rows.filter(sex=sex) for sex in "mf")
    shop = (men["job"] == "shop").mean() - (women["job"] == "shop").mean()
    assert found.parts["job"].value == pytest.approx(shop * fit.params["job[T.shop]"])
    total = sum(part.value for part in found.parts.values()) + rest
    assert total == pytest.approx(men["wage"].mean() - women["wage"].mean())


def test_a_curved_relation_is_not_left_unexplained():
    random = np.random.default_rng(0)
    male = random.random(5000) < 0.5
    years = random.normal(0, 1 + 0.5 * male)
    found = split({"sex": np.where(male, "m", "f"), "years": years, "wage": np.abs(years)})
    assert found.gap.value > 0.3
    assert abs(found.unexplained.value) < 0.01


def test_a_rule_on_two_features_at_once_is_not_left_unexplained():
    random = np.random.default_rng(0)
    male = random.random(8000) < 0.85
    years, grade = random.normal(1.5 * male, 1, (2, 8000))
    rows = {"sex": np.where(male, "m", "f"), "years": years, "grade": grade}
    found = split(rows | {"wage": (years > 1) & (grade > 1)})
    assert abs(found.combined.value) > 0.05
    assert abs(found.unexplained.value) < 0.005


def test_a_weight_of_two_counts_as_two_rows():
    rows = wages(600, 1).with_columns(pl.col("years").round(), w=1 + (pl.col("height") > 0))
    twice = pl.concat([rows, rows.filter(w=2)])
    weighted, repeated = split(rows, features=["job"], weight="w"), split(twice, features=["job"])
    assert weighted.parts["job"].value == pytest.approx(repeated.parts["job"].value)


def test_the_waterfall_runs_from_zero_to_the_gap():
    result = eh.gap_breakdown(wages(600, 0), groups="sex", value="wage", between=["F", "m"])
    *steps, whole = result.chart().to_dict()["datasets"].popitem()[1]
    assert [step["start"] for step in steps] == [0, *(step["end"] for step in steps[:-1])]
    assert steps[-1]["end"] == pytest.approx(whole["end"]) == pytest.approx(-2.1, abs=0.5)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (wages(200, 0).with_columns(title="sex"), {}, "tell the two groups apart completely"),
        (wages(12, 0), {}, "needs 10 in each"),
        (wages(200, 0).filter(sex="f"), {}, "needs two groups"),
        (wages(200, 0), {"between": ["m", "x"]}, 'no group "x"'),
        (wages(200, 0), {"between": ["m"]}, "two different groups"),
    ],
)
def test_a_gap_that_cannot_be_split_is_refused(rows, options, message):
    with pytest.raises(eh.InputError, match=message):
        split(rows, **options)


def test_a_copy_of_the_decision_does_not_explain_its_gap():
    rows = {"g": ["a", "b"] * 200, "d": [1, 0, 1, 1] * 100, "age": [20] * 200 + [40] * 200}
    rows["status"] = ["approved" if d else "denied" for d in rows["d"]]
    result = eh.gap_breakdown(rows, groups="g", decision="d")
    assert "status" not in result.findings[0].text
    assert 'restating "d": "status"' in result.notes[0]
