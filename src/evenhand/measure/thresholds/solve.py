"""From a problem to a rule: set the margin that the confidence needs, and avoid lotteries."""

from collections.abc import Callable
from functools import cache, partial
from statistics import NormalDist

import numpy as np

from evenhand.measure.arrays import Floats
from evenhand.measure.thresholds import plain
from evenhand.measure.thresholds.problem import Problem, unconstrained
from evenhand.measure.thresholds.program import cheapest_mix

#: Finds a mix that keeps some number of standard errors clear of the limits.
Attempt = Callable[[float], Floats | None]

#: The extra cost, in errors per person, at which plain thresholds still beat a lottery. Asking for
#: the optimum on the fitting rows leaves almost no room.
_PLAIN_WORTH, _PLAIN_WORTH_AT_OPTIMUM = 1e-3, 5e-5
#: If the best mix has rates this far from any plain threshold's, no plain rule is nearly as good.
_FAR_FROM_PLAIN = 0.02
_MOST_TRIES, _FEW_TRIES = 8, 3
#: A margin that only a rule with no sampling error, which is a constant one, can keep.
_OVERWHELMING = 1e6


def promised(problem: Problem, attempt: Attempt, ceiling: float = np.inf) -> Floats | None:
    """The cheapest of `attempt(z)` whose risk on new people the confidence allows.

    How many standard errors are needed depends on how many pairs of groups end up near a limit,
    which is known only once there is a rule. So the margin is set by trial. Given a
    `ceiling`, the first sound rule under that cost will do, and dearer ones are not pursued.
    """
    if problem.confidence is None or problem.bound.sum(axis=1).max() < 2:
        mix = attempt(0)
        return (
            mix
            if mix is not None and mix @ problem.cost <= ceiling and not problem.risk(mix)
            else None
        )
    alpha, normal = 1 - problem.confidence, NormalDist()
    z = -normal.inv_cdf(alpha / max((problem.bound.sum(axis=1) - 1).clip(0).sum(), 1) / 1.1)
    too_bold, too_timid, best = 0.0, np.inf, None
    for _ in range(_MOST_TRIES if ceiling == np.inf else _FEW_TRIES):
        mix = attempt(z)
        risk = 0.0 if mix is None else problem.risk(mix)
        if mix is not None and ceiling < np.inf:
            affordable = mix @ problem.cost <= ceiling
            if affordable == (risk <= alpha):  # it will do, or a safer one would cost still more
                return mix if affordable else None
        if risk <= alpha:
            too_timid = z
            best = problem.cheapest([mix, best])
            if mix is not None and risk > 0.75 * alpha:
                break
        else:
            too_bold = z
        # Aim a little under the allowance, as if risk fell with z as one normal tail does.
        tail = normal.cdf(-z) * 0.9 * alpha / risk if risk else 0.5
        z = -normal.inv_cdf(min(max(tail, 1e-15), 0.5))
        if not too_bold < z < too_timid:
            z = (too_bold + too_timid) / 2 if too_timid < np.inf else 2 * too_bold
    if ceiling < np.inf:
        return None
    if best is None and (mix := attempt(_OVERWHELMING)) is not None and problem.risk(mix) <= alpha:
        return mix
    return best


def solve(problem: Problem, lottery: bool = True) -> Floats | None:
    """The mix to use, or None if nothing meets the demands."""
    free = unconstrained(problem)
    alpha = 0 if problem.confidence is None else 1 - problem.confidence
    if not any(problem.guard) and problem.cap is None and problem.risk(free) <= alpha:
        return free
    mix_at = cache(partial(cheapest_mix, problem))
    mix = promised(problem, mix_at)
    if lottery and (mix is None or not problem.menu.in_lottery(mix).any()):
        return mix

    def rounded(z: float) -> Floats | None:
        near = None if (exact := mix_at(z)) is None else plain.nearest(problem, exact)[0]
        return None if near is None or near @ problem.menu.selected > (problem.cap or 2) else near

    ways: list[Attempt] = [rounded, partial(plain.cheapest_plain, problem)]
    if not lottery or mix is None:
        return problem.cheapest(promised(problem, way) for way in ways)
    if plain.nearest(problem, mix)[1] < _FAR_FROM_PLAIN:
        worth = _PLAIN_WORTH_AT_OPTIMUM if problem.confidence is None else _PLAIN_WORTH
        for way in ways:
            if (rule := promised(problem, way, float(mix @ problem.cost) + worth)) is not None:
                return rule
    return mix
