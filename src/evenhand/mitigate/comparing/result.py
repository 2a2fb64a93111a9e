"""The result of `compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from evenhand.errors import unknown
from evenhand.measure.arrays import finite
from evenhand.measure.criteria import Verdict
from evenhand.mitigate.comparing import displays
from evenhand.mitigate.comparing.trials import Absence, Trial, choose
from evenhand.report.blocks import Report
from evenhand.report.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparisons(Result):
    """Every method's record. `result["boosting"]` is one method's, with its own fitted model."""

    kind: ClassVar[str] = "compare"
    #: The baseline comes first.
    trials: tuple[Trial, ...]
    absent: tuple[Absence, ...]
    #: The number of rows that train, choose and test.
    sizes: Mapping[str, int]

    def __getitem__(self, name: str) -> Trial:
        by_name = {trial.method.name: trial for trial in self.trials}
        if name not in by_name:
            raise unknown("There is no result for the method", str(name), by_name)
        return by_name[name]

    @cached_property
    def chosen(self) -> Trial | None:
        """The method that did best on the choosing rows, unless all clearly missed there."""
        return choose(self.trials)

    @property
    def recommended(self) -> Trial | None:
        """The chosen method, if it holds up.

        No second choice follows, since the test rows would then be doing the choosing.
        """
        chosen = self.chosen
        return chosen if chosen is not None and chosen.holds_up else None

    @property
    def verdict(self) -> Verdict:
        """The recommended method's verdict on the test rows. Otherwise it is never a pass."""
        if self.recommended is not None:
            return self.recommended.verdict
        open_ = any(trial.usable and trial.verdict is not Verdict.FAIL for trial in self.trials)
        return Verdict.INCONCLUSIVE if open_ else Verdict.FAIL

    @property
    def model(self) -> Any:
        """The recommended method, fitted to the training rows; None if there is none."""
        return self.recommended and self.recommended.model

    @property
    def code(self) -> str | None:
        """The lines that rebuild `model`."""
        return self.recommended.code if self.recommended else None

    def content(self) -> dict[str, Any]:
        baseline = self.trials[0].test
        limits = baseline.after.terms.limits
        return {
            "criterion": baseline.criterion.name,
            "tolerance": limits.tolerance,
            "min_ratio": limits.min_ratio,
            "rows": dict(self.sizes),
            "chosen": self.chosen.method.name if self.chosen else None,
            "recommended": self.recommended.method.name if self.recommended else None,
            "verdict": self.verdict.value,
            "code": self.code,
            "methods": [_entry(trial) for trial in self.trials],
            "absent": [
                {"name": absence.method.name, "failed": absence.failed, "reason": absence.reason}
                for absence in self.absent
            ],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [
            {
                "method": trial.method.name,
                "stage": trial.method.stage,
                **{
                    name + ending: value
                    for name in ("accuracy", "gap", "ratio")
                    for ending, value in zip(
                        ("", "_low", "_high"), getattr(trial, name), strict=True
                    )
                },
                "verdict": trial.verdict.value,
                "seconds": trial.seconds,
                "needs_group": trial.method.needs_group,
                "recommended": trial is self.recommended,
            }
            for trial in self.trials
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def describe(self, full: bool) -> Report:
        return displays.report(self, full)


def _entry(trial: Trial) -> dict[str, Any]:
    method, test, choosing = trial.method, trial.test, trial.choosing
    return {
        "name": method.name,
        "title": method.title,
        "stage": method.stage,
        "needs_group": method.needs_group,
        "seconds": trial.seconds,
        "accuracy": trial.accuracy.to_dict(),
        "gap": trial.gap.to_dict(),
        "ratio": trial.ratio.to_dict(),
        "verdict": trial.verdict.value,
        "objection": test.objection,
        "choosing": {
            "met": choosing.met,
            "accuracy": choosing.accuracy[1],
            "gap": finite(choosing.after.widest(choosing.criterion)[0].value),
        },
        "gains": [
            {"group": test.after.where(group), "change": finite(change)}
            for group, change in enumerate(trial.gains)
        ],
        "worse_off": test.content()["worse_off"],
        "warnings": list(trial.warnings),
        "code": trial.code,
    }
