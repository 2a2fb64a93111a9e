"""Adversarial debiasing beside Fairlearn's, and a whole DB-VAE run."""

from copy import deepcopy

import numpy as np
from fairlearn.adversarial import AdversarialFairnessClassifier
from torch import nn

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

    def ours(**options):
        return best(
            lambda: AdversarialClassifier("sex", encoder=encoder, **options).fit(X, y), 2, 9
        )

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

        return best(fit, 2, 9)

    epochs, batch = AdversarialClassifier().epochs, 512
    work = f"Adversarial debiasing of Adult, 64 hidden units, {epochs} epochs"
    same_batch, alone, whole = theirs(epochs=epochs, batch_size=batch), ours(summary=False), ours()
    yield Row(work, alone, f"Fairlearn, with the same batches of {batch}", same_batch, faster=2)
    yield Row("The same, with the summary's twin and probes", whole, "The same", same_batch)
    yield Row("The same", whole, "Fairlearn's default batch of 32", theirs(epochs=epochs), faster=2)


def dbvae():
    images, y, *_ = training_set("Black", 0)
    default, plain = (
        best(lambda name=name: DBVAE(**METHODS[name]).fit(images, y), 1)
        for name in ("default", "plain")
    )
    yield Row("DB-VAE on 8,000 images", default, "A plain detector", plain)


TIMINGS = [adversarial, dbvae]
