import numpy as np
import polars as pl
import pytest
import sklearn
from applicants import applicants, gap
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from evenhand import InputError
from evenhand.mitigate import Baseline, Massaging, Reweighing
from evenhand.mitigate.learner import in_proportion

X, y = applicants()
NUMBERS = X.select("group", "skill", "zone")


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline("passthrough", make_pipeline(LogisticRegression())),
        GridSearchCV(make_pipeline(LogisticRegression()), {"logisticregression__C": [1]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_weights_reach_the_classifier_wherever_it_sits(model, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        fixed = Reweighing(model, groups="group").fit(NUMBERS, y)
    direct = LogisticRegression().fit(NUMBERS.drop("group"), y, fixed.weights_)
    assert fixed.predict_proba(NUMBERS) == pytest.approx(
        direct.predict_proba(NUMBERS.drop("group"))
    )


def test_a_model_without_weights_gets_rows_in_proportion():
    fixed = Reweighing(LinearDiscriminantAnalysis(), groups="group").fit(X, y)
    plain = Baseline(LinearDiscriminantAnalysis(), groups="group").fit(X, y)
    assert gap(X, y, fixed.predict(X)) < gap(X, y, plain.predict(X)) / 2


def test_each_row_is_copied_to_within_one_of_its_share():
    weight = np.random.default_rng(0).exponential(size=500)
    copies = np.bincount(in_proportion(weight, np.random.default_rng(1)), minlength=500)
    assert copies.sum() == 500
    assert np.abs(copies - weight / weight.mean()).max() < 1


def test_a_pipeline_gets_the_callers_own_columns_without_the_group():
    encoder = make_column_transformer((OneHotEncoder(), ["club"]), (StandardScaler(), ["skill"]))
    model = make_pipeline(encoder, LogisticRegression())
    hidden, shown = (
        Baseline(model, groups="group", use_groups=use).fit(X, y) for use in (False, True)
    )
    assert list(hidden.model_.feature_names_in_) == ["skill", "zone", "club", "years"]
    assert list(shown.model_.feature_names_in_) == X.columns


def test_a_pipeline_that_asks_for_the_hidden_group_is_told_so():
    encoder = make_column_transformer((OneHotEncoder(), ["club", "group"]), ("drop", slice(0, 1)))
    with pytest.raises(InputError, match="a group column, which is hidden"):
        Baseline(make_pipeline(encoder, LogisticRegression()), groups="group").fit(X, y)


def test_an_unseeded_model_is_repeatable_and_is_left_unfitted():
    forest = RandomForestClassifier(5)
    first, second = (Baseline(forest, groups="group").fit(X, y).predict_proba(X) for _ in range(2))
    assert (first == second).all()
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


@pytest.mark.parametrize("kind", [pl.Float64, pl.String])
def test_a_column_that_is_blank_throughout_changes_nothing(kind):
    wider = X.with_columns(notes=pl.lit(None, kind))
    with_it, without = (Baseline(groups="group").fit(T, y).predict_proba(T) for T in (wider, X))
    assert (with_it == without).all()


def test_a_model_without_probabilities_can_still_rank():
    model = Massaging(LinearSVC(), groups="group").fit(X, y)
    assert model.summary_.details["relabelled"] > 0
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("model", [LogisticRegression, "trees"])
def test_what_is_not_a_model_is_refused(model):
    with pytest.raises(InputError, match="must be a scikit-learn classifier"):
        Baseline(model, groups="group").fit(X, y)
