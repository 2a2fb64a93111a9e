"""How a trained network is judged: its gaps, its accuracy and what its features still reveal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.causes.probe import FEWEST_ROWS, Recoverability, recoverability
from evenhand.measure import rates
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Criterion, Limits
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Interval
from evenhand.mitigate.base import Training
from evenhand.mitigate.summary import comparison_of
from evenhand.neural.penalties import rates_of
from evenhand.report import figures
from evenhand.report.blocks import Section, Table, Text
from evenhand.tables.sample import Grouper, Sample

_PROBED_ROWS = 3_000
_MOST_CODES = 12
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
                self._confusion(rows, y == k, predicted == k).rates(rates_of(self.criterion))
                for k in ([1] if count == 2 else range(count))
            ]
        )

    def compare(self, rows: Ints, predicted: Ints) -> Comparison:
        grouper, y = self.training.grouper, self.training.y[rows]
        if len(self.classes) == 2:
            confusion = self._confusion(rows, y == 1, predicted == 1)
            return comparison_of(confusion, grouper, self.criterion, self.limits)
        plain = rates_of(self.criterion)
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

    def gap(self, rows: Ints, predicted: Ints) -> Interval:
        comparison = self.compare(rows, predicted)
        return comparison.widest(comparison.terms.criteria[0])[0]

    def accuracy(self, rows: Ints, predicted: Ints) -> float:
        return float(np.mean(predicted == self.training.y[rows]))

    def is_useful(self, rows: Ints, accuracy: float, best: float) -> bool:
        """Whether an accuracy keeps enough of the best one's lead over one answer for everyone.

        That one answer meets any criterion, so training drifts toward it unless it is ruled out.
        """
        constant = np.bincount(self.training.y[rows]).max() / len(rows)
        return bool(accuracy - constant > _LEAD_KEPT * max(best - constant, 0))


@dataclass(frozen=True)
class Leak:
    """How well a fresh probe recovers an attribute from the features, without and with the cure."""

    attribute: str
    #: Whether training knew of this attribute.
    named: bool
    before: Recoverability
    after: Recoverability

    def to_dict(self) -> dict[str, Any]:
        stages = {"before": self.before, "after": self.after}
        return {
            "attribute": self.attribute,
            "named": self.named,
            "chance": self.after.chance,
            **{k: Interval(r.value, r.low, r.high).to_dict() for k, r in stages.items()},
            "recoverable": self.after.above_chance,
        }

    def sentence(self) -> str:
        subject = self.attribute + ("" if self.named else ", which training did not name,")
        finding = "still recovers" if self.after.above_chance else "is not shown to recover"
        return (
            f"A fresh probe {finding} {subject} from the features: it is right "
            f"{figures.percent(self.after.value)} of the time, against "
            f"{figures.percent(self.before.value)} for the plain network and "
            f"{figures.percent(self.after.chance)} by guessing."
        )


def attribute_codes(sample: Sample, name: str) -> Ints:
    """A column as groups to probe for, with -1 for a blank. An amount is cut at its quartiles."""
    values, bins = sample.series(name), None
    if values.dtype.is_numeric() and values.n_unique() > _MOST_CODES:
        quartiles = np.nanquantile(sample.numbers(name), [0.25, 0.5, 0.75])
        bins = {name: np.unique(quartiles).tolist()}
    grouper, group = Grouper.fit(sample, name, bins)
    return np.where(grouper.compared[group], group, -1)


def find_leaks(
    features: Sequence[Floats],
    attributes: Mapping[tuple[str, bool], Ints],
    confidence: float,
    random_state: int | None,
) -> tuple[list[Leak], list[str]]:
    """Probe the features, before and after, for each (attribute, named). Also returns notes."""
    leaks, notes = [], []
    for (attribute, named), codes in attributes.items():
        if (np.bincount(codes[codes >= 0]) >= FEWEST_ROWS).sum() < 2:
            notes.append(f"Too few rows were held out to probe for {attribute}.")
            continue
        before, after = (
            recoverability(
                matrix,
                codes,
                probe="network",
                confidence=confidence,
                most_rows=_PROBED_ROWS,
                random_state=random_state,
            )
            for matrix in features
        )
        leaks.append(Leak(attribute, named, before, after))
    return leaks, notes


def leak_section(leaks: Sequence[Leak]) -> Section:
    rows = [
        [
            leak.attribute,
            "yes" if leak.named else "no",
            figures.points(leak.after.chance),
            *(
                figures.cell(Interval(r.value, r.low, r.high), True)
                for r in (leak.before, leak.after)
            ),
        ]
        for leak in leaks
    ]
    caption = "Percent recognised by a new network, averaged over groups, on rows it had not seen."
    table = Table(["Attribute", "Named", "Guessing", "Before", "After"], rows, caption, 2)
    warning = (
        "Equal rates do not need a hidden attribute, and a hidden attribute does not bring equal "
        "rates. Judge the model by the rates above."
    )
    return Section("What the features still reveal", [table, Text(warning, "aside")])
