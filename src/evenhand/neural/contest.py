"""One epoch of a network against its adversary, in either form."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, Ints
from evenhand.mitigate.summary import FEWEST_PEOPLE
from evenhand.neural.adversary import Adversary, Projection, reverse_gradient
from evenhand.neural.classifier import Run

#: An adversary that reads only decisions has little to learn, so it need not move at every step.
#: With more cells of group and outcome to watch it must move more often, or the gaps swing.
_LONGEST_TURN, _CELL_STEPS = 4, 16


class Contest:
    """Each form takes the adversary's weight for each class, and yields once it has a gradient."""

    def __init__(self, run: Run, network: nn.Sequential, adversary: Adversary) -> None:
        self.run, self.network, self.adversary = run, network, adversary
        self.pool, self.chances = _balanced(run, adversary)

    def reversal(self, push: Tensor) -> Iterator[None]:
        run, (encoder, head), batches = self.run, self.network, self.run.batches()
        drawn = self._draw(len(batches), max(2, len(batches[0]) // 2))
        for rows, balanced in zip(batches, drawn, strict=True):
            both = run.inputs(np.concatenate([rows, balanced]), training=True)
            features, shown = encoder(both).split([len(rows), len(balanced)])
            # Standardised, so that the encoder cannot win by making its features huge or tiny.
            shown = functional.batch_norm(shown, None, None, training=True, eps=0.01)
            leak = self._leak(reverse_gradient(shown), balanced, push)
            (run.loss(head(features), rows) + leak).backward()  # type: ignore[no-untyped-call]
            yield

    def projection(self, push: Tensor) -> Iterator[None]:
        run, network, batches = self.run, self.network, self.run.batches()
        steps = np.clip(_CELL_STEPS // self.adversary.cells, 1, _LONGEST_TURN)
        turns = range(0, len(batches), steps)
        for start, balanced in zip(turns, self._draw(len(turns), len(batches[0])), strict=True):
            shown = _decisions(network(run.inputs(balanced, training=True)))
            projection = Projection(
                self._leak(shown, balanced, push), network.parameters(), self.adversary.parameters()
            )
            for rows in batches[start : start + steps]:
                projection.backward(run.loss(network(run.inputs(rows, training=True)), rows))
                yield

    def _draw(self, batches: int, size: int) -> Ints:
        return self.run.random.choice(self.pool, (batches, size), p=self.chances)

    def _leak(self, shown: Tensor, rows: Ints, push: Tensor) -> Tensor:
        at = self.run.on_device(rows)
        y, group = self.run.y[at], self.run.group[at]
        guesses = self.adversary.guesses(shown, self.adversary.heads[y])
        # The weights also scale the adversary's own gradient, which Adam takes out again.
        return (functional.cross_entropy(guesses, group, reduction="none") * push[y]).mean()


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
