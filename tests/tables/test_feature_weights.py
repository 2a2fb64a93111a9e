import numpy as np
import polars as pl
import pytest

from evenhand.tables.features import Features, coarse
from evenhand.tables.sample import Sample


def test_a_weight_counts_as_that_many_rows():
    rows = Sample(pl.DataFrame({"n": [1.0, None, 4.0, 9.0], "kind": ["a", "b", "c", "a"]}))
    weight = np.array([1, 0, 3, 1])
    weighted = Features.fit(rows, weight=weight * 1.0)
    repeated = Features.fit(rows.take(np.arange(4).repeat(weight)))
    assert weighted.columns[1].categories == ("c", "a")
    assert weighted.dense(rows) == pytest.approx(repeated.dense(rows))


def test_a_constant_column_is_not_magnified():
    features = Features.fit(Sample(np.full((7, 1), 0.1)))
    assert features.dense(Sample(np.array([[0.2]]))).item() == pytest.approx(0.1)


def test_rows_for_trees_keep_their_order_blanks_and_categories_on_few_values():
    random = np.random.default_rng(0)
    codes = np.column_stack([random.lognormal(size=3000), random.integers(250, size=3000)])
    codes[:40, 0], weight = np.nan, random.integers(1, 4, 3000)
    rounded = coarse(codes, weight * 1.0)
    assert np.isnan(rounded[:40, 0]).all()
    assert (rounded[:, 1] == codes[:, 1]).all()
    assert 250 <= len(np.unique(rounded[40:, 0])) <= 254
    assert (np.diff(rounded[40:, 0][np.argsort(codes[40:, 0])]) >= 0).all()
    repeated = coarse(codes.repeat(weight, axis=0), np.ones(weight.sum()))
    np.testing.assert_array_equal(repeated, rounded.repeat(weight, axis=0))
