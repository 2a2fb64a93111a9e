"""`audit` and `count`: from data and options to a verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from evenhand.audits.control import controlled
from evenhand.audits.result import Audit
from evenhand.audits.subjects import Subject, View, subjects_for
from evenhand.audits.words import Words
from evenhand.errors import InputError, plural, quote
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.counts import Counts
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Criterion, Limits
from evenhand.measure.estimates import Estimates
from evenhand.measure.groups import without_blank
from evenhand.measure.options import error_costs, seed
from evenhand.measure.plan import Plan
from evenhand.measure.rates import LABELLED, REJECTED, SELECTED
from evenhand.tables.names import find_name
from evenhand.tables.request import by_column, count_rows
from evenhand.tables.sources import Origin
from evenhand.tables.tidy import Tidy, tidy
from evenhand.tables.unknowns import with_unknowns_blank


def count(
    data: Any = None,
    *,
    groups: Any = None,
    label: Any = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    value: Any = None,
    task: str | None = None,
    positive: Any = None,
    weight: Any = None,
    count: Any = None,
    bins: Any = None,
    unknown: Any = None,
    control: Any = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Counts:
    """Count rows now, to audit later. The options are those of `audit`.

    Counts hold no rows. They add with `+`, save as JSON, and `audit` takes them as its data.

    >>> monday = count(groups=["a", "b"], decision=[1, 0])
    >>> tuesday = count(groups=["a", "b"], decision=[1, 1])
    >>> [group["selected"] for group in audit(monday + tuesday).to_dict()["groups"]]
    [2, 1]
    """
    return count_rows(data, _columns(locals()), sheet=sheet, decimal=decimal)[0]


def audit(
    data: Any = None,
    *,
    groups: Any = None,
    label: Any = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    value: Any = None,
    task: str | None = None,
    positive: Any = None,
    punitive: bool = False,
    weight: Any = None,
    count: Any = None,
    bins: Any = None,
    reference: Any = None,
    unknown: Any = None,
    control: Any = None,
    criterion: str | None = None,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    metric: Callable[..., float] | None = None,
    curves: bool = True,
    title: str | None = None,
    positive_means: str | None = None,
    negative_means: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    random_state: int | None = 0,
) -> Audit:
    """Find out whether a model treats some groups worse, and how sure that is.

    Args:
        data: A path, a pattern or a list of paths; a pandas, Polars, Arrow, DuckDB or Spark
            frame; or `Counts`. Leave it out to give arrays in place of column names.
        groups: The protected attributes. Each is audited alone, and then their intersection.
        label: The true outcome. Without it, only selection is audited.
        decision: The model's decision, class or predicted amount.
        score: The model's score. Without `threshold`, the scores themselves are audited.
        threshold: Makes the decision `score >= threshold`.
        value: Any per-row quality figure, whose mean is audited in place of a model's output.
        task: "binary", "multiclass" or "regression", where the values do not make it plain.
        positive: The positive value or values, or a mapping from column to them.
        punitive: Whether a positive decision, or a higher figure, hurts the person.
        weight: A survey weight. Intervals use the effective sample size.
        count: How many people each row stands for.
        bins: Band edges by attribute, like `{"age": [25, 45]}`; "none" if its numbers are codes.
        reference: The group to compare others with, like `{"race": "White"}`.
        unknown: Values that name no group, like "Prefer not to say". They count as blank.
        control: Legitimate factors. The audit is repeated within their strata, and pooled.
        criterion: The criterion to lead with, and to base `verdict` on.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        confidence: How sure a "pass" or a "fail" must be. By default, 0.95.
        cost_fp: The cost of a false positive.
        cost_fn: The cost of a false negative.
        metric: Your own `metric(y_true, y_pred)`, audited with a bootstrap.
        curves: Whether to keep score levels beside a threshold, for the report's curves and
            sliders. Counting is faster without them.
        title: The report's title.
        positive_means: Plain words for a positive outcome, to follow "people who": "reoffended".
        negative_means: The same for a negative one: "did not reoffend".
        sheet: The sheet of a workbook.
        decimal: "." or ",", for a file in which "1,234" could be read two ways.
        random_state: Seeds the bootstrap of `metric`.

    Raises:
        InputError: If the data or an option cannot be used.

    >>> result = audit(groups=["a"] * 100 + ["b"] * 100, decision=[1] * 125 + [0] * 75)
    >>> print(result.verdict)
    fail
    """
    columns, random_state = _columns(locals()), seed(random_state)
    limits = Limits.given(tolerance, min_ratio, confidence)
    costs = error_costs(cost_fp, cost_fn) if (cost_fp, cost_fn) != (None, None) else None
    if metric is not None:
        from evenhand.audits.custom import custom

        if costs or criterion or unknown is not None or control is not None:
            raise InputError(
                "--metric is audited on its own: leave out costs, --criterion, --unknown and "
                "--control."
            )
        ready, origin, subject = custom(metric, data, columns, sheet, decimal, random_state)
        subjects, lead = [subject], None
    else:
        keep = curves or threshold is None or criterion is not None
        raw, origin = count_rows(
            data, columns, sheet=sheet, decimal=decimal, scores="levels" if keep else "none"
        )
        ready = tidy(with_unknowns_blank(raw))
        subjects, lead = subjects_for(ready, criterion, costs, punitive)
    result = judge(
        ready, subjects, limits, origin, lead=lead, punitive=punitive, reference=reference
    )
    given = dict(result.options, cost_fp=cost_fp, cost_fn=cost_fn, sheet=sheet, decimal=decimal)
    given |= {"title": title, "positive_means": positive_means, "negative_means": negative_means}
    if metric is not None:
        given |= {"value": None} | {k: v for k, v in columns.items() if isinstance(v, str | float)}
        given |= {"metric": subjects[0].measures[0].name, "random_state": random_state}
    options = {name: item for name, item in given.items() if item is not None}
    words = replace(result.words, meanings=(negative_means, positive_means))
    return replace(result, costs=costs, options=options, words=words)


def _columns(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {option.name: arguments[option.name] for option in fields(Plan)}


def judge(
    ready: Tidy,
    subjects: Sequence[Subject],
    limits: Limits,
    origin: Origin,
    *,
    lead: Criterion | None = None,
    punitive: bool = False,
    reference: Any = None,
    least_people: float = 0,
    attribute_sets: Sequence[tuple[str, ...]] = (),
    shared_by: int = 1,
) -> Audit:
    """Compare the groups of tidy counts, in all the plan's attribute sets unless some are given.

    Groups with fewer than `least_people` only look on. `shared_by` is the number of audits that
    share this one's allowance for error.
    """
    counts = ready.counts
    plan = counts.plan
    attribute_sets = attribute_sets or plan.attribute_sets
    references = _references(counts, reference)
    binary = plan.decides and not ready.multiclass
    terms = Terms(
        tuple(measure for subject in subjects for measure in subject.measures),
        tuple(sorted((c for s in subjects for c in s.criteria), key=lambda c: c is not lead)),
        limits,
        len(attribute_sets) * shared_by,
        {name: scale for subject in subjects for name, scale in subject.scales.items()},
    )

    def compare(part: Counts, parts: int = 1) -> list[Comparison]:
        own = terms if parts == 1 else replace(terms, shared_by=terms.shared_by * parts)
        comparisons = []
        for attributes in attribute_sets:
            grouping = part.grouped(attributes)
            people = grouping.total(part.people)
            compared = without_blank(grouping.groups) & (people >= least_people)
            wanted = tuple(references.get(name) for name in attributes)
            named = None not in wanted and wanted in grouping.groups
            at = grouping.groups.index(wanted) if named else None
            view = View(part, grouping, compared)
            estimates = Estimates.stack([subject.estimate(view) for subject in subjects])
            confusion = view.confusion if binary else None
            comparisons.append(
                Comparison(
                    *(own, attributes, grouping.groups, people, estimates, compared, at, confusion),
                    absent=tuple(name for a in attributes for name in ready.absent.get(a, ())),
                )
            )
        return comparisons

    comparisons = compare(counts)
    words = Words.of(ready, punitive)
    leading = [lead] if lead else [criterion for criterion in terms.criteria if criterion.main]
    measures = list(dict.fromkeys(m for criterion in leading for m in criterion.measures))
    options = {name: item for name, item in vars(plan).items() if item or item == 0}
    options |= {"punitive": punitive} if punitive else {}
    options |= {"reference": references} if references else {}
    options |= {"criterion": lead.name} if lead else {}
    if limits.chosen:
        given = {"tolerance": limits.tolerance, "min_ratio": limits.min_ratio}
        options |= {name: limit for name, limit in given.items() if limit is not None}
    return Audit(
        origin=origin,
        notes=(*ready.notes, *_notes(comparisons, words, references)),
        options=options | {"confidence": limits.confidence},
        tidy=ready,
        comparisons=tuple(comparisons),
        words=words,
        lead=lead,
        control=controlled(counts, comparisons, measures, compare) if plan.control else None,
    )


def _references(counts: Counts, reference: Any) -> dict[str, str]:
    found = {}
    for column, value in by_column(reference, counts.plan.groups, "--reference", "VALUE").items():
        names = counts.attributes[column].names
        found[column] = str(names[find_name(value, names, f"Column {quote(column)} has no group")])
    return found


def _notes(
    comparisons: Sequence[Comparison], words: Words, references: Mapping[str, str]
) -> list[str]:
    """What limits the comparisons."""
    notes = []
    for comparison in comparisons:
        if (groups := int(comparison.compared.sum())) < 2:
            notes.append(
                f"{quote(comparison.title)} has {'only one group' if groups else 'no group'}, so "
                "nothing can be compared and nothing passes."
            )
        elif references and comparison.reference is None and len(comparison.attributes) > 1:
            notes.append(
                f"No reference group is in {comparison.title}, so every pair is compared there."
            )
    confusion = comparisons[0].confusion
    if confusion is None:
        return notes
    selected, rejected = (confusion.count(side).sum() for side in (SELECTED, REJECTED))
    if alike := words.constant(comparisons[0]):
        notes.append(alike)
    elif confusion.count(LABELLED).any():
        known = [confusion.count(side & LABELLED).sum() for side in (SELECTED, REJECTED)]
        if abs(known[0] / selected - known[1] / rejected) > 0.2:
            effect = "may mislead" if all(known) else "are undefined"
            notes.append(
                f"The outcome is known for {known[0]:,.0f} of "
                f"{plural(selected, 'person', 'people')} {words.verb} and {known[1]:,.0f} of "
                f"{rejected:,.0f} others, so true and false positive rates {effect}."
            )
    return notes
