"""The network of the debiasing variational autoencoder (Amini et al. 2019), and its loss."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from evenhand.errors import InputError
from evenhand.neural.networks import ImageEncoder


class Encoded(NamedTuple):
    """For each image: the detector's logit, and its latents' means and log-variances."""

    logit: Tensor
    mean: Tensor
    log_variance: Tensor


class DebiasingVAE(nn.Module):
    """A detector that shares its encoder with a VAE of the positive images.

    It takes (n, 3, height, width) floats from 0 to 1, with sides that are multiples of 16.
    Calling it gives each image's logit and then its latent means, in one row. With `errors`,
    the row ends in the image's mean squared reconstruction error.

    >>> network = DebiasingVAE((32, 32), latents=8)
    >>> network.loss(torch.rand(4, 3, 32, 32), torch.tensor([1, 1, 0, 0])).backward()
    """

    def __init__(self, size: tuple[int, int], latents: int = 32, channels: int = 16) -> None:
        super().__init__()
        if any(side % 16 for side in size):
            raise InputError(f"Each side of size must be a multiple of 16, like 32; it is {size}.")
        self.latents = latents
        self.encoder = ImageEncoder(size, channels)
        self.head = nn.Linear(self.encoder.features, 1 + 2 * latents)
        widths, grid = self.encoder.widths[::-1], self.encoder.grid
        layers = [nn.Linear(latents, widths[0] * grid[0] * grid[1]), nn.Unflatten(1, (-1, *grid))]
        for before, after in pairwise(widths):
            layers += [nn.ReLU(), nn.ConvTranspose2d(before, after, 4, stride=2, padding=1)]
        self.decoder = nn.Sequential(*layers, nn.Sigmoid())
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def encode(self, images: Tensor) -> Encoded:
        """The logit, latent means and latent log-variances of each image."""
        parts = self.head(self.encoder(images)).split([1, self.latents, self.latents], dim=1)
        # The bounds keep one odd image from overflowing the exponential.
        return Encoded(parts[0].squeeze(1), parts[1], parts[2].clamp(-12, 8))

    def forward(self, images: Tensor, errors: bool = False) -> Tensor:
        encoded = self.encode(images)
        columns = [encoded.logit, encoded.mean]
        if errors:
            columns.append((self.decoder(encoded.mean) - images).square().mean((1, 2, 3)))
        return torch.column_stack(columns)

    def loss(
        self, images: Tensor, y: Tensor, reconstruction_weight: float = 5.0, kl_weight: float = 0.2
    ) -> Tensor:
        """Cross-entropy for every image, plus reconstruction and KL for those whose `y` is 1.

        Both of those are per pixel value, so that the weights suit any size of image. A
        `reconstruction_weight` of 25 with a `kl_weight` of 1 is the bound on the likelihood under
        Gaussian pixel noise of variance 0.02. The defaults count that a fifth, since more of it
        costs the detector recall. With both at 0 this is a plain detector.
        """
        encoded, positive = self.encode(images), y.bool()
        loss = functional.binary_cross_entropy_with_logits(encoded.logit, y.to(images.dtype))
        if not ((reconstruction_weight or kl_weight) and positive.any()):
            return loss
        mean, log_variance = encoded.mean[positive], encoded.log_variance[positive]
        latent = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        error = functional.mse_loss(self.decoder(latent), images[positive])
        divergence = kl_divergence(mean, log_variance).mean() / images[0].numel()
        return loss + reconstruction_weight * error + kl_weight * divergence


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Each row's divergence from the standard normal distribution."""
    return (log_variance.exp() + mean.square() - 1 - log_variance).sum(1) / 2
