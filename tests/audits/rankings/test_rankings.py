import json
from itertools import combinations

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

from evenhand import InputError, audit_ranking

ORDER = {"query": "search", "rank": "rank"}
EVERYTHING = ORDER | {"user": "user", "groups": "maker", "relevance": "fit", "user_groups": "age"}
EVERYTHING |= {"flagged": "false", "topic": "topic", "time": "day"}


def log(seed=0, users=40, days=5, length=20, tilt=0.0):
    random = np.random.default_rng(seed)
    user, day, position = (axis.ravel() for axis in np.indices((users, days, length)))
    big = random.random(len(user)) < 0.5 + tilt * (0.5 - position / length)
    columns = {
        "user": user,
        "day": day,
        "search": user * days + day,
        "rank": position + 1,
        "maker": np.where(big, "big", "small"),
        "fit": random.random(len(user)).round(6),
        "age": np.where(user % 2, "old", "young"),
        "false": random.random(len(user)) < 0.1,
        "topic": random.choice(["news", "sport|news", "music", "film"], len(user)),
    }
    return pl.DataFrame(columns)


def figures(result, rate):
    rows = result.table().filter(pl.col("rate") == rate)
    return dict(zip(rows["group"], rows["value"], strict=True))


def test_the_job_seekers_of_singh_and_joachims_have_a_treatment_ratio_of_1_7483():
    seekers = {"fit": [0.82, 0.81, 0.80, 0.79, 0.78, 0.77], "sex": list("mmmfff")}
    result = audit_ranking(seekers, score="fit", relevance="fit", groups="sex")
    treatment = figures(result, "treatment")
    assert treatment["m"] / treatment["f"] == pytest.approx(1.7483, abs=5e-5)
    assert result.verdict == "inconclusive"  # one list is no sample
    assert "at least 5 lists" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_shares_and_skew_match_a_recount():
    rows = log(tilt=0.8)
    result = audit_ranking(rows, **ORDER, groups="maker", top=5, target={"big": 0.4})
    frame = rows.to_pandas().assign(seen=lambda f: 1 / np.log2(f["rank"] + 1))
    big = result.to_dict()["groups"][0]
    seen = frame.seen[frame.maker == "big"].sum() / frame.seen.sum()
    top = (frame.maker[frame["rank"] <= 5] == "big").mean()
    assert [big["exposure_share"], big["top_share"]] == pytest.approx([seen, top])
    assert big["skew"] == pytest.approx(np.log(top / 0.4))
    assert big["rates"]["parity"]["value"] == pytest.approx(seen / 0.4)
    assert (result.verdict, result.to_dict()["harms"]) == ("fail", ["representation"])


def test_a_group_that_fills_the_short_lists_is_not_called_favoured():
    short = log(length=2).with_columns(maker=pl.lit("small"), search=pl.col("search") + 1000)
    result = audit_ranking(pl.concat([log(users=100), short]), **ORDER, groups="maker")
    assert (result.verdict, result.findings) == ("pass", [])


def test_copies_of_a_users_list_add_no_precision():
    once = log(days=1, tilt=0.3)
    copies = pl.concat(once.with_columns(day=pl.lit(day)) for day in range(25))

    def width(rows, **roles):
        table = audit_ranking(rows, rank="rank", groups="maker", **roles).table()
        return table["high"][0] - table["low"][0]

    as_users = width(copies, user="user", time="day")
    assert as_users == pytest.approx(width(once, user="user"), rel=0.3)
    assert (
        width(copies.with_columns(n=pl.col("user") * 25 + pl.col("day")), query="n") < as_users / 4
    )


def test_with_nothing_to_find_at_most_5_percent_of_audits_find_something():
    found = [audit_ranking(log(seed, users=16), **EVERYTHING).findings for seed in range(100)]
    assert np.mean([*map(bool, found)]) <= 0.05


def test_ndcg_by_user_group_matches_scikit_learn_and_poor_service_fails():
    good = pl.col("fit") + (pl.col("age") == "young") * 3 / pl.col("rank")
    rows = log().with_columns(fit=good)
    result = audit_ranking(rows, **ORDER, user="user", user_groups="age", relevance="fit")
    for age, value in figures(result, "ndcg").items():
        truth = rows.filter(age=age)["fit"].to_numpy().reshape(-1, 20)
        assert value == pytest.approx(ndcg_score(truth, -np.indices(truth.shape)[1], k=10))
    assert (result.verdict, result.to_dict()["harms"]) == ("fail", ["quality of service"])


def test_a_catalogue_reveals_amplification_and_groups_that_are_never_shown(tmp_path):
    items = {
        "id": range(100),
        "false": ["yes"] * 10 + ["no"] * 90,
        "maker": list("ab") * 45 + ["c"] * 10,
    }
    pl.DataFrame(items).write_csv(path := tmp_path / "items.csv")
    rows = {"search": np.arange(400) // 2, "rank": [1, 2] * 200, "id": [3, 50] * 200}
    result = audit_ranking(
        rows, **ORDER, item="id", catalogue=path, flagged="false", groups="maker"
    )
    found = result.to_dict()["amplification"]
    assert found["ratio"]["value"] == pytest.approx(1 / (1 + 1 / np.log2(3)) / 0.1)
    assert found["verdict"] == "fail"
    assert figures(result, "parity")["c"] == 0
    with pytest.raises(InputError, match="is the input"):
        result.to_html(path)
    with pytest.raises(InputError, match='lacks 1 item of the log: "50"'):
        audit_ranking(rows, **ORDER, item="id", catalogue=pl.DataFrame(items)[:9], groups="maker")


def test_a_planted_bubble_is_found_and_variety_matches_a_count_of_pairs():
    trapped = (pl.col("user") < 30) & (pl.col("rank") <= 2 * pl.col("day"))
    rows = log().with_columns(topic=pl.when(trapped).then(pl.lit("music")).otherwise("topic"))
    result = audit_ranking(rows, user="user", time="day", rank="rank", topic="topic")
    assert result.verdict == "fail"
    users = result.users()
    assert users["user"][:20].max() < 30
    shown = rows.filter(pl.col("rank") <= 10, user=users["user"][0], day=0)["topic"]
    pairs = combinations([set(topics.split("|")) for topics in shown], 2)
    assert users["first"][0] == pytest.approx(
        np.mean([1 - len(a & b) / len(a) / len(b) for a, b in pairs])
    )


def test_seeing_fewer_items_later_is_not_a_bubble():
    rows = log(users=200).filter(pl.col("rank") <= 10 - 2 * pl.col("day"))
    result = audit_ranking(rows, user="user", time="day", rank="rank", topic="topic")
    assert (result.verdict, result.findings) == ("pass", [])


@pytest.mark.parametrize("order", [{}, {"rank": None, "score": "score"}])
def test_every_file_form_and_engine_gives_one_answer(tmp_path, order, spark):
    number = pl.int_range(pl.len())
    rows = log(tilt=0.5).with_columns(
        rank=pl.when(number % 20 != 19).then("rank"), fit=pl.when(number % 7 != 0).then("fit")
    )
    rows = rows.with_columns(score=-pl.col("rank"))
    rows.write_csv(tmp_path / "log.csv", separator=";")
    rows.write_parquet(tmp_path / "log.parquet")
    for half in (0, 1):
        rows.filter(pl.col("user") % 2 == half).write_csv(tmp_path / f"half{half}.csv")
    expected = audit_ranking(rows.drop_nulls("rank").fill_null(0), **EVERYTHING).columns()
    files = [tmp_path / name for name in ("log.csv", "log.parquet", "half*.csv")]
    shuffled = rows.sample(fraction=1, shuffle=True, seed=0)
    engines = rows.lazy(), duckdb.from_arrow(rows.to_arrow()), spark.read.parquet(str(files[1]))
    for data in (*files, shuffled.to_pandas(), *engines):
        found = audit_ranking(data, **EVERYTHING | order).columns()
        for column in ("value", "low", "high"):
            assert found[column] == pytest.approx(expected[column])


def test_ranks_from_0_and_blanks_are_understood_and_noted():
    rows = log()
    odd = rows.with_columns(rank=pl.col("rank") - 1).vstack(rows[:3].with_columns(rank=None))
    result = audit_ranking(odd, **ORDER, groups="maker")
    assert figures(result, "parity") == pytest.approx(
        figures(audit_ranking(rows, **ORDER, groups="maker"), "parity")
    )
    assert result.to_dict()["rows"] == {"read": len(rows) + 3, "used": len(rows)}
    assert "starts at 0" in result.notes[0]


def test_a_blank_group_looks_on_and_is_counted():
    rows = log(users=100).with_columns(maker=pl.when(pl.col("rank") > 1).then("maker"))
    result = audit_ranking(rows, **ORDER, groups=["maker", "maker"])
    assert figures(result, "parity")[None] > 2
    assert result.verdict == "pass"
    assert "500 rows" in result.notes[-1]


def test_a_criterion_alone_decides():
    rows = log(users=100, tilt=0.9).with_columns(fit=1 / (pl.col("rank") + 1).log(2))
    options = ORDER | {"groups": "maker", "relevance": "fit"}
    assert audit_ranking(rows, **options, criterion="parity").verdict == "fail"
    assert audit_ranking(rows, **options, criterion="treatment").verdict == "pass"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"rank": None}, "--rank COL or else --score"),
        ({}, {"groups": None}, "nothing to audit"),
        ({}, {"groups": "makr"}, 'Did you mean "maker"'),
        ({}, {"target": ["big=0.7", "small=0.7"]}, "add up to 1.4"),
        ({}, {"target": "huge=0.5"}, 'none is "huge"'),
        ({}, {"top": 0}, "--top must be"),
        ({}, {"flagged": "topic"}, "which are positive"),
        ({}, {"user": "user", "user_groups": "maker", "relevance": "fit"}, "more than one group"),
        ({}, {"query": "user", "user_groups": "age", "relevance": "fit"}, "ranks repeat"),
        ({"rank": pl.col("fit")}, {}, "give it as --score"),
        ({"rank": None}, {}, "always blank"),
        ({"search": None}, {}, "their list is unknown"),
        ({"fit": -1}, {"relevance": "fit"}, "negative or infinite"),
        (
            {"day": pl.lit("03/04/2025")},
            {"user": "user", "time": "day", "topic": "topic"},
            "--date-order",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cure(change, options, message):
    with pytest.raises(InputError, match=message):
        audit_ranking(log().with_columns(**change), **ORDER | {"groups": "maker"} | options)


def test_the_page_draws_every_chart(open_page):
    result = audit_ranking(log(tilt=0.8), **EVERYTHING)
    page = open_page(result)
    page.wait_for_selector("svg.marks")
    assert "Representation: exposure for share, by maker" in page.inner_text("body")
    assert {"parity_maker", "ndcg_age", "variety"} <= set(result.chart_names())
