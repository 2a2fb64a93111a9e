import numpy as np
import pytest

from evenhand import InputError
from evenhand.mitigate.ranking import simulate_feedback
from evenhand.mitigate.ranking.world import World

SMALL = {"users": 40, "rounds": 60, "runs": 6}


def test_chasing_clicks_spreads_false_news_and_narrows_variety_and_mitigation_helps():
    result = simulate_feedback(**SMALL)
    chasing, mitigated, control = map(result.final, ("engagement", "mitigated", "random"))
    assert control["false_share"].low < 0.1 < control["false_share"].high
    assert control["variety"].value == pytest.approx(1 - 19 / 99, abs=0.01)
    assert chasing["engagement"].low > control["engagement"].high
    assert chasing["false_share"].low > mitigated["false_share"].high
    assert chasing["variety"].high < min(control["variety"].low, mitigated["variety"].low)
    assert result.to_dict()["simulated"]
    assert result.chart_names() == ["engagement", "false_share", "variety"]
    assert "simulated" in str(result.chart().title)


@pytest.mark.parametrize(("explore", "dominant"), [(0, 1.0), (0.2, 0.84), (1, 0.25)])
def test_a_greedy_ranker_traps_users_in_one_topic_unless_it_explores(explore, dominant):
    seen = []

    def ranker(feed):
        seen.append(feed.shows)
        greedy = (feed.clicks + 1) / (feed.shows + 2)
        return np.where(feed.random.random((len(greedy), 1)) < explore, 0, greedy)

    world = World(
        300, 5, 5, 1, 501, false_share=0, false_appeal=1, detection=0, drift=0.01, turnover=0
    )
    world.run(ranker, [0], lambda: None)
    assert (seen[500] - seen[400]).max(axis=1).mean() / 100 == pytest.approx(dominant, abs=0.015)


def test_it_is_repeatable_and_a_ranker_cannot_disturb_the_others():
    def vandal(feed):
        feed.topic[:] = 0
        return feed.random.random(len(feed.topic))

    tiny = {"users": 5, "rounds": 5}
    both = simulate_feedback(vandal, **tiny).to_dict()["rankers"]
    assert both[1:] == simulate_feedback(**tiny).to_dict()["rankers"]
    assert both[0]["final"]["variety"]["value"] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranker": lambda feed: [1, 2]}, r"shape \(200, 100\)"),
        ({"ranker": lambda feed: feed.item_shows * np.nan}, "NaN"),
        ({"false_share": 2}, "--false-share"),
        ({"top": 101}, "--top"),
        ({"users": 100_000, "items": 100_000}, "at most"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate_feedback(**options)
