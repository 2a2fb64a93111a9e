"""What every training run needs: a device, seeds, checked options and an optimiser."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evenhand.errors import InputError, quote
from evenhand.measure.criteria import require_count, require_number

#: The share of the steps over which the learning rate rises, before it falls along a cosine.
_RISE = 0.05


def choose_device(name: Any) -> torch.device:
    """The named device. "auto" is a CUDA card if there is one, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f'PyTorch cannot use the device {quote(name)}. Try "cpu".') from error


@contextmanager
def seeded(random_state: int | None, device: torch.device) -> Iterator[np.random.Generator]:
    """Make the block repeatable, and put PyTorch's global random state back afterwards."""
    seed = 0 if random_state is None else random_state
    require_count("random_state", seed, least=0)
    cards = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(cards), repeatable_kernels(), torch.enable_grad():
        torch.default_generator.manual_seed(int(seed))
        for card in cards:
            torch.cuda.default_generators[card].manual_seed(int(seed))
        yield np.random.default_rng(seed)


@contextmanager
def repeatable_kernels() -> Iterator[None]:
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


def require_schedule(epochs: int, batch_size: int | None, learning_rate: float) -> None:
    require_count("epochs", epochs)
    if batch_size is not None:
        require_count("batch_size", batch_size, least=2)
    require_number("learning_rate", learning_rate, 1e-12, 10, "above 0, like 0.001")


class Descent:
    """AdamW for a known number of steps, with a rate that rises and then falls to nothing."""

    def __init__(
        self, network: nn.Module, steps: int, rate: float, weight_decay: float = 0
    ) -> None:
        group = {"params": list(network.parameters()), "peak": rate}
        self.optimiser = torch.optim.AdamW([group], weight_decay=weight_decay, fused=True)
        self.steps, self.taken = steps, 0

    def add(self, module: nn.Module, rate: float, **options: Any) -> None:
        """Train another module too, at its own peak rate and with its own options for AdamW."""
        self.optimiser.add_param_group(
            {"params": list(module.parameters()), "peak": rate} | options
        )

    @property
    def progress(self) -> float:
        """How far training has come, from 0 to 1."""
        return self.taken / self.steps

    def step(self) -> None:
        """Apply the gradients that have been gathered, and clear them."""
        rising = (self.taken + 1) / (_RISE * self.steps)
        pace = min(rising, (1 + math.cos(math.pi * self.progress)) / 2)
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * pace
        self.optimiser.step()
        for group in self.optimiser.param_groups:
            for parameter in group["params"]:
                parameter.grad = None
        self.taken += 1


def require_finite(outputs: Tensor) -> None:
    if not outputs.isfinite().all():
        raise InputError("Training diverged: the network gives NaN. Lower learning_rate.")
