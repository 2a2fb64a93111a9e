import json

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import evenhand as eh
from evenhand.audits.individuals import neighbours


def people(rows, seed=0, columns=3):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows, columns))
    score = 1 / (1 + np.exp(-3 * numbers[:, 0] + random.normal(size=rows)))
    frame = pl.DataFrame(numbers * 10 ** np.linspace(0, 3, columns))
    return frame.with_columns(job=random.choice(["cook", "vet", "pilot"], rows)), score


def distances(frame):
    numbers, job = frame.drop("job").to_numpy(), frame["job"].to_numpy()
    scaled = numbers / numbers.std(axis=0)
    apart = np.sqrt(cdist(scaled, scaled) ** 2 + (job[:, None] != job))
    np.fill_diagonal(apart, np.inf)
    return apart


@pytest.mark.parametrize("columns", [3, 30], ids=["by tree", "by blocks"])
def test_consistency_matches_a_recount_in_which_nobody_is_their_own_neighbour(columns, monkeypatch):
    monkeypatch.setattr(neighbours, "_BLOCK", 150)
    frame, score = people(400, columns=columns)
    nearest = distances(frame).argsort(axis=1)[:, :5]
    for roles, output in (
        ({"score": score}, score),
        ({"decision": score > 0.5}, 1.0 * (score > 0.5)),
    ):
        expected = 1 - np.abs(output - output[nearest].mean(axis=1)).mean()
        assert eh.consistency(frame, **roles).consistency.value == pytest.approx(expected)


def test_identical_people_count_equally_in_any_order():
    rows = pl.DataFrame({"job": ["cook"] * 10 + ["vet"] * 10, "d": [1] * 3 + [0] * 7 + [1] * 10})
    # Each of three agrees with two of nine others, and each of seven with six.
    expected = (3 * 2 / 9 + 7 * 6 / 9 + 10) / 20
    for order in (rows, rows.reverse()):
        assert eh.consistency(order, decision="d", k=3).consistency.value == pytest.approx(expected)


def test_the_interval_covers_what_other_samples_give():
    found = [
        eh.consistency(frame, decision=score > 0.5).consistency
        for frame, score in (people(300, seed) for seed in range(60))
    ]
    typical = np.mean([interval.value for interval in found])
    assert sum(interval.low < typical < interval.high for interval in found) >= 55


def test_a_sample_of_people_is_compared_with_everyone():
    frame, score = people(3000)
    whole, part = (eh.consistency(frame, score=score, most_rows=n) for n in (None, 300))
    assert part.n == 300
    assert part.consistency.low < whole.consistency.value < part.consistency.high


def test_a_distance_of_ones_own_is_used():
    frame, _ = people(200)
    decision = frame["column_1"].to_numpy() > 0
    weights = {"column_0": 0, "column_2": 0, "job": 0}
    by_function, by_weights, usual = (
        eh.consistency(frame, decision=decision, distance=distance).consistency.value
        for distance in (lambda a, b: abs(a["column_1"] - b["column_1"]), weights, None)
    )
    assert by_function == pytest.approx(by_weights)
    assert by_function > 0.98 > 0.9 > usual


def test_the_most_alike_pair_is_listed_only_when_asked():
    frame, score = people(300)
    frame = frame.with_columns(name=pl.format("person-{}", pl.int_range(300)), d=score > 0.5)
    assert "person-" not in json.dumps(eh.consistency(frame, decision="d", id="name").to_dict())
    apart = distances(frame.drop("name", "d"))
    apart[~((score[:, None] > 0.5) & (score <= 0.5))] = np.inf
    pair = eh.consistency(frame, decision="d", id="name", examples=3).pairs[0]
    assert pair.who == tuple(f"person-{at}" for at in divmod(apart.argmin(), 300))
    assert pair.distance == pytest.approx(apart.min())


def test_a_group_that_gets_less_than_its_lookalikes_fails():
    frame, score = people(3000)
    sex = np.array(["f", "m"] * 1500)
    fair, unfair = (
        eh.consistency(frame, groups={"sex": sex}, decision=score > 0.5 + bar * (sex == "f"))
        for bar in (0, 0.3)
    )
    assert (fair.verdict, unfair.verdict) == ("pass", "fail")
    assert "Worse off: f" in unfair.findings[1].aside


def test_violations_match_a_recount():
    frame, score = people(300)
    apart = distances(frame)
    slopes = np.abs(score[:, None] - score) / apart
    steepest = np.take_along_axis(slopes, apart.argsort(axis=1)[:, :10], axis=1).max(axis=1)
    result = eh.lipschitz(frame, score=score, examples=1)
    assert (result.violated, result.verdict) == ((steepest > 1).sum(), "fail")
    assert result.needed == pytest.approx(steepest.max(), rel=1e-4)
    assert np.subtract(*result.pairs[0].outputs) > result.pairs[0].distance
    assert eh.lipschitz(frame, score=score, constant=result.needed * 1.001).verdict == "pass"


def test_no_constant_excuses_identical_people():
    result = eh.lipschitz({"age": [30, 30, 50], "s": [0.1, 0.2, 0.2]}, score="s", k=1, constant=1e6)
    assert (result.violated, result.to_dict()["constant_needed"]) == (2, None)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (5, {}, "need more than 5 rows"),
        (50, {"k": 0}, "k must be"),
        (50, {"distance": "cosine"}, "weights by column"),
        (50, {"distance": lambda a, b: -1}, "0 or more"),
        (4000, {"distance": lambda a, b: 1}, "limit is 10,000,000"),
    ],
)
def test_bad_options_are_refused(rows, options, message):
    frame, score = people(rows)
    with pytest.raises(eh.InputError, match=message):
        eh.consistency(frame, score=score, **options)


def test_a_long_table_of_a_dozen_varied_numbers_is_sampled_and_one_of_flags_is_not(monkeypatch):
    monkeypatch.setattr(neighbours, "_EFFORT", 1.5e8)
    numbers = np.random.default_rng(0).normal(size=(3000, 12))
    for features, sampled in ((numbers, True), (1.0 * (numbers > 0), False)):
        rows = pl.DataFrame(features).with_columns(pred=numbers[:, 0] > 0)
        notes = eh.consistency(rows, decision="pred").notes
        assert any("drawn at random" in note for note in notes) == sampled


@pytest.mark.parametrize("as_score", [False, True])
def test_better_features_are_not_taken_for_favour_and_do_not_hide_a_penalty(as_score):
    random = np.random.default_rng(0)
    group = random.random(3000) < 0.4
    features = random.normal(size=(3000, 25)) + 0.3 * group[:, None]
    merit = features.sum(axis=1)
    blind = 1 / (1 + np.exp(-merit)) if as_score else 1.0 * (merit > 0)
    penalised = blind * ~(group & (random.random(3000) < 0.3))

    def judged(result):
        rows = pl.DataFrame(features).with_columns(g=group, result=result)
        return eh.consistency(rows, groups="g", **{"score" if as_score else "decision": "result"})

    assert judged(blind).verdict == "pass"
    assert judged(penalised).verdict == "fail"
