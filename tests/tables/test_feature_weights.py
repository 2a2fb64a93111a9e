import numpy as np
import polars as pl
import pytest

from evenhand.tables.features import Features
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
