"""The ranking audit beside bare group-bys, and DetConstSort beside AIF360. Rows are synthetic."""

import json
import subprocess
from functools import partial

import numpy as np
import polars as pl

import evenhand as eh
from benchmarks.harness import WORK, Row, best, peer_python
from evenhand.mitigate.ranking import det_const_sort

SHARES = [0.5, 0.25, 0.125, 0.125]


def log(rows, length):
    random = np.random.default_rng(0)
    names = pl.Series(["major label", "independent", "self-published", "archive"])
    columns = {
        "search": np.arange(rows) // length,
        "rank": np.arange(rows) % length + 1,
        "maker": names.gather(random.choice(4, rows, p=SHARES)),
        "relevance": random.random(rows),
    }
    return pl.DataFrame(columns)


def group_by(rows, keys):
    exposure = 1 / (pl.col("rank") + 1).log(2)
    sums = rows.lazy().group_by(keys).agg(exposure.sum(), pl.col("relevance").sum(), pl.len())
    return sums.collect(engine="streaming")


def audit():
    columns = {"query": "search", "rank": "rank", "groups": "maker", "relevance": "relevance"}
    for length in (100, 10):
        rows = log(10_000_000, length)
        work = f"Ranking audit, 10M rows in lists of {length}, with intervals"
        ours = best(partial(eh.audit_ranking, rows, **columns), 3, 8)
        by_list = best(partial(group_by, rows, ["search", "maker"]), 3)
        yield Row(work, ours, "bare group-by of list and group", by_list, within=3)
        by_group = best(partial(group_by, rows, ["maker"]), 3)
        yield Row(work, ours, "bare group-by of group alone", by_group)


def aif360(*arguments):
    words = [
        peer_python("aif360"),
        "-m",
        "benchmarks.peers.run_aif360_ranking",
        *map(str, arguments),
    ]
    done = subprocess.run(words, cwd=WORK.parents[1], check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def detconstsort():
    random = np.random.default_rng(0)
    for size, top in ((1000, 100), (100_000, 1000)):
        groups = random.choice(4, size, p=SHARES)
        scores = random.normal(-0.3 * groups)
        WORK.mkdir(exist_ok=True)
        path = WORK / "candidates.parquet"
        pl.DataFrame({"id": np.arange(size), "group": groups, "score": scores}).write_parquet(path)
        peer = aif360(path, top, *SHARES)
        ours = partial(det_const_sort, scores, groups, top=top, target=dict(enumerate(SHARES)))
        assert scores[ours()].tolist() == peer["scores"], "the two orders differ"
        work = f"DetConstSort, top {top:,} of {size:,}"
        yield Row(work, best(ours), "AIF360", peer["seconds"], faster=2)


TIMINGS = [audit, detconstsort]
