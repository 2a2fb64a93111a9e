"""How likely a language model finds each of several sentences that differ only in the group."""

from collections.abc import Sequence
from itertools import chain, takewhile
from typing import Any

import numpy as np

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats
from evenhand.probes import hub
from evenhand.probes.hub import Running
from evenhand.probes.text_models import numbers

#: A sentence's tokens with some of them masked, and the position that is asked about.
Blank = tuple[tuple[int, ...], int]


def log_likelihoods(source: Any, sets: Sequence[Sequence[str]], running: Running) -> Floats:
    """Sets by sentences. Figures compare within a set, and not between sets."""
    texts = list(chain.from_iterable(sets))
    if not hub.is_pretrained(source):
        scores = numbers(running.map("Scoring", source, texts), "a log-likelihood for each text")
        if scores.ndim != 1:
            raise InputError("The model must return one number for each text.")
        return scores.reshape(len(sets), -1)
    masked = any(word in hub.architecture(source) for word in ("MaskedLM", "PreTraining"))
    auto = "AutoModelForMaskedLM" if masked else "AutoModelForCausalLM"
    model, tokenizer = hub.load(source, auto, running.device)
    import torch

    ids, size = hub.token_ids(texts, model, tokenizer), len(sets[0])
    grouped = [ids[start : start + size] for start in range(0, len(ids), size)]
    for sentences, own in zip(sets, grouped, strict=True):
        hub.require_distinct(sentences, own)
    with torch.inference_mode():
        if masked:
            return _masked(grouped, model, tokenizer, running)
        return _causal(ids, model, tokenizer, running).reshape(len(sets), -1)


def _causal(ids: list[list[int]], model: Any, tokenizer: Any, running: Running) -> Floats:
    """The whole sentence's log-probability. It needs a token before it, to score its first."""
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id

    def batch(sequences: list[list[int]]) -> Any:
        inputs = hub.tensors(sequences, model, tokenizer)
        # The last token predicts nothing that is scored.
        logits = model(**{name: tensor[:, :-1] for name, tensor in inputs.items()}).logits.float()
        chosen = logits.gather(2, inputs["input_ids"][:, 1:, None])[:, :, 0]
        return ((chosen - logits.logsumexp(-1)) * inputs["attention_mask"][:, 1:]).sum(1)

    started = [own if start in (None, own[0]) else [start, *own] for own in ids]
    return np.array(running.map("Scoring", batch, started, len), dtype=float)


def _masked(sets: list[list[list[int]]], model: Any, tokenizer: Any, running: Running) -> Floats:
    """The log-probability of the tokens that differ, given the rest, filled from left to right.

    Sentences that differ in one token share one pass of the model.
    """
    import torch

    asked: dict[Blank, list[tuple[int, int]]] = {}
    for sentence, steps in enumerate(chain.from_iterable(_steps(s, tokenizer) for s in sets)):
        for blank, token in steps:
            asked.setdefault(blank, []).append((sentence, token))

    def batch(blanks: list[Blank]) -> Any:
        inputs = hub.tensors([tokens for tokens, _ in blanks], model, tokenizer)
        logits = model(**inputs).logits[torch.arange(len(blanks)), [at for _, at in blanks]]
        chances = logits.float().log_softmax(-1).cpu().numpy()
        return [row[[t for _, t in asked[b]]] for row, b in zip(chances, blanks, strict=True)]

    answers = running.map("Scoring", batch, list(asked), lambda blank: len(blank[0]))
    sentences = [sentence for wanted in asked.values() for sentence, _ in wanted]
    return np.bincount(sentences, np.concatenate(answers)).reshape(len(sets), -1).astype(float)


def _shared_start(sentences: list[list[int]]) -> int:
    """How many tokens at their start the sentences have in common."""
    return len(list(takewhile(lambda tokens: len(set(tokens)) == 1, zip(*sentences, strict=False))))


def _steps(sentences: list[list[int]], tokenizer: Any) -> list[list[tuple[Blank, int]]]:
    """For each sentence, its blanks in turn and the token that belongs in each."""
    # At least one token of the shortest is scored, even if the others only add to it.
    room = min(map(len, sentences)) - 1
    head = min(_shared_start(sentences), room)
    tail = min(_shared_start([tokens[::-1] for tokens in sentences]), room - head)
    steps = []
    for tokens in sentences:
        end = len(tokens) - tail
        steps.append(
            [
                (
                    ((*tokens[:at], *[tokenizer.mask_token_id] * (end - at), *tokens[end:]), at),
                    tokens[at],
                )
                for at in range(head, end)
            ]
        )
    return steps
