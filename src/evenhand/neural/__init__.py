"""Debiasing with PyTorch: estimators with good defaults, and parts for your own training loop."""

from typing import TYPE_CHECKING, Any

from evenhand.errors import require
from evenhand.lazy import exports

if TYPE_CHECKING:
    from evenhand.neural.adversarial import AdversarialClassifier as AdversarialClassifier
    from evenhand.neural.adversary import Adversary as Adversary
    from evenhand.neural.adversary import GradientReversal as GradientReversal
    from evenhand.neural.adversary import projected_backward as projected_backward
    from evenhand.neural.adversary import reverse_gradient as reverse_gradient
    from evenhand.neural.analogies import analogy as analogy
    from evenhand.neural.dbvae import DBVAE as DBVAE
    from evenhand.neural.independent import (
        DomainIndependentClassifier as DomainIndependentClassifier,
    )
    from evenhand.neural.independent import DomainIndependentHead as DomainIndependentHead
    from evenhand.neural.independent import bias_amplification as bias_amplification
    from evenhand.neural.networks import ImageEncoder as ImageEncoder
    from evenhand.neural.penalties import fair_mixup as fair_mixup
    from evenhand.neural.penalties import hsic as hsic
    from evenhand.neural.penalties import rate_penalty as rate_penalty
    from evenhand.neural.sampler import LatentSampler as LatentSampler
    from evenhand.neural.vae import DebiasingVAE as DebiasingVAE
    from evenhand.neural.words import debias_words as debias_words

_load, __dir__, __all__ = exports(
    __name__,
    {
        "AdversarialClassifier": "adversarial",
        "Adversary": "adversary",
        "DBVAE": "dbvae",
        "DebiasingVAE": "vae",
        "DomainIndependentClassifier": "independent",
        "DomainIndependentHead": "independent",
        "GradientReversal": "adversary",
        "ImageEncoder": "networks",
        "LatentSampler": "sampler",
        "analogy": "analogies",
        "bias_amplification": "independent",
        "debias_words": "words",
        "fair_mixup": "penalties",
        "hsic": "penalties",
        "projected_backward": "adversary",
        "rate_penalty": "penalties",
        "reverse_gradient": "adversary",
    },
)


def __getattr__(name: str) -> Any:
    if name in __all__ and name != "LatentSampler":
        require("torch", "torch")
    return _load(name)
