"""How a DB-VAE weighs its images again after each epoch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import nn

from evenhand.measure.arrays import Floats, Ints
from evenhand.neural.inputs import ImageInputs, outputs
from evenhand.neural.resampling import Resampling
from evenhand.neural.sampler import LatentSampler, normal_scores, principal_axes
from evenhand.neural.vae import DebiasingVAE

_THUMBNAIL, _SHORTCUT_DIRECTIONS = 8, 2
_NEGATIVES = LatentSampler(effective_share=0.25)


def reweighed(
    sampler: LatentSampler | None,
    network: DebiasingVAE,
    inputs: ImageInputs,
    positives: Resampling,
    negatives: Resampling,
) -> Iterator[tuple[Resampling, Resampling]]:
    """Both classes' chances for each epoch in turn, from the network as it then is."""
    yield positives, negatives
    while sampler is None:
        yield positives, negatives
    while sampler.formula != "tempered":
        means = outputs(network, inputs, positives.rows)[:, 1:]
        yield _times(positives, sampler(means).probabilities), negatives

    shortcut = _shortcut(inputs, positives.rows, negatives.rows)
    need, confusion = np.zeros(len(positives.rows)), np.zeros(len(negatives.rows))
    while True:
        encoded = outputs(network, inputs, positives.rows, errors=True).double().numpy()
        logit, latents, error = encoded[:, 0], encoded[:, 1:-1], encoded[:, -1]
        # Each sign is weak alone, and they find different groups. They are summed over the epochs,
        # since an image that is drawn often soon stops looking hard or rare.
        signs = np.column_stack([sampler.rarity(latents), error, -logit, shortcut])
        need += normal_scores(signs).sum(axis=1)
        # Hard positives alone would only move the boundary, and buy recall with false positives.
        mistaken = outputs(network, inputs, negatives.rows)[:, 0].double().numpy()
        confusion = confusion / 2 + normal_scores(mistaken)
        yield (
            _times(positives, sampler.temper(need)),
            _times(negatives, _NEGATIVES.temper(confusion)),
        )


def _times(given: Resampling, factors: Floats) -> Resampling:
    chances = given.probabilities * factors
    return replace(given, probabilities=chances / chances.sum())


def _shortcut(inputs: ImageInputs, positives: Ints, negatives: Ints) -> Floats:
    """How much each positive looks like a negative, to a detector that sees only light and colour.

    A network leans on such cues first, so the images that lack them are those that it will miss.
    The detector is Fisher's, on the leading directions of the positives' thumbnails.
    """

    def thumbnails(rows: Ints) -> Floats:
        small = outputs(nn.AdaptiveAvgPool2d(_THUMBNAIL), inputs, rows).double()
        # The mirror image cancels light from the side, and the logarithm makes exposure additive.
        return ((small + small.flip(3)) / 2 + 0.05).log().flatten(1).numpy()

    ours, theirs = thumbnails(positives), thumbnails(negatives)
    axes = principal_axes(ours, _SHORTCUT_DIRECTIONS)
    likeness: Floats = (ours @ axes) @ (axes.T @ (theirs.mean(axis=0) - ours.mean(axis=0)))
    return likeness
