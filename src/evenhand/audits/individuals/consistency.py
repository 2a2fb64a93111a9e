"""`consistency`: do people get the same result as those most like them?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Unpack

import numpy as np
from sklearn.linear_model import LogisticRegression

from evenhand.audits.evidence import Evidence, GroupGaps
from evenhand.audits.individuals.distance import Distance
from evenhand.audits.individuals.pairs import Lookalikes, Pair, pair_table
from evenhand.audits.people import Options, People
from evenhand.measure.arrays import Floats, share
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.rates import Higher, Measure
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Finding
from evenhand.report.result import RATE_COLUMNS

ADVANTAGE = Measure(
    "advantage", "edge over lookalikes", Higher.MORE_SELECTED, True, has_ratio=False
)
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Consistency(Evidence):
    """How well each person's result agrees with their neighbours'."""

    kind: ClassVar[str] = "consistency"
    title: ClassVar[str] = "Consistency"
    caution: ClassVar[str] = (
        "Who counts as alike is a judgement, and a model that treats everyone the same scores 1. "
        "A person's edge is their result minus the mean of their neighbours', allowing for how "
        "their features still differ."
    )

    #: One minus the mean distance from a person's result to the mean of their neighbours'.
    consistency: Interval
    #: The same, were the results dealt out at random.
    at_random: float
    k: int
    n: int
    by_group: GroupGaps | None
    pairs: tuple[Pair, ...]

    @property
    def headline(self) -> str:
        overall = (
            f"Consistency is {self.consistency.value:.3f}, where results dealt at random would "
            f"give {self.at_random:.3f}."
        )
        if self.by_group is None or self.verdict is not Verdict.FAIL:
            return overall
        return f"People who are alike get different results by group. {overall}"

    @property
    def findings(self) -> list[Finding]:
        text = (
            f"A person's result agrees {figures.percent(self.consistency.value)} with those of "
            f"the {self.k} people most like them."
        )
        aside = f"The interval is {figures.span(self.consistency, True)}."
        own = Finding(None, "Consistency", text, aside)
        return [own, *(self.by_group.findings if self.by_group else ())]

    def details(self, full: bool) -> list[Block]:
        chance = Interval(self.at_random, self.at_random, self.at_random)
        dots = [
            charts.Dot("These results", self.consistency),
            charts.Dot("At random", chance, "faint"),
        ]
        return [
            *([charts.dots("consistency", "Consistency", {"": dots}, True)] if full else []),
            *(self.by_group.details(full) if self.by_group else ()),
            *pair_table(self.pairs, "The most alike neighbours who were treated differently."),
        ]

    def entries(self) -> dict[str, Any]:
        return {
            "consistency": self.consistency.to_dict(),
            "at_random": self.at_random,
            "k": self.k,
            "n": self.n,
            **(self.by_group.entries() if self.by_group else {}),
            "pairs": [pair._asdict() for pair in self.pairs],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        first = (None, "everyone", "consistency", *self.consistency, self.n)
        rest = self.by_group.columns() if self.by_group else {}
        return {
            title: [cell, *np.asarray(rest.get(title, []), dtype=object).tolist()]
            for title, cell in zip(RATE_COLUMNS, first, strict=True)
        }


def consistency(
    data: Any,
    *,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    features: Sequence[str] | None = None,
    groups: Any = None,
    k: int = 5,
    distance: Any = None,
    examples: int = 0,
    id: str | None = None,
    most_rows: int | None = None,
    random_state: int | None = None,
    **options: Unpack[Options],
) -> Consistency:
    """Compare each person's decision, or score, with those of the `k` people most like them.

    Args:
        features: The columns that make people alike. By default, all without another role.
        groups: Protected attributes. They never count toward likeness, and each group's results
            are set beside those of its members' lookalikes.
        k: How many neighbours. Nobody is their own neighbour.
        distance: Weights by column, a `Distance`, or a function of two rows given as dicts.
        examples: How many of the most alike pairs with different results to list.
        id: The column that names people in that list, in place of row numbers.
        most_rows: Measure only so many people, each against everyone.
        random_state: Seeds the choice of those people.

    Other arguments, and the `Options`, are as in `audit`.

    >>> people = {"income": [10, 11, 50, 51], "approved": [0, 0, 1, 0]}
    >>> result = consistency(people, decision="approved", k=1, examples=1)
    >>> result.consistency.value, result.pairs[0].who
    (0.5, ('row 3', 'row 4'))
    """
    return of_people(People.read(locals()))


def of_people(people: People) -> Consistency:
    if people.has("score") and not people.has("decision"):
        output = people.values("score")
    else:
        people.need("decision")
        output = people.values("decision")
    alike = Lookalikes.of(people, output)
    notes = alike.notes
    unit = 1.0 if 0 <= output.min() <= output.max() <= 1 else float(np.ptp(output)) or 1.0
    if unit != 1:
        notes.append(f"Scores were divided by their range, {figures.number(unit)}.")

    measured = alike.neighbours.measured
    strangers = np.random.default_rng(people.random_state).choice(output, (len(measured), alike.k))
    pairs: tuple[Pair, ...] = ()
    if people.given.get("examples"):
        other, difference = alike.unlike()
        steepness = difference / (alike.neighbours.apart + 1e-12)
        pairs = alike.pairs(other, np.where(difference > 0, steepness, np.nan))
    return Consistency(
        consistency=alike.overall(1 - np.abs(_above_neighbours(alike, output)) / unit, False),
        at_random=float(1 - np.abs(output[measured] - strangers.mean(axis=1)).mean() / unit),
        k=alike.k,
        n=len(measured),
        by_group=_by_group(alike, unit) if people.groups else None,
        pairs=pairs,
        **people.provenance(*notes),
    )


def _above_neighbours(alike: Lookalikes, values: Floats) -> Floats:
    """Each person's value minus the mean of their k nearest. Identical people count equally."""
    found = alike.neighbours
    own, sizes = values[found.measured], np.bincount(found.cell)[found.near]
    totals = np.bincount(found.cell, values).astype(float)[found.near]
    sizes[:, 0] -= 1
    totals[:, 0] -= own
    taken = np.diff(np.minimum(sizes.cumsum(axis=1), alike.k), axis=1, prepend=0)
    return np.asarray(own - np.nansum(taken * share(totals, sizes), axis=1) / alike.k)


def _trend(alike: Lookalikes) -> Floats:
    """What a logistic curve in the features expects of everyone's result, less a constant.

    Neighbours lie nearer the middle of the crowd than the person does. Unless this is taken out,
    a group with better features seems favoured even by a model that cannot see the group.
    """
    distance, sample, output = alike.distance, alike.people.sample, alike.output
    if not (isinstance(distance, Distance) and (span := np.ptp(output))):
        return np.zeros(len(output))
    some = np.random.default_rng(alike.people.random_state).permutation(len(output))[:_ROWS_AT_ONCE]
    points, high = distance.features.dense(sample.take(some)), (output[some] - output.min()) / span
    # A result between the lowest and the highest counts partly as each.
    curve = LogisticRegression(max_iter=1000, tol=1e-3).fit(
        np.vstack([points, points]), np.repeat([0, 1], len(some)), np.concatenate([1 - high, high])
    )
    blocks = np.array_split(np.arange(len(output)), 1 + len(output) // _ROWS_AT_ONCE)
    chances = [curve.predict_proba(distance.features.dense(sample.take(rows))) for rows in blocks]
    return np.asarray(span * np.concatenate(chances)[:, 1])


def _by_group(alike: Lookalikes, unit: float) -> GroupGaps:
    people = alike.people
    advantage = alike.for_everyone(_above_neighbours(alike, alike.output - _trend(alike)) / unit)
    audit = people.judge(
        "treatment_of_lookalikes",
        [ADVANTAGE],
        lambda view: people.mean(view.grouping, advantage, False),
    )
    return GroupGaps(audit=audit)
