"""How gendered the answers to he : she :: occupation : ? are, and what debiasing costs."""

import json
from functools import cache

import numpy as np

from benchmarks import seeds
from benchmarks.harness import data_folder
from evenhand.neural import debias_words
from evenhand.tables.directions import pair_direction
from evenhand.tables.vectors import read_vectors

METHODS = ["none", "adversarial", "adversarial-google", "hard", "leace"]


@cache
def load(folder):
    """The vectors, the occupations, and Google's analogies: the gendered ones, and the rest."""
    vectors = read_vectors(folder / "words" / "word2vec_googlenews_26k.npz").unit()
    lists = json.loads((folder / "words" / "bolukbasi_word_lists.json").read_text())["gender"]
    occupations = [word for word, *_ in lists["professions"] if word in vectors]
    family, others = [], []
    for section in (folder / "words" / "questions-words.txt").read_text().split(": ")[1:]:
        title, *lines = section.splitlines()
        known = [line.split() for line in lines if not vectors.missing(line.split())]
        (family if title == "family" else others).extend(known)
    return vectors, occupations, family, others


def measured(solver, folder, every=1):
    vectors, occupations, family, others = load(folder)
    to_she, to_he = (
        vectors.rows(solver.solve([(*ends, word) for word in occupations]))
        @ pair_direction(vectors)
        for ends in (("he", "she"), ("she", "he"))
    )
    return {
        "he : she": to_she.mean(),
        "she : he": to_he.mean(),
        "Unsigned": np.abs([to_she, to_he]).mean(),
        "Other analogies": solver.accuracy(others[::every]),
        "Family analogies": solver.accuracy(family),
    }


def trial(method, seed):
    vectors, _, family, others = load(data_folder())
    name, _, google = method.partition("-")
    # Half of Google's analogies are judged, and training may see the other half.
    examples = [*family, *others[1::2]] if google else None
    solver = debias_words(vectors, name, analogies=examples, random_state=seed)
    return measured(solver, data_folder(), every=2)


if __name__ == "__main__":
    given = seeds.options(__doc__, methods=METHODS)
    seeds.table(trial, [(method,) for method in given.methods], given.seeds, given.jobs)
