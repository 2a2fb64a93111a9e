"""Quality of service: how good the lists are for each group of users."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evenhand.audits.contrasts import Contrasts, Figure, Standard, grouping
from evenhand.audits.rankings.layout import Layout
from evenhand.audits.rankings.log import Cells
from evenhand.errors import InputError, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Floats, Ints, share
from evenhand.measure.counts import Grouping
from evenhand.measure.rates import Higher

NDCG = Figure(
    "ndcg",
    "NDCG",
    Higher.BETTER,
    kind="quality of service",
    sentence="Lists for users in {first} reach {x} of the best order's value (NDCG), against {y} "
    "for {second}.",
)
RELEVANCE = Figure(
    "top_relevance",
    "relevance of the top",
    Higher.BETTER,
    kind="quality of service",
    sentence="The top items for users in {first} have a mean relevance of {x}, against {y} for "
    "{second}.",
)


def quality(
    cells: Cells,
    layout: Layout,
    attributes: tuple[str, ...],
    bins: Mapping[str, Any],
    standard: Standard,
) -> Contrasts:
    """Each user counts once, however many lists they were shown."""
    groups = grouping(cells.described, attributes, bins)
    group = np.empty(cells.units.max() + 1, dtype=np.intp)
    group[cells.units] = groups.index
    if len(torn := np.flatnonzero(group[cells.units] != groups.index)):
        role = next(iter(layout.list_keys))
        raise InputError(
            f"The {role} {quote(cells.sums[role][int(torn[0])])} is in more than one group of "
            f"{quote(attributes[0])}.\n--user-group describes who sees a list. For the items in "
            "it, use --group."
        )
    top, merit, gain, best = (
        np.bincount(cells.lists, cells.amount(name))
        for name in ("top", "merit", "gain", "best_gain")
    )
    if layout.rank and top.max() > layout.top:
        raise InputError(
            f"A list has {top.max():,.0f} rows in its top {layout.top}, so ranks repeat in it.\n"
            "Add --query COL or --time COL to tell a user's lists apart, or give ties as --score."
        )
    unit = np.empty(len(top), dtype=np.intp)
    unit[cells.lists] = cells.units
    users = Grouping(attributes, groups.groups, group)
    by_list = {NDCG: np.minimum(share(gain, best), 1), RELEVANCE: share(merit, top)}
    measured = {
        figure: paired.separate(_mean_by(unit, values), users) for figure, values in by_list.items()
    }
    return Contrasts.of("Quality of the lists", users, measured, standard)


def _mean_by(unit: Ints, values: Floats) -> Floats:
    return share(np.bincount(unit, np.nan_to_num(values)), np.bincount(unit, ~np.isnan(values)))
