import numpy as np
import polars as pl
import pytest

import evenhand as eh
from benchmarks.planted import with_slice
from evenhand.causes import search

ROLES = {"label": "y", "decision": "pred"}
PLANTED = dict.fromkeys("abc", "x")


def where(result):
    return [entry["where"] for entry in result.to_dict()["slices"]]


def test_a_slice_of_one_percent_in_three_features_is_found_and_measured():
    rows = with_slice(100_000, error=0.25)
    (found,) = eh.find_slices(rows, **ROLES).slices
    assert found.where == PLANTED
    assert found.n == len(rows.filter(**PLANTED))
    assert found.n_confirmed == pytest.approx(found.n / 2, rel=0.1)
    assert found.rate.low < 0.25 < found.rate.high


def test_noise_seldom_gives_a_slice():
    runs = [eh.find_slices(with_slice(3000, s), features=list("abceh"), **ROLES) for s in range(60)]
    assert sum(bool(run.slices) for run in runs) <= 3


def test_a_slice_that_only_the_searched_half_has_is_not_reported(monkeypatch):
    monkeypatch.setattr(search, "_PROMISING", 0.5)  # so that the search offers its luckiest
    assert where(eh.find_slices(with_slice(5000), **ROLES)) == []


def test_a_slice_keeps_only_the_conditions_that_matter_and_the_worst_comes_first():
    rows = with_slice(30_000)
    chance = pl.when(d="z", e="u").then(0.6).when(a="y").then(0.3).otherwise(0.1)
    wrong = pl.Series(np.random.default_rng(9).random(len(rows))) < chance
    found = where(eh.find_slices(rows.with_columns(pred=pl.col("y") ^ wrong), **ROLES))
    assert found == [{"d": "z", "e": "u"}, {"a": "y"}]


def test_numbers_are_cut_into_ranges_and_a_blank_is_a_level():
    random = np.random.default_rng(0)
    age, blank = random.integers(20, 70, 20_000), random.random(20_000) < 0.3
    wrong = random.random(20_000) < np.where((age >= 60) & blank, 0.5, 0.1)
    rows = {"age": age, "pay": np.where(blank, np.nan, random.random(20_000))}
    roles = {"label": np.ones(20_000, int), "decision": 1 - wrong}
    assert where(eh.find_slices(rows, **roles)) == [{"age": "60 and over", "pay": None}]
    banded = eh.find_slices(rows, **roles, bins={"age": [30, 55]})
    assert where(banded)[0]["age"] == "55 and over"


def test_the_rate_decides_who_is_served_worst():
    job = np.array(["cook", "vet", "pilot"] * 400)
    y = np.arange(1200) % 2
    rows = {"job": job, "y": y, "pred": np.select([job == "cook", job == "vet"], [1, 0], y)}
    assert where(eh.find_slices(rows, **ROLES, rate="fpr")) == [{"job": "cook"}]
    assert where(eh.find_slices(rows, **ROLES, rate="tpr")) == [{"job": "vet"}]
    unlabelled = {"features": ["job"], "decision": "pred"}
    assert where(eh.find_slices(rows, **unlabelled))[0] == {"job": "vet"}
    assert where(eh.find_slices(rows, **unlabelled, punitive=True))[0] == {"job": "cook"}


def test_classes_amounts_and_values_have_slices_too():
    random = np.random.default_rng(0)
    job = random.choice(["cook", "vet", "pilot"], 1500)
    y, bad = random.integers(3, size=1500), job == "vet"
    rows = {"job": job}
    for roles in (
        {"label": y, "decision": np.where(bad, 0, y)},
        {"label": y, "decision": y + random.normal(0, 1 + bad), "task": "regression"},
        {"value": random.normal(-1.0 * bad)},
    ):
        assert where(eh.find_slices(rows, **roles)) == [{"job": "vet"}]


def test_weights_count():
    rows = pl.DataFrame({"job": ["cook", "cook", "vet", "vet"] * 500, "pred": [0, 1] * 1000})
    assert where(eh.find_slices(rows, decision="pred")) == []
    (found,) = eh.find_slices(rows, decision="pred", weight=[4, 1, 1, 1] * 500).slices
    assert (found.where, found.rate.value) == ({"job": "cook"}, pytest.approx(0.2, abs=0.03))


def test_with_too_many_features_to_try_all_the_promising_ones_are_followed(monkeypatch):
    monkeypatch.setattr(search, "_EFFORT", 5e6)
    result = eh.find_slices(with_slice(40_000, error=0.6), **ROLES)
    assert where(result) == [PLANTED]
    assert "too many combinations" in result.notes[-1]


def test_an_id_is_no_feature():
    result = eh.find_slices(with_slice(500).with_row_index("person"), **ROLES)
    assert "person" not in result.features
    assert 'Taken for an id, and not used as a feature: "person".' in result.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({**ROLES, "depth": 4}, "from 1 to 3"),
        ({**ROLES, "rate": "fnn"}, 'Did you mean "fnr"'),
        ({"decision": "pred", "rate": "fpr"}, "--label COL"),
        ({**ROLES, "features": []}, "--feature COL"),
        ({}, "Say what to look at"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(eh.InputError, match=message):
        eh.find_slices(with_slice(100), **options)


def test_a_score_without_a_threshold_says_that_errors_were_not_searched():
    rows = {"job": ["cook", "vet"] * 100, "y": [0, 0, 1, 1] * 50, "s": [0.2, 0.7] * 100}
    assert "add --threshold" in eh.find_slices(rows, label="y", score="s").notes[-1]
