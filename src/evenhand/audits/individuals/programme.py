"""Dwork's linear programme: the best chances under which alike people are treated alike."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from evenhand.measure.arrays import Bools, Floats
from evenhand.progress import working

#: The solver meets each constraint to within a tenth of this.
SLACK = 1e-6


def best_chances(gain: Floats, allowed: Floats, k: int) -> Floats:
    """Maximise `gain @ p` over chances with `|p[i] - p[j]| <= allowed[i, j]` for every pair.

    It starts from the graph of each person's `k` nearest, and adds other pairs only as they are
    broken. Few ever are, so this is far smaller than the whole programme and has its optimum.
    """
    imposed = _smallest(allowed, k + 1) & (allowed < 1)
    imposed |= imposed.T
    np.fill_diagonal(imposed, False)
    with working("Solving the linear programme"):
        while True:
            chances = _solve(gain, allowed, imposed)
            room = allowed - (chances[:, None] - chances)
            broken = (room < -SLACK) & ~imposed
            if not broken.any():
                return chances
            imposed |= broken & _smallest(room, k)


def _smallest(matrix: Floats, k: int) -> Bools:
    """The `k` smallest entries of each row."""
    k = min(k, len(matrix))
    marked = np.zeros(matrix.shape, dtype=bool)
    np.put_along_axis(marked, np.argpartition(matrix, k - 1, axis=1)[:, :k], True, axis=1)
    return marked


def _solve(gain: Floats, allowed: Floats, imposed: Bools) -> Floats:
    higher, lower = np.nonzero(imposed)
    each = sparse.eye_array(len(gain), format="csr")
    differences: Any = each[higher] - each[lower]
    solution = linprog(-gain, A_ub=differences, b_ub=allowed[imposed], bounds=(0, 1))
    return np.asarray(solution.x, dtype=float).clip(0, 1)
