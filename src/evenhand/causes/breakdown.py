"""`gap_breakdown`: how much of a gap goes with each feature, and how much with none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np
from scipy.special import stdtrit

from evenhand.audits.evidence import Evidence
from evenhand.audits.people import Options, People
from evenhand.audits.words import group_name
from evenhand.causes import oaxaca
from evenhand.causes.service import RowFigure, output
from evenhand.causes.waterfall import waterfall
from evenhand.errors import InputError, listing, quote
from evenhand.measure.comparison import Comparison
from evenhand.measure.gaps import Interval
from evenhand.measure.options import listed
from evenhand.measure.rates import Measure
from evenhand.report import figures
from evenhand.report.blocks import Block, Finding, Grid, Row, Table
from evenhand.report.result import as_columns
from evenhand.tables.names import find_name

_MOST_BARS = 10
FEWEST_PEOPLE = 10
_TOTALS = {
    "combined": "In combination",
    "explained": "All features",
    "unexplained": "Unexplained",
    "gap": "Whole gap",
}


class Split(NamedTuple):
    """One attribute's gap, the first group's figure minus the second's, and its parts."""

    attribute: str
    groups: tuple[str, str]
    n: tuple[int, int]
    gap: Interval
    #: Largest first. With `combined` they add up to `explained`, and then to `gap`.
    parts: dict[str, Interval]
    #: What goes with the features jointly, beyond the sum of their own parts.
    combined: Interval
    explained: Interval
    unexplained: Interval

    @property
    def totals(self) -> dict[str, Interval]:
        return {name: getattr(self, name) for name in _TOTALS}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Breakdown(Evidence):
    """A gap between two groups of each attribute, split among the features."""

    kind: ClassVar[str] = "gap_breakdown"
    title: ClassVar[str] = "Gap breakdown"
    caution: ClassVar[str] = (
        "These are associations. A part that goes with a feature is not thereby fair, since the "
        "feature may be a proxy, and the unexplained part may go with one that was not recorded."
    )

    measure: Measure
    splits: tuple[Split, ...]

    def _size(self, value: float) -> str:
        return figures.distance(value, self.measure.percent)

    @property
    def headline(self) -> str:
        split = self.splits[0]
        return (
            f"Of a gap of {self._size(split.gap.value)} by {split.attribute}, the features account "
            f"for {self._size(split.explained.value)} and leave "
            f"{self._size(split.unexplained.value)} unexplained."
        )

    @property
    def findings(self) -> list[Finding]:
        return [self._finding(split) for split in self.splits]

    def _finding(self, split: Split) -> Finding:
        is_share, (first, second) = self.measure.percent, split.groups
        text = (
            f"The {self.measure.title} is {self._size(abs(split.gap.value))} "
            f"{'lower' if split.gap.value < 0 else 'higher'} in the {first} group than in the "
            f"{second} group."
        )
        if split.gap.low <= 0 <= split.gap.high:
            text += " This could be chance."
        # Only parts that are shown to be there, and are a twentieth of the gap, are named.
        least = abs(split.gap.value) / 20
        clear = [
            (n, p) for n, p in split.parts.items() if p.low * p.high > 0 and abs(p.value) > least
        ]
        if clear:
            named = [f"{self._size(part.value)} with {name}" for name, part in clear[:3]]
            rest = split.explained.value - sum(part.value for _, part in clear[:3])
            named += [f"{self._size(rest)} with the rest"] * (abs(rest) > least / 10)
            text += f" Parts of that go with the features: {listing(named)}."
        text += f" That leaves {self._size(split.unexplained.value)} that no feature accounts for."
        aside = f"The interval of the last is {figures.span(split.unexplained, is_share)}."
        return Finding(None, f"{self.title}, by {split.attribute}", text, aside)

    def details(self, full: bool) -> list[Block]:
        blocks: list[Block] = [Grid([self._chart(split) for split in self.splits])] if full else []
        for split in self.splits:
            parts = list(split.parts.items())[: 40 if full else 6]
            totals = [(_TOTALS[name], total) for name, total in split.totals.items()]
            rows: list[Row] = [
                [name, figures.cell(part, self.measure.percent)] for name, part in (*parts, *totals)
            ]
            caption = "Percentage points, with intervals." if self.measure.percent else ""
            blocks.append(Table([" minus ".join(split.groups), "Part of the gap"], rows, caption))
        return blocks

    def _chart(self, split: Split) -> Block:
        parts = dict(list(split.parts.items())[:_MOST_BARS])
        if rest := list(split.parts.values())[_MOST_BARS:]:
            total = sum(part.value for part in rest)
            parts[f"{len(rest)} others"] = Interval(total, total, total)
        parts[_TOTALS["combined"]] = split.combined
        title = f"{figures.sentence_case(self.measure.title)}: {' minus '.join(split.groups)}"
        name = f"waterfall_{split.attribute}"
        return waterfall(name, title, parts, split.unexplained, split.gap, self.measure.percent)

    def entries(self) -> dict[str, Any]:
        listed = [
            {"attribute": split.attribute, "groups": list(split.groups), "n": list(split.n)}
            | {"parts": {name: part.to_dict() for name, part in split.parts.items()}}
            | {name: total.to_dict() for name, total in split.totals.items()}
            for split in self.splits
        ]
        return {"rate": self.measure.name, "breakdowns": listed}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [
            (split.attribute, *split.groups, *what, *part)
            for split in self.splits
            for what, part in [
                *((("feature", name), part) for name, part in split.parts.items()),
                *(((name, None), total) for name, total in split.totals.items()),
            ]
        ]
        titles = ("attribute", "group", "against", "part", "feature", "value", "low", "high")
        return as_columns(titles, rows)


def gap_breakdown(
    data: Any,
    *,
    groups: Any,
    features: Sequence[str] | None = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    value: Any = None,
    label: Any = None,
    between: Sequence[Any] | None = None,
    random_state: int | None = None,
    **options: Unpack[Options],
) -> Breakdown:
    """Split a gap into the part that goes with each feature, and the part that goes with none.

    The gap is in the decision, or else in the score, the value or the label.

    Args:
        features: The columns to account for. By default, all without another role.
        between: The two groups to compare. By default, the pair whose gap is best supported.

    Other arguments, and the `Options`, are as in `audit`.

    >>> loans = {"sex": ["f"] * 40 + ["m"] * 40, "asked": [9] * 30 + [1] * 40 + [9] * 10}
    >>> loans["approved"] = [asked < 5 for asked in loans["asked"]]
    >>> split = gap_breakdown(loans, groups="sex", decision="approved").splits[0]
    >>> split.groups, round(split.gap.value, 2), round(split.parts["asked"].value, 2)
    (('m', 'f'), 0.5, 0.5)
    """
    return of_people(People.read(locals()))


def of_people(people: People) -> Breakdown:
    people.need("groups", "features")
    if "between" in people.given and len(people.groups) > 1:
        raise InputError("between names two groups of one attribute. Give one --group with it.")
    figure = output(people)
    audit = people.judge(
        "gap",
        [figure.measure],
        lambda view: people.mean(view.grouping, figure.values, figure.measure.percent),
        figure.scales,
    )
    splits = [_split(people, figure, c) for c in audit.comparisons if len(c.attributes) == 1]
    return Breakdown(measure=figure.measure, splits=tuple(splits), **people.provenance())


def _pair(comparison: Comparison, measure: Measure, between: Any) -> tuple[int, int]:
    if between is None:
        lead = comparison.gap(measure).lead
        if lead is None:
            raise InputError(f"{quote(comparison.title)} needs two groups for there to be a gap.")
        return lead
    names, problem = [name for (name,) in comparison.groups], f"Column {quote(comparison.title)}"
    pair = [find_name(typed, names, f"{problem} has no group") for typed in listed(between)]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError('between must name two different groups, as in between=["m", "f"].')
    return pair[0], pair[1]


def _split(people: People, figure: RowFigure, comparison: Comparison) -> Split:
    pair = _pair(comparison, figure.measure, people.given.get("between"))
    index = people.counts.grouped(comparison.attributes).index
    weight = people.counts.weight
    rows = np.flatnonzero(np.isin(index, pair) & ~np.isnan(figure.values) & (weight > 0))
    first = index[rows] == pair[0]
    sizes = int(first.sum()), int((~first).sum())
    names = group_name(comparison, pair[0]), group_name(comparison, pair[1])
    if min(sizes) < FEWEST_PEOPLE:
        raise InputError(
            f"The {names[int(np.argmin(sizes))]} group has {min(sizes)} usable rows, and a "
            f"breakdown needs {FEWEST_PEOPLE} in each. Merge small groups, or choose others."
        )
    features = people.other_features
    sample = people.sample.only(features).take(rows)
    seed = people.random_state
    values, errors = oaxaca.decompose(sample, first, figure.values[rows], weight[rows], seed).T
    margins = stdtrit(min(sizes) - 1, 0.5 + people.limits.confidence / 2) * errors
    ends = np.array([values, values - margins, values + margins]).T.round(12) + 0.0
    *parts, combined, unexplained, explained, gap = (Interval(*three) for three in ends.tolist())
    by_size = sorted(zip(features, parts, strict=True), key=lambda entry: -abs(entry[1].value))
    return Split(
        comparison.title, names, sizes, gap, dict(by_size), combined, explained, unexplained
    )
