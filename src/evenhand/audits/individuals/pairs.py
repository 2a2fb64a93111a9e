"""What the checks of individuals share: whom they measure, and the pairs that they may list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from evenhand.audits.individuals.distance import Distance
from evenhand.audits.individuals.neighbours import (
    Function,
    Neighbours,
    find_neighbours,
    read_distance,
)
from evenhand.audits.people import People
from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.counts import Grouping
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import BLANK
from evenhand.measure.options import require_count
from evenhand.report import figures
from evenhand.report.blocks import Block, Table
from evenhand.tables.names import spell

MOST_NEIGHBOURS, MOST_EXAMPLES = 100, 1000


class Pair(NamedTuple):
    """Two people who are alike and were treated differently."""

    #: Their ids, or else their row numbers, counted from 1.
    who: tuple[str, str]
    distance: float
    outputs: tuple[float, float]
    #: The features and protected attributes in which they differ.
    differences: dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True, eq=False)
class Lookalikes:
    """People, what the model gave each, and who is most like whom."""

    people: People
    output: Floats
    distance: Distance | Function
    neighbours: Neighbours
    k: int

    @classmethod
    def of(cls, people: People, output: Floats) -> Self:
        """Read the options `k`, `distance`, `most_rows` and `examples`."""
        people.need("features")
        given, k = people.given, people.given.get("k", 5)
        require_count("k", k, 1, MOST_NEIGHBOURS)
        require_count("examples", given.get("examples", 0), 0, MOST_EXAMPLES)
        require_count("most_rows", given.get("most_rows", 1), 1, 10**9)
        if len(people) <= k:
            raise InputError(f"{k} neighbours need more than {len(people):,} rows. Lower k.")
        sample = people.sample.only(people.other_features)
        distance = read_distance(given.get("distance"), sample)
        most_rows = given.get("most_rows")
        found = find_neighbours(sample, distance, k, most_rows, people.random_state)
        return cls(people, output, distance, found, k)

    @property
    def notes(self) -> list[str]:
        people, measured = self.people, len(self.neighbours.measured)
        notes = [f"Likeness is measured on {listing(map(quote, people.other_features))}."]
        if measured < len(people):
            notes.append(
                f"{measured:,} people, drawn at random, were each compared with all "
                f"{len(people):,}."
            )
        return notes

    def for_everyone(self, values: Floats) -> Floats:
        """A figure of the people measured, with NaN for the rest."""
        spread_out = np.full(len(self.people), np.nan)
        spread_out[self.neighbours.measured] = values
        return spread_out

    def overall(self, values: Floats, is_share: bool) -> Interval:
        """The mean of a figure that runs from 0 to 1."""
        everyone = Grouping((), ((),), np.zeros(len(self.people), dtype=np.intp))
        mean = self.people.mean(everyone, self.for_everyone(values), is_share)
        # Neighbours share their luck, so two people tell about as much as one would alone.
        ends = mean.grown(np.array(0.5)).interval(self.people.limits.confidence)
        return Interval(*np.clip([mean.value, *ends], 0, 1).ravel().tolist())

    def unlike(self) -> tuple[Ints, Floats]:
        """In each near cell, the person treated most differently, and by how much."""
        own = self.output[self.neighbours.measured, None]
        lowest, highest = self.neighbours.extremes(self.output)
        other = np.where(self.output[highest] - own > own - self.output[lowest], highest, lowest)
        return other, np.abs(self.output[other] - own)

    def pairs(self, other: Ints, badness: Floats) -> tuple[Pair, ...]:
        """As many of the worst pairs as were asked for. Nobody is in two, and NaN marks no pair."""
        wanted, found, used = self.people.given.get("examples", 0), list[Pair](), set[int]()
        if not wanted:
            return ()
        flat = badness.ravel()
        order = np.argsort(-flat, kind="stable")[: (flat == flat).sum()]
        for at in order:
            row, column = divmod(int(at), other.shape[1])
            both = int(self.neighbours.measured[row]), int(other[row, column])
            if used.isdisjoint(both):
                used.update(both)
                found.append(self._pair(both, float(self.neighbours.apart[row, column])))
            if len(found) == wanted:
                break
        return tuple(found)

    def _pair(self, both: tuple[int, int], distance: float) -> Pair:
        rows = self.people.rows
        a, b = sorted(both, key=lambda at: -self.output[at])
        first, second = rows.frame.row(a, named=True), rows.frame.row(b, named=True)
        who = [f"row {rows.positions[at] + 1}" for at in (a, b)]
        if "id" in rows.roles:
            who = [spell(row[rows.roles["id"]]) or BLANK for row in (first, second)]
        shown = dict.fromkeys([*rows.groups, *self.people.features])
        values = {name: (spell(first[name]), spell(second[name])) for name in shown}
        differences = {name: pair for name, pair in values.items() if pair[0] != pair[1]}
        outputs = float(self.output[a]), float(self.output[b])
        return Pair((who[0], who[1]), distance, outputs, differences)


def pair_table(pairs: Sequence[Pair], caption: str) -> list[Block]:
    """The pairs as a table, or nothing if there are none."""

    def both(values: Sequence[Any]) -> str:
        return " / ".join(BLANK if value is None else str(value) for value in values)

    rows = [
        [
            both(pair.who),
            "; ".join(f"{name} {both(two)}" for name, two in pair.differences.items()) or "nothing",
            both([f"{output:.4g}" for output in pair.outputs]),
            figures.number(pair.distance, 2),
        ]
        for pair in pairs
    ]
    return [Table(["People", "Differ in", "Got", "Distance"], rows, caption, 2)] if rows else []
