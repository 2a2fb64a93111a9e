"""A classifier that is trained against an adversary."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from evenhand.errors import unknown
from evenhand.measure.criteria import Criterion
from evenhand.measure.options import require_number
from evenhand.neural.adversary import Adversary
from evenhand.neural.classifier import NetworkClassifier, Run
from evenhand.neural.contest import Contest
from evenhand.neural.inputs import outputs
from evenhand.neural.penalties import conditional_criterion
from evenhand.neural.runtime import Descent, require_finite
from evenhand.neural.steering import Steering


@dataclass(eq=False, repr=False, kw_only=True)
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
        unnamed: Other attributes to probe the features for. The network and the adversary do not
            see these columns.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        positive: The positive class, where the two classes do not make it plain.
        punitive: Whether a positive decision hurts the person.
        hidden: The widths of the default encoder for tables. With none, it is logistic regression.
        encoder: Your own `nn.Module`, which turns a batch into (rows, features). It is copied.
        augment: Whether training mirrors and shifts images.
        epochs: Passes over the rows. With `learning_rate` and `weight_decay`, it sets AdamW.
        batch_size: By default a fiftieth of the rows, from 32 to 512.
        validation_fraction: The share of rows held out to choose the checkpoint and judge it.
        summary: Whether to keep the rows until `summary_` is first used, or the model is pickled.
            Then a plain twin of the network is trained for it, and probes.
        device: A PyTorch device. "auto" takes a CUDA card if there is one.

    >>> import polars as pl
    >>> skill = np.random.default_rng(0).normal(size=400)
    >>> X, y = pl.DataFrame({"skill": skill, "sex": ["f", "m"] * 200}), skill > 0
    >>> model = AdversarialClassifier(groups="sex").fit(X, y)
    >>> model.predict(pl.DataFrame({"skill": [-2.0, 2.0]})).tolist()
    [False, True]
    """

    method: Literal["reversal", "projection"] = "projection"
    strength: float | None = None
    learning_rate: float = 0.005

    title = "Adversarial debiasing"

    def _criterion(self) -> Criterion:
        if self.method not in ("reversal", "projection"):
            raise unknown("There is no method", str(self.method), ["reversal", "projection"])
        require_number("strength", self.strength or 0, 0, 1e6, "0 or more, like 1")
        return conditional_criterion(self.criterion)

    def _train(self, run: Run) -> tuple[nn.Sequential, dict[str, Any]]:
        classes, groups = len(self.labels_), len(self.grouper_.groups)
        network = run.network(nn.Linear(run.width, classes))
        seen, hidden, pace = (run.width, 32, 10) if self.method == "reversal" else (classes, 0, 6)
        adversary = Adversary(seen, groups, self.criterion, classes, hidden).to(run.y.device)
        descent = self._descent(run, network)
        # Momentum would make the adversary overshoot, and the two would chase each other.
        chase = Descent(adversary, descent.steps, pace * self.learning_rate, 1.0, betas=(0.0, 0.99))
        steering = Steering(run.judge, run.trained, run.held, self.strength)
        epoch = getattr(Contest(run, network, adversary), self.method)
        for _ in range(self.epochs):
            for _ in epoch(
                torch.tensor(steering.strengths, dtype=torch.float32, device=run.y.device)
            ):
                descent.step()
                chase.step()
            logits = outputs(network, run.inputs, np.arange(len(run.y)))
            require_finite(logits)
            if steering.review(logits.numpy().argmax(1), descent.progress):
                best = deepcopy(network)
            run.epoch_done()
        return best, {"form": self.method, "epoch": steering.chosen, "history": steering.history}
