"""A detector that finds its own rare examples, and trains on them more often."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from evenhand.errors import FairnessWarning, InputError, listing
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.options import require_count, require_number
from evenhand.mitigate.base import read_classes, read_weights
from evenhand.neural import runtime, saving
from evenhand.neural.augmentation import vary
from evenhand.neural.inputs import ImageInputs, outputs
from evenhand.neural.resampling import Resampling
from evenhand.neural.reweighing import reweighed
from evenhand.neural.sampler import LatentSampler
from evenhand.neural.vae import DebiasingVAE
from evenhand.progress import working
from evenhand.storage import PathLike
from evenhand.tables import outcomes
from evenhand.tables.images import read_images
from evenhand.tables.names import spell


@dataclass(eq=False, repr=False, kw_only=True)
class DBVAE(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The debiasing variational autoencoder (Amini et al. 2019). It needs no group labels.

    Half of each batch is positive. After each epoch the positives are weighed again, and
    `resampling_` holds the last weights, their effective sample size and pictures of both ends.

    Args:
        sampler: A `LatentSampler`, or the name of its formula, or None to draw evenly. "product"
            is the paper's formula. "tempered" also favours positives that are hard to detect or
            to reconstruct, and negatives that look like positives.
        size: The side, or (height, width), that images are scaled to, in multiples of 16.
        latents: How many latent variables there are.
        channels: The width of the first convolution. Each later one doubles it.
        reconstruction_weight: With `kl_weight`, as in `DebiasingVAE.loss`.
        augment: Whether training varies each image's side, tone and sharpness, and hides a patch.
        epochs: Passes over the images. With `batch_size` and `learning_rate`, it sets Adam.
        positive: The class to detect, where the two classes do not make it plain.
        device: A PyTorch device. "auto" takes a CUDA card if there is one.

    >>> images = np.random.default_rng(0).integers(100, size=(64, 16, 16, 3), dtype=np.uint8)
    >>> y = np.arange(64) % 2
    >>> images[y == 1, 4:12, 4:12] += 150
    >>> DBVAE(size=16, batch_size=8, epochs=4).fit(images, y).score(images, y)
    1.0
    """

    sampler: LatentSampler | str | None = field(default="tempered", kw_only=False)
    size: int | tuple[int, int] = 32
    latents: int = 32
    channels: int = 16
    reconstruction_weight: float = 5.0
    kl_weight: float = 0.2
    augment: bool = True
    epochs: int = 8
    batch_size: int = 64
    learning_rate: float = 0.002
    positive: Any = None
    device: Any = "auto"
    random_state: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on anything that `read_images` takes.

        `y` holds each image's class, or names a column: "folder", for a folder with a subfolder
        for each class. `sample_weight` multiplies each image's chance within its class.
        """
        runtime.require_schedule(self.epochs, self.batch_size, self.learning_rate)
        require_count("batch_size", self.batch_size, least=2)
        for option in ("reconstruction_weight", "kl_weight"):
            require_number(option, getattr(self, option), 0, 1e9, "0 or more")
        sampler, device = self._sampler(), runtime.choose_device(self.device)
        images = read_images(X, self.size)
        labels, codes = read_classes(images.labels(y), self.positive)
        last = outcomes.meaning(spell(labels[1])) or ""
        if self.positive is None and not outcomes.same_as("yes", {last}):
            # The classes are not treated alike: a guess could debias the wrong one.
            choices = listing((f"positive={label!r}" for label in labels.tolist()), "or")
            raise InputError(f"Which class is to be detected? Add {choices}.")
        weight = np.ones(len(images)) if sample_weight is None else read_weights(sample_weight)
        for name, values in (("y", codes), ("sample_weight", weight)):
            if len(values) != len(images):
                raise InputError(f"{name} has {len(values):,} values for {len(images):,} images.")
        negatives, positives = (_by_weight(np.flatnonzero(codes == k), weight) for k in (0, 1))

        with runtime.seeded(self.random_state, device) as random:
            network = self._network(images.size).to(device)
            inputs = ImageInputs(images.decoded(), device)
            chances = reweighed(sampler, network, inputs, positives, negatives)
            resampling = self._train(network, inputs, chances, random)
        self.network_, self.size_ = network.cpu().eval(), images.size
        self.labels_ = labels
        self.resampling_ = replace(resampling, origin=images.origin).with_pictures(images)
        if resampling.collapsed:
            warnings.warn(
                f"Resampling collapsed to an effective sample of {resampling.effective_size:,.0f} "
                f'of {len(positives.rows):,} images. Use sampler="tempered", or a larger alpha.',
                FairnessWarning,
                2,
            )
        return self

    def _sampler(self) -> LatentSampler | None:
        if self.sampler is None or isinstance(self.sampler, LatentSampler):
            return self.sampler
        return LatentSampler(self.sampler)  # type: ignore[arg-type]

    def _network(self, size: tuple[int, int]) -> DebiasingVAE:
        require_count("latents", self.latents)
        require_count("channels", self.channels)
        return DebiasingVAE(size, self.latents, self.channels)

    def _train(
        self,
        network: DebiasingVAE,
        inputs: ImageInputs,
        chances: Iterator[tuple[Resampling, Resampling]],
        random: np.random.Generator,
    ) -> Resampling:
        half = self.batch_size // 2
        steps = -(-len(inputs.images) // (2 * half))
        y = torch.tensor([1, 0], device=inputs.device).repeat_interleave(half)
        descent, sizes = runtime.Descent(network, self.epochs * steps, self.learning_rate), []
        with working("Training", self.epochs * steps) as step_done:
            for _ in range(self.epochs):
                positives, negatives = next(chances)
                sizes.append(positives.effective_size)
                drawn = [side.draw(steps * half, random) for side in (positives, negatives)]
                for rows in np.hstack([side.reshape(steps, half) for side in drawn]):
                    batch = inputs(rows)
                    batch = vary(batch, batch[half:]) if self.augment else batch
                    loss = network.loss(batch, y, self.reconstruction_weight, self.kl_weight)
                    loss.backward()  # type: ignore[no-untyped-call]
                    descent.step()
                    step_done()
                runtime.require_finite(loss)
        return replace(positives, history=sizes)

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        images, device = read_images(X, self.size_), runtime.choose_device(self.device)
        inputs = ImageInputs(images, device)
        with working("Scoring", -(-len(images) // inputs.at_once)) as batch_done:
            network = deepcopy(self.network_).to(device)
            return outputs(network, inputs, np.arange(len(images)), batch_done).double().numpy()

    @property
    def classes_(self) -> NDArray[Any]:
        """The two classes, sorted. In `labels_` the positive one comes last."""
        return np.sort(self.labels_)

    def score_samples(self, X: Any) -> Floats:
        """Each image's logit. A high one means the positive class."""
        return self._outputs(X)[:, 0]

    def decision_function(self, X: Any) -> Floats:
        """The logit of `classes_[1]`, as scikit-learn needs. For labels 0 and 1, that of 1."""
        return self.score_samples(X) * (1 if self.labels_[1] == self.classes_[1] else -1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. `y` may name a column, as in `fit`."""
        check_is_fitted(self)
        images = read_images(X, self.size_)
        return float(super().score(images, images.labels(y), sample_weight))

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each of `classes_`, were the two equally common."""
        chances: Floats = expit(np.outer(self.decision_function(X), [-1, 1]))
        return chances

    def predict(self, X: Any) -> Any:
        """Each image's likelier class."""
        last = self.decision_function(X) > 0
        return self.classes_[last.astype(int)]

    def encode(self, X: Any) -> Floats:
        """Each image's latent means."""
        return self._outputs(X)[:, 1:]

    def save(self, path: PathLike) -> None:
        """Write the network and its options as safetensors. No training image goes with them."""
        check_is_fitted(self)
        sampler = self._sampler()
        options = self.get_params() | {
            "sampler": sampler and asdict(sampler),
            "size": self.size_,
            "device": "auto",
        }
        inputs = self.resampling_.origin.inputs if hasattr(self, "resampling_") else ()
        settings = {"options": options, "labels": self.labels_}
        saving.save(path, "DBVAE", self.network_, settings, inputs)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote. It predicts as before, but has no `resampling_`."""
        weights, settings = saving.load(path, "DBVAE")
        try:
            options, (negative, positive) = settings["options"], settings["labels"]
            sampler = options["sampler"] and LatentSampler(**options["sampler"])
            model = cls(**options | {"sampler": sampler, "size": tuple(options["size"])})
            model.size_ = tuple(options["size"])
            # On this device nothing is allocated or drawn at random, whatever the file claims.
            with torch.device("meta"):
                network = model._network(model.size_)
            network.load_state_dict(weights, assign=True)
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{path} is damaged: its weights and settings do not agree."
            ) from error
        model.network_, model.labels_ = network.float().eval(), np.array([negative, positive])
        return model


def _by_weight(rows: Ints, weight: Floats) -> Resampling:
    if not weight[rows].any():
        raise InputError("Every sample_weight of one class is zero. Both classes are needed.")
    return Resampling(probabilities=weight[rows] / weight[rows].sum(), rows=rows, among=len(weight))
