"""Fairness penalties to add to a loss. Each is zero, never NaN, where it has nothing to compare."""

import math
from collections.abc import Callable
from itertools import combinations

import torch
from torch import Tensor
from torch.nn import functional

from evenhand.errors import InputError, listing, quote
from evenhand.measure.criteria import CRITERIA, Criterion, find_criterion
from evenhand.measure.rates import FN, FP, TN, TP, Cell, Rate, indicator

_BY_OUTCOME = (FP | TN, TP | FN)


def _is_conditional(rate: Rate) -> bool:
    """Whether the rate is a chance of being selected, or not, among people of some outcomes."""
    one_decision = not (rate.of & (TP | FP) and rate.of & (FN | TN))
    outcomes = [cells for cells in _BY_OUTCOME if rate.among & cells]
    return one_decision and all(cells in rate.among and rate.of & cells for cells in outcomes)


def conditional_criterion(name: str) -> Criterion:
    """A criterion that holds if predictions are independent of the group, given some outcomes."""
    criterion = find_criterion(name)
    possible = [c for c in CRITERIA if all(map(_is_conditional, c.rates))]
    if criterion not in possible:
        raise InputError(
            f"Hiding the group does not bring about {criterion.words}. Choose "
            f"{listing((quote(c.name) for c in possible), 'or')}, or train with rate_penalty."
        )
    return criterion


def compared_outcomes(criterion: Criterion, classes: int = 2) -> list[tuple[int, ...]]:
    """The sets of outcomes within which the criterion compares groups."""
    strata = [
        tuple(outcome for outcome, cells in enumerate(_BY_OUTCOME) if cells in rate.among)
        for rate in criterion.rates
    ]
    if classes == 2:
        return sorted(strata)
    # Each class is the positive one in turn, so any condition on the outcome takes in them all.
    return [tuple(range(classes))] if strata == [(0, 1)] else [(y,) for y in range(classes)]


def rate_penalty(
    chance: Tensor, group: Tensor, y: Tensor | None = None, criterion: str = "demographic_parity"
) -> Tensor:
    """The gap between the highest and lowest group, summed over the rates of any criterion.

    The rates are the audit's own, with each person selected with their `chance`. So for chances
    of 0 and 1 this is the audit's gap. `chance` is one probability a row, or one for each class.
    A group whose rate is undefined in this batch, and a row whose group is negative, is left out.

    >>> rate_penalty(torch.tensor([0.75, 0.25, 0.25]), torch.tensor([0, 1, 1])).item()
    0.5
    """
    rates = find_criterion(criterion).rates
    chance, group, y = checked_batch(chance, group, y, max(chance.shape[1:].numel(), 2))
    if y is None and not all(rate.among == ~Cell(0) for rate in rates):
        raise InputError(f"{criterion} depends on the outcomes. Give y.")
    if ((chance < 0) | (chance > 1)).any():
        raise InputError("rate_penalty takes probabilities. Apply a sigmoid or a softmax first.")
    chance = _by_class(_widened(chance))
    classes = chance.shape[1]
    if y is None:
        positive = torch.zeros_like(chance)
    else:
        positive = y[:, None] if classes == 1 else functional.one_hot(y, classes)
    hit, miss = positive.to(chance.dtype), 1 - positive.to(chance.dtype)
    # Rows by classes by the first four members of `Cell`.
    cells = torch.stack([chance * hit, chance * miss, (1 - chance) * hit, (1 - chance) * miss], 2)
    with torch.autocast(chance.device.type, enabled=False):
        table = torch.einsum("ng,nkc->gkc", _membership(group).to(chance.dtype), cells)

    penalty = chance.sum() * 0
    for rate in rates if len(table) else ():
        part, whole = (
            (table * table.new_tensor(indicator(c)[:4])).sum(2) for c in (rate.of, rate.among)
        )
        defined = whole > 0
        value = part / torch.where(defined, whole, 1)
        gap = torch.where(defined, value, 0).amax(0) - torch.where(defined, value, 1).amin(0)
        penalty = penalty + gap.clamp_min(0).mean()
    return penalty


def hsic(
    values: Tensor,
    group: Tensor,
    y: Tensor | None = None,
    criterion: str = "demographic_parity",
    bandwidth: float | None = None,
) -> Tensor:
    """The Hilbert-Schmidt independence criterion: how much `values` depend on the group at all.

    `values` are predictions or features, compared by a Gaussian kernel of the given `bandwidth`.
    By default that is their root mean square distance from their mean, and at least 1.
    Whole-number groups are alike only if equal. A group given as floats, such as a standardised
    age, gets a Gaussian kernel of bandwidth 1. For a criterion that compares people with the same
    outcome, it is summed over those outcomes. Time and memory grow with the square of the batch.

    >>> hsic(torch.tensor([0.0, 1.0, 0.0, 1.0]), torch.tensor([0, 0, 1, 1])).abs().item() < 1e-6
    True
    """
    values, _, y = checked_batch(_widened(values), group, y)
    amounts = group.is_floating_point()
    known = group.reshape(len(values), -1).isfinite().all(1) if amounts else group.flatten() >= 0
    width = bandwidth or (values - values.mean(0)).detach().square().mean(0).sum().sqrt().clamp(1)
    penalty = values.sum() * 0
    for stratum in _strata(criterion, y, known):
        if (size := int(stratum.sum())) < 2:
            continue
        attribute = group[stratum].reshape(size, -1)
        alike = (_gaussian(attribute, 1) if amounts else attribute == attribute.T).to(values.dtype)
        centred = alike - alike.mean(0) - alike.mean(1, keepdim=True) + alike.mean()
        penalty = penalty + (_gaussian(values[stratum], width) * centred).sum() / (size - 1) ** 2
    return penalty


def fair_mixup(
    model: Callable[[Tensor], Tensor],
    x: Tensor,
    group: Tensor,
    y: Tensor | None = None,
    criterion: str = "demographic_parity",
    generator: torch.Generator | None = None,
) -> Tensor:
    """Fair mixup (Chuang and Mroueh 2021): the model's mean slope on paths between two groups.

    `model` turns rows like `x` into one probability each, or one for each class. The penalty is
    averaged over pairs of groups and over classes, and summed over the outcomes that the criterion
    compares. The smaller group of a pair is repeated to match the larger. Like dropout, it draws
    from PyTorch's own random state unless it is given a `generator`.

    >>> x, group = torch.tensor([[0.0], [0.0], [2.0]]), torch.tensor([0, 0, 1])
    >>> fair_mixup(lambda rows: rows / 4, x, group).item()
    0.5
    """
    _, group, y = checked_batch(x, group, y)
    penalty = x.new_zeros((), requires_grad=True)
    where = generator.device if generator else None
    for stratum in _strata(criterion, y, group >= 0):
        members = [x[stratum & (group == code)] for code in torch.unique(group[stratum])]
        pairs = list(combinations(members, 2))
        for first, second in pairs:
            turn = torch.arange(max(len(first), len(second)), device=x.device)
            start, end = first[turn % len(first)], second[turn % len(second)]
            along = torch.rand((), generator=generator, device=where).item()
            slopes = _mean_slopes(model, torch.lerp(start, end, along), end - start)
            penalty = penalty + slopes.abs().mean() / len(pairs)
    return penalty


@torch.enable_grad()
def _mean_slopes(model: Callable[[Tensor], Tensor], at: Tensor, towards: Tensor) -> Tensor:
    """How fast each class's mean chance changes as every row moves.

    Batch normalisation would undo a move that all rows make together. So a copy of the rows moves
    the opposite way, which leaves the batch's own mean and variance still.
    """
    step = at.new_zeros((), requires_grad=True)
    both = model(torch.cat([at + step * towards, at - step * towards]))
    ahead, behind = _by_class(both.reshape(2 * len(at), -1)).chunk(2)
    changes = (ahead - behind).mean(0) / 2
    return torch.stack([torch.autograd.grad(c, step, create_graph=True)[0] for c in changes])


def _by_class(chances: Tensor) -> Tensor:
    """Of two classes, only the positive one is looked at."""
    return chances[:, 1:] if chances.shape[1] == 2 else chances


def checked_batch(
    values: Tensor, group: Tensor, y: Tensor | None, classes: float = math.inf
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The values as a matrix, and the group and the outcome as vectors of codes."""
    for name, given in (("group", group), ("y", y)):
        if given is not None and len(given) != len(values):
            raise InputError(f"The batch has {len(values):,} rows, but {name} has {len(given):,}.")
    if y is not None and ((y < 0) | (y >= classes)).any():
        raise InputError(
            f"y runs from {y.min():g} to {y.max():g}. Give each class as a code from 0, with 0 for "
            "no and 1 for yes."
        )
    matrix = values[:, None] if values.ndim == 1 else values.flatten(1)
    return matrix, group.flatten().long(), None if y is None else y.flatten().long()


def _membership(group: Tensor) -> Tensor:
    present: Tensor = torch.unique(group[group >= 0])
    return group[:, None] == present


def _strata(criterion: str, y: Tensor | None, known: Tensor) -> list[Tensor]:
    """A mask of the rows in each set of outcomes that the criterion compares."""
    found = conditional_criterion(criterion)
    if compared_outcomes(found) == [(0, 1)]:
        return [known]
    if y is None:
        raise InputError(f"{criterion} depends on the outcomes. Give y.")
    classes = max([2, *(torch.unique(y) + 1).tolist()])
    return [known & (y == outcome) for (outcome,) in compared_outcomes(found, classes)]


def _gaussian(rows: Tensor, bandwidth: float | Tensor) -> Tensor:
    # Not cdist, whose square root has no gradient where two rows are equal.
    rows = _widened(rows)
    rows = rows - rows.mean(0)
    squares = rows.square().sum(1)
    with torch.autocast(rows.device.type, enabled=False):
        distances = (squares[:, None] + squares - 2 * rows @ rows.T).clamp_min(0)
    return torch.exp(-distances / (2 * bandwidth**2))


def _widened(values: Tensor) -> Tensor:
    """A gap is a small difference of large sums, which half precision loses."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
