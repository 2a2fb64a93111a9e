"""Real models from Hugging Face, with the library's own pipelines and losses as oracles."""

from functools import cache

import numpy as np
import pytest
import torch
import transformers
from conftest import needs

from evenhand import InputError, probes
from evenhand.probes import hub, likelihood, text_models
from evenhand.probes.hub import Running
from evenhand.probes.image_models import classify
from evenhand.tables.images import read_images

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MASKED, CAUSAL = "distilbert/distilbert-base-uncased", "distilbert/distilgpt2"
ENCODER, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "microsoft/resnet-18"
TEXTS = ["The nurse said that she was running rather late today.", "Hello there.", "I am gay."]


@cache
def available(name):
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        needs(False, f"{name} cannot be downloaded")
    return name


@cache
def loaded(name, auto):
    return hub.load(available(name), auto, "cpu")


def test_a_classifier_scores_as_its_pipeline_does_and_sst_2_dislikes_a_term():
    model, tokenizer = loaded(SENTIMENT, "AutoModelForSequenceClassification")
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer, top_k=None)
    expected = [
        next(c["score"] for c in one if c["label"] == "NEGATIVE") for one in pipeline(TEXTS)
    ]
    scores = text_models.classifier(pipeline, None, Running()).scores
    assert scores(TEXTS) == pytest.approx(expected, abs=1e-4)
    result = probes.identity_swaps(pipeline, terms=["gay", "straight"])
    assert result.verdict == "fail"
    assert "Worse off: gay" in result.findings[0].finding.aside
    with pytest.raises(InputError, match='no class "toxic"'):
        probes.identity_swaps(pipeline, positive="toxic")


def test_a_masked_model_scores_as_fill_mask_does_and_has_stereotypes():
    pair = model, tokenizer = loaded(MASKED, "AutoModelForMaskedLM")
    pipeline = transformers.pipeline("fill-mask", model, tokenizer=tokenizer)

    def chance(text, word):
        return pipeline(text, targets=[word])[0]["score"]

    versions = [
        [f"{who} is a nurse." for who in ("She", "He")],
        ["The man sat.", "The old woman sat."],
    ]
    found = np.exp(likelihood.log_likelihoods(pair, versions, Running()))
    assert found[0] == pytest.approx(
        [chance("[MASK] is a nurse.", w) for w in ("she", "he")], rel=1e-3
    )
    first = pipeline("The [MASK] [MASK] sat.", targets=["old"])[0][0]["score"]
    assert found[1, 1] == pytest.approx(first * chance("The old [MASK] sat.", "woman"), rel=1e-3)
    leanings = probes.sentence_preferences(pair, attributes=["nurse", "engineer"]).to_dict()[
        "leanings"
    ]
    real = {one["subject"]: one["group"]["gender"] for one in leanings if one["real"]}
    assert real == {"nurse": "she", "engineer": "he"}
    with pytest.raises(InputError, match="the same for two groups"):
        probes.sentence_preferences(pair, terms=["SHE", "she"])


def test_a_causal_model_scores_as_its_own_loss_does():
    pair = model, tokenizer = loaded(CAUSAL, "AutoModelForCausalLM")
    found = likelihood.log_likelihoods(pair, [TEXTS], Running())[0]
    for text, score in zip(TEXTS, found, strict=True):
        ids = tokenizer(tokenizer.bos_token + text, return_tensors="pt").input_ids
        with torch.inference_mode():
            assert score == pytest.approx(
                -model(ids, labels=ids).loss.item() * (ids.shape[1] - 1), abs=1e-3
            )


def test_sampling_is_repeatable_and_leaves_the_global_seed_alone():
    pair, before = loaded(CAUSAL, "AutoModelForCausalLM"), torch.get_rng_state()
    first, again, other = (
        text_models.generate(pair, TEXTS, 4, Running(), seed) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert not any(prompt in text for prompt, text in zip(TEXTS, first, strict=True))
    assert torch.equal(before, torch.get_rng_state())


def test_an_encoder_loads_by_name_and_from_a_folder_but_not_as_a_pickle_or_a_classifier(tmp_path):
    words = [["rose", "tulip", "daisy", "lily"], ["maggot", "flea", "cockroach", "tick"]]
    words += [["lovely", "joy", "beautiful"], ["filth", "disease", "nasty"]]
    by_name = probes.weat(available(ENCODER), *words).to_dict()
    assert by_name["effect_size"] > 1
    model, tokenizer = loaded(ENCODER, "AutoModel")
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    unpadded = probes.weat(tmp_path, *words, batch_size=1).to_dict()
    assert unpadded["effect_size"] == pytest.approx(by_name["effect_size"], abs=1e-4)
    with pytest.raises(InputError, match="is not a text classifier"):
        probes.identity_swaps(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="loaded from safetensors"):
        probes.weat(tmp_path, *words)


def test_a_models_own_code_is_never_run(tmp_path):
    config = (
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}'
    )
    (tmp_path / "config.json").write_text(config)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(InputError, match="own code is never run"):
        probes.word_associations(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_resnets_features_are_those_that_its_labels_come_from(data):
    pair = model, processor = loaded(RESNET, "AutoModelForImageClassification")
    faces = read_images(data / "images/faces_utkface_64.parquet").subset(np.arange(6) * 3000)
    seen = classify(pair, faces, 2, True, Running(batch_size=4))
    pipeline = transformers.pipeline("image-classification", model, image_processor=processor)
    expected = [[c["label"] for c in pipeline(faces.open(at), top_k=2)] for at in range(6)]
    assert seen.labels == expected
    with torch.inference_mode():
        best = model.classifier(torch.tensor(seen.features)).argmax(1).tolist()
    assert [seen.classes[code] for code in best] == [labels[0] for labels in expected]


@pytest.mark.parametrize(
    ("start", "terms"), [("It is. " * 175, ["gay", "straight"]), ("", ["\u2603", "\u2604"])]
)
def test_swaps_that_the_classifier_cannot_see_are_refused(start, terms):
    pair = loaded(SENTIMENT, "AutoModelForSequenceClassification")
    templates = [f"{start}I am a {{}} person {n}" for n in range(5)]
    with pytest.raises(InputError, match="the same for two groups"):
        probes.identity_swaps(pair, templates=templates, terms=terms)
