import numpy as np
import polars as pl
import pytest
from applicants import applicants
from sklearn.linear_model import LogisticRegression

from evenhand import InputError
from evenhand.mitigate import (
    CellBalancing,
    FairnessWarning,
    Massaging,
    PreferentialSampling,
    Reweighing,
    reweighing_weights,
)

# Kamiran and Calders' ten applicants. The merit column is ours, to rank them by.
TEN = pl.DataFrame({"sex": list("MMMMMFFFFF"), "merit": [9.0, 8, 7, 6, 4, 5, 2, 8.5, 1, 7.5]})
HIRED = np.array([1, 1, 1, 1, 0, 0, 0, 1, 0, 1])


def positive_rates(group, y, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    return [np.average(y[group == g], weights=weight[group == g]) for g in np.unique(group)]


def test_the_published_example_gets_the_published_weights():
    published = [0.75, 0.75, 0.75, 0.75, 2, 0.67, 0.67, 1.5, 0.67, 1.5]
    assert reweighing_weights(TEN, HIRED, groups="sex") == pytest.approx(published, abs=0.005)


def test_weights_sum_to_the_rows_and_make_an_intersection_independent_of_the_outcome():
    X, y = applicants(groups=("a", "b", "c"))
    weight = reweighing_weights(X, y, groups=["group", "club"])
    assert weight.sum() == pytest.approx(len(y))
    crossed = (X["group"] + X["club"]).to_numpy()
    assert positive_rates(crossed, y, weight) == pytest.approx([y.mean()] * 6)


def test_survey_weights_are_balanced_and_keep_their_total():
    X, y = applicants(500)
    survey = np.random.default_rng(1).exponential(size=500)
    weight = Reweighing(LogisticRegression(), groups="group").fit(X, y, survey).weights_
    overall = np.average(y, weights=survey)
    assert positive_rates(X["group"].to_numpy(), y, weight) == pytest.approx([overall] * 2)
    assert weight.sum() == pytest.approx(survey.sum())


def test_an_empty_cell_is_reported_and_its_group_left_alone():
    X = pl.concat([TEN, pl.DataFrame({"sex": ["X", "X"], "merit": [1.0, 2.0]})])
    with pytest.warns(FairnessWarning, match='same outcome: "X"'):
        weight = reweighing_weights(X, [*HIRED, 0, 0], groups="sex")
    assert weight == pytest.approx([*reweighing_weights(TEN, HIRED, groups="sex"), 1, 1])


def test_rows_that_do_not_line_up_are_refused():
    with pytest.raises(InputError, match="one value for each row"):
        reweighing_weights(TEN, HIRED[1:], groups="sex")


def test_massaging_relabels_one_borderline_applicant_on_each_side():
    _, labels = Massaging(LogisticRegression(), groups="sex").fit_resample(TEN, HIRED)
    assert np.flatnonzero(labels != HIRED).tolist() == [3, 5]


def test_sampling_leaves_three_and_two_by_copying_and_dropping_at_the_border():
    rows, labels = PreferentialSampling(LogisticRegression(), groups="sex").fit_resample(TEN, HIRED)
    assert sorted(zip(rows["sex"], labels, rows["merit"], strict=True)) == [
        *[("F", 0, 1), ("F", 0, 2), ("F", 1, 7.5), ("F", 1, 7.5), ("F", 1, 8.5)],
        *[("M", 0, 4), ("M", 0, 4), ("M", 1, 7), ("M", 1, 8), ("M", 1, 9)],
    ]


@pytest.mark.parametrize("kind", [Massaging, PreferentialSampling, CellBalancing])
def test_four_groups_all_end_at_the_overall_rate(kind):
    X, y = applicants(groups=tuple("abcd"))
    rows, labels = kind(LogisticRegression(), groups="group").fit_resample(X, y)
    rates = positive_rates(rows["group"].to_numpy(), labels)
    assert rates == pytest.approx([y.mean()] * 4, abs=0.002)


def test_balancing_keeps_every_row_and_can_grow_small_groups_within_reason():
    X, y = applicants(2000)
    X = X.with_columns(group=pl.Series(["tiny"] * 10 + ["small"] * 290 + ["large"] * 1700))
    balancing = CellBalancing(LogisticRegression(), groups="group", equal_sizes=True)
    sizes = dict(balancing.fit_resample(X, y)[0]["group"].value_counts().rows())
    copies = np.bincount(balancing.rows_)
    assert sizes["small"] == pytest.approx(sizes["large"], abs=2)
    assert (copies.min(), copies.max()) == (1, 20)
