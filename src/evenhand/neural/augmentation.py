"""Random changes to a batch of (n, 3, height, width) images that leave their classes alone."""

import torch
from torch import Tensor
from torch.nn import functional


def mirror(batch: Tensor) -> Tensor:
    """Turn half of the images left to right."""
    turned = torch.where(_uniform(batch, 0, 1) < 0.5, batch.flip(3), batch)
    return turned.contiguous(memory_format=torch.channels_last)


def jitter(batch: Tensor) -> Tensor:
    """Shift each image by up to an eighth of its size."""
    count, _, height, width = batch.shape

    def shifted(side: int) -> Tensor:
        shift = torch.randint(-(side // 8), side // 8 + 1, (count, 1), device=batch.device)
        return (torch.arange(side, device=batch.device) + shift).clamp(0, side - 1)

    down, across = shifted(height), shifted(width)
    image = torch.arange(count, device=batch.device)[:, None, None]
    return batch.permute(0, 2, 3, 1)[image, down[:, :, None], across[:, None]].permute(0, 3, 1, 2)


def vary(batch: Tensor, scenery: Tensor) -> Tensor:
    """Vary what a detector should not lean on: side, tone, sharpness, and any one part.

    A patch of each image, up to half as wide and as high, is hidden by that part of some image
    from `scenery`.
    """
    count, _, height, width = batch.shape

    def stretch(side: int) -> Tensor:
        place = torch.linspace(0, 1, side, device=batch.device)
        return (place - _uniform(batch, 0, 1)).abs() < _uniform(batch, 0, 0.25)

    behind = scenery[torch.randint(len(scenery), (count,), device=batch.device)]
    batch = torch.where(stretch(height).transpose(2, 3) & stretch(width), behind, batch)
    batch = batch.clamp_min(1e-3).log().mul(_uniform(batch, -0.6, 1).exp()).exp()
    soft = functional.avg_pool2d(batch, 3, stride=1, padding=1, count_include_pad=False)
    return mirror(torch.lerp(batch, soft, _uniform(batch, -1, 1)).clamp(0, 1))


def _uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """A number for each image."""
    return batch.new_empty(len(batch), 1, 1, 1).uniform_(low, high)
