"""`find_slices`: the groups served worst, which nobody thought to name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from evenhand.audits.evidence import Evidence
from evenhand.audits.people import Options, People
from evenhand.causes.levels import Levels
from evenhand.causes.search import Search, matching
from evenhand.causes.service import RowFigure, service
from evenhand.errors import InputError, listing, plural
from evenhand.measure.arrays import Bools
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.counts import Grouping
from evenhand.measure.criteria import Criterion, Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import BLANK
from evenhand.measure.options import require_count
from evenhand.measure.rates import Measure
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Finding, Row, Table
from evenhand.report.result import as_columns
from evenhand.tables.request import band_edges

_MOST_CATEGORIES, MOST_FEATURES = 60, 500
#: Only a fifth of the allowance for error is spent. A real slice that won the search has room to
#: spare, so this costs little, and a made-up group is a bad thing to report.
_CAUTION = 5


class Slice(NamedTuple):
    """People who meet some conditions. The figures are from rows that the search did not see."""

    #: A category or a range for each feature. None is a blank.
    where: dict[str, str | None]
    #: How many such people there are in all, and how many the figures rest on.
    n: int
    n_confirmed: int
    rate: Interval
    #: Everyone else's rate, and the slice's minus theirs.
    rest: Interval
    difference: Interval
    verdict: Verdict

    @property
    def name(self) -> str:
        def condition(column: str, level: str | None) -> str:
            ranged = level is not None and ("under " in level or level.endswith(" and over"))
            return f"{column} {'' if ranged else '= '}{level or BLANK}"

        return ", ".join(condition(column, level) for column, level in self.where.items())

    def to_dict(self) -> dict[str, Any]:
        entries = self._asdict() | {"verdict": self.verdict.value}
        return {k: v.to_dict() if isinstance(v, Interval) else v for k, v in entries.items()}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Slices(Evidence):
    """The slices that were found on half of the rows and confirmed on the other half."""

    kind: ClassVar[str] = "slices"
    title: ClassVar[str] = "Slices served worst"
    caution: ClassVar[str] = (
        "A slice shows where results are worse, and not why: its cases may simply be harder."
    )
    concerns_groups: ClassVar[bool] = False

    measure: Measure
    #: Worst first.
    slices: tuple[Slice, ...]
    features: tuple[str, ...]
    #: How many rows were searched, and how many were kept for confirming.
    halves: tuple[int, int]

    @property
    def headline(self) -> str:
        if not self.slices:
            return f"No slice is shown to have a worse {self.measure.title} than everyone else."
        return f"The {self.measure.title} is worse in {plural(len(self.slices), 'slice')}."

    @property
    def findings(self) -> list[Finding]:
        return [self._finding(found) for found in self.slices[:3]]

    def _finding(self, found: Slice) -> Finding:
        is_share = self.measure.percent
        text = (
            f"The {self.measure.title} is {figures.amount(found.rate.value, is_share)} in this "
            f"slice, against {figures.amount(found.rest.value, is_share)} for everyone else."
        )
        aside = (
            f"That rests on {found.n_confirmed:,} of its {found.n:,} people. The interval of the "
            f"difference is {figures.span(found.difference, is_share)}."
        )
        return Finding(found.verdict, found.name, text, aside)

    @property
    def verdict(self) -> Verdict | None:
        """A search can find a failure, but cannot show that there is none."""
        return Verdict.FAIL if any(s.verdict is Verdict.FAIL for s in self.slices) else None

    def details(self, full: bool) -> list[Block]:
        if not self.slices:
            return []
        title, is_share = figures.sentence_case(self.measure.title), self.measure.percent
        rows: list[Row] = [
            [
                f"{rank}. {s.name}",
                f"{s.n:,}",
                figures.cell(s.rate, is_share, not full),
                figures.cell(s.rest, is_share).text,
            ]
            for rank, s in enumerate(self.slices, 1)
        ]
        caption = "Percentages. " * is_share + (
            f"Found in {self.halves[0]:,} rows, and measured on {self.halves[1]:,} others."
        )
        table = Table(["Slice", "n", title, "Others"], rows, caption)
        dots = [
            charts.Dot(f"Slice {rank}", s.rate, "worse") for rank, s in enumerate(self.slices, 1)
        ]
        dots.append(charts.Dot("All but slice 1", self.slices[0].rest, "faint"))
        return [table, charts.dots("slices", title, {"": dots}, is_share)]

    def entries(self) -> dict[str, Any]:
        return {
            "rate": self.measure.name,
            "features": list(self.features),
            "rows": dict(zip(("searched", "confirmed"), self.halves, strict=True)),
            "slices": [found.to_dict() for found in self.slices],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [(s.name, s.n, *s.rate, s.rest.value, s.verdict.value) for s in self.slices]
        return as_columns(("slice", "n", "value", "low", "high", "rest", "verdict"), rows)


def find_slices(
    data: Any,
    *,
    features: Sequence[str] | None = None,
    ignore: Any = None,
    label: Any = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    value: Any = None,
    task: str | None = None,
    rate: str | None = None,
    depth: int = 3,
    top: int = 10,
    min_size: int = 50,
    random_state: int | None = None,
    **options: Unpack[Options],
) -> Slices:
    """Search combinations of features for the people served worst.

    Half of the rows are searched. A slice is reported only if the other half confirms it.

    Args:
        features: The columns to search. By default, all without another role.
        ignore: Columns that are not among those.
        rate: What to compare, such as "fpr". By default it is the error, given a label and a
            decision, and otherwise the decision, score or value itself.
        depth: How many features a slice may combine, up to three.
        top: The most slices to report.
        min_size: The fewest people that a slice may have.
        random_state: Seeds the split into halves.

    Other arguments, and the `Options`, are as in `audit`, but `bins` is for features.

    >>> people = {"job": ["cook", "vet"] * 400, "town": ["Ayr"] * 400 + ["Ely"] * 400}
    >>> people |= {"y": [1] * 800, "pred": [1] * 400 + [0, 1] * 200}
    >>> find_slices(people, label="y", decision="pred").to_dict()["slices"][0]["where"]
    {'job': 'cook', 'town': 'Ely'}
    """
    people = People.read(locals(), bins=None)
    people.need("features")
    return of_people(people, people.features, band_edges(options.get("bins"), people.features))


def of_people(people: People, features: Sequence[str], bins: Mapping[str, Any]) -> Slices:
    depth, top, min_size = (
        people.given.get(*o) for o in (("depth", 3), ("top", 10), ("min_size", 50))
    )
    require_count("--depth", depth, 1, 3)
    require_count("--top", top, 1, 100)
    require_count("--min-size", min_size, 2)
    if len(features) > MOST_FEATURES:
        raise InputError(
            f"There are {len(features):,} features to search, and the limit is {MOST_FEATURES}. "
            "Choose some with --feature COL."
        )
    figure = service(people, people.given.get("rate"))
    if figure.measure.percent:
        people.limits.for_rates()
    sign = figure.sign(people.words.punitive)
    usable = np.flatnonzero(~np.isnan(figure.values) & (people.counts.weight > 0))
    if len(usable) < 2:
        raise InputError(f"Too few rows count toward the {figure.measure.title} to search.")
    # A stream of its own, so that the halves are unrelated to any data made with the same seed.
    drawn = np.random.default_rng([people.random_state, 0x511CE]).permutation(usable)
    searched, kept = np.sort(drawn[::2]), np.sort(drawn[1::2])

    levels = [Levels.of(people.sample, name, _MOST_CATEGORIES, bins.get(name)) for name in features]
    levels = [feature for feature in levels if len(feature.conditions) > 1]
    weight = people.counts.weight[searched]
    search = Search(
        [replace(feature, codes=feature.codes[searched]) for feature in levels],
        sign * figure.values[searched],
        weight / weight.mean() if people.has("weight") else None,
        depth,
        min_size / 2,
    )
    rules = search.best(top)
    held_out = np.full(len(people), np.nan)
    held_out[kept] = figure.values[kept]
    found = []
    for rule in rules:
        where = {levels[at].column: condition.name for at, condition in rule}
        inside = matching(levels, rule, len(people))
        found.append(_measured(people, figure._replace(values=held_out), where, inside, len(rules)))
    confirmed = [s for s in found if min(sign * s.difference.low, sign * s.difference.high) > 0]

    notes = [f"Slices were sought in {listing(features, most=20)}."]
    if people.has("label") and people.has("score") and not people.has("decision"):
        notes.append("The score is searched, and not its errors. For those, add --threshold T.")
    if many := [
        f.column for f in levels if f.size > _MOST_CATEGORIES and f.codes.max() == f.size - 1
    ]:
        notes.append(f"Only the {_MOST_CATEGORIES} commonest values of {listing(many)} were tried.")
    if not search.exhaustive:
        notes.append("There are too many combinations to try all, so the most promising were.")
    return Slices(
        measure=figure.measure,
        slices=tuple(sorted(confirmed, key=lambda found: -sign * found.rate.value)),
        features=tuple(features),
        halves=(len(searched), len(kept)),
        **people.provenance(*notes),
    )


def _measured(
    people: People, figure: RowFigure, where: dict[str, str | None], inside: Bools, tries: int
) -> Slice:
    """A slice against everyone else, allowing for how many slices are being tried."""
    measure = figure.measure
    sides = Grouping(("slice",), (("outside",), ("inside",)), inside.astype(np.intp))
    estimates = people.mean(sides, figure.values, measure.percent)
    criteria = (Criterion("slice", "", (measure,)),)
    terms = Terms((measure,), criteria, people.limits, _CAUTION * tries, figure.scales)
    both = np.ones(2, dtype=bool)
    c = Comparison(terms, sides.attributes, sides.groups, estimates.n[0], estimates, both)
    difference = Interval(*c.pairs([1], [0])[0].ravel().tolist())
    rates = c.figure(measure, 1), c.figure(measure, 0)
    return Slice(
        where, int(inside.sum()), c.n(measure, 1), *rates, difference, c.gap(measure).verdict
    )
