"""How a network's predictions are judged: their gaps and their accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.measure import rates
from evenhand.measure.arrays import Bools, Ints
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Criterion, Limits
from evenhand.measure.estimates import Estimates
from evenhand.mitigate.base import Training
from evenhand.mitigate.summary import comparison_of

_LEAD_KEPT = 1 / 3


@dataclass(frozen=True)
class Judge:
    """Compares the groups on predictions for some of the fitting rows."""

    training: Training
    classes: Sequence[str]
    criterion: Criterion
    limits: Limits

    def _confusion(self, rows: Ints, outcome: Bools, selected: Bools) -> Confusion:
        groups = len(self.training.grouper.groups)
        return Confusion.expected(
            self.training.group[rows], groups, outcome, selected.astype(float)
        )

    def estimates(self, rows: Ints, predicted: Ints) -> Estimates:
        """The criterion's rates. Of many classes, each is taken against the rest in turn."""
        y, count = self.training.y[rows], len(self.classes)
        return Estimates.stack(
            [
                self._confusion(rows, y == k, predicted == k).rates(self.criterion.rates)
                for k in ([1] if count == 2 else range(count))
            ]
        )

    def compare(self, rows: Ints, predicted: Ints) -> Comparison:
        grouper, y = self.training.grouper, self.training.y[rows]
        if len(self.classes) == 2:
            confusion = self._confusion(rows, y == 1, predicted == 1)
            return comparison_of(confusion, grouper, self.criterion, self.limits)
        plain = self.criterion.rates
        measures = tuple(rate.for_class(name) for name in self.classes for rate in plain)
        agreement = self._confusion(rows, y == predicted, np.ones(len(y), dtype=bool))
        criterion = replace(self.criterion, measures=measures)
        return Comparison(
            Terms((rates.ACCURACY, *measures), (criterion,), self.limits),
            grouper.columns,
            grouper.groups,
            agreement.count(rates.EVERYONE),
            Estimates.stack([agreement.rates([rates.ACCURACY]), self.estimates(rows, predicted)]),
            grouper.compared,
        )

    def accuracy(self, rows: Ints, predicted: Ints) -> float:
        return float(np.mean(predicted == self.training.y[rows]))

    def is_useful(self, rows: Ints, accuracy: float, best: float) -> bool:
        """Whether an accuracy keeps enough of the best one's lead over one answer for everyone.

        That one answer meets any criterion, so training drifts toward it unless it is ruled out.
        """
        constant = np.bincount(self.training.y[rows]).max() / len(rows)
        return bool(accuracy - constant > _LEAD_KEPT * max(best - constant, 0))
