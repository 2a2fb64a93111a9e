"""Who is most like whom. People who are identical share a cell, and are searched for once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import entropy
from sklearn.neighbors import NearestNeighbors

from evenhand.audits.individuals.distance import Distance
from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.counts import combine
from evenhand.progress import working
from evenhand.tables.sample import Sample

#: The user's own distance: a function of two rows, each a dict from column to value.
Function = Callable[[dict[str, Any], dict[str, Any]], float]

#: A tree beats comparing every pair only on few columns, with few categories among them.
_TREE_COLUMNS, _TREE_WIDTH, _TREE_DIMENSIONS = 12, 40, 9
#: What a search of the tree costs, in the units of `_EFFORT`. It doubles with each dimension.
_TREE_EFFORT = 3500
#: Products of coordinates to spend on comparing every pair: some ten seconds' worth.
_EFFORT = 2e11
_FEWEST_MEASURED = 1000
_BLOCK = 20_000
MOST_FUNCTION_CALLS = 10_000_000


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The nearest cells of the people who were measured."""

    #: Everyone's cell.
    cell: Ints
    measured: Ints
    #: For each person measured: their own cell, and then the nearest others in order.
    near: Ints
    #: The distances to those cells.
    apart: Floats

    def extremes(self, values: Floats) -> tuple[Ints, Ints]:
        """The people with the lowest and the highest value in each of the `near` cells."""
        order = np.lexsort([values, self.cell])
        ends = np.cumsum(np.bincount(self.cell))
        starts = np.concatenate([[0], ends[:-1]])
        return order[starts][self.near], order[ends - 1][self.near]


def read_distance(given: Any, sample: Sample) -> Distance | Function:
    """The `distance` option: None, weights by column, a `Distance` or a function of two rows."""
    if given is None or isinstance(given, Mapping):
        return Distance.fit(sample, weights=given)
    if isinstance(given, Distance) or callable(given):
        return given  # type: ignore[no-any-return]
    raise InputError(
        'distance must be weights by column, like {"income": 2}, or a function of two rows; it '
        f"is {quote(given)}."
    )


def cells_of(sample: Sample, distance: Distance | Function) -> tuple[Ints, Ints]:
    """Each row's cell, and one row of each cell."""
    if not isinstance(distance, Distance):
        return np.arange(len(sample)), np.arange(len(sample))
    codes = distance.features.codes(sample).T
    return combine([np.unique(column, return_inverse=True)[1] for column in codes])


def find_neighbours(
    sample: Sample, distance: Distance | Function, k: int, most_rows: int | None, random_state: int
) -> Neighbours:
    """Search everyone for the `k` nearest of everyone or, if that is too slow, of a sample."""
    cell, first = cells_of(sample, distance)
    if isinstance(distance, Distance):
        dimensions = _dimensions(sample, distance)
        narrow = (
            len(distance.weights) <= _TREE_COLUMNS
            and distance.width <= _TREE_WIDTH
            and dimensions <= _TREE_DIMENSIONS
        )
        effort = _TREE_EFFORT * 2**dimensions if narrow else len(first) * (distance.width + 20)
        most_rows = most_rows or int(max(_EFFORT / effort, _FEWEST_MEASURED))
    measured = np.random.default_rng(random_state).permutation(len(sample))[:most_rows]
    measured.sort()
    asked, index = np.unique(cell[measured], return_inverse=True)

    cells, wanted = sample.take(first), min(k + 1, len(first))
    if not isinstance(distance, Distance):
        apart, near = _nearest(all_distances(distance, cells.take(asked), cells), wanted)
    elif narrow:
        apart, near = _by_tree(distance.points(cells), asked, wanted)
    else:
        apart, near = _by_blocks(distance, cells, asked, wanted)

    # A cell is its own nearest, though rounding or a tie may have put another before it.
    others = np.argsort(near == asked[:, None], axis=1, kind="stable")[:, : wanted - 1]
    near = np.column_stack([asked, np.take_along_axis(near, others, axis=1)])
    apart = np.column_stack([np.zeros(len(asked)), np.take_along_axis(apart, others, axis=1)])
    return Neighbours(cell, measured, near[index], apart[index])


def _dimensions(sample: Sample, distance: Distance) -> float:
    """How many ways people differ in. A column as varied as 32 even values counts as one."""
    some = sample.take(np.arange(0, len(sample), 1 + len(sample) // _BLOCK))
    tallies = (
        np.unique(column, return_counts=True)[1] for column in distance.features.codes(some).T
    )
    return sum(min(float(entropy(counts, base=32)), 1) for counts in tallies)


def all_distances(distance: Distance | Function, first: Sample, second: Sample) -> Floats:
    """The distance from each row of `first` to each row of `second`."""
    if isinstance(distance, Distance):
        return distance.between(first, second)
    if len(first) * len(second) > MOST_FUNCTION_CALLS:
        raise InputError(
            f"The distance function would be called {len(first) * len(second):,} times, and the "
            f"limit is {MOST_FUNCTION_CALLS:,}.\nUse fewer rows (most_rows), or give weights by "
            "column in its place."
        )
    others = second.polars().to_dicts()
    apart = np.empty((len(first), len(second)))
    with working("Measuring distances", len(first)) as step:
        for at, row in enumerate(first.polars().to_dicts()):
            apart[at] = [distance(row, other) for other in others]
            step()
    if not (np.isfinite(apart) & (apart >= 0)).all():
        raise InputError("The distance function must always return a finite number of 0 or more.")
    return apart


def _nearest(apart: Floats, k: int) -> tuple[Floats, Ints]:
    order = np.argsort(apart, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(apart, order, axis=1), order


def _by_tree(points: Floats, asked: Ints, k: int) -> tuple[Floats, Ints]:
    # Splitting at the middle of the range suits tables, whose values bunch; the median does not.
    tree = KDTree(points, leafsize=24, balanced_tree=False)
    # Points asked in the tree's own order find what they need already in the processor's cache.
    order = np.argsort(np.argsort(tree.indices)[asked])
    apart, near = np.empty((len(asked), k)), np.empty((len(asked), k), dtype=np.intp)
    blocks = np.array_split(order, 1 + len(order) // _BLOCK)
    with working("Finding neighbours", len(blocks)) as step:
        for block in blocks:
            apart[block], near[block] = tree.query(
                points[asked[block]], [*range(1, k + 1)], workers=-1
            )
            step()
    return apart, near


def _by_blocks(distance: Distance, cells: Sample, asked: Ints, k: int) -> tuple[Floats, Ints]:
    """Compare with one block of cells at a time, so that wide points never fill the memory."""
    points = distance.points(cells.take(asked))
    blocks = np.array_split(np.arange(len(cells)), 1 + len(cells) // _BLOCK)
    distances, found = [], []
    with working("Finding neighbours", len(blocks)) as step:
        for block in blocks:
            search = NearestNeighbors(n_neighbors=min(k, len(block)), algorithm="brute")
            apart, near = search.fit(distance.points(cells.take(block))).kneighbors(points)
            distances.append(apart)
            found.append(block[near])
            step()
    apart, order = _nearest(np.hstack(distances), k)
    return apart, np.take_along_axis(np.hstack(found), order, axis=1)
