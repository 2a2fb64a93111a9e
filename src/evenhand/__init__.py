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
    from evenhand.audits.hiring.audit import hiring as hiring
    from evenhand.audits.individuals.consistency import consistency as consistency
    from evenhand.audits.individuals.distance import Distance as Distance
    from evenhand.audits.individuals.lipschitz import lipschitz as lipschitz
    from evenhand.audits.rankings.audit import audit_ranking as audit_ranking
    from evenhand.audits.tree import choose as choose
    from evenhand.causes.algorithmic import amplification as amplification
    from evenhand.causes.breakdown import gap_breakdown as gap_breakdown
    from evenhand.causes.diagnosis import diagnose as diagnose
    from evenhand.causes.emergent import drift as drift
    from evenhand.causes.evaluation import evaluation_shift as evaluation_shift
    from evenhand.causes.historical import label_gaps as label_gaps
    from evenhand.causes.human import overrides as overrides
    from evenhand.causes.label_noise import label_sensitivity as label_sensitivity
    from evenhand.causes.missing import missing_values as missing_values
    from evenhand.causes.proxies import proxies as proxies
    from evenhand.causes.representation import representation as representation
    from evenhand.causes.slices import find_slices as find_slices
    from evenhand.errors import InputError as InputError
    from evenhand.explorer.server import explore as explore
    from evenhand.measure.counts import Counts as Counts
    from evenhand.mitigate.comparing.run import compare as compare
    from evenhand.mitigate.post.applying import apply as apply
    from evenhand.mitigate.post.from_tables import frontier as frontier
    from evenhand.mitigate.post.from_tables import thresholds as thresholds
    from evenhand.mitigate.ranking.lists import rerank as rerank
    from evenhand.mitigate.ranking.simulation import simulate_feedback as simulate_feedback
    from evenhand.watch.gate import assert_fair as assert_fair
    from evenhand.watch.gate import check as check
    from evenhand.watch.monitor import Monitor as Monitor
    from evenhand.watch.policy import Policy as Policy

__version__ = VERSION
__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "CausalModel": "audits.causal.model",
        "Counts": "measure.counts",
        "Distance": "audits.individuals.distance",
        "InputError": "errors",
        "Monitor": "watch.monitor",
        "Policy": "watch.policy",
        "amplification": "causes.algorithmic",
        "apply": "mitigate.post.applying",
        "assert_fair": "watch.gate",
        "audit": "audits.audit",
        "audit_ranking": "audits.rankings.audit",
        "check": "watch.gate",
        "choose": "audits.tree",
        "compare": "mitigate.comparing.run",
        "consistency": "audits.individuals.consistency",
        "count": "audits.audit",
        "counterfactual": "audits.causal.effects",
        "diagnose": "causes.diagnosis",
        "drift": "causes.emergent",
        "evaluation_shift": "causes.evaluation",
        "explore": "explorer.server",
        "find_slices": "causes.slices",
        "flip_test": "audits.causal.effects",
        "frontier": "mitigate.post.from_tables",
        "gap_breakdown": "causes.breakdown",
        "hiring": "audits.hiring.audit",
        "label_gaps": "causes.historical",
        "label_sensitivity": "causes.label_noise",
        "lipschitz": "audits.individuals.lipschitz",
        "missing_values": "causes.missing",
        "overrides": "causes.human",
        "proxies": "causes.proxies",
        "representation": "causes.representation",
        "rerank": "mitigate.ranking.lists",
        "simulate_feedback": "mitigate.ranking.simulation",
        "thresholds": "mitigate.post.from_tables",
    },
    packages=("mitigate", "neural", "probes"),
)
