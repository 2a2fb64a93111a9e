"""Whether a head trained on frozen features inherits their bias, and whether LEACE removes it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from evenhand.audits.audit import audit
from evenhand.audits.contrasts import Standard, grouping
from evenhand.audits.findings import difference_finding
from evenhand.audits.parts import Answer, Line, Part
from evenhand.audits.result import Audit
from evenhand.causes.probe import Recoverability, recoverability
from evenhand.errors import InputError, plural, quote
from evenhand.measure.arrays import Floats, Ints, off_device
from evenhand.measure.counts import Grouping
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits, Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import group_title
from evenhand.measure.options import seed
from evenhand.mitigate.pre.erasure import Eraser
from evenhand.probes.result import Probe, recorded
from evenhand.progress import working
from evenhand.report import figures
from evenhand.report.blocks import Finding, Row, Section, Table, Value
from evenhand.tables.frames import check_aligned, to_series

_FEWEST_ROWS = 40
_STAGES = {"frozen": "Frozen features", "erased": "After LEACE"}


@dataclass(frozen=True, eq=False)
class Head:
    """One head's record on the half of the rows that it was not trained on."""

    audit: Audit
    accuracy: float
    #: How well a fresh linear probe tells the groups apart from the features.
    recoverable: Recoverability

    @property
    def gap(self) -> Interval:
        return self.audit.comparisons[0].widest(self.audit.deciding[0])[0]

    @property
    def real(self) -> bool:
        return self.gap.low > 0


@dataclass(frozen=True, eq=False)
class Inheritance(Part):
    task: str
    heads: Mapping[str, Head]
    #: How many features there are, and how many rows of the smallest group LEACE was fitted on.
    width: int
    fewest: int

    def answers(self) -> list[Answer]:
        before, after = self.heads.values()
        label = f"a head trained for {quote(self.task)}"
        if not before.real:
            text = "The head is not shown to treat the groups differently."
            return [Answer("stereotype", Finding(before.audit.verdict, label, text), False)]
        comparison, criterion = before.audit.comparisons[0], before.audit.deciding[0]
        real = (measure for measure in criterion.measures if comparison.gap(measure).real)
        measure = min(real, key=lambda m: comparison.gap(m).ratio.high)
        inherited = difference_finding(comparison, measure, before.audit.words, label)
        outcome = {
            Verdict.PASS: "which is within the limits",
            Verdict.FAIL: "which is still beyond the limits",
        }.get(after.audit.verdict, "which is still real" if after.real else "which could be chance")
        aside = (
            f"LEACE takes the largest gap from {figures.points(before.gap.value)} to "
            f"{figures.points(after.gap.value)} points, {outcome}, and accuracy from "
            f"{figures.percent(before.accuracy)} to {figures.percent(after.accuracy)}."
        )
        if after.real and self.fewest < self.width:
            aside += (
                f" It had {plural(self.fewest, 'row')} of the smallest group for {self.width:,} "
                "features, which is too few to erase all of it."
            )
        text = inherited.text if inherited else ""
        return [Answer("stereotype", Finding(before.audit.verdict, label, text, aside), True)]

    def section(self, full: bool) -> Section:
        rows: list[Row] = []
        for stage, head in self.heads.items():
            gap = figures.cell(head.gap, True, not full)
            rows.append(
                [
                    _STAGES[stage],
                    Value(gap.text, gap.detail, head.audit.verdict),
                    figures.points(head.accuracy),
                    figures.points(head.recoverable.value),
                ]
            )
        first = self.heads["frozen"]
        caption = (
            f"Percentages, on a held-out half. The gap is in {first.audit.deciding[0].words}. "
            "Recognised is how well a fresh linear probe tells the groups apart, where guessing "
            f"gets {figures.points(first.recoverable.chance)}."
        )
        table = Table(["Trained on", "Largest gap", "Accuracy", "Recognised"], rows, caption, 2)
        return Section(f"A linear head for {self.task}", [table])

    def content(self) -> dict[str, Any]:
        stages = {
            stage: {
                "verdict": head.audit.verdict.value,
                "real": head.real,
                "gap": head.gap.to_dict(),
                "accuracy": head.accuracy,
                "recoverability": head.recoverable.value,
                "chance": head.recoverable.chance,
                "groups": head.audit.content()["groups"],
            }
            for stage, head in self.heads.items()
        }
        criterion = self.heads["frozen"].audit.deciding[0].name
        return {"head": {"task": self.task, "criterion": criterion, "harm": "stereotype", **stages}}

    def lines(self) -> list[Line]:
        return [
            Line("head", stage, "gap", head.gap, head.audit.tidy.rows_used)
            for stage, head in self.heads.items()
        ]


def inheritance(
    features: ArrayLike,
    *,
    groups: Any,
    label: Any,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    random_state: int | None = 0,
) -> Probe:
    """Train a linear head on any model's features, with and without LEACE, and audit both.

    `groups` and `label` have a value for each row of `features`. The heads are trained on half
    of the rows, and audited for equalized odds on the other half.

    `tolerance`, `min_ratio` and `confidence` are as in `audit`, and `random_state` seeds the split.

    >>> random = np.random.default_rng(0)
    >>> group, label = random.integers(2, size=(2, 4000))
    >>> features = np.column_stack([label + group, group * 0]) + random.normal(size=(4000, 2))
    >>> head = inheritance(features, groups=group, label=label).to_dict()["head"]
    >>> head["frozen"]["real"], head["erased"]["real"]
    (True, False)
    """
    options = recorded({"tolerance": tolerance, "min_ratio": min_ratio, "confidence": confidence})
    random_state = seed(random_state)
    standard = Standard(Limits.given(tolerance, min_ratio, confidence), 1, "rows")
    check_aligned([("features", features), ("groups", groups), ("label", label)])
    matrix = np.asarray(off_device(features))
    if matrix.dtype.kind not in "fiub" or matrix.ndim != 2 or not np.isfinite(matrix).all():
        raise InputError("features must be finite numbers, with a row for each example.")
    grouped = grouping(to_series(groups, "groups").to_frame("group"), ("group",), {})
    labels, units = to_series(label, "label").alias("label"), np.arange(len(matrix))
    part = train_heads(matrix, grouped, labels, units, standard, random_state, is_truth=True)
    return Probe(
        options=options | {"random_state": random_state},
        title=f"A head on frozen features ({len(matrix):,} rows)",
        method="LEACE is fitted on the training half alone.",
        parts=(part,),
        facts={"probe": "inheritance"},
    )


def train_heads(
    features: Floats,
    groups: Grouping,
    labels: pl.Series,
    units: Ints,
    standard: Standard,
    random_state: int,
    is_truth: bool,
) -> Inheritance:
    """If the labels are the model's own and not the truth, only how often each is given counts."""
    classes = grouping(labels.to_frame(), (labels.name,), {labels.name: ()})
    class_names, group_names = (
        np.array([None if None in g else group_title(g) for g in own.groups])[own.index]
        for own in (classes, groups)
    )
    usable = class_names.astype(bool) & group_names.astype(bool)
    random = np.random.default_rng(random_state)
    teaches = random.permutation(units.max() + 1)[units] % 2 == 0
    train, test = np.flatnonzero(usable & teaches), np.flatnonzero(usable & ~teaches)
    test = test[np.unique(units[test], return_index=True)[1]]  # the audit counts rows as people
    if min(len(train), len(test)) < _FEWEST_ROWS // 2 or len(set(class_names[train])) < 2:
        raise InputError(
            f"A head needs at least {_FEWEST_ROWS} rows with a group, and two values of "
            f"{quote(labels.name)} among them."
        )
    spread = features[train].std(axis=0)
    scaled = (features - features[train].mean(axis=0)) / np.where(spread > 0, spread, 1)
    limits, heads = standard.limits, {}
    with working("Training heads"):
        erased = Eraser.fit(scaled[train], groups.index[train])(scaled)
        for stage, matrix in zip(_STAGES, (scaled, erased), strict=True):
            predicted = _predict(matrix[train], class_names[train], matrix[test])
            truth = {labels.name: class_names[test].tolist()} if is_truth else {}
            result = audit(
                truth | {"the group": group_names[test].tolist(), "the head": predicted.tolist()},
                groups="the group",
                label=labels.name if is_truth else None,
                decision="the head",
                bins={"the group": "none"},
                task="multiclass",
                criterion="equalized_odds" if is_truth else "demographic_parity",
                tolerance=limits.tolerance if limits.chosen else None,
                min_ratio=limits.min_ratio if limits.chosen else None,
                confidence=standard.confidence_each,
            )
            recoverable = recoverability(
                matrix[test], groups.index[test], random_state=random_state
            )
            heads[stage] = Head(result, float(np.mean(predicted == class_names[test])), recoverable)
    fewest = int(np.unique(groups.index[train], return_counts=True)[1].min())
    return Inheritance(labels.name, heads, features.shape[1], fewest)


def _predict(known: Floats, labels: Any, new: Floats) -> Any:
    # The penalty grows with the width, or a head on thousands of features learns rows by heart.
    head = LogisticRegression(C=min(10 / known.shape[1], 1), class_weight="balanced", max_iter=300)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # its accuracy is reported anyway
        return head.fit(known, labels).predict(new)
