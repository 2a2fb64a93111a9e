"""The gate and the monitor beside an audit, and the what-if page beside scoring its table once."""

import itertools
import json
from urllib.request import ProxyHandler, Request, build_opener

import evenhand as eh
from benchmarks.case import Case, Rival, measure
from benchmarks.speed.audit import PREDICTION

ROWS = (10_000, 1_000_000)
AUDIT = Rival(
    "An audit", lambda table: eh.audit(table, groups="language", label="ill", decision="sent")
)


def explore(model, decided):
    return eh.explore(model, decided.drop("sent"), label="ill", groups="language")


def opening(model, decided):
    with explore(model, decided):
        pass


class Update(Case):
    """`work` feeds a monitor some rows as a batch with a given number."""

    def measure(self, inputs):
        monitor, numbers = eh.Monitor(inputs.policy, inputs.folder / "state.db"), itertools.count(1)
        for _ in range(1000):
            self.work(monitor, inputs.table[:500], next(numbers))
        return measure(lambda: self.work(monitor, inputs.table, next(numbers)))


def named(monitor, rows, number):
    monitor.update(rows, batch_id=str(number))


def with_ids(monitor, rows, number):
    monitor.update(rows.with_row_index("id", number * len(rows)))


class Move(Case):
    """`work` gives the view and the state that the page asks for at each step."""

    def measure(self, inputs):
        direct, steps = build_opener(ProxyHandler({})), itertools.count()
        with explore(inputs.model, inputs.decided) as page:
            address, token = page.url.split("?token=")

            def ask():
                view, state = self.work(next(steps))
                body = json.dumps({"slices": ["language"], **state}).encode()
                request = Request(f"{address}view/{view}", body, {"x-token": token})
                with direct.open(request) as reply:
                    assert "error" not in json.load(reply)

            ask()
            return measure(ask)


PAGE = (3_000, 300_000)
TIMINGS = [
    Case(
        "`check`, with its `Policy` from a file",
        ROWS,
        lambda table, policy: eh.check(table, eh.Policy.load(policy)),
        AUDIT,
    ),
    Case("`assert_fair`", ROWS, lambda table, policy: eh.assert_fair(table, policy), AUDIT),
    Update(
        "`Monitor`: an update, after 1,000 batches",
        (500, 200_000),
        named,
        Rival(AUDIT.title, AUDIT.work, within=3),
    ),
    Update("`Monitor`: the same, looking for each row's id among them", (500,), with_ids, AUDIT),
    Case(
        "`Monitor`: replaying 60 days",
        ROWS,
        lambda table, policy: eh.Monitor(policy).update(table, time="day"),
        AUDIT,
    ),
    Case("`explore`: opening", PAGE, opening, PREDICTION),
    Move(
        "`explore`: moving a slider",
        PAGE,
        lambda step: ("performance", {"thresholds": [[0.3 + step / 1000] * 5]}),
        PREDICTION,
    ),
    Move(
        "`explore`: editing a person",
        PAGE,
        lambda step: ("person", {"row": 7, "edits": [{"age": 20 + step}]}),
        PREDICTION,
    ),
]
