"""What to count: the part that each column plays."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

from evenhand.errors import InputError, quote, unknown
from evenhand.measure.groups import attribute_sets
from evenhand.measure.options import require_threshold

TASKS = ("binary", "multiclass", "regression")


@dataclass(frozen=True)
class Plan:
    """Column names by role. Each field means what the option of that name means."""

    groups: tuple[str, ...]
    label: str | None = None
    decision: str | None = None
    score: str | None = None
    threshold: float | None = None
    value: str | None = None
    weight: str | None = None
    count: str | None = None
    control: tuple[str, ...] = ()
    task: str | None = None
    #: Band edges by attribute. No edges means that the attribute's numbers are codes.
    bins: dict[str, tuple[float, ...]] = field(default_factory=dict)
    #: Positive values by column. The key "" holds those given for no column in particular.
    positive: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unknown: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for wrong, message in self._faults():
            if wrong:
                raise InputError(message)
        require_threshold(self.threshold)
        if self.task is not None and self.task not in TASKS:
            raise unknown("There is no task", self.task, TASKS)
        for name, edges in self.bins.items():
            if name not in self.attributes:
                raise unknown("--bins is for a group column, and none is", name, self.attributes)
            if not all(map(math.isfinite, edges)) or any(a >= b for a, b in pairwise(edges)):
                raise InputError(f"The --bins of {quote(name)} must be rising numbers, like 25,45.")

    def _faults(self) -> list[tuple[bool, str]]:
        judged = self.decision is not None or self.score is not None
        cut = self.threshold is not None
        return [
            (not self.groups, "Name the protected attribute with --group COL."),
            (
                len(set(self.attributes)) < len(self.attributes),
                "A column is given twice as --group or --control. Give each once.",
            ),
            (
                self.value is not None and (judged or self.label is not None),
                "--value is audited on its own. Leave out --label, --decision and --score.",
            ),
            (cut and self.score is None, "--threshold needs the column to cut: add --score COL."),
            (cut and self.decision is not None, "Give --decision or --threshold, not both."),
            (
                self.task in ("multiclass", "regression")
                and (self.decision is None or self.score is not None or bool(self.positive)),
                f"--task {self.task} takes the model's output as --decision COL, "
                "with no --score or --positive.",
            ),
        ]

    @property
    def attributes(self) -> tuple[str, ...]:
        """Every column that people are grouped by."""
        return (*self.groups, *self.control)

    @property
    def columns(self) -> list[str]:
        """Every column that is read."""
        others = self.label, self.decision, self.score, self.value, self.weight, self.count
        return list(dict.fromkeys([*self.attributes, *(c for c in others if c is not None)]))

    @property
    def coded(self) -> tuple[str, ...]:
        """The attributes whose values are names or codes, and are not cut into bands."""
        return tuple(name for name in self.attributes if not self.bins.get(name))

    @property
    def output(self) -> str | None:
        """The column that is under audit. Questions about groups or labels alone have none."""
        return next((c for c in (self.decision, self.score, self.value) if c is not None), None)

    @property
    def decides(self) -> bool:
        """Whether each person gets a yes or a no, or one of several classes."""
        named = self.decision is not None and self.task != "regression"
        return named or self.threshold is not None

    @property
    def attribute_sets(self) -> list[tuple[str, ...]]:
        """Each protected attribute alone, then their intersection."""
        return attribute_sets(self.groups)
