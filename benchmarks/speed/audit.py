"""The audit, beside Aequitas, Fairlearn and a bare group-by. The rows are synthetic."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import evenhand as eh
from benchmarks.harness import WORK, Row, best, command, data_folder, in_peer, peer_python

RACES = ["White", "Black", "Hispanic", "Asian", "Two or more races", "Native American"]
COLUMNS = {"groups": ["race", "sex"], "label": "y", "decision": "pred"}
KEYS = ["race", "sex", "y", "pred"]
EVENHAND = Path(sys.executable).with_name("evenhand")


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    race = random.choice(6, rows, p=[0.5, 0.2, 0.15, 0.1, 0.04, 0.01])
    score = 1 / (1 + np.exp(random.normal(0.1 * race, 1.5)))
    columns = {
        "race": pl.Series(RACES).gather(race),
        "sex": pl.Series(["Female", "Male"]).gather(random.integers(0, 2, rows)),
        "y": (random.random(rows) < score).astype(int),
        "pred": (score >= 0.5).astype(int),
        "score": score,
    }
    return pl.DataFrame(columns)


def aequitas(frame, *attributes):
    """Its times for an "audit" (rates and disparities), and for "rates" alone."""
    WORK.mkdir(exist_ok=True)
    frame.drop("score").write_parquet(WORK / "rows.parquet")
    return in_peer("aequitas", WORK / "rows.parquet", *attributes)


def fairlearn(frame, metrics, output):
    from fairlearn.metrics import MetricFrame

    rows = frame.to_pandas()
    columns = {"y_true": rows["y"], "y_pred": rows[output], "sensitive_features": rows[KEYS[:2]]}
    return best(lambda: MetricFrame(metrics=metrics, **columns).by_group, 1)


def group_by(frame):
    return frame.lazy().group_by(KEYS).len().collect(engine="streaming")


def in_memory():
    from fairlearn import metrics
    from sklearn.metrics import precision_score

    frame = people(1_000_000)
    peer = aequitas(frame, "race", "sex")
    four = [metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate]
    slow = fairlearn(frame, {f.__name__: f for f in (*four, precision_score)}, "pred")
    floor = best(lambda: group_by(frame), 30)
    pandas = frame.to_pandas()
    kinds = {"Polars": frame, "pandas": pandas}
    kinds["pandas objects"] = pandas.astype({"race": "category", "sex": "category"}).astype(
        {"race": object, "sex": object}
    )
    for kind, data in kinds.items():
        work, ours = f"Audit 1M rows from {kind}", best(partial(eh.audit, data, **COLUMNS), 30)
        yield Row(work, ours, "Aequitas", peer["audit"], faster=8)
        yield Row(work, ours, "Aequitas, rates alone", peer["rates"])
        yield Row(work, ours, "Fairlearn", slow, faster=300)
        yield Row(work, ours, "Polars group-by", floor, within=2)
        if data is not frame:
            converted = best(lambda data=data: group_by(pl.from_pandas(data[KEYS])))
            yield Row(work, ours, "`from_pandas`, then that group-by", converted)


def small():
    frame = people(10_000)
    peer = aequitas(frame, "race", "sex")
    for kind, data in (("Polars", frame), ("pandas", frame.to_pandas())):
        ours = best(partial(eh.audit, data, **COLUMNS), 100)
        yield Row(f"Audit 10,000 rows from {kind}", ours, "Aequitas", peer["audit"], faster=2)
        yield Row(f"Audit 10,000 rows from {kind}", ours, "Aequitas, rates alone", peer["rates"])
    ours = best(lambda: eh.audit(frame, **COLUMNS).to_dict(), 100)
    yield Row("The same, and `to_dict()`", ours, "Aequitas", peer["audit"])


def many_groups():
    frame = people(1_000_000)
    branch = np.random.default_rng(1).integers(0, 2000, len(frame))
    frame = frame.with_columns(branch="branch " + pl.Series(branch).cast(pl.String))
    ours = best(lambda: eh.audit(frame, groups="branch", label="y", decision="pred"))
    yield Row(
        "Audit 1M rows in 2,000 groups",
        ours,
        "Aequitas",
        aequitas(frame, "branch")["audit"],
        faster=2,
    )


def scores():
    from sklearn.metrics import roc_auc_score

    frame = people(1_000_000)
    options = {"groups": ["race", "sex"], "label": "y", "score": "score"}
    ours = best(lambda: eh.audit(frame, **options))
    yield Row(
        "AUC by group, 1M rows", ours, "Fairlearn", fairlearn(frame, roc_auc_score, "score"), 10
    )
    peer = aequitas(frame, "race", "sex")
    for curves in (True, False):
        ours = best(partial(eh.audit, frame, **options, threshold=0.5, curves=curves))
        yield Row(
            f"Audit 1M scores at a threshold, `curves={curves}`", ours, "Aequitas", peer["audit"]
        )
    sizes = [
        len(eh.audit(f, **options, threshold=0.5).to_html().encode())
        for f in (frame, frame[:10_000])
    ]
    print(f"Page bytes: {sizes[0]:,} for 1M rows, {sizes[1]:,} for 10,000", file=sys.stderr)


def whole_command():
    peer = command(peer_python("aequitas"), "-c", "import aequitas.group, aequitas.bias")[0]
    words = [EVENHAND, "audit", data_folder() / "tabular" / "compas.csv", "--group", "race"]
    words += ["--group", "sex", "--label", "two_year_recid", "--score", "decile_score"]
    words += ["--threshold", "5", "--punitive"]
    against = "Importing Aequitas"
    yield Row(
        "`evenhand audit` on COMPAS", command(*words, repeats=5)[0], against, peer, within=0.4
    )
    ours = command(*words, "--html", WORK / "compas.html")[0]
    yield Row("The same, with `--html`", ours, against, peer, within=1)


def large_files():
    for ending, millions in (("parquet", 100), ("csv", 10)):
        path = WORK / f"{millions}M.{ending}"
        if not path.exists():
            rows = pl.concat(
                [people(1_000_000, seed).drop("score").lazy() for seed in range(10)]
                * (millions // 10)
            )
            getattr(rows, f"sink_{ending}")(path)
        scan = f"pl.scan_{ending}({str(path)!r}).group_by({KEYS}).len().collect(engine='streaming')"
        floor = command(sys.executable, "-c", f"import polars as pl; {scan}")[0]
        flags = ["--group", "race", "--group", "sex", "--label", "y", "--decision", "pred"]
        ours, megabytes = command(EVENHAND, "audit", path, *flags)
        work = f"`evenhand audit`, {millions}M rows of {ending} (peak {megabytes:.0f} MB)"
        yield Row(work, ours, "Streaming group-by", floor, within=2)


TIMINGS = [in_memory, small, many_groups, scores, whole_command, large_files]
