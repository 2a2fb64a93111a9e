"""Data on which a careless audit would pass, or fail for nothing."""

import numpy as np
import pytest
from samples import criterion
from sklearn.metrics import accuracy_score, recall_score

import evenhand as eh

RANDOM = np.random.default_rng(0)
SECOND = np.arange(20_000) % 2


@pytest.mark.parametrize("weight", [None, RANDOM.uniform(1, 3, 20_000)])
@pytest.mark.parametrize(("off", "verdict"), [(0.15, "fail"), (0, "pass")])
def test_scores_that_are_off_in_opposite_ways_are_not_alike_in_calibration(off, verdict, weight):
    random = np.random.default_rng(1)
    score = random.uniform(0.2, 0.8, 20_000)
    y = random.random(20_000) < score + off * (2 * SECOND - 1)
    found = criterion(
        eh.audit(groups=SECOND, label=y, score=score, weight=weight), "calibration_parity"
    )
    assert found["verdict"] == verdict
    bias = [
        np.average(
            (y - score)[g == SECOND], weights=None if weight is None else weight[g == SECOND]
        )
        for g in (0, 1)
    ]
    assert found["evidence"]["calibration_bias"]["gap"]["value"] == pytest.approx(np.ptp(bias))


def test_one_outlier_does_not_widen_the_default_limit_much():
    pay = RANDOM.normal(25_000, 13_000, 20_000)
    pay[0] = 1e8
    result = eh.audit(groups=SECOND, label=pay, decision=pay + 4000 * SECOND, task="regression")
    assert criterion(result, "signed_error_parity")["verdict"] == "fail"


def test_a_few_people_who_look_alike_settle_nothing():
    few = {"groups": list("aaabbb"), "label": [1, 0, 1] * 2, "decision": [1, 0, 1] * 2}
    assert eh.audit(**few, metric=accuracy_score).verdict == "inconclusive"
    assert eh.audit(groups=["a", "b"], value=[3, 3]).verdict == "inconclusive"


def test_a_metric_is_undefined_where_it_is_0_over_0():
    y = SECOND[:400] * (np.arange(400) % 4 == 1)
    result = eh.audit(groups=SECOND[:400], label=y, decision=y, metric=recall_score)
    assert result.table()["value"].to_list() == [None, 1]


def test_a_metric_leaves_out_text_blanks_and_misses_no_group():
    groups = np.array(["a", "b", "c"] * 400)
    label = np.where((groups == "b") & (np.arange(1200) % 2 == 0), "NA", "yes")
    options = {"groups": groups, "label": label, "metric": accuracy_score}
    assert eh.audit(**options, decision=["yes"] * 1200).verdict == "pass"
    assert (
        eh.audit(**options, decision=np.where(groups == "c", "", "yes")).verdict == "inconclusive"
    )


def test_a_class_that_is_never_predicted_is_still_a_class():
    result = eh.audit(groups=list("ab") * 3, label=list("xyzxyz"), decision=list("xyyxyx"))
    assert "tpr[z]" in set(result.table()["rate"])
