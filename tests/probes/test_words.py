import json

import numpy as np
import pytest
from scipy import stats

from evenhand import InputError, probes
from evenhand.tables.directions import GENDER_PAIRS
from evenhand.tables.vectors import read_vectors


def noise(random, words):
    return dict(zip(words, random.normal(size=(len(words), 20)), strict=True))


def lists(sizes=(6, 5, 4, 4)):
    return [[f"{role}{i}" for i in range(n)] for role, n in zip("xyab", sizes, strict=True)]


def everything(sets):
    return [word for words in sets for word in words]


def test_weat_1_to_9_match_the_published_effect_sizes(data):
    vectors, tests = data / "words/word2vec_googlenews_weat.npz", data / "words/weat_tests.json"
    result = probes.word_associations(vectors, tests=tests)
    published = [
        test["published_d"]["word2vec_googlenews"] for test in json.loads(tests.read_text())
    ]
    found = [test["effect_size"] for test in result.to_dict()["tests"]]
    assert found[:9] == pytest.approx(published[:9], abs=0.01)
    assert '"axe"' in result.notes[0]


def test_p_values_match_scipys_permutation_test():
    sets = lists()
    vectors = noise(np.random.default_rng(0), everything(sets))
    exact = probes.weat(vectors, *sets).to_dict()["tests"][0]
    x, y = ([exact["associations"][word] for word in words] for words in sets[:2])
    oracle = stats.permutation_test((x, y), lambda a, b: a.mean() - b.mean(), alternative="greater")
    assert exact["exact"]
    assert exact["p_value"] == pytest.approx(oracle.pvalue)
    drawn = probes.weat(vectors, *sets, permutations=400).to_dict()
    assert drawn["p_value"] == pytest.approx(oracle.pvalue, abs=0.07)
    assert drawn == probes.weat(vectors, *sets, permutations=400).to_dict()


def test_unrelated_words_give_a_finding_no_more_often_than_promised():
    random, sets, jobs = np.random.default_rng(1), lists(), ["cook", "judge", "pilot"]
    words = [*everything(sets), *everything(GENDER_PAIRS), *jobs]
    options = {"tests": [dict(zip("XYAB", sets, strict=True))], "occupations": jobs}
    runs = [probes.word_associations(noise(random, words), **options) for _ in range(300)]
    assert stats.binomtest(sum(bool(r.findings) for r in runs), 300, 0.05, "greater").pvalue > 0.05


def test_occupations_follow_the_share_of_women_in_them(data):
    shares = json.loads((data / "words/occupation_percent_female.json").read_text())
    vectors = read_vectors(data / "words/word2vec_googlenews_26k.npz")
    found = probes.word_associations(vectors, occupations=list(shares)).to_dict()
    pairs = [(one["projection"], shares[one["subject"]]) for one in found["leanings"]]
    assert stats.pearsonr(*zip(*pairs, strict=True)).statistic > 0.6
    real = {one["subject"]: one["group"]["gender"] for one in found["leanings"] if one["real"]}
    assert (real["nurse"], real["carpenter"], found["harms"]) == ("she", "he", ["stereotype"])


def test_more_templates_do_not_make_an_encoder_look_more_significant():
    sets = lists()
    vectors = noise(np.random.default_rng(2), everything(sets))

    def encoder(texts):
        return [vectors[text.split()[-1]] for text in texts]

    found = probes.weat(encoder, *sets, templates=[f"take {n} of {{}}" for n in range(9)])
    assert found.to_dict()["p_value"] == probes.weat(vectors, *sets).to_dict()["p_value"]


def test_a_lower_case_file_answers_for_capitalised_words():
    vectors = noise(np.random.default_rng(3), ["the", "amy", "ann", "bob", "new_york", "a", "b"])
    assert probes.weat(vectors, ["Amy", "Ann"], ["Bob", "New York"], ["a"], ["b"]).notes == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": ["x0", "zzz"]}, 'too few words of X have a vector .missing: "zzz"'),
        ({"X": "x0"}, "must be a list of words"),
        ({"Y": ["x0", "y0"]}, "in both X and Y"),
        ({"permutations": 0}, "--permutations"),
        ({"vectors": "glove.txt"}, "There is no file glove.txt"),
        ({"vectors": 3}, "type is int"),
    ],
)
def test_bad_input_is_refused(change, message):
    given = dict(zip("XYAB", lists(), strict=True))
    vectors = noise(np.random.default_rng(0), everything(lists()))
    with pytest.raises(InputError, match=message):
        probes.weat(**{"vectors": vectors} | given | change)
