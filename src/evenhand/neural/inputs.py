"""Rows of a table, or images, as the batches that a network takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from evenhand.measure.arrays import Ints
from evenhand.tables.images import Images


@dataclass(frozen=True)
class TableInputs:
    matrix: Tensor
    at_once: ClassVar[int] = 8192

    def __call__(self, rows: Ints, training: bool = False) -> Tensor:
        return self.matrix.index_select(0, torch.from_numpy(rows).to(self.matrix.device))


@dataclass(frozen=True)
class ImageInputs:
    """Gives (n, 3, height, width) floats from 0 to 1."""

    images: Images
    device: torch.device
    augment: bool = False
    at_once: ClassVar[int] = 128

    def __call__(self, rows: Ints, training: bool = False) -> Tensor:
        batch = as_tensor(self.images.take(rows), self.device)
        return mirror(jitter(batch)) if training and self.augment else batch


Inputs = TableInputs | ImageInputs


def as_tensor(pixels: NDArray[Any], device: torch.device) -> Tensor:
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255


def mirror(batch: Tensor) -> Tensor:
    """Turn half of the images left to right."""
    turned = torch.rand(len(batch), 1, 1, 1, device=batch.device) < 0.5
    return torch.where(turned, batch.flip(3), batch).contiguous(memory_format=torch.channels_last)


def expose(batch: Tensor) -> Tensor:
    """Give each image another tone curve, and up to 40% less light."""
    curve, dimming = torch.rand(2, len(batch), 1, 1, 1, device=batch.device)
    return torch.exp(batch.clamp_min(1e-3).log() * torch.exp(curve - 0.5) - dimming / 2)


def jitter(batch: Tensor) -> Tensor:
    """Shift each image by up to an eighth of its size."""
    count, _, height, width = batch.shape

    def shifted(side: int) -> Tensor:
        shift = torch.randint(-(side // 8), side // 8 + 1, (count, 1), device=batch.device)
        return (torch.arange(side, device=batch.device) + shift).clamp(0, side - 1)

    down, across = shifted(height), shifted(width)
    image = torch.arange(count, device=batch.device)[:, None, None]
    return batch.permute(0, 2, 3, 1)[image, down[:, :, None], across[:, None]].permute(0, 3, 1, 2)


def outputs(
    network: nn.Module,
    inputs: Inputs,
    rows: Ints,
    done: Callable[[], None] = lambda: None,
    **options: Any,
) -> Tensor:
    """What the network makes of some rows, with dropout off and no gradients, on the CPU."""
    was_training = network.training
    network.eval()
    parts = []
    with torch.no_grad():
        for batch in np.split(rows, range(inputs.at_once, len(rows), inputs.at_once)):
            parts.append(network(inputs(batch), **options).cpu())
            done()
    network.train(was_training)
    return torch.cat(parts)


def shuffled(rows: Ints, batch_size: int, random: np.random.Generator) -> list[Ints]:
    """One epoch, in batches of nearly equal size: batch normalisation fails on a lone last row."""
    return np.array_split(random.permutation(rows), batch_count(len(rows), batch_size))


def batch_count(rows: int, batch_size: int) -> int:
    return max(1, min(-(-rows // batch_size), rows // 2))
