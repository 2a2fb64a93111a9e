"""`RejectOption`: change only the decisions that the model is least sure of."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evenhand.measure.arrays import Floats
from evenhand.measure.options import require_number
from evenhand.measure.thresholds import plain
from evenhand.measure.thresholds.problem import Problem
from evenhand.measure.thresholds.solve import promised
from evenhand.mitigate.post.account import Chooser
from evenhand.mitigate.post.base import FromScores, ThresholdRule


@dataclass(eq=False, repr=False, kw_only=True)
class RejectOption(FromScores, ThresholdRule):
    """Kamiran, Karim and Zhang's reject option, for any number of groups.

    Decisions change only within a band of scores around `threshold`. By default the band is the
    narrowest that meets the limits, and each group's threshold moves within it only as far as it
    must. Given a `margin`, the band is `threshold ± margin`, as in the paper: inside it, groups
    that are selected less than average get a yes and the others a no, and the limits are checked
    but not promised. There is never a lottery. The other options are those of `GroupThresholds`.

    >>> import polars as pl
    >>> scores = [0.9, 0.7, 0.55, 0.2, 0.8, 0.45, 0.3, 0.1]
    >>> frame = pl.DataFrame({"group": list("aaaabbbb"), "score": scores})
    >>> fixed = RejectOption(score="score", groups="group", threshold=0.5, margin=0.1)
    >>> fixed.fit(frame, [1, 1, 0, 0] * 2).predict(frame).tolist()
    [1, 1, 0, 0, 1, 1, 0, 0]
    """

    criterion: str = "demographic_parity"
    threshold: float | None = None
    margin: float | None = None

    _method = "Reject option"

    def _set_thresholds(self, today: float) -> tuple[float, ...]:
        if self.margin is None:
            return ()
        require_number("margin", self.margin, 0, 1e300, "of 0 or more")
        # Rounded, so that 0.5 - 0.1 is the 0.4 that the user has in mind.
        return tuple(float(f"{today + side * self.margin:.15g}") for side in (-1, 1))

    def _chooser(self) -> Chooser:
        return _narrowest_band if self.margin is None else partial(_whole_band, self.margin)


def _today(problem: Problem) -> float:
    return float(problem.menu.threshold[problem.menu.today][0])


def _narrowest_band(problem: Problem) -> Floats | None:
    menu = problem.menu
    scores = menu.threshold[np.isfinite(menu.threshold)]
    span = np.ptp(scores) or 1.0
    ends = scores.min() - span / 1000, scores.max() + span / 1000
    moved = np.abs(menu.threshold.clip(*ends) - np.clip(_today(problem), *ends))

    def attempt(z: float) -> Floats | None:
        tried = (
            plain.search(problem, m, moved, moved, np.maximum) for m in problem.window_margins(z)
        )
        found = [offers for offers in tried if offers is not None]
        return menu.only(min(found, key=lambda offers: moved[offers].max())) if found else None

    return promised(problem, attempt)


def _whole_band(margin: float, problem: Problem) -> Floats:
    menu = problem.menu
    selected, sizes = menu.selected[menu.today], menu.selected[menu.starts[:-1]]
    side = np.sign(selected - sizes * selected.sum()) * problem.compared
    wanted = _today(problem) + side * margin
    return menu.only(menu.best(np.nan_to_num(np.abs(menu.threshold - wanted[menu.group]))))
