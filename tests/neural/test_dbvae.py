import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from sklearn.metrics import get_scorer
from torch.distributions import Normal, kl_divergence

from evenhand import InputError
from evenhand.mitigate import FairnessWarning
from evenhand.neural import DBVAE, DebiasingVAE, LatentSampler, vae
from evenhand.tables.images import read_images

SMALL = {"size": 16, "latents": 8, "channels": 4, "epochs": 4, "batch_size": 32}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "dbvae-1.safetensors"


def discs(count, seed, rare=0.02):
    """Synthetic positives hold a disc, light but for the first few. Negatives are only noise."""
    random = np.random.default_rng(seed)
    pixels = random.normal(random.normal(110, 15, (2 * count, 1, 1, 3)), 20, (2 * count, 16, 16, 3))
    dark = np.arange(2 * count) < rare * count
    disc = np.hypot(*np.mgrid[-7.5:8, -7.5:8]) < 5
    pixels[:count, disc] += np.where(dark[:count], -20, 80)[:, None, None]
    return pixels.clip(0, 255).astype(np.uint8), np.repeat([1, 0], count), dark


@pytest.fixture(scope="module")
def fitted():
    return DBVAE(**SMALL).fit(*discs(600, 0)[:2])


def test_a_rare_kind_is_found_without_labels_and_then_detected(fitted):
    images, y, dark = discs(600, 0)
    before, after = fitted.resampling_.shares(dark)["true"]
    assert before == pytest.approx(0.02)
    assert after > 3 * before

    def dark_recall(model):
        new, truth, rare = discs(500, 1, rare=0.5)
        scores = model.decision_function(new)
        return np.mean(scores[rare] > np.quantile(scores[truth == 0], 0.99))

    plain = DBVAE(None, reconstruction_weight=0, kl_weight=0, **SMALL).fit(images, y)
    assert 1 - dark_recall(fitted) < (1 - dark_recall(plain)) / 2


def test_on_real_faces_a_group_of_two_percent_triples_its_share(data):
    faces = read_images(data / "images" / "faces_utkface_64.parquet", 16)
    others = read_images(data / "images" / "nonfaces_tinyimagenet_64.parquet", 16)
    black, white = (np.flatnonzero(faces.column("race") == race) for race in ("Black", "White"))
    images = np.concatenate(
        [faces.take([*black[:40], *white[:1960]]), others.take(range(0, 16000, 16))]
    )
    model = DBVAE(**SMALL | {"epochs": 3, "batch_size": 64}).fit(images, np.arange(3000) < 2000)
    assert model.resampling_.probabilities[:40].sum() > 0.06


def test_the_papers_formula_is_exact():
    # The first column's bins hold 3/4 and 1/4 of the rows, and the second's hold half each.
    found = LatentSampler("product", bins=2, alpha=0.1)([[0, 0], [0.1, 1], [0.2, 0], [1, 1]])
    weights = np.array([1 / 0.85, 1 / 0.85, 1 / 0.85, 1 / 0.35]) / 0.6
    assert found.probabilities == pytest.approx(weights / weights.sum())
    assert found.effective_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_over_many_latents_the_product_collapses_and_tempering_does_not():
    embeddings = np.random.default_rng(0).standard_t(5, size=(2000, 400))
    assert LatentSampler("product")(embeddings).collapsed
    assert not LatentSampler("maximum")(embeddings).collapsed
    tempered = LatentSampler(effective_share=0.2)(torch.tensor(embeddings, requires_grad=True))
    assert tempered.effective_size == pytest.approx(400)
    assert tempered.probabilities.max() < 11.5 / 2000
    assert tempered.probabilities.min() > 0.1 / 2000


@pytest.mark.parametrize("formula", ["tempered", "product", "maximum"])
def test_identical_embeddings_are_drawn_evenly(formula):
    assert LatentSampler(formula)(np.ones((5, 3))).probabilities == pytest.approx([0.2] * 5)


def test_difficulty_raises_a_rows_chance_and_draws_follow_the_chances():
    embeddings = np.random.default_rng(0).normal(size=(200, 3))
    found = LatentSampler(effective_share=0.5)(embeddings, difficulty=np.arange(200))
    assert found.probabilities[100:].sum() > 0.7
    drawn = np.bincount(found.draw(5000), minlength=200)
    assert np.abs(drawn - 5000 * found.probabilities).max() <= 1


def test_a_collapse_in_training_is_a_warning():
    sampler = LatentSampler("product", alpha=0)
    with pytest.warns(FairnessWarning, match="collapsed to an effective sample of"):
        DBVAE(sampler, **SMALL | {"latents": 64, "epochs": 2}).fit(*discs(300, 0)[:2])


def test_negatives_train_the_detector_but_not_the_decoder():
    network, images = DebiasingVAE((16, 16), latents=2, channels=2), torch.ones(4, 3, 16, 16)
    network.loss(images, torch.zeros(4)).backward()
    assert network.head.bias.grad.ne(0).tolist() == [True, False, False, False, False]
    assert all(weight.grad is None for weight in network.decoder.parameters())


def test_the_kl_term_is_pytorchs():
    mean, log_variance = torch.tensor([[0.5, -2.0]]), torch.tensor([[1.0, -3.0]])
    expected = kl_divergence(Normal(mean, log_variance.exp().sqrt()), Normal(0, 1)).sum()
    assert vae.kl_divergence(mean, log_variance).item() == pytest.approx(expected.item())


def test_known_weights_set_the_share_of_batches():
    images, y, dark = discs(100, 0)
    model = DBVAE(None, **SMALL | {"epochs": 1}).fit(images, y, np.where(dark, 49, 1))
    assert model.resampling_.shares(dark)["true"] == pytest.approx((0.02, 0.5))


def test_a_folder_trains_as_its_array_does_and_leaves_random_state_alone(tmp_path):
    images, y, _ = discs(40, 0)
    names = np.where(y == 1, "disc", "noise")
    for number, (pixels, name) in enumerate(zip(images, names, strict=True)):
        (tmp_path / name).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name / f"{number:03}.png")
    state = torch.get_rng_state()
    from_folder = DBVAE(positive="disc", **SMALL).fit(tmp_path, "folder")
    from_array = DBVAE(**SMALL).fit(images, y)
    assert np.array_equal(from_folder.score_samples(tmp_path), from_array.decision_function(images))
    auc = get_scorer("roc_auc")
    assert auc(from_folder, images, names) == pytest.approx(auc(from_array, images, y))
    assert from_folder.score(tmp_path, "folder") == from_array.score(images, y)
    assert np.array_equal(from_folder.predict(images) == "disc", from_array.predict(images))
    assert from_folder.classes_.tolist() == ["disc", "noise"]
    assert from_folder.resampling_.table()["file"][3].endswith("003.png")
    assert torch.equal(torch.get_rng_state(), state)


def test_the_pictures_show_the_rare_kind_at_one_end(fitted, tmp_path, open_page):
    resampling = fitted.resampling_

    def dark_discs(name):
        resampling.save_chart(tmp_path / "sheet.png", name)
        sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
        cells = sheet.reshape(4, 66, 6, 66, 3)[:, 24:40, :, 24:40]
        return (cells.mean(axis=(1, 3, 4)) < 130).sum()

    # Of the 600 discs, 12 are dark.
    assert dark_discs("most_sampled") >= 6
    assert dark_discs("least_sampled") == 0
    assert resampling.to_dict()["effective_size_by_epoch"][:2] == pytest.approx([600, 200])
    page = open_page(resampling)
    assert page.locator("img").count() == 4
    assert "Sampling probabilities" in page.inner_text("body")


def test_a_saved_model_predicts_as_before(fitted, tmp_path):
    images = discs(10, 3)[0]
    fitted.save(tmp_path / "model.safetensors")
    loaded = DBVAE.load(tmp_path / "model.safetensors")
    assert loaded.predict_proba(images) == pytest.approx(fitted.predict_proba(images), abs=1e-5)
    assert loaded.encode(images[:1]) == pytest.approx(fitted.encode(images)[:1], abs=1e-4)


def test_the_first_format_still_loads():
    images, y, _ = discs(20, 5, rare=0)
    assert DBVAE.load(FIXTURE).score(images, y) == 1


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "not an Evenhand DBVAE file"),
        ({"format": "2"}, "Upgrade Evenhand"),
        ({"settings": "[]"}, "is damaged"),
        (
            {
                "settings": json.dumps(
                    {
                        "options": {"sampler": None, "size": [4096, 4096], "channels": 9999},
                        "labels": [0, 1],
                    }
                )
            },
            "is damaged",
        ),
    ],
)
def test_another_file_is_refused(metadata, message, tmp_path):
    metadata = metadata and {"kind": "DBVAE", "format": "1"} | metadata
    save_file({"w": torch.zeros(1)}, tmp_path / "other", metadata)
    with pytest.raises(InputError, match=message):
        DBVAE.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"size": 20}, [0, 1] * 4, "multiple of 16"),
        ({"sampler": "produce"}, [0, 1] * 4, 'Did you mean "product"'),
        ({}, [1] * 8, "only one class"),
        ({}, ["face", "other"] * 4, "Add positive='face' or positive='other'"),
        ({}, [0, 1], "2 values for 8 images"),
    ],
)
def test_bad_input_is_named(options, y, message):
    with pytest.raises(InputError, match=message):
        DBVAE(**options).fit(discs(4, 0)[0], y)


def test_each_draw_is_fresh_and_the_sequence_repeats():
    embeddings = np.random.default_rng(0).normal(size=(3000, 4))
    first, second = (LatentSampler()(embeddings) for _ in range(2))
    draws = [first.draw(64) for _ in range(50)]
    assert len(np.unique(draws)) > 500
    assert np.array_equal(draws, [second.draw(64) for _ in range(50)])
    with pytest.raises(InputError, match="3,000 rows but 4,000 groups"):
        first.shares(["a"] * 4000)
