import numpy as np
import pytest

from benchmarks.experiments import analogies as experiment
from evenhand import InputError
from evenhand.neural import analogy, debias_words
from evenhand.tables.directions import GENDER_PAIRS, pair_direction
from evenhand.tables.vectors import read_vectors

WORDS = {
    "she": [1, 0, 2],
    "he": [-1, 0, 2],
    "doctor": [0, 9, 0],
    "<b>nurse": [6, 7, 3],
    "physician": [0, 9, 1],
}


@pytest.fixture(scope="module")
def vectors(data):
    return experiment.load(data)[0]


def test_before_debiasing_the_published_answer_comes_back(vectors):
    (first, _), (second, cosine) = debias_words(vectors, "none").answers(
        "he", "she", "doctor", 2, True
    )
    assert (first, second) == ("doctor", "nurse")
    asked = vectors["doctor"] + vectors["she"] - vectors["he"]
    assert cosine == pytest.approx(vectors["nurse"] @ asked / np.linalg.norm(asked), abs=1e-5)


def test_the_adversary_halves_the_lean_of_occupations_and_spares_other_analogies(vectors, data):
    before, after = (
        experiment.measured(debias_words(vectors, method), data, every=12)
        for method in ("none", "adversarial")
    )
    assert abs(after["he : she"]) < before["he : she"] / 2
    assert abs(after["she : he"]) < abs(before["she : he"]) / 2
    assert after["Other analogies"] >= before["Other analogies"] - 0.01


def test_trained_on_googles_analogies_it_learns_what_the_paper_did(data):
    vectors, _, family, others = experiment.load(data)
    learned = debias_words(vectors, analogies=family + others).details
    assert learned == pytest.approx({"overlap": 0.55, "length": 0.96}, abs=0.12)


def test_hard_debiasing_puts_a_neutral_word_as_near_to_she_as_to_he(vectors):
    hard = debias_words(vectors, "hard", keep=["actress"]).vectors
    for female, male in [*GENDER_PAIRS, ("queen", "king")]:
        assert hard["nurse"] @ hard[female] == pytest.approx(hard["nurse"] @ hard[male], abs=1e-6)
    assert np.linalg.norm(hard.matrix, axis=1) == pytest.approx(1, abs=1e-5)
    assert hard["actress"] == pytest.approx(vectors["actress"], abs=1e-6)


def test_leace_leaves_the_two_sides_of_the_pairs_alike(vectors):
    def apart(found):
        return np.linalg.norm(np.mean([found[a] - found[b] for a, b in GENDER_PAIRS], axis=0))

    assert apart(debias_words(vectors, "leace").vectors) < apart(vectors) / 20


def test_debiased_vectors_can_be_saved(tmp_path):
    debias_words(WORDS, "hard").vectors.save(tmp_path / "fair.npz")
    assert read_vectors(tmp_path / "fair.npz")["<b>nurse"] @ pair_direction(WORDS) == pytest.approx(
        0, abs=1e-6
    )


def test_the_table_puts_each_method_beside_the_plain_answers(open_page):
    result = analogy(WORDS, "he", "she", "doctor", top=1)
    assert result.table().select("method", "word").rows() == [
        ("none", "<b>nurse"),
        *((method, "physician") for method in ("adversarial", "hard", "leace")),
    ]
    assert "her / his" in result.notes[-1]
    assert '"<b>nurse" before debiasing' in open_page(result).inner_text("body")


def test_bad_questions_are_named():
    with pytest.raises(InputError, match='Did you mean "doctor"'):
        analogy(WORDS, "he", "she", "Doctor")
    with pytest.raises(InputError, match='Did you mean "leace"'):
        debias_words(WORDS, "LEACE")
    with pytest.raises(InputError, match="at least one analogy"):
        debias_words(WORDS, analogies=[("he", "she", "king", "queen")])
