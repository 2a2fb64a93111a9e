"""Fairness criteria, the limits that they are held to, and the verdicts that they get."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from evenhand.errors import InputError, unknown
from evenhand.measure import rates
from evenhand.measure.arrays import Floats
from evenhand.measure.options import require_number
from evenhand.measure.rates import Measure, Rate


@dataclass(frozen=True)
class Criterion:
    """A demand that some measures be alike across groups."""

    name: str
    question: str
    measures: tuple[Measure, ...]
    #: Main criteria lead the report, and get most of the audit's allowance for error.
    main: bool = False

    @property
    def rates(self) -> tuple[Rate, ...]:
        """Those of its measures that a confusion matrix gives."""
        return tuple(measure for measure in self.measures if isinstance(measure, Rate))

    @property
    def words(self) -> str:
        acronyms = {"fpr", "fnr", "fdr", "for", "fp", "fn", "auc"}
        return " ".join(w.upper() if w in acronyms else w for w in self.name.split("_"))

    @property
    def title(self) -> str:
        return self.words[0].upper() + self.words[1:]


def _criterion(name: str, question: str, *measures: Measure, main: bool = False) -> Criterion:
    return Criterion(name, question, measures, main)


DEMOGRAPHIC_PARITY = _criterion(
    "demographic_parity", "Are groups selected at the same rate?", rates.SELECTION_RATE, main=True
)
EQUAL_OPPORTUNITY = _criterion(
    "equal_opportunity",
    "Are people with a positive outcome selected at the same rate?",
    rates.TPR,
    main=True,
)
EQUALIZED_ODDS = _criterion(
    "equalized_odds",
    "Are people with the same outcome selected at the same rate?",
    rates.TPR,
    rates.FPR,
    main=True,
)
PREDICTIVE_PARITY = _criterion(
    "predictive_parity", "Does being selected mean the same in each group?", rates.PPV, main=True
)
FPR_PARITY = _criterion(
    "fpr_parity", "Are people with a negative outcome selected at the same rate?", rates.FPR
)
FNR_PARITY = _criterion(
    "fnr_parity", "Are people with a positive outcome missed at the same rate?", rates.FNR
)
FDR_PARITY = _criterion("fdr_parity", "Is a selection wrong equally often?", rates.FDR)
FOR_PARITY = _criterion("for_parity", "Is a rejection wrong equally often?", rates.FOR)
FP_SHARE_PARITY = _criterion(
    "fp_share_parity", "Is everyone equally likely to be selected wrongly?", rates.FP_SHARE
)
FN_SHARE_PARITY = _criterion(
    "fn_share_parity", "Is everyone equally likely to be rejected wrongly?", rates.FN_SHARE
)
ACCURACY_PARITY = _criterion(
    "accuracy_parity", "Are decisions right equally often?", rates.ACCURACY
)

#: The criteria of a yes-or-no decision.
CRITERIA = tuple(value for value in list(globals().values()) if isinstance(value, Criterion))

# Groups of unequal size fail this under any even-handed rule, so it is audited only on request.
EQUAL_SELECTION = _criterion(
    "equal_selection",
    "Are as many selected from each group, whatever its size?",
    rates.SELECTED_SHARE,
    main=True,
)
SCORE_CRITERIA = (
    _criterion("mean_score_parity", "Do groups get alike scores?", rates.MEAN_SCORE, main=True),
    _criterion("auc_parity", "Do scores rank people equally well?", rates.AUC, main=True),
    _criterion(
        "calibration_parity",
        "Do scores match the real chances equally well?",
        rates.CALIBRATION_ERROR,
        rates.CALIBRATION_BIAS,
        main=True,
    ),
)
REGRESSION_CRITERIA = (
    _criterion("prediction_parity", "Are predictions alike?", rates.MEAN_PREDICTION, main=True),
    _criterion(
        "signed_error_parity", "Is one group over- or underrated?", rates.SIGNED_ERROR, main=True
    ),
    _criterion("error_parity", "Are errors equally large?", rates.MAE, rates.RMSE, main=True),
)


def find_criterion(name: str, among: Iterable[Criterion] = CRITERIA) -> Criterion:
    """The criterion of that name, however its words are joined or cased."""
    known = {criterion.name: criterion for criterion in among}
    tidy = "_".join(str(name).lower().replace("-", " ").split()).replace("equalised", "equalized")
    if tidy not in known:
        raise unknown("With these columns there is no criterion", str(name), known)
    return known[tidy]


class Verdict(StrEnum):
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"

    @classmethod
    def worst(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        """The verdict on a whole: it passes only if there are parts and each of them passes."""
        return min(verdicts, default=cls.INCONCLUSIVE)  # their names sort from worst to best


DEFAULT_TOLERANCE = 0.05
DEFAULT_MIN_RATIO = 0.8
DEFAULT_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Limits:
    """How far apart groups may be. A limit that is None does not apply."""

    tolerance: float | None
    min_ratio: float | None
    confidence: float = DEFAULT_CONFIDENCE
    #: Whether the user set the limits. A default tolerance adapts to figures that have units.
    chosen: bool = True

    @classmethod
    def given(
        cls,
        tolerance: float | None = None,
        min_ratio: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> Self:
        """Read the options: a limit that is given applies alone; given neither, both apply."""
        if tolerance is not None:
            require_number("--tolerance", tolerance, 0, float("inf"), "0 or more, like 0.05")
        if min_ratio is not None:
            require_number("--min-ratio", min_ratio, 1e-9, 1, "above 0 and at most 1, like 0.8")
        require_number("--confidence", confidence, 0.5, 1 - 1e-9, "from 0.5 to under 1, like 0.95")
        if tolerance is None and min_ratio is None:
            return cls(DEFAULT_TOLERANCE, DEFAULT_MIN_RATIO, float(confidence), chosen=False)
        return cls(
            None if tolerance is None else float(tolerance),
            None if min_ratio is None else float(min_ratio),
            float(confidence),
        )

    def for_rates(self) -> Self:
        """Refuse a tolerance that no two rates could break, which was surely meant in points."""
        if self.tolerance is not None and self.tolerance > 1:
            raise InputError(
                f"--tolerance is a share and not a number of points: for {self.tolerance:g} "
                f"points, give {self.tolerance / 100:g}."
            )
        return self

    @property
    def inequalities(self) -> list[tuple[float, float]]:
        """Each limit as a factor and a room, in `factor * higher - lower <= room`."""
        by_difference = [] if self.tolerance is None else [(1.0, self.tolerance)]
        return by_difference + ([(self.min_ratio, 0.0)] if self.min_ratio else [])

    def highest_beside(self, low: ArrayLike) -> Floats:
        """The highest rate that the limits allow beside the rate `low`."""
        by_difference = np.add(low, 2 if self.tolerance is None else self.tolerance)
        return np.minimum(by_difference, np.divide(low, self.min_ratio) if self.min_ratio else 2)

    def lowest_beside(self, high: ArrayLike) -> Floats:
        """The lowest rate that the limits allow beside the rate `high`."""
        by_difference = np.subtract(high, 2 if self.tolerance is None else self.tolerance)
        return np.maximum(
            by_difference, np.multiply(high, self.min_ratio) if self.min_ratio else -1
        )


def tolerance_for(deviation: float) -> float:
    """The default for a figure with units. Five points on an even chance is as many deviations."""
    return float(f"{0.1 * deviation:.2g}")
