import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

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


@pytest.mark.parametrize(
    ("rows", "order", "cause"),
    [(1, "rank", "hold one row"), (1, "score", "hold one row"), (5, "rank", "start after rank 1")],
)
def test_lists_split_by_a_time_for_each_row_or_page_are_refused(rows, order, cause):
    log = LOG.with_columns(at=ROW // rows)
    with pytest.raises(eh.InputError, match=cause):
        eh.audit_ranking(log, user="user", time="at", groups="g", **{order: "r"})


def test_a_single_slot_can_be_judged_against_a_target():
    log = LOG.with_columns(q=ROW, r=1)
    assert eh.audit_ranking(log, query="q", target={"true": 0.6}, **OPTIONS).verdict == "fail"


def test_rank_0_for_not_shown_is_refused_and_merged_lists_from_0_are_not():
    with pytest.raises(eh.InputError, match="not shown"):
        eh.audit_ranking(LOG.with_columns(r=pl.col("r") * (ROW % 10 < 5)), query="q", **OPTIONS)
    assert eh.audit_ranking(LOG.with_columns(r=ROW % 10), user="user", **OPTIONS).notes


def test_scores_by_user_alone_are_said_to_be_one_list():
    assert "one list" in eh.audit_ranking(LOG, user="user", score="r", groups="g").notes[0]


def test_the_top_is_not_judged_in_a_log_that_holds_nothing_else():
    with pytest.raises(eh.InputError, match="Every row is in the top 10"):
        eh.audit_ranking(LOG, query="q", criterion="top", **OPTIONS)


def test_a_tie_across_the_edge_of_the_top_shares_the_places_that_are_left():
    log = LOG.with_columns(s=(ROW % 10 == 0) * 1, g=ROW % 10 < 4, fit=ROW % 7, all=1)
    columns = {"query": "q", "score": "s", "top": 4}
    groups = eh.audit_ranking(log, groups="g", **columns).to_dict()["groups"]
    assert [group["top_share"] for group in groups] == pytest.approx([0.5, 0.5])
    table = eh.audit_ranking(log, user_groups="all", relevance="fit", **columns).table()
    expected = ndcg_score(*(log[name].to_numpy().reshape(-1, 10) for name in ("fit", "s")), k=4)
    assert table.filter(rate="ndcg")["value"][0] == pytest.approx(expected)


def test_tied_items_keep_their_variety():
    log = LOG.with_columns(s=1, topic=ROW % 2)
    users = eh.audit_ranking(
        log.filter(ROW % 30 < 20), user="user", time="q", score="s", topic="topic", top=4
    ).users()
    assert users["first"].to_list() == pytest.approx([5 / 9] * 10)
