"""What the neural classifiers share: their input, a plain twin to compare with, and a summary."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn import functional

from evenhand.errors import FairnessWarning, InputError
from evenhand.measure.arrays import Floats, Ints, place_in_group
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Criterion, Limits
from evenhand.measure.options import column_names, listed, require_count, require_number
from evenhand.mitigate.base import Classifier, Training
from evenhand.mitigate.later import Later
from evenhand.mitigate.summary import Summary
from evenhand.neural import leaks, review, runtime
from evenhand.neural.inputs import ImageInputs, Inputs, TableInputs, batch_count, outputs, shuffled
from evenhand.neural.networks import ImageEncoder, table_encoder
from evenhand.progress import working
from evenhand.tables.features import Features
from evenhand.tables.images import Images, read_images
from evenhand.tables.sample import Sample

#: On a table, the plain twin stops after so many epochs without a better held-out loss.
_PATIENCE = 3
#: Where no batch size is given. With fewer steps, a small table would be left half learned.
_STEPS_AN_EPOCH = 50
_LONGEST_SIDE = 512
_USELESS = "The network is little or no more accurate than giving everyone the same answer."


@dataclass(frozen=True)
class Run:
    """One call of `fit`, made ready."""

    inputs: Inputs
    #: Each row's class and group, on the device. A blank group is -1.
    y: Tensor
    group: Tensor
    trained: Ints
    held: Ints
    batch_size: int
    #: The untrained encoder. Each network starts from a copy of it.
    encoder: nn.Module
    width: int
    judge: review.Judge
    random: np.random.Generator
    epoch_done: Callable[[], None]

    def network(self, head: nn.Module) -> nn.Sequential:
        return nn.Sequential(deepcopy(self.encoder), head).to(self.y.device).train()

    def batches(self) -> list[Ints]:
        return shuffled(self.trained, self.batch_size, self.random)

    def on_device(self, rows: Ints) -> Tensor:
        return torch.from_numpy(rows).to(self.y.device)

    def loss(self, logits: Tensor, rows: Ints) -> Tensor:
        # With the rows last, PyTorch takes many at once, which for few classes is far quicker.
        y = self.y.index_select(0, self.on_device(rows))
        return functional.cross_entropy(logits.T[None], y[None])


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkClassifier(Classifier):
    """A subclass gives `_criterion` and `_train`."""

    groups: Any = field(default=None, kw_only=False)
    criterion: str = "equalized_odds"
    tolerance: float | None = None
    min_ratio: float | None = None
    confidence: float = DEFAULT_CONFIDENCE
    unnamed: Any = None
    hidden: Sequence[int] = (64,)
    encoder: nn.Module | None = None
    augment: bool = True
    epochs: int = 25
    batch_size: int | None = None
    learning_rate: float = 0.002
    weight_decay: float = 0.1
    validation_fraction: float = 0.15
    summary: bool = True
    device: Any = "auto"
    random_state: int | None = None

    title: ClassVar[str]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags

    @abstractmethod
    def _criterion(self) -> Criterion:
        """The criterion by which the summary judges."""

    @abstractmethod
    def _train(self, run: Run) -> tuple[nn.Sequential, dict[str, Any]]:
        """The encoder and its head, trained, and the summary's entries on how that went."""

    def fit(self, X: Any, y: Any) -> Self:
        """Train on a frame or a 2-D array, or on `Images` whose columns hold the groups."""
        runtime.require_schedule(self.epochs, self.batch_size, self.learning_rate)
        require_number("weight_decay", self.weight_decay, 0, 1e3, "0 or more, like 0.01")
        require_number("validation_fraction", self.validation_fraction, 0, 0.9, "from 0 to 0.9")
        limits = Limits.given(self.tolerance, self.min_ratio, self.confidence)
        criterion, device = self._criterion(), runtime.choose_device(self.device)
        training, inputs = self._read(X, y, device)
        unnamed = {
            (name, False): leaks.attribute_codes(training.X, name)
            for name in self._unnamed(training.X)
        }
        group = np.where(training.grouper.compared[training.group], training.group, -1)
        with (
            runtime.seeded(self.random_state, device) as random,
            working("Training", self.epochs) as epoch_done,
        ):
            encoder, width = self._encoder(inputs, device)
            trained, held = _hold_out(training, self.validation_fraction, random)
            run = Run(
                inputs,
                torch.tensor(training.y, device=device),
                torch.tensor(group, device=device),
                trained,
                held,
                self.batch_size or int(np.clip(len(trained) // _STEPS_AN_EPOCH, 32, 512)),
                encoder,
                width,
                review.Judge(training, [str(name) for name in self.labels_], criterion, limits),
                random,
                epoch_done,
            )
            network, details = self._train(run)
            runtime.require_finite(logits := outputs(network, inputs, held))
        self.network_, after = deepcopy(network).cpu().eval(), logits.numpy().argmax(1)
        self._later: Later[Summary] | None = None
        if self.summary:  # of a copy, whose options cannot be changed in the meantime
            self._later = Later(partial(copy(self)._summary, run, network, after, unnamed, details))
        accuracy = run.judge.accuracy(held, after)
        best = max([accuracy, *(e["held_out_accuracy"] for e in details.get("history", ()))])
        if self.groups is not None and not run.judge.is_useful(held, accuracy, best):
            warnings.warn(_USELESS, FairnessWarning, 2)
        return self

    @property
    def summary_(self) -> Summary | None:
        """The network beside a plain twin, which is trained on first use or on pickling."""
        check_is_fitted(self, "network_")
        return self._later.result if self._later else None

    def _read(self, X: Any, y: Any, device: torch.device) -> tuple[Training, Inputs]:
        if isinstance(X, Images) or getattr(X, "ndim", 0) == 4:
            if not (isinstance(X, Images) and X.columns.width):
                raise InputError(
                    "Images need their groups beside them, as in "
                    'read_images(X).with_columns(race=races) with groups="race".'
                )
            if self.encoder is None and max(X.size) > _LONGEST_SIDE:
                raise InputError(
                    f"The images are {X.size[0]:,} by {X.size[1]:,} pixels, and the default "
                    f"encoder takes {_LONGEST_SIDE} at most. Use read_images(X, size=64)."
                )
            training = self._training(X.columns, X.labels(y))
            self.features_, self.size_ = None, X.size
            return training, ImageInputs(X.decoded(), device, self.augment)
        training = self._training(X, y)
        hidden = (*training.grouper.columns, *self._unnamed(training.X))
        self.features_ = Features.fit(training.X, without=hidden)
        matrix = torch.from_numpy(self.features_.dense(training.X, np.float32))
        return training, TableInputs(matrix.to(device))

    def _unnamed(self, sample: Sample) -> list[str]:
        return list(map(sample.name, column_names("unnamed", self.unnamed, positions=True)))

    def _encoder(self, inputs: Inputs, device: torch.device) -> tuple[nn.Module, int]:
        """The encoder to start from, and how many features it gives."""
        encoder: nn.Module
        if self.encoder is not None:
            if not isinstance(self.encoder, nn.Module):
                raise InputError("encoder must be a torch.nn.Module that turns rows into features.")
            encoder = deepcopy(self.encoder)
        elif isinstance(inputs, ImageInputs):
            encoder = ImageEncoder(inputs.images.size)
        else:
            for width in (hidden := listed(self.hidden)):
                require_count("Each of hidden", width)
            encoder = table_encoder(inputs.matrix.cpu(), hidden)
        first = np.arange(2)
        try:
            features = outputs(encoder.to(device), inputs, first)
        except (RuntimeError, TypeError, AttributeError) as error:
            raise InputError(
                f"The encoder must turn a batch of shape {tuple(inputs(first).shape)} into one "
                f"tensor, and it failed: {error}\nA first layer of nn.LazyLinear fits any table."
            ) from error
        if features.ndim != 2:
            raise InputError(
                f"The encoder gives shape {tuple(features.shape)}, and must give (rows, features). "
                "End it with nn.Flatten()."
            )
        return encoder, features.shape[1]

    def _descent(self, run: Run, network: nn.Module) -> runtime.Descent:
        steps = self.epochs * batch_count(len(run.trained), run.batch_size)
        return runtime.Descent(network, steps, self.learning_rate, self.weight_decay)

    def _plain(self, run: Run) -> nn.Sequential:
        """The same network, trained on the same rows with no thought of the groups."""
        network = run.network(nn.Linear(run.width, len(self.labels_)))
        descent, truth = self._descent(run, network), run.y[run.held].cpu()
        losses, best = list[float](), network
        for _ in range(self.epochs):
            for rows in run.batches():
                logits = network(run.inputs(rows, training=True))
                run.loss(logits, rows).backward()  # type: ignore[no-untyped-call]
                descent.step()
            run.epoch_done()
            if isinstance(run.inputs, TableInputs):
                held_out = outputs(network, run.inputs, run.held)
                losses.append(functional.cross_entropy(held_out, truth).item())
                since_best = len(losses) - 1 - np.argmin(losses)
                best = best if since_best else deepcopy(network)
                if since_best == _PATIENCE:
                    break
        return best

    def _summary(
        self,
        run: Run,
        network: nn.Sequential,
        after: Ints,
        unnamed: dict[tuple[str, bool], Ints],
        details: dict[str, Any],
    ) -> Summary:
        with (
            runtime.seeded(self.random_state, run.y.device),
            working("Training a plain twin", self.epochs) as epoch_done,
        ):
            networks = self._plain(replace(run, epoch_done=epoch_done)), network
        judge, held = run.judge, run.held
        before = outputs(networks[0], run.inputs, held).numpy().argmax(1)
        named = {(" / ".join(self.grouper_.columns), True): run.group.cpu().numpy()}
        features = [outputs(n[0], run.inputs, held).numpy() for n in networks]
        found, notes = leaks.find_leaks(
            features,
            {key: codes[held] for key, codes in (named | unnamed).items()},
            self.confidence,
            self.random_state,
        )
        rows = "the fitting rows" if held is run.trained else "rows held out of training"
        accuracies = [judge.accuracy(held, predicted) for predicted in (after, before)]
        return Summary(
            method=self.title,
            before=judge.compare(held, before),
            after=judge.compare(held, after),
            rows=rows + ", which also chose the checkpoint" * ("epoch" in details),
            punitive=self.punitive,
            objection=None if judge.is_useful(held, *accuracies) else _USELESS,
            details=details | {"probes": [leak.to_dict() for leak in found]},
            remarks=[leak.sentence() for leak in found],
            held_out=held is not run.trained,
            sections=[
                leaks.section(found, leaks.maps(features, judge.training.take(held), judge.classes))
            ]
            if found
            else [],
            notes=tuple(notes),
            origin=judge.training.X.origin,
        )

    def _run(self, X: Any, layers: slice) -> Floats:
        check_is_fitted(self, "network_")
        network = deepcopy(self.network_[layers])
        inputs: Inputs
        if self.features_ is None:
            images, device = read_images(X, self.size_), runtime.choose_device(self.device)
            network, inputs, count = network.to(device), ImageInputs(images, device), len(images)
        else:
            # In single precision a row's last digits depend on the size of its batch, but a
            # user's encoder may work in no other.
            kind = np.float64 if self.encoder is None else np.float32
            matrix = torch.from_numpy(self.features_.dense(self._sample(X), kind))
            network, inputs, count = network.to(matrix.dtype), TableInputs(matrix), len(matrix)
        return outputs(network, inputs, np.arange(count)).double().numpy()

    def encode(self, X: Any) -> Floats:
        """The features that the encoder gives, for a probe or a model of your own."""
        return self._run(X, slice(1))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's chance of each of `classes_`. The groups are not needed."""
        chances: Floats = softmax(self._run(X, slice(None)), axis=1)[:, np.argsort(self.labels_)]
        return chances

    def predict(self, X: Any) -> Any:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _hold_out(training: Training, share: float, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Rows to train on, and the same share of each group and class to judge on."""
    cell = training.group * (training.y.max() + 1) + training.y
    order = np.lexsort((random.random(len(cell)), cell))
    out = place_in_group(cell[order]) + 1 <= share * np.bincount(cell)[cell[order]]
    trained, held = np.sort(order[~out]), np.sort(order[out])
    return trained, held if len(held) else trained
