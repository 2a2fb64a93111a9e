"""An audit's report: what it says, and in which order."""

import math
from collections.abc import Iterator, Sequence

from evenhand.audits import displays, documents, findings, method, score_sections
from evenhand.audits.control import Control
from evenhand.audits.result import Audit
from evenhand.audits.subjects import COST
from evenhand.audits.words import group_name
from evenhand.errors import listing, plural
from evenhand.measure.comparison import Comparison
from evenhand.measure.criteria import Criterion, Verdict
from evenhand.measure.rates import Measure
from evenhand.report import figures
from evenhand.report.blocks import (
    Block,
    Finding,
    Grid,
    Panel,
    Report,
    Row,
    Section,
    Table,
    Text,
    Value,
)

_MOST_FINDINGS = 8
_MOST_CHARTS_FOR_A_CRITERION = 4
_MOST_STRATA_SHOWN = 40


def report(audit: Audit, full: bool) -> Report:
    heading = title(audit, "Audit")
    return Report(heading, audit.headline, audit.verdict, list(_sections(audit, full)))


def title(audit: Audit, what: str) -> str:
    if own := audit.options.get("title"):
        return str(own)
    size = plural(audit.tidy.rows_used, "row")
    if audit.plan.count is not None:
        size = plural(audit.tidy.counts.people.sum(), "person", "people")
    return f"{what} of {audit.origin.title} ({size})"


def preamble(audit: Audit) -> Section:
    limits = findings.limits_sentence(audit.terms, audit.leading_measures)
    against = listing(
        f"{name} = {group}" for name, group in audit.options.get("reference", {}).items()
    )
    sentences = [
        audit.words.definition,
        limits,
        f"Groups are compared with {against}." * bool(against),
    ]
    return Section("", [Text(" ".join(filter(None, sentences)), "aside")])


def _sections(audit: Audit, full: bool) -> Iterator[Section]:
    yield preamble(audit)
    shown = findings.in_brief(audit.findings, _MOST_FINDINGS if full else 5)
    yield Section("Findings", [found.finding for found in shown])
    if full and (harmed := _worse_off(audit)):
        yield harmed
    if audit.control:
        yield _control(audit, audit.control, full)
    yield _verdicts(audit, full)
    if full:
        yield Section("The main criteria", _criteria(audit, audit.leading))
        if others := [c for c in audit.terms.criteria if c not in audit.leading]:
            yield Section("Other criteria", _criteria(audit, others), folded=True)
    if conflicts := audit.conflicts:
        keys = ["summary", "explanation"] if full else ["summary"]
        blocks = [Text(found[key]) for found in conflicts[: 3 if full else 1] for key in keys]
        advice = 'Choose one with the people affected; the command "evenhand choose" helps.'
        yield Section("Criteria that conflict", [*blocks, Text(advice, "aside")])
    if audit.costs:
        yield _costs(audit, audit.costs, full)
    yield Section("By group", displays.rate_tables(audit, full))
    if full:
        yield from displays.intersection(audit)
        yield from displays.matrices(audit)
        yield from score_sections.sections(audit)
        yield method.accounting(audit)
        yield method.method(audit)


def _worse_off(audit: Audit) -> Section | None:
    harms: dict[tuple[str, str, str], list[str]] = {}
    for finding, comparison, measure in audit.findings:
        worse = measure and audit.words.worse_off(comparison, measure)
        if measure is not None and worse is not None:
            higher = bool(measure.higher_is_worse(audit.words.punitive))
            small = "" if finding.verdict is Verdict.FAIL else " (not shown to exceed the limits)"
            key = comparison.title, group_name(comparison, worse), measure.harm  # type: ignore[arg-type]
            harms.setdefault(key, []).append(audit.words.direction(measure, higher) + small)
    if not harms:
        return None
    rows: list[Row] = [
        [Value(name, by), figures.sentence_case(harm), figures.sentence_case("; ".join(ways[:4]))]
        for (by, name, harm), ways in list(harms.items())[:30]
    ]
    caption = (
        "An allocation harm gives a group fewer opportunities or more penalties. A "
        "quality-of-service harm makes the model work less well for it. Each row is the "
        "best-supported case in some measure; other groups may be affected too."
    )
    return Section("Who is worse off", [Table(["Group", "Kind of harm", "How"], rows, caption, 3)])


def _verdicts(audit: Audit, full: bool) -> Section:
    shown = audit.terms.criteria if full else audit.leading
    comparisons = audit.comparisons

    tables: list[Block] = []
    for start in range(0, len(comparisons), 3):
        indexes = range(len(comparisons))[start : start + 3]
        rows = [
            [
                Value(c.title, audit.words.question(c) if full else ""),
                *(_gap(comparisons[i], c, full) for i in indexes),
            ]
            for c in shown
        ]
        header = ["Criterion", *(comparisons[i].title for i in indexes)]
        tables.append(Table(header, rows, text_columns=len(header)))
    unit = ", in points" if shown[0].measures[0].percent else ""
    caption = (
        f"Beside a fail is the gap of the pair that shows it most surely{unit}. Beside the rest "
        "is the most that any gap could be, which small groups make large."
    )
    if hidden := [c for c in audit.terms.criteria if c not in shown]:
        failing = sum(any(c.verdict(rule) is Verdict.FAIL for c in comparisons) for rule in hidden)
        caption += (
            f" --html and --json have {len(hidden)} more criteria, of which {failing or 'none'} "
            f"fail{'s' * (failing < 2)}."
        )
    return Section("Verdicts", [*tables, Text(caption, "aside")])


def _gap(comparison: Comparison, criterion: Criterion, full: bool) -> Value:
    """The pair that fails most surely or, if none does, the most that any gap could be."""
    verdict, percent = comparison.verdict(criterion), criterion.measures[0].percent
    if failing := findings.failing(comparison, criterion):
        measure, pair = failing
        names = " against ".join(group_name(comparison, group) for group in pair)
        gap = figures.bare(comparison.lead(measure)[0].value, percent)
        return Value(gap, names if full else "", verdict)
    most = comparison.widest(criterion)[0].high
    if not math.isfinite(most):
        return Value("", "undefined" if math.isnan(most) else "", verdict)
    up_to = "up to " if full else "\N{LESS-THAN OR EQUAL TO}"
    return Value("", up_to + figures.bare(most, percent), verdict)


def _criteria(audit: Audit, criteria: Sequence[Criterion]) -> list[Block]:
    """For each criterion, its leading finding and a chart for each of its measures."""
    rank = list(Verdict).index
    single: list[Block] = []
    wide: list[Block] = []
    drawn: set[Measure] = set()
    for criterion in criteria:
        # A measure that an earlier criterion has drawn stands right beside this one.
        measures = [m for m in criterion.measures if m not in drawn] or criterion.measures
        cases = [
            (c, m)
            for c in audit.comparisons
            for m in dict.fromkeys([*measures, *criterion.measures])
        ]
        cases.sort(
            key=lambda case: (rank(case[0].gap(case[1]).verdict), not case[0].gap(case[1]).real)
        )
        comparison, measure = cases[0]
        question = audit.words.question(criterion)
        label = f"{criterion.title}: {question[0].lower()}{question[1:]}"
        finding = findings.difference_finding(comparison, measure, audit.words, label) or Finding(
            Verdict.INCONCLUSIVE, label, audit.words.why_unsettled(comparison, measure) or ""
        )
        worst = list(dict.fromkeys(m for _, m in cases if m in measures))[
            :_MOST_CHARTS_FOR_A_CRITERION
        ]
        drawn.update(worst)
        charts = [displays.dots(audit, m) for m in criterion.measures if m in (measure, *worst)]
        if len(charts) == 1:
            single.append(Panel([finding, *charts]))
        else:
            wide.append(Panel([finding, Grid(charts)]))
    legend = (
        "Each dot is a group's figure, and its line the range that the true figure is likely to "
        "lie in. A diamond marks the group that is shown to be worse off."
    )
    first_is_wide = len(criteria[0].measures) > 1
    blocks = [*wide[:first_is_wide], *([Grid(single)] if single else []), *wide[first_is_wide:]]
    return [Text(legend, "aside"), *blocks]


def _control(audit: Audit, control: Control, full: bool) -> Section:
    notable = control.notable()
    blocks: list[Block] = []
    for entry in notable[: 6 if full else 3]:
        known = entry.by_stratum[entry.by_stratum == entry.by_stratum]
        aside = ""
        if not math.isnan(entry.p_value):
            aside = (
                f"Pooled difference {figures.distance(entry.within.value, entry.measure.percent)} "
                f"({figures.span(entry.within, entry.measure.percent)}), p = {entry.p_value:.2g}. "
                f"It points the other way in {(known < 0).sum()} of "
                f"{plural(len(known), 'stratum', 'strata')}."
            )
        label = f"{figures.sentence_case(entry.measure.title)}, by {entry.comparison.title}"
        text = entry.sentence(control.factor)
        blocks.append(Finding(None, label + ": REVERSES" * entry.reversed, text, aside))
    if full and notable:
        blocks.append(Grid([displays.strata_dots(control, entry) for entry in notable[:2]]))
    criteria = audit.leading[: 5 if full else 2]
    for index, overall in enumerate(audit.comparisons[: None if full else 1]):
        rows = [
            [control.name(stratum), f"{c.people.sum():,.0f}"]
            + [
                Value(
                    figures.cell(c.widest(rule)[0], rule.measures[0].percent).text,
                    "",
                    c.verdict(rule),
                )
                for rule in criteria
            ]
            for stratum, within in enumerate(control.within[: _MOST_STRATA_SHOWN if full else 10])
            for c in [within[index]]
        ]
        more = len(control.strata) - len(rows)
        caption = f"Verdict and largest gap by {overall.title} in each stratum."
        caption += f" The JSON has {more:,} more." * bool(more)
        blocks.append(Table([control.factor, "n", *(c.title for c in criteria)], rows, caption))
    caution = f"Holding {control.factor} fixed also hides any unfairness that works through it."
    return Section(f"With the same {control.factor}", [*blocks, Text(caution, "aside")])


def _costs(audit: Audit, prices: tuple[float, float], full: bool) -> Section:
    borne = (
        ["whoever decides", "the person"] if not audit.words.punitive else ["the person", "others"]
    )
    blocks: list[Block] = [
        Text(
            f"A false positive costs {prices[0]:,g} and falls mainly on {borne[0]}; a false "
            f"negative costs {prices[1]:,g} and falls mainly on {borne[1]}."
        )
    ]
    own = "from_false_positives" if audit.words.punitive else "from_false_negatives"
    for comparison in audit.comparisons:
        if len(comparison.attributes) > 1 and not full:
            continue
        if finding := findings.difference_finding(
            comparison, COST, audit.words, f"By {comparison.title}"
        ):
            pair = comparison.gap(COST).lead or (0, 0)
            chance = "" if comparison.gap(COST).real else " This could be chance."
            blocks.append(
                Finding(None, finding.label, audit.words.contrast(comparison, COST, pair) + chance)
            )
        entries = documents.costs(comparison, prices)
        rows: list[Row] = []
        for group in displays.shown_groups(comparison, 100 if full else 12):
            entry = {key: math.nan if x is None else x for key, x in entries[group].items()}
            rows.append(
                [
                    group_name(comparison, group, bare=True),
                    figures.cell(comparison.figure(COST, group), is_share=False),
                    figures.number(entry[own]),
                    figures.percent(entry["share_of_cost"]),
                    figures.percent(entry["share_of_people"]),
                ]
            )
        header = [
            comparison.title,
            "Cost for one person",
            "Borne by the person",
            "Share of cost",
            "Share of people",
        ]
        blocks.append(Table(header, rows))
    return Section("The cost of errors", blocks)
