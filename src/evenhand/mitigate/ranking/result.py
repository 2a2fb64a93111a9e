"""The result of `rerank`: the new orders, who gained, and the relevance given up."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from evenhand import storage
from evenhand.audits.rankings.layout import attention
from evenhand.errors import plural, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Floats, Ints, finite, share
from evenhand.measure.counts import Grouping
from evenhand.measure.gaps import UNDEFINED, Interval
from evenhand.measure.groups import group_title
from evenhand.report import charts, figures
from evenhand.report.blocks import Facts, Report, Row, Section, Table
from evenhand.report.result import Result
from evenhand.tables import writing
from evenhand.tables.frames import as_kind

NEW_RANK = "new_rank"
_MOST_GROUPS_SHOWN = 30


@dataclass(frozen=True, eq=False)
class Tops:
    """The top of every list under one way of ordering."""

    #: Each list's discounted gain.
    dcg: Floats
    #: Each group's share of the top places, and of their exposure.
    places: Floats
    exposure: Floats
    miscalibration: float

    @classmethod
    def of(
        cls,
        tops: list[Ints],
        merit: Floats,
        groups: Grouping | None,
        distance: Callable[[Ints], float] | None,
    ) -> Self:
        weights = attention(max(map(len, tops)))
        dcg = np.array([merit[top] @ weights[: len(top)] for top in tops])
        mean_distance = float(np.nanmean([distance(top) for top in tops])) if distance else math.nan
        if groups is None:
            return cls(dcg, np.zeros(0), np.zeros(0), mean_distance)
        shown, exposure = np.zeros((2, len(merit)))
        for top in tops:
            shown[top], exposure[top] = 1, weights[: len(top)]
        places, seen = (share(groups.total(each), each.sum()) for each in (shown, exposure))
        return cls(dcg, places, seen, mean_distance)

    def to_dict(self) -> dict[str, float | None]:
        return {"dcg": finite(self.dcg.mean()), "miscalibration": finite(self.miscalibration)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reranking(Result):
    """What `rerank` made. `table()` is every row in its new order, with a `new_rank` column."""

    kind: ClassVar[str] = "reranking"
    method: str
    rows: pl.DataFrame
    groups: Grouping | None
    before: Tops
    after: Tops
    #: How many lists have a different top, and in how many the method could not keep its promise.
    changed: int
    short: int
    #: Whether relevance has a true zero, without which a share of it means nothing.
    has_zero: bool

    @cached_property
    def relevance_given_up(self) -> Interval:
        """The share of the discounted gain that was lost, with an interval over lists."""
        if not self.has_zero:
            return UNDEFINED
        before, after = self.before.dcg[:, None], self.after.dcg[:, None]
        return paired.ratio(before - after, before).intervals(self.options["confidence"])[0]

    def _shares(self) -> dict[str, Floats]:
        sizes = np.bincount(self.groups.index) if self.groups else np.zeros(0)
        return {
            "candidate_share": share(sizes, len(self.rows)),
            "top_share_before": self.before.places,
            "top_share_after": self.after.places,
            "exposure_share_before": self.before.exposure,
            "exposure_share_after": self.after.exposure,
        }

    def content(self) -> dict[str, Any]:
        groups, shares = self.groups, self._shares()
        return {
            "lists": {"all": len(self.before.dcg), "changed": self.changed, "short": self.short},
            "relevance_given_up": self.relevance_given_up.to_dict(),
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "groups": [
                {"group": dict(zip(groups.attributes, group, strict=True))}
                | {name: finite(values[at]) for name, values in shares.items()}
                for at, group in enumerate(groups.groups)
            ]
            if groups
            else [],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        return self.rows.to_dict(as_series=False)

    def table(self) -> Any:
        """Every row in its new order, with its `new_rank`."""
        return as_kind(self.rows, self.origin.kind)

    def save(self, path: storage.PathLike) -> None:
        """Write `table()` as CSV or Parquet."""
        with storage.replacing(path, self.origin.inputs) as scratch:
            writing.write(iter([self.rows]), self.rows.columns, scratch, Path(path), None)

    def _headline(self) -> str:
        lists, lost = len(self.before.dcg), self.relevance_given_up
        start = f"The top changed in {self.changed:,} of {plural(lists, 'list')}"
        if math.isnan(lost.value):
            amount = figures.number(float((self.before.dcg - self.after.dcg).mean()))
            return f"{start}, giving up {amount} of discounted gain in each."
        span = f" (interval {figures.span(lost, True)}%)" if math.isfinite(lost.high) else ""
        gain = ", which is a gain" if lost.value < 0 else ""
        return f"{start}, giving up {figures.percent(lost.value)} of relevance{span}{gain}."

    def describe(self, full: bool) -> Report:
        def change(before: float, after: float) -> str:
            return f"{figures.number(before, 4)} before, {figures.number(after, 4)} after"

        measured = quote(self.options.get("relevance", self.options["score"]))
        facts = {f"Mean DCG of {measured}": change(self.before.dcg.mean(), self.after.dcg.mean())}
        if not math.isnan(self.before.miscalibration):
            facts["Miscalibration"] = change(self.before.miscalibration, self.after.miscalibration)
        sections = [Section(f"The top {self.options['top']}", [Facts(facts)])]
        if self.groups:
            sections.append(self._by_group(self.groups))
        title = f"Re-ranking of {self.origin.title} by {self.method}"
        return Report(title, self._headline(), None, sections)

    def _by_group(self, groups: Grouping) -> Section:
        shares = self._shares()
        largest = np.argsort(-shares["candidate_share"], kind="stable")[:_MOST_GROUPS_SHOWN]
        titles = {at: group_title(groups.groups[at]) for at in sorted(largest)}
        rows: list[Row] = [
            [title, *(figures.percent(values[at]) for values in shares.values())]
            for at, title in titles.items()
        ]
        caption = "Each group's share. Exposure is counted within the top only."
        header = ["Candidates", "Top before", "Top after", "Exposure before", "Exposure after"]

        def point(name: str, at: int) -> Interval:
            return Interval(*[shares[name][at]] * 3)

        panels = {
            title: [
                charts.Dot("Share of candidates", point("candidate_share", at), "faint"),
                charts.Dot("Before", point("exposure_share_before", at)),
                charts.Dot("After", point("exposure_share_after", at)),
            ]
            for at, title in titles.items()
        }
        chart = charts.dots("exposure", "Share of exposure in the top", panels, percent=True)
        return Section(
            "By group", [Table([" / ".join(groups.attributes), *header], rows, caption), chart]
        )
