"""Rows of a table, or images, as the batches that a network takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from evenhand.measure.arrays import Ints
from evenhand.neural.augmentation import jitter, mirror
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
