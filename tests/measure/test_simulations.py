"""The statistical claims, checked on data whose truth is known."""

import numpy as np
import pytest
from samples import criterion

import evenhand as eh
from benchmarks.experiments import verdicts


@pytest.mark.parametrize("shape", verdicts.SHAPES)
def test_the_gap_interval_covers_the_true_gap(shape):
    assert verdicts.coverage(verdicts.SHAPES[shape], runs=120) >= 0.93


@pytest.mark.parametrize("shape", verdicts.SHAPES)
def test_a_perfectly_fair_model_seldom_fails_anything(shape):
    assert verdicts.false_fails(verdicts.SHAPES[shape], runs=100) <= 0.05


def test_a_real_gap_fails_and_equal_large_groups_pass():
    assert verdicts.power((0.5, 0.35), 1000, "fail", runs=400) >= 0.95
    assert verdicts.power((0.5, 0.5), 20_000, "pass", runs=50) == 1


def test_a_gap_just_over_the_limit_seldom_passes():
    assert verdicts.power((0.5, 0.449), 5000, "pass", runs=300) <= 0.05


@pytest.mark.parametrize("kind", ["scores", "regression", "value"])
def test_fair_scores_and_skewed_amounts_seldom_fail_in_small_groups(kind):
    random = np.random.default_rng(5)
    group = np.repeat(np.arange(8), [8, 10, 15, 20, 40, 80, 200, 600])
    fails = 0
    for _ in range(100):
        score, amount = random.beta(1, 3, len(group)), random.lognormal(0, 1, len(group))
        columns = {
            "scores": {"score": score, "label": random.random(len(group)) < score},
            "regression": {
                "label": amount,
                "decision": amount * random.lognormal(0, 0.5, len(group)),
                "task": "regression",
            },
            "value": {"value": amount},
        }[kind]
        fails += eh.audit(groups=group, **columns).verdict == "fail"
    assert fails <= 5


@pytest.mark.parametrize(("selected", "settles_as"), [((30, 22), "fail"), ((30, 29), "pass")])
def test_the_number_of_people_needed_does_settle_it(selected, settles_as):
    def judged(times):
        n = [round(times * x) for s in selected for x in (s, 60 - s)]
        return criterion(
            eh.audit(groups=list("aabb"), decision=[1, 0, 1, 0], count=n), "demographic_parity"
        )

    times = judged(1)["people_needed"] / 120
    assert judged(1)["verdict"] == judged(times * 0.7)["verdict"] == "inconclusive"
    assert judged(times * 1.1)["verdict"] == settles_as
