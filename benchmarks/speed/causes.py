"""The checks that `diagnose` is made of, and slices beside DivExplorer and sliceline."""

from dataclasses import replace

import polars as pl

import evenhand as eh
from benchmarks.case import Case, Rival
from benchmarks.harness import in_peer
from benchmarks.inputs import GROUPS
from benchmarks.speed.floors import DECIDED, FIT, GROUP_BY

ROWS, FITTED = (10_000, 1_000_000), (3_000, 300_000)
SUPPORT = 0.01


def slices(decided):
    return eh.find_slices(
        decided, label="ill", decision="sent", min_size=int(SUPPORT * len(decided))
    )


def finder(title):
    """The peer gets features already cut into ten bands at most. Evenhand cuts them itself."""

    def seconds(decided, folder):
        rows = decided.fill_null(0)
        many = [name for name in rows.columns if rows[name].n_unique() > 12]
        bands = rows.with_columns(pl.col(many).rank("min") * 10 // (len(rows) + 1))
        wrong = pl.col("ill") != pl.col("sent")
        coded = bands.select(pl.exclude("ill", "sent").rank("dense"), wrong=wrong)
        coded.cast(pl.Int64).write_parquet(folder / "slices.parquet")
        return in_peer(title.lower(), folder / "slices.parquet", SUPPORT)

    return Rival(title, seconds, 2, elsewhere=True)


TIMINGS = [
    Case(
        "`diagnose`",
        FITTED,
        lambda decided, census: eh.diagnose(decided, **DECIDED, population=census),
        replace(FIT, within=30),
    ),
    Case("`find_slices`", FITTED, slices, finder("DivExplorer"), finder("sliceline")),
    Case("`proxies`", FITTED, lambda X: eh.proxies(X, groups=GROUPS), FIT),
    Case(
        "`gap_breakdown`",
        FITTED,
        lambda decided: eh.gap_breakdown(decided, **DECIDED | {"groups": "sex"}),
        FIT,
    ),
    Case(
        "`representation`",
        ROWS,
        lambda table, census: eh.representation(table, groups=GROUPS, population=census),
        GROUP_BY,
    ),
    Case(
        "`evaluation_shift`",
        ROWS,
        lambda table, census: eh.evaluation_shift(table, **DECIDED, population=census),
        GROUP_BY,
    ),
    Case("`amplification`", ROWS, lambda table: eh.amplification(table, **DECIDED), GROUP_BY),
    Case("`drift`", ROWS, lambda table: eh.drift(table, **DECIDED, period="day"), GROUP_BY),
    Case(
        "`label_gaps`",
        ROWS,
        lambda table: eh.label_gaps(table, groups=GROUPS, label="ill"),
        GROUP_BY,
    ),
    Case(
        "`label_sensitivity`", ROWS, lambda table: eh.label_sensitivity(table, **DECIDED), GROUP_BY
    ),
    Case("`missing_values`", ROWS, lambda X: eh.missing_values(X, groups=GROUPS), GROUP_BY),
    Case(
        "`overrides`",
        ROWS,
        lambda table: eh.overrides(table, groups=GROUPS, decision="sent", final="seen"),
        GROUP_BY,
    ),
]
