"""What an audit measures, for each kind of model output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from evenhand.errors import InputError
from evenhand.measure import criteria, means, rates
from evenhand.measure.arrays import Bools, share
from evenhand.measure.confusion import Confusion
from evenhand.measure.counts import Counts, Grouping
from evenhand.measure.criteria import Criterion, find_criterion
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import LABELLED, Higher, Measure, Rate
from evenhand.measure.scores import Scores
from evenhand.tables.tidy import Tidy

COST = Measure("cost", "expected cost of errors", Higher.WORSE)


@dataclass(frozen=True)
class View:
    """Tidy counts seen through one grouping."""

    counts: Counts
    grouping: Grouping
    compared: Bools

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion.of(self.counts, self.grouping)


@dataclass(frozen=True)
class Subject:
    """Some measures, the criteria on them, and how to estimate them."""

    measures: Sequence[Measure]
    criteria: Sequence[Criterion]
    estimate: Callable[[View], Estimates]
    scales: Mapping[str, float] = field(default_factory=dict)


def subjects_for(
    tidy: Tidy, criterion: str | None, costs: tuple[float, float] | None, punitive: bool
) -> tuple[list[Subject], Criterion | None]:
    """Everything that these columns allow to be audited, and the criterion to lead with."""
    counts = tidy.counts
    plan = counts.plan
    on_request = []
    if plan.value is not None:
        chosen = [_value(counts, plan.value, punitive)]
    elif plan.task == "regression":
        chosen = [_regression(counts)]
    elif tidy.multiclass:
        chosen = [_multiclass(counts)]
    elif plan.decides:
        chosen = [_decisions(plan.label is not None)]
        on_request = [_equal_selection(), *([_scores(counts)] if counts.score is not None else [])]
    else:
        chosen = [_scores(counts)]
    if costs is not None:
        if rates.FPR not in chosen[0].measures:
            raise InputError("--cost-fp and --cost-fn need a yes-or-no decision and --label COL.")
        cost = replace(COST, most=max(costs))
        chosen.append(Subject([cost], [], lambda view: view.confusion.cost(*costs)))
    if criterion is None:
        return chosen, None
    if plan.label is None and plan.decides:
        wanted = find_criterion(
            criterion, [*criteria.CRITERIA, *(c for s in on_request for c in s.criteria)]
        )
        if any(isinstance(m, Rate) and m.among in LABELLED for m in wanted.measures):
            raise InputError(f"{wanted.title} compares decisions with outcomes. Add --label COL.")
    lead = find_criterion(criterion, (c for s in chosen + on_request for c in s.criteria))
    return chosen + [subject for subject in on_request if lead in subject.criteria], lead


def _possible(candidates: Sequence[Criterion], measures: Sequence[Measure]) -> list[Criterion]:
    """The criteria whose measures are all among `measures`, matched by name."""
    named = {measure.name: measure for measure in measures}
    return [
        replace(criterion, measures=tuple(named[m.name] for m in criterion.measures))
        for criterion in candidates
        if all(measure.name in named for measure in criterion.measures)
    ]


def _decisions(labelled: bool) -> Subject:
    if not labelled:
        only = [rates.SELECTION_RATE]
        return Subject(only, [criteria.DEMOGRAPHIC_PARITY], lambda v: v.confusion.rates(only))
    return Subject(rates.RATES, criteria.CRITERIA, lambda v: v.confusion.rates(rates.RATES))


def _equal_selection() -> Subject:
    return Subject(
        [rates.SELECTED_SHARE],
        [criteria.EQUAL_SELECTION],
        lambda view: view.confusion.selected_share(view.compared),
    )


def scored(counts: Counts, grouping: Grouping) -> Scores:
    """The cells that have a score."""
    has_score = ~np.isnan(np.asarray(counts.score))
    return Scores(counts.take(has_score), replace(grouping, index=grouping.index[has_score]))


def _level(measure: Measure, counts: Counts, figure: str, cells: Bools) -> Measure:
    """A mean has a ratio only if the figure has a true zero, as amounts of money do."""
    weight, total = counts.weight[cells].sum(), counts.sums[figure][cells]
    positive = (total >= 0).all() and total.sum() > 0.1 * weight * means.deviation(
        counts, figure, cells
    )
    return measure if positive else replace(measure, has_ratio=False)


def _scale(counts: Counts, figure: str, cells: Bools) -> float:
    """The standard deviation of a figure that has units, and 0 for one on the scale of 0 to 1."""
    mean, square = (
        float(share(counts.sums[figure + power][cells].sum(), counts.weight[cells].sum()))
        for power in ("", "^2")
    )
    # Only figures from 0 to 1 are sure to have a mean square no larger than their mean.
    return 0.0 if square <= mean * (1 + 1e-9) else means.usual_deviation(counts, figure, cells)


def _scores(counts: Counts) -> Subject:
    has_score = ~np.isnan(np.asarray(counts.score))
    measures = [_level(rates.MEAN_SCORE, counts, "output", has_score)]
    if counts.plan.label is not None:
        measures.append(rates.AUC)
        if scored(counts, counts.grouped(counts.plan.groups[:1])).are_probabilities:
            measures += [rates.CALIBRATION_ERROR, rates.CALIBRATION_BIAS]

    def estimate(view: View) -> Estimates:
        scores = scored(view.counts, view.grouping)
        everyone = np.ones(len(scores.counts.rows), dtype=bool)
        parts = [means.mean(scores.counts, scores.grouping, "output", everyone)]
        methods = scores.auc, scores.calibration_error, scores.calibration_bias
        parts += [method() for method in methods[: len(measures) - 1]]
        return Estimates.stack(parts)

    scales = {rates.MEAN_SCORE.name: _scale(counts, "output", has_score)}
    return Subject(measures, _possible(criteria.SCORE_CRITERIA, measures), estimate, scales)


def _regression(counts: Counts) -> Subject:
    labelled = counts.plan.label is not None
    measures = [_level(rates.MEAN_PREDICTION, counts, "output", counts.decision.known)]
    measures += [rates.SIGNED_ERROR, rates.MAE, rates.RMSE] * labelled

    def estimate(view: View) -> Estimates:
        rows, grouping = view.counts, view.grouping
        parts = [means.mean(rows, grouping, "output", rows.decision.known)]
        if labelled:
            errors = ("error", "absolute_error", "squared_error")
            *plain, squared = (means.mean(rows, grouping, e, rows.label.known) for e in errors)
            parts += [*plain, means.root(squared)]
        return Estimates.stack(parts)

    figure, cells = ("label", counts.label.known) if labelled else ("output", counts.decision.known)
    scales = {
        m.name: float(np.nan_to_num(means.usual_deviation(counts, figure, cells))) for m in measures
    }
    return Subject(measures, _possible(criteria.REGRESSION_CRITERIA, measures), estimate, scales)


def _value(counts: Counts, column: str, punitive: bool) -> Subject:
    mean = Measure("mean", f"mean {column}", Higher.WORSE if punitive else Higher.BETTER)
    mean = _level(mean, counts, "output", counts.decision.known)
    return Subject(
        [mean],
        [Criterion("value_parity", f"Is {column} alike on average?", (mean,), main=True)],
        lambda view: means.mean(view.counts, view.grouping, "output", view.counts.decision.known),
        {mean.name: _scale(counts, "output", counts.decision.known)},
    )


def _multiclass(counts: Counts) -> Subject:
    """Overall accuracy, and each class against the rest. No class is taken to be the good one."""
    classes = [name for name in counts.decision.names if name is not None]
    labelled = counts.plan.label is not None
    plain = [rates.SELECTION_RATE, *[rates.TPR, rates.FPR, rates.PPV] * labelled]
    by_class = {rate: tuple(rate.for_class(name) for name in classes) for rate in plain}
    measures = [rates.ACCURACY] * labelled + [
        r for row in zip(*by_class.values(), strict=True) for r in row
    ]
    main = [c for c in _possible(criteria.CRITERIA, plain) if c.main]
    judged = [replace(criteria.ACCURACY_PARITY, main=True)] * labelled + [
        replace(
            criterion,
            question=f"For each class: {criterion.question[0].lower()}{criterion.question[1:]}",
            measures=tuple(r for rate in criterion.measures for r in by_class[rate]),  # type: ignore[index]
        )
        for criterion in main
    ]

    def estimate(view: View) -> Estimates:
        rows = view.counts
        parts = [
            Confusion.of(rows, view.grouping, code).rates(plain) for code in range(len(classes))
        ]
        if labelled:
            parts.insert(0, Confusion.of_agreement(rows, view.grouping).rates([rates.ACCURACY]))
        return Estimates.stack(parts)

    return Subject(measures, judged, estimate)
