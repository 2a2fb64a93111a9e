"""What can be measured. A rate is declared once, as which cells over which cells."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum, Flag, auto
from functools import cache

import numpy as np

from evenhand.measure.arrays import Floats


class Cell(Flag):
    """The cells of a confusion matrix, and two more for people whose outcome is unknown."""

    TP = auto()
    FP = auto()
    FN = auto()
    TN = auto()
    SELECTED_UNKNOWN = auto()
    REJECTED_UNKNOWN = auto()


TP, FP, FN, TN = Cell.TP, Cell.FP, Cell.FN, Cell.TN
SELECTED = TP | FP | Cell.SELECTED_UNKNOWN
REJECTED = FN | TN | Cell.REJECTED_UNKNOWN
LABELLED = TP | FP | FN | TN
EVERYONE = SELECTED | REJECTED


@cache
def indicator(cells: Cell) -> Floats:
    """1 for each member of `Cell` that is in `cells`, else 0."""
    ones = np.array([float(cell in cells) for cell in Cell])
    ones.flags.writeable = False
    return ones


class Higher(Enum):
    """What a higher figure means for a group."""

    MORE_SELECTED = auto()
    FEWER_SELECTED = auto()
    BETTER = auto()
    WORSE = auto()
    NEITHER = auto()


@dataclass(frozen=True)
class Measure:
    """A figure that each group has."""

    name: str
    title: str
    higher: Higher
    #: Whether the figure is a share of people, shown as a percentage.
    percent: bool = False
    #: Whether a ratio of two such figures means anything.
    has_ratio: bool = True
    #: The greatest that the figure can be, where it is not a share.
    most: float = field(default=math.inf, compare=False, kw_only=True)

    @property
    def contrast(self) -> object:
        """Equal for measures that differ between groups in the same way, like TPR and FNR."""
        return self.name

    @property
    def harm(self) -> str:
        """The kind of harm that a gap in this figure does."""
        allocates = self.higher in (Higher.MORE_SELECTED, Higher.FEWER_SELECTED)
        return "allocation" if allocates else "quality of service"

    def higher_is_worse(self, punitive: bool) -> bool | None:
        """Whether the group with the higher figure is the worse off; None if neither is."""
        return {
            Higher.MORE_SELECTED: punitive,
            Higher.FEWER_SELECTED: not punitive,
            Higher.BETTER: False,
            Higher.WORSE: True,
        }.get(self.higher)


@dataclass(frozen=True, kw_only=True)
class Rate(Measure):
    """The share of the people in the cells `among` who are in the cells `of`."""

    of: Cell
    among: Cell
    #: In a multiclass audit, the class that counts as positive.
    positive_class: str | None = None

    @property
    def contrast(self) -> object:
        of, among = self.of.value, self.among.value
        return among, min(of, among - of), self.positive_class

    @property
    def spans_decisions(self) -> bool:
        """Whether the people counted include both the selected and the rejected."""
        return bool(self.among & SELECTED and self.among & REJECTED)

    def for_class(self, name: str) -> "Rate":
        """The rate of one class against the rest. No class is taken to be the good one."""
        meanings = {TP: Higher.BETTER, TN: Higher.BETTER, FP: Higher.WORSE, FN: Higher.WORSE}
        return replace(
            self,
            name=f"{self.name}[{name}]",
            title=f"{self.title} for {name}",
            higher=meanings.get(self.of, Higher.NEITHER),
            positive_class=name,
        )


def _rate(name: str, title: str, of: Cell, among: Cell) -> Rate:
    meanings = [
        (of in SELECTED and among not in SELECTED, Higher.MORE_SELECTED),
        (of in REJECTED and among not in REJECTED, Higher.FEWER_SELECTED),
        (of in TP | TN, Higher.BETTER),
        (of in FP | FN, Higher.WORSE),
    ]
    higher = next((meaning for holds, meaning in meanings if holds), Higher.NEITHER)
    return Rate(name, title, higher, percent=True, of=of, among=among)


SELECTION_RATE = _rate("selection_rate", "selection rate", SELECTED, EVERYONE)
BASE_RATE = _rate("base_rate", "base rate", TP | FN, LABELLED)
TPR = _rate("tpr", "true positive rate", TP, TP | FN)
FPR = _rate("fpr", "false positive rate", FP, FP | TN)
FNR = _rate("fnr", "false negative rate", FN, TP | FN)
TNR = _rate("tnr", "true negative rate", TN, FP | TN)
PPV = _rate("ppv", "positive predictive value", TP, TP | FP)
NPV = _rate("npv", "negative predictive value", TN, TN | FN)
FDR = _rate("fdr", "false discovery rate", FP, TP | FP)
FOR = _rate("for", "false omission rate", FN, TN | FN)
ACCURACY = _rate("accuracy", "accuracy", TP | TN, LABELLED)
FP_SHARE = _rate("fp_share", "false positives per person", FP, LABELLED)
FN_SHARE = _rate("fn_share", "false negatives per person", FN, LABELLED)

RATES = tuple(value for value in list(globals().values()) if isinstance(value, Rate))

SELECTED_SHARE = Measure("selected_share", "share of the selected", Higher.MORE_SELECTED, True)
MEAN_SCORE = Measure("mean_score", "mean score", Higher.MORE_SELECTED)
AUC = Measure("auc", "AUC", Higher.BETTER)
CALIBRATION_BIAS = Measure(
    "calibration_bias", "outcome minus score", Higher.FEWER_SELECTED, has_ratio=False
)
CALIBRATION_ERROR = Measure("calibration_error", "calibration error", Higher.WORSE, has_ratio=False)
MEAN_PREDICTION = Measure("mean_prediction", "mean prediction", Higher.MORE_SELECTED)
SIGNED_ERROR = Measure("signed_error", "mean signed error", Higher.MORE_SELECTED, has_ratio=False)
MAE = Measure("mae", "mean absolute error", Higher.WORSE)
RMSE = Measure("rmse", "root mean squared error", Higher.WORSE)
