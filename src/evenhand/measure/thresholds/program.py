"""The linear programme: the cheapest mix of each group's ROC hull corners."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from evenhand.measure.arrays import Bools, Floats, Ints, share
from evenhand.measure.thresholds.problem import Problem

#: Up to this many groups, each pair gets its own margin. Beyond it, all must fit in one window.
_MOST_GROUPS_IN_PAIRS = 16
_NEGLIGIBLE = 1e-9


@dataclass
class _Rows:
    """Constraints `row @ x <= limit`. The columns are offers, then each rate's window."""

    group: Ints
    entries: list[tuple[Ints, Ints, Floats]] = field(default_factory=list)
    limits: list[float] = field(default_factory=list)

    def for_each(
        self, groups: Bools, values: Floats, limit: float, minus: tuple[int, float] | None = None
    ) -> None:
        """A row for each of `groups`: its mix of `values`, less a multiple of one other column."""
        row = len(self.limits) + np.cumsum(groups) - 1
        columns = np.flatnonzero(groups[self.group])
        self.entries.append((row[self.group[columns]], columns, values[columns]))
        if minus is not None:
            count = groups.sum()
            self.entries.append((row[groups], np.full(count, minus[0]), np.full(count, -minus[1])))
        self.limits += [limit] * int(groups.sum())

    def add(self, matrix: ArrayLike, limit: float, first_column: int = 0) -> None:
        dense = np.atleast_2d(np.asarray(matrix, dtype=float))
        rows, columns = np.nonzero(dense)
        self.entries.append((rows + len(self.limits), columns + first_column, dense[rows, columns]))
        self.limits += [limit] * len(dense)


def cheapest_mix(problem: Problem, z: float) -> Floats | None:
    """The cheapest mix that meets the limits with `z` standard errors to spare, if any does."""
    if z and not problem.conditional and problem.bound.sum(axis=1).max() <= _MOST_GROUPS_IN_PAIRS:
        return _solve(problem, z * problem.error, in_pairs=True)
    way = _search_windows if problem.conditional else _solve
    return problem.cheapest(way(problem, margins) for margins in problem.window_margins(z))


def _search_windows(problem: Problem, margins: Floats) -> Floats | None:
    """A rate among the selected is linear once its window is fixed, so try windows, ever finer."""
    best, lows = None, np.linspace(0, 1, 41)
    for _ in range(3):
        found = [(low, mix) for low in lows if (mix := _solve(problem, margins, low)) is not None]
        if not found:
            break
        centre, best = min(found, key=lambda entry: entry[1] @ problem.cost)
        lows = centre + (lows[1] - lows[0]) * np.linspace(-1, 1, 11)
    return best


def _solve(
    problem: Problem, margins: Floats, low: float | None = None, in_pairs: bool = False
) -> Floats | None:
    menu = problem.menu
    used = np.flatnonzero((menu.corner | menu.today) & problem.allowed)
    offers, everyone = len(used), np.ones(menu.groups, dtype=bool)
    rows = _Rows(menu.group[used])
    rows.for_each(everyone, np.ones(offers), 1)  # these rows are equalities
    for rate, bound in enumerate(problem.bound):
        value, margin = problem.value[rate, used], margins[rate, used]
        # Scaling by the people counted makes a conditional rate linear; for others it is 1.
        among = problem.among[rate]
        scale = np.nan_to_num(
            share(among, np.maximum.reduceat(among, menu.starts[:-1])[menu.group])
        )[used]
        if low is not None:
            rows.for_each(bound, scale * (low - value + margin), 0)
            rows.for_each(bound, scale * (value + margin - problem.limits.highest_beside(low)), 0)
        elif in_pairs and bound.sum() > 1:
            _pairs(rows, problem, rate, value, margin)
        elif bound.sum() > 1:
            _window(rows, problem, bound, value, margin, offers + 2 * rate)
        if problem.guard and problem.guard[rate]:
            rows.for_each(bound, -scale * problem.guarded[rate, used], 0)
    if problem.cap is not None:
        rows.add(menu.selected[used], problem.cap)

    ends = 2 * len(problem.rates)
    row, column, entry = (np.concatenate(part) for part in zip(*rows.entries, strict=True))
    matrix = coo_array((entry, (row, column)), shape=(len(rows.limits), offers + ends))
    lower = np.where(np.arange(len(rows.limits)) < menu.groups, 1, -np.inf)
    solved = milp(
        np.append(problem.cost[used], np.zeros(ends)),
        constraints=LinearConstraint(matrix, lower, np.array(rows.limits)),
        bounds=Bounds(np.append(np.zeros(offers), np.full(ends, -np.inf)), np.inf),
        options={"presolve": False},
    )
    if solved.x is None:
        return None
    mix = np.zeros(len(menu.group))
    mix[used] = np.where(solved.x[:offers] > _NEGLIGIBLE, solved.x[:offers], 0)
    return mix / menu.mixed(mix, np.ones(1))[menu.group]


def _window(
    rows: _Rows, problem: Problem, bound: Bools, value: Floats, margin: Floats, top: int
) -> None:
    """Every group's rate, margin and all, lies between the columns `top` and `top + 1`."""
    rows.for_each(bound, value + margin, 0, minus=(top, 1))
    rows.for_each(bound, margin - value, 0, minus=(top + 1, -1))
    for factor, room in problem.limits.inequalities:
        rows.add([factor, -1], room, top)


def _pairs(rows: _Rows, problem: Problem, rate: int, value: Floats, margin: Floats) -> None:
    """Each pair meets the limits, with its two errors added as independent ones are.

    The root of a sum of squares is replaced by its tangent where the errors stand as the groups'
    sizes do. That is close, since the rates themselves must be close.
    """
    groups = np.flatnonzero(problem.bound[rate])
    high, low = groups[np.array(np.nonzero(~np.eye(len(groups), dtype=bool)))][:, :, None]
    noise = problem.size[rate, problem.menu.starts[:-1]] ** -0.5
    for factor, room in problem.limits.inequalities:
        length = np.hypot(factor * noise[high], noise[low])
        higher = factor * (value + margin * factor * noise[high] / length)
        lower = margin * noise[low] / length - value
        rows.add(
            np.where(rows.group == high, higher, 0) + np.where(rows.group == low, lower, 0), room
        )
