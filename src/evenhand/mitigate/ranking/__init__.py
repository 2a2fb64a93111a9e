"""Fairer orders for ranked lists, and a simulator of the loop between a ranker and its users."""

from typing import TYPE_CHECKING

from evenhand.lazy import exports

if TYPE_CHECKING:
    from evenhand.mitigate.ranking.calibration import calibrated as calibrated
    from evenhand.mitigate.ranking.exposure import exposure_lp as exposure_lp
    from evenhand.mitigate.ranking.lists import rerank as rerank
    from evenhand.mitigate.ranking.quotas import det_const_sort as det_const_sort
    from evenhand.mitigate.ranking.quotas import fair_minimums as fair_minimums
    from evenhand.mitigate.ranking.quotas import fair_star as fair_star
    from evenhand.mitigate.ranking.simulation import simulate_feedback as simulate_feedback
    from evenhand.mitigate.ranking.world import Feed as Feed

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Feed": "world",
        "calibrated": "calibration",
        "det_const_sort": "quotas",
        "exposure_lp": "exposure",
        "fair_minimums": "quotas",
        "fair_star": "quotas",
        "rerank": "lists",
        "simulate_feedback": "simulation",
    },
)
