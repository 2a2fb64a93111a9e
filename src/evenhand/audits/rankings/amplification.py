"""Amplification: how much more exposure flagged items get than their share of the catalogue."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.contrasts import Standard
from evenhand.audits.parts import Answer, Line, Part
from evenhand.audits.rankings.exposure import Tally, shares_of
from evenhand.audits.rankings.layout import Layout
from evenhand.audits.rankings.limited import LimitedRatio
from evenhand.audits.rankings.log import Cells
from evenhand.measure import paired
from evenhand.measure.arrays import Ints, finite
from evenhand.measure.counts import Grouping
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.report import figures
from evenhand.report.blocks import Facts, Finding, Section
from evenhand.tables.outcomes import read_flags


@dataclass(frozen=True)
class Amplification(Part):
    column: str
    limited: LimitedRatio
    exposure_share: float
    item_share: float
    #: What `item_share` is a share of.
    among: str
    units: int

    def answers(self) -> list[Answer]:
        label = f"amplification of {self.column}"
        if math.isnan(self.limited.ratio.value):
            text = "No item is flagged, so there is nothing to measure."
            return [Answer("representation", Finding(Verdict.INCONCLUSIVE, label, text), False)]
        text = (
            f"Flagged items are {figures.percent(self.item_share)} of {self.among} and get "
            f"{figures.percent(self.exposure_share)} of the exposure."
        )
        finding = Finding(self.limited.verdict, label, text, self.limited.aside)
        return [Answer("representation", finding, self.limited.real)]

    def section(self, full: bool) -> Section:
        facts = {
            f"Share of {self.among}": figures.percent(self.item_share),
            "Share of exposure": figures.percent(self.exposure_share),
            "Times amplified": figures.number(self.limited.ratio.value),
        }
        return Section(f"Items flagged in {self.column}", [Facts(facts)])

    def content(self) -> dict[str, Any]:
        entry = {
            "column": self.column,
            "among": self.among,
            "item_share": finite(self.item_share),
            "exposure_share": finite(self.exposure_share),
        }
        return {"amplification": entry | self.limited.to_dict()}

    def lines(self) -> list[Line]:
        return [Line(self.column, "flagged", "amplification", self.limited.ratio, self.units)]


def amplification(
    cells: Cells, catalogue: pl.DataFrame | None, layout: Layout, positive: Any, standard: Standard
) -> Amplification:
    """Without a catalogue the log's own items stand in for it, and without ids its rows."""
    column, among, logged = layout.flagged or "", "the catalogue", len(cells.described)
    if catalogue is None and layout.item:
        catalogue = cells.described.unique(subset={layout.item, column})
        among = "the items in the log"
    if catalogue is None:
        flagged, shares, among = _flagged(cells.described[column], positive), None, "the rows"
    else:
        flagged = _flagged(pl.concat([cells.described[column], catalogue[column]]), positive)
        shares = np.bincount(flagged[logged:], minlength=2) / len(catalogue)
    groups = Grouping((column,), (("not flagged",), ("flagged",)), flagged[:logged])
    [(got, due)] = Tally(cells, groups, shares).against("rows", "exposure")
    found = paired.ratio(got, due, grain=1)
    value, low, high = found.intervals(standard.confidence_each)[1]
    limited = LimitedRatio(Interval(value, max(low, 0), high), upward=True, standard=standard)
    return Amplification(column, limited, shares_of(got)[1], shares_of(due)[1], among, len(got))


def _flagged(column: pl.Series, positive: Any) -> Ints:
    """1 for each value that is a flag. A blank is not one."""
    return np.nan_to_num(read_flags(column, column.name, positive)[0]).astype(np.intp)
