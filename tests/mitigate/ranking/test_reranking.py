import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linprog
from sklearn.metrics import dcg_score

from evenhand import InputError, audit_ranking
from evenhand.mitigate.ranking import (
    calibrated,
    det_const_sort,
    exposure,
    exposure_lp,
    fair_minimums,
    fair_star,
    rerank,
)
from evenhand.mitigate.ranking.quotas import failure_chance

SEEKERS = [0.82, 0.81, 0.80, 0.79, 0.78, 0.77], list("mmmfff")
COLUMNS = {"query": "search", "score": "fit", "groups": "sex"}


def candidates(lists=40, length=30):
    random = np.random.default_rng(0)
    women = random.random(lists * length) < 0.5
    columns = {
        "search": np.arange(lists * length) // length,
        "person": np.arange(lists * length),
        "sex": np.where(women, "women", "men"),
        "fit": random.random(lists * length) + 0.5 * ~women,
    }
    return pl.DataFrame(columns)


def test_testing_every_prefix_rejects_a_third_of_fair_lists_until_it_is_corrected():
    plain, corrected = (fair_minimums(100, 0.5, corrected=fix) for fix in (False, True))
    assert plain[:12].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4]
    assert failure_chance(plain, 0.5) == pytest.approx(0.342, abs=5e-4)
    assert 0.095 < failure_chance(corrected, 0.5) <= 0.1
    counts = (np.random.default_rng(0).random((20_000, 100)) < 0.5).cumsum(axis=1)
    assert (counts < corrected).any(axis=1).mean() == pytest.approx(0.1, abs=0.007)


@given(st.integers(0, 999), st.floats(0.1, 0.6))
def test_fair_star_meets_each_minimum_and_departs_from_the_score_only_for_one(seed, share):
    random = np.random.default_rng(seed)
    protected = np.arange(80) % 2 == 0
    scores = random.random(80) - 0.5 * protected
    order, minimums = fair_star(scores, protected, top=30, share=share), fair_minimums(30, share)
    counts = protected[order].cumsum()
    assert (counts >= minimums).all()
    for at, chosen in enumerate(order):
        if scores[chosen] < np.delete(scores, order[:at]).max():
            assert protected[chosen]
            assert counts[at] == minimums[at]


@given(st.integers(0, 999), st.integers(2, 6))
def test_det_const_sort_gives_every_prefix_its_floor_and_keeps_each_group_in_order(seed, count):
    random = np.random.default_rng(seed)
    groups, shares = np.arange(300) % count, random.dirichlet(np.ones(count))
    scores = random.normal(groups)
    order = det_const_sort(scores, groups, top=40, target=dict(enumerate(shares)))
    assert len(set(order)) == 40
    for group, share in enumerate(shares):
        assert ((groups[order] == group).cumsum() >= np.floor(np.arange(1, 41) * share)).all()
        own = scores[order][groups[order] == group]
        assert own.tolist() == sorted(scores[groups == group], reverse=True)[: len(own)]


def test_a_group_that_runs_out_leaves_its_places_to_the_others_and_is_reported():
    assert det_const_sort([5, 4, 3, 2, 1], list("aaaab"), target={"b": 0.5}).tolist() == [
        0,
        4,
        1,
        2,
        3,
    ]
    assert fair_star(range(9), [1] + [0] * 8, share=0.9).tolist() == [8, 0, 7, 6, 5, 4, 3, 2, 1]
    result = rerank(candidates(length=10), **COLUMNS, target={"women": 1})
    assert "too few candidates" in result.notes[0]


@pytest.mark.parametrize(
    ("criterion", "dcg"), [("parity", 3.8031), ("treatment", 3.8044), ("impact", 3.8031)]
)
def test_the_lp_reproduces_singh_and_joachims(criterion, dcg):
    lottery = exposure_lp(*SEEKERS, criterion=criterion)
    in_natural_logs = np.array([lottery.best_dcg, lottery.dcg]) / np.log(2)
    assert in_natural_logs == pytest.approx([3.8193, dcg], abs=5e-5)


@pytest.mark.parametrize("criterion", ["parity", "treatment", "impact"])
@pytest.mark.parametrize("top", [5, 12])
def test_the_lottery_is_as_good_as_the_full_linear_program(criterion, top):
    random = np.random.default_rng(top)
    groups = np.arange(12) % 3
    merit, weights = random.random(12) + 1 + 0.2 * groups, 1 / np.log2(np.arange(top) + 2)
    member = np.eye(3)[groups].T
    rows = {
        "parity": member / 4,
        "treatment": member / (member @ merit)[:, None],
        "impact": member * merit / (member @ merit)[:, None],
    }[criterion]
    full = linprog(
        -np.kron(merit, weights),
        A_ub=np.kron(np.eye(12), np.ones(top)),
        b_ub=np.ones(12),
        A_eq=np.vstack([np.kron(np.ones(12), np.eye(top)), np.kron(rows[1:] - rows[0], weights)]),
        b_eq=[1] * top + [0, 0],
    )
    lottery = exposure_lp(merit, groups, criterion=criterion, top=top)
    assert lottery.feasible
    assert lottery.dcg == pytest.approx(-full.fun)
    assert np.ptp(rows @ lottery.exposure) < 1e-7


def test_draws_give_the_promised_exposure_and_an_impossible_promise_is_not_made():
    lottery, random = exposure_lp(*SEEKERS), np.random.default_rng(0)
    positions = np.array([lottery.draw(random).argsort() for _ in range(3000)])
    assert (1 / np.log2(positions + 2)).mean(axis=0) == pytest.approx(lottery.exposure, abs=0.015)
    assert not exposure_lp([1, 0.01], ["a", "b"], criterion="treatment").feasible


def test_calibration_picks_what_a_plain_reading_of_stecks_formula_picks():
    random = np.random.default_rng(0)
    scores, topics = np.linspace(1, 0, 30), random.dirichlet(np.full(4, 0.3), 30)
    taste, chosen = np.array([0.5, 0.3, 0.15, 0.05]), []

    def value(item):
        mix = 0.99 * topics[[*chosen, item]].mean(axis=0) + 0.01 * taste
        return 0.2 * scores[[*chosen, item]].sum() - 0.8 * stats.entropy(taste, mix)

    for _ in range(8):
        chosen.append(max(set(range(30)) - set(chosen), key=value))
    assert calibrated(scores, topics, taste, top=8, strength=0.8).tolist() == chosen != [*range(8)]
    assert calibrated(scores, topics, taste, top=8, strength=0).tolist() == [*range(8)]


@pytest.mark.parametrize(
    "options", [{}, {"method": "fair", "protected": "women"}, {"method": "exposure"}], ids=str
)
def test_each_method_keeps_every_row_helps_the_group_and_reports_its_true_cost(options):
    rows = candidates()
    result = rerank(rows.to_pandas(), **COLUMNS, **options)
    table = pl.from_pandas(result.table()).sort("person")
    assert table.drop("new_rank").equals(rows)
    merit, rank = (table[name].to_numpy().reshape(40, 30) for name in ("fit", "new_rank"))
    assert (np.sort(rank) == np.arange(1, 31)).all()
    lost = result.relevance_given_up
    assert lost.value == pytest.approx(
        1 - dcg_score(merit, -rank, k=10) / dcg_score(merit, merit, k=10)
    )
    assert 0 < lost.low < lost.value < lost.high
    women = result.to_dict()["groups"][1]
    assert women["exposure_share_after"] > women["exposure_share_before"] + 0.05


def test_the_lp_turns_a_failing_audit_into_a_pass():
    rows, columns = (
        candidates(lists=60),
        {"query": "search", "groups": "sex", "criterion": "parity"},
    )
    assert audit_ranking(rows, score="fit", **columns).verdict == "fail"
    fixed = rerank(rows, score="fit", method="exposure", top=30, **columns).table()
    assert audit_ranking(fixed, rank="new_rank", **columns).verdict == "pass"


def test_a_list_draws_the_same_order_alone_or_in_a_shuffled_batch():
    rows = candidates(lists=12)
    whole = rerank(rows, **COLUMNS, method="exposure").table()
    some = rows.filter(pl.col("search") > 3).sample(fraction=1, shuffle=True, seed=1)
    again = rerank(some, **COLUMNS, method="exposure").table()
    assert again.sort("person").equals(whole.filter(pl.col("search") > 3).sort("person"))


def test_calibration_follows_each_users_own_history_and_spares_a_new_user():
    rows = {"user": np.arange(3).repeat(6), "fit": [6, 5, 4, 3, 2, 1] * 3}
    rows["genre"] = ["Action"] * 4 + ["Drama"] * 2
    rows["genre"] *= 3
    history = {"user": ["0", "0", "1"], "genre": ["drama", "action", "action"]}
    result = rerank(
        rows, query="user", score="fit", method="calibrated", topic="genre", history=history, top=2
    )
    top = result.table().filter(pl.col("new_rank") <= 2)
    assert top["fit"].to_list() == [6, 2, 6, 5, 6, 5]
    assert result.after.miscalibration < result.before.miscalibration
    assert "1 of 3 lists, the user had no history" in result.notes[0]


def test_scores_without_a_true_zero_get_no_percentage():
    result = rerank(candidates().with_columns(pl.col("fit") - 1), **COLUMNS)
    assert result.to_dict()["relevance_given_up"]["value"] is None
    assert "of discounted gain" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "fiar"}, 'Did you mean "fair"'),
        ({"method": "fair"}, "protects one group"),
        ({"method": "calibrated"}, "--history"),
        ({"alpha": 0.1}, "is for --method fair"),
        ({"groups": None}, "Add --group"),
        ({"score": "sex"}, "sex"),
        ({"method": "exposure", "criterion": "equal"}, "no criterion"),
    ],
)
def test_bad_options_are_refused_with_their_cure(options, message):
    with pytest.raises(InputError, match=message):
        rerank(candidates(), **COLUMNS | options)


def test_the_exposure_lottery_is_found_in_a_few_rounds(monkeypatch):
    rounds, mix = [], exposure._mix
    monkeypatch.setattr(exposure, "_mix", lambda *given: rounds.append(1) or mix(*given))
    random = np.random.default_rng(0)
    assert exposure_lp(random.random(40), np.arange(40) % 6, top=10).feasible
    assert len(rounds) <= 5


def test_a_saved_file_keeps_the_text_of_the_other_columns(tmp_path):
    others = ["00123,1.10,$5,12345678901234567891", "00124,2.50,$7,12345678901234567892"]
    path = tmp_path / "found.csv"
    path.write_text(f"sex,fit,code,version,fee,id\nm,9,{others[0]}\nf,8,{others[1]}\n")
    rerank(path, score="fit", groups="sex").save(tmp_path / "new.csv")
    lines = (tmp_path / "new.csv").read_text().splitlines()
    assert lines[1:] == [f"m,9,{others[0]},1", f"f,8,{others[1]},2"]


def test_a_blank_relevance_counts_as_0():
    rows = {"search": [1] * 6, "fit": SEEKERS[0], "sex": SEEKERS[1]}
    blank, zero = (
        rerank(rows | {"click": [1, 1, fill, 1, fill, fill]}, **COLUMNS, relevance="click")
        for fill in (None, 0)
    )
    assert blank.relevance_given_up.value == zero.relevance_given_up.value
    assert "counted as 0 in 3 rows" in blank.notes[0]


def test_topics_held_as_lists_are_refused_with_the_cure():
    rows = pl.DataFrame({"user": [1, 1], "fit": [2, 1], "genre": [["a", "b"], ["a"]]})
    with pytest.raises(InputError, match="Join each as text"):
        rerank(rows, query="user", score="fit", method="calibrated", topic="genre", history=rows)


def test_the_written_file_keeps_the_inputs_own_headings(cli, tmp_path):
    (tmp_path / "found.csv").write_text("Item,Sex,Fit Score\n007,m,9\n008,m,8\n009,f,7\n010,f,6\n")
    cli("ranking", "rerank", "found.csv", "--score", "fit_score", "--group", "sex", "-o", "new.csv")
    lines = (tmp_path / "new.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[:3] == ["Item,Sex,Fit Score,new_rank", "007,m,9,1", "009,f,7,2"]


def test_an_earlier_new_rank_is_replaced_however_it_is_typed():
    rows = {"sex": list("mmff"), "fit": [9, 8, 7, 6], "new_rank": [4, 3, 2, 1]}
    result = rerank(rows, score="fit", relevance="New_Rank", groups="sex")
    assert result.table()["new_rank"].to_list() == [1, 2, 3, 4]
    assert 'The column "new_rank" was replaced.' in result.notes
