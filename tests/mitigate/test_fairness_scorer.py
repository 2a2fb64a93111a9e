import pickle

import polars as pl
import pytest
from applicants import applicants
from fairlearn import metrics
from sklearn.model_selection import GridSearchCV

from evenhand import InputError
from evenhand.mitigate import FairLogisticRegression, fairness_scorer

X, y = applicants(groups=("a", "b", "c"))


@pytest.fixture(scope="module")
def plain():
    return FairLogisticRegression(groups="group", strength=0).fit(X, y)


def test_gaps_and_ratios_are_fairlearns(plain):
    given = {"y_true": y, "y_pred": plain.predict(X), "sensitive_features": X["group"].to_numpy()}
    gap = metrics.equalized_odds_difference(**given)
    assert fairness_scorer("group", kind="gap")(plain, X, y) == pytest.approx(-gap)
    ratio = fairness_scorer("group", "demographic_parity", kind="ratio")
    assert ratio(plain, X, y) == pytest.approx(metrics.demographic_parity_ratio(**given))
    scorer = pickle.loads(pickle.dumps(fairness_scorer("group", tolerance=0.05)))
    assert scorer(plain, X, y) == pytest.approx(plain.score(X, y) - 5 * (gap - 0.05))
    assert fairness_scorer("group", tolerance=0.9)(plain, X, y) == plain.score(X, y)


def test_a_search_picks_the_fair_model_where_accuracy_alone_would_not():
    model = FairLogisticRegression(groups="group", criterion="demographic_parity")
    scorer = fairness_scorer("group", "demographic_parity", tolerance=0.1)
    searches = (GridSearchCV(model, {"strength": [0, 1]}, scoring=s, cv=2) for s in (None, scorer))
    assert [search.fit(X, y).best_params_["strength"] for search in searches] == [0, 1]


def test_one_group_is_an_error_and_never_a_perfect_score(plain):
    with pytest.raises(InputError, match="no two groups"):
        fairness_scorer("group")(plain, X.with_columns(group=pl.lit("a")), y)
