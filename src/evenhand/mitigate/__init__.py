"""Fixes for an unfair model, as scikit-learn estimators."""

from typing import TYPE_CHECKING

from evenhand.lazy import exports

if TYPE_CHECKING:
    from evenhand.errors import FairnessWarning as FairnessWarning
    from evenhand.mitigate import ranking as ranking
    from evenhand.mitigate.baseline import Baseline as Baseline
    from evenhand.mitigate.causal import CounterfactualClassifier as CounterfactualClassifier
    from evenhand.mitigate.causal import CounterfactualRegressor as CounterfactualRegressor
    from evenhand.mitigate.post.calibrated import CalibratedEqualizedOdds as CalibratedEqualizedOdds
    from evenhand.mitigate.post.decisions import EqualizedOdds as EqualizedOdds
    from evenhand.mitigate.post.lipschitz import LipschitzClassifier as LipschitzClassifier
    from evenhand.mitigate.post.reject_option import RejectOption as RejectOption
    from evenhand.mitigate.post.rule import Rule as Rule
    from evenhand.mitigate.post.thresholds import GroupThresholds as GroupThresholds
    from evenhand.mitigate.pre.concepts import ConceptEraser as ConceptEraser
    from evenhand.mitigate.pre.repair import DisparateImpactRemover as DisparateImpactRemover
    from evenhand.mitigate.pre.resampling import CellBalancing as CellBalancing
    from evenhand.mitigate.pre.resampling import Massaging as Massaging
    from evenhand.mitigate.pre.resampling import PreferentialSampling as PreferentialSampling
    from evenhand.mitigate.pre.reweighing import Reweighing as Reweighing
    from evenhand.mitigate.pre.reweighing import reweighing_weights as reweighing_weights
    from evenhand.mitigate.pre.terms import swap_terms as swap_terms
    from evenhand.mitigate.pre.texts import TextAugmentation as TextAugmentation
    from evenhand.mitigate.pre.twins import CounterfactualAugmentation as CounterfactualAugmentation
    from evenhand.mitigate.scoring import fairness_scorer as fairness_scorer
    from evenhand.mitigate.training.boosting import FairBoosting as FairBoosting
    from evenhand.mitigate.training.linear import FairLogisticRegression as FairLogisticRegression
    from evenhand.mitigate.training.prototypes import FairPrototypes as FairPrototypes
    from evenhand.mitigate.training.reduction import ExponentiatedGradient as ExponentiatedGradient

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Baseline": "baseline",
        "CalibratedEqualizedOdds": "post.calibrated",
        "CellBalancing": "pre.resampling",
        "ConceptEraser": "pre.concepts",
        "CounterfactualAugmentation": "pre.twins",
        "CounterfactualClassifier": "causal",
        "CounterfactualRegressor": "causal",
        "DisparateImpactRemover": "pre.repair",
        "EqualizedOdds": "post.decisions",
        "ExponentiatedGradient": "training.reduction",
        "FairBoosting": "training.boosting",
        "FairLogisticRegression": "training.linear",
        "FairPrototypes": "training.prototypes",
        "FairnessWarning": "base",
        "GroupThresholds": "post.thresholds",
        "LipschitzClassifier": "post.lipschitz",
        "Massaging": "pre.resampling",
        "PreferentialSampling": "pre.resampling",
        "RejectOption": "post.reject_option",
        "Reweighing": "pre.reweighing",
        "Rule": "post.rule",
        "TextAugmentation": "pre.texts",
        "fairness_scorer": "scoring",
        "reweighing_weights": "pre.reweighing",
        "swap_terms": "pre.terms",
    },
    packages=("ranking",),
)
