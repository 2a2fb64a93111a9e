"""Domain-independent training (Wang et al. 2020): shared features, and a head for each group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from evenhand.errors import InputError
from evenhand.measure.arrays import off_device
from evenhand.measure.criteria import Criterion, find_criterion
from evenhand.neural.classifier import NetworkClassifier, Run


class DomainIndependentHead(nn.Module):
    """A linear head for each group. In training, give each row's group, and it uses that head.

    With no group, or a negative one, the heads' logits are averaged. That picks the same class as
    the paper's sum, without making the chances look surer than they are.

    Give `counts`, the training rows by group and class, so that each head starts from its group's
    base rates. Otherwise the heads learn those from features that reveal the group, and some of
    the shortcut survives the averaging.

    >>> head = DomainIndependentHead(features=8, classes=10, groups=2)
    >>> head(torch.ones(3, 8), torch.tensor([0, 1, 1])).shape == head(torch.ones(3, 8)).shape
    True
    """

    prior: Tensor

    def __init__(
        self, features: int, classes: int, groups: int, counts: Tensor | None = None
    ) -> None:
        super().__init__()
        counts = torch.zeros(groups, classes) if counts is None else torch.as_tensor(counts)
        if counts.shape != (groups, classes):
            raise InputError(
                f"counts must have a row for each of {groups} groups, and {classes} columns."
            )
        self.register_buffer("prior", (counts.float() + 1).log().log_softmax(1))
        self.heads, self.groups = nn.Linear(features, groups * classes), groups

    def forward(self, features: Tensor, group: Tensor | None = None) -> Tensor:
        logits: Tensor = self.heads(features).unflatten(1, (self.groups, -1)) + self.prior
        if group is None:
            return logits.mean(1)
        own = logits[torch.arange(len(group), device=group.device), group.long().clamp_min(0)]
        return torch.where(group[:, None] >= 0, own, logits.mean(1))


def bias_amplification(predicted: ArrayLike, group: ArrayLike) -> float:
    """How far predictions of each class lean to one group, on a test set where none does.

    For each class it takes the largest group's share of those predicted to be in it, less an even
    share, and averages over the classes that were predicted. Groups count alike whatever their
    size. For two groups it runs from 0 to 0.5.

    >>> bias_amplification(["cat", "cat", "ship", "ship"], ["colour", "colour", "grey", "grey"])
    0.5
    """
    classes, groups = (np.unique(off_device(a), return_inverse=True)[1] for a in (predicted, group))
    if classes.shape != groups.shape or not classes.size:
        raise InputError("Give one predicted class and one group for each of at least one row.")
    counts = np.zeros((classes.max() + 1, groups.max() + 1))
    np.add.at(counts, (classes, groups), 1)
    rates = counts / counts.sum(axis=0)
    return float(np.mean(rates.max(axis=1) / rates.sum(axis=1)) - 1 / rates.shape[1])


@dataclass(eq=False, repr=False, kw_only=True)
class DomainIndependentClassifier(NetworkClassifier):
    """A network that learns the classes within each group, and then hears all its heads at once.

    It removes a shortcut from group to class that the training data holds and the world does not.
    It does not aim at a limit: `criterion` and the limits only judge the result in `summary_`.
    The options are those of `AdversarialClassifier`, but for `method` and `strength`, and with
    a `learning_rate` of 0.002. It does not need the groups to predict.

    >>> import polars as pl
    >>> size = np.random.default_rng(0).normal(size=400)
    >>> X, y = pl.DataFrame({"size": size, "camera": ["old", "new"] * 200}), size > 0
    >>> model = DomainIndependentClassifier(groups="camera").fit(X, y)
    >>> model.predict(pl.DataFrame({"size": [-2.0, 2.0]})).tolist()
    [False, True]
    """

    title = "Domain-independent training"

    def _criterion(self) -> Criterion:
        return find_criterion(self.criterion)

    def _train(self, run: Run) -> tuple[nn.Sequential, dict[str, Any]]:
        # A blank is not a domain, so it gets no head.
        head_of = torch.tensor(np.cumsum(self.grouper_.compared) - 1, device=run.y.device)
        domain = torch.where(run.group >= 0, head_of[run.group], -1)
        domains = max(1, int(self.grouper_.compared.sum()))
        classes = len(self.labels_)
        cell = (domain * classes + run.y)[run.on_device(run.trained)]
        counts = torch.bincount(cell[cell >= 0], minlength=domains * classes).view(domains, classes)
        network = run.network(DomainIndependentHead(run.width, classes, domains, counts))
        (encoder, head), descent = network, self._descent(run, network)
        for _ in range(self.epochs):
            for rows in run.batches():
                features = encoder(run.inputs(rows, training=True))
                run.loss(head(features, domain[run.on_device(rows)]), rows).backward()  # type: ignore[no-untyped-call]
                descent.step()
            run.epoch_done()
        return network, {}
