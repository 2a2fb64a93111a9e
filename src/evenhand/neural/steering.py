"""After each epoch: how hard the adversary should push next, and whether to keep this network."""

import math
from typing import Any

import numpy as np

from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import TN, TP
from evenhand.mitigate.summary import FEWEST_PEOPLE
from evenhand.neural.review import Judge

#: Gaps grow on new people, so training aims at a share of what the limits allow, in this range.
_AIM = (0.1, 0.5)
_MOST_STRENGTH, _LEAST_STRENGTH = 40.0, 0.1
_FASTEST_RISE, _FASTEST_FALL = 2.0, 1 / 1.2


class Steering:
    """Strengthens the adversary while a gap is too wide, and eases it when the gap has closed."""

    def __init__(self, judge: Judge, trained: Ints, held: Ints, strength: float | None) -> None:
        self.judge, self.trained, self.held, self.fixed = judge, trained, held, strength
        #: For the people of each class, since one rate may need far more force than another.
        self.strengths = np.full(
            len(judge.classes), min(1.0, 1.0 if strength is None else strength)
        )
        self.history: list[dict[str, Any]] = []
        self.chosen = 0
        self._least_cost = (True, math.inf)

    def review(self, predicted: Ints, progress: float) -> bool:
        """Take in every row's predicted class. Returns whether this is the best epoch so far."""
        judge, held = self.judge, self.held
        fitted = judge.estimates(self.trained, predicted[self.trained])
        new = judge.estimates(held, predicted[held])
        highest = self._highest(fitted, fitted.value)
        gaps = self._gaps(fitted, fitted.value, fitted.value)
        allowed = self._allowed(highest)
        # The less sure a gap is, the lower the aim: by the width of the widest interval.
        low, high = fitted.interval(judge.limits.confidence)
        aim = np.clip(allowed - self._highest(fitted, high - low), *np.outer(_AIM, allowed))

        # Held-out gaps are noisy, and choosing the smallest would be choosing luck. So they count
        # only where they prove that the gaps on the training rows flatter the network.
        proven = self._gaps(new, *new.interval(judge.limits.confidence))
        excess = max(0, *(gaps - aim), *(proven - allowed))
        accuracy = judge.accuracy(held, predicted[held])
        self.history.append(
            {
                "strength": float(self.strengths.max()),
                "training_gap": float(gaps.max()),
                "held_out_accuracy": accuracy,
            }
        )
        best = max(epoch["held_out_accuracy"] for epoch in self.history)
        useful = judge.is_useful(held, accuracy, best)
        # A network that is being pushed toward one answer for everyone needs less force, not more.
        self._adjust(useful * gaps / np.maximum(aim, 1e-9), progress)

        cost = (not useful, 1 - accuracy + excess)
        if cost > self._least_cost:
            return False
        self._least_cost, self.chosen = cost, len(self.history)
        return True

    def _highest(self, estimates: Estimates, values: Floats) -> Floats:
        """For each rate, the highest value among the groups that are large enough."""
        counted = (estimates.n >= FEWEST_PEOPLE) & self.judge.training.grouper.compared
        highest: Floats = np.max(values, axis=1, where=counted, initial=-1)
        return highest

    def _gaps(self, estimates: Estimates, low: Floats, high: Floats) -> Floats:
        return np.maximum(self._highest(estimates, low) + self._highest(estimates, -high), 0)

    def _allowed(self, highest: Floats) -> Floats:
        """The widest gap in each rate that meets both the tolerance and the minimum ratio."""
        limits = self.judge.limits
        by_ratio = (
            (1 - limits.min_ratio) * np.abs(highest) if limits.min_ratio else np.ones_like(highest)
        )
        return np.minimum(by_ratio, 1 if limits.tolerance is None else limits.tolerance)

    def _adjust(self, strain: Floats, progress: float) -> None:
        if self.fixed is not None:
            self.strengths[:] = self.fixed * min(1, 2 * progress)
            return
        by_class = np.full(len(self.strengths), strain.max())
        if len(by_class) == 2:
            rates = self.judge.criterion.rates
            for outcome, cell in enumerate((TN, TP)):
                by_class[outcome] = max(strain[[cell in rate.among for rate in rates]], default=0)
        change = np.clip(np.sqrt(by_class), _FASTEST_FALL, _FASTEST_RISE)
        # Great force is safe only late, when the learning rate has fallen.
        self.strengths = np.clip(
            self.strengths * change, _LEAST_STRENGTH, _MOST_STRENGTH * progress
        )
