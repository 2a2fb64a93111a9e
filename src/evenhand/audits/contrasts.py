"""The part of a result that sets groups side by side, where the rows are not people."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from evenhand.audits import displays, documents, findings
from evenhand.audits.parts import Answer, Harm, Line, Part
from evenhand.audits.words import Words, group_name
from evenhand.errors import InputError, listing, quote
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.counts import Grouping
from evenhand.measure.criteria import Criterion, Limits, Verdict
from evenhand.measure.groups import without_blank
from evenhand.measure.paired import FEWEST_UNITS, MOST_GROUPS, Paired, PairedComparison
from evenhand.measure.rates import Measure
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Chart, Finding, Grid, Row, Section, Table
from evenhand.tables.sample import Grouper, Sample


@dataclass(frozen=True, kw_only=True)
class Figure(Measure):
    """A measure that knows its kind of harm, and how to put a pair of groups in a sentence."""

    kind: Harm
    #: Has {first} and {x} for the higher group and its figure, {second} and {y} for the lower.
    sentence: str

    @property
    def harm(self) -> Harm:
        return self.kind


class Standard(NamedTuple):
    """What groups are held to, and what the intervals are over."""

    limits: Limits
    #: How many parts share the chance of a false finding.
    shared_by: int
    #: The independent units, in the plural: "lists", "users", "templates".
    units: str

    @property
    def alpha(self) -> float:
        """The chance of a false finding anywhere in the result."""
        return round(1 - self.limits.confidence, 12)

    @property
    def confidence_each(self) -> float:
        """The confidence of a part that has one figure, so that all hold together."""
        return 1 - self.alpha / self.shared_by


def grouping(rows: pl.DataFrame, attributes: tuple[str, ...], bins: Mapping[str, Any]) -> Grouping:
    """The groups that some columns form, named as an audit names them."""
    grouper, index = Grouper.of(Sample(rows), attributes, bins)
    if len(grouper.groups) > MOST_GROUPS:
        raise InputError(
            f"There are {len(grouper.groups):,} groups in {listing(map(quote, attributes))}, and "
            f"the limit here is {MOST_GROUPS}.\nMerge the rare ones, or take fewer attributes."
        )
    return Grouping(attributes, grouper.groups, index)


@dataclass(frozen=True)
class _Words(Words):
    units: str = "units"

    def contrast(self, comparison: Comparison, measure: Measure, pair: tuple[int, int]) -> str:
        if not isinstance(measure, Figure):
            return super().contrast(comparison, measure, pair)
        first, second = (quote(group_name(comparison, group)) for group in pair)
        x, y = (figures.amount(comparison.figure(measure, g).value, measure.percent) for g in pair)
        return measure.sentence.format(first=first, x=x, second=second, y=y)

    def why_unsettled(self, comparison: Comparison, measure: Measure) -> str | None:
        reason = super().why_unsettled(comparison, measure)
        if not reason or comparison.compared.sum() < 2 or comparison.undefined(measure):
            return reason
        if np.isinf(comparison.gap(measure).difference.high):
            return f"An interval needs each group to be in at least {FEWEST_UNITS} {self.units}."
        if needed := comparison.people_needed([measure]):
            times = needed / comparison.people[comparison.compared].sum()
            return f"About {figures.number(times, 2)} times as many {self.units} would settle it."
        return reason.replace("people", self.units)


@dataclass(frozen=True, eq=False)
class Contrasts(Part):
    """One attribute's groups in some measures, with the intervals and verdicts of an audit."""

    title: str
    comparison: Comparison
    units: str

    @classmethod
    def of(
        cls,
        title: str,
        groups: Grouping,
        measured: Mapping[Figure, Paired],
        standard: Standard,
    ) -> Self:
        measures = tuple(measured)
        criteria = tuple(Criterion(m.name, m.title, (m,), main=True) for m in measures)
        estimates, correlation = Paired.stack(list(measured.values()))
        comparison = PairedComparison(
            Terms(measures, criteria, standard.limits, standard.shared_by),
            groups.attributes,
            groups.groups,
            estimates.n.max(axis=0),
            estimates,
            without_blank(groups.groups),
            correlation=correlation,
        )
        return cls(title, comparison, standard.units)

    @cached_property
    def _words(self) -> Words:
        return _Words(punitive=False, units=self.units)

    @property
    def _measures(self) -> tuple[Measure, ...]:
        return self.comparison.terms.measures

    def answers(self) -> list[Answer]:
        return [self._answer(measure) for measure in self._measures if isinstance(measure, Figure)]

    def _answer(self, measure: Figure) -> Answer:
        comparison, label = self.comparison, f"{measure.title}, by {self.comparison.title}"
        finding = findings.difference_finding(
            comparison, measure, self._words, label, names_harm=False
        )
        if finding is None:
            reason = self._words.why_unsettled(comparison, measure) or ""
            finding = Finding(Verdict.INCONCLUSIVE, label, reason)
        elif finding.verdict is Verdict.PASS and not comparison.gap(measure).real:
            finding = Finding(Verdict.PASS, label, "No two groups differ by more than the limits.")
        return Answer(measure.kind, finding, comparison.gap(measure).real)

    def shown(self, full: bool) -> list[int]:
        return displays.shown_groups(self.comparison, 60 if full else 12)

    def section(self, full: bool) -> Section:
        comparison, measures, groups = self.comparison, self._measures, self.shown(full)
        rows: list[Row] = [
            [group_name(comparison, group, bare=True)]
            + [figures.cell(comparison.figure(m, group), m.percent, not full) for m in measures]
            for group in groups
        ]
        header = [comparison.title, *(figures.sentence_case(m.title) for m in measures)]
        caption = "Shares are percentages. " * any(measure.percent for measure in measures)
        caption += findings.limits_sentence(comparison.terms, measures)
        if more := len(comparison.groups) - len(groups):
            caption += f" The JSON has {more:,} more groups."
        blocks: list[Block] = [Table(header, rows, caption)]
        if full:
            blocks.insert(0, Grid([self._dots(measure, groups) for measure in measures]))
        return Section(f"{self.title}, by {comparison.title}", blocks)

    def _dots(self, measure: Measure, groups: list[int]) -> Chart:
        comparison = self.comparison
        dots = displays.group_dots(comparison, measure, self._words, groups)
        name = "_".join([measure.name, *comparison.attributes])
        return charts.dots(name, figures.sentence_case(measure.title), {"": dots}, measure.percent)

    def content(self) -> dict[str, Any]:
        criteria = documents.criteria(self.comparison, self._words)
        for entry, measure in zip(criteria, self._measures, strict=True):
            del entry["people_needed"], entry["n"]  # the reason says it, in the right unit
            entry |= {"harm": measure.harm, "units": self.units}
        groups = documents.groups(self.comparison, self._words, labelled=False, weighted=False)
        return {"groups": groups, "criteria": criteria}

    def lines(self) -> list[Line]:
        c = self.comparison
        return [
            Line(c.title, name, m.name, c.figure(m, group), c.n(m, group))
            for group, names in enumerate(c.groups)
            for name in [group_name(c, group, bare=True) if any(names) else None]
            for m in self._measures
        ]
