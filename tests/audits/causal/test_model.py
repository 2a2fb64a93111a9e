import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeRegressor

from benchmarks.planted import GRAPH, causal_world
from evenhand import InputError
from evenhand.audits.causal.model import CausalModel


@pytest.fixture(scope="module")
def worlds():
    """The same people as they are, as women and as men."""
    return [causal_world(20_000, sex=sex) for sex in (None, "f", "m")]


def test_counterfactual_rows_are_those_of_the_true_model(worlds):
    actual, _, as_men = worlds
    found = CausalModel.fit(actual, groups="sex", graph=GRAPH).counterfactual(
        actual, {"sex": "m"}, 0
    )
    assert np.abs(found["schooling"] - as_men["schooling"]).max() < 0.05
    assert found["age"].equals(actual["age"])
    assert (found["job"] == "office").mean() == pytest.approx(
        (as_men["job"] == "office").mean(), abs=0.015
    )
    assert not ((actual["job"] == "office") & (found["job"] == "shop")).any()
    assert found["pay"].mean() == pytest.approx(as_men["pay"].mean(), abs=0.05)


def test_staying_in_ones_own_group_changes_nothing(worlds):
    women = worlds[0].filter(sex="f")
    world = CausalModel.fit(worlds[0], groups="sex", graph=GRAPH)
    assert world.counterfactual(women, {"sex": "F"}, 0).equals(women)


def test_one_row_gets_the_answer_that_it_gets_in_a_batch(worlds):
    world, rows = CausalModel.fit(worlds[0], groups="sex", graph=GRAPH), worlds[0][:20]
    alone = pl.concat(world.counterfactual(rows[i], {"sex": "f"}) for i in range(20))
    together = world.counterfactual(rows, {"sex": "f"})
    assert alone["job"].equals(together["job"])
    assert alone["pay"].to_numpy() == pytest.approx(together["pay"].to_numpy())


def test_a_pandas_frame_keeps_its_types_and_index_and_is_not_touched(worlds):
    rows = worlds[0][:500].to_pandas().astype({"sex": "category", "job": "category"})
    rows["owner"] = rows["pay"] > 1
    rows.index += 7
    before = rows.copy()
    world = CausalModel.fit(rows, groups="sex", graph=GRAPH | {"owner": ["sex"]})
    found = world.counterfactual(rows, {"sex": "m"}, 0)
    assert found.dtypes.equals(rows.dtypes)
    assert found.index.equals(rows.index)
    assert set(found["sex"]) == {"m"}
    assert found["owner"].sum() > rows["owner"].sum()
    pd.testing.assert_frame_equal(rows, before)


@pytest.mark.parametrize(
    "form", [np.array, lambda rows: pa.table(dict(zip("01", zip(*rows, strict=True), strict=True)))]
)
def test_arrays_and_arrow_tables_come_back_as_they_went_in(form):
    rows = form([[0, 10], [0, 20], [1, 15], [1, 26]])
    found = CausalModel.fit(rows, groups=0, graph={1: [0]}).counterfactual(rows, {"0": 1})
    assert type(found) is type(rows)
    assert np.asarray(found)[:, 1] == pytest.approx([15.5, 25.5, 15, 26])


def test_a_regressor_of_ones_own_follows_an_interaction():
    rows = pl.DataFrame({"sex": list("ffmm") * 9, "old": [0, 1] * 18, "pay": [1, 2, 1, 7] * 9})
    world = CausalModel.fit(
        rows, groups="sex", graph={"pay": ["sex", "old"]}, regressor=DecisionTreeRegressor()
    )
    assert world.counterfactual(rows[:2], {"sex": "m"})["pay"].to_list() == [1, 7]


def test_blanks_stay_blank(worlds):
    rows = worlds[0][:400].with_columns(pl.when(pl.col("age") > 0).then(pl.col("job", "pay")))
    found = CausalModel.fit(rows, groups="sex", graph=GRAPH).counterfactual(rows, {"sex": "m"}, 0)
    assert found.null_count().equals(rows.null_count())


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"pay": ["job", "sex"], "job": ["pay"]}, 'cycle: "pay" → "job" → "pay"'),
        ({"pay": ["pay", "sex"]}, "cycle"),
        ({"pya": ["sex"]}, 'no column "pya". Did you mean "pay"'),
        ({"pay": ["sex", "height"]}, 'no column "height"'),
        ({"sex": ["pay"]}, "Each key is a child"),
        ([("sex", "pay")], "must map each column to its parents"),
    ],
)
def test_a_graph_that_cannot_be_is_a_clear_error(worlds, graph, message):
    with pytest.raises(InputError, match=message):
        CausalModel.fit(worlds[0], groups="sex", graph=graph)


def test_an_unseen_group_is_an_error(worlds):
    world = CausalModel.fit(worlds[0][:200], groups="sex", graph=GRAPH)
    with pytest.raises(InputError, match='no group "x"'):
        world.flipped(worlds[0][0], {"sex": "x"})
