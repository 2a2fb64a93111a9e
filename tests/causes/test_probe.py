import numpy as np
import pytest

from evenhand import InputError
from evenhand.causes.probe import recoverability


def test_a_linear_probe_reaches_the_bayes_accuracy_whatever_the_group_sizes():
    random = np.random.default_rng(0)
    codes = (random.random(40_000) < 0.05).astype(int)
    found = recoverability(random.normal(2 * codes), codes, most_rows=6000)
    # Unit normals two apart are told apart with probability Phi(1).
    assert found.low < 0.8413 < found.high
    assert found.auc == pytest.approx(0.9214, abs=0.01)
    assert (found.n, found.chance) == (6000, 0.5)


@pytest.mark.parametrize("probe", ["trees", "network"])
def test_only_a_non_linear_probe_sees_an_exclusive_or(probe):
    matrix = np.random.default_rng(0).normal(size=(1200, 2))
    codes = (matrix.prod(axis=1) > 0).astype(int)
    assert recoverability(matrix, codes).value < 0.6
    assert recoverability(matrix, codes, probe=probe).value > 0.9


def test_noise_is_seldom_called_recoverable():
    random = np.random.default_rng(0)
    runs = [
        recoverability(random.normal(size=(150, 4)), random.integers(3, size=150)).above_chance
        for _ in range(30)
    ]
    assert sum(runs) <= 1


@pytest.mark.parametrize("probe", ["linear", "trees"])
def test_categories_blanks_and_ungrouped_rows_are_understood(probe):
    random = np.random.default_rng(0)
    category = random.integers(6, size=600).astype(float)
    codes = (category % 2).astype(int)
    category[category == 5] = np.nan
    codes[:50] = -1
    found = recoverability(category, codes, probe=probe, categorical=[True])
    assert (found.value, found.n) == (1, 550)


def test_one_group_cannot_be_probed():
    with pytest.raises(InputError, match="two groups"):
        recoverability(np.zeros((20, 1)), [0] * 18 + [1] * 2)
