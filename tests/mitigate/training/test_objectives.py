"""The losses are the published ones, and their gradients are right."""

import numpy as np
import pytest
from applicants import applicants
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from evenhand.measure.confusion import Confusion
from evenhand.mitigate import FairLogisticRegression, FairPrototypes
from evenhand.mitigate.base import Training
from evenhand.mitigate.training import penalties
from evenhand.mitigate.training.constraints import LinearRates, trainable
from evenhand.mitigate.training.linear import Problem
from evenhand.mitigate.training.prototypes import Loss
from evenhand.tables.sample import Grouper, Sample

X, y = applicants(400)
random = np.random.default_rng(0)
MATRIX, CHANCE = X.select("skill", "zone").to_numpy(), expit(X["zone"].to_numpy())
GROUPER, GROUP = Grouper.fit(Sample(X), "group")


def rates(criterion):
    return LinearRates.of(Training(Sample(X), GROUP, GROUPER, y, None), trainable(criterion))


def difference(rows):
    return abs(CHANCE[rows & (GROUP == 0)].mean() - CHANCE[rows & (GROUP == 1)].mean())


@pytest.mark.parametrize(
    "name", ["equalized_odds", "fnr_parity", "accuracy_parity", "fp_share_parity"]
)
def test_linear_rates_are_the_declared_rates(name):
    linear = rates(name)
    counted = Confusion.expected(GROUP, 2, y == 1, CHANCE).rates(trainable(name).measures)
    assert linear.values(linear.selected(CHANCE)) == pytest.approx(counted.value)


@pytest.mark.parametrize(
    ("name", "among"),
    [
        ("demographic_parity", [y >= 0]),
        ("equal_opportunity", [y == 1]),
        ("equalized_odds", [y == 1, y == 0]),
    ],
)
def test_the_gap_penalty_sums_differences_in_mean_probability(name, among):
    value, _ = penalties.gap(rates(name))(rates(name).selected(CHANCE))
    assert value == pytest.approx(sum(difference(r) - penalties.ROUNDED for r in among), abs=1e-3)


def test_the_prejudice_penalty_is_kamishimas_sum():
    total = 0
    for chance in (CHANCE, 1 - CHANCE):
        own = np.array([chance[group == GROUP].mean() for group in (0, 1)])[GROUP]
        total += (chance * np.log(own / chance.mean())).sum()
    parity = rates("demographic_parity")
    assert penalties.prejudice(parity)(parity.selected(CHANCE))[0] == pytest.approx(total / 400)


@pytest.mark.parametrize("penalty", penalties.PENALTIES.values())
@pytest.mark.parametrize("name", ["demographic_parity", "equalized_odds"])
def test_the_linear_gradient_matches_finite_differences(name, penalty):
    problem = Problem(MATRIX, y * 1.0, rates(name), penalty(rates(name)), sharpness=3, ridge=0.1)
    theta = random.normal(size=3)
    numeric = approx_fprime(theta, lambda at: problem.objective(at, 2)[0], 1e-7)
    assert problem.objective(theta, 2)[1] == pytest.approx(numeric, abs=1e-5)


def test_no_penalty_is_scikit_learns_logistic_regression():
    ours = FairLogisticRegression(groups="group", strength=0, C=0.3).fit(X, y)
    dense = ours.features_.dense(Sample(X))
    theirs = LogisticRegression(C=0.3, tol=1e-9).fit(dense, y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(dense), abs=1e-4)


def test_zemels_loss_and_its_gradient():
    means = np.array([(group == GROUP) / (group == GROUP).sum() for group in (0, 1)])
    loss, theta = Loss(MATRIX, y, means - means.mean(axis=0), 2, 0.5), random.normal(size=12)
    prototypes, chances = theta.reshape(4, 3)[:, :2], expit(theta[2::3])
    member = softmax(-((MATRIX[:, None] - prototypes) ** 2).sum(axis=2), axis=1)
    parity = penalties.smooth_size((means[0] - means[1]) @ member)[0].sum()
    log_loss = -np.log(np.where(y, member @ chances, 1 - member @ chances)).mean()
    error = ((member @ prototypes - MATRIX) ** 2).mean()
    value, gradient = loss(theta)
    assert value == pytest.approx(2 * parity + 0.5 * error + log_loss)
    assert gradient == pytest.approx(approx_fprime(theta, lambda at: loss(at)[0], 1e-7), abs=1e-5)


def test_prototypes_are_used_alike_by_each_group_and_a_probe_says_so():
    rows, outcome = applicants(1500)
    model = FairPrototypes(groups="group").fit(rows, outcome)
    shares, women = model.transform(rows), (rows["group"] == "f").to_numpy()
    assert shares.sum(axis=1) == pytest.approx(1)
    assert shares[women].mean(axis=0) == pytest.approx(shares[~women].mean(axis=0), abs=0.01)
    before, after = model.probe(applicants(900, seed=1)[0]).probes["linear"]
    assert after.value < 0.65 < 0.9 < before.value
