import numpy as np
import pandas as pd
import polars as pl
import pytest

from evenhand import InputError
from evenhand.audits.individuals.distance import Distance

PEOPLE = {"age": [20.0, 40.0, 20.0, 40.0], "job": ["cook", "Cook ", "vet", "vet"]}


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_deviation_and_a_different_category_each_count_one(frame):
    people = frame(PEOPLE)
    assert Distance.fit(people).between(people, people)[0] == pytest.approx([0, 2, 1, 5**0.5])


def test_a_weight_multiplies_its_column_and_zero_removes_it():
    people = pl.DataFrame(PEOPLE)
    distance = Distance.fit(people, weights={"age": 0, "job": 3})
    assert distance.between(people[0], people)[0] == pytest.approx([0, 0, 3, 3])


def test_units_do_not_matter():
    people = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    in_cents = people.with_columns(pl.nth(0) * 100)
    found = (Distance.fit(rows).nearest(rows[:5], rows[5:], 3) for rows in (people, in_cents))
    assert np.array_equal(*found)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"aeg": 1}, 'Did you mean "age"'),
        ({"age": -1}, "0 or more"),
        ({"age": 0, "job": 0}, "is 0"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        Distance.fit(pl.DataFrame(PEOPLE), weights=weights)


@pytest.mark.parametrize("k", [1, 4, 100])
def test_the_nearest_come_in_order_with_ties_by_position(k):
    people = pl.DataFrame({"age": np.random.default_rng(0).integers(5, size=40)})
    distance = Distance.fit(people)
    expected = np.argsort(distance.between(people[:3], people), axis=1, kind="stable")[:, :k]
    assert distance.nearest(people[:3], people, k).tolist() == expected.tolist()
