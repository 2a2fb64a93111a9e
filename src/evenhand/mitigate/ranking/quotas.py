"""Orders in which every prefix holds enough of each group: FA*IR and DetConstSort."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from evenhand.audits.rankings.layout import completed
from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, Ints, place_in_group
from evenhand.measure.options import require_count, require_number
from evenhand.mitigate.ranking.candidates import best_first, checked, group_codes

DEFAULT_ALPHA = 0.1
MOST_FAIR_POSITIONS = 3_000


def fair_minimums(
    top: int, share: float, alpha: float = DEFAULT_ALPHA, *, corrected: bool = True
) -> Ints:
    """The fewest protected items that each prefix of a list may hold (Zehlike et al. 2017).

    A list drawn at random, with a `share` of protected items, falls short of a prefix's minimum
    with chance at most `alpha`. If `corrected`, that is the chance of falling short anywhere.

    >>> fair_minimums(12, 0.5, corrected=False).tolist()
    [0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4]
    """
    require_count("For FA*IR, --top", top, most=MOST_FAIR_POSITIONS)
    require_number("The protected share", share, 0, 1, "from 0 to 1")
    require_number("--alpha", alpha, 1e-9, 0.5, "above 0 and at most 0.5, like 0.1")
    return np.array(_minimums(int(top), float(share), float(alpha), corrected))


@lru_cache(maxsize=4096)
def _minimums(top: int, share: float, alpha: float, corrected: bool) -> tuple[int, ...]:
    lengths = np.arange(1, top + 1)[:, None]
    at_most = bdtr(np.minimum(np.arange(top + 1), lengths), lengths, share)

    def table(level: float) -> Ints:
        return np.asarray((at_most <= level).sum(axis=1))

    if not corrected:
        return tuple(table(alpha).tolist())
    # The table changes only at these levels, and the lowest is safe by Bonferroni's bound.
    levels = np.unique([alpha / top, *at_most[(at_most > alpha / top) & (at_most <= alpha)]])
    safe, unsafe = 0, len(levels)
    while unsafe - safe > 1:
        middle = (safe + unsafe) // 2
        if failure_chance(table(levels[middle]), share) <= alpha:
            safe = middle
        else:
            unsafe = middle
    return tuple(table(levels[safe]).tolist())


def failure_chance(minimums: Ints, share: float) -> float:
    """The exact chance that a list drawn at random falls short of some minimum."""
    surviving = np.ones(1)
    for least in minimums.tolist():
        surviving = np.convolve(surviving, [1 - share, share])
        surviving[:least] = 0
    return float(1 - surviving.sum())


def fair_star(
    scores: ArrayLike,
    protected: ArrayLike,
    *,
    top: int | None = None,
    share: float | None = None,
    alpha: float = DEFAULT_ALPHA,
) -> Ints:
    """FA*IR: by score, but with a protected candidate wherever a prefix would hold too few.

    Returns the candidates' positions, best first. `share` is by default that among the
    candidates. If the protected run out, the others fill the list.

    >>> fair_star([9, 8, 7, 6, 5, 4], [False] * 5 + [True], top=5, share=0.5).tolist()
    [0, 1, 2, 5, 3]
    """
    marks = np.asarray(protected)
    numbers, top = checked(scores, marks, top)
    if not np.isin(marks, [0, 1]).all():
        raise InputError('protected must be true or false for each candidate, as in sex == "F".')
    marks, order = marks.astype(bool), best_first(numbers)
    minimums = fair_minimums(top, marks.mean() if share is None else share, alpha)
    # Each queue holds places in the order by score, with the best at its end.
    inside, outside = (np.flatnonzero(side[order])[::-1].tolist() for side in (marks, ~marks))
    chosen, available = [], len(inside)
    for least in minimums.tolist():
        short = available - len(inside) < least
        if inside and (short or not outside or inside[-1] < outside[-1]):
            chosen.append(inside.pop())
        else:
            chosen.append(outside.pop())
    return order[chosen]


def det_const_sort(
    scores: ArrayLike,
    groups: ArrayLike,
    *,
    top: int | None = None,
    target: Mapping[Any, float] | None = None,
) -> Ints:
    """DetConstSort (Geyik et al. 2019): the first k hold at least floor(k x share) of each group.

    Returns the candidates' positions, best first. Groups that `target` leaves out divide what is
    left by their numbers. If a group runs out, the others go on in proportion.

    >>> det_const_sort([9, 8, 7, 3, 2, 1], list("aaabbb"), top=4).tolist()
    [0, 3, 1, 4]
    """
    names, codes = group_codes(groups)
    numbers, top = checked(scores, codes, top)
    target = target or {}
    for share in target.values():
        require_number("A share in target", share, 0, 1, "from 0 to 1")
    if sum(target.values()) > 1.005:
        raise InputError(f"The shares add up to {sum(target.values()):g}. Make them add up to 1.")
    if target and not any(name in target for name in names):
        raise InputError("No candidate is in a group that target names. Spell the groups alike.")
    given = np.array([target.get(name, np.nan) for name in names], dtype=float)
    return by_deadline(numbers, codes, completed(given, np.bincount(codes).astype(float)), top)


def by_deadline(scores: Floats, codes: Ints, shares: Floats, top: int) -> Ints:
    """A group's j-th best is due by position j / share, and moves up while no other is late."""
    order = best_first(scores)
    group = codes[order]
    together = np.argsort(group, kind="stable")
    nth = np.empty(len(order))
    nth[together] = place_in_group(group[together]) + 1
    with np.errstate(divide="ignore"):
        deadlines = np.ceil(nth / shares[group] - 1e-9)
    due, chosen = deadlines.tolist(), list[int]()
    for candidate in np.argsort(deadlines, kind="stable")[:top].tolist():
        at = len(chosen)
        # Candidates are numbered by score, and the one passed would drop to position at + 1.
        while at and chosen[at - 1] > candidate and due[chosen[at - 1]] > at:
            at -= 1
        chosen.insert(at, candidate)
    return order[chosen]
