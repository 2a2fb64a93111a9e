import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families
from samples import COLUMNS, by_group, people, rate
from scipy.stats import binom

import evenhand as eh
from benchmarks.experiments import monitoring
from evenhand.measure import sequential
from evenhand.tables import dates

PARITY = {"groups": "g", "decision": "pred", "criterion": "demographic_parity", "tolerance": 0.05}
ODDS = COLUMNS | {"criterion": "equalized_odds", "tolerance": 0.05}
POLICY = 'groups = ["g"]\ndecision = "pred"\n[require.demographic_parity]\ntolerance = 0.05\n'
FIXTURE = Path(__file__).parents[1] / "fixtures" / "monitor-1.sql"


def log(days, unfair_from=999):
    batches = (
        people(400, seed=day, shift=day >= unfair_from).with_columns(
            date=date(2026, 1, 1) + timedelta(day)
        )
        for day in range(days)
    )
    return pl.concat(batches)


@pytest.mark.parametrize(("factor", "room"), [(1, 0.05), (1, 0), (0.8, 0)])
@pytest.mark.parametrize("guess", [0.02, 0.5, 0.97])
def test_no_bet_can_expect_to_gain_while_the_limit_holds(factor, room, guess):
    n, m = 12, 5
    outcomes = [(x, y) for x in range(n + 1) for y in range(m + 1)]
    gains = np.exp(
        [
            sequential.pair_gains(np.array(o), np.array([n, m]), np.full(2, guess), factor, room)[
                :, 0, 1
            ]
            for o in outcomes
        ]
    )
    x, y = np.array(outcomes).T
    for low in np.linspace(0, 1, 41):
        chance = binom.pmf(x, n, min((low + room) / factor, 1)) * binom.pmf(y, m, low)
        assert (chance @ gains <= 1 + 1e-9).all()
    assert sum(map(sequential.stake, range(100_000))) == pytest.approx(1, abs=1e-3)


def test_a_model_at_the_limit_seldom_alarms_and_a_jump_is_caught_within_a_week():
    assert monitoring.false_alarms(lambda day: [0.525, 0.475, 0.525, 0.475], years=20) <= 0.05
    assert 1 <= monitoring.delay([0.5] * 4, [0.6, 0.4, 0.5, 0.5], years=9) <= 7


def test_a_log_is_replayed_to_the_day_of_the_alarm_which_stands_until_acknowledged(cli):
    log(20, unfair_from=14).with_columns(
        pl.col("date").dt.to_string("%d/%m/%Y")
    ).reverse().write_csv("log.csv")
    Path("policy.toml").write_text(POLICY)
    words = "monitor", "--policy", "policy.toml", "--state", "state.db"
    result = cli.json(
        *words, "log.csv", "--time", "date", "--prometheus", "m.prom", "--html", "m.html", status=1
    )
    (alarm,) = result["alarms"]
    assert alarm["when"] in ("2026-01-15", "2026-01-16")
    assert (alarm["higher"], alarm["lower"], result["batches"], result["people"]) == (
        {"g": "a"},
        {"g": "c"},
        20,
        8000,
    )
    gauges = {f.name: f.samples for f in text_string_to_metric_families(Path("m.prom").read_text())}
    assert gauges["evenhand_alarm"][0].value == 1
    assert {s.labels["group"]: s.value for s in gauges["evenhand_rate"]} == rate(
        result, "selection_rate"
    )
    assert "Alarm" in cli(*words, status=1).stdout
    assert cli.json(*words, "--acknowledge")["people"] == 8000


def test_the_timeline_page_is_clean(open_page):
    monitor = eh.Monitor(
        groups="g", label="y", score="score", threshold=0.5, criterion="equalized_odds"
    )
    page = open_page(monitor.update(log(12, 8), time="date"))
    assert page.locator("figure svg").count() == 5


@pytest.mark.parametrize("rows", [people(300), people(3000), people(300).select("g", "pred")])
def test_a_batch_fed_twice_counts_once(rows):
    monitor = eh.Monitor(**PARITY)
    monitor.update(rows)
    again = monitor.update(rows.to_pandas() if rows.width == 2 else rows.reverse())
    assert again.people == len(rows)
    assert "not counted again" in again.notes[-1]
    assert monitor.update(rows, batch_id="another branch").people == 2 * len(rows)


def test_the_same_rows_count_once_in_another_format_or_beside_a_new_column(tmp_path):
    rows, monitor = people(2000).drop("w", "score"), eh.Monitor(**ODDS)
    rows.drop("y").write_csv(tmp_path / "log.csv")
    monitor.update(tmp_path / "log.csv")
    assert monitor.update(rows.with_columns(closed=pl.lit("May")).to_pandas()).people == 2000


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"time": "date"}, {}),
        ({}, {"time": "date"}),
        ({"time": "date"}, {"time": "date", "every": "week"}),
    ],
)
def test_a_log_cannot_come_again_under_other_periods(first, second):
    monitor = eh.Monitor(**PARITY)
    monitor.update(log(3), **first)
    with pytest.raises(eh.InputError, match="the same way"):
        monitor.update(log(4), **second)
    assert monitor.status().people == 1200


def test_outcomes_cannot_outnumber_decisions():
    monitor = eh.Monitor(**ODDS)
    monitor.update(people(500))
    with pytest.raises(eh.InputError, match="more outcomes than decisions"):
        monitor.update(people(500)[:100], labels_only=True)


def test_a_batch_with_no_positive_decision_is_counted():
    status = eh.Monitor(**ODDS, positive="approved").update(
        people(50).with_columns(pred=pl.lit("denied"))
    )
    assert status.people == 50


def test_different_batches_with_equal_counts_both_count():
    monitor, rows = eh.Monitor(**PARITY), people(100).select("g", "pred")
    monitor.update(rows)
    assert monitor.update(rows.reverse()).people == 200


@pytest.mark.parametrize("timing", [{}, {"time": "date"}])
def test_a_growing_log_whose_labels_are_filled_in_later_counts_everything_once(timing):
    rows, monitor = log(5), eh.Monitor(**ODDS)
    monitor.update(rows[:5].drop("y"), **timing)
    monitor.update(rows[:500].drop("y"), **timing)
    for seen, labelled in ((503, 0), (900, 300), (900, 700), (2000, 2000), (900, 300)):
        status = monitor.update(
            rows[:seen].with_columns(y=pl.when(pl.int_range(seen) < labelled).then("y")), **timing
        )
    whole = by_group(eh.audit(rows, **COLUMNS))
    for name, entry in by_group(status).items():
        assert entry["n"] == whole[name]["n"]
        assert entry["rates"]["tpr"] == pytest.approx(whole[name]["rates"]["tpr"])


def test_late_labels_raise_the_alarm_without_counting_decisions_again():
    rows, monitor = people(4000, shift=1), eh.Monitor(**ODDS)
    assert not monitor.update(rows.drop("y")).alarm
    late = monitor.update(rows.sample(3000, seed=0), labels_only=True)
    assert (late.alarm, late.people) == (True, 4000)


def test_a_new_group_and_drifts_are_reported_and_steady_data_reports_nothing():
    monitor = eh.Monitor(groups="g", score="score", threshold=0.5, criterion="demographic_parity")
    for seed in range(12):
        status = monitor.update(people(500, seed=seed, shift=0))
    assert status.events == []
    for seed in range(20, 24):
        status = monitor.update(people(500, "aaaaabcd", seed, 0).with_columns(pl.col("score") ** 2))
    assert {event["kind"] for event in status.events} == {"new_group", "group_mix", "score_drift"}
    assert not status.alarm


def test_the_state_holds_no_rows_and_refuses_another_policy_or_file(tmp_path):
    path = tmp_path / "state.db"
    eh.Monitor(state=path, **PARITY).update(people(500).with_columns(name=pl.lit("a secret")))
    assert b"secret" not in path.read_bytes()
    with pytest.raises(eh.InputError, match="use a new --state"):
        eh.Monitor(state=path, **PARITY | {"tolerance": 0.2}).status()
    people(50).write_csv(other := tmp_path / "rows.csv")
    with pytest.raises(eh.InputError, match="not a database"):
        eh.Monitor(state=other, **PARITY).update(people(50))
    assert len(pl.read_csv(other)) == 50


def test_format_1_opens_and_still_knows_its_batches(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.executescript(FIXTURE.read_text())
    monitor = eh.Monitor(state=tmp_path / "state.db", **PARITY)
    rows = {
        "id": [f"p{i}" for i in range(200)],
        "g": ["a"] * 100 + ["b"] * 100,
        "pred": [1] * 120 + [0] * 80,
    }
    status = monitor.update(rows)
    assert (status.alarm, status.people, rate(status, "selection_rate")) == (
        True,
        200,
        {"a": 1, "b": 0.2},
    )
    assert monitor.update(people(100)).people == 300


def writer(path, seeds):
    script = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        f"import evenhand as eh; from samples import people; m = eh.Monitor(state={str(path)!r}, "
        f"**{PARITY})\n"
        f"for seed in {list(seeds)}: print(m.update(people(50, seed=seed, shift=0)).people, "
        "flush=True)"
    )
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)


def test_a_kill_at_any_moment_loses_and_doubles_nothing(tmp_path):
    path, done = tmp_path / "state.db", 0
    for pause in (0.001, 0.004, 0.009, 0.016):
        with writer(path, range(400)) as process:
            reported = next(n for n in map(int, process.stdout) if n > done)
            time.sleep(pause)
            process.send_signal(signal.SIGKILL)
        status = eh.Monitor(state=path, **PARITY).status()
        done = status.people
        assert done >= reported
        assert done == 50 * len(status.history())
    expected = pl.concat(people(50, seed=seed, shift=0) for seed in range(done // 50))
    assert rate(status, "selection_rate") == rate(
        eh.audit(expected, groups="g", decision="pred"), "selection_rate"
    )


def test_two_writers_at_once_lose_and_double_nothing(tmp_path):
    path = tmp_path / "state.db"
    with writer(path, range(100)) as first, writer(path, range(149, 49, -1)) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert eh.Monitor(state=path, **PARITY).status().people == 150 * 50


@pytest.mark.parametrize(
    "value",
    [
        *(
            "2026-03-14",
            "2026/3/14",
            "14.03.2026",
            "3/14/26",
            "14 March 2026",
            "Mar 14, 2026",
            "14-Mar-26",
        ),
        *("Saturday, March 14th, 2026", "20260314", "2026-03-14T09:30:00.5Z", "3/14/2026 11:59 PM"),
        *(
            "2026-03-15T01:00:00+05:30",
            46095,
            1773480600,
            1773480600000,
            date(2026, 3, 14),
            datetime(2026, 3, 14, 9),
        ),
    ],
)
def test_ordinary_date_spellings_are_read(value):
    assert dates.periods(pl.Series("when", [value])).to_list() == ["2026-03-14"]


def test_a_date_that_could_be_read_two_ways_asks():
    column = pl.Series("when", ["01/02/2026", "03/02/2026"])
    with pytest.raises(eh.InputError, match="--date-order day-first"):
        dates.periods(column)
    assert dates.periods(column, "month", "day-first").to_list() == ["2026-02"] * 2
    with pytest.raises(eh.InputError, match='"soon", which is not a date'):
        dates.periods(pl.Series("when", ["2026-01-01", "soon"]))


def test_decisions_fed_one_at_a_time_all_count_and_raise_an_alarm():
    rows, monitor = people(400, "ab", shift=2.5).select("g", "pred"), eh.Monitor(**PARITY)
    for row in rows.iter_slices(1):
        status = monitor.update(row)
    assert (status.people, status.alarm) == (400, True)


def test_a_file_for_each_group_raises_an_alarm():
    monitor = eh.Monitor(**PARITY)
    alarms = [monitor.update(part).alarm for part in people(900, "ab", shift=2).partition_by("g")]
    assert alarms == [False, True]


def test_a_batch_without_the_label_says_that_nothing_is_tested():
    status = eh.Monitor(**COLUMNS, criterion="equal_opportunity").update(people().drop("y"))
    assert 'There is no column "y"' in status.notes[0]
    assert "nothing yet to test the true positive rate on" in status.report(False).headline


def test_a_group_that_has_left_is_not_compared_with_one_that_comes_later():
    monitor = eh.Monitor(**PARITY)
    monitor.update({"g": list("abc") * 500, "pred": [1, 0] * 750})
    assert not monitor.update({"g": list("abd") * 500, "pred": [1, 0, 0, 0] * 375}).alarm


def test_tables_of_counts_that_match_by_chance_still_count(tmp_path):
    in_memory, by_file = (eh.Monitor(**PARITY, count="n") for _ in range(2))
    for day in range(6):
        table = pl.DataFrame({"g": list("aabb"), "pred": [1, 0] * 2, "n": [day % 2, 49, 1, 49]})
        table.write_csv(path := tmp_path / f"day{day}.csv")
        people = [m.update(data).people for m, data in [(in_memory, table), (by_file, path)] * 2]
    assert people == [597] * 4
    assert by_file.update(tmp_path / "day0.csv").people == 597
