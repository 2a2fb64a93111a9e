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
