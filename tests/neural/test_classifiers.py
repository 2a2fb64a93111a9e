import json
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.utils.estimator_checks import check_estimator
from torch import nn

import evenhand as eh
from benchmarks import datasets
from benchmarks.experiments.adversarial import measured
from evenhand.mitigate import FairnessWarning
from evenhand.neural import AdversarialClassifier, DomainIndependentClassifier, bias_amplification
from evenhand.tables.images import read_images

QUICK = {"epochs": 12, "batch_size": 128, "hidden": (16,), "summary": False}


def applicants(count, seed, classes=2):
    """Three groups with unequal base rates, a fair measure of skill and a proxy for the group."""
    random = np.random.default_rng(seed)
    group = random.choice(3, count, p=[0.5, 0.3, 0.2])
    y = np.digitize(random.normal(1 - group), [0] if classes == 2 else [-0.5, 0.5])
    age = random.uniform(20, 70, count)
    columns = {
        "group": np.array(["a", "b", "c"])[group],
        "skill": random.normal(1.5 * y),
        "postcode": random.normal(group, 0.5),
        "experience": age + random.normal(0, 3, count),
        "age": age,
    }
    return pl.DataFrame(columns), y


def gaps(X, y, predicted, outcomes):
    """The widest gap in any class's selection rate, among people with each set of outcomes."""
    group = X["group"].to_numpy()
    return max(
        np.ptp([np.mean(predicted[np.isin(y, among) & (group == g)] == k) for g in "abc"])
        for among in outcomes
        for k in np.unique(y)
    )


@pytest.fixture(scope="module")
def fitted():
    X, y = applicants(4000, 0)
    options = QUICK | {"summary": True, "unnamed": "age", "validation_fraction": 0.3}
    return AdversarialClassifier("group", method="reversal", **options).fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [AdversarialClassifier, DomainIndependentClassifier])
def test_scikit_learns_own_checks(kind):
    model = kind(epochs=3, batch_size=64, hidden=(16,), learning_rate=0.05, summary=False)
    results = check_estimator(model, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("method", "criterion", "classes", "outcomes"),
    [
        ("projection", "demographic_parity", 2, [(0, 1)]),
        ("projection", "equal_opportunity", 2, [1]),
        ("projection", "equalized_odds", 2, [0, 1]),
        ("projection", "equalized_odds", 3, [0, 1, 2]),
        ("reversal", "demographic_parity", 3, [(0, 1, 2)]),
        ("reversal", "equalized_odds", 2, [0, 1]),
    ],
)
def test_the_adversary_closes_the_gap_among_three_groups(method, criterion, classes, outcomes):
    (X, y), (new, truth) = applicants(5000, 0, classes), applicants(30_000, 1, classes)
    model = AdversarialClassifier("group", method=method, criterion=criterion, **QUICK).fit(X, y)
    assert gaps(new, truth, model.predict(new), outcomes) < 0.1
    assert model.score(new, truth) > np.bincount(truth).max() / len(truth) + 0.05


def test_a_looser_tolerance_keeps_more_accuracy():
    (X, y), new = applicants(5000, 0), applicants(20_000, 1)
    loose, tight = (
        AdversarialClassifier("group", tolerance=t, **QUICK).fit(X, y) for t in (1, 0.05)
    )
    assert gaps(*new, loose.predict(new[0]), [0, 1]) > 0.25
    assert loose.score(*new) > tight.score(*new) + 0.02


def test_on_adult_both_error_gaps_close_at_the_papers_accuracy(data):
    X, y = datasets.adult(data, "test")
    model = AdversarialClassifier("sex", summary=False).fit(*datasets.adult(data, "data"))
    found = measured(X["sex"], y, model.predict(X))
    assert found["Accuracy"] >= 0.845
    # Only 590 women in the file have a high income, so one run's FNR gap has an error of 0.02.
    assert found["FPR gap"] <= 0.03
    assert found["FNR gap"] <= 0.05


def test_the_summary_reports_the_three_limits_of_the_method(fitted, open_page):
    summary = json.loads(json.dumps(fitted.summary_.to_dict(), allow_nan=False))
    group, age = summary["probes"]
    assert summary["accuracy_given_up"] > 0.01
    assert summary["verdict"] == "inconclusive"  # 1,200 rows cannot settle a limit of 5 points
    assert summary["after"]["gap"]["value"] < summary["before"]["gap"]["value"] / 2
    assert group["after"]["value"] < group["before"]["low"]
    assert (age["attribute"], age["named"], age["recoverable"]) == ("age", False, True)
    assert "still recovers age" in str(fitted.summary_)
    page = open_page(fitted.summary_).inner_text("body")
    assert "What the features still reveal" in page
    assert "leading directions, by group" in page


def test_the_summary_of_many_classes_agrees_with_an_audit():
    X, y = applicants(2000, 0, classes=3)
    options = QUICK | {"summary": True, "validation_fraction": 0}
    model = AdversarialClassifier("group", **options).fit(X.to_pandas(), y)
    audit = eh.audit(groups=X["group"], label=y, decision=model.predict(X), task="multiclass")
    audited = {g["group"]["group"]: g["rates"] for g in audit.to_dict()["groups"]}
    for row in model.summary_.table().itertuples():
        assert row.after == pytest.approx(audited[row.group][row.rate]["value"])
    assert model.summary_.accuracy[1] == pytest.approx(model.score(X, y))
    assert "fitting rows" in str(model.summary_)


def test_a_person_gets_one_answer_alone_after_saving_and_with_no_group(fitted):
    X, _ = applicants(50, 2)
    together = fitted.predict_proba(X)
    restored = pickle.loads(pickle.dumps(fitted))
    assert restored.predict_proba(X.drop("group")[7]) == pytest.approx(together[7:8], abs=1e-12)


def test_your_own_encoder_is_trained_as_a_copy_and_global_random_state_is_left_alone():
    X, y = applicants(500, 0)
    encoder = nn.Sequential(nn.LazyLinear(5), nn.BatchNorm1d(5), nn.Dropout(0.1), nn.Tanh())
    state = torch.get_rng_state()
    first, again, other = (
        AdversarialClassifier("group", encoder=encoder, random_state=seed, **QUICK).fit(X, y)
        for seed in (None, None, 1)
    )
    assert torch.equal(torch.get_rng_state(), state)
    assert encoder[0].has_uninitialized_params()
    assert first.encode(X).shape == (500, 5)
    assert np.array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.array_equal(first.predict_proba(X), other.predict_proba(X))


@pytest.mark.parametrize("kind", [AdversarialClassifier, DomainIndependentClassifier])
def test_blank_and_tiny_groups_and_a_named_positive_class_are_handled(kind):
    X, y = applicants(900, 0)
    X = X.with_columns(group=pl.Series([None] * 50 + ["lone"] + X["group"][51:].to_list()))
    labels = np.where(y == 1, "approve", "decline")
    model = kind("group", positive="approve", **QUICK | {"summary": True}).fit(X, labels)
    assert model.score(X, labels) > 0.65
    assert model.predict_proba(X)[y == 1, 0].mean() > 0.5


def test_a_network_that_learned_nothing_is_no_success():
    X = pl.DataFrame({"group": ["a", "b"] * 200, "x": [1.0] * 400})
    with pytest.warns(FairnessWarning, match="no more accurate"):
        model = AdversarialClassifier("group", epochs=2).fit(X, np.arange(400) % 5 == 0)
    assert not model.summary_.met


@pytest.mark.filterwarnings("ignore::evenhand.mitigate.FairnessWarning")
def test_a_gap_that_only_a_constant_answer_closes_is_left_open_and_reported():
    X, y = applicants(3000, 0)
    options = QUICK | {"summary": True, "criterion": "demographic_parity"}
    # The postcode predicts the outcome only because it gives away the group.
    model = AdversarialClassifier("group", **options).fit(X.select("group", "postcode"), y)
    assert 0.1 < model.predict(X).mean() < 0.95
    assert not model.summary_.met


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "reverse"}, 'Did you mean "reversal"'),
        ({"criterion": "predictive_parity"}, "rate_penalty"),
        ({"epochs": 0}, "epochs must be a whole number"),
        ({"strength": -1}, "strength must be"),
        ({"device": "abacus"}, "cannot use the device"),
        ({"unnamed": "agee"}, 'Did you mean "age"'),
        ({"encoder": nn.Linear(99, 2)}, r"batch of shape \(2, 4\)"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(eh.InputError, match=message):
        AdversarialClassifier("group", **options).fit(*applicants(50, 0))


def test_a_head_for_each_domain_drops_a_colour_shortcut_in_images():
    def images(count, skew, seed):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=count)
        red = y ^ (random.random(count) > skew)
        pixels = random.normal(100, 10, (count, 16, 16, 3))
        pixels[:, :8] += random.normal(15 * y, 8)[:, None, None, None]
        pixels[..., 0] += 60 * red[:, None, None]
        return read_images(pixels.astype(np.uint8)).with_columns(red=red, same=0 * y), y

    (X, y), (new, truth) = images(4000, 0.95, 0), images(6000, 0.5, 1)
    encoder = nn.Sequential(nn.AvgPool2d(8), nn.Flatten(), nn.BatchNorm1d(12))
    options = {"encoder": encoder, "epochs": 8, "learning_rate": 0.05, "augment": False}
    plain, independent = (
        DomainIndependentClassifier(domain, summary=False, **options).fit(X, y).predict(new)
        for domain in ("same", "red")
    )
    red = new.column("red")
    assert bias_amplification(independent, red) < bias_amplification(plain, red) / 5
    assert np.mean(independent == truth) > np.mean(plain == truth)


def test_images_train_with_the_default_encoder_and_get_a_summary():
    random = np.random.default_rng(0)
    pixels, y = random.integers(100, size=(120, 16, 16, 3), dtype=np.uint8), np.arange(120) % 2
    pixels[y == 1, 4:12] += 100
    images = read_images(pixels).with_columns(camera=random.choice(["old", "new"], 120))
    model = AdversarialClassifier("camera", epochs=3, batch_size=16).fit(images, y)
    assert model.summary_.accuracy == (1, 1)
    with pytest.raises(eh.InputError, match="with_columns"):
        model.fit(pixels, y)


def test_without_pytorch_a_name_says_how_to_install_it():
    code = "import sys; sys.modules['torch'] = None; import evenhand; evenhand.neural.DBVAE"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith('run: pip install ".[torch]"\n')


def test_an_attribute_that_is_only_probed_for_is_no_input():
    X, y = applicants(600, 0)
    model = AdversarialClassifier("group", unnamed="age", **QUICK).fit(X, y)
    assert np.array_equal(model.predict_proba(X), model.predict_proba(X.drop("age")))
    with pytest.raises(eh.InputError, match="unnamed"):
        AdversarialClassifier("group", unnamed=X["age"].cast(int) % 2, **QUICK).fit(X, y)


def test_an_encoder_that_insists_on_single_precision_predicts():
    class Single(nn.Linear):
        def forward(self, rows):
            return super().forward(rows.float())

    X, y = applicants(600, 0)
    assert AdversarialClassifier("group", encoder=Single(4, 8), **QUICK).fit(X, y).score(X, y) > 0.6


def test_a_constant_answer_warns_without_a_summary():
    X, _ = applicants(600, 0)
    with pytest.warns(FairnessWarning, match="same answer"):
        AdversarialClassifier("group", **QUICK).fit(X, np.arange(600) % 10 == 0)


def test_the_summary_is_the_same_whenever_it_is_made_and_a_pickle_holds_no_rows():
    X, y = applicants(3000, 0)
    early, late = (AdversarialClassifier("group", epochs=4).fit(X, y) for _ in range(2))
    expected = early.summary_.to_dict()
    saved = pickle.dumps(late.set_params(epochs=1))
    assert pickle.loads(saved).summary_.to_dict() == expected
    assert X["skill"].to_numpy()[:4].tobytes() not in saved


def test_a_tensor_is_read_like_an_array():
    X, y = applicants(300, 0)
    rows = np.column_stack([X["group"] == "a", X["skill"]])
    chances = [
        AdversarialClassifier(0, **QUICK).fit(given, y).predict_proba(given)
        for given in (rows, torch.tensor(rows, requires_grad=True))
    ]
    assert np.array_equal(*chances)
