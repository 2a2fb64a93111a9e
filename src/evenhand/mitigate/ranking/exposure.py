"""The lottery over orders that shares exposure fairly at least cost (Singh and Joachims 2018).

The linear program has a variable for each item and position, but only a constraint for each
group, so its answer mixes at most as many orders as there are groups. Each of them is a sort by
relevance plus a price on the group. Finding those by column generation gives the exact optimum
already split into orders, with no matrix to decompose.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from evenhand.audits.rankings.layout import attention
from evenhand.errors import InputError, unknown
from evenhand.measure.arrays import Floats, Ints, share
from evenhand.mitigate.ranking.candidates import best_first, checked, group_codes

CRITERIA = ("parity", "treatment", "impact")
#: The price of missing the constraint, against a list whose whole value is about 1.
_PENALTY = 1e4
_PRECISION = 1e-9
_STEPS_PER_GROUP, _MOST_SORTED = 40, 1_000_000


@dataclass(frozen=True, eq=False)
class Lottery:
    """A few orders, and the chance of showing each."""

    #: Orders by positions: which candidate stands there.
    orders: Ints
    chances: Floats
    #: Each candidate's expected exposure.
    exposure: Floats
    #: The expected discounted gain, and that of the order by relevance.
    dcg: float
    best_dcg: float
    #: False if no lottery meets the criterion. This one then comes as near as any.
    feasible: bool

    def draw(self, random_state: Any = 0) -> Ints:
        """One order. Give each showing its own seed, or one generator for all."""
        random = np.random.default_rng(random_state)
        return np.asarray(self.orders[random.choice(len(self.orders), p=self.chances)])


def exposure_lp(
    relevance: ArrayLike, groups: ArrayLike, *, criterion: str = "parity", top: int | None = None
) -> Lottery:
    """The most relevant lottery in which every group gets the same.

    What is made the same is mean exposure ("parity"), mean exposure over mean relevance
    ("treatment"), or mean expected clicks over mean relevance ("impact").

    >>> lottery = exposure_lp([0.82, 0.81, 0.80, 0.79, 0.78, 0.77], list("mmmfff"))
    >>> round(lottery.dcg / lottery.best_dcg, 4)
    0.9958
    """
    codes = group_codes(groups)[1]
    merit, top = checked(relevance, codes, top)
    rows = _quantities(merit, codes, criterion)
    weights = attention(top)
    value = merit / (np.abs(merit).max() * weights.sum() or 1)
    orders = [best_first(merit)[:top], *_likely_orders(value, rows, weights)]
    while True:
        gains = np.array([value[order] @ weights for order in orders])
        got = np.array([rows[:, order] @ weights for order in orders]).T
        solution = _mix(gains, got)
        *prices, floor = solution.eqlin.marginals
        priced = value + np.array(prices) @ rows
        order = best_first(priced)[:top]
        known = any((order == other).all() for other in orders)
        if known or priced[order] @ weights + floor < _PRECISION:
            break
        orders.append(order)
    chances = solution.x[: len(orders)]
    used = chances > _PRECISION
    kept, chances = np.array(orders)[used], chances[used] / chances[used].sum()
    exposure = np.bincount(kept.ravel(), np.outer(chances, weights).ravel(), len(merit)).astype(
        float
    )
    feasible = bool(solution.x[len(orders) + 1 :].sum() < 1e-6)
    best = float(merit[orders[0]] @ weights)
    return Lottery(kept, chances, exposure, float(exposure @ merit), best, feasible)


def _likely_orders(value: Floats, rows: Floats, weights: Floats) -> list[Ints]:
    """The orders met as prices settle by ever smaller steps. They spare most rounds of the LP."""
    prices, ease, met = np.zeros(len(rows)), rows.max(axis=1) ** -2, {}
    steps = min(_STEPS_PER_GROUP * (len(rows) - 1), _MOST_SORTED // len(value))
    for step in np.geomspace(0.3, 1e-4, max(steps, 0)) * np.ptp(value):
        order = best_first(value + prices @ rows)[: len(weights)]
        met[order.tobytes()] = order
        got = rows[:, order] @ weights
        excess = got - got @ ease / ease.sum()
        prices -= step * excess * ease / (np.sqrt(excess**2 @ ease) or 1)
    return list(met.values())[-8 * len(rows) :]


def _quantities(merit: Floats, codes: Ints, criterion: str) -> Floats:
    """Groups by candidates: what a unit of exposure adds to the figure that must be the same."""
    if criterion not in CRITERIA:
        raise unknown("The exposure LP has no criterion", str(criterion), CRITERIA)
    if criterion != "parity" and (merit < 0).any():
        raise InputError(
            f"--criterion {criterion} divides by relevance, so scores cannot be negative.\nGive "
            "probabilities or ratings, or use --criterion parity."
        )
    member = np.equal.outer(np.unique(codes), codes).astype(float)
    basis = member if criterion == "parity" else member * merit
    rows = share(basis if criterion == "impact" else member, basis.sum(axis=1, keepdims=True))
    rows = rows[~np.isnan(rows[:, 0])]  # a group with no relevance has no claim
    return np.asarray(rows / rows.max(initial=_PRECISION))


def _mix(gains: Floats, got: Floats) -> Any:
    """The best mixture of some orders. After their chances come the common level, and misses."""
    groups, orders = got.shape
    same = np.hstack([got, -np.ones((groups, 1)), np.eye(groups), -np.eye(groups)])
    whole = np.arange(same.shape[1]) < orders
    cost = np.concatenate([-gains, [0], np.full(2 * groups, _PENALTY)])
    return linprog(cost, A_eq=np.vstack([same, whole]), b_eq=[0] * groups + [1])
