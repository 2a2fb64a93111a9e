"""Boosted trees that meet fairness limits in one training run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from evenhand.errors import require
from evenhand.measure.arrays import Bools, Floats, Ints, place_in_group, share
from evenhand.measure.criteria import Limits
from evenhand.mitigate.base import Training
from evenhand.mitigate.retrained import LogOddsClassifier
from evenhand.mitigate.training.constraints import Constraints, LinearRates, Multipliers, trainable
from evenhand.progress import working
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample

PLAIN_TREES = 100
#: How many trees are spent on closing the gap, and how many at most if it is slow to close.
_STEERED_TREES, _MOST_STEERED_TREES = 60, 200
#: Small trees cannot close the gap by memorising a small group's training rows.
_STEERING = {"learning_rate": 0.2, "num_leaves": 12}
#: Trees answer a change of price some rounds late, so the excess is projected this far ahead.
_ROUNDS_AHEAD = 1 / _STEERING["learning_rate"]
#: On fewer rows the later trees close much of a gap by learning people's groups by heart, so one
#: row in so many is kept from them, to check their work.
_MANY_ROWS, _ONE_IN = 100_000, 3


@dataclass(eq=False, repr=False, kw_only=True)
class FairBoosting(LogOddsClassifier):
    """LightGBM under fairness constraints. It needs no tuning, and no group to predict.

    The first hundred trees are ordinary. Each later tree is fitted to costs in which every
    overstepped limit has a price, and the prices adjust themselves after each tree. A model that
    meets the limits already is left as it is. Its scores rank people, but are not calibrated.

    Args:
        groups: The protected column of X, or a list of them for their intersection.
        params: LightGBM parameters, to replace those that are chosen from the size of the table.
        criterion: Any whose denominators do not depend on the decision: not predictive parity.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        positive: The positive class, where that is not plain.
        punitive: Whether a positive decision hurts the person.
        use_groups: Let the trees see the protected columns. This can be unlawful.
        random_state: LightGBM's seed. The same seed and rows give the same model.

    >>> import polars as pl
    >>> random = np.random.default_rng(0)
    >>> group, skill = random.integers(2, size=4000), random.normal(size=4000)
    >>> X = pl.DataFrame({"group": group, "skill": skill, "zone": group + random.random(4000)})
    >>> y = skill + group + random.normal(size=4000) > 0.5
    >>> FairBoosting(groups="group", tolerance=0.05).fit(X, y).summary_.met
    True
    """

    criterion: str = "equalized_odds"
    params: Mapping[str, Any] | None = None
    random_state: int | None = None

    title = "Fair boosting"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees under the limits."""
        lightgbm = require("lightgbm", "boost")
        criterion = trainable(self.criterion)
        training = self._training(X, y, sample_weight)
        rates = LinearRates.of(training, criterion)
        self.features_ = Features.fit(training.X, self._hidden, training.weight)
        params = _settings(len(training.y), self.random_state or 0) | dict(self.params or {})
        table = lightgbm.Dataset(
            self.features_.codes(training.X),
            training.y,
            weight=None if training.weight is None else rates.weight * len(training.y),
            categorical_feature=np.flatnonzero(self.features_.categorical).tolist(),
            params=params,
        )
        booster = lightgbm.Booster(params, table)
        with working(self.title, PLAIN_TREES + _STEERED_TREES) as advance:
            for _ in range(PLAIN_TREES):
                booster.update()
                advance()
            self.plain_trees_ = trees = booster.current_iteration()
            # Under LightGBM's own objective these are chances, and afterwards log odds.
            plain = logit(np.clip(_training_scores(booster), 1e-12, 1 - 1e-12))
            steering = _Steering(training, rates, self.limits_, plain)
            if steering.continues:
                booster.reset_parameter(_STEERING)
            while steering.continues:
                if booster.update(fobj=steering.gradients):
                    break  # no split is left that would help
                if steering.record(_training_scores(booster)):
                    trees = booster.current_iteration()
                advance()
        self.booster_ = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=trees))
        return self._conclude(
            training,
            steering.plain,
            steering.best,
            aimed=True,
            details={"trees": trees, "plain_trees": self.plain_trees_},
            remarks=rates.remarks(training.grouper),
        )

    def _score(self, sample: Sample, trees: int | None = None) -> Floats:
        codes = self.features_.codes(sample)
        return np.asarray(self.booster_.predict(codes, num_iteration=trees, raw_score=True))

    def _plain(self, sample: Sample) -> NDArray[Any]:
        return self._score(sample, self.plain_trees_) > 0


def _settings(rows: int, seed: int) -> dict[str, Any]:
    """Gentler for a small table, since a model that memorises its rows shows no gap to close."""
    return {
        "objective": "binary",
        "learning_rate": float(np.clip(0.2 * np.sqrt(rows / 150_000), 0.03, 0.2)),
        "num_leaves": int(np.clip(rows // 500, 4, 31)),
        "min_data_in_leaf": int(np.clip(rows // 800, 20, 200)),
        "lambda_l2": 10,
        "metric": "none",
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "seed": seed,
        "verbose": -1,
    }


class _Steering:
    """The objective of the later trees, and the best round so far."""

    def __init__(self, training: Training, rates: LinearRates, limits: Limits, score: Floats):
        self.plain: Bools = score > 0
        self.best = self.plain
        selected = rates.selected(self.plain)
        self.constraints = Constraints.of(rates, limits, selected)
        self.multipliers = Multipliers(self.constraints, selected)
        self.excess = self.constraints.excess(selected)
        self.limits = Constraints.of(rates, limits, selected, margin=0)
        self.least_loss = self._loss(selected)
        self.rounds = 0
        self.continues = bool(self.constraints.worst(selected) and np.ptp(score))
        self.group = training.group
        self.weight = rates.weight * len(score)
        self.checking = _checking(rates.cell) if len(score) < _MANY_ROWS else np.zeros(0)
        # The plain trees have learned what the labels can teach. Their chances, put right for
        # each group, stand in for the labels, so that the later trees have no noise to chase.
        chance = expit(score)
        surprise = np.bincount(self.group, self.weight * (training.y - chance))
        slope = np.bincount(self.group, self.weight * chance * (1 - chance))
        self.positive = expit(score + np.nan_to_num(share(surprise, slope))[self.group])
        if self.checking.any():
            self.weight = self.weight * (self.checking == 0) * _ONE_IN / (_ONE_IN - 1)

    def _loss(self, selected: Floats) -> tuple[float, float]:
        """What ranks the rounds: first the limits themselves, then errors and the aim inside."""
        error = float(self.constraints.errors @ selected)
        return self.limits.worst(selected), error + self.constraints.worst(selected)

    def _expected(self, by_cell: Floats) -> Floats:
        """Each row's weighted figure, averaged over the outcomes that it might have had."""
        if_negative, if_positive = by_cell.reshape(-1, 2).T
        change = (if_positive - if_negative)[self.group]
        return np.asarray(self.weight * (if_negative[self.group] + change * self.positive))

    def gradients(self, score: Floats, table: Any) -> tuple[Floats, Floats]:
        """Of a log loss in which each row wants its cheaper decision, by how much it is cheaper."""
        costs = self.constraints.costs(self.multipliers.prices)
        chance = expit(score)
        pull = self._expected(np.abs(costs)) * chance
        return pull - self._expected(np.maximum(-costs, 0)), pull * (1 - chance)

    def record(self, score: Floats) -> bool:
        """Take in the scores after a new tree. Returns whether this is the best round so far."""
        decisions = score > 0
        selected = self.constraints.rates.selected(decisions)
        previous, self.excess = self.excess, self.constraints.excess(selected)
        loss = self._loss(selected)
        if self.checking.any():
            changes = (decisions.astype(float) - self.plain) * self.checking
            on_new_rows = self.constraints.rates.selected(self.plain + changes)
            self.excess = np.maximum(self.excess, self.limits.excess(on_new_rows))
            loss = max(loss[0], self.limits.worst(on_new_rows)), loss[1]
        self.multipliers.update(self.excess + _ROUNDS_AHEAD * (self.excess - previous))
        if improved := loss < self.least_loss:
            self.least_loss, self.best = loss, decisions
        self.rounds += 1
        self.continues = self.rounds < (
            _MOST_STEERED_TREES if self.least_loss[0] else _STEERED_TREES
        )
        return improved


def _checking(cell: Ints) -> Floats:
    """For the rows that check the later trees, how many of their cell each stands for; else 0."""
    order, kept = np.argsort(cell, kind="stable"), np.empty(len(cell))
    kept[order] = place_in_group(cell[order]) % _ONE_IN == _ONE_IN - 1
    return kept * (np.bincount(cell) / np.maximum(np.bincount(cell, kept), 1))[cell]


def _training_scores(booster: Any) -> Floats:
    """The scores that LightGBM keeps for its training rows, which it shows only to a metric."""
    seen: list[Floats] = []

    def metric(score: Floats, table: Any) -> tuple[str, float, bool]:
        seen.append(score.copy())
        return "scores", 0.0, False

    booster.eval_train(metric)
    return seen[0]
