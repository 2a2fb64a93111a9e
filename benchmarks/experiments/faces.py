"""Face detection when one race is 2% of the training faces and the rest are white.

Recall is measured on UTKFace's test split, for each race and gender, at the threshold that passes
one in a thousand of the non-faces that were not trained on.
"""

import warnings
from functools import cache

import numpy as np
import polars as pl

from benchmarks import seeds
from benchmarks.harness import data_folder
from evenhand.mitigate import FairnessWarning
from evenhand.neural import DBVAE, LatentSampler
from evenhand.tables.images import read_images

COMMON, RARE, FALSE_POSITIVE_RATE = 3920, 80, 0.001
METHODS = {
    "plain": {"sampler": None, "reconstruction_weight": 0, "kl_weight": 0},
    "unaugmented": {"sampler": None, "reconstruction_weight": 0, "kl_weight": 0, "augment": False},
    "vae": {"sampler": None},
    "default": {},
    "labels": {"sampler": None},
    "product": {"sampler": LatentSampler("product", alpha=0.1)},
    "maximum": {"sampler": "maximum"},
}


@cache
def load(name):
    images = read_images(data_folder() / "images" / f"{name}_64.parquet", DBVAE().size)
    return images.take(range(len(images))), images.columns


def training_set(rare, seed):
    """Images, labels, which images are of the rare race, and the non-faces that are left."""
    (faces, about), (others, _) = load("faces_utkface"), load("nonfaces_tinyimagenet")
    random = np.random.default_rng(seed)

    def some(race, count):
        pool = np.flatnonzero((about["split"] == "train") & (about["race"] == race))
        return random.choice(pool, count, replace=False)

    chosen = np.concatenate([some(rare, RARE), some("White", COMMON)])
    used, left = np.split(random.permutation(len(others)), [len(chosen)])
    images = np.concatenate([faces[chosen], others[used]])
    return images, np.repeat([1, 0], len(chosen)), np.arange(len(images)) < RARE, others[left]


def trial(rare, method, seed):
    images, y, is_rare, non_faces = training_set(rare, seed)
    weight = np.where(is_rare, COMMON / RARE, 1) if method == "labels" else None
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):
        model = DBVAE(random_state=seed, **METHODS[method]).fit(images, y, weight)

    faces, about = load("faces_utkface")
    threshold = np.quantile(model.decision_function(non_faces), 1 - FALSE_POSITIVE_RATE)
    test = about["split"] == "test"
    found = about.filter(test).with_columns(
        found=model.decision_function(faces[test.to_numpy()]) > threshold
    )
    recalls = found.group_by("race", "gender").agg(pl.col("found").mean())["found"]
    resampling = model.resampling_
    return {
        "Share of batches": resampling.probabilities[is_rare[resampling.rows]].sum(),
        "Effective size": resampling.effective_size,
        "Recall gap": recalls.max() - recalls.min(),
        "Overall recall": found["found"].mean(),
        "Rare race's recall": found.filter(race=rare)["found"].mean(),
    }


if __name__ == "__main__":
    given = seeds.options(__doc__, rare=["Black", "Asian", "Indian"], methods=METHODS)
    cases = [(rare, method) for rare in given.rare for method in given.methods]
    seeds.table(trial, cases, given.seeds, given.jobs)
