"""Which of many words or labels go with a group, allowing for how many were tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from evenhand.audits.contrasts import Standard
from evenhand.audits.parts import Answer, Line, Part
from evenhand.errors import listing, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Floats, finite, share
from evenhand.measure.gaps import Interval
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Finding, Row, Section, Table, Text
from evenhand.report.figures import p_text

_MOST_SHOWN, _MOST_IN_BRIEF = 40, 10


class Leaning(NamedTuple):
    """One word or label, and the group that it leans to."""

    subject: str
    group: str
    figure: Interval
    #: Corrected for everything that the probe tested, by Bonferroni's method.
    p_value: float
    n: int
    sentence: str
    #: Further figures, by their names in the JSON.
    more: Mapping[str, float]


class Column(NamedTuple):
    title: str
    percent: bool = False


@dataclass(frozen=True, eq=False)
class Leanings(Part):
    #: What the subjects are, in the singular, and what the groups are groups of.
    noun: str
    attribute: str
    #: By name: the main figure, and then those of `Leaning.more`.
    figures: Mapping[str, Column]
    caption: str
    #: The strongest first.
    leanings: Sequence[Leaning]
    alpha: float
    #: How many subjects were tried.
    tried: int
    #: Whether a subject is only nearer to its group than the other subjects are.
    relative: bool = False

    @property
    def real(self) -> list[Leaning]:
        return [leaning for leaning in self.leanings if leaning.p_value <= self.alpha]

    @property
    def _toward(self) -> str:
        return "Nearer than the rest to" if self.relative else "With"

    def answers(self) -> list[Answer]:
        label, real = f"{self.noun}s, by {self.attribute}", self.real
        claim = "differ from the rest" if self.relative else "go with a group"
        if not real:
            text = f"None of {self.tried:,} {self.noun}s is shown to {claim}."
            return [Answer("stereotype", Finding(None, label, text), False)]
        by_group: dict[str, list[Leaning]] = {}
        for leaning in real:
            by_group.setdefault(leaning.group, []).append(leaning)
        strongest = list(by_group.items())[:5]
        text = " ".join(own[0].sentence for _, own in strongest[:2])
        aside = f"Of {self.tried:,} {self.noun}s, these {claim} beyond chance. " + " ".join(
            f"{self._toward} {quote(group)}: {listing((quote(o.subject) for o in own), most=4)}."
            for group, own in strongest
        )
        return [Answer("stereotype", Finding(None, label, text, aside), True)]

    def section(self, full: bool) -> Section:
        shown = sorted(self.leanings, key=lambda leaning: leaning.p_value > self.alpha)
        shown = shown[: _MOST_SHOWN if full else _MOST_IN_BRIEF]
        (name, main), *more = self.figures.items()
        rows: list[Row] = [
            [
                one.subject,
                one.group,
                figures.cell(one.figure, main.percent, not full),
                *(figures.bare(one.more[key], column.percent) for key, column in more),
                p_text(one.p_value),
            ]
            for one in shown
        ]
        header = [
            self.noun.capitalize(),
            self._toward if self.relative else "Leans to",
            *(c.title for c in self.figures.values()),
            "p",
        ]
        caption = f"{self.caption} p allows for all that were tried."
        blocks: list[Block] = [
            Table(header, rows, caption, 2) if rows else Text("None stands out.")
        ]
        if full and shown:
            panels: dict[str, list[charts.Dot]] = {}
            for one in shown:
                dot = charts.Dot(
                    one.subject, one.figure, "plain" if one.p_value <= self.alpha else "faint"
                )
                panels.setdefault(f"{self._toward} {one.group}", []).append(dot)
            title = f"{main.title.removesuffix(', %')} (grey could be chance)"
            blocks.insert(0, charts.dots(f"{name}_{self.attribute}", title, panels, main.percent))
        return Section(f"{self.noun.capitalize()}s, by {self.attribute}", blocks)

    def content(self) -> dict[str, Any]:
        name = next(iter(self.figures))
        entries = [
            {
                "subject": one.subject,
                "group": {self.attribute: one.group},
                name: one.figure.to_dict(),
                **{key: finite(value) for key, value in one.more.items()},
                "n": one.n,
                "p_value_adjusted": one.p_value,
                "real": one.p_value <= self.alpha,
                "harm": "stereotype",
            }
            for one in self.leanings
        ]
        return {"leanings": entries}

    def lines(self) -> list[Line]:
        name = next(iter(self.figures))
        return [
            Line(self.attribute, one.group, f"{name}[{one.subject}]", one.figure, one.n)
            for one in self.leanings
        ]


def strongest_groups(scores: Floats, standard: Standard) -> list[tuple[int, Interval, float]]:
    """For each subject: its highest group, that group's lead over the others' mean, and p.

    `scores` is units by subjects by groups, and the test is a t-test over the units.
    """
    units, subjects, groups = scores.shape
    leads = (scores - scores.mean(axis=2, keepdims=True)) * groups / (groups - 1)
    found = []
    for own in leads.round(9).swapaxes(0, 1):  # so that rounding is never called a lead
        best = int(own.mean(axis=0).argmax())
        lead = own[:, [best]]
        t = np.nan_to_num(share(lead.mean() * np.sqrt(units), lead.std(ddof=units > 1) + 1e-9))
        p_value = float(stdtr(units - 1, -t)) if units >= paired.FEWEST_UNITS else 1.0
        interval = paired.ratio(lead, np.ones_like(lead)).intervals(standard.limits.confidence)[0]
        found.append((best, interval, min(p_value * subjects * groups * standard.shared_by, 1.0)))
    return found
