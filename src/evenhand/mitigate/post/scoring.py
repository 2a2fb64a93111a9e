"""Where a post-processor's scores come from: a column, a fitted model, or one trained here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats
from evenhand.measure.options import require_count
from evenhand.mitigate.base import Training
from evenhand.mitigate.learner import Learner
from evenhand.mitigate.post.rule import column_scores
from evenhand.progress import working
from evenhand.tables import outcomes
from evenhand.tables.models import Model, finite_scores
from evenhand.tables.sample import Sample


@dataclass(frozen=True)
class Scorer:
    """Gives each row a score: from `column`, or else from `model`, which sees only `features`."""

    column: str | None
    model: Model | None = None
    features: tuple[str, ...] = ()
    #: Whether the scores are a model's yes and no, as 1 and 0.
    hard: bool = False
    #: For a column of decisions, whether each of its values means yes.
    sides: Mapping[str, bool] = field(default_factory=dict)
    #: How the columns are shown to a model that was trained here.
    learner: Learner | None = None

    def __call__(self, sample: Sample) -> Floats:
        if self.model is not None:
            if self.learner is not None:
                shown = Sample(self.learner.inputs(sample))
            else:
                shown = sample if self.features == sample.names else sample.only(self.features)
            return self.model.decisions(shown) if self.hard else self.model.scores(shown)
        column = str(self.column)
        if not self.hard:
            return column_scores(sample, column)
        flags = outcomes.flags(sample.axis(column), self.sides)
        return finite_scores(flags, f'The decision in "{column}", or what it means,')


def fit_scorer(
    model: Any,
    column: str | int | None,
    training: Training,
    *,
    hidden: tuple[str, ...],
    labels: Any,
    hard: bool,
    cv: Any,
    random_state: int | None,
) -> tuple[Scorer, Floats, bool]:
    """A scorer, honest scores for the fitting rows, and whether a model was trained for them.

    A model that is trained here does not see the `hidden` columns.
    """
    sample = training.X
    if column is not None:
        if model is not None:
            raise InputError("Give a model or a column of its output, not both.")
        name = sample.name(column)
        sides = outcomes.read_flags(sample.series(name), name, like=labels[1])[1] if hard else {}
        scorer = Scorer(name, hard=hard, sides=sides)
        return scorer, scorer(sample), False
    if model is not None and _is_fitted(model):
        wrapped = Model(
            model, hidden, labels[1] if labels[1] in getattr(model, "classes_", labels) else None
        )
        scorer = Scorer(None, wrapped, tuple(wrapped.columns(sample)), hard)
        return scorer, scorer(sample), False

    learner = Learner.of(model, sample, hidden, random_state or 0)

    def trained(part: Training) -> Scorer:
        fitted = learner.fit(learner.inputs(part.X), part.y, part.weight)
        return Scorer(None, Model(fitted), tuple(learner.features.names), hard, learner=learner)

    folds = _folds(training, cv, random_state)
    scores = np.full(len(sample), np.nan)
    with working("Training the model", len(folds) + 1) as step:
        for fitting, held_out in folds:
            scores[held_out] = trained(training.take(fitting))(sample.take(held_out))
            step()
        scorer = trained(training)
    if not folds:  # a class of one person cannot be held out
        scores = scorer(sample)
    return scorer, finite_scores(scores, "The out-of-fold score"), True


def _is_fitted(model: Any) -> bool:
    if not hasattr(model, "get_params"):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _folds(training: Training, cv: Any, random_state: int | None) -> list[Any]:
    from sklearn.model_selection import StratifiedKFold, check_cv

    if isinstance(cv, int):
        require_count("cv", cv, 2)
        folds = min(cv, int(np.bincount(training.y).min()))
        if folds < 2:
            return []
        cv = StratifiedKFold(folds, shuffle=True, random_state=random_state or 0)
    return list(check_cv(cv, training.y, classifier=True).split(training.y, training.y))
