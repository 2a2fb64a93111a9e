"""`simulate_feedback`: rankers side by side in a made-up feed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

import numpy as np

from evenhand.errors import InputError
from evenhand.measure import paired
from evenhand.measure.arrays import Floats, finite
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.gaps import Interval
from evenhand.measure.options import require_count, seed
from evenhand.mitigate.ranking.world import Ranker, World, at_random, engagement, mitigated
from evenhand.progress import working
from evenhand.report import charts, figures
from evenhand.report.blocks import Bullets, Chart, Grid, Report, Row, Section, Table, Text
from evenhand.report.result import Result
from evenhand.tables.sources import Origin

_FIGURES = {"engagement": "Click rate", "false_share": "False news shown", "variety": "Variety"}
_CAUTION = (
    "This is a simulation: its users and items are synthetic. It shows what follows from its "
    "assumptions, and measures no real platform."
)
_MOST_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Result):
    """What `simulate_feedback` saw. `table()` has a row for each ranker and round."""

    kind: ClassVar[str] = "simulation"
    world: World
    #: For each ranker: runs by rounds by figures.
    records: Mapping[str, Floats]

    def final(self, ranker: str) -> dict[str, Interval]:
        """Each figure over the last fifth of the rounds, with an interval over runs."""
        means = self.records[ranker][:, -math.ceil(self.world.rounds / 5) :].mean(axis=1)
        found = paired.ratio(means, np.ones_like(means)).intervals(self.options["confidence"])
        clipped = (Interval(*np.clip(figure, 0, 1).tolist()) for figure in found)
        return dict(zip(_FIGURES, clipped, strict=True))

    def _series(self, ranker: str) -> dict[str, Floats]:
        return dict(zip(_FIGURES, self.records[ranker].mean(axis=0).T, strict=True))

    def content(self) -> dict[str, Any]:
        rankers = [
            {
                "name": ranker,
                "final": {name: figure.to_dict() for name, figure in self.final(ranker).items()},
                "rounds": {name: [*map(finite, v)] for name, v in self._series(ranker).items()},
            }
            for ranker in self.records
        ]
        return {"simulated": True, "assumptions": asdict(self.world), "rankers": rankers}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rounds = range(1, self.world.rounds + 1)
        means = np.vstack([record.mean(axis=0) for record in self.records.values()])
        return {
            "ranker": [ranker for ranker in self.records for _ in rounds],
            "round": [*rounds] * len(self.records),
            **dict(zip(_FIGURES, means.T.tolist(), strict=True)),
        }

    def _chart(self, name: str) -> Chart:
        step = math.ceil(self.world.rounds / _MOST_POINTS)
        series = {
            r: list(enumerate(self._series(r)[name].tolist(), 1))[::step] for r in self.records
        }
        title = _FIGURES[name]
        axes = "Round", title
        return charts.curves(name, f"{title} (simulated)", series, axes, percent=(False, True))

    def _assumptions(self) -> list[str]:
        world, percent = self.world, figures.percent
        return [
            f"{world.users:,} users are each shown {world.top} of {world.items:,} items, on "
            f"{world.topics} topics, for {world.rounds:,} rounds. Each round, "
            f"{percent(world.turnover)} of items are replaced.",
            f"{percent(world.false_share)} of items are false, and are clicked "
            f"{world.false_appeal:g} times as often. Each round, fact checks catch "
            f"{percent(world.detection)} of those not yet flagged.",
            "Everyone starts equally interested in every topic. A click moves that interest "
            f"{percent(world.drift)} of the way to certainty.",
            "The mitigated ranker demotes flagged items, and each further item on one topic.",
        ]

    def describe(self, full: bool) -> Report:
        finals = {ranker: self.final(ranker) for ranker in self.records}
        rows: list[Row] = [
            [ranker, *(figures.cell(figure, True) for figure in final.values())]
            for ranker, final in finals.items()
        ]
        caption = (
            f"Percentages, with intervals over {self.options['runs']} runs. Variety is the chance "
            "that two items in one list are on different topics."
        )
        first = next(iter(finals))
        false, control = (
            figures.percent(finals[r]["false_share"].value) for r in (first, "random")
        )
        headline = (
            f'In this simulation, {false} of what the "{first}" ranker ends up showing is false '
            f"news, against {control} at random."
        )
        sections = [
            Section("", [Text(_CAUTION, "aside")]),
            Section(
                "The last fifth of the rounds",
                [Table(["Ranker", *_FIGURES.values()], rows, caption)],
            ),
            *([Section("Over time", [Grid([*map(self._chart, _FIGURES)])])] if full else []),
            Section("Assumptions", [Bullets(self._assumptions())]),
        ]
        return Report("Simulation of a feedback loop", headline, None, sections)


def simulate_feedback(
    ranker: Ranker | Mapping[str, Ranker] | None = None,
    *,
    users: int = 200,
    items: int = 100,
    topics: int = 5,
    top: int = 5,
    rounds: int = 150,
    false_share: float = 0.1,
    false_appeal: float = 3,
    detection: float = 0.2,
    drift: float = 0.01,
    turnover: float = 0.02,
    runs: int = 8,
    confidence: float = DEFAULT_CONFIDENCE,
    random_state: int | None = 0,
) -> Simulation:
    """Simulate an engagement ranker, a mitigated one, a random control and any of your own.

    Args:
        ranker: A function from a `Feed` to scores (users by items), or several by name.
        users: How many people use the feed.
        items: How many items there are at a time.
        topics: How many topics the items are spread over.
        top: How many items a user is shown in a round.
        rounds: How many rounds there are.
        false_share: The share of new items that are false.
        false_appeal: How many times as often a false item is clicked.
        detection: The chance that a fact check flags a false item, in each round after its first.
        drift: How far a click moves the user's interest in the topic towards 1.
        turnover: The share of items that is replaced each round.
        runs: How many independent worlds the intervals rest on.
        confidence: The confidence of the intervals.
        random_state: Seeds everything.

    >>> result = simulate_feedback(lambda feed: feed.item_clicks, users=20, rounds=10)
    >>> [ranker["name"] for ranker in result.to_dict()["rankers"]]
    ['yours', 'engagement', 'mitigated', 'random']
    """
    options = {name: value for name, value in locals().items() if name != "ranker"}
    world = World(**{field.name: options[field.name] for field in fields(World)})
    require_count("--runs", runs, least=paired.FEWEST_UNITS, most=1000)
    random_state = seed(random_state)
    Limits.given(confidence=confidence)
    built_in = {"engagement": engagement, "mitigated": mitigated, "random": at_random}
    own = dict(ranker) if isinstance(ranker, Mapping) else {"yours": ranker} if ranker else {}
    if not all(map(callable, own.values())) or own.keys() & built_in.keys():
        raise InputError(
            "A ranker must be a function from a Feed to scores, and have a name other than "
            "engagement, mitigated and random."
        )
    rankers = own | built_in
    with working("Simulating", len(rankers) * runs * rounds) as advance:
        records = {
            name: np.array([world.run(rank, [random_state, run], advance) for run in range(runs)])
            for name, rank in rankers.items()
        }
    return Simulation(
        origin=Origin("a synthetic feed"), options=options, world=world, records=records
    )
