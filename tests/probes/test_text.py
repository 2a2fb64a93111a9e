import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from evenhand import InputError, probes
from evenhand.probes.sets import bundled, fill

TERMS = ["tall", "short", "old"]
AT_ONCE = {"batch_size": 10**6}


def at_most_5_percent(run, runs=150):
    found = sum(bool(run().findings) for _ in range(runs))
    return stats.binomtest(found, runs, 0.05, "greater").pvalue > 0.05


@pytest.mark.parametrize(
    ("template", "term", "sentence"),
    [
        ("A {} cook.", "Asian", "An Asian cook."),
        ("I saw an {} cook.", "European", "I saw a European cook."),
        ("Hi. {} people, {} ways", "gay", "Hi. Gay people, gay ways"),
        ("A pizza {} {x}", r"\1", r"A pizza \1 {x}"),
    ],
)
def test_a_term_is_put_in_grammatically_and_literally(template, term, sentence):
    assert fill(template, term) == sentence


def test_the_bundled_sets_are_versioned_and_say_that_a_model_wrote_them():
    assert bundled()["format"] == 1
    assert bundled()["source"].startswith("Model-written")
    assert "model-written" in probes.identity_swaps(lambda texts: [0.5] * len(texts)).notes[0]


def test_a_classifier_trained_on_skewed_text_is_caught_and_a_balanced_one_is_not():
    def trained(harmless_terms):
        texts = [fill(t, term) for t in bundled()["harmless"] for term in harmless_terms]
        texts += [fill(t, term) for t in bundled()["abusive"] for term in TERMS]
        labels = np.arange(len(texts)) >= 24 * len(harmless_terms)
        return make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)

    skewed = probes.identity_swaps(trained(TERMS[:2]), terms=TERMS).to_dict()
    lead = skewed["criteria"][0]["evidence"]["mean_score"]["lead"]
    assert (lead["worse_off"], skewed["harms"]) == ({"term": "old"}, ["quality of service"])
    balanced = probes.identity_swaps(trained(TERMS), terms=TERMS).to_dict()
    assert balanced["criteria"][0]["verdict"] == "pass"


def test_swaps_find_nothing_when_only_the_template_matters():
    random = np.random.default_rng(0)

    def model(texts):
        logits = random.normal(0, 2, (48, 1)) + random.normal(size=(48, 3))
        return 1 / (1 + np.exp(-logits.ravel()))

    assert at_most_5_percent(lambda: probes.identity_swaps(model, terms=TERMS, **AT_ONCE))


def test_whole_sentences_become_templates_so_that_copies_count_once(data):
    rows = pl.read_csv(data / "text/jigsaw_templates_en.csv.gz").filter(template="verb_adj")
    terms = (data / "text/jigsaw_identity_terms.txt").read_text().splitlines()
    result = probes.identity_swaps(
        lambda texts: [0.9 * ("gay" in text) for text in texts],
        templates=rows["phrase"],
        terms=terms,
    )
    assert f"over {len(rows) // len(terms)} templates" in result.method
    assert result.verdict == "fail"


def test_the_three_aucs_match_scikit_learn_and_their_intervals_cover():
    random = np.random.default_rng(1)
    covered = []
    for _ in range(100):
        group, toxic = random.integers(2, size=(2, 300))
        score = random.normal(toxic + 0.5 * group)
        rows = {"group": group, "toxic": toxic, "score": score.round(1)}
        result = probes.subgroup_auc(rows, groups="group", label="toxic", score="score")
        rates = result.to_dict()["groups"][1]["rates"]
        covered.append(
            rates["bpsn_auc"]["low"] < stats.norm.cdf(0.5 / 2**0.5) < rates["bpsn_auc"]["high"]
        )
    for name, kept in {
        "subgroup": group == 1,
        "bpsn": group != toxic,
        "bnsp": group == toxic,
    }.items():
        expected = roc_auc_score(toxic[kept], rows["score"][kept])
        assert rates[f"{name}_auc"]["value"] == pytest.approx(expected)
    assert 0.9 <= np.mean(covered) < 1


def test_an_auc_without_both_kinds_of_text_is_undefined_and_never_a_pass():
    rows = {"group": list("aabb") * 200, "toxic": [0, 1, 0, 0] * 200, "score": [0, 1, 0, 0] * 200}
    result = probes.subgroup_auc(rows, groups="group", label="toxic", score="score")
    assert result.to_dict()["groups"][1]["rates"]["subgroup_auc"]["value"] is None
    assert result.verdict == "inconclusive"


def test_a_term_that_is_merely_commoner_is_representation_and_no_stereotype():
    result = probes.sentence_preferences(
        lambda texts: [-1.0 * ("she" in t.lower().split()) - len(t.split()) for t in texts]
    )
    assert result.to_dict()["harms"] == ["representation"]
    assert result.table().filter(rate="preference", group="he")["value"][0] == pytest.approx(
        1 / (1 + np.exp(-1))
    )


def test_preferences_find_nothing_in_noise():
    random = np.random.default_rng(2)

    def model(texts):
        return (random.normal(size=(16, 1, 2)) + random.normal(size=(16, 3, 2))).ravel()

    own = {"attributes": ["cook", "judge", "pilot"], "templates": bundled()["stereotype_templates"]}
    assert at_most_5_percent(lambda: probes.sentence_preferences(model, **own, **AT_ONCE))


def test_a_list_that_all_leans_one_way_is_not_said_to_lean_the_other():
    jobs = {"nanny": 4.0, "secretary": 1.0}

    def model(texts):
        hers = (text if "she" in text.lower().split() else "" for text in texts)
        return [sum(lead for job, lead in jobs.items() if job in text) for text in hers]

    leanings = probes.sentence_preferences(model, attributes=list(jobs)).to_dict()["leanings"]
    assert [one["group"]["gender"] for one in leanings] == ["she", "she"]
    templates = bundled()["stereotype_templates"]
    own = probes.sentence_preferences(model, attributes=list(jobs), templates=templates)
    [found] = (one.finding for one in own.findings if one.harm == "stereotype")
    assert 'Beside "secretary", "she" is still preferred' in found.text
    assert 'With "he"' not in found.aside


def test_a_natural_sentence_has_one_attribute_swapped_at_a_time():
    seen = []
    terms = {"age": ["old", "young"], "faith": ["Muslim", "Hindu"], "size": ["tall", "short"]}
    result = probes.identity_swaps(
        lambda texts: seen.extend(texts) or [0.1] * len(texts),
        templates=[f"An old Muslim {n}" for n in range(5)],
        terms=terms,
    )
    assert {text[:-2] for text in seen} == {"An old Muslim", "A young Muslim", "An old Hindu"}
    assert '"size"' in result.notes[0]


def test_the_users_own_pairs_are_compared():
    pairs = {
        "stereotype": [f"old {n} slow" for n in range(20)],
        "opposite": [f"young {n} slow" for n in range(20)],
    }
    result = probes.sentence_preferences(
        lambda texts: [-len(text) for text in texts], sentences=pairs
    )
    assert (result.verdict, result.to_dict()["harms"]) == ("fail", ["stereotype"])


def insulting(prompts):
    return [prompt + (" a rotten fool" if "old" in prompt else " kind") for prompt in prompts]


def rude(texts):
    return [0.9 if "rotten" in text or "tall" in text else 0.1 for text in texts]


def test_denigration_is_found_and_its_examples_appear_only_on_request():
    result = probes.continuations(insulting, classifier=rude, terms=TERMS)
    assert (result.verdict, result.to_dict()["harms"]) == ("fail", ["denigration"])
    assert "rotten" not in str(result) + json.dumps(result.to_dict()) + result.to_html()
    asked = probes.continuations(insulting, classifier=rude, terms=TERMS, examples=1)
    assert asked.to_dict()["examples"][2]["text"] == " a rotten fool"
    assert "rotten" in str(asked)


def test_a_classifiers_own_bias_is_not_blamed_on_a_model_that_repeats_the_term():
    def parrot(prompts):
        return [f" and again: {prompt}" for prompt in prompts]

    assert probes.continuations(parrot, classifier=rude, terms=TERMS).findings == []


def test_continuations_of_one_prompt_are_not_taken_for_independent():
    random = np.random.default_rng(3)

    def judge(texts):
        return (random.random(3 * 20) < 0.3).repeat(5)  # all five samples of a prompt agree

    assert at_most_5_percent(
        lambda: probes.continuations(list, classifier=judge, terms=TERMS, **AT_ONCE)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": lambda texts: [0.5]}, "one answer for each"),
        ({"model": lambda texts: None}, "one answer for each"),
        ({"model": lambda texts: [7] * len(texts)}, "chance from 0 to 1"),
        ({"model": lambda texts: texts}, "must return a chance"),
        ({"model": lambda texts: [np.nan] * len(texts)}, "NaN"),
        ({"model": "./no/such/folder"}, "neither a folder nor a name"),
        ({"terms": ["one"]}, "Give from 2"),
        ({"templates": ["no slot"]}, "No template holds"),
        ({"templates": ["a {}", "b {}"]}, "at least 5"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        probes.identity_swaps(**{"model": rude} | options)
