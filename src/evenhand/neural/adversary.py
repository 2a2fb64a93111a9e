"""The parts of adversarial debiasing: gradient reversal, projection and the adversary itself."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from evenhand.errors import InputError
from evenhand.neural.penalties import checked_batch, compared_outcomes, conditional_criterion


class _Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, strength: float) -> Tensor:
        context.strength = strength
        return values.view_as(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -context.strength * gradient, None


def reverse_gradient(values: Tensor, strength: float = 1.0) -> Tensor:
    """The values unchanged; on the way back, their gradient times `-strength`.

    Add the adversary's loss to the task's. Subtracting it would cancel the reversal.

    >>> x = torch.ones(2, requires_grad=True)
    >>> reverse_gradient(x, 0.5).sum().backward()
    >>> x.grad.tolist()
    [-0.5, -0.5]
    """
    reversed_: Tensor = _Reverse.apply(values, strength)  # type: ignore[no-untyped-call]
    return reversed_


class GradientReversal(nn.Module):
    """`reverse_gradient` as a layer. Set `strength` between steps to follow a schedule.

    >>> adversary = nn.Sequential(GradientReversal(0.5), nn.Linear(8, 2))
    >>> adversary[0].strength = 1.0
    """

    def __init__(self, strength: float = 1.0) -> None:
        super().__init__()
        self.strength = strength

    def forward(self, values: Tensor) -> Tensor:
        return reverse_gradient(values, self.strength)

    def extra_repr(self) -> str:
        return f"strength={self.strength}"


def projected_backward(
    task_loss: Tensor,
    adversary_loss: Tensor,
    predictor: Iterable[Tensor],
    adversary: Iterable[Tensor] = (),
    strength: float = 1.0,
) -> None:
    """Use in place of `backward()`, for the update of Zhang et al. (2018).

    The predictor's parameters get the task's gradient, less its part along the adversary's
    gradient, less `strength` times the adversary's gradient. The adversary's parameters get the
    gradient of its own loss. As with `backward()`, gradients add to any that are already there.

    >>> w = torch.zeros(2, requires_grad=True)
    >>> projected_backward(w.sum(), 2 * w[0], [w], strength=0.5)
    >>> w.grad.tolist()
    [-1.0, 1.0]
    """
    Projection(adversary_loss, predictor, adversary, strength).backward(task_loss)


class Projection:
    """The adversary's gradient, kept so that several steps of the predictor can be turned from it.

    Making one gives the adversary's own parameters their gradient.
    """

    def __init__(
        self,
        adversary_loss: Tensor,
        predictor: Iterable[Tensor],
        adversary: Iterable[Tensor] = (),
        strength: float = 1.0,
    ) -> None:
        self.predictor, theirs = (
            [parameter for parameter in side if parameter.requires_grad]
            for side in (predictor, adversary)
        )
        gradients = torch.autograd.grad(
            adversary_loss, self.predictor + theirs, retain_graph=True, materialize_grads=True
        )
        _gather(theirs, gradients[len(self.predictor) :])
        self.parts, self.strength = gradients[: len(self.predictor)], strength
        # One inner product over all parameters, as if they were a single long vector.
        leak = _flat(self.parts)
        self.scaled = leak / (leak @ leak).clamp_min(torch.finfo(leak.dtype).tiny)

    def backward(self, task_loss: Tensor) -> None:
        task = torch.autograd.grad(task_loss, self.predictor, materialize_grads=True)
        away = -self.strength - _flat(task) @ self.scaled
        turned = [torch.addcmul(t, leak, away) for t, leak in zip(task, self.parts, strict=True)]
        _gather(self.predictor, turned)


def _flat(parts: Iterable[Tensor]) -> Tensor:
    return torch.cat([part.flatten() for part in parts])


def _gather(parameters: Iterable[Tensor], gradients: Iterable[Tensor]) -> None:
    for parameter, gradient in zip(parameters, gradients, strict=True):
        if parameter.grad is not None:
            parameter.grad += gradient
        elif gradient.stride() == parameter.stride():
            parameter.grad = gradient
        else:
            # A fused optimiser reads a gradient in the memory order of its parameter.
            parameter.grad = torch.empty_like(parameter).copy_(gradient)


class Adversary(nn.Module):
    """A small network that guesses the group, from features or from predictions.

    Calling it gives its loss. For equalized odds it has a head for each outcome, so that it gains
    nothing from the groups' base rates. For equal opportunity it looks only at rows whose `y` is
    1. Every group and outcome in a batch counts alike, however few rows it has; one that is
    absent, and a row whose group is negative, counts for nothing. With `hidden=0` it is linear.

    >>> adversary = Adversary(inputs=8, groups=2, criterion="equalized_odds")
    >>> group, y = torch.tensor([0, 1, 0, 1]), torch.tensor([0, 0, 1, 1])
    >>> adversary(reverse_gradient(torch.ones(4, 8)), group, y).backward()
    """

    heads: Tensor

    def __init__(
        self,
        inputs: int,
        groups: int,
        criterion: str = "demographic_parity",
        classes: int = 2,
        hidden: int = 32,
    ) -> None:
        super().__init__()
        strata = compared_outcomes(conditional_criterion(criterion), classes)
        heads = torch.full((classes,), -1)
        for head, outcomes in enumerate(strata):
            heads[list(outcomes)] = head
        #: The head that judges each class, or -1 where the criterion ignores that class.
        self.register_buffer("heads", heads)
        self.groups, self.cells = groups, len(strata) * groups
        self.needs_y = strata != [tuple(range(classes))]
        last = nn.Linear(hidden or inputs, self.cells)
        # An adversary that starts with no opinion does not push the predictor at random.
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        first = [nn.Linear(inputs, hidden), nn.LeakyReLU(0.1)] if hidden else []
        self.layers = nn.Sequential(*first, last)

    def guesses(self, seen: Tensor, head: Tensor) -> Tensor:
        """Each row's logits for the groups, from the given head."""
        every: Tensor = self.layers(seen).unflatten(1, (-1, self.groups))
        return every.gather(1, head[:, None, None].expand(-1, 1, self.groups)).squeeze(1)

    def forward(self, seen: Tensor, group: Tensor, y: Tensor | None = None) -> Tensor:
        if y is None and self.needs_y:
            raise InputError("This criterion compares people with the same outcome. Give y.")
        seen, group, y = checked_batch(seen, group, y, len(self.heads))
        if (group >= self.groups).any():
            raise InputError(f"The adversary has {self.groups} groups, so codes must be lower.")
        head = torch.zeros_like(group) if y is None else self.heads[y]
        counted = (head >= 0) & (group >= 0)
        head, group = head.clamp_min(0), group.clamp_min(0)
        cell = head * self.groups + group
        size = torch.bincount(cell[counted], minlength=self.cells)
        weight = counted / size[cell].clamp_min(1)
        losses = functional.cross_entropy(self.guesses(seen, head), group, reduction="none")
        return (losses * weight).sum() / weight.sum().clamp_min(1)
