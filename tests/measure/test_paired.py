import numpy as np
import pytest
from scipy import stats

from evenhand.audits.contrasts import Contrasts, Figure, Standard
from evenhand.measure import paired
from evenhand.measure.counts import Grouping
from evenhand.measure.criteria import Limits
from evenhand.measure.rates import Higher

MEAN = Figure("mean", "mean", Higher.BETTER, kind="stereotype", sentence="{first} {x} {second} {y}")


def compare(found):
    count = found.estimates.value.shape[1]
    groups = Grouping(("g",), tuple((f"g{i}",) for i in range(count)), np.arange(count))
    return Contrasts.of("", groups, {MEAN: found}, Standard(Limits.given(), 1, "units")).comparison


def means(table):
    return paired.ratio(table, np.ones_like(table))


@pytest.mark.parametrize("sign", [1, -1])
def test_two_groups_get_the_paired_t_interval_and_fiellers(sign):
    random = np.random.default_rng(0)
    shared = random.normal(size=30)
    a, b = 9 + shared, 7 + sign * shared + random.normal(0, 0.3, 30)
    difference, ratio = compare(means(np.column_stack([a, b]))).pairs([0], [1])
    assert difference[1:, 0, 0] == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    for end in ratio[1:, 0, 0]:  # Fieller's limits are where this test is just significant
        assert stats.ttest_1samp(a - end * b, 0).pvalue == pytest.approx(0.05)


def test_a_rates_precision_matches_cluster_robust_regression():
    from statsmodels.api import OLS

    random = np.random.default_rng(1)
    rows = random.integers(5, 40, 200)
    hits = random.binomial(rows, random.beta(2, 5, 200))
    y = np.concatenate([np.arange(n) < k for k, n in zip(hits, rows, strict=True)]) * 1.0
    clusters = {"groups": np.arange(200).repeat(rows)}
    fit = OLS(y, np.ones(len(y))).fit(cov_type="cluster", cov_kwds=clusters)
    found = paired.rate(hits[:, None] * 1.0, rows[:, None] * 1.0).intervals(0.95)[0]
    assert found[1:] == pytest.approx(fit.conf_int()[0], abs=0.002)


@pytest.mark.parametrize("groups", [2, 20])
def test_the_largest_gap_is_covered_when_groups_compete_for_one_total(groups):
    random = np.random.default_rng(2)
    weights = np.linspace(2, 3, groups)
    truth = np.ptp(weights / weights.sum())
    gaps = [compare(means(random.dirichlet(weights, 40))).gap(MEAN) for _ in range(300)]
    assert np.mean([gap.difference.low <= truth <= gap.difference.high for gap in gaps]) >= 0.93


def test_the_best_matched_pair_leads_though_another_is_further_apart():
    random = np.random.default_rng(3)
    shared = random.normal(10, 1, 20)
    noisy = 9.5 + 3 * stats.zscore(random.normal(size=20))
    table = np.column_stack([shared + 0.2, shared + random.normal(0, 0.01, 20), noisy])
    assert compare(means(table)).gap(MEAN).lead == (0, 1)


def test_too_few_units_settle_nothing_and_rounding_is_no_difference():
    assert compare(means(np.array([[1.0, 9.0]] * 4))).gap(MEAN).verdict == "inconclusive"
    assert not compare(means(np.array([[0.1 + 0.2, 0.3]] * 50))).gap(MEAN).real
