import numpy as np
import polars as pl
import pytest

import evenhand as eh

ROW = np.arange(300)
LOG = pl.DataFrame(
    {"q": (ROW // 10).astype(str), "user": ROW // 30, "r": ROW % 10 + 1, "g": ROW % 3 == 0}
)
OPTIONS = {"rank": "r", "groups": "g"}


def test_lists_that_were_merged_by_mistake_get_a_note():
    assert "repeats within lists" in eh.audit_ranking(LOG, user="user", **OPTIONS).notes[0]
    assert not any("repeats" in note for note in eh.audit_ranking(LOG, query="q", **OPTIONS).notes)


@pytest.mark.parametrize(
    ("column", "value", "cause"), [("r", 0, "most at 1"), ("q", "", "is blank")]
)
def test_one_stray_rank_or_an_empty_query_is_refused(column, value, cause):
    odd = LOG.with_columns(LOG[column].clone().scatter(0, value))
    with pytest.raises(eh.InputError, match=cause):
        eh.audit_ranking(odd, query="q", **OPTIONS)


def test_scores_given_as_ranks_are_refused_even_if_one_is_zero():
    with pytest.raises(eh.InputError, match="give it as --score"):
        eh.audit_ranking(LOG.with_columns(r=ROW / 300), query="q", **OPTIONS)


def test_a_tolerance_in_points_is_refused():
    with pytest.raises(eh.InputError, match=r"give 0\.05"):
        eh.audit_ranking(LOG, query="q", tolerance=5, **OPTIONS)


def test_the_order_of_day_and_month_decides_whether_variety_narrows():
    visit = ROW // 10 % 3
    days = np.array(["03/01/2025", "02/02/2025", "01/03/2025"])[visit]
    log = LOG.with_columns(day=days, topic=ROW % 10 * (visit < 2))
    columns = {"user": "user", "time": "day", "rank": "r", "topic": "topic"}
    assert eh.audit_ranking(log, date_order="day-first", **columns).verdict == "fail"
    assert eh.audit_ranking(log, date_order="month-first", **columns).verdict != "fail"
