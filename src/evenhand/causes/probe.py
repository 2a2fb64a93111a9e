"""How well a fresh model, trained for nothing else, can tell the groups apart."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from evenhand.causes.threads import threads_for
from evenhand.errors import InputError, unknown
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.gaps import Interval
from evenhand.measure.sampling import even_sample
from evenhand.tables.features import coarse

Probe = Literal["linear", "trees", "network", "table"]

FOLDS = 3
#: A smaller group can be neither learned nor tested, and would only add noise to the average.
FEWEST_ROWS = 2 * FOLDS


@dataclass(frozen=True)
class Recoverability:
    """A probe's record on rows that it was not trained on."""

    #: Balanced accuracy: the share of each group that was recognised, averaged over groups.
    value: float
    low: float
    high: float
    #: What guessing scores, however unequal the groups are: one over their number.
    chance: float
    #: Each group against the rest, averaged. Guessing scores 0.5.
    auc: float
    #: The share recognised, by group code.
    recalls: dict[int, float]
    #: By group code: the share of the group that the probe picks out, minus the share of the
    #: others that it takes for them. The intervals hold for all groups together.
    separations: dict[int, Interval]
    #: How many rows were probed.
    n: int
    probe: Probe

    @property
    def above_chance(self) -> bool:
        """Whether the groups are shown to be recoverable."""
        return self.low > self.chance

    def strength(self, value: float | None = None) -> float:
        """An accuracy on a scale from 0 (guessing) to 1 (everyone recognised)."""
        return ((self.value if value is None else value) - self.chance) / (1 - self.chance)


def recoverability(
    matrix: ArrayLike,
    codes: ArrayLike,
    *,
    probe: Probe = "linear",
    categorical: Sequence[bool] | None = None,
    confidence: float = 0.95,
    most_rows: int = 20_000,
    random_state: int | None = None,
) -> Recoverability:
    """Train a probe to recover each row's group from `matrix`, and score it out of fold.

    `probe` is "linear" (logistic regression), "trees" (boosting, for tables), "network" (one
    hidden layer, for embeddings) or "table" (a look-up, for one column of categories).
    `categorical` marks columns that hold category numbers, and NaN is missing. Rows with a
    negative code, and groups of under six rows, are left out. Large groups are sampled down until
    `most_rows` remain, so small groups keep all their rows.

    >>> random = np.random.default_rng(0)
    >>> codes = random.integers(2, size=600)
    >>> noise = random.normal(size=(600, 3))
    >>> recoverability(noise, codes).above_chance
    False
    >>> recoverability(noise + codes[:, None], codes).above_chance
    True
    """
    values, groups = np.asarray(matrix), np.asarray(codes, dtype=np.intp)
    if len(values) != len(groups):
        raise InputError(f"There are {len(values):,} rows but {len(groups):,} group codes.")
    seed = random_state or 0
    rows = even_sample(groups, most_rows, np.random.default_rng(seed), FEWEST_ROWS)
    known, truth = np.unique(groups[rows], return_inverse=True)
    if len(known) < 2:
        raise InputError(f"A probe needs two groups with at least {FEWEST_ROWS} rows each.")
    inputs = values[rows].reshape(len(rows), -1).astype(np.float64)
    kinds = np.zeros(inputs.shape[1], bool) if categorical is None else np.array(categorical, bool)

    sizes = np.bincount(truth)
    weights = (len(truth) / len(sizes) / sizes)[truth]
    chances = np.empty((len(truth), len(known)))
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(inputs, truth):
        model = _model(probe, kinds, seed)
        shown = coarse(inputs[train], weights[train]) if probe == "trees" else inputs[train]
        with warnings.catch_warnings(), threads_for(len(train)):
            # A probe that stops early is a little weaker, which its score already shows.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(shown, truth[train], **{_weight_name(model): weights[train]})
            chances[test] = model.predict_proba(inputs[test])

    recognised = np.bincount(truth, chances.argmax(axis=1) == truth).astype(float)
    low, high = _interval(recognised, sizes, confidence)
    ranks = np.bincount(truth, rankdata(chances, axis=0)[np.arange(len(truth)), truth])
    return Recoverability(
        value=float(np.mean(recognised / sizes)),
        low=low,
        high=high,
        chance=1 / len(known),
        auc=float(np.mean((ranks / sizes - (sizes + 1) / 2) / (len(truth) - sizes))),
        recalls=dict(zip(known.tolist(), (recognised / sizes).tolist(), strict=True)),
        separations={
            code: _separation(chances[:, k] > 1 / len(known), truth, k, confidence)
            for k, code in enumerate(known.tolist())
        },
        n=len(truth),
        probe=probe,
    )


def _separation(picked: Bools, truth: Ints, group: int, confidence: float) -> Interval:
    inside = truth == group
    right = np.array([(picked & inside).sum(), (~picked & ~inside).sum()])
    sizes = np.array([inside.sum(), (~inside).sum()])
    # Of two groups, picking out one is picking out the other.
    tries = truth.max() + 1 if truth.max() > 1 else 1
    accuracy = np.mean(right / sizes), *_interval(right, sizes, 1 - (1 - confidence) / tries)
    return Interval(*(float(2 * end - 1) for end in accuracy))


def _interval(recognised: Floats, sizes: Ints, confidence: float) -> tuple[float, float]:
    """Bounds on a cross-validated balanced accuracy, given each group's hits and size."""
    shrunk = (recognised + 1) / (sizes + 2)
    variance = np.sum(shrunk * (1 - shrunk) / sizes) / len(sizes) ** 2
    # Each row both teaches and tests, which can double the variance when there is little to learn.
    margin = ndtri(0.5 + confidence / 2) * np.sqrt(2 * variance)
    value = np.mean(recognised / sizes)
    return float(max(value - margin, 0)), float(min(value + margin, 1))


def quick_trees(kind: Any, categorical: Any, seed: int) -> Any:
    """Boosted trees of the given class, few and small enough to fit in a moment."""
    trees = kind(
        max_iter=40,
        learning_rate=0.2,
        max_leaf_nodes=15,
        categorical_features=categorical,
        early_stopping=False,
        random_state=seed,
    )
    # The trees refuse a column that is blank throughout a fold, so a blank becomes a far-off value.
    return make_pipeline(
        SimpleImputer(strategy="constant", fill_value=-1e300, keep_empty_features=True), trees
    )


def _model(probe: str, categorical: Any, seed: int) -> Any:
    if probe == "trees":
        return quick_trees(HistGradientBoostingClassifier, categorical, seed)
    if probe == "table":
        return make_pipeline(DecisionTreeClassifier(random_state=seed))
    if probe not in get_args(Probe):
        raise unknown("There is no probe", probe, get_args(Probe))
    numbers = make_pipeline(
        SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler()
    )
    encoder = make_column_transformer(
        (numbers, ~categorical), (OneHotEncoder(handle_unknown="ignore"), categorical)
    )
    if probe == "linear":
        return make_pipeline(encoder, LogisticRegression(max_iter=100))
    network = MLPClassifier((64,), learning_rate_init=0.005, max_iter=30, random_state=seed)
    return make_pipeline(encoder, network)


def _weight_name(pipeline: Any) -> str:
    return f"{pipeline.steps[-1][0]}__sample_weight"
