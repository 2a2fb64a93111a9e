"""Each method of `rerank`, set up for a table of candidates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.rankings.bubbles import topic_mixes
from evenhand.audits.rankings.layout import completed, target_shares
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Floats, Ints, share
from evenhand.measure.counts import Grouping
from evenhand.measure.groups import group_title
from evenhand.measure.options import seed
from evenhand.mitigate.lottery import tickets
from evenhand.mitigate.ranking.calibration import DEFAULT_STRENGTH, calibrated, miscalibration
from evenhand.mitigate.ranking.exposure import exposure_lp
from evenhand.mitigate.ranking.quotas import DEFAULT_ALPHA, by_deadline, fair_minimums, fair_star
from evenhand.tables.axes import axis_of
from evenhand.tables.names import find_name
from evenhand.tables.rows import read_frame
from evenhand.tables.sample import Sample


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every list's rows, checked."""

    rows: pl.DataFrame
    query: str | None
    scores: Floats
    groups: Grouping | None
    #: Each list's rows, best score first.
    lists: list[Ints]
    top: int

    def grouped(self) -> Grouping:
        if self.groups is None:
            raise InputError("This method shares places among groups of items. Add --group COL.")
        return self.groups


@dataclass(frozen=True, eq=False)
class Method:
    title: str
    #: From a list's rows to the rows of its new top, and whether the method's promise was kept.
    order: Callable[[Ints], tuple[Ints, bool]]
    #: Why a promise can be broken.
    shortfall: str = ""
    #: The miscalibration of a list's top, for a method that has such a thing.
    distance: Callable[[Ints], float] | None = None
    #: Files that it read besides the candidates.
    paths: tuple[str, ...] = field(default=())


def _det_const_sort(candidates: Candidates, target: Any = None) -> Method:
    groups = candidates.grouped()
    given = target_shares(target, groups)

    def order(rows: Ints) -> tuple[Ints, bool]:
        codes = groups.index[rows]
        sizes = np.bincount(codes, minlength=len(given)).astype(float)
        shares, top = completed(given, sizes), min(candidates.top, len(rows))
        chosen = by_deadline(candidates.scores[rows], codes, shares, top)
        return rows[chosen], bool((sizes >= np.floor(top * shares + 1e-9)).all())

    return Method("DetConstSort", order, "a group had too few candidates for its share")


def _fair_star(
    candidates: Candidates, protected: Any = None, target: Any = None, alpha: float = DEFAULT_ALPHA
) -> Method:
    groups = candidates.grouped()
    given = target_shares(target, groups)
    titles, marked = list(map(group_title, groups.groups)), ~np.isnan(given)
    if protected is not None:
        at = find_name(protected, titles, "--protected names a group, and none is")
        marked = np.arange(len(titles)) == at
    if marked.sum() != 1:
        raise InputError(
            "FA*IR protects one group. Name it with --protected GROUP, or with its share as in "
            f"--target GROUP=0.4.\nThe groups are {listing(map(quote, titles))}."
        )
    group = int(marked.argmax())
    if target is not None and np.isnan(given[group]):
        raise InputError(f"--target gives no share for {quote(titles[group])}. Add it.")

    def order(rows: Ints) -> tuple[Ints, bool]:
        marks, top = groups.index[rows] == group, min(candidates.top, len(rows))
        due = marks.mean() if target is None else given[group]
        chosen = fair_star(candidates.scores[rows], marks, top=top, share=due, alpha=alpha)
        return rows[chosen], bool(marks.sum() >= fair_minimums(top, due, alpha)[-1])

    return Method("FA*IR", order, f"there were too few candidates in {quote(titles[group])}")


def _exposure(candidates: Candidates, criterion: str = "parity", random_state: int = 0) -> Method:
    groups = candidates.grouped()
    # A list's draw depends on its id alone, so it is the same in any batch and any order.
    ticket = tickets(
        Sample(candidates.rows), [candidates.query] if candidates.query else [], seed(random_state)
    )

    def order(rows: Ints) -> tuple[Ints, bool]:
        lottery = exposure_lp(
            candidates.scores[rows], groups.index[rows], criterion=criterion, top=candidates.top
        )
        drawn = np.searchsorted(lottery.chances.cumsum()[:-1], ticket[rows[0]], "right")
        return rows[lottery.orders[drawn]], lottery.feasible

    title = f"the exposure LP ({criterion})"
    return Method(title, order, "no lottery could meet the criterion, so the nearest was used")


def _calibrated(
    candidates: Candidates,
    topic: str | None = None,
    history: Any = None,
    strength: float = DEFAULT_STRENGTH,
) -> Method:
    query = candidates.query
    if topic is None or history is None or query is None:
        raise InputError(
            "Calibration needs --topic COL, --query COL naming the user, and --history FILE with "
            "those two columns for what each user chose before."
        )
    past, origin, _ = read_frame(history, [query, topic], text=(query, topic))
    if any(frame[topic].dtype.is_nested() for frame in (candidates.rows, past)):
        raise InputError(
            f"Column {quote(topic)} holds lists. Join each as text, like Comedy|Drama."
        )
    both = [frame[topic].cast(pl.String) for frame in (candidates.rows, past)]
    mixes, kinds = topic_mixes(pl.concat(both))
    users, askers = axis_of(past[query]), axis_of(candidates.rows[query])
    tastes = np.column_stack([users.total(one[kinds[len(candidates.rows) :]]) for one in mixes.T])
    tastes = share(tastes, tastes.sum(axis=1, keepdims=True))
    known = {
        (name or "").strip(): taste
        for name, taste in zip(users.names, tastes, strict=True)
        if not np.isnan(taste).any()
    }
    by_asker = [known.get((name or "").strip()) for name in askers.names]
    if all(taste is None for taste in by_asker):
        raise InputError(
            f"The history has no topic for any of the {plural(len(by_asker), 'user')} in "
            f"{quote(query)}. Use the same ids in both."
        )

    def order(rows: Ints) -> tuple[Ints, bool]:
        if (taste := by_asker[askers.codes[rows[0]]]) is None:
            return rows[: candidates.top], False
        scores, topics = candidates.scores[rows], mixes[kinds[rows]]
        return rows[calibrated(scores, topics, taste, top=candidates.top, strength=strength)], True

    def distance(rows: Ints) -> float:
        taste = by_asker[askers.codes[rows[0]]]
        return np.nan if taste is None else float(miscalibration(taste, mixes[kinds[rows]].mean(0)))

    shortfall = "the user had no history, so the order was kept"
    return Method("calibration", order, shortfall, distance, origin.paths)


#: Each method, and the options that are its own.
METHODS: Mapping[str, tuple[Callable[..., Method], tuple[str, ...]]] = {
    "detconstsort": (_det_const_sort, ("target",)),
    "fair": (_fair_star, ("protected", "target", "alpha")),
    "exposure": (_exposure, ("criterion", "random_state")),
    "calibrated": (_calibrated, ("topic", "history", "strength")),
}
