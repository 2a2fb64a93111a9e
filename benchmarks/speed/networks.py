"""The neural estimators beside plain networks, and each part's step beside a plain step."""

import numpy as np
import torch
import torch._dynamo  # the first optimiser would import it, on the clock
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from benchmarks.case import Case, Rival
from evenhand import neural

EPOCHS = 3
BATCH, IMAGES, WORDS = (256, 5_120), (32, 640), (2_000, 100_000)


def step(loss):
    """A forward and a backward pass, where `loss` takes a `Batch`."""
    return lambda batch: loss(batch).backward()


def task(batch):
    return binary_cross_entropy_with_logits(batch.logits(), batch.y.float())


def penalised(penalty):
    def loss(batch):
        logits = batch.logits()
        plain = binary_cross_entropy_with_logits(logits, batch.y.float())
        return plain + penalty(logits.sigmoid(), batch.group)

    return step(loss)


def reversed_gradient(reverse):
    return penalised(lambda chance, group: neural.Adversary(1, 5)(reverse(chance[:, None]), group))


def projected(batch):
    logits, adversary = batch.logits(), neural.Adversary(1, 5)
    plain = binary_cross_entropy_with_logits(logits, batch.y.float())
    neural.projected_backward(
        plain,
        adversary(logits[:, None], batch.group),
        batch.model.parameters(),
        adversary.parameters(),
    )


def heads(batch):
    head = neural.DomainIndependentHead(64, 2, 5)
    return cross_entropy(head(batch.model[:2](batch.x), batch.group), batch.y)


def convolutions(images):
    layers = [nn.Conv2d(a, b, 3, 2, 1) for a, b in ((3, 16), (16, 32), (32, 64))]
    nn.Sequential(*layers)(images).sum().backward()


def autoencoder(images, y):
    neural.DebiasingVAE((32, 32)).loss(images, torch.tensor(y).float()).backward()


def plain_network(matrix, y):
    model = nn.Sequential(nn.Linear(matrix.shape[1], 64), nn.ReLU(), nn.Linear(64, 2))
    optimiser = torch.optim.AdamW(model.parameters())
    x, y = torch.tensor(matrix).float(), torch.tensor(y).long()
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(512):
            optimiser.zero_grad()
            cross_entropy(model(x[rows]), y[rows]).backward()
            optimiser.step()


def estimator(kind):
    return lambda X, y: kind("language", epochs=EPOCHS, summary=False).fit(X, y)


PLAIN = Rival("A plain step", step(task))
CONVOLUTIONS = Rival("A step of three convolutions", convolutions)
NETWORK = Rival("A plain network", plain_network)
PRODUCT = Rival(
    "One product of the vectors with themselves", lambda embeddings: embeddings.T @ embeddings
)

TIMINGS = [
    Case(
        "`AdversarialClassifier`, 3 epochs",
        (3_000, 100_000),
        estimator(neural.AdversarialClassifier),
        NETWORK,
    ),
    Case(
        "`DomainIndependentClassifier`, 3 epochs",
        (3_000, 100_000),
        estimator(neural.DomainIndependentClassifier),
        NETWORK,
    ),
    Case(
        "`DBVAE`, 1 epoch",
        (300, 10_000),
        lambda pixels, y: neural.DBVAE(epochs=1).fit(pixels, y),
        Rival(
            "An epoch of three convolutions",
            lambda images: list(map(convolutions, images.split(64))),
        ),
    ),
    Case("`debias_words`, by words", WORDS, lambda vectors: neural.debias_words(vectors), PRODUCT),
    Case(
        "`analogy`, by words",
        WORDS,
        lambda vectors: neural.analogy(vectors, "he", "she", "w1", methods=["hard", "leace"]),
        PRODUCT,
    ),
    Case(
        "`Adversary` behind `GradientReversal`",
        BATCH,
        reversed_gradient(neural.GradientReversal()),
        PLAIN,
    ),
    Case(
        "`reverse_gradient`",
        BATCH,
        penalised(lambda chance, _: neural.reverse_gradient(chance).mean()),
        PLAIN,
    ),
    Case("`projected_backward`", BATCH, projected, PLAIN),
    Case("`rate_penalty`", BATCH, penalised(neural.rate_penalty), PLAIN),
    Case("`hsic`", BATCH, penalised(neural.hsic), PLAIN),
    Case(
        "`fair_mixup`",
        BATCH,
        step(lambda b: task(b) + neural.fair_mixup(b.model, b.x, b.group)),
        PLAIN,
    ),
    Case("`DomainIndependentHead`", BATCH, step(heads), PLAIN),
    Case(
        "`ImageEncoder`",
        IMAGES,
        lambda images: neural.ImageEncoder((32, 32))(images).sum().backward(),
        CONVOLUTIONS,
    ),
    Case("`DebiasingVAE`", IMAGES, autoencoder, CONVOLUTIONS),
    Case("`LatentSampler`", WORDS, lambda embeddings: neural.LatentSampler()(embeddings), PRODUCT),
    Case(
        "`bias_amplification`",
        (10_000, 1_000_000),
        lambda y, codes: neural.bias_amplification(y, codes),
        Rival("Counting the cells", lambda y, codes: np.bincount(2 * codes + y)),
    ),
]
