"""Wang et al.'s colour-skewed CIFAR-10: five classes are 95% colour in training, five 95% grey.

Every test image is shown in both forms, so any lean in the predictions is the model's own.
"""

from functools import cache

import numpy as np

from benchmarks import seeds
from benchmarks.harness import data_folder
from evenhand import neural
from evenhand.tables.images import read_images

MOSTLY_COLOUR = ["automobile", "cat", "dog", "horse", "truck"]
METHODS = ["baseline", "oversampling", "reversal", "projection", "independent"]


@cache
def load(split):
    images = read_images(data_folder() / "images" / "cifar10_subset_32.parquet")
    images = images.subset(images.column("split") == split)
    return images.take(range(len(images))), images.column("class_name").to_numpy()


def grey(pixels):
    return np.rint(pixels @ [0.299, 0.587, 0.114]).astype(np.uint8)[..., None].repeat(3, axis=3)


def skewed(pixels, y, random):
    colour = np.isin(y, MOSTLY_COLOUR) ^ (random.random(len(y)) < 0.05)
    mixed = np.where(colour[:, None, None, None], pixels, grey(pixels))
    return read_images(mixed).with_columns(colour=colour, same=np.zeros(len(y), int))


def fit(method, images, y, **options):
    options |= {"summary": False, "augment": False, "batch_size": 128, "learning_rate": 0.002}
    if method in ("reversal", "projection"):
        # Wang et al. hide the domain outright, whatever the class, at a fixed weight.
        options |= {"criterion": "demographic_parity", "strength": 1, "tolerance": 1}
        return neural.AdversarialClassifier("colour", method=method, **options).fit(images, y)
    if method == "oversampling":
        # Each rare image is repeated until its form is as common as the other. The steps are
        # kept the same by training for proportionally fewer epochs.
        rare = np.isin(y, MOSTLY_COLOUR) != images.column("colour").to_numpy()
        rows = np.repeat(np.arange(len(y)), np.where(rare, round((~rare).sum() / rare.sum()), 1))
        options["epochs"] = max(1, round(options["epochs"] * len(y) / len(rows)))
        images, y = images.subset(rows), y[rows]
    # With one domain there is one head, which is an ordinary network.
    domain = "colour" if method == "independent" else "same"
    return neural.DomainIndependentClassifier(domain, **options).fit(images, y)


def trial(method, seed, epochs=6):
    (pixels, y), (new, truth), random = load("train"), load("test"), np.random.default_rng(seed)
    options = {"epochs": epochs, "validation_fraction": 0, "random_state": seed}
    model = fit(method, skewed(pixels, y, random), y, **options)
    predicted = model.predict(np.concatenate([new, grey(new)]))
    return {
        "Accuracy": np.mean(predicted == np.tile(truth, 2)),
        "Bias amplification": neural.bias_amplification(predicted, np.repeat([1, 0], len(new))),
    }


if __name__ == "__main__":
    given = seeds.options(__doc__, methods=METHODS)
    seeds.table(trial, [(method,) for method in given.methods], given.seeds, given.jobs)
