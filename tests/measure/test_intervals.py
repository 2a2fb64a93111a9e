import numpy as np
import pytest
from scipy.stats import beta
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from evenhand.measure import gaps
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Contest
from evenhand.measure.pairs import Reach


def proportions(hits, n):
    n = np.array(n, dtype=float, ndmin=2)
    return Estimates(np.array(hits) / n, n, n)


def test_a_rate_has_wilsons_interval():
    hits, n = [0, 1, 45, 349, 8], [8, 8, 100, 1488, 8]
    low, high = proportions(hits, n).interval(0.95)
    assert np.array([low[0], high[0]]) == pytest.approx(
        np.array(proportion_confint(hits, n, method="wilson"))
    )


@pytest.mark.parametrize("tail", [0.025, 1e-3, 1e-6])
def test_the_exact_limit_is_close_to_clopper_pearson_and_never_much_bolder(tail):
    hits, n = np.array([(x, n) for n in (8, 30, 1000) for x in (1, 2, 4, n // 2, n - 1, n)]).T
    estimates = proportions(hits, n)
    low = (estimates.value - estimates.margins(np.array([tail]), exact=True)[0])[0]
    exact = beta.ppf(tail, hits, n - hits + 1)
    assert (low <= exact + 0.004).all()
    assert low[hits >= 15] == pytest.approx(exact[hits >= 15], abs=0.02)


@pytest.mark.parametrize(
    ("hits", "n", "mover"),
    [((45, 76), (100, 100), (0.4609, 0.7495)), ((805, 349), (1795, 1488), (1.7222, 2.1249))],
)
def test_wilson_margins_combine_into_newcombe_and_mover_intervals(hits, n, mover):
    estimates = proportions(hits, n)
    differences, ratios = Reach(estimates.value, *estimates.margins(np.array([0.025]))).all_floors()
    newcombe = confint_proportions_2indep(hits[0], n[0], hits[1], n[1], method="newcomb")
    assert (differences[0, 0, 1], -differences[0, 1, 0]) == pytest.approx(newcombe)
    assert (ratios[0, 0, 1], 1 / ratios[0, 1, 0]) == pytest.approx(mover, abs=1e-4)


@pytest.mark.parametrize("reference", [None, 3])
@pytest.mark.parametrize("seed", range(8))
def test_shortlisting_groups_gives_the_same_gaps_as_comparing_every_pair(
    seed, reference, monkeypatch
):
    random = np.random.default_rng(seed)
    n = np.exp(random.uniform(0, 7, (6, 70))).round() if seed % 2 else np.full((6, 70), 40.0)
    hits = random.binomial(n.astype(int), np.array([[0.002], [0.05], [0.3], [0.5], [0.9], [0.999]]))
    estimates = Estimates(np.where(random.random(n.shape) < 0.03, np.nan, hits / n), n, n)

    def judged():
        limits = np.full(6, 0.05), np.full(6, 0.8)
        contest = Contest.of(
            estimates, np.arange(70) != 9, reference, np.full(6, 0.01), 0.95, limits
        )
        return [gap.verdict for gap in contest.gaps], [
            (*g.difference, *g.ratio) for g in contest.gaps
        ]

    quick = judged()
    monkeypatch.setattr(gaps, "_FEW_GROUPS", 1000)
    slow = judged()
    assert quick[0] == slow[0]
    np.testing.assert_allclose(quick[1], slow[1])
