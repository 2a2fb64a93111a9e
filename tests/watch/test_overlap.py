"""Files that overlap, as exports of the last few days do."""

import numpy as np
import polars as pl
import pytest
from samples import COLUMNS, by_group, people

import evenhand as eh

ODDS = COLUMNS | {"criterion": "equalized_odds", "tolerance": 0.05}
ROWS = people(1200).select("id", "g", "y", "pred")
IDS = {
    "from 0": pl.col("id"),
    "in order": (pl.col("id") * 3 + 500).alias("applicant"),
    "named": (pl.col("id") * 7919 % 10_007 + 2).alias("ApplicantID"),
    "codes": pl.format("A-{}", "id").alias("case"),
}


def assert_counted_once(status, rows):
    whole = by_group(eh.audit(rows, **COLUMNS))
    for name, entry in by_group(status).items():
        assert entry["n"] == whole[name]["n"]
        assert entry["rates"]["tpr"] == pytest.approx(whole[name]["rates"]["tpr"])


@pytest.mark.parametrize("id", IDS.values(), ids=IDS)
def test_a_rolling_export_counts_each_decision_and_each_late_label_once(id, tmp_path):
    rows, monitor = ROWS.select(id, "g", "y", "pred"), eh.Monitor(**ODDS)
    for start, end, labelled in (
        (0, 600, 300),
        (200, 800, 500),
        (200, 900, 700),
        (400, 1200, 1200),
    ):
        known = rows.with_columns(y=pl.when(pl.int_range(1200) < labelled).then("y"))
        known[start:end].write_csv(tmp_path / "export.csv")
        status = monitor.update(tmp_path / "export.csv")
    assert "not counted again: 500 rows" in status.notes[-1]
    assert_counted_once(status, rows)
    assert_counted_once(monitor.update(rows[100:].reverse()), rows)
    assert monitor.update(rows[100:], batch_id="appeals").people == 2300


def test_numbered_rows_count_once_in_any_order_beside_a_nearly_distinct_score():
    rows, monitor = people(3000).with_columns(pl.col("score").round(5)), eh.Monitor(**ODDS)
    for seed in range(8):
        status = monitor.update(rows.sample(fraction=1, shuffle=True, seed=seed))
    assert_counted_once(status, rows)


def test_an_export_that_starts_in_the_middle_of_a_day_counts_once():
    rows = ROWS.with_columns(pl.col("id") + 900, day=pl.col("id") // 100)
    monitor = eh.Monitor(**ODDS)
    monitor.update(rows[:650], time="day")
    assert_counted_once(monitor.update(rows[250:], time="day"), rows)


def test_row_numbers_and_people_who_return_are_not_taken_for_repeats():
    monitor = eh.Monitor(**ODDS)
    for seed in range(5):
        monitor.update(people(200, seed=seed).select(ROWS.columns))
    for month in ("May", "June"):
        status = monitor.update(
            ROWS.with_columns(pl.col("id") + 900, month=pl.lit(month))[len(month) :]
        )
    assert status.people == 1000 + 1197 + 1196


def test_a_named_id_holds_while_other_columns_change_and_in_small_batches():
    monitor = eh.Monitor(**ODDS)
    for start in range(0, 50, 10):
        status = monitor.update(ROWS[start : start + 20].with_columns(exported=start), id="ID")
    assert_counted_once(status, ROWS[:60])
    with pytest.raises(eh.InputError, match='"7" is in more than one row'):
        monitor.update(ROWS[np.array([6, 7, 7])], id="id")


def test_customers_who_are_decided_again_each_week_count_each_week():
    monitor = eh.Monitor(**ODDS)
    weeks = [
        ROWS.with_columns(pl.col("id") + 900, pl.col("pred").shuffle(week)) for week in range(6)
    ]
    for week in weeks:
        status = monitor.update(week)
    assert_counted_once(status, pl.concat(weeks))


def test_a_few_corrected_decisions_do_not_hide_an_overlap():
    rows, monitor = people(1200).with_columns(pl.col("id") + 900), eh.Monitor(**ODDS)
    monitor.update(rows[:800])
    corrected = pl.when(pl.col("id") % 100 == 0).then(1 - pl.col("pred")).otherwise("pred")
    assert monitor.update(rows[200:].with_columns(pred=corrected)).people == 1200


def test_numbered_files_that_nearly_agree_by_chance_all_count():
    monitor, rows = eh.Monitor(**ODDS), ROWS[:200].with_columns(pl.col("g").sort())
    for day in range(3):
        status = monitor.update(rows.with_columns(pred=(pl.col("id") % 50 == day).cast(int)))
    assert status.people == 600


def test_a_small_batch_with_ids_counts_once():
    monitor = eh.Monitor(**ODDS)
    assert [monitor.update(ROWS[:20]).people for _ in range(2)] == [20, 20]
