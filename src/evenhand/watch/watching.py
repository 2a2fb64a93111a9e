"""What the monitor does with one batch: find what is new in it, and weigh that."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.audits.subjects import scored
from evenhand.errors import listing, quote
from evenhand.measure import sequential
from evenhand.measure.arrays import Bools, Floats
from evenhand.measure.confusion import Confusion
from evenhand.measure.counts import Counts
from evenhand.measure.criteria import Criterion, Limits
from evenhand.measure.groups import group_title
from evenhand.measure.rates import Cell, Rate
from evenhand.report.figures import number, percent
from evenhand.tables.names import group_key, spell
from evenhand.watch.ledger import Book, Game, Ledger, pack, streamed_rates, unpack

#: Score cuts are taken from the first batch that has this many people.
_FEWEST_FOR_CUTS = 50
_ROUNDING = 1e-6

Event = dict[str, Any]


@dataclass(frozen=True)
class Tables:
    """A batch's confusion table for each book, and its people in each band of scores."""

    confusions: list[Floats]
    scores: Floats

    def to_dict(self) -> dict[str, Any]:
        return {"confusions": list(map(pack, self.confusions)), "scores": self.scores.tolist()}

    @classmethod
    def from_json(cls, text: str) -> "Tables":
        saved = json.loads(text)
        return cls(list(map(unpack, saved["confusions"])), np.array(saved["scores"]))


@dataclass(frozen=True)
class Watcher:
    """A policy, applied to a ledger."""

    require: Sequence[tuple[Criterion, Limits]]
    games: Sequence[Game]
    references: dict[str, Any]
    drift_tolerance: float

    @property
    def alpha(self) -> float:
        return 1 - self.require[0][1].confidence

    def tabulate(self, ledger: Ledger, counts: Counts) -> Tables:
        confusions = []
        for book in ledger.books:
            grouping = counts.grouped(book.attributes)
            found, at = Confusion.of(counts, grouping), book.place(grouping.groups)
            table = np.zeros((3, len(book.groups), len(Cell)))
            table[:, at] = found.people, found.weight, found.weight2
            confusions.append(table)
        if counts.score is None:
            return Tables(confusions, np.zeros(0))
        scores = scored(counts, grouping)
        if not ledger.cuts and scores.counts.people.sum() >= _FEWEST_FOR_CUTS:
            ledger.cuts = [scores.readable(cut) for cut in scores.quantiles(5)[1:].tolist()]
        band = np.searchsorted(ledger.cuts, np.asarray(scores.counts.score), "right")
        return Tables(
            confusions, np.bincount(band, scores.counts.people, len(ledger.cuts) + 1).astype(float)
        )

    def step(
        self, ledger: Ledger, new: list[Floats], scores: Floats, name: str
    ) -> tuple[dict[str, Any], list[Event]]:
        """Weigh what is new. Returns the step for the timeline, and any events."""
        stake, when = sequential.stake(ledger.steps), name or f"batch {ledger.steps + 1}"
        events: list[Event] = []
        shares: dict[str, tuple[float, float]] = {}
        entries = []
        for book, tables in zip(ledger.books, new, strict=True):
            people = tables[0, 0].sum(axis=1)
            if len(book.attributes) == 1:
                events += self._new_groups(book, people) if ledger.steps else []
                titles = (
                    f"The share of people whose {book.title} is {group_title(g)}"
                    for g in book.groups
                )
                shares |= {
                    title: (n, people.sum()) for title, n in zip(titles, people, strict=True)
                }
            played = book.play(tables, self.games, stake / len(new), self._anchor(book))
            evidence = self.evidence(book)
            for alarm in self._alarms(book, evidence):
                key = f"{alarm['criterion']} by {book.title}"
                if key not in ledger.alarms:
                    events.append(ledger.alarms.setdefault(key, alarm | {"when": when}))
            entries.append(
                {
                    "rates": {
                        game.rate.name: played[:, i].tolist() for i, game in enumerate(self.games)
                    },
                    "people": people.tolist(),
                    "evidence": evidence,
                }
            )
        if len(scores) == len(ledger.cuts) + 1:
            above = zip(ledger.cuts, scores.sum() - np.cumsum(scores), strict=False)
            shares |= {
                f"The share of scores of {number(cut)} or more": (n, scores.sum())
                for cut, n in above
            }
        for title, then, now in ledger.shares.play(shares, stake, self.drift_tolerance, self.alpha):
            kind = "score_drift" if title.startswith("The share of scores") else "group_mix"
            text = f"{title} has moved from {percent(then)}; it is {percent(now)} in this batch."
            events.append({"kind": kind, "text": text})
        ledger.steps += 1
        return {"name": name, "books": entries, "scores": scores.tolist()}, [
            {"when": when} | event for event in events
        ]

    @property
    def rates(self) -> list[Rate]:
        """Each rate that is watched, once."""
        return list(dict.fromkeys(game.rate for game in self.games))

    def evidence(self, book: Book) -> dict[str, float]:
        """For each criterion, the log of its wealth over the alarm level. An alarm is at 0."""
        by_game = sequential.total(book.wealth, (1, 2, 3))
        return {
            criterion.name: max(
                float(sequential.total(by_game[[g.criterion is criterion for g in self.games]]))
                + math.log(self.alpha),
                -99,
            )
            for criterion, _ in self.require
        }

    def _anchor(self, book: Book) -> Bools:
        wanted = group_key(spell(self.references.get(column)) for column in book.attributes)
        if not all(wanted):
            return np.ones(len(book.groups), dtype=bool)
        anchor = np.array([group_key(group) == wanted for group in book.groups])
        return anchor if anchor.any() else ~anchor  # until the reference appears, every pair counts

    def _new_groups(self, book: Book, people: Floats) -> list[Event]:
        unseen = (people > 0) & (book.totals[0, 0].sum(axis=1) == 0) & book.compared
        names = [quote(group_title(book.groups[group])) for group in np.flatnonzero(unseen)]
        return (
            [{"kind": "new_group", "text": f"New in {book.title}: {listing(names)}."}]
            if names
            else []
        )

    def _alarms(self, book: Book, evidence: dict[str, float]) -> Iterator[Event]:
        for criterion, _ in self.require:
            if evidence[criterion.name] >= 0:
                own = np.array([game.criterion is criterion for game in self.games])
                wealth = np.where(own[:, None, None], sequential.total(book.wealth, 1), -np.inf)
                game, high, low = map(int, np.unravel_index(wealth.argmax(), wealth.shape))
                rate, (first, second) = self.games[game].rate, (book.groups[high], book.groups[low])
                so_far = streamed_rates(book.totals[0], book.totals[1], [rate]).value[0]
                yield {
                    "kind": "alarm",
                    "criterion": criterion.name,
                    "attributes": list(book.attributes),
                    "rate": rate.name,
                    "higher": dict(zip(book.attributes, first, strict=True)),
                    "lower": dict(zip(book.attributes, second, strict=True)),
                    "text": (
                        f"The {rate.title} has been higher in the {group_title(first)} group than "
                        f"in the {group_title(second)} group, by more than the limits allow. "
                        f"Over all batches until then it was {percent(so_far[high])} against "
                        f"{percent(so_far[low])}."
                    ),
                }


def what_is_new(
    now: Tables, before: Tables | None, labels_only: bool
) -> tuple[list[Floats], Floats] | None:
    """The tables of new decisions and new outcomes for each book, and the new scores.

    None if the batch has lost or changed something that was counted before.
    """
    new = []
    for index, table in enumerate(now.confusions):
        old = np.zeros_like(table)
        if before is not None:
            old[:, : before.confusions[index].shape[1]] = before.confusions[index]
        change = table - old
        decided = np.zeros_like(table)
        decided[:, :, 4], decided[:, :, 5] = (
            change[:, :, [0, 1, 4]].sum(axis=2),
            change[:, :, [2, 3, 5]].sum(axis=2),
        )
        # Those still without an outcome stay in view, to show if outcomes come from one side only.
        labelled = np.concatenate([change[:, :, :4], table[:, :, 4:]], axis=2)
        tables = np.array([decided * (not labels_only), labelled])
        if tables[:, 0].min(initial=0) < -_ROUNDING:
            return None
        new.append(np.where(tables[:, :1] > _ROUNDING, tables, 0))
    scores = now.scores
    if before is not None:
        scores = (
            np.maximum(scores - before.scores, 0)
            if len(scores) == len(before.scores)
            else scores * 0
        )
    return new, scores * (not labels_only)
