"""Who gets seen: exposure by item group, against share and against relevance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.contrasts import Contrasts, Figure, Standard, grouping
from evenhand.audits.parts import Answer, Line, Part
from evenhand.audits.rankings.layout import Layout, completed, target_shares
from evenhand.audits.rankings.log import Cells
from evenhand.audits.words import group_name
from evenhand.errors import InputError
from evenhand.measure import paired
from evenhand.measure.arrays import Floats, Ints, finite, share
from evenhand.measure.counts import Grouping
from evenhand.measure.rates import Higher
from evenhand.report import figures
from evenhand.report.blocks import Row, Section, Table

MOST_CELLS = 50_000_000


def _figure(name: str, title: str, what: str) -> Figure:
    sentence = f"Items in {{first}} get {{x}} times {what}, against {{y}} times for {{second}}."
    return Figure(name, title, Higher.BETTER, kind="representation", sentence=sentence)


# Each is what a group gets over what it is due, so 1 is even-handed.
PARITY = _figure("parity", "exposure for share", "the exposure that their share would give")
TOP = _figure("top", "top places for share", "the top places that their share would give")
TREATMENT = _figure(
    "treatment", "exposure for relevance", "the exposure that their relevance earns"
)
IMPACT = _figure("impact", "clicks for relevance", "the expected clicks that their relevance earns")
CRITERIA = {figure.name: figure for figure in (PARITY, TOP, TREATMENT, IMPACT)}


@dataclass(frozen=True, eq=False)
class Tally:
    """A log's sums, as tables of lists by groups."""

    cells: Cells
    groups: Grouping
    #: Each group's share of the catalogue or the target. None for its share of each list.
    shares: Floats | None

    @cached_property
    def _shape(self) -> tuple[int, int]:
        lists, groups = int(self.cells.lists.max()) + 1, len(self.groups.groups)
        if lists * groups > MOST_CELLS:
            raise InputError(
                f"There are {lists:,} lists and {groups} groups, and the limit for their product "
                f"is {MOST_CELLS:,}.\nAudit a sample of the lists, or fewer groups."
            )
        return lists, groups

    @cached_property
    def _slots(self) -> Ints:
        """Each group's lists lie together, which makes sums across a few groups far quicker."""
        return self.groups.index * self._shape[0] + self.cells.lists

    def _by_list(self, amount: str) -> Floats:
        totals = np.bincount(self._slots, self.cells.amount(amount), math.prod(self._shape))
        return totals.astype(float, copy=False).reshape(self._shape, order="F")

    def _by_unit(self, table: Floats) -> Floats:
        if self.cells.units is self.cells.lists:
            return table
        unit = np.empty(len(table), dtype=np.intp)
        unit[self.cells.lists] = self.cells.units
        return np.array([np.bincount(unit, column) for column in table.T], dtype=float).T

    def against(self, basis: str, *amounts: str) -> list[tuple[Floats, Floats]]:
        """For each amount, units by groups: what was got, and what was due by `basis`.

        Each list shares out its own amount, so a group that fills the short lists does not look
        favoured.
        """
        if self.shares is not None and basis == "rows":
            parts, whole = self.shares[:, None], np.ones(self._shape[0])
        else:
            self.cells.require_whole_lists()
            parts = self._by_list(basis).T
            whole = parts.sum(axis=0)
        owing = whole > 0  # a list with nothing relevant in it owes nobody anything
        pairs = []
        for amount in amounts:
            got = self._by_list(amount)
            got[~owing] = 0
            due = (parts * (got.sum(axis=1) / np.where(owing, whole, 1))).T
            pairs.append((self._by_unit(got), self._by_unit(due)))
        return pairs


@dataclass(frozen=True, eq=False)
class Exposure(Part):
    """One attribute's shares of the items and of the attention, and the verdicts on them."""

    contrasts: Contrasts
    #: By name, a figure for each group.
    shares: Mapping[str, list[float]]
    top: int

    def answers(self) -> list[Answer]:
        return self.contrasts.answers()

    def section(self, full: bool) -> Section:
        comparison, inner = self.contrasts.comparison, self.contrasts.section(full)
        titles = {
            "due_share": "Share due",
            "exposure_share": "Of exposure",
            "top_share": f"Of top {self.top}",
            "skew": "Skew",
        }
        rows: list[Row] = [
            [
                group_name(comparison, group, bare=True),
                *(figures.amount(self.shares[name][group], name != "skew") for name in titles),
            ]
            for group in self.contrasts.shown(full)
        ]
        caption = "Skew is the natural logarithm of the share of the top over the share due."
        table = Table([comparison.title, *titles.values()], rows, caption)
        return Section(inner.title, [table, *inner.blocks])

    def content(self) -> dict[str, Any]:
        content = self.contrasts.content()
        for group, entry in enumerate(content["groups"]):
            entry |= {name: finite(values[group]) for name, values in self.shares.items()}
        return content

    def lines(self) -> list[Line]:
        return self.contrasts.lines()


def item_groups(
    cells: Cells,
    catalogue: pl.DataFrame | None,
    attributes: tuple[str, ...],
    bins: Mapping[str, Any],
    target: Any,
) -> Tally:
    """The groups of items, with any that the catalogue has and the log never shows."""
    described = cells.described.select(attributes)
    listed = [described] if catalogue is None else [described, catalogue.select(attributes)]
    everything = grouping(pl.concat(listed), attributes, bins)
    groups = Grouping(attributes, everything.groups, everything.index[: len(described)])
    if catalogue is None and target is None:
        return Tally(cells, groups, None)
    if catalogue is None:
        sizes = groups.total(cells.amount("rows"))
    else:
        sizes = np.bincount(
            everything.index[len(described) :], minlength=len(groups.groups)
        ).astype(float)
    return Tally(cells, groups, completed(target_shares(target, groups), sizes))


def exposure(tally: Tally, layout: Layout, criterion: str | None, standard: Standard) -> Exposure:
    """Exposure and top places against share, and exposure and clicks against relevance."""
    seen, top = tally.against("rows", "exposure", "top")
    judged = {PARITY: paired.ratio(*seen, grain=1)}
    # If all rows are in the top, a list's top is the list, and cannot be skewed against it.
    all_in_top = top[0].sum() == tally.cells.amount("rows").sum()
    if tally.shares is not None or not all_in_top:
        judged[TOP] = paired.ratio(*top, grain=1)
    elif criterion == TOP.name:
        raise InputError(
            f"Every row is in the top {layout.top}, so --criterion top has nothing to compare it "
            "with.\nAdd --catalogue FILE or --target GROUP=SHARE, or give a smaller --top."
        )
    if layout.relevance:
        # The relevance of a typical relevant row: 1 for clicks, however rare they are.
        typical = float(share(*(tally.cells.amount(name).sum() for name in ("merit2", "merit"))))
        treatment, impact = tally.against("merit", "exposure", "gain")
        judged[TREATMENT] = paired.ratio(*treatment, grain=1)
        judged[IMPACT] = paired.ratio(*impact, grain=typical)
    with np.errstate(divide="ignore"):
        shares = {
            "due_share": shares_of(seen[1]),
            "exposure_share": shares_of(seen[0]),
            "top_share": shares_of(top[0]),
            "skew": np.log(share(top[0].sum(axis=0), top[1].sum(axis=0))),
        }
    chosen = {figure: found for figure, found in judged.items() if criterion in (None, figure.name)}
    contrasts = Contrasts.of("Exposure", tally.groups, chosen, standard)
    return Exposure(contrasts, {name: own.tolist() for name, own in shares.items()}, layout.top)


def shares_of(table: Floats) -> Floats:
    """Each group's share of a table of units by groups."""
    return share(table.sum(axis=0), table.sum())
