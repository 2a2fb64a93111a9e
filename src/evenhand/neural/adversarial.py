"""A classifier that is trained against an adversary."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from evenhand.errors import InputError, unknown
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Criterion, require_number
from evenhand.neural.adversary import Adversary, projected_backward, reverse_gradient
from evenhand.neural.classifier import NetworkClassifier, Run
from evenhand.neural.inputs import outputs
from evenhand.neural.penalties import conditional_criterion
from evenhand.neural.runtime import require_finite
from evenhand.neural.steering import FEWEST_PEOPLE, Steering


class AdversarialClassifier(NetworkClassifier):
    """A network that predicts the label while an adversary tries to tell the groups from it.

    The network never sees the `groups` columns, and does not need them to predict.

    Args:
        groups: The protected attribute's column, or several, whose combinations are the groups.
        criterion: "equalized_odds", "equal_opportunity", "demographic_parity", "fpr_parity" or
            "fnr_parity".
        method: With "projection" (Zhang et al.) the adversary reads the decisions. With
            "reversal" (Beutel et al.) it reads the encoder's features, through gradient reversal.
        strength: The adversary's weight, reached half-way through training. By default it is
            steered, epoch by epoch, to what the limits need.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        confidence: The level of the summary's intervals.
        unnamed: Other columns to probe the features for. They do not affect training.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        positive: The positive class, where the two classes do not make it plain.
        punitive: Whether a positive decision hurts the person.
        hidden: The widths of the default encoder for tables. With none, it is logistic regression.
        encoder: Your own `nn.Module`, which turns a batch into (rows, features). It is copied.
        augment: Whether training mirrors and shifts images.
        batch_size: By default a fiftieth of the rows, from 32 to 512.
        validation_fraction: The share of rows held out to choose the checkpoint and judge it.
        summary: Whether to make `summary_`, which takes a plain twin of the network, and probes.
        device: A PyTorch device. "auto" takes a CUDA card if there is one.

    >>> import polars as pl
    >>> skill = np.random.default_rng(0).normal(size=400)
    >>> X, y = pl.DataFrame({"skill": skill, "sex": ["f", "m"] * 200}), skill > 0
    >>> model = AdversarialClassifier(groups="sex").fit(X, y)
    >>> model.predict(pl.DataFrame({"skill": [-2.0, 2.0]})).tolist()
    [False, True]
    """

    title = "Adversarial debiasing"

    def __init__(
        self,
        groups: Any = None,
        *,
        criterion: str = "equalized_odds",
        method: Literal["reversal", "projection"] = "projection",
        strength: float | None = None,
        tolerance: float | None = None,
        min_ratio: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
        unnamed: Any = None,
        bins: Any = None,
        positive: Any = None,
        punitive: bool = False,
        hidden: Sequence[int] = (64,),
        encoder: nn.Module | None = None,
        augment: bool = True,
        epochs: int = 25,
        batch_size: int | None = None,
        learning_rate: float = 0.005,
        weight_decay: float = 0.1,
        validation_fraction: float = 0.15,
        summary: bool = True,
        device: Any = "auto",
        random_state: int | None = None,
    ) -> None:
        self.groups = groups
        self.criterion = criterion
        self.method = method
        self.strength = strength
        self.tolerance = tolerance
        self.min_ratio = min_ratio
        self.confidence = confidence
        self.unnamed = unnamed
        self.bins = bins
        self.positive = positive
        self.punitive = punitive
        self.hidden = hidden
        self.encoder = encoder
        self.augment = augment
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.summary = summary
        self.device = device
        self.random_state = random_state

    def _criterion(self) -> Criterion:
        if self.method not in ("reversal", "projection"):
            raise unknown("There is no method", str(self.method), ["reversal", "projection"])
        require_number("strength", self.strength or 0, 0, 1e6, "0 or more, like 1")
        return conditional_criterion(self.criterion)

    def _train(self, run: Run) -> tuple[nn.Sequential, dict[str, Any]]:
        classes, groups = len(self.labels_), len(self.grouper_.groups)
        network = run.network(nn.Linear(run.width, classes))
        seen, hidden = (run.width, 32) if self.method == "reversal" else (classes, 0)
        adversary = Adversary(seen, groups, self.criterion, classes, hidden).to(run.y.device)
        descent = self._descent(run, network)
        # Momentum would make the adversary overshoot, and the two would chase each other.
        descent.add(adversary, 10 * self.learning_rate, betas=(0.0, 0.99), weight_decay=1.0)
        steering = Steering(run.judge, run.trained, run.held, self.strength)
        pool, chances = _balanced(run, adversary)
        for _ in range(self.epochs):
            batches = run.batches()
            size = (len(batches), max(2, len(batches[0]) // 2))
            drawn = run.random.choice(pool, size, p=chances)
            push = torch.tensor(steering.strengths, dtype=torch.float32, device=run.y.device)
            for rows, balanced in zip(batches, drawn, strict=True):
                self._backward(run, network, adversary, rows, balanced, push)
                descent.step()
            logits = outputs(network, run.inputs, np.arange(len(run.y)))
            require_finite(logits)
            if steering.review(logits.argmax(1).numpy(), descent.progress):
                best = deepcopy(network)
            run.epoch_done()
        return best, {"form": self.method, "epoch": steering.chosen, "history": steering.history}

    def _backward(
        self,
        run: Run,
        network: nn.Sequential,
        adversary: Adversary,
        rows: Ints,
        balanced: Ints,
        push: Tensor,
    ) -> None:
        """Gather one step's gradients: the task's on `rows`, and the adversary's on `balanced`."""
        encoder, head = network
        both, sizes = np.concatenate([rows, balanced]), [len(rows), len(balanced)]
        at = run.on_device(both)
        y, y_shown = torch.split(run.y[at], sizes)
        features = encoder(run.inputs(both, training=True))
        logits, logits_shown = head(features).split(sizes)
        task = functional.cross_entropy(logits, y)

        if self.method == "reversal":
            # Standardised, so that the encoder cannot win by making its features huge or tiny.
            standard = functional.batch_norm(
                features[len(rows) :], None, None, training=True, eps=0.01
            )
            shown = reverse_gradient(standard)
        else:
            shown = _decisions(logits_shown)
        guesses = adversary.guesses(shown, adversary.heads[y_shown].clamp_min(0))
        group = run.group[at[len(rows) :]]
        # The strengths also scale the adversary's own gradient, which Adam takes out again.
        losses = functional.cross_entropy(guesses, group, reduction="none", ignore_index=-1)
        leak = (losses * push[y_shown]).mean()
        if self.method == "reversal":
            (task + leak).backward()  # type: ignore[no-untyped-call]
        else:
            projected_backward(task, leak, network.parameters(), adversary.parameters())


def _decisions(logits: Tensor) -> Tensor:
    """The decisions, as 2 for the chosen class and -2 for others, with the chances' gradient.

    Zhang et al. let the adversary sharpen the chances. This is the limit of that: groups can have
    alike chances and still be selected at different rates.
    """
    chances = logits.softmax(1)
    chosen = (logits == logits.amax(1, keepdim=True)).to(chances.dtype)
    return 4 * (chances + (chosen - chances.detach() - 0.5))


def _balanced(run: Run, adversary: Adversary) -> tuple[Ints, Floats]:
    """The rows that the adversary judges, and chances that draw each group and outcome alike."""
    head, group = adversary.heads[run.y].cpu().numpy(), run.group.cpu().numpy()
    pool = run.trained[(head[run.trained] >= 0) & (group[run.trained] >= 0)]
    if not len(pool):
        raise InputError("Every row that the criterion compares has a blank group. Fill them in.")
    cell = head[pool] * adversary.groups + group[pool]
    # A handful of people, drawn as often as thousands, would only be learned by heart.
    chances = 1 / np.maximum(np.bincount(cell)[cell], FEWEST_PEOPLE)
    return pool, chances / chances.sum()
