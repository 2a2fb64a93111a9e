"""Hugging Face models, by name or from a folder: safetensors only, and none of their own code."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from evenhand import storage
from evenhand.errors import InputError, listing, quote, require
from evenhand.measure.arrays import off_device
from evenhand.measure.options import require_count
from evenhand.progress import working

T = TypeVar("T")

DEFAULT_BATCH_SIZE = 32
_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_FILE_ENDINGS = {".bin", ".csv", ".gz", ".json", ".npz", ".parquet", ".py", ".txt", ".vec", ".zip"}
_JOBS = {
    "AutoModel": "an encoder",
    "AutoModelForCausalLM": "a model that continues text",
    "AutoModelForImageClassification": "an image classifier",
    "AutoModelForMaskedLM": "a masked language model",
    "AutoModelForSequenceClassification": "a text classifier",
}


@dataclass(frozen=True)
class Running:
    """How a model is run."""

    batch_size: int = DEFAULT_BATCH_SIZE
    device: str = "cpu"

    def __post_init__(self) -> None:
        require_count("--batch-size", self.batch_size)

    def map(
        self,
        what: str,
        work: Callable[[list[T]], Any],
        inputs: Sequence[T],
        length: Callable[[T], int] | None = None,
    ) -> list[Any]:
        """`work` on batches, with progress. Batching by `length` saves padding."""
        order = list(range(len(inputs)))
        if length:
            order.sort(key=lambda at: length(inputs[at]))
        answers: list[Any] = [None] * len(inputs)
        starts = range(0, len(inputs), self.batch_size)
        with working(what, len(starts)) as advance:
            for start in starts:
                batch = order[start : start + self.batch_size]
                output = off_device(work([inputs[at] for at in batch]))
                if isinstance(output, str) or len(getattr(output, "shape", [0])) == 0:
                    output = None
                if not hasattr(output, "__len__") or len(output) != len(batch):
                    raise InputError(
                        f"The model was given a list of {len(batch)}, and must return one answer "
                        "for each."
                    )
                for at, answer in zip(batch, output, strict=True):
                    answers[at] = answer
                advance()
        return answers


def names_a_model(source: Any) -> bool:
    """Whether this is a folder or a name on the hub. A mistyped path must not be sent there."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = storage.located(source)
    if path.exists() or not isinstance(source, str) or not _NAME.fullmatch(source):
        return path.is_dir()
    return path.suffix.lower() not in _FILE_ENDINGS and not Path(path.parts[0]).exists()


def is_pretrained(source: Any) -> bool:
    """Whether this is for `load`: a name, a folder, a pipeline or a (model, tokenizer) pair."""
    loaded = isinstance(source, tuple) or hasattr(getattr(source, "model", None), "config")
    if isinstance(source, str | os.PathLike) or loaded:
        return True
    if not callable(source) or hasattr(source, "config"):
        raise InputError(
            f"The model's type is {type(source).__name__}. Give a Hugging Face name, a folder, a "
            "pipeline, a (model, tokenizer) pair, or a function that takes a list."
        )
    return False


def architecture(source: Any) -> str:
    """The name of the model's class, such as "BertForMaskedLM"."""
    if not isinstance(source, str | os.PathLike):
        return type(source[0] if isinstance(source, tuple) else source.model).__name__
    with _loading(source) as (transformers, place):
        config = transformers.AutoConfig.from_pretrained(place, trust_remote_code=False)
    return " ".join(config.architectures or [])


def load(source: Any, auto: str, device: str) -> tuple[Any, Any]:
    """A model of one of the `_JOBS`, and its tokenizer or image processor."""
    visual = "Image" in auto
    if not isinstance(source, str | os.PathLike):
        beside = "image_processor" if visual else "tokenizer"
        pair = source if isinstance(source, tuple) else (source.model, getattr(source, beside))
        if pair[0].training:
            raise InputError("The model is in training mode, so it is random. Call model.eval().")
        return pair[0], pair[1]
    with _loading(source) as (transformers, place):
        model, found = getattr(transformers, auto).from_pretrained(
            place, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        reader = transformers.AutoImageProcessor if visual else transformers.AutoTokenizer
        processor = reader.from_pretrained(place, trust_remote_code=False)
    # Such weights would be drawn at random, and the probe would report on noise.
    if missing := sorted(
        key for key in found["missing_keys"] if "pooler" not in key or auto != "AutoModel"
    ):
        raise InputError(
            f"{source} is not {_JOBS[auto]}: it has no weights for {listing(missing, most=2)}.\n"
            "Give a model that was trained for this."
        )
    try:
        return model.to(device), processor
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Cannot use --device {quote(device)}: {error}") from error


@contextmanager
def _loading(source: Any) -> Iterator[tuple[Any, str]]:
    """The library, kept quiet, and where to load from. Its failures become ours."""
    if not names_a_model(source):
        raise InputError(
            f"{source} is neither a folder nor a name on Hugging Face. Give the model's folder, "
            "or a name like distilbert/distilgpt2."
        )
    require("torch", "hub")
    transformers = require("transformers", "hub")
    from safetensors import SafetensorError

    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    hide_bars = logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    if hide_bars:
        logging.disable_progress_bar()
    logging.set_verbosity_error()
    folder = storage.located(source)
    try:
        yield transformers, str(folder) if folder.is_dir() else str(source)
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().split("\n")[0][:300]
        raise InputError(
            f"Cannot load {source}: {cause}\nModels are loaded from safetensors, and their own "
            "code is never run. For any other, pass a function that runs it."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if hide_bars:
            logging.enable_progress_bar()


def tensors(
    sequences: Sequence[Sequence[int]], model: Any, tokenizer: Any, left: bool = False
) -> dict[str, Any]:
    """Token ids as a padded batch. Not every tokenizer can pad, and it is not ours to change."""
    import torch

    ids = torch.full((len(sequences), max(map(len, sequences))), padding_id(tokenizer))
    mask = torch.zeros_like(ids)
    for row, sequence in enumerate(sequences):
        place = slice(-len(sequence), None) if left else slice(len(sequence))
        ids[row, place], mask[row, place] = torch.tensor(sequence), 1
    return {"input_ids": ids.to(model.device), "attention_mask": mask.to(model.device)}


def padding_id(tokenizer: Any) -> int:
    ids = (tokenizer.pad_token_id, tokenizer.eos_token_id)
    return int(next((found for found in ids if found is not None), 0))


def require_distinct(versions: Sequence[str], ids: Sequence[Sequence[int]]) -> None:
    """Refuse versions of a sentence that reach the model as the same tokens."""
    read: dict[tuple[int, ...], str] = {}
    for text, own in zip(versions, map(tuple, ids), strict=True):
        if own in read:
            raise InputError(
                f"The model reads a sentence the same for two groups: {quote(read[own])} and "
                f"{quote(text)}.\nUse terms that differ in more than case, and are in its "
                f"language. If the term comes after the {len(own):,} tokens read, shorten the text."
            )
        read[own] = text


def token_ids(texts: Sequence[str], model: Any, tokenizer: Any) -> list[list[int]]:
    """Each text's tokens, cut to what the model can take."""
    room = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))
    return list(tokenizer(list(texts), truncation=True, max_length=room)["input_ids"])
