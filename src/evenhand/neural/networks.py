"""The encoders that are used unless you bring your own."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from evenhand.errors import InputError

_PIECES = 16


class Ramps(nn.Module):
    """Adds, for each numeric column, ramps that rise from 0 to 1 over one stretch of its range.

    A small network is slow to learn a sharp step in a skewed column, such as capital gains. With
    the ramps it need only weigh them.
    """

    column: Tensor
    start: Tensor
    length: Tensor

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        pieces = []
        for at, values in enumerate(matrix.numpy().T):
            if ((values != 0) & (values != 1)).any():
                knots = np.quantile(
                    np.unique(values), np.linspace(0, 1, _PIECES + 1), method="nearest"
                )
                pieces += [(at, low, high - low) for low, high in pairwise(np.unique(knots))]
        column, start, length = torch.tensor(pieces, dtype=torch.float32).reshape(-1, 3).T
        self.register_buffer("column", column.long())
        self.register_buffer("start", start.clone())
        self.register_buffer("length", length.clone())
        self.width = matrix.shape[1] + len(pieces)

    def forward(self, rows: Tensor) -> Tensor:
        ramps = (rows.index_select(1, self.column) - self.start) / self.length
        return torch.cat([rows, ramps.clamp(0, 1)], dim=1)


def table_encoder(matrix: Tensor, hidden: Sequence[int]) -> nn.Sequential:
    """Layers of rectified units. With none, the model on top of it is logistic regression."""
    if not hidden:
        return nn.Sequential()
    ramps = Ramps(matrix)
    layers: list[nn.Module] = [ramps]
    for before, after in pairwise([ramps.width, *hidden]):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers)


class ImageEncoder(nn.Module):
    """Four convolutions that each halve the image, then one dense layer, as in Amini et al.

    It takes (n, 3, height, width) floats from 0 to 1.

    >>> ImageEncoder((32, 32))(torch.zeros(2, 3, 32, 32)).shape
    torch.Size([2, 256])
    """

    def __init__(self, size: tuple[int, int], channels: int = 16, features: int = 256) -> None:
        super().__init__()
        if min(size) < 16:
            raise InputError(f"Images must be at least 16 pixels on each side; these are {size}.")
        self.widths = [3, channels, 2 * channels, 4 * channels, 8 * channels]
        #: The height and width that are left after the convolutions.
        self.grid = (size[0] // 16, size[1] // 16)
        self.features = features
        layers: list[nn.Module] = []
        for before, after in pairwise(self.widths):
            convolution = nn.Conv2d(before, after, 4, stride=2, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
        flat = self.widths[-1] * self.grid[0] * self.grid[1]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(flat, features), nn.ReLU())
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.layers(images - 0.5)
        return features
