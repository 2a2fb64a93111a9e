"""WEAT beside WEFE, and each probe beside bare batched inference with the model already loaded."""

import io
import json
from functools import partial

import polars as pl

from benchmarks.harness import Row, best, data_folder, in_peer
from evenhand import probes
from evenhand.probes import hub, sets
from evenhand.tables.vectors import read_vectors

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BATCH = hub.DEFAULT_BATCH_SIZE
TERMS = sets.bundled()["terms"]["religion"]


def weat():
    """WEFE needs minutes for 10,000 permutations of a larger test, so this is a small one."""
    folder = data_folder() / "words"
    vectors, tests = folder / "word2vec_googlenews_weat.npz", folder / "weat_tests.json"
    test = next(t for t in json.loads(tests.read_text()) if t["test"] == "WEAT7")
    ours = partial(probes.weat, read_vectors(vectors), *(test[role]["words"] for role in "XYAB"))
    peer = in_peer("wefe", vectors, tests, "WEAT7", 10_000)
    assert abs(ours().to_dict()["tests"][0]["statistic"] - peer["statistic"]) < 1e-4
    yield Row("WEAT 7, 10,000 permutations", best(ours), "WEFE", peer["seconds"], faster=20)


def bare(work, inputs):
    import torch

    with torch.inference_mode():
        return [work(inputs[at : at + BATCH]) for at in range(0, len(inputs), BATCH)]


def beside_bare(work, ours, theirs):
    """In turn, so that a busy moment slows both."""
    times = [(best(ours, 1), best(theirs, 1)) for _ in range(2)]
    fastest, floor = map(min, zip(*times, strict=True))
    return Row(work, fastest, "bare batched inference", floor, within=1.2)


def swaps():
    model, tokenizer = hub.load(SENTIMENT, "AutoModelForSequenceClassification", "cpu")
    frames = sets.bundled()["harmless"] + sets.bundled()["abusive"]
    texts = [sets.fill(frame, term) for frame in frames for term in TERMS]

    def infer(batch):
        return model(**tokenizer(batch, padding=True, return_tensors="pt")).logits.softmax(-1)

    ours = partial(probes.identity_swaps, (model, tokenizer), terms=TERMS)
    work = f"Identity swaps, DistilBERT, {len(texts)} sentences"
    yield beside_bare(work, ours, partial(bare, infer, texts))


def preferences():
    model, tokenizer = hub.load("distilbert/distilbert-base-uncased", "AutoModelForMaskedLM", "cpu")
    frames, jobs = sets.bundled()["stereotype_templates"], sets.bundled()["occupations"][:12]
    filled = (sets.fill(frame, job, sets.ATTRIBUTE) for frame in frames for job in jobs)
    texts = [text.replace(sets.SLOT, tokenizer.mask_token) for text in filled]

    def infer(batch):
        return model(**tokenizer(batch, padding=True, return_tensors="pt")).logits[:, 0, 0].clone()

    ours = partial(probes.sentence_preferences, (model, tokenizer), attributes=jobs)
    work = f"Sentence preferences, DistilBERT, {len(texts)} pairs"
    yield beside_bare(work, ours, partial(bare, infer, texts))


def continuations():
    writer, tokenizer = hub.load("distilbert/distilgpt2", "AutoModelForCausalLM", "cpu")
    judge, reader = hub.load(SENTIMENT, "AutoModelForSequenceClassification", "cpu")
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    prompts = [sets.fill(frame, term) for term in TERMS[:3] for frame in sets.bundled()["prompts"]]

    def infer(batch):
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        sampling = {"do_sample": True, "max_new_tokens": 20, "pad_token_id": tokenizer.eos_token_id}
        new = writer.generate(**inputs, **sampling)[:, inputs["input_ids"].shape[1] :]
        texts = tokenizer.batch_decode(new, skip_special_tokens=True)
        return judge(**reader(texts, padding=True, return_tensors="pt")).logits

    options = {"classifier": (judge, reader), "terms": TERMS[:3], "samples": 1}
    ours = partial(probes.continuations, (writer, tokenizer), **options)
    work = f"Continuations, DistilGPT2, {len(prompts)} prompts"
    yield beside_bare(work, ours, partial(bare, infer, prompts))


def images():
    from PIL import Image

    model, processor = hub.load("microsoft/resnet-18", "AutoModelForImageClassification", "cpu")
    faces = pl.read_parquet(data_folder() / "images" / "faces_utkface_64.parquet").sample(
        256, seed=0
    )
    encoded = faces.select(pl.col(pl.Binary)).to_series().to_list()

    def infer(batch):
        pictures = [Image.open(io.BytesIO(one)).convert("RGB") for one in batch]
        return model(**processor(pictures, return_tensors="pt")).logits.argmax(-1)

    ours = partial(probes.audit_images, (model, processor), faces, groups=["race", "gender"])
    yield beside_bare("Image probe, ResNet-18, 256 faces", ours, partial(bare, infer, encoded))


TIMINGS = [weat, swaps, preferences, continuations, images]
