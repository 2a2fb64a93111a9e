"""Slices, consistency and `diagnose` on ACSIncome, with the decisions of a default LightGBM."""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier

import evenhand as eh
from benchmarks.datasets import acs_income
from benchmarks.harness import WORK, Row, best, command, data_folder, in_peer, peer_python

SUPPORT = 0.01
GROUPS = ["race", "SEX"]


def matrix(X):
    return X.with_columns(pl.col("race").rank("dense")).to_numpy()


@cache
def scored():
    """The test file, with its labels and a model's decisions."""
    (X, y), (new, outcome) = (acs_income(data_folder(), part) for part in ("validation", "test"))
    model = LGBMClassifier(verbose=-1).fit(matrix(X), y)
    WORK.mkdir(exist_ok=True)
    return new.with_columns(
        y=outcome, pred=(model.booster_.predict(matrix(new)) >= 0.5).astype(int)
    )


def beside_a_slice_finder(peer, title):
    """The peer gets features already cut into ten bands at most. Evenhand cuts them itself."""
    rows = scored()
    size = int(SUPPORT * len(rows))
    ours = best(lambda: eh.find_slices(rows, label="y", decision="pred", min_size=size), 3)
    many = [name for name in rows.columns if rows[name].n_unique() > 10]
    bands = rows.with_columns(pl.col(many).rank("min") * 10 // (len(rows) + 1))
    coded = bands.select(pl.exclude("y", "pred").rank("dense"), wrong=pl.col("y") != pl.col("pred"))
    coded.cast(pl.Int64).write_parquet(WORK / "slices.parquet")
    theirs = in_peer(peer, WORK / "slices.parquet", SUPPORT)
    return Row(f"Slices of ACSIncome, {len(rows):,} rows", ours, title, theirs, faster=2)


def sliceline():
    yield beside_a_slice_finder("sliceline", "sliceline")


def divexplorer():
    yield beside_a_slice_finder("divexplorer", "DivExplorer")


def consistency():
    rows = scored().drop("y", *GROUPS).head(50_000)
    ours = best(lambda: eh.consistency(rows, decision="pred"), 3)
    X = rows.drop("pred").to_numpy()
    np.savez(WORK / "consistency.npz", X=(X - X.mean(axis=0)) / X.std(axis=0), y=rows["pred"])
    words = [peer_python("aif360"), "-m", "benchmarks.peers.run_aif360_consistency"]
    printed = subprocess.check_output([*words, WORK / "consistency.npz"], text=True)
    theirs = json.loads(printed.splitlines()[-1])
    yield Row(f"Consistency, {len(rows):,} rows", ours, "AIF360", theirs, faster=2)


def consistency_memory():
    path = WORK / "consistency.parquet"
    scored().drop("y", *GROUPS).head(300_000).write_parquet(path)
    code = (
        f"import evenhand; assert evenhand.consistency({str(path)!r}, decision='pred').n == 300_000"
    )
    seconds, megabytes = command(sys.executable, "-c", code, repeats=1)
    outcome = "met" if megabytes < 2000 else "**missed**"
    cells = f"{seconds:.3g} s, {megabytes:,.0f} MB | | | | under 2 GB: {outcome}"
    yield f"| Consistency, 300,000 rows, whole process | {cells} |"


def diagnose():
    rows = scored()
    inputs = matrix(rows.drop("y", "pred"))
    fit = best(lambda: LGBMClassifier(verbose=-1).fit(inputs, rows["y"].to_numpy()), 3)
    train = acs_income(data_folder(), "validation")[0]
    options = {"label": "y", "decision": "pred", "train": train, "population": train[GROUPS]}
    ours = best(lambda: eh.diagnose(rows, groups=GROUPS, **options), 2, budget=10)
    work = f"`diagnose` of ACSIncome by race and sex, {len(rows):,} rows"
    yield Row(work, ours, "One default LightGBM fit", fit, within=30)


TIMINGS = [sliceline, divexplorer, consistency, consistency_memory, diagnose]
