"""`EqualizedOdds`: Hardt, Price and Srebro's fix for a model that gives only yes or no."""

from dataclasses import dataclass

from evenhand.measure.thresholds.solve import solve
from evenhand.mitigate.post.account import Chooser
from evenhand.mitigate.post.base import ThresholdRule


@dataclass(eq=False, repr=False, kw_only=True)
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

    decision: str | int | None = None

    _method = "Equalized odds from decisions"
    _hard = True

    def _chooser(self) -> Chooser:
        return solve
