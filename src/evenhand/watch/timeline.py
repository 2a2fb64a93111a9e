"""Charts of a monitor's batches over time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from evenhand.measure.arrays import Floats, share
from evenhand.measure.groups import group_title
from evenhand.report import charts, figures
from evenhand.report.blocks import (
    Block,
    Chart,
    Grid,
)
from evenhand.tables.dates import PERIODS
from evenhand.watch.ledger import Ledger
from evenhand.watch.watching import Watcher

#: A longer history is drawn with several batches to a point.
_MOST_POINTS = 75


def timeline(steps: Sequence[Mapping[str, Any]], ledger: Ledger, watcher: Watcher) -> Grid:
    """Rates, the mix of groups, the evidence and the scores, with a line at each alarm."""
    times = [_moment(step["name"]) for step in steps]
    dated = None not in times
    order = np.argsort(times, kind="stable") if dated else np.arange(len(steps))  # type: ignore[arg-type]
    starts = np.arange(0, len(steps), -(-len(steps) // _MOST_POINTS))
    places = np.array(times if dated else order + 1, dtype=float)
    x = places[order][starts].tolist()
    raised = {alarm["when"] for alarm in ledger.alarms.values()}
    alarms = [
        places[i].item()
        for i, step in enumerate(steps)
        if (step["name"] or f"batch {i + 1}") in raised
    ]

    def pooled(lists: list[list[float]], width: int) -> Floats:
        padded = np.array([[*lists[i], *[0] * (width - len(lists[i]))] for i in order])
        return np.add.reduceat(padded, starts)

    def drawn(name: str, title: str, series: Mapping[str, Floats], percent: bool = True) -> Chart:
        lines = {label: list(zip(x, y.tolist(), strict=True)) for label, y in series.items()}
        return charts.curves(
            name,
            title,
            lines,
            ("" if dated else "Batch", ""),
            percent=(False, percent),
            dates=dated,
            marked=lines if len(x) < 3 else None,
            rules=alarms,
        )

    blocks: list[Block] = []
    for index, book in enumerate(ledger.books[:4]):
        own, width = [step["books"][index] for step in steps], len(book.groups)
        people = pooled([entry["people"] for entry in own], width)
        largest = sorted(np.argsort(-people.sum(axis=0))[: len(charts.PALETTE)].tolist())
        figures_by_name = {
            (rate.name, figures.sentence_case(rate.title)): share(
                *(pooled([e["rates"][rate.name][part] for e in own], width) for part in (0, 1))
            )
            for rate in watcher.rates
        }
        figures_by_name["mix", "Share of people"] = share(people, people.sum(axis=1, keepdims=True))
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
            for c, _ in watcher.require
        }
        blocks.append(
            drawn(
                f"evidence_{index}",
                f"Evidence of a breach (log scale), by {book.title}",
                evidence | {"Alarm level": np.zeros(len(x))},
                False,
            )
        )
    if cuts := ledger.cuts:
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
    return Grid(blocks)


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
