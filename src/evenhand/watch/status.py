"""Where a monitor stands: its alarms, its totals and its timeline."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from evenhand import storage
from evenhand.errors import listing, plural
from evenhand.measure.arrays import Floats, finite, share
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import group_title
from evenhand.measure.rates import Rate
from evenhand.report import charts, figures
from evenhand.report.blocks import (
    Block,
    Chart,
    Facts,
    Finding,
    Grid,
    Report,
    Row,
    Section,
    Table,
    Text,
)
from evenhand.report.result import RATE_COLUMNS, Result, as_columns
from evenhand.tables.dates import PERIODS
from evenhand.watch.ledger import Book, Ledger, streamed_rates
from evenhand.watch.policy import Policy
from evenhand.watch.watching import Watcher

#: A longer history is drawn with several batches to a point.
_MOST_POINTS = 75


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
        return round(float(self.ledger.books[0].totals[0, 0].sum()))

    @cached_property
    def _rates(self) -> list[Rate]:
        return list(dict.fromkeys(game.rate for game in self.watcher.games))

    def _totals(self) -> Iterator[tuple[Book, int, int, list[tuple[Interval, int]]]]:
        """Each group with its people, and each watched rate so far with its own n."""
        for book in self.ledger.books:
            found = streamed_rates(book.totals[0], book.totals[1], self._rates)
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
                        for rate, (found, n) in zip(self._rates, rates, strict=True)
                    },
                }
                for book, group, people, rates in self._totals()
            ],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [
            (book.title, group_title(book.groups[group]), rate.name, *found, n)
            for book, group, _, rates in self._totals()
            for rate, (found, n) in zip(self._rates, rates, strict=True)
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
        gauges: dict[tuple[str, str], list[tuple[dict[str, str], float]]] = {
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
                for rate, (found, _) in zip(self._rates, rates, strict=True)
                if finite(found.value) is not None
            ],
        }
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
        lines = []
        for (name, meaning), samples in gauges.items():
            lines += [f"# HELP evenhand_{name} {meaning}", f"# TYPE evenhand_{name} gauge"]
            for labels, value in samples:
                inside = ",".join(
                    f'{key}="{text.translate(escapes)}"' for key, text in labels.items()
                )
                lines.append(f"evenhand_{name}{{{inside}}} {value}".replace("{} ", " ", not labels))
        return self._written("\n".join(lines) + "\n", path)

    def describe(self, full: bool) -> Report:
        alarms = self.ledger.alarms
        broken = listing(key.replace("_", " ", key.split(" ")[0].count("_")) for key in alarms)
        headline = f"Alarm: the limits were broken on {broken}." if alarms else "No alarm."
        caution = "No alarm is not a pass: it means only that no breach has been shown."
        parts = [] if alarms else [Section("", [Text(caution, "aside")])]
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
            parts.append(Section("Timeline", self._timeline()))
        rows: dict[str, list[Row]] = {}
        for book, group, people, rates in self._totals():
            cells = [figures.cell(found, True, not full) for found, _ in rates]
            rows.setdefault(book.title, []).append(
                [group_title(book.groups[group]), f"{people:,}", *cells]
            )
        titles = [figures.sentence_case(rate.title) for rate in self._rates]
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

    def _timeline(self) -> list[Block]:
        steps = self.history()
        times = [_moment(step["name"]) for step in steps]
        dated = None not in times
        order = np.argsort(times, kind="stable") if dated else np.arange(len(steps))  # type: ignore[arg-type]
        starts = np.arange(0, len(steps), -(-len(steps) // _MOST_POINTS))
        x = np.array(times if dated else order + 1, dtype=float)[order][starts].tolist()

        def pooled(lists: list[list[float]], width: int) -> Floats:
            padded = np.array([[*lists[i], *[0] * (width - len(lists[i]))] for i in order])
            return np.add.reduceat(padded, starts)

        def drawn(
            name: str, title: str, series: Mapping[str, Floats], percent: bool = True
        ) -> Chart:
            lines = {label: list(zip(x, y.tolist(), strict=True)) for label, y in series.items()}
            return charts.curves(
                name,
                title,
                lines,
                ("" if dated else "Batch", ""),
                percent=(False, percent),
                dates=dated,
                marked=lines if len(x) < 3 else None,
            )

        blocks: list[Block] = []
        for index, book in enumerate(self.ledger.books[:4]):
            own, width = [step["books"][index] for step in steps], len(book.groups)
            people = pooled([entry["people"] for entry in own], width)
            largest = sorted(np.argsort(-people.sum(axis=0))[: len(charts.PALETTE)].tolist())
            figures_by_name = {
                (rate.name, figures.sentence_case(rate.title)): share(
                    *(pooled([e["rates"][rate.name][part] for e in own], width) for part in (0, 1))
                )
                for rate in self._rates
            }
            figures_by_name["mix", "Share of people"] = share(
                people, people.sum(axis=1, keepdims=True)
            )
            blocks += [
                drawn(
                    f"{name}_{index}",
                    f"{title}, by {book.title}",
                    {group_title(book.groups[g]): values[:, g] for g in largest},
                )
                for (name, title), values in figures_by_name.items()
            ]
            evidence = {
                c.title: np.maximum.reduceat(
                    np.array([e["evidence"][c.name] for e in own])[order], starts
                ).clip(-15, 5)
                for c, _ in self.watcher.require
            }
            blocks.append(
                drawn(
                    f"evidence_{index}",
                    f"Evidence of a breach (log scale), by {book.title}",
                    evidence | {"Alarm level": np.zeros(len(x))},
                    False,
                )
            )
        if cuts := self.ledger.cuts:
            bands = pooled(
                [s["scores"] * (len(s["scores"]) == len(cuts) + 1) for s in steps], len(cuts) + 1
            )
            above = 1 - share(np.cumsum(bands, axis=1), bands.sum(axis=1, keepdims=True))
            blocks.append(
                drawn(
                    "scores",
                    "Share of scores at or above",
                    {figures.number(cut): above[:, i] for i, cut in enumerate(cuts)},
                )
            )
        return [Grid(blocks)]


def _moment(name: str) -> float | None:
    """When a period starts, in milliseconds since 1970, if the batch is named for one."""
    for period, form in PERIODS.items():
        try:
            start = datetime.strptime(
                *((f"{name} 1", f"{form} %u") if period == "week" else (name, form))
            )
        except ValueError:
            continue
        return start.replace(tzinfo=UTC).timestamp() * 1000
    return None
