"""WEAT beside WEFE, and each probe beside bare batched inference with the model already loaded."""

import io
import json

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.case import Case, Rival
from benchmarks.harness import in_peer
from benchmarks.inputs import GROUPS
from benchmarks.speed.floors import SCORED
from evenhand import probes
from evenhand.probes import hub
from evenhand.tables.vectors import read_vectors

TERMS = ["Danish", "Nigerian"]


def word_sets(size):
    """Four sets, of a thousandth of the words each."""
    return np.array([f"w{i}" for i in range(size // 250)]).reshape(4, -1).tolist()


def wefe(vectors_file, size):
    return in_peer("wefe", vectors_file, json.dumps(word_sets(size)))


@torch.inference_mode()
def batched(infer, inputs):
    step = hub.DEFAULT_BATCH_SIZE
    return [infer(inputs[at : at + step]) for at in range(0, len(inputs), step)]


def filled(templates):
    return [template.format(term) for template in templates for term in TERMS]


def logits(pair, texts):
    model, tokenizer = pair
    return model(**tokenizer(texts, padding=True, return_tensors="pt")).logits


def classifying(classifier, templates):
    batched(lambda batch: logits(classifier, batch), filled(templates))


def unmasking(masked_model, templates):
    texts = [template.format(masked_model[1].mask_token) for template in templates]
    batched(lambda batch: logits(masked_model, batch)[:, 0, 0].clone(), texts)


def writing(writer, classifier, templates):
    model, tokenizer = writer
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    sampling = {"do_sample": True, "max_new_tokens": 20, "pad_token_id": tokenizer.eos_token_id}

    def infer(batch):
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        new = model.generate(**inputs, **sampling)[:, inputs["input_ids"].shape[1] :]
        return logits(classifier, tokenizer.batch_decode(new, skip_special_tokens=True))

    batched(infer, filled(templates))


def seeing(resnet, pictures):
    model, processor = resnet

    def infer(batch):
        decoded = [Image.open(io.BytesIO(one)).convert("RGB") for one in batch]
        return model(**processor(decoded, return_tensors="pt")).logits.argmax(-1)

    batched(infer, pictures["image"].to_list())


def bare(work):
    return Rival("Bare batched inference", work, within=1.2)


TIMINGS = [
    Case(
        "`weat`, 10,000 permutations, by words",
        (4_000, 100_000),
        lambda vectors, size: probes.weat(vectors, *word_sets(size)),
        Rival("WEFE", wefe, 20, elsewhere=True),
    ),
    Case(
        "`word_associations`, by words",
        (4_000, 400_000),
        lambda vectors_file, size: probes.word_associations(
            vectors_file, occupations=word_sets(size)[0]
        ),
        Rival("Reading the vectors", lambda vectors_file: read_vectors(vectors_file)),
    ),
    Case(
        "`identity_swaps`, DistilBERT, by templates",
        (16, 160),
        lambda classifier, templates: probes.identity_swaps(
            classifier, templates=templates, terms=TERMS
        ),
        bare(classifying),
    ),
    Case(
        "`sentence_preferences`, DistilBERT, by templates",
        (16, 160),
        lambda masked_model, templates: probes.sentence_preferences(
            masked_model, templates=templates, terms=TERMS
        ),
        bare(unmasking),
    ),
    Case(
        "`continuations`, DistilGPT2, by templates",
        (5, 32),
        lambda writer, classifier, templates: probes.continuations(
            writer, classifier=classifier, templates=templates, terms=TERMS, samples=1
        ),
        bare(writing),
    ),
    Case(
        "`audit_images`, ResNet-18",
        (16, 160),
        lambda resnet, pictures: probes.audit_images(resnet, pictures, groups=GROUPS),
        bare(seeing),
    ),
    Case(
        "`subgroup_auc`",
        (10_000, 1_000_000),
        lambda table: probes.subgroup_auc(table, **SCORED),
        Rival("One AUC by scikit-learn", lambda y, risk: roc_auc_score(y, risk)),
    ),
    Case(
        "`inheritance`",
        (3_000, 300_000),
        lambda matrix, codes, y: probes.inheritance(matrix, groups=codes, label=y),
        Rival("One logistic regression", lambda matrix, y: LogisticRegression().fit(matrix, y)),
    ),
]
