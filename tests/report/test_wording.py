"""Reports say what a reader who is new to them would otherwise get wrong."""

import numpy as np
import polars as pl
import pytest
from samples import COLUMNS, by_group, from_cells, people

import evenhand as eh
from evenhand import probes
from evenhand.mitigate import Reweighing

ROWS = people(4000, "ab", shift=1)


def said(result):
    return " ".join(str(result).split())


def test_a_verdict_gives_the_pair_of_the_finding_and_not_that_of_two_tiny_groups():
    large = {"A": {(1, 1): 600, (0, 0): 400}, "B": {(1, 1): 300, (0, 0): 700}}
    rows = from_cells(large | {"C": {(1, 1): 2}, "D": {(0, 0): 1}})
    report = eh.audit(rows, groups="g", decision="pred").report()
    cell = next(s for s in report.sections if s.title == "Verdicts").blocks[0].rows[0][1]
    assert (cell.text, cell.detail) == ("30.0", "A against B")


def test_a_page_for_a_lay_reader_has_its_title_and_plain_words():
    words = {"positive_means": "reoffended", "negative_means": "did not reoffend"}
    result = eh.audit(ROWS, **COLUMNS, **words, title="Bail", punitive=True, criterion="fpr_parity")
    assert result.report().title == "Bail"
    assert result.headline.endswith("The false positive rate is higher for a than for b.")
    page = result.to_html()
    assert "larger share of those who did not reoffend were flagged" in page
    assert "Are people who reoffended flagged at the same rate?" in page
    assert not any(word in page for word in ("Selection rate", "y = 1", "selected at"))


def test_who_is_worse_off_comes_with_its_assumption():
    assert "b (allocation, if being selected helps)" in said(eh.audit(ROWS, **COLUMNS))


def test_a_refusal_to_answer_is_noted_and_can_be_left_out():
    rows = ROWS.with_columns(pl.col("g").replace("b", "Prefer not to say"))
    assert "--unknown" in eh.audit(rows, **COLUMNS).notes[0]
    assert set(by_group(eh.audit(rows, **COLUMNS, unknown="prefer not to say"))) == {"a", None}


def test_a_fix_is_judged_on_new_rows_as_an_audit_would_judge_it():
    X, y = ROWS["g", "score"], ROWS["y"]
    model = Reweighing(groups="g", tolerance=0.2).fit(X[:2000], y[:2000])
    verdicts = []
    for rows in (40, 2000):
        new, outcomes = X[-rows:], y[-rows:]
        limits = {"criterion": "demographic_parity", "tolerance": 0.2}
        gate = eh.check(groups=new["g"], decision=model.predict(new), **limits)
        verdicts.append(model.check(new, outcomes).verdict)
        assert verdicts[-1] is gate.verdict
    assert verdicts[0] == "inconclusive"


def test_a_rule_that_levels_down_by_lottery_says_so_in_its_headline():
    rows = people(3000, "abcd", shift=0.6)
    found = eh.thresholds(rows, groups="g", label="y", score="score", id="id", threshold=0.5)
    assert "of people to a lottery" in found.headline
    assert "--no-lottery" in found.headline


def test_a_diagnosis_speaks_of_each_attribute_that_fails():
    rows = ROWS.with_columns(y=pl.col("y") * ((pl.col("sex") == "M") | (pl.col("id") % 2 == 0)))
    found = eh.diagnose(rows["g", "sex", "y"], groups=["g", "sex"], label="y")
    assert all(f"the {name} group" in found.table()["evidence"][0] for name in "aF")


def test_a_group_that_the_population_lacks_is_never_a_pass(tmp_path):
    headless = tmp_path / "population.csv"
    headless.write_text("a,51\nb,49\n")
    for population in ({"a": 51}, headless):
        assert eh.representation(ROWS, groups="g", population=population).verdict == "inconclusive"


def test_comparing_only_methods_that_cannot_run_is_an_error():
    with pytest.raises(eh.InputError, match="None of the methods"):
        eh.compare(
            ROWS["g", "y", "score", "w"], groups="g", label="y", weight="w", methods=["massaging"]
        )


def test_a_stray_cell_in_a_column_of_numbers_is_named(tmp_path):
    path, income = tmp_path / "rows.csv", ["#DIV/0!", *map(str, np.arange(3999) % 400)]
    ROWS["g", "y"].with_columns(income=pl.Series(income)).write_csv(path)
    assert "#DIV/0!" in " ".join(eh.missing_values(path, groups="g").notes)


def test_characters_that_cannot_be_seen_make_no_new_group():
    names = ["White", "White\u200b", "\ufeffWhite", "Black"]
    assert len(by_group(eh.audit(groups=names, decision=[1, 0, 1, 0]))) == 2


def test_a_period_may_be_written_with_the_year_last():
    rows = ROWS.with_columns(
        day=pl.Series(["31/12/2025", "15/01/2026", "20/02/2026", "20/02/2026"] * 1000)
    )
    assert "2025-12-31 to 2026-01-15" in said(eh.drift(rows, **COLUMNS, period="day"))


def test_mistyped_counts_are_said_to_be_missing(tmp_path):
    with pytest.raises(eh.InputError, match=r"typo\.json"):
        eh.audit(tmp_path / "typo.json")


def test_a_file_of_pairs_needs_no_header(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("she,he\nher,his\n")
    vectors = {"she": [1, 0], "he": [0, 1], "her": [1, 0.1], "his": [0.1, 1], "nurse": [3, 1]}
    found = probes.word_associations(vectors, occupations=["nurse"], pairs=path)
    assert found.to_dict()["leanings"][0]["group"] == {"pair": "she"}


def test_an_alarm_gives_its_figures_and_the_limit():
    monitor = eh.Monitor(
        groups="g", decision="pred", criterion="demographic_parity", tolerance=0.05
    )
    text = said(monitor.update(ROWS))
    assert "% against " in text
    assert "at most 5 points" in text
