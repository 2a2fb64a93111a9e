"""The monitor beside an audit, and the what-if page beside scoring its table once."""

import itertools
import json
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

from lightgbm import LGBMClassifier

import evenhand as eh
from benchmarks.datasets import acs_income
from benchmarks.harness import WORK, Row, best, data_folder
from benchmarks.speed.audit import people

COLUMNS = {"groups": "race", "label": "y", "decision": "pred"}


def monitor():
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        watching = eh.Monitor(state=f"{folder}/state.db", **COLUMNS, criterion="equalized_odds")
        seeds, fed = itertools.count(), 0
        for rows, history in ((500, 0), (500, 1500), (200_000, 1500)):
            while fed < history:
                watching.update(people(50, next(seeds)))
                fed += 1
            batches = [people(rows, next(seeds)) for _ in range(20)]
            floor = best(lambda first=batches[0]: eh.audit(first, **COLUMNS), 20)
            ours = best(lambda left=batches: watching.update(left.pop()), 20)
            yield Row(
                f"Monitor update of {rows:,} rows, after {history:,} batches",
                ours,
                "An audit",
                floor,
                within=3,
            )


def what_if():
    X, y = acs_income(data_folder(), "test")
    rows = X[:300_000].to_pandas().astype({"race": "category"})
    model = LGBMClassifier(verbose=-1).fit(rows[:50_000], y[:50_000])
    allowed = max(best(lambda: model.predict_proba(rows), 2) / 10, 0.1)
    direct, step = build_opener(ProxyHandler({})), itertools.count()
    with eh.explore(model, rows.assign(rich=y[:300_000]), label="rich", groups="race") as page:
        address, token = page.url.split("?token=")

        def ask(view, **state):
            body = json.dumps({"slices": ["race"], **state}).encode()
            with direct.open(Request(f"{address}view/{view}", body, {"x-token": token})) as reply:
                assert "error" not in json.load(reply)

        works = {
            "a slider": lambda: ask("performance", thresholds=[[0.3 + next(step) / 1000] * 4]),
            "an edit": lambda: ask("person", row=7, edits=[{"AGEP": 20 + next(step)}]),
        }
        for name, work in works.items():
            work()
            yield Row(
                f"What-if on 300,000 rows: {name}",
                best(work, 20),
                "A tenth of scoring them, or 100 ms",
                allowed,
                within=1,
            )


TIMINGS = [monitor, what_if]
