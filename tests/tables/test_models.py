import pandas as pd
import pytest

from evenhand.tables.models import Model
from evenhand.tables.sample import Sample


@pytest.mark.parametrize(
    "model", [lambda rows: rows["x"].sort_values(), lambda rows: pd.Series(rows["x"].to_numpy())]
)
def test_a_pandas_answer_is_matched_to_its_rows_whether_it_was_sorted_or_renumbered(model):
    rows = pd.DataFrame({"x": [3.0, 1.0, 2.0]}, index=[1, 2, 0])
    assert Model(model).scores(Sample(rows)).tolist() == [3, 1, 2]


def test_a_functions_two_columns_are_the_classes_0_and_1():
    rows = Sample(pd.DataFrame({"x": [1]}))
    assert Model(lambda _: [[0.2, 0.8]], positive=0).scores(rows).tolist() == [0.2]
