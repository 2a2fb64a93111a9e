"""What every fix to the data or the training promises, whichever it is."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import applicants, gap
from samples import people
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

from evenhand import InputError
from evenhand import mitigate as m

WRAPPERS = [
    m.Reweighing,
    m.Massaging,
    m.PreferentialSampling,
    m.CellBalancing,
    m.CounterfactualAugmentation,
    m.ExponentiatedGradient,
]
CLASSIFIERS = [*WRAPPERS, m.FairBoosting, m.FairLogisticRegression, m.FairPrototypes]
TRANSFORMERS = [m.DisparateImpactRemover, m.ConceptEraser]
unbothered = pytest.mark.filterwarnings("ignore::evenhand.mitigate.FairnessWarning")


def build(kind, **options):
    """With a quick model, where it takes one."""
    if "model" in kind().get_params():
        options["model"] = LogisticRegression()
    return kind(**{"groups": "group", **options})


def pipeline(kind):
    if kind in CLASSIFIERS:
        return Pipeline([("fix", build(kind, criterion="demographic_parity"))])
    return Pipeline([("fix", build(kind)), ("model", build(m.Baseline, groups=[]))])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("kind", [m.Baseline, *CLASSIFIERS, *TRANSFORMERS])
def test_it_passes_scikit_learns_checks(kind, grouped):
    # The checks want predict to follow predict_proba, which no lottery can do.
    options = {"lottery": False} if kind is m.ExponentiatedGradient else {}
    estimator = build(kind, groups=0, bins={0: [0.5]}, **options) if grouped else kind()
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("kind", CLASSIFIERS + TRANSFORMERS)
def test_it_shrinks_the_gap_among_three_groups_on_new_rows(kind):
    (X, y), new = (applicants(4000, seed, groups=("a", "b", "c")) for seed in (0, 1))
    before = gap(*new, build(m.Baseline).fit(X, y).predict(new[0]))
    fixed = pipeline(kind).fit(X, y)
    assert gap(*new, fixed.predict(new[0])) < 0.7 * before
    assert fixed.score(*new) > 0.74


@unbothered
@pytest.mark.parametrize("kind", CLASSIFIERS + TRANSFORMERS)
def test_it_works_in_a_search_and_in_cross_validation(kind):
    X, y = applicants(400)
    scorer = m.fairness_scorer("group", "demographic_parity")
    grid = {"fix__bins": [None, {"group": "none"}]}
    search = GridSearchCV(pipeline(kind), grid, scoring=scorer, cv=2, error_score="raise")
    scores = cross_val_score(pipeline(kind), X, y, scoring=scorer, cv=2, error_score="raise")
    assert search.fit(X.to_pandas(), y).best_score_ == pytest.approx(scores.mean())


@unbothered
@pytest.mark.parametrize("kind", CLASSIFIERS + TRANSFORMERS)
def test_a_person_gets_one_answer_alone_in_any_order_and_after_pickling(kind):
    X, y = applicants(500)
    state = np.random.get_state()[1].copy()
    model = pipeline(kind).fit(X, y)
    answers = model.predict(X)
    assert (np.random.get_state()[1] == state).all()
    assert (model.predict(X.reverse()) == answers[::-1]).all()
    assert [model.predict(X[row])[0] for row in range(10)] == answers[:10].tolist()
    assert (pickle.loads(pickle.dumps(model)).predict(X) == answers).all()
    assert (clone(model).fit(X.to_arrow(), y).predict(X.to_arrow()) == answers).all()


@unbothered
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_classifier_neither_needs_nor_heeds_the_group(kind):
    X, y = applicants(500)
    model = build(kind).fit(X, np.where(y, "Yes", "no"))
    answers = model.predict(X)
    assert (answers == np.where(y, "Yes", "no")).mean() > 0.7
    assert (model.predict(X.drop("group")) == answers).all()
    assert (model.predict(X.with_columns(group=pl.lit("new"))) == answers).all()
    likeliest = model.classes_[model.predict_proba(X).argmax(axis=1)]
    assert (likeliest == answers).mean() > 0.9


@unbothered
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_its_own_check_agrees_with_an_audit(kind):
    (X, y), new = applicants(500), applicants(500, seed=1)
    model = build(kind, criterion="equal_opportunity").fit(X, y)
    checked = model.check(*new).to_dict()["after"]
    assert checked["gap"]["value"] == pytest.approx(
        gap(*new, model.predict(new[0]), "equal_opportunity")
    )
    assert checked["accuracy"] == pytest.approx(model.score(*new))
    assert "fitting rows" in repr(model.summary_)


@unbothered
@pytest.mark.parametrize("kind", CLASSIFIERS + TRANSFORMERS)
def test_awkward_pandas_frames_are_taken_and_left_untouched(kind):
    X, y = applicants(300)
    frame = X.to_pandas().astype({"club": "category"}).set_index(np.arange(300) % 7)
    frame["children"] = pd.array([1, None, 3] * 100, dtype="Int64")
    frame["since"] = pd.date_range("2020-01-01", periods=300)
    frame["owner"], frame["empty"], frame["same"] = y == 2, np.nan, 0.1
    frame.iloc[:9, 0] = None
    original = frame.copy()
    model = pipeline(kind).fit(frame, y)
    assert model.score(frame, y) > 0.65
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "gruop"}, 'Did you mean "group"'),
        ({"criterion": "fairness"}, "no criterion"),
        ({"tolerance": -1}, "tolerance must be"),
    ],
)
def test_a_bad_option_is_named(kind, options, message):
    with pytest.raises(InputError, match=message):
        build(kind, **options).fit(*applicants(50))


def test_a_constant_model_is_not_called_a_success():
    model = m.Reweighing(DummyClassifier(), groups="group", tolerance=0.05)
    with pytest.warns(m.FairnessWarning, match="same answer"):
        model.fit(*applicants(100))
    assert model.summary_.within_limits
    assert not model.summary_.met


def test_columns_that_are_named_by_numbers_are_not_taken_for_positions():
    rows = people(600).select("score", "w", "g").to_pandas()
    y = (rows["score"] > 0.5).astype(object)
    named = m.FairLogisticRegression(groups="g", tolerance=0.9).fit(rows, y)
    numbered = rows.set_axis([2, 1, 0], axis=1)
    model = m.FairLogisticRegression(groups=0, tolerance=0.9).fit(numbered, y)
    for X in (numbered, numbered[[0, 1, 2]], rows.to_numpy()):
        assert np.allclose(model.predict_proba(X), named.predict_proba(rows))
