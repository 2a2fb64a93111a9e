"""`EqualizedOdds`: Hardt, Price and Srebro's fix for a model that gives only yes or no."""

from typing import Any

from evenhand.measure.criteria import DEFAULT_CONFIDENCE
from evenhand.measure.thresholds.solve import solve
from evenhand.mitigate.post.account import Chooser
from evenhand.mitigate.post.base import ThresholdRule


class EqualizedOdds(ThresholdRule):
    """Overturn some decisions by lottery, as few as the criterion needs.

    A yes from the model never gets a lower chance than a no. With scores, `GroupThresholds` does
    the same job at less cost. `decision` is the column of X that holds decisions, in place of a
    model, and the other options are those of `GroupThresholds`. For exact equality on the fitting
    rows, as in the paper, give `tolerance=0, confidence=None`.

    >>> import polars as pl
    >>> cells = {("A", 1, 1): 72, ("A", 1, 0): 8, ("A", 0, 1): 4, ("A", 0, 0): 16}
    >>> cells |= {("B", 1, 1): 30, ("B", 1, 0): 20, ("B", 0, 1): 15, ("B", 0, 0): 35}
    >>> rows = [(*cell, n) for cell, n in cells.items()]
    >>> loans = pl.DataFrame(rows, ["group", "repaid", "approved", "n"], orient="row")
    >>> exact = {"tolerance": 0, "confidence": None, "cost_fp": 2}
    >>> fixed = EqualizedOdds(decision="approved", groups="group", count="n", **exact)
    >>> fixed.fit(loans, loans["repaid"]).predict_proba(loans[:2])[:, 1].round(3).tolist()
    [0.643, 0.214]
    """

    _method = "Equalized odds from decisions"
    _hard = True

    def __init__(
        self,
        model: Any = None,
        *,
        groups: Any = None,
        decision: str | int | None = None,
        criterion: str = "equalized_odds",
        tolerance: float | None = None,
        min_ratio: float | None = None,
        confidence: float | None = DEFAULT_CONFIDENCE,
        cost_fp: float = 1.0,
        cost_fn: float = 1.0,
        punitive: bool = False,
        id: str | int | None = None,
        fallback: Any = None,
        bins: Any = None,
        count: str | int | None = None,
        positive: Any = None,
        use_groups: bool = False,
        cv: Any = 5,
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    def _chooser(self) -> Chooser:
        return solve
