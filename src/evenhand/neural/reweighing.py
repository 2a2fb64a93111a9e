"""How a DB-VAE weighs its positive images again after each epoch."""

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


def reweighed(
    sampler: LatentSampler | None,
    network: DebiasingVAE,
    inputs: ImageInputs,
    given: Resampling,
    negatives: Ints,
) -> Iterator[Resampling]:
    """The positives' chances for each epoch in turn, from the network as it then is."""
    yield given
    while sampler is None:
        yield given
    tempering = sampler.formula == "tempered"
    shortcut = _shortcut(inputs, given.rows, negatives) if tempering else None
    need = np.zeros(len(given.rows))
    while True:
        encoded = outputs(network, inputs, given.rows, errors=tempering).double().numpy()
        logit, latents, error = encoded[:, 0], encoded[:, 1 : 1 + network.latents], encoded[:, -1]
        if shortcut is None:
            chances = sampler(latents).probabilities
        else:
            # Each sign is weak alone, and they find different groups. They are summed over the
            # epochs, since an image that is drawn often soon stops looking hard or rare.
            signs = np.column_stack([sampler.rarity(latents), error, -logit, shortcut])
            need += normal_scores(signs).sum(axis=1)
            chances = sampler.temper(need)
        chances = chances * given.probabilities
        yield replace(given, probabilities=chances / chances.sum())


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
