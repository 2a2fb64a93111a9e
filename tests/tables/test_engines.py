"""One suite for every engine. Each must give the counts that a Polars frame gives."""

import duckdb
import narwhals as nw
import numpy as np
import polars as pl
import pytest
from samples import people

import evenhand as eh
from evenhand.tables import table

BASE = people(3000, ["a", "A ", "NA", "b"])
ROWS = BASE.with_columns(
    g=pl.when(pl.col("id") % 50 > 0).then("g"),
    y=pl.when(pl.col("id") % 31 > 0).then("y").cast(pl.Boolean),
    score=pl.when(pl.col("id") % 41 == 0)
    .then(np.nan)
    .when(pl.col("id") % 43 > 0)
    .then(pl.col("score").round(2)),
    age=pl.when(pl.col("id") % 37 > 0).then(pl.col("id") % 70).otherwise(np.nan),
    n=pl.col("id") % 4,
    text=pl.col("score").round(3).cast(pl.String).str.replace(".", ",", literal=True),
).rename({"sex": "legal.sex"})

AUDITS = {
    "decisions": {"groups": ["g", "legal.sex"], "label": "y", "decision": "pred"},
    "scores": {"groups": "g", "label": "y", "score": "score", "threshold": 0.5, "weight": "w"},
    "bands": {"groups": "age", "bins": [25, 45], "score": "text", "label": "y", "count": "n"},
    "amounts": {"groups": "g", "label": "w", "decision": "score", "task": "regression"},
}


@pytest.fixture(params=["lazy", "pandas", "arrow", "duckdb", "parquet", "csv", "spark"])
def on_engine(request, tmp_path):
    def convert(rows):
        path = tmp_path / f"rows.{request.param}"
        if request.param == "csv":
            rows.write_csv(path)
            return path
        rows.write_parquet(path)
        return {
            "lazy": rows.lazy,
            "pandas": rows.to_pandas,
            "arrow": rows.to_arrow,
            "duckdb": lambda: duckdb.read_parquet(str(path)),
            "parquet": lambda: path,
            "spark": lambda: (
                request.getfixturevalue("spark").read.parquet(str(path)).repartition(2)
            ),
        }[request.param]()

    convert.engine = request.param
    return convert


def assert_same(result, expected):
    ours, theirs = result.to_dict(), expected.to_dict()
    assert (ours["rows"], ours["notes"], ours["findings"]) == (
        theirs["rows"],
        theirs["notes"],
        theirs["findings"],
    )
    for a, b in zip(ours["groups"], theirs["groups"], strict=True):
        assert (a["group"], a["n"], a.get("counts")) == (b["group"], b["n"], b.get("counts"))
        for name, figure in a["rates"].items():
            assert figure == pytest.approx(b["rates"][name], rel=1e-9)


@pytest.mark.parametrize("kind", AUDITS)
def test_every_engine_gives_the_same_result(on_engine, kind):
    assert_same(eh.audit(on_engine(ROWS), **AUDITS[kind]), eh.audit(ROWS, **AUDITS[kind]))


def test_only_counts_leave_an_engine_that_holds_many_rows(on_engine, monkeypatch):
    rows = pl.concat([ROWS.select("g", "y", "score", "w")] * 40)
    expected = eh.audit(rows, **AUDITS["scores"])
    collect, sizes = table.collect, []
    monkeypatch.setattr(
        table, "collect", lambda q: (found := collect(q), sizes.append(len(found)))[0]
    )
    data = on_engine(rows)
    result = eh.audit(data, **AUDITS["scores"])
    assert_same(result, expected)
    assert max(sizes) <= 1500
    if on_engine.engine not in ("csv", "parquet"):
        assert nw.from_native(result.table()).implementation == nw.from_native(data).implementation


def test_every_engine_refuses_a_negative_weight(on_engine):
    with pytest.raises(eh.InputError, match="negative in 1 row"):
        eh.audit(on_engine(ROWS.with_columns(w=pl.col("id") - 1)), **AUDITS["scores"])


def test_spark_really_has_two_executors(spark):
    spark.range(100).repartition(4).count()
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3  # and the driver
