"""The result of an audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from evenhand.audits import documents, findings
from evenhand.audits.conflicts import conflict
from evenhand.audits.control import Control
from evenhand.audits.words import Words, group_name
from evenhand.errors import InputError, unknown
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.criteria import Criterion, Verdict
from evenhand.measure.plan import Plan
from evenhand.measure.rates import Measure
from evenhand.report.blocks import Report
from evenhand.report.result import Result, as_columns
from evenhand.tables.tidy import Tidy

_MOST_PAIRS = 5_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    """What `audit` found. It holds counts and figures, and no rows."""

    kind: ClassVar[str] = "audit"
    tidy: Tidy
    comparisons: tuple[Comparison, ...]
    words: Words
    lead: Criterion | None = None
    control: Control | None = None
    costs: tuple[float, float] | None = None

    @property
    def plan(self) -> Plan:
        return self.tidy.counts.plan

    @property
    def terms(self) -> Terms:
        return self.comparisons[0].terms

    @property
    def deciding(self) -> Sequence[Criterion]:
        """The criteria that `verdict` rests on: the chosen one, or else all."""
        return [self.lead] if self.lead else self.terms.criteria

    @property
    def leading(self) -> list[Criterion]:
        """The chosen criterion, then the main ones."""
        return [c for c in self.terms.criteria if c.main or c is self.lead]

    @property
    def leading_measures(self) -> list[Measure]:
        return list(dict.fromkeys(m for criterion in self.leading for m in criterion.measures))

    @property
    def verdict(self) -> Verdict:
        """The worst verdict on the chosen criterion or, if none was chosen, on any."""
        return Verdict.worst(c.verdict(rule) for c in self.comparisons for rule in self.deciding)

    @cached_property
    def findings(self) -> list[findings.Found]:
        """What was found, the gravest first."""
        return findings.findings(self.comparisons, self.words, self.lead)

    @property
    def headline(self) -> str:
        """The verdict in a sentence."""
        return findings.headline(self.comparisons, self.deciding, self.verdict, self.words)

    @property
    def conflicts(self) -> list[dict[str, Any]]:
        """Why these groups cannot meet every criterion at once, where that is so."""
        alone = (c for c in self.comparisons if len(c.attributes) == 1)
        return [found for c in alone if (found := conflict(c, self.words))]

    def judged(self, comparisons: Sequence[Comparison]) -> dict[str, Any]:
        labelled, weighted = self.plan.label is not None, self.plan.weight is not None
        words = self.words
        return {
            "groups": [
                g for c in comparisons for g in documents.groups(c, words, labelled, weighted)
            ],
            "criteria": [entry for c in comparisons for entry in documents.criteria(c, words)],
        }

    def content(self) -> dict[str, Any]:
        content = {
            "rows": {"read": self.tidy.rows_read, "used": self.tidy.rows_used},
            "verdict": self.verdict.value,
            "findings": [found.finding.text for found in self.findings],
            **self.judged(self.comparisons),
            "comparisons": [e for c in self.comparisons for e in documents.against_baseline(c)],
            "conflicts": self.conflicts,
        }
        if self.costs is not None:
            content["costs"] = [e for c in self.comparisons for e in documents.costs(c, self.costs)]
        if control := self.control:
            strata = [dict(zip(control.columns, names, strict=True)) for names in control.strata]
            content["control"] = {
                "columns": list(control.columns),
                "pooled": [entry.to_dict(strata, control.factor) for entry in control.pooled],
                "strata": [
                    {"stratum": stratum, **self.judged(within)}
                    for stratum, within in zip(strata, control.within, strict=True)
                ],
            }
        return content

    def columns(self) -> Mapping[str, Sequence[Any]]:
        """One row for each group and measure."""
        names = [measure.name for measure in self.terms.measures]
        rows = [
            (c.title, None if set(c.groups[g]) == {None} else group_name(c, g, bare=True))
            for c in self.comparisons
            for g in range(len(c.groups))
        ]
        figures = np.hstack([c.intervals.swapaxes(1, 2).reshape(3, -1) for c in self.comparisons])
        sizes = np.concatenate([c.estimates.n.T.ravel() for c in self.comparisons])
        return {
            "attribute": [title for title, _ in rows for _ in names],
            "group": [name for _, name in rows for _ in names],
            "rate": names * len(rows),
            **dict(zip(("value", "low", "high"), figures, strict=True)),
            "n": sizes.astype(int),
        }

    def verdicts(self) -> Any:
        """A frame with one row for each criterion and attribute: its verdict, gap and ratio."""
        return self.frame(self.verdict_columns())

    def verdict_columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [
            (
                c.title,
                rule.name,
                c.verdict(rule).value,
                *gap,
                *ratio,
                c.people_needed(rule.measures),
            )
            for c in self.comparisons
            for rule in self.terms.criteria
            for gap, ratio in [c.widest(rule)]
        ]
        names = [
            "attribute",
            "criterion",
            "verdict",
            *_ends("gap"),
            *_ends("ratio"),
            "people_needed",
        ]
        return as_columns(names, rows)

    def pairs(self, rate: str | None = None) -> Any:
        """A frame with the difference and the ratio of every compared pair, in one rate or all."""
        measures = [measure.name for measure in self.terms.measures]
        if rate is not None and rate not in measures:
            raise unknown("This audit has no rate", rate, measures)
        rows: list[tuple[Any, ...]] = []
        for c in self.comparisons:
            present = np.flatnonzero(c.compared)
            if c.reference is not None:
                first = present[present != c.reference]
                second = np.full_like(first, c.reference)
            elif len(present) ** 2 * len(measures) > _MOST_PAIRS:
                raise InputError(f"{c.title} has too many pairs to list. Give a reference group.")
            else:
                first, second = present[np.array(np.triu_indices(len(present), 1))]
            figures = np.vstack(c.pairs(first.tolist(), second.tolist()))
            names = [group_name(c, group, bare=True) for group in range(len(c.groups))]
            rows += [
                (
                    c.title,
                    name,
                    names[a],
                    names[b],
                    *c.estimates.n[row, [a, b]].astype(int).tolist(),
                    *figures[:, row, i].tolist(),
                )
                for row, name in enumerate(measures)
                if rate in (None, name)
                for i, (a, b) in enumerate(zip(first, second, strict=True))
            ]
        titles = [
            "attribute",
            "rate",
            "group",
            "against",
            "n",
            "n_against",
            *_ends("difference"),
            *_ends("ratio"),
        ]
        return self.frame(as_columns(titles, rows))

    def describe(self, full: bool) -> Report:
        from evenhand.audits import sections

        return sections.report(self, full)


def _ends(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]
