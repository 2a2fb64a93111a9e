"""What every training run needs: a device, seeds, checked options and an optimiser."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from evenhand.errors import InputError, quote
from evenhand.measure.options import require_count, require_number, seed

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
    start = seed(random_state)
    cards = [] if device.type == "cpu" else [device]
    forked = torch.random.fork_rng(cards, device_type=device.type)
    with forked, repeatable_kernels(), torch.enable_grad():
        torch.default_generator.manual_seed(start)
        for card in cards:
            state = torch.Generator(card).manual_seed(start).get_state()
            torch.get_device_module(card).set_rng_state(state, card)
        yield np.random.default_rng(start)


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
    """AdamW for a known number of steps, with a rate that rises and then falls to nothing.

    It calls PyTorch's functional form. The class around that loads the compiler, which takes
    longer than training on a table does, and triples the cost of a small network's step.
    """

    def __init__(
        self,
        network: nn.Module,
        steps: int,
        rate: float,
        weight_decay: float = 0,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        self.steps, self.taken, self.rate = steps, 0, rate
        self._options = {"weight_decay": weight_decay, "beta1": betas[0], "beta2": betas[1]}
        #: Each parameter with its two moving averages and its count of updates.
        self._state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in network.parameters()
        ]

    @property
    def progress(self) -> float:
        """How far training has come, from 0 to 1."""
        return self.taken / self.steps

    def step(self) -> None:
        """Apply the gradients that have been gathered, if any, and clear them."""
        rising = (self.taken + 1) / (_RISE * self.steps)
        rate = self.rate * min(rising, (1 + math.cos(math.pi * self.progress)) / 2)
        self.taken += 1
        moved = [(*state, state[0].grad) for state in self._state if state[0].grad is not None]
        if not moved:
            return
        parameters, means, squares, counts, gradients = map(list, zip(*moved, strict=True))
        with torch.no_grad():
            adamw(
                *(parameters, gradients, means, squares, [], counts),
                fused=True,
                lr=rate,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
                **self._options,  # type: ignore[arg-type]
            )
        for parameter in parameters:
            parameter.grad = None


def require_finite(outputs: Tensor) -> None:
    if not outputs.isfinite().all():
        raise InputError("Training diverged: the network gives NaN. Lower learning_rate.")
