"""Adversarial debiasing beside Fairlearn's, and a whole DB-VAE run."""

from copy import deepcopy
from functools import partial

import numpy as np
from fairlearn.adversarial import AdversarialFairnessClassifier
from torch import nn

from benchmarks.clock import patiently
from benchmarks.datasets import adult
from benchmarks.experiments.faces import METHODS, training_set
from benchmarks.harness import Row, best, data_folder
from evenhand.neural import DBVAE, AdversarialClassifier
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample


def adversarial():
    X, y = adult(data_folder(), "data")
    matrix = Features.fit(Sample(X), without=["sex"]).dense(Sample(X), np.float32)
    encoder = nn.Sequential(nn.Linear(matrix.shape[1], 64), nn.ReLU())

    def ours():
        return AdversarialClassifier("sex", encoder=encoder).fit(X, y)

    def theirs(**options):
        def fit():
            AdversarialFairnessClassifier(
                backend="torch",
                predictor_model=nn.Sequential(deepcopy(encoder), nn.Linear(64, 1), nn.Sigmoid()),
                adversary_model=[],
                constraints="equalized_odds",
                shuffle=True,
                random_state=0,
                **options,
            ).fit(matrix, y, sensitive_features=X["sex"].to_numpy())

        return fit

    epochs, batch = AdversarialClassifier().epochs, 512
    row = partial(Row, faster=2, size=len(X))
    work = f"`AdversarialClassifier` of Adult, {epochs} epochs"
    same_batch = best(theirs(epochs=epochs, batch_size=batch), 3, 12)
    yield row(work, best(ours, 3, 9), f"Fairlearn, with the same batches of {batch}", same_batch)
    work, whole = (
        "The same, with the summary's twin and probes",
        best(lambda: ours().summary_, 2, 9),
    )
    yield row(work, whole, "Fairlearn's default batch of 32", patiently(theirs(epochs=epochs)))
    yield row(work, whole, f"Fairlearn, with batches of {batch}", same_batch, faster=None)


def dbvae():
    images, y, *_ = training_set("Black", 0)
    default, plain = (
        best(lambda name=name: DBVAE(**METHODS[name]).fit(images, y), 1)
        for name in ("default", "plain")
    )
    yield Row("`DBVAE` of faces", default, "A plain detector", plain, size=len(images))


TIMINGS = [adversarial, dbvae]
