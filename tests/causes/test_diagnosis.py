import json

import numpy as np
import polars as pl
import pytest

import evenhand as eh
from benchmarks.planted import GRAPH, SOURCES, causal_world, lending


@pytest.fixture(scope="module")
def planted():
    return {source: eh.diagnose(**lending(5000, 0, source)) for source in (*SOURCES, "proxy")}


@pytest.mark.parametrize("source", SOURCES)
def test_a_planted_source_is_named_and_no_other(planted, source):
    assert planted[source].found == [source]
    assert f"signs of {source} bias" in planted[source].headline
    assert "What helps" in " ".join(str(planted[source]).split())


def test_a_planted_proxy_is_measurement_bias(planted):
    assert planted["proxy"].found == ["measurement"]
    assert "The most telling: district" in planted["proxy"].table()["evidence"][2]


def test_clean_data_seldom_raises_a_finding_even_with_no_tolerance():
    results = [eh.diagnose(**lending(400, seed), tolerance=0) for seed in range(10)]
    assert sum(bool(result.to_dict()["findings"]) for result in results) <= 1


def test_every_check_prints_tabulates_and_serialises_on_its_own(planted):
    for source in ("measurement", "emergent"):
        assert len(planted[source].checks) == 13
        for check in planted[source].checks.values():
            assert check.title in str(check)
            assert isinstance(check.table(), pl.DataFrame)
            assert json.loads(json.dumps(check.to_dict(), allow_nan=False))["kind"] == check.kind


def test_a_source_that_cannot_be_checked_says_what_it_needs():
    result = eh.diagnose(
        lending(500)["data"]["group", "approved"], groups="group", decision="approved"
    )
    sources = result.to_dict()["sources"]
    assert [s["source"] for s in sources] == list(SOURCES)
    assert [s["stage"] for s in sources] == ["data"] * 3 + ["model"] * 2 + ["deployment"] * 2
    assert {s["status"] for s in sources} == {"not checked"}
    assert all("--" in s["needs"] and s["mitigation"] for s in sources)
    assert "7 could not be checked" in result.headline


def test_a_check_that_cannot_run_stops_no_other_and_is_no_pass():
    rows = {"sex": ["f"] * 3 + ["m"] * 60, "age": [30, 40, 50] * 21, "y": [0, 1, 1] * 21}
    result = eh.diagnose(rows, groups="sex", label="y")
    assert result.table()["status"][2] == "unsettled"
    assert any("proxies was left out" in note for note in result.notes)
    assert "label_gaps" in result.checks


def test_constant_empty_and_dated_columns_do_no_harm():
    rows = lending(300)["data"].with_columns(
        same=1,
        empty=pl.lit(None, pl.Float64),
        day=pl.datetime(2025, 1, 1) + pl.duration(days=pl.int_range(300)),
    )
    result = eh.diagnose(rows, groups="group", label="repaid", decision="approved")
    assert {"proxies", "gap_breakdown", "slices", "consistency"} <= result.checks.keys()
    assert result.found == []


def test_a_model_and_a_graph_add_the_causal_tests_and_people_are_listed_only_when_asked():
    rows = causal_world(600).with_columns(
        hired=pl.col("pay") > 1, name=pl.format("person-{}", pl.int_range(600))
    )
    options = {"groups": "sex", "decision": "hired", "id": "name", "graph": GRAPH}
    options["model"] = lambda X: X["pay"] > 1
    result = eh.diagnose(rows, **options)
    assert (result["flip_test"].verdict, result["counterfactual"].verdict) == ("pass", "fail")
    assert "counterfactual test" in result.headline
    assert "person-" not in json.dumps(result.to_dict()) + repr(result.report())
    assert "person-" in repr(eh.diagnose(rows, **options, examples=2).report())


def test_arrays_and_pandas_give_what_column_names_do():
    rows = lending(600, 1, "algorithmic")["data"].drop("granted", "year")
    named = eh.diagnose(rows, groups="group", label="repaid", decision="approved")
    frame = rows.to_pandas()
    given = eh.diagnose(frame, groups="group", label=frame["repaid"], decision=frame["approved"])
    assert given.to_dict()["sources"] == named.to_dict()["sources"]
    assert type(given.table()) is type(frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": None}, "--group COL"),
        ({"label": "repiad"}, 'Did you mean "repaid"'),
        ({"features": ["wage"]}, 'no column "wage"'),
        ({"graph": GRAPH}, "--graph needs --model"),
        ({"tolerence": 0.1}, 'Did you mean "tolerance"'),
        ({"proxy_limit": 2}, "--proxy-limit must be"),
        ({"examples": -1}, "examples must be"),
        ({"population": {"x": 1}}, "names none of the data's groups"),
        ({"train": {"race": ["a"]}}, "In the training set"),
        ({"weight": "debt"}, "numbers of 0 or more"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(eh.InputError, match=message):
        eh.diagnose(**lending(100) | options)


def test_the_page_follows_the_pipeline_and_keeps_text_as_text(open_page):
    name = "<img src=x onerror=alert(1)>"
    options = lending(1500, 0, "proxy")
    options["data"] = options["data"].rename({"district": name})
    page = open_page(eh.diagnose(**options), width=390)
    titles = page.locator("h2").all_inner_texts()
    assert [title.split()[1] for title in titles[:7]] == list(SOURCES)
    assert name in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_gap_in_rare_decisions_is_the_models_own_if_the_labels_have_none():
    random, woman = np.random.default_rng(0), np.arange(20_000) % 2 == 0
    y, decision = random.random((2, 20_000)) < [np.full(20_000, 0.02), 0.045 - 0.035 * woman]
    assert eh.diagnose(groups=woman, label=y, decision=decision).found == ["algorithmic"]
