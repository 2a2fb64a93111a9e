"""Evenhand finds, explains and fixes bias in machine-learning systems."""

from typing import TYPE_CHECKING

from evenhand.lazy import exports
from evenhand.version import VERSION

if TYPE_CHECKING:
    from evenhand.audits.audit import audit as audit
    from evenhand.audits.audit import count as count
    from evenhand.audits.causal.effects import counterfactual as counterfactual
    from evenhand.audits.causal.effects import flip_test as flip_test
    from evenhand.audits.causal.model import CausalModel as CausalModel
    from evenhand.audits.hiring import hiring as hiring
    from evenhand.audits.individuals.consistency import consistency as consistency
    from evenhand.audits.individuals.distance import Distance as Distance
    from evenhand.audits.individuals.lipschitz import lipschitz as lipschitz
    from evenhand.audits.rankings.audit import audit_ranking as audit_ranking
    from evenhand.audits.tree import choose as choose
    from evenhand.errors import InputError as InputError
    from evenhand.measure.counts import Counts as Counts
    from evenhand.mitigate.comparing.run import compare as compare
    from evenhand.mitigate.post.applying import apply as apply
    from evenhand.mitigate.post.from_tables import frontier as frontier
    from evenhand.mitigate.post.from_tables import thresholds as thresholds
    from evenhand.mitigate.ranking.lists import rerank as rerank
    from evenhand.mitigate.ranking.simulation import simulate_feedback as simulate_feedback

__version__ = VERSION
__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "CausalModel": "audits.causal.model",
        "Counts": "measure.counts",
        "Distance": "audits.individuals.distance",
        "InputError": "errors",
        "apply": "mitigate.post.applying",
        "audit": "audits.audit",
        "audit_ranking": "audits.rankings.audit",
        "choose": "audits.tree",
        "compare": "mitigate.comparing.run",
        "consistency": "audits.individuals.consistency",
        "count": "audits.audit",
        "counterfactual": "audits.causal.effects",
        "flip_test": "audits.causal.effects",
        "frontier": "mitigate.post.from_tables",
        "hiring": "audits.hiring",
        "lipschitz": "audits.individuals.lipschitz",
        "rerank": "mitigate.ranking.lists",
        "simulate_feedback": "mitigate.ranking.simulation",
        "thresholds": "mitigate.post.from_tables",
    },
    packages=("mitigate", "neural", "probes"),
)
