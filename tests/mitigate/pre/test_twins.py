import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import applicants
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from evenhand import InputError
from evenhand.mitigate import CounterfactualAugmentation, TextAugmentation, swap_terms

X, y = applicants(2000)


def test_a_twin_has_the_other_group_its_proxies_and_the_same_outcome():
    rows, labels, person = CounterfactualAugmentation(groups="group").augment(X, y)
    assert rows.head(2000).equals(X)
    assert (labels == y[person]).all()
    twins = rows.tail(2000)
    assert (twins["group"] != X["group"]).all()
    made, real = (part.filter(group="f") for part in (twins, X))
    assert ks_2samp(made["zone"], real["zone"]).statistic < 0.01
    assert (made["club"] == "Golf").mean() == pytest.approx(
        (real["club"] == "Golf").mean(), abs=0.04
    )
    assert np.corrcoef(twins["skill"], X["skill"])[0, 1] > 0.99


def test_only_the_named_proxies_move_and_types_are_kept():
    frame = X.to_pandas().astype({"club": "category"}).set_index(np.arange(2000) % 3)
    rows, _, _ = CounterfactualAugmentation(groups="group", proxies=["club"]).augment(frame, y)
    pd.testing.assert_series_equal(rows.dtypes, frame.dtypes)
    assert rows["zone"].tolist() == 2 * frame["zone"].tolist()
    assert rows["club"].tolist() != 2 * frame["club"].tolist()


def test_flipping_the_group_alone_stops_a_model_from_using_it():
    twins = CounterfactualAugmentation(LogisticRegression(), groups="group", proxies=[])
    with pytest.raises(InputError, match="use_groups=True"):
        twins.fit(X, y)
    twins.set_params(use_groups=True).fit(X, y)
    women, men = (twins.predict_proba(X.with_columns(group=pl.lit(group))) for group in "fm")
    assert women == pytest.approx(men, abs=0.005)


def test_no_twin_leaks_into_a_test_fold():
    """A nearest neighbour would find a leaked twin, and so predict labels that are pure noise."""
    noise = np.random.default_rng(1).integers(2, size=2000)
    model = CounterfactualAugmentation(KNeighborsClassifier(1), groups="group", proxies=["club"])
    assert cross_val_score(model, X, noise, cv=3).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("He gave her her book.", "She gave him his book."),
        ("The book is his, not hers.", "The book is hers, not his."),
        ("His mother saw her at noon", "Her father saw him at noon"),
        ("SHE'S A WAITRESS", "HE'S A WAITER"),
        ("We thanked her warmly.", "We thanked him warmly."),
        ("I met her family and her lovely dog", "I met his family and his lovely dog"),
        ("Ask his or her doctor", "Ask her or his doctor"),
        ("Mr. Lee and Mrs. Day", "Ms. Lee and Mr. Day"),
        ("The men's team", "The women's team"),
        ("The other shelf is human", "The other shelf is human"),
    ],
)
def test_swaps_respect_case_and_grammar(text, swapped):
    assert swap_terms(text) == swapped


def test_the_users_own_terms_are_text_and_get_the_right_article():
    pairs = {"Asian": "European", "C++ (new)": r"\1", "native american": "white"}
    assert swap_terms("An Asian and a native american", pairs) == "A European and a white"
    assert swap_terms("a EUROPEAN, C++ (new)", pairs) == r"an ASIAN, \1"
    with pytest.raises(InputError, match="two terms each"):
        swap_terms("text", ["he", "she"])


def reviews(count, seed):
    """Synthetic reviews, in which men are rated above what the words say of them."""
    random = np.random.default_rng(seed)
    man, merit = random.integers(2, size=count), random.integers(3, size=count)
    words = ["poor", "fair", "fine"]
    texts = [f"{['Her', 'His'][m]} work is {words[k]}" for m, k in zip(man, merit, strict=True)]
    return texts, np.where(merit + man >= 2, "hire", "pass")


def test_text_twins_stop_pronouns_from_deciding():
    search = GridSearchCV(TextAugmentation(positive="hire"), {"tolerance": [0.05]}, cv=2)
    model = search.fit(*reviews(300, 0)).best_estimator_
    summary = model.check(*reviews(300, 1))
    assert summary.details["flipped"]["before"] > 0.25
    assert summary.details["flipped"]["after"] == 0
    assert model.predict(["Her work is fine", "His work is poor"]).tolist() == ["hire", "pass"]


def test_texts_without_any_term_are_refused():
    with pytest.raises(InputError, match="No text holds"):
        TextAugmentation().fit(["good work", "poor work"], [1, 0])
