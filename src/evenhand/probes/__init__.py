"""Probes of pretrained models: word vectors, text models and image classifiers."""

from typing import TYPE_CHECKING

from evenhand.lazy import exports

if TYPE_CHECKING:
    from evenhand.probes.auc import subgroup_auc as subgroup_auc
    from evenhand.probes.generation import continuations as continuations
    from evenhand.probes.heads import inheritance as inheritance
    from evenhand.probes.images import audit_images as audit_images
    from evenhand.probes.preferences import sentence_preferences as sentence_preferences
    from evenhand.probes.swaps import identity_swaps as identity_swaps
    from evenhand.probes.words import weat as weat
    from evenhand.probes.words import word_associations as word_associations

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "audit_images": "images",
        "continuations": "generation",
        "identity_swaps": "swaps",
        "inheritance": "heads",
        "sentence_preferences": "preferences",
        "subgroup_auc": "auc",
        "weat": "words",
        "word_associations": "words",
    },
)
