"""The ranking audit beside bare group-bys, and DetConstSort beside AIF360."""

import numpy as np
import polars as pl
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import eye, kron

import evenhand as eh
from benchmarks.case import Case, Rival
from benchmarks.harness import in_peer
from benchmarks.speed.floors import SORT
from evenhand.mitigate import ranking

LISTS = {"query": "search", "groups": "seller"}
SHARES = [0.5, 0.25, 0.125, 0.0625, 0.0625]


def group_by(log):
    exposure = 1 / (pl.col("place") + 1).log(2)
    sums = log.lazy().group_by("search", "seller").agg(exposure.sum(), pl.sum("fit"), pl.len())
    return sums.collect(engine="streaming")


def audit(**roles):
    return lambda log: eh.audit_ranking(log, **LISTS, rank="place", relevance="fit", **roles)


def rerank(**options):
    return lambda log: eh.rerank(log, **LISTS, score="fit", **options)


def det_const_sort(risk, codes):
    return ranking.det_const_sort(risk, codes, top=len(risk) // 100, target=dict(enumerate(SHARES)))


def aif360(risk, codes, folder):
    path = folder / "candidates.parquet"
    pl.DataFrame({"id": np.arange(len(risk)), "group": codes, "score": risk}).write_parquet(path)
    peer = in_peer("aif360", path, len(risk) // 100, *SHARES, script="aif360_ranking")
    assert risk[det_const_sort(risk, codes)].tolist() == peer["scores"], "the two orders differ"
    return peer["seconds"]


def programme(risk, codes):
    """The linear programme with a chance for each item in each of ten positions."""
    size, attention = len(risk), 1 / np.log2(np.arange(10) + 2)
    member = np.equal.outer(np.unique(codes), codes)
    means = member / member.sum(axis=1, keepdims=True)
    constraints = [
        LinearConstraint(kron(eye(size), np.ones(10)), 0, 1),
        LinearConstraint(kron(np.ones(size), eye(10)), 1, 1),
        LinearConstraint(np.kron(means[1:] - means[0], attention), 0, 0),
    ]
    assert milp(-np.kron(risk, attention), constraints=constraints).success


PROGRAMME = "The whole programme by SciPy, not split into orders"
GROUP_BY = Rival("A group-by of list and group", group_by, within=3)
ORDER = Rival("Sorting the lists", lambda log: log.sort("search", "fit"))

TIMINGS = [
    Case("`audit_ranking`, lists of 25", (10_000, 10_000_000), audit(), GROUP_BY),
    Case(
        "`audit_ranking`, with bubbles and flagged items",
        (10_000, 1_000_000),
        audit(user="user", time="search", topic="topic", flagged="fake"),
        Rival(GROUP_BY.title, group_by),
    ),
    Case("`rerank` by quotas", (2_500, 250_000), rerank(), ORDER),
    Case(
        "`rerank` by exposure",
        (100, 1_000),
        rerank(method="exposure"),
        Rival(
            PROGRAMME,
            lambda log: [
                programme(one["fit"].to_numpy(), one["seller"].to_numpy())
                for one in log.partition_by("search")
            ],
        ),
    ),
    Case(
        "`det_const_sort`, the top 1%",
        (1_000, 100_000),
        det_const_sort,
        Rival("AIF360", aif360, 2, elsewhere=True),
    ),
    Case(
        "`fair_star` and its `fair_minimums`, the top 1%",
        (1_000, 100_000),
        lambda risk, codes: (
            ranking.fair_minimums(len(risk) // 100, np.mean(codes == 1)),
            ranking.fair_star(risk, codes == 1, top=len(risk) // 100),
        ),
        SORT,
    ),
    Case(
        "`exposure_lp`, the top 10",
        (30, 1_000),
        lambda risk, codes: ranking.exposure_lp(risk, codes, top=10),
        Rival(PROGRAMME, programme),
    ),
    Case(
        "`calibrated`, the top 10",
        (1_000, 100_000),
        lambda risk, topics: ranking.calibrated(risk, topics, topics[:50].sum(axis=0), top=10),
        SORT,
    ),
    Case(
        "`simulate_feedback`, by users",
        (20, 1_000),
        lambda size: eh.simulate_feedback(users=size, runs=5),
        Rival(
            "Scoring each round's items at random",
            lambda size: [np.random.default_rng(0).random((size, 100)) for _ in range(5 * 150)],
        ),
    ),
]
