import json
from pathlib import Path

import polars as pl
import pytest
from samples import COLUMNS, counts, people, rate

import evenhand as eh

FIXTURE = Path(__file__).parents[1] / "fixtures" / "counts-1.json"


def test_sites_can_be_counted_apart_and_audited_together(cli):
    rows = people(600).with_columns(
        g=pl.when(pl.col("id") < 100).then(pl.col("g").str.to_uppercase()).otherwise("g")
    )
    options = [
        "--group",
        "g",
        "--group",
        "sex",
        "--label",
        "y",
        "--score",
        "score",
        "--threshold",
        0.5,
    ]
    for name, part in {"north": rows[:100], "south": rows[100:], "all": rows}.items():
        part.write_csv(f"{name}.csv")
        cli("count", f"{name}.csv", *options, "-o", f"{name}.json")
    assert cli.json("audit", "north.json", "south.json") == cli.json("audit", "all.csv", *options)
    assert list(counts(cli.json("audit", "all.json", "--group", "sex"))) == ["F", "M"]
    assert "cannot now become 0.6" in cli("audit", "all.json", "--threshold", 0.6, status=2).stderr


def test_score_levels_from_different_partitions_line_up():
    rows, options = people(230_000), {"groups": "g", "label": "y", "score": "score"}
    parts = sum(
        eh.count(part, **options)
        for part in (rows[:120_000], rows[120_000:229_000], rows[229_000:])
    )
    assert rate(eh.audit(parts), "auc") == pytest.approx(
        rate(eh.audit(rows, **options), "auc"), abs=1e-12
    )
    assert len(parts.rows) < len(rows) / 10


def test_counts_made_with_different_options_do_not_add():
    with pytest.raises(eh.InputError, match="weight is None in one and w in the other"):
        eh.count(people(), **COLUMNS) + eh.count(people(), **COLUMNS, weight="w")


def test_format_1_opens():
    result = eh.audit(eh.Counts.load(FIXTURE))
    assert counts(result) == {
        "under 40": {"tp": 1, "fp": 2, "fn": 0, "tn": 0},
        "40 and over": {"tp": 0, "fp": 0, "fn": 3, "tn": 4},
    }
    assert rate(result, "accuracy") == pytest.approx({"under 40": 0.2, "40 and over": 16 / 25})


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 2}, "Upgrade Evenhand"), ({"label": ["1"]}, "damaged"), ({"sums": {}}, "damaged")],
)
def test_a_newer_or_damaged_file_is_refused(change, cause, tmp_path):
    path = tmp_path / "counts.json"
    path.write_text(json.dumps(json.loads(FIXTURE.read_text()) | change))
    with pytest.raises(eh.InputError, match=cause):
        eh.audit(path)
