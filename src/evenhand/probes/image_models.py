"""An image classifier as its best labels for each image and, on request, its features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, off_device
from evenhand.probes import hub
from evenhand.probes.hub import Running
from evenhand.tables.images import Images
from evenhand.tables.names import spell


class Seen(NamedTuple):
    #: Each image's labels, the likeliest first.
    labels: list[list[str]]
    #: Every label that the model can give, if it says.
    classes: list[str] | None
    features: Floats | None


def classify(source: Any, images: Images, top: int, features: bool, running: Running) -> Seen:
    """Images are decoded a batch at a time, and only the best labels are kept."""
    function, classes = (
        _pretrained(source, running) if hub.is_pretrained(source) else (source, None)
    )
    kept: list[Any] = []

    def batch(positions: list[int]) -> Any:
        output = function([images.open(position) for position in positions])
        answers, inner = output if isinstance(output, tuple) else (output, None)
        if features:
            if inner is None or len(inner) != len(positions):
                raise InputError(
                    "A head needs the model's features. Have your function return (labels, "
                    "features), with a row of features for each image."
                )
            kept.append(_array(inner).astype(np.float32).reshape(len(positions), -1))
        return _best(answers, top, classes)

    labels = running.map("Classifying images", batch, range(len(images)))
    return Seen(labels, classes, np.vstack(kept) if features else None)


def _array(output: Any) -> Any:
    return np.asarray(off_device(output))


def _best(answers: Any, top: int, classes: list[str] | None) -> list[list[str]]:
    """From a label for each image, a list of labels, or a score for each class."""
    problem = "The model must return, for each image, a label, a list of them, or class scores."
    first = answers[0] if isinstance(answers, list) and answers else None
    if isinstance(first[0] if isinstance(first, list) and first else first, Mapping):
        return [_named(answer)[:top] for answer in answers]
    try:
        values = _array(answers)
    except ValueError as error:
        raise InputError(problem) from error
    if values.ndim not in (1, 2) or (values.dtype.kind == "f" and not np.isfinite(values).all()):
        raise InputError(problem)
    if values.dtype.kind == "f" and values.shape[1:] in ((), (1,)) and (values % 1).any():
        raise InputError(f"{problem} For one score s, return [1 - s, s].")
    if values.ndim == 2 and values.dtype.kind in "iub" and values.shape[1] > top:
        raise InputError(
            f"The model gave {values.shape[1]:,} whole numbers for each image; are they class "
            f"scores, or labels with the best first?\nReturn scores as floats. Return labels as "
            f"text, or no more of them than --top, which is {top}."
        )
    if values.ndim == 2 and values.dtype.kind == "f" and values.shape[1] > 1:
        values = np.argsort(-values, axis=1, kind="stable")
    best = values.reshape(len(values), -1)[:, :top].tolist()
    return [[classes[one] if classes else spell(one) or "" for one in row] for row in best]


def _named(answer: Any) -> list[str]:
    """One image's labels, from the entries that a Hugging Face pipeline gives."""
    try:
        entries = [answer] if isinstance(answer, Mapping) else answer
        return [spell(one["label"]) or "" for one in sorted(entries, key=lambda e: -e["score"])]
    except (KeyError, TypeError) as error:
        raise InputError('Each dict from the model must have a "label" and a "score".') from error


def _pretrained(source: Any, running: Running) -> tuple[Any, list[str]]:
    model, processor = hub.load(source, "AutoModelForImageClassification", running.device)
    import torch

    def function(pictures: list[Any]) -> tuple[Any, Any]:
        """The features are what the model's own last layer is given."""
        given: list[Any] = [None]
        last = getattr(model, "classifier", torch.nn.Identity())
        pixels = processor(pictures, return_tensors="pt")["pixel_values"]
        with (
            last.register_forward_pre_hook(lambda _, x: given.append(x[0])),
            torch.inference_mode(),
        ):
            logits = model(pixel_values=pixels.to(model.device, model.dtype)).logits
        return logits, given[-1]

    return function, [model.config.id2label[at] for at in range(model.config.num_labels)]
