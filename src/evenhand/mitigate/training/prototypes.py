"""Fair representations (Zemel et al. 2013): each person as a blend of shared prototypes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.linear_model import LogisticRegression

from evenhand.measure.arrays import Floats, share
from evenhand.measure.options import require_count, require_number
from evenhand.mitigate.base import Training
from evenhand.mitigate.concealment import Conceals, Probed
from evenhand.mitigate.retrained import LogOddsClassifier
from evenhand.mitigate.training.constraints import enough_people
from evenhand.mitigate.training.penalties import smooth_size
from evenhand.progress import working
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample

#: A few prototypes are well placed by this many rows. More would only take longer.
MOST_ROWS = 30_000
#: The fewest and the most steps of the search. Between them, one for every two parameters.
_STEPS = 40, 150
_SURE = 1e-9


@dataclass(eq=False, repr=False, kw_only=True)
class FairPrototypes(
    Conceals,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    LogOddsClassifier,
):
    """Learn prototypes that keep the outcome, and that every group uses equally.

    `transform` gives each row's share in each prototype, for another model to use. `predict`
    decides from those shares. Neither needs the group. `probe_` tells how well a fresh model
    still recovers the group from them.

    Args:
        groups: The protected column of X, or a list of them for their intersection.
        prototypes: How many there are.
        strength: The weight on differences between groups in their use of the prototypes,
            against a weight of 1 on the log loss.
        fidelity: The weight on the squared error, for each column, of rebuilding the rows.

    The other parameters are those of `Reweighing`.

    >>> import polars as pl
    >>> random = np.random.default_rng(0)
    >>> group, skill = random.integers(2, size=500), random.normal(size=500)
    >>> X = pl.DataFrame({"group": group, "skill": skill, "zone": group + random.random(500)})
    >>> FairPrototypes(groups="group").fit(X, skill + group > 0.5).transform(X).shape
    (500, 10)
    """

    prototypes: int = 10
    strength: float = 1.0
    fidelity: float = 0.01
    random_state: int | None = None

    title = "Fair prototypes"

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the prototypes and their outcomes."""
        require_count("prototypes", self.prototypes, 2, 1000)
        require_number("strength", self.strength, 0, 1e9, "of 0 or more, like 1")
        require_number("fidelity", self.fidelity, 0, 1e9, "of 0 or more, like 0.01")
        training = self._training(X, y)
        self.features_ = Features.fit(training.X, self._hidden)
        matrix, seed = self.features_.dense(training.X), self.random_state or 0
        rows = np.random.default_rng(seed).permutation(len(matrix))[:MOST_ROWS]
        rows = np.union1d(rows, np.unique(training.y, return_index=True)[1])
        some, outcome = matrix[rows], training.y[rows]
        loss = Loss(some, outcome, _contrasts(training, rows), self.strength, self.fidelity)
        with working(self.title):
            self.plain_ = LogisticRegression(solver="newton-cholesky").fit(some, outcome)
            self.prototypes_, self.chances_ = loss.minimum(self.prototypes, seed)
        self._n_features_out = len(self.prototypes_)
        self._keep_for_probe(training)
        chance = self._shares(matrix) @ self.chances_
        return self._conclude(training, self.plain_.predict(matrix), chance > 0.5)

    def transform(self, X: Any) -> Floats:
        """Rows by prototypes. Each row sums to 1."""
        sample = self._sample(X)
        return self._shares(self.features_.dense(sample))

    def _shares(self, matrix: Floats) -> Floats:
        return memberships(self.prototypes_ @ matrix.T, self.prototypes_).T

    def _score(self, sample: Sample) -> Floats:
        chance = self._shares(self.features_.dense(sample)) @ self.chances_
        return np.asarray(logit(np.clip(chance, _SURE, 1 - _SURE)))

    def _plain(self, sample: Sample) -> NDArray[Any]:
        return np.asarray(self.plain_.predict(self.features_.dense(sample)))

    def _views(self, sample: Sample) -> tuple[Probed, Probed]:
        return Probed.of(self.features_, sample), Probed(self._shares(self.features_.dense(sample)))


def memberships(products: Floats, prototypes: Floats) -> Floats:
    """Prototypes by rows: a softmax of squared distances, given the inner products of the two."""
    closeness = 2 * products - (prototypes**2).sum(axis=1, keepdims=True)
    return np.asarray(softmax(closeness, axis=0))


def _contrasts(training: Training, rows: NDArray[Any]) -> Floats:
    """Groups by rows: weights that give a group's mean, less the mean of all the groups' means."""
    group = training.group[rows]
    sizes = np.bincount(group, minlength=len(training.grouper.groups)) * training.grouper.compared
    held = np.flatnonzero(enough_people(sizes))
    means = share(np.equal.outer(held, group), sizes[held, None])
    return np.asarray(means - means.sum(axis=0) / max(len(held), 1))


@dataclass(frozen=True, eq=False)
class Loss:
    """Zemel's objective, over the prototypes, each followed by the log odds of its outcome."""

    matrix: Floats
    y: NDArray[Any]
    contrasts: Floats
    strength: float
    fidelity: float

    @cached_property
    def _squares(self) -> float:
        return float(np.vdot(self.matrix, self.matrix))

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """Its value and its gradient."""
        rows, columns = self.matrix.shape
        table = theta.reshape(-1, columns + 1)
        prototypes, chances = table[:, :-1], expit(table[:, -1])
        products = prototypes @ self.matrix.T
        member = memberships(products, prototypes)

        chance = np.clip(chances @ member, _SURE, 1 - _SURE)
        log_loss = -np.log(np.where(self.y, chance, 1 - chance)).mean()
        by_chance = (chance - self.y) / (chance * (1 - chance) * rows)

        # Each of two groups is half their difference from the mean, so the sum is that difference.
        unevenness, by_mean = smooth_size(2 * member @ self.contrasts.T)
        parity = self.strength * 2 / max(len(self.contrasts), 1)

        # The squared error is expanded, so that the rebuilt rows never have to be formed.
        rebuilt = prototypes @ prototypes.T @ member
        weight = self.fidelity / (rows * columns)
        error = np.vdot(member, rebuilt - 2 * products) + self._squares
        value = log_loss + parity * unevenness.sum() / 2 + weight * error

        by_member = np.outer(chances, by_chance) + parity * by_mean @ self.contrasts
        by_member += 2 * weight * (rebuilt - products)
        by_closeness = member * (by_member - (by_member * member).sum(axis=0))
        by_prototype = 2 * (by_closeness - weight * member) @ self.matrix
        by_prototype += 2 * weight * (member @ member.T) @ prototypes
        by_prototype -= 2 * by_closeness.sum(axis=1, keepdims=True) * prototypes
        by_odds = member @ by_chance * chances * (1 - chances)
        return float(value), np.column_stack([by_prototype, by_odds]).ravel()

    def minimum(self, count: int, seed: int) -> tuple[Floats, Floats]:
        """The prototypes, and each one's chance of the positive outcome."""
        seeds, _ = kmeans_plusplus(self.matrix, min(count, len(self.y)), random_state=seed)
        # Near the middle every row belongs a little to every prototype, so all of them learn.
        start = 0.1 * seeds + 0.9 * self.matrix.mean(axis=0)
        # Prototypes that begin with one outcome between them tend to collapse to a constant.
        odds = np.linspace(-3, 3, len(start))
        theta = np.column_stack([start, odds]).ravel()
        options: Any = {"maxiter": int(np.clip(len(theta) // 2, *_STEPS)), "ftol": 1e-6}
        found = minimize(self, theta, jac=True, method="L-BFGS-B", options=options)
        table = found.x.reshape(len(start), -1)
        return table[:, :-1], expit(table[:, -1])
