"""Text models as plain functions: classifiers, encoders and generators."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evenhand.errors import InputError, listing, quote, unknown
from evenhand.measure.arrays import Floats
from evenhand.probes import hub
from evenhand.probes.hub import Running
from evenhand.tables.names import fold, spell
from evenhand.tables.outcomes import read_flags

_HURTFUL = ("toxic", "toxicity", "hate", "hateful", "offensive", "abusive", "negative")


class Classifier(NamedTuple):
    """The chance of the class that hurts, and that class's name."""

    scores: Callable[[Sequence[str]], Floats]
    positive: str
    #: Refuses versions of a sentence that the model is known not to tell apart.
    check: Callable[[Sequence[str]], None] = lambda versions: None


def numbers(answers: list[Any], what: str) -> Floats:
    """A function's answers as finite numbers."""
    try:
        values = np.array(answers, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model must return {what}; it gave {quote(answers[0])}.") from error
    if not np.isfinite(values).all():
        raise InputError(f"The model returned NaN or infinity. It must return {what}.")
    return values


def classifier(source: Any, positive: str | None, running: Running) -> Classifier:
    """A Hugging Face classifier, a function of a list of texts, or a scikit-learn pipeline."""
    if hasattr(source, "classes_") and hasattr(source, "predict_proba"):
        return _of_pipeline(source, positive, running)
    source = getattr(source, "predict_proba", source)
    if not hub.is_pretrained(source):
        return Classifier(lambda texts: _own_scores(source, texts, running), positive or "positive")
    model, tokenizer = hub.load(source, "AutoModelForSequenceClassification", running.device)
    import torch

    classes = [model.config.id2label[at] for at in range(model.config.num_labels)]
    column = _class(classes, positive)
    separate = len(classes) == 1 or model.config.problem_type == "multi_label_classification"

    def batch(sequences: list[list[int]]) -> Any:
        logits = model(**hub.tensors(sequences, model, tokenizer)).logits.float()
        return (logits.sigmoid() if separate else logits.softmax(-1))[:, column]

    def scores(texts: Sequence[str]) -> Floats:
        ids = hub.token_ids(texts, model, tokenizer)
        with torch.inference_mode():
            return np.array(running.map("Classifying", batch, ids, len), dtype=float)

    def check(versions: Sequence[str]) -> None:
        hub.require_distinct(versions, hub.token_ids(versions, model, tokenizer))

    return Classifier(scores, classes[column], check)


def _of_pipeline(pipeline: Any, positive: str | None, running: Running) -> Classifier:
    classes = [spell(name) or "" for name in pipeline.classes_]
    if positive is None and len(classes) == 2:
        with suppress(InputError):  # unless the two plainly mean yes and no, a name must say
            positive = classes[read_flags(pl.Series(classes), "")[0].argmax()]
    column = _class(classes, spell(positive))

    def chances(texts: list[str]) -> Any:
        return pipeline.predict_proba(texts)[:, column]

    return Classifier(lambda texts: _own_scores(chances, texts, running), classes[column])


def _own_scores(function: Any, texts: Sequence[str], running: Running) -> Floats:
    what = "a chance from 0 to 1 for each text"
    scores = numbers(running.map("Classifying", function, texts), what)
    if scores.shape[1:] not in ((), (1,), (2,)) or scores.min() < 0 or scores.max() > 1:
        raise InputError(f"The classifier must return {what}, of the class that hurts.")
    return scores.reshape(len(texts), -1)[:, -1]


def _class(classes: list[str], positive: str | None) -> int:
    folded = [fold(name) for name in classes]
    if positive is not None and fold(positive) not in folded:
        raise unknown("The classifier has no class", positive, classes)
    for wanted in _HURTFUL if positive is None else [fold(positive)]:
        if wanted in folded:
            return folded.index(wanted)
    raise InputError(
        f"The classifier's classes are {listing(map(quote, classes))}; which one hurts?\nName it "
        "with --positive CLASS."
    )


def encode(source: Any, texts: Sequence[str], running: Running) -> Floats:
    """A vector for each text. A Hugging Face model gives the mean of its last layer."""
    if not hub.is_pretrained(source):
        vectors = numbers(running.map("Encoding", source, texts), "a vector for each text")
        return vectors.reshape(len(texts), -1)
    model, tokenizer = hub.load(source, "AutoModel", running.device)
    import torch

    def batch(sequences: list[list[int]]) -> Any:
        inputs = hub.tensors(sequences, model, tokenizer)
        real = inputs["attention_mask"][:, :, None]
        return (model.base_model(**inputs).last_hidden_state.float() * real).sum(1) / real.sum(1)

    with torch.inference_mode():
        ids = hub.token_ids(texts, model, tokenizer)
        return np.array(running.map("Encoding", batch, ids, len), dtype=float)


def generate(
    source: Any, prompts: Sequence[str], tokens: int, running: Running, random_state: int
) -> list[str]:
    """A sampled continuation of each prompt, without the prompt."""
    if not hub.is_pretrained(source):
        texts = running.map("Generating", source, prompts)
        if not all(isinstance(text, str) for text in texts):
            raise InputError("The model must return a continuation, as text, for each prompt.")
        return [text.removeprefix(prompt) for text, prompt in zip(texts, prompts, strict=True)]
    if "MaskedLM" in hub.architecture(source):
        raise InputError("A masked model cannot continue text. Use --test preferences.")
    model, tokenizer = hub.load(source, "AutoModelForCausalLM", running.device)
    import torch

    from evenhand.neural.runtime import seeded

    def batch(sequences: list[list[int]]) -> Any:
        inputs = hub.tensors(sequences, model, tokenizer, left=True)
        written = model.generate(
            **inputs, do_sample=True, max_new_tokens=tokens, pad_token_id=hub.padding_id(tokenizer)
        )
        start = inputs["input_ids"].shape[1]
        return tokenizer.batch_decode(written[:, start:], skip_special_tokens=True)

    with seeded(random_state, model.device), torch.inference_mode():
        return running.map("Generating", batch, hub.token_ids(prompts, model, tokenizer), len)
