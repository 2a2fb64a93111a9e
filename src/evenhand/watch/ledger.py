"""The monitor's running totals and evidence. It holds counts, and figures made from counts."""

import base64
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from evenhand.errors import InputError
from evenhand.measure import sequential
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Criterion, Limits
from evenhand.measure.estimates import Estimates
from evenhand.measure.groups import Group, attributes_title, without_blank
from evenhand.measure.rates import EVERYONE, Cell, Rate
from evenhand.tables.names import group_key

MOST_GROUPS = 200
#: A group's rate is guessed from about this many of its latest people.
_MEMORY = 1000
#: A share's reference is fixed once it rests on this many people.
REFERENCE_PEOPLE = 1000
_ARRAYS, _WAITING = ("totals", "recent", "wealth"), ("lone", "met")


def pack(array: Floats) -> dict[str, Any]:
    return {
        "shape": array.shape,
        "float64": base64.b64encode(array.astype("<f8").tobytes()).decode(),
    }


def unpack(saved: dict[str, Any]) -> Floats:
    return np.frombuffer(base64.b64decode(saved["float64"]), "<f8").reshape(saved["shape"]).copy()


class Game(NamedTuple):
    """One way to break one requirement."""

    criterion: Criterion
    rate: Rate
    factor: float
    room: float


def games_for(require: Sequence[tuple[Criterion, Limits]]) -> list[Game]:
    return [
        Game(criterion, rate, factor, room)
        for criterion, limits in require
        for rate in criterion.rates
        for factor, room in limits.inequalities
    ]


def streamed_rates(decided: Floats, labelled: Floats, rates: Sequence[Rate]) -> Estimates:
    """Rates from tables of new decisions and new outcomes, which need not be the same people's.

    Each table is (people, weight, squared weight) by groups by `Cell`.
    """
    both = [Confusion(*table).rates(rates) for table in (decided, labelled)]
    by_decision = np.array([[rate.among == EVERYONE] for rate in rates])
    pairs = zip(*((part.value, part.n, part.size) for part in both), strict=True)
    return Estimates(*(np.where(by_decision, first, second) for first, second in pairs))


@dataclass
class Book:
    """One attribute, or one intersection."""

    attributes: tuple[str, ...]
    groups: list[Group]
    #: Everything so far, as the two tables of `streamed_rates`.
    totals: Floats
    #: Hits and sizes, by games by groups, faded so that they guess the next batch.
    recent: Floats
    #: Games by bets by higher group by lower group.
    wealth: Floats
    #: A group's hits and size in its latest batch, by games by groups, if no other group was in it.
    lone: Floats
    #: Games by groups by groups: 1 where that batch of the first has met the second since.
    met: Floats

    @classmethod
    def empty(cls, attributes: tuple[str, ...], games: int) -> Self:
        arrays = (
            np.zeros((2, 3, 0, len(Cell))),
            np.zeros((2, games, 0)),
            np.zeros((games, sequential.BETS, 0, 0)),
            np.zeros((2, games, 0)),
            np.zeros((games, 0, 0)),
        )
        return cls(attributes, [], *arrays)

    @property
    def title(self) -> str:
        return attributes_title(self.attributes)

    @property
    def compared(self) -> Bools:
        return without_blank(self.groups)

    @property
    def has_too_many_labels(self) -> bool:
        decided, labelled = self.totals[:, 0]
        return bool((labelled[:, :4].sum(axis=1) > decided.sum(axis=1) + 0.5).any())

    def place(self, groups: Sequence[Group]) -> Ints:
        """Each group's position here. New ones are added."""
        known = {group_key(group): i for i, group in enumerate(self.groups)}
        found = []
        for group in groups:
            found.append(known.setdefault(group_key(group), len(known)))
            if len(known) > len(self.groups):
                self.groups.append(group)
        if len(known) > MOST_GROUPS:
            raise InputError(
                f"{self.title} has {len(known):,} groups, and a monitor's limit is {MOST_GROUPS}. "
                "Merge groups, or set intersection = false."
            )
        if more := len(known) - self.recent.shape[2]:
            same, wider = (0, 0), (0, more)
            self.totals = np.pad(self.totals, (same, same, wider, same))
            self.recent = np.pad(self.recent, (same, same, wider))
            self.wealth = np.pad(self.wealth, (same, same, wider, wider), constant_values=-np.inf)
            self.lone = np.pad(self.lone, (same, same, wider))
            self.met = np.pad(self.met, (same, wider, wider))
        return np.array(found, dtype=np.intp)

    def play(self, tables: Floats, games: Sequence[Game], stake: float, anchor: Bools) -> Floats:
        """Take in a batch's two tables. A pair is played if either group is marked in `anchor`.

        Gives the batch's hits and sizes, each as games by groups.
        """
        self.totals += tables
        found = streamed_rates(tables[0], tables[1], [game.rate for game in games])
        size = np.where(np.isnan(found.value), 0, found.size)
        hits = np.nan_to_num(found.value) * size
        (hit, among), meeting = self._meet(np.array([hits, size]))
        played = (
            np.outer(self.compared, self.compared)
            & (anchor[:, None] | anchor)
            & ~np.eye(len(anchor), dtype=bool)
        )
        if played.any():
            joining = np.where(
                played, math.log(stake / (played.sum() * len(games) * sequential.BETS)), -np.inf
            )
            past_hits, past_size = self.recent
            overall = (past_hits.sum(axis=1, keepdims=True) + 0.5) / (
                past_size.sum(axis=1, keepdims=True) + 1
            )
            expected = (past_hits + 10 * overall) / (past_size + 10)
            gains = [
                meeting[i] * sequential.pair_gains(hit[i], among[i], expected[i], g.factor, g.room)
                for i, g in enumerate(games)
            ]
            self.wealth = np.logaddexp(self.wealth, joining) + gains
        self.recent = self.recent * np.exp(-size / _MEMORY) + [hits, size]
        return np.array([hits, size])

    def _meet(self, batch: Floats) -> tuple[Floats, Bools]:
        """The hits and sizes to compare, and for each game which pairs of groups to compare.

        A group that had a batch to itself waits with it, to meet each other group once.
        """
        present = batch[1] > 0
        figures = np.where(present, batch, self.lone)
        unmet = present[..., None] | (self.met == 0)
        ready = unmet & (figures[1] > 0)[..., None]
        meeting = ready & ready.swapaxes(1, 2)
        alone = (present & self.compared).sum(axis=1, keepdims=True) == 1
        self.lone = np.where(present, batch * alone, self.lone)
        self.met = (meeting | ~unmet).astype(float)
        return figures, meeting

    def to_dict(self) -> dict[str, Any]:
        names = _ARRAYS + _WAITING * bool(self.lone.any())
        arrays = {name: pack(getattr(self, name)) for name in names}
        return {"attributes": self.attributes, "groups": self.groups, **arrays}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        totals, recent, wealth = (unpack(saved[name]) for name in _ARRAYS)
        waiting = [unpack(saved[name]) for name in _WAITING if name in saved]
        lone, met = waiting or (np.zeros_like(recent), np.zeros_like(wealth[:, 0]))
        groups = list(map(tuple, saved["groups"]))
        return cls(tuple(saved["attributes"]), groups, totals, recent, wealth, lone, met)


@dataclass
class Shares:
    """Shares of people, such as a group's of everyone, watched for a move from their start."""

    names: list[str] = field(default_factory=list)
    #: The hits and the size that each reference rests on.
    reference: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    #: Bets by side by share.
    wealth: Floats = field(default_factory=lambda: np.zeros((sequential.BETS, 2, 0)))

    def play(
        self, seen: dict[str, tuple[float, float]], stake: float, tolerance: float, alpha: float
    ) -> Iterator[tuple[str, float, float]]:
        """Take in each share's hits and size. Yields those that have moved, with then and now."""
        more = [name for name in seen if name not in self.names]
        if more:
            self.names += more
            self.reference = np.pad(self.reference, ((0, 0), (0, len(more))))
            self.wealth = np.pad(
                self.wealth, ((0, 0), (0, 0), (0, len(more))), constant_values=-np.inf
            )
        batch = np.array([seen.get(name, (0, 0)) for name in self.names], dtype=float).T
        hits, size = self.reference
        fixed = size >= REFERENCE_PEOPLE
        start = hits / np.maximum(size, 1)
        if fixed.any():
            # The reference is a sample too, so half the allowance goes to its own error.
            sampled = Estimates(start[None], size[None], np.maximum(size, 1)[None])
            (low,), (high,) = sampled.interval(1 - alpha / (2 * len(start)))
            gains = sequential.share_gains(batch[0], batch[1], low - tolerance, high + tolerance)
            joining = math.log(stake / self.wealth.size)
            self.wealth = np.where(fixed, np.logaddexp(self.wealth, joining) + gains, -np.inf)
        self.reference += batch * ~fixed
        for at in np.flatnonzero(sequential.total(self.wealth, (0, 1)) >= math.log(2 / alpha)):
            yield self.names[at], float(start[at]), float(batch[0, at] / max(batch[1, at], 1e-300))
            self.reference[:, at], self.wealth[:, :, at] = (
                0,
                -np.inf,
            )  # from here, watch the new level

    def to_dict(self) -> dict[str, Any]:
        return {"names": self.names, "reference": pack(self.reference), "wealth": pack(self.wealth)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["names"], unpack(saved["reference"]), unpack(saved["wealth"]))


@dataclass
class Ledger:
    """All that the monitor needs for its next batch. Its size does not grow with the history."""

    books: list[Book]
    shares: Shares = field(default_factory=Shares)
    steps: int = 0
    #: The scores that cut the first sizeable batch into fifths.
    cuts: list[float] = field(default_factory=list)
    #: The alarms that are standing, by criterion and attributes.
    alarms: dict[str, dict[str, Any]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "books": [book.to_dict() for book in self.books],
            "shares": self.shares.to_dict(),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        books, shares = list(map(Book.from_dict, saved["books"])), Shares.from_dict(saved["shares"])
        return cls(books, shares, saved["steps"], saved["cuts"], saved["alarms"])
