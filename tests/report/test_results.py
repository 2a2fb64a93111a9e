"""What the full reports add to the figures."""

import re

from samples import COLUMNS, people

import evenhand as eh

ROWS = people(1500, "ab")


def drawn(result, name=None):
    (rows,) = result.chart(name).to_dict()["datasets"].values()
    return rows


def test_the_checksum_of_the_figures_does_not_depend_on_the_order_of_the_rows():
    pages = (eh.audit(rows, **COLUMNS, weight="w").to_html() for rows in (ROWS, ROWS.reverse()))
    first, second = (re.search("of the figures.*?([0-9a-f]{64})", page, re.S)[1] for page in pages)
    assert first == second


def test_a_rule_without_a_lottery_says_so_in_its_options():
    result = eh.thresholds(ROWS, groups="g", label="y", score="score", lottery=False)
    assert "--no-lottery" in result.to_html()


def test_a_choice_shows_every_path_and_marks_the_one_taken():
    report = eh.choose(concern="selection", share="equal").report()
    rows = next(part for part in report.sections if part.title == "Every path").blocks[0].rows
    assert len(rows) == 10
    assert [row[0] for row in rows if row[2]] == ["--concern selection --share equal"]


def test_the_chart_of_methods_has_its_own_key():
    found = eh.compare(ROWS["g", "y", "score"], groups="g", label="y", methods=[])
    assert "1. No mitigation" in [row.get("key") for row in drawn(found, "frontier")]


def test_the_timeline_marks_the_batch_that_raised_the_alarm():
    monitor = eh.Monitor(
        groups="g", decision="pred", criterion="demographic_parity", tolerance=0.05
    )
    for seed, shift in enumerate([0, 0, 3, 3]):
        status = monitor.update(people(500, "ab", seed, shift))
    assert [row["x"] for row in drawn(status) if row["kind"] == "rule"] == [3]
