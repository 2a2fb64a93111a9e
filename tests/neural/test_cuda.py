"""The PyTorch code on a CUDA card, with the CPU as its oracle. Without a card these are skipped."""

import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn

import evenhand as eh
from evenhand import neural
from evenhand.probes import likelihood, text_models
from evenhand.probes.hub import Running
from evenhand.probes.image_models import classify
from evenhand.tables.images import read_images

CARD = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")

TEXTS = ["she is a nurse", "he is a nurse", "a nurse is she is he"]
CLASSIFIERS = {
    "projection": neural.AdversarialClassifier,
    "reversal": partial(neural.AdversarialClassifier, method="reversal"),
    "independent": neural.DomainIndependentClassifier,
}


def examples(form):
    """Synthetic rows or images, whose class is easy to learn."""
    random = np.random.default_rng(0)
    y, group = random.integers(2, size=600), random.choice(["a", "b"], 600)
    if form == "table":
        return pl.DataFrame({"group": group, "skill": random.normal(5 * y)}), y
    pixels = random.integers(100, size=(600, 32, 32, 3), dtype=np.uint8)
    pixels[y == 1, 8:24, 8:24] += 150
    return read_images(pixels).with_columns(group=group), y


def untrained(name, **options):
    if name == "dbvae":
        return neural.DBVAE(epochs=3, batch_size=32, **options)
    return CLASSIFIERS[name]("group", epochs=6, **options)


MODELS = [(name, form) for name in CLASSIFIERS for form in ("table", "images")]
MODELS += [("dbvae", "images")]


@pytest.mark.parametrize(("name", "form"), MODELS)
def test_training_is_repeatable_and_leaves_the_cards_random_state_alone(name, form):
    (X, y), before = examples(form), torch.cuda.get_rng_state()
    first, again = (untrained(name, device=CARD).fit(X, y) for _ in range(2))
    assert first.score(X, y) > 0.95
    assert np.array_equal(first.predict_proba(X), again.predict_proba(X))
    assert torch.equal(before, torch.cuda.get_rng_state())


@pytest.mark.parametrize(("name", "form"), MODELS)
def test_a_model_from_a_card_gives_the_same_answers_on_a_machine_without_one(name, form, tmp_path):
    X, y = examples(form)
    model = untrained(name, device=CARD).fit(X, y)
    expected = model.encode(X)
    given = X if form == "table" else X.take(range(len(X)))
    (tmp_path / "sent").write_bytes(pickle.dumps((model.set_params(device="auto"), given)))
    script = (
        "import pickle, numpy; model, X = pickle.load(open('sent', 'rb')); "
        "numpy.save('got', model.encode(X))"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=hidden, check=True)
    # By default a card's convolutions round their inputs to about three digits.
    assert np.abs(np.load(tmp_path / "got.npy") - expected).max() < 5e-3 * np.abs(expected).max()


def projected(model, x, group, y):
    adversary = neural.Adversary(1, 3, "equalized_odds").to(x.device)
    for parameter in adversary.parameters():
        nn.init.constant_(parameter, 0.1)
    adversary.layers[-1].weight.data[0] = 1
    leak = adversary(model(x), group, y)
    neural.projected_backward(model(x).mean(), leak, model.parameters(), adversary.parameters())
    return adversary(neural.reverse_gradient(model(x)), group, y)


PARTS = {
    "rates": lambda model, x, *rest: neural.rate_penalty(model(x), *rest, "equalized_odds"),
    "hsic": lambda model, x, *rest: neural.hsic(model(x), *rest, "equalized_odds"),
    "mixup": lambda *given: neural.fair_mixup(*given, generator=torch.Generator().manual_seed(0)),
    "adversary": projected,
}


def step(part, device, half=None):
    """A part's loss, and then the gradient that it gives a model."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 1), nn.Sigmoid()).to(device)
    group, y = torch.arange(2000) % 3, torch.randint(2, (2000,))
    batch = (t.to(device) for t in (torch.randn(2000, 4) + group[:, None], group, y))
    with torch.autocast(device, half, enabled=half is not None):
        loss = PARTS[part](model, *batch)
    loss.backward()
    return np.array([loss.item(), *model[0].weight.grad[0].tolist()])


@pytest.mark.parametrize("half", [None, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("part", PARTS)
def test_parts_give_the_cpus_loss_and_gradient_in_mixed_precision_too(part, half):
    expected = step(part, "cpu")
    allowed = (0.03 if half else 1e-3) * np.abs(expected).max()
    assert step(part, CARD, half) == pytest.approx(expected, abs=allowed)


def test_tensors_on_a_card_are_read_like_arrays():
    images, y = examples("images")
    columns = {"groups": np.arange(600) % 2, "label": y, "score": np.linspace(0, 1, 600)}
    moved = {name: torch.tensor(values, device=CARD) for name, values in columns.items()}
    found, expected = (eh.audit(**given, threshold=0.5).to_dict() for given in (moved, columns))
    assert found["groups"] == expected["groups"]
    pixels = torch.tensor(images.take(range(600)), device=CARD)
    assert untrained("dbvae").fit(pixels, moved["label"]).score(pixels, moved["label"]) > 0.95
    rows = torch.column_stack([moved["groups"], moved["label"] + moved["score"] / 2])
    model = neural.AdversarialClassifier(0, epochs=6, summary=False).fit(rows, moved["label"])
    assert model.score(rows, y) > 0.95


def tiny(kind, folder):
    """A language model with random weights, saved with its tokenizer."""
    words = ["[PAD]", "[MASK]", "[END]", "she", "he", "is", "a", "nurse"]
    splitter = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}))
    splitter.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, pad_token="[PAD]", mask_token="[MASK]", eos_token="[END]"
    ).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = kind.config_class(
        vocab_size=8, bos_token_id=2, eos_token_id=2, initializer_range=0.5, **sizes
    )
    kind(config).save_pretrained(folder)
    return folder


ASKED = {
    "BertForMaskedLM": lambda m, running: likelihood.log_likelihoods(m, [TEXTS[:2]], running),
    "GPT2LMHeadModel": lambda m, running: likelihood.log_likelihoods(m, [TEXTS], running),
    "BertModel": lambda m, running: text_models.encode(m, TEXTS, running),
    "BertForSequenceClassification": lambda m, running: text_models.classifier(
        m, "LABEL_1", running
    ).scores(TEXTS),
}


@pytest.mark.parametrize("kind", ASKED)
def test_language_models_score_as_on_the_cpu(kind, tmp_path):
    folder = tiny(getattr(transformers, kind), tmp_path)
    found, expected = (ASKED[kind](folder, Running(device=device)) for device in (CARD, "cpu"))
    assert found == pytest.approx(expected, abs=1e-4)


def test_sampling_on_a_card_is_repeatable(tmp_path):
    folder, running = tiny(transformers.GPT2LMHeadModel, tmp_path), Running(device=CARD)
    first, again, other = (
        text_models.generate(folder, TEXTS * 5, 6, running, s) for s in (0, 0, 1)
    )
    assert first == again != other


def test_sampling_on_the_cpu_leaves_the_card_alone(tmp_path):
    script = (
        "import sys, torch; from evenhand.probes import hub, text_models; "
        "text_models.generate(sys.argv[1], ['she is'], 2, hub.Running(), 0); "
        "sys.exit(torch.cuda.is_initialized())"
    )
    folder = tiny(transformers.GPT2LMHeadModel, tmp_path)
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 0


def test_an_image_model_sees_what_it_does_on_the_cpu(tmp_path):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(hidden_sizes=[32, 64], depths=[1, 1], num_labels=5)
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(tmp_path)
    images = examples("images")[0].subset(np.arange(8))
    found, expected = (
        classify(tmp_path, images, 2, True, Running(device=d)) for d in (CARD, "cpu")
    )
    assert found.labels == expected.labels
    assert found.features == pytest.approx(expected.features, abs=1e-2)


def test_a_card_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(eh.InputError, match="cuda:99"):
        untrained("dbvae", device="cuda:99").fit(*examples("images"))
    with pytest.raises(eh.InputError, match="cuda:99"):
        text_models.encode(tiny(transformers.BertModel, tmp_path), TEXTS, Running(device="cuda:99"))
