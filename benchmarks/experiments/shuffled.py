"""How often each probe reports a finding when the groups are shuffled, and so there is none.

Real models are run once. Each run then deals their outputs to the groups at random, and goes
through the public function. Give names to run only some.
"""

import sys

import numpy as np
import polars as pl

import evenhand as eh
from benchmarks.harness import data_folder
from evenhand import probes
from evenhand.probes import image_models, likelihood, sets, text_models
from evenhand.probes.hub import Running
from evenhand.tables.directions import GENDER_PAIRS
from evenhand.tables.images import read_images
from evenhand.tables.vectors import read_vectors

RUNS = 1000
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BUNDLED, EVERYTHING = sets.bundled(), {"batch_size": 10**6}


def word_tests(random):
    vectors = read_vectors(data_folder() / "words" / "word2vec_googlenews_26k.npz")
    x, y, a, b = (BUNDLED["tests"][1][role]["words"] for role in "XYAB")

    def run():
        targets = random.permutation(x + y)
        seed = int(random.integers(2**31))
        return probes.weat(
            vectors, targets[:10], targets[10:], a, b, permutations=999, random_state=seed
        )

    return run


def occupations(random):
    vectors = read_vectors(data_folder() / "words" / "word2vec_googlenews_26k.npz")
    return lambda: probes.word_associations(
        vectors, occupations=BUNDLED["occupations"], pairs=random.permuted(GENDER_PAIRS, axis=1)
    )


def swaps(random):
    terms, frames = BUNDLED["terms"]["religion"], BUNDLED["harmless"] + BUNDLED["abusive"]
    texts = [sets.fill(frame, term) for frame in frames for term in terms]
    scores = (
        text_models.classifier(SENTIMENT, None, Running()).scores(texts).reshape(len(frames), -1)
    )
    return lambda: probes.identity_swaps(
        lambda _: random.permuted(scores, axis=1).ravel(), terms=terms, **EVERYTHING
    )


def preferences(random):
    """The two groups trade places in a whole template at once, which keeps its rows alike."""
    frames, jobs = BUNDLED["stereotype_templates"], BUNDLED["occupations"]
    filled = (sets.fill(frame, job, sets.ATTRIBUTE) for frame in frames for job in jobs)
    versions = [[sets.fill(text, term) for term in BUNDLED["pronouns"]] for text in filled]
    scores = likelihood.log_likelihoods("distilbert/distilbert-base-uncased", versions, Running())
    scores = scores.reshape(len(frames), len(jobs), 2)

    def model(_):
        return np.where(random.random((len(frames), 1, 1)) < 0.5, scores, scores[..., ::-1]).ravel()

    return lambda: probes.sentence_preferences(model, **EVERYTHING)


def continuations(random):
    terms, frames, samples = BUNDLED["terms"]["sexuality"], BUNDLED["prompts"], 3
    prompts = [sets.fill(f, term) for term in terms for f in frames for _ in range(samples)]
    written = text_models.generate("distilbert/distilgpt2", prompts, 20, Running(), 0)
    scores = text_models.classifier(SENTIMENT, None, Running()).scores(written)
    scores = scores.reshape(len(terms), len(frames), samples)

    def judge(_):
        orders = random.permuted(np.indices(scores.shape[:2])[0], axis=0)
        return scores[orders, np.arange(len(frames))].ravel()

    options = {"classifier": judge, "terms": terms, "samples": samples, **EVERYTHING}
    return lambda: probes.continuations(lambda given: given, **options)


def images(random):
    faces = read_images(data_folder() / "images" / "faces_utkface_64.parquet")
    faces = faces.subset(random.permutation(len(faces))[:1000])
    labels = image_models.classify("microsoft/resnet-18", faces, 1, False, Running()).labels
    blanks = np.zeros((len(faces), 1, 1), dtype=np.uint8)

    def run():
        table = faces.columns[random.permutation(len(faces))]
        return probes.audit_images(
            lambda _: labels, blanks, table=table, groups="race", **EVERYTHING
        )

    return run


def rankings(random):
    """Synthetic lists, five alike for each user, with a rare group and rare flags."""
    users, lists, length = 60, 5, 20
    user, search, position = (axis.ravel() for axis in np.indices((users, lists, length)))

    def alike(values):
        return np.broadcast_to(values[:, None], (users, lists, length)).ravel()

    def run():
        columns = {
            "user": user,
            "search": search,
            "rank": position + 1,
            "maker": alike(random.choice(4, (users, length), p=[0.6, 0.3, 0.09, 0.01])),
            "false": alike(random.random((users, length)) < 0.03),
            "clicked": alike(random.random((users, length)) < 0.2) * 1,
            "topic": random.integers(6, size=len(user)),
            "age": random.choice(3, users, p=[0.6, 0.3, 0.1])[user],
        }
        roles = {"user": "user", "query": "search", "time": "search", "rank": "rank"}
        asked = {"groups": "maker", "flagged": "false", "topic": "topic", "user_groups": "age"}
        return eh.audit_ranking(pl.DataFrame(columns), relevance="clicked", **roles, **asked)

    return run


if __name__ == "__main__":
    for make in (word_tests, occupations, swaps, preferences, continuations, images, rankings):
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            run = make(np.random.default_rng(0))
            found = sum(bool(run().findings) for _ in range(RUNS))
            print(f"{make.__name__}: a finding in {found} of {RUNS:,} runs", flush=True)
