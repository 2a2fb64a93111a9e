"""One method's record on the held-out rows, and the rule by which one method is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import without_blank
from evenhand.measure.rates import ACCURACY, SELECTION_RATE
from evenhand.mitigate.comparing.methods import BASELINE, Method
from evenhand.mitigate.scoring import merit
from evenhand.mitigate.summary import Summary

#: Methods this close in merit are as good as each other, and other things decide.
AS_GOOD = 0.005


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """A method that ran. Each summary sets it beside the baseline."""

    method: Method
    #: Fitted to the training rows.
    model: Any
    #: The lines that build and fit it again.
    code: str
    seconds: float
    #: On the rows by which methods are chosen, and on the rows by which they are reported.
    choosing: Summary
    test: Summary
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Trial of {self.method.name}>"

    @cached_property
    def accuracy(self) -> Interval:
        after = self.test.after
        assert after.confusion is not None  # noqa: S101 - decisions are always counted
        ends = after.confusion.pooled().rates([ACCURACY]).ends(after.terms.limits.confidence)
        return Interval(*ends.ravel().tolist())

    @property
    def gap(self) -> Interval:
        return self.test.after.widest(self.test.criterion)[0]

    @property
    def ratio(self) -> Interval:
        return self.test.after.widest(self.test.criterion)[1]

    @property
    def verdict(self) -> Verdict:
        """As an audit of the test rows would give it, but never a pass for only some groups."""
        after = self.test.after
        named = without_blank(after.groups)
        rest = [Verdict.INCONCLUSIVE] if (named & ~after.compared).any() else []
        return Verdict.worst([after.verdict(self.test.criterion), *rest])

    @property
    def gains(self) -> Floats:
        """For each group: the change in the share that gets the welcome decision."""
        row = self.test.after.terms.rows[SELECTION_RATE.name]
        change = self.test.after.estimates.value[row] - self.test.before.estimates.value[row]
        return np.asarray(-change if self.test.punitive else change)

    @property
    def merit(self) -> float:
        """What `fairness_scorer` gives it on the choosing rows."""
        return merit(self.choosing.accuracy[1], self.choosing.after)

    @property
    def usable(self) -> bool:
        """Whether the choosing rows could measure it, and show it to be of some use."""
        after, measures = self.choosing.after, self.choosing.criterion.measures
        return not self.choosing.objection and not any(map(after.undefined, measures))

    @property
    def holds_up(self) -> bool:
        """Whether one held-out part finds it within the limits, and neither shows it outside."""
        parts = self.choosing, self.test
        failed = any(part.after.verdict(part.criterion) is Verdict.FAIL for part in parts)
        return not failed and any(part.met for part in parts)


@dataclass(frozen=True)
class Absence:
    """A method that did not run to the end."""

    method: Method
    #: Whether it broke, as opposed to not applying to these rows or options.
    failed: bool
    reason: str


def choose(trials: Sequence[Trial]) -> Trial | None:
    """The method of most merit, of those that the choosing rows do not show to miss the limits.

    A near miss can beat a far less accurate method, since it may be no more than noise. Among
    equals, no change comes first, then a method that needs no group to decide, and then the
    smaller gap. The test rows play no part.
    """
    able = [
        trial
        for trial in trials
        if trial.usable and trial.choosing.after.verdict(trial.choosing.criterion) != Verdict.FAIL
    ]
    best = max((trial.merit for trial in able), default=0)
    return min(
        (trial for trial in able if trial.merit >= best - AS_GOOD),
        key=lambda trial: (
            not trial.choosing.met,
            trial.method is not BASELINE,
            trial.method.needs_group,
            trial.choosing.after.widest(trial.choosing.criterion)[0].value,
        ),
        default=None,
    )
