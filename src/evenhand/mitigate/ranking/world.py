"""A made-up feed, in which what is shown shapes what is clicked, and clicks shape what is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.audits.rankings.bubbles import variety
from evenhand.errors import InputError
from evenhand.measure.arrays import Bools, Floats, Ints, place_in_group
from evenhand.measure.options import require_count, require_number

MOST_PAIRS = 20_000_000
_STARTING_INTEREST = 0.5
#: The mitigated ranker keeps this much of a flagged item's score, and of a topic's for each slot.
_FLAGGED_DISCOUNT, _REPEAT_DISCOUNT = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class Feed:
    """What a ranker may know. It does not know users' interests, or which items are false."""

    #: Use this for anything random, and the simulation is repeatable.
    random: np.random.Generator
    #: For each item: its topic, and whether a fact check has flagged it.
    topic: Ints
    flagged: Bools
    #: For each item: how often it was shown and clicked.
    item_shows: Floats
    item_clicks: Floats
    #: Users by topics: the same.
    shows: Floats
    clicks: Floats


#: From the feed to scores, as users by items. Each user is shown their highest.
Ranker = Callable[[Feed], Any]


def engagement(feed: Feed) -> Floats:
    """The user's click rate on the topic, times everyone's on the item."""
    on_topic = (feed.clicks + 1) / (feed.shows + 2)
    return on_topic[:, feed.topic] * ((feed.item_clicks + 1) / (feed.item_shows + 2))


def mitigated(feed: Feed) -> Floats:
    """The same, but flagged items are demoted, and so is each further item on one topic."""
    appeal = (feed.item_clicks + 1) / (feed.item_shows + 2)
    appeal *= np.where(feed.flagged, _FLAGGED_DISCOUNT, 1)
    order = np.lexsort((-appeal, feed.topic))
    ahead = place_in_group(feed.topic[order])
    appeal[order] *= _REPEAT_DISCOUNT**ahead
    return ((feed.clicks + 1) / (feed.shows + 2))[:, feed.topic] * appeal


def at_random(feed: Feed) -> Floats:
    """The control: what happens when ranking plays no part."""
    return feed.random.random((len(feed.shows), len(feed.topic)))


@dataclass(frozen=True)
class World:
    """The simulation's assumptions. The fields are the options of `simulate_feedback`."""

    users: int
    items: int
    topics: int
    top: int
    rounds: int
    false_share: float
    false_appeal: float
    detection: float
    drift: float
    turnover: float

    def __post_init__(self) -> None:
        for name in ("users", "items", "topics", "rounds"):
            require_count(f"--{name}", getattr(self, name), most=100_000)
        require_count("--top", self.top, most=self.items)
        for name in ("false_share", "detection", "drift", "turnover"):
            require_number(f"--{name.replace('_', '-')}", getattr(self, name), 0, 1, "from 0 to 1")
        require_number("--false-appeal", self.false_appeal, 1, 1000, "from 1 to 1,000")
        if self.users * max(self.items, self.topics) > MOST_PAIRS:
            raise InputError(f"Users times items may be at most {MOST_PAIRS:,}. Take fewer.")

    def run(self, ranker: Ranker, seed: list[int], advance: Callable[[], None]) -> Floats:
        """Rounds by three figures: clicks for each showing, the false share, and variety.

        Rankers that are given one seed meet the same items.
        """
        news, people, own = np.random.default_rng(seed).spawn(3)
        topic, user = np.arange(self.items) % self.topics, np.arange(self.users)[:, None]
        false, flagged = np.zeros((2, self.items), dtype=bool)
        by_item, by_topic = np.zeros((2, self.items)), np.zeros((2, self.users, self.topics))
        interest = np.full((self.users, self.topics), _STARTING_INTEREST)
        record = np.empty((self.rounds, 3))
        for round_ in range(self.rounds):
            fresh = news.random(self.items) < (self.turnover if round_ else 1)
            false[fresh] = news.random(fresh.sum()) < self.false_share
            flagged = false & ~fresh & (flagged | (news.random(self.items) < self.detection))
            by_item[:, fresh] = 0

            # Copies, so that a ranker cannot change the world by changing its arguments.
            known: list[Any] = [array.copy() for array in (topic, flagged, *by_item, *by_topic)]
            shown = self._highest(ranker(Feed(own, *known)), people)
            appeal = np.where(false[shown], 1, 1 / self.false_appeal)
            clicked = people.random(shown.shape) < interest[user, topic[shown]] * appeal

            slot = (user * self.topics + topic[shown]).ravel()
            events = np.ones(shown.size), clicked.ravel()
            now = np.array([np.bincount(slot, e, interest.size) for e in events])
            shows, clicks = now = now.reshape(by_topic.shape)
            by_topic += now
            by_item += [np.bincount(shown.ravel(), e, self.items) for e in events]
            interest = 1 - (1 - interest) * (1 - self.drift) ** clicks
            slots = np.array(float(self.top))
            record[round_] = (
                clicked.mean(),
                false[shown].mean(),
                variety(shows, slots, slots).mean(),
            )
            advance()
        return record

    def _highest(self, answer: Any, random: np.random.Generator) -> Ints:
        """Each user's top items, with ties broken at random."""
        try:
            scores = np.broadcast_to(np.asarray(answer, dtype=float), (self.users, self.items))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The ranker must return scores of shape ({self.users}, {self.items}), for users "
                f"by items, or one score for each item ({error})."
            ) from error
        if np.isnan(scores).any():
            raise InputError("The ranker returned NaN. Give every item a score.")
        last = np.partition(scores, -self.top, axis=1)[:, [-self.top]]
        priority = np.where(
            scores > last, 2, np.where(scores < last, -1, random.random(scores.shape))
        )
        return np.argpartition(priority, -self.top, axis=1)[:, -self.top :]
