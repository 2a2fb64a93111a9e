"""The findings of an audit as sentences, the most important first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evenhand.audits.words import Words, group_name, settling
from evenhand.errors import listing
from evenhand.measure import rates
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.criteria import Criterion, Verdict
from evenhand.measure.rates import Measure
from evenhand.report import figures
from evenhand.report.blocks import Finding


class Found(NamedTuple):
    """A finding, with what it is about."""

    finding: Finding
    comparison: Comparison
    #: None for a finding that sums up several measures in which no difference was shown.
    measure: Measure | None


def limits_sentence(terms: Terms, measures: Sequence[Measure]) -> str:
    """The limits in words."""
    by_tolerance: dict[str, list[str]] = {}
    for measure in measures:
        if (tolerance := terms.tolerance(measure)) is not None:
            text = f"{100 * tolerance:g} points" if measure.percent else f"{tolerance:,g}"
            by_tolerance.setdefault(text, []).append(measure.title)
    differences = [
        text if len(by_tolerance) == 1 else f"{text} in {listing(titles, most=2)}"
        for text, titles in by_tolerance.items()
    ]
    parts = [f"a difference of at most {listing(differences)}"] if differences else []
    if any(terms.min_ratio(measure) for measure in measures):
        parts.append(f"a ratio of at least {terms.limits.min_ratio:g}")
    return f"Limits: {' and '.join(parts)}, at {100 * terms.limits.confidence:g}% confidence."


def difference_finding(
    comparison: Comparison, measure: Measure, words: Words, label: str, names_harm: bool = True
) -> Finding | None:
    """The best-supported pair in one measure, whatever its verdict."""
    gap = comparison.gap(measure)
    if gap.lead is None:
        return None
    difference = comparison.lead(measure)[0]
    text = words.contrast(comparison, measure, gap.lead)
    asides = [
        f"The difference is {figures.distance(difference.value, measure.percent)} "
        f"(interval {figures.span(difference, measure.percent)})."
    ]
    if (worse := words.worse_off(comparison, measure)) is not None:
        assumed = measure.harm == "allocation" and words.rule and not words.punitive
        harm = f" ({measure.harm}{', if being selected helps' * bool(assumed)})" * names_harm
        asides.append(f"Worse off: {group_name(comparison, worse)}{harm}.")
    if gap.verdict is Verdict.PASS and gap.real:
        text += " This difference is real, but within the limits."
    elif gap.verdict is Verdict.INCONCLUSIVE:
        real = "This difference is real, but not shown to exceed the limits."
        text += f" {real if gap.real else 'This could be chance.'}"
        asides.append(words.why_unsettled(comparison, measure) or "")
    return Finding(gap.verdict, label, text, " ".join(asides))


def findings(
    comparisons: Sequence[Comparison], words: Words, lead: Criterion | None
) -> list[Found]:
    """The chosen criterion first; then failures, then real differences, then the rest."""
    ranked = [entry for c in comparisons for entry in _of_comparison(c, words, lead)]
    return [found for _, found in sorted(ranked, key=lambda entry: entry[0])]


def _of_comparison(
    comparison: Comparison, words: Words, lead: Criterion | None
) -> Iterator[tuple[tuple[bool, int], Found]]:
    judged = comparison.terms.criteria
    first = [c for c in judged if c == lead] + [c for c in judged if c.main and c != lead]
    criterion_of: dict[str, tuple[Measure, Criterion]] = {}
    for criterion in (*first, *judged):
        for measure in criterion.measures:
            criterion_of.setdefault(measure.name, (measure, criterion))
    # Where a decision hurts, a false positive is the error that matters most.
    early = {rates.SELECTION_RATE.name: 0, rates.FPR.name: 1 if words.punitive else 2}
    ordered = sorted(
        criterion_of.values(), key=lambda p: (p[1] != lead, not p[1].main, early.get(p[0].name, 2))
    )

    failed = False
    quiet: dict[tuple[bool, Verdict], list[Measure]] = {}
    for measure, criterion in ordered:
        gap, chosen = comparison.gap(measure), criterion == lead
        fails = gap.verdict is Verdict.FAIL
        if criterion not in first and (not fails or failed):
            continue  # a lesser criterion speaks only if it is the first sign of trouble
        failed |= fails
        label = f"{criterion.title}, by {comparison.title}"
        finding = difference_finding(comparison, measure, words, label) if gap.real else None
        if finding is None:
            quiet.setdefault((chosen, gap.verdict), []).append(measure)
        else:
            yield (not chosen, 0 if fails else 1), Found(finding, comparison, measure)

    for (chosen, verdict), measures in quiet.items():
        titles = listing(map(words.name, measures), "or", most=4)
        label = f"{lead.title if lead and chosen else 'No difference shown'}, by {comparison.title}"
        if verdict is Verdict.PASS:
            text, aside = f"No two groups differ by more than the limits in {titles}.", ""
        else:
            text = (
                f"No difference is shown in {titles}, but one beyond the limits is not ruled out."
            )
            needed = comparison.people_needed(measures)
            hardest = next((m for m in measures if not comparison.people_needed([m])), measures[0])
            aside = (
                settling(comparison, needed)
                if needed
                else words.why_unsettled(comparison, hardest) or ""
            )
            if all(comparison.gap(measure).lead is None for measure in measures):
                text, aside = f"Groups cannot be compared in {titles}. {aside}", ""
        rank = 2 if verdict is Verdict.INCONCLUSIVE else 3
        yield (not chosen, rank), Found(Finding(verdict, label, text, aside), comparison, None)


def failing(comparison: Comparison, criterion: Criterion) -> tuple[Measure, tuple[int, int]] | None:
    """The measure and the pair of groups, higher first, that most surely break a criterion."""
    gaps = {measure: comparison.gap(measure) for measure in criterion.measures}
    found = [(m, gap.lead) for m, gap in gaps.items() if gap.lead and gap.verdict is Verdict.FAIL]
    return max(found, key=lambda case: comparison.lead(case[0])[0].low, default=None)


def headline(
    comparisons: Sequence[Comparison], judged: Sequence[Criterion], verdict: Verdict, words: Words
) -> str:
    """The answer in one sentence and, where a single criterion fails, its clearest case."""
    titles = [
        comparison.title
        for comparison in comparisons
        if Verdict.worst(map(comparison.verdict, judged)) is verdict
    ]
    alone = [
        title
        for title in titles
        if title in {c.title for c in comparisons if len(c.attributes) == 1}
    ]
    by = listing(alone or titles)
    on = f"On {judged[0].words}, " if len(judged) == 1 else ""
    sentence = {
        Verdict.FAIL: f"results differ by {by}, beyond the limits.",
        Verdict.INCONCLUSIVE: f"this data cannot settle whether gaps by {by} exceed the limits.",
        Verdict.PASS: f"differences by {by} are within the limits.",
    }[verdict]
    for comparison in comparisons if on else ():
        if case := failing(comparison, judged[0]):
            higher, lower = (group_name(comparison, group) for group in case[1])
            sentence += f" The {words.name(case[0])} is higher for {higher} than for {lower}."
            break
    return figures.sentence_case(on + sentence)


def in_brief(found: Sequence[Found], most: int = 5) -> list[Found]:
    """The first few findings, with room kept for the first of each comparison."""
    firsts = {id(entry.comparison): index for index, entry in reversed(list(enumerate(found)))}
    rest = [index for index in range(len(found)) if index not in firsts.values()]
    kept = {*firsts.values(), *rest[: max(most - len(firsts), 1)]}
    return [entry for index, entry in enumerate(found) if index in kept]
