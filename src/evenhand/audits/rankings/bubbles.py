"""Bubbles: how the variety of topics that each user is shown changes over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.contrasts import Standard
from evenhand.audits.parts import Answer, Line, Part
from evenhand.audits.rankings.layout import TOPIC_SEPARATOR, Layout
from evenhand.audits.rankings.limited import LimitedRatio
from evenhand.audits.rankings.log import Cells
from evenhand.errors import InputError, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Floats, Ints, share
from evenhand.measure.gaps import Interval
from evenhand.report import charts, figures
from evenhand.report.blocks import Finding, Row, Section, Table
from evenhand.tables.axes import axis_of
from evenhand.tables.dates import moments
from evenhand.tables.names import fold

PERIODS = 5
_MEANING = "Variety is the chance that two items shown to one user are on different topics."


def variety(totals: Floats, shown: Floats, alone: Floats, squares: Floats | None = None) -> Floats:
    """The chance that two different showings differ in topic, which is fair to short histories.

    `totals` has showings by topic on its last axis. An item with several topics is split evenly
    among them, and `alone` sums the chance that it matches itself, to take that out. Where ties
    make fractions of showings, `squares` sums their squares.
    """
    pairs = shown * (shown - 1) if squares is None else (shown**2 - squares).round(9)
    return 1 - share((totals**2).sum(axis=-1) - alone, pairs)


def topic_mixes(topics: pl.Series) -> tuple[Floats, Ints]:
    """Distinct values by topics, each row adding up to 1 or, for a blank, 0; and each row's."""
    axis = axis_of(topics)
    held = [set(map(fold, (name or "").split(TOPIC_SEPARATOR))) - {""} for name in axis.names]
    column = {topic: at for at, topic in enumerate(sorted(set().union(*held)))}
    if len(column) > paired.MOST_GROUPS:
        raise InputError(
            f"Column {quote(topics.name)} has {len(column):,} topics, and the limit is "
            f"{paired.MOST_GROUPS}.\nMerge them into broader ones."
        )
    if not column:
        raise InputError(f"Column {quote(topics.name)} is always blank. Give a column of topics.")
    mixes = np.zeros((len(held), len(column)))
    for row, own in enumerate(held):
        mixes[row, [column[topic] for topic in own]] = 1 / max(len(own), 1)
    return mixes, axis.codes


@dataclass(frozen=True, eq=False)
class Bubbles(Part):
    column: str
    #: The last period's variety over the first's.
    limited: LimitedRatio
    periods: list[Interval]
    #: Each user who was followed, and users by periods: their variety.
    users: pl.Series
    by_user: Floats
    left_out: int

    @property
    def narrowed(self) -> float:
        """The share of users whose variety ended lower than it began."""
        return float(np.mean(self.by_user[:, -1] < self.by_user[:, 0] - 1e-12))

    def answers(self) -> list[Answer]:
        first, last = (figures.percent(self.periods[at].value) for at in (0, -1))
        text = (
            f"The chance that two items shown to a user differ in topic goes from {first} at the "
            f"start to {last} at the end. It falls for {figures.percent(self.narrowed)} of users."
        )
        finding = Finding(
            self.limited.verdict, f"variety of {self.column}", text, self.limited.aside
        )
        return [Answer("representation", finding, self.limited.real)]

    def section(self, full: bool) -> Section:
        labels = [f"{at} of {len(self.periods)}" for at, _ in enumerate(self.periods, 1)]
        labelled = list(zip(labels, self.periods, strict=True))
        rows: list[Row] = [[label, figures.cell(figure, True)] for label, figure in labelled]
        caption = f"{_MEANING} Each user's own history is cut into equal periods."
        dots = [charts.Dot(f"Period {label}", figure) for label, figure in labelled]
        chart = charts.dots("variety", "Variety of topics", {"": dots}, percent=True)
        table = Table(["Period", "Variety, %"], rows, caption)
        return Section(f"Variety of {self.column} over time", [chart, table])

    def content(self) -> dict[str, Any]:
        entry = {
            "column": self.column,
            "users": len(self.users),
            "variety": [period.to_dict() for period in self.periods],
            "share_narrowed": self.narrowed,
        }
        return {"bubbles": entry | self.limited.to_dict()}

    def lines(self) -> list[Line]:
        return [
            Line("period", str(at), "variety", figure, len(self.users))
            for at, figure in enumerate(self.periods, 1)
        ]


def bubbles(cells: Cells, layout: Layout, date_order: str | None, standard: Standard) -> Bubbles:
    """Follow each user's top places through the periods of their own history."""
    mixes, kind = topic_mixes(cells.described[layout.topic or ""])
    times = _times(cells.described[layout.time or ""], date_order)
    visits = pl.DataFrame({"user": cells.units, "time": times})
    visit = visits.select(pl.col("time").rank("dense").over("user"))["time"].to_numpy() - 1
    length = np.zeros(cells.units.max() + 1, dtype=np.intp)
    np.maximum.at(length, cells.units, visit + 1)
    periods = int(np.clip(np.median(length), 2, PERIODS))
    slot = cells.units * periods + visit.astype(np.intp) * periods // length[cells.units]

    def total(per_showing: Floats, amount: str = "top") -> Floats:
        amounts = cells.amount(amount) * per_showing[kind]
        return np.bincount(slot, amounts, len(length) * periods).reshape(-1, periods).astype(float)

    totals = np.stack([total(topic) for topic in mixes.T], axis=-1)
    known, alone = mixes.sum(axis=1), (mixes**2).sum(axis=1)
    by_user = variety(totals, total(known), total(alone, "top2"), total(known, "top2"))
    followed = ~np.isnan(by_user).any(axis=1)
    if not followed.any():
        raise InputError(
            f"No user was shown two items with a topic in each of {periods} periods, so variety "
            f"cannot be followed.\nIs {quote(layout.time)} the time at which a list was shown?"
        )
    by_user = by_user[followed].round(12)
    means = paired.ratio(by_user, np.ones_like(by_user)).intervals(standard.limits.confidence)
    change = paired.ratio(by_user[:, -1:], by_user[:, :1], grain=0.5)
    value, low, high = change.intervals(standard.confidence_each)[0]
    cell_of_user = np.unique(cells.units, return_index=True)[1]
    return Bubbles(
        layout.topic or "",
        LimitedRatio(Interval(value, max(low, 0), high), upward=False, standard=standard),
        [Interval(*np.clip(mean, 0, 1).tolist()) for mean in means],
        cells.sums["user"].gather(cell_of_user[followed]),
        by_user,
        int((~followed).sum()),
    )


def _times(times: pl.Series, order: str | None) -> pl.Series:
    """Times that sort in order. Numbers and ISO dates do already, to any precision."""
    ordered = times.fill_nan(None) if times.dtype.is_float() else times
    if not (times.dtype.is_numeric() or times.dtype.is_temporal()):
        text = times.cast(pl.String).str.strip_chars()
        dated = text.str.contains(r"^\d{4}-\d\d").all()
        ordered = text if dated else text.cast(pl.Float64, strict=False)
    return moments(times, order) if ordered.has_nulls() else ordered
