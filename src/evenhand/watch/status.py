"""Where a monitor stands: its alarms, its totals and its timeline."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from evenhand import storage
from evenhand.audits.findings import limits_sentence
from evenhand.errors import listing, plural
from evenhand.measure.arrays import finite
from evenhand.measure.comparison import Terms
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import group_title
from evenhand.report import figures, prometheus
from evenhand.report.blocks import (
    Facts,
    Finding,
    Report,
    Row,
    Section,
    Table,
    Text,
)
from evenhand.report.result import RATE_COLUMNS, Result, as_columns
from evenhand.watch.ledger import Book, Ledger, streamed_rates
from evenhand.watch.policy import Policy
from evenhand.watch.timeline import timeline
from evenhand.watch.watching import Watcher


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Status(Result):
    """A monitor after some batch."""

    kind: ClassVar[str] = "monitor"
    policy: Policy
    watcher: Watcher
    ledger: Ledger
    #: The latest alarms, new groups and drifts, oldest first.
    events: Sequence[dict[str, Any]]
    #: Reads the timeline, which only the page needs.
    history: Callable[[], list[dict[str, Any]]]

    @property
    def alarm(self) -> bool:
        """Whether a limit has been shown to be broken, and that has not been acknowledged."""
        return bool(self.ledger.alarms)

    @property
    def people(self) -> int:
        """How many people have been counted."""
        return round(float(self.ledger.books[0].totals[0, 0].sum()))

    def _totals(self) -> Iterator[tuple[Book, int, int, list[tuple[Interval, int]]]]:
        """Each group with its people, and each watched rate so far with its own n."""
        for book in self.ledger.books:
            found = streamed_rates(book.totals[0], book.totals[1], self.watcher.rates)
            ends = found.ends(self.policy.confidence).T.tolist()
            for group, people in enumerate(book.totals[0, 0].sum(axis=1).tolist()):
                yield (
                    book,
                    group,
                    round(people),
                    [
                        (Interval(*e), round(n))
                        for e, n in zip(ends[group], found.n[:, group].tolist(), strict=True)
                    ],
                )

    def _criteria(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "attributes": list(book.attributes),
                "alarm": f"{name} by {book.title}" in self.ledger.alarms,
                "evidence": math.exp(min(evidence, 100)),
            }
            for book in self.ledger.books
            for name, evidence in self.watcher.evidence(book).items()
        ]

    def content(self) -> dict[str, Any]:
        return {
            "alarm": self.alarm,
            "batches": self.ledger.steps,
            "people": self.people,
            "criteria": self._criteria(),
            "alarms": list(self.ledger.alarms.values()),
            "events": list(self.events),
            "groups": [
                {
                    "group": dict(zip(book.attributes, book.groups[group], strict=True)),
                    "n": people,
                    "rates": {
                        rate.name: found.to_dict() | {"n": n}
                        for rate, (found, n) in zip(self.watcher.rates, rates, strict=True)
                    },
                }
                for book, group, people, rates in self._totals()
            ],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [
            (book.title, group_title(book.groups[group]), rate.name, *found, n)
            for book, group, _, rates in self._totals()
            for rate, (found, n) in zip(self.watcher.rates, rates, strict=True)
        ]
        return as_columns(RATE_COLUMNS, rows)

    def to_prometheus(self, path: storage.PathLike | None = None) -> str:
        """Gauges in Prometheus's text format. They are also written to `path`, if one is given."""
        criteria = [
            ({"criterion": c["name"], "attribute": ",".join(c["attributes"])}, c)
            for c in self._criteria()
        ]
        groups = [
            ({"attribute": ",".join(b.attributes), "group": group_title(b.groups[g])}, n, rates)
            for b, g, n, rates in self._totals()
        ]
        gauges: prometheus.Gauges = {
            ("alarm", "1 while an alarm stands."): [
                (labels, int(c["alarm"])) for labels, c in criteria
            ],
            ("evidence", "Evidence of a breach. An alarm is raised at 1."): [
                (labels, c["evidence"]) for labels, c in criteria
            ],
            ("batches", "Batches counted."): [({}, self.ledger.steps)],
            ("people", "People counted."): [(labels, n) for labels, n, _ in groups],
            ("rate", "A group's rate over all batches."): [
                (labels | {"rate": rate.name}, found.value)
                for labels, _, rates in groups
                for rate, (found, _) in zip(self.watcher.rates, rates, strict=True)
                if finite(found.value) is not None
            ],
        }
        return self._written(prometheus.render(gauges), path)

    def _untested(self) -> list[str]:
        """The rates that no two groups have a figure for, as when no outcome has come in."""
        known = [
            [not math.isnan(found.value) for found, _ in rates]
            for book, group, _, rates in self._totals()
            if book is self.ledger.books[0] and book.compared[group]
        ]
        rates = self.watcher.rates
        return [rate.title for at, rate in enumerate(rates) if sum(row[at] for row in known) < 2]

    def describe(self, full: bool) -> Report:
        alarms = self.ledger.alarms
        broken = listing(key.replace("_", " ", key.split(" ")[0].count("_")) for key in alarms)
        headline = f"Alarm: the limits were broken on {broken}." if alarms else "No alarm."
        if self.people and not alarms and (untested := self._untested()):
            headline = f"No alarm, but there is nothing yet to test the {listing(untested)} on."
        caution = "No alarm is not a pass: it means only that no breach has been shown"
        cleared = any(event["kind"] == "acknowledged" for event in self.events)
        caution += " since the last was acknowledged." if cleared else "."
        limits = " ".join(
            limits_sentence(Terms(c.measures, (c,), own), c.measures).replace(
                ":", f" on {c.words}:"
            )
            for c, own in self.watcher.require
        )
        parts = [Section("", [Text(limits if alarms else f"{caution} {limits}", "aside")])]
        if alarms:
            found = [
                Finding(Verdict.FAIL, f"Raised at {a['when']}", a["text"]) for a in alarms.values()
            ]
            parts.append(Section("Alarms", found))
        if others := [[e["when"], e["text"]] for e in self.events if e not in alarms.values()]:
            parts.append(
                Section(
                    "Events",
                    [Table(["When", "What"], others[-(100 if full else 8) :], text_columns=2)],
                )
            )
        if full and self.ledger.steps:
            key = [Text("An upright dashed line marks an alarm.", "aside")] if alarms else []
            parts.append(
                Section("Timeline", [timeline(self.history(), self.ledger, self.watcher), *key])
            )
        rows: dict[str, list[Row]] = {}
        for book, group, people, rates in self._totals():
            cells = [figures.cell(found, True, not full) for found, _ in rates]
            rows.setdefault(book.title, []).append(
                [group_title(book.groups[group]), f"{people:,}", *cells]
            )
        titles = [figures.sentence_case(rate.title) for rate in self.watcher.rates]
        tables = [
            Table([title, "n", *titles], own[: None if full else 20]) for title, own in rows.items()
        ]
        parts.append(
            Section(
                "All batches together",
                [*tables, Text("Percentages, with ordinary intervals.", "aside")],
            )
        )
        if full and (reasons := self.policy.reasons()):
            parts.append(Section("Why this policy", [Facts(reasons)]))
        title = (
            f"Monitor after {plural(self.ledger.steps, 'batch', 'batches')} "
            f"({plural(self.people, 'person', 'people')})"
        )
        return Report(title, headline, Verdict.FAIL if alarms else None, parts)
