"""Counterfactual twins for text: each document again, with its group's terms swapped."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.criteria import DEMOGRAPHIC_PARITY, Limits
from evenhand.mitigate.base import Training, gives_chances, read_classes
from evenhand.mitigate.learner import seeded
from evenhand.mitigate.pre.terms import read_pairs, replace_terms, reverse
from evenhand.mitigate.summary import Summary
from evenhand.report import figures
from evenhand.tables.frames import check_aligned, to_series
from evenhand.tables.sample import Grouper, Sample


@dataclass(eq=False, repr=False, kw_only=True)
class TextAugmentation(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Train a text classifier on every document and on its twin from `swap_terms`.

    Twins are made inside `fit`, so none reaches a test fold. A document and its twin have the
    same label, so use this only where the terms should make no difference.

    Args:
        model: A Pipeline that takes a list of texts; by default, TF-IDF and logistic regression.
        pairs: The terms to exchange; by default, English gendered words.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        positive: The positive class, where that is not plain.
        punitive: Whether a positive decision hurts the person.
        random_state: Seeds a model that has no seed of its own.

    >>> texts, hired = ["He codes well", "She codes badly"] * 5, [1, 0] * 5
    >>> TextAugmentation().fit(texts, hired).predict(["She codes well"]).tolist()
    [1]
    """

    model: Any = field(default=None, kw_only=False)
    pairs: Any = None
    tolerance: float | None = None
    min_ratio: float | None = None
    positive: Any = None
    punitive: bool = False
    random_state: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_class = False
        return tags

    def augment(self, X: Any, y: Any) -> tuple[list[str], NDArray[Any], Ints]:
        """The texts followed by those twins that differ, their classes, and each one's original.

        Give the last to `GroupKFold` as `groups`, so that a pair stays on one side of each split.
        """
        check_aligned([("X", X), ("y", y)])
        texts, pairs = _texts(X), read_pairs(self.pairs)
        pairs += reverse(pairs)
        twins = [replace_terms(text, pairs) for text in texts]
        differing = [row for row, twin in enumerate(twins) if twin != texts[row]]
        original = np.array([*range(len(texts)), *differing], dtype=np.intp)
        return texts + [twins[row] for row in differing], np.asarray(y)[original], original

    def fit(self, X: Any, y: Any) -> Self:
        """Train the model on the texts and their swapped copies."""
        self.limits_ = Limits.given(self.tolerance, self.min_ratio)
        texts, classes, _ = self.augment(X, y)
        self.labels_, _ = read_classes(y, self.positive)
        self.classes_ = np.sort(self.labels_)
        default = make_pipeline(TfidfVectorizer(), LogisticRegression())
        model = seeded(default if self.model is None else self.model, self.random_state or 0)
        self.plain_ = clone(model).fit(texts[: len(y)], classes[: len(y)])
        self.model_ = model.fit(texts, classes)
        self.summary_ = self._summary(X, y, "the fitting texts")
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each text's class."""
        check_is_fitted(self)
        return np.asarray(self.model_.predict(_texts(X)))

    @available_if(gives_chances)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The model's chance of each class, in the order of `classes_`."""
        check_is_fitted(self)
        return np.asarray(self.model_.predict_proba(_texts(X)))

    def check(self, X: Any, y: Any) -> Summary:
        """The plain model and this one, on new texts written with each side's terms in turn."""
        check_is_fitted(self)
        check_aligned([("X", X), ("y", y)])
        return replace(self._summary(X, y, "the texts given"), held_out=True)

    def _summary(self, X: Any, y: Any, which: str) -> Summary:
        pairs, texts = read_pairs(self.pairs), _texts(X)
        left, right = ([replace_terms(t, way) for t in texts] for way in (reverse(pairs), pairs))
        rows = [row for row in range(len(texts)) if left[row] != right[row]]
        if not rows:
            raise InputError("No text holds any of the terms. Give the terms that occur as pairs.")
        versions = [side[row] for side in (left, right) for row in rows]
        before, after = (m.predict(versions) == self.labels_[1] for m in (self.plain_, self.model_))
        was, now = (float(np.not_equal(*np.split(d, 2)).mean()) for d in (before, after))
        side = np.repeat([0, 1], len(rows))
        outcome = np.tile(read_classes(y, self.labels_[1])[1][rows], 2)
        sides = Grouper(("terms",), {}, tuple((term,) for term in pairs[0]))
        return Summary.of(
            Training(Sample(side[:, None]), side, sides, outcome, None),
            before,
            after,
            DEMOGRAPHIC_PARITY,
            self.limits_,
            method="Text twins",
            rows=f"{which} that hold a term, each written both ways",
            punitive=self.punitive,
            details={"flipped": {"before": was, "after": now}},
            remarks=[
                f"Swapping the terms changed {figures.percent(was)} of decisions before, and "
                f"{figures.percent(now)} after."
            ],
        )


def _texts(X: Any) -> list[str]:
    """A list, a series or a one-column table of texts. A blank is an empty text."""
    if isinstance(X, str) or getattr(X, "shape", (0,))[1:] not in ((), (1,)):
        raise InputError("X must be a list or one column of texts.")
    return ["" if text is None else str(text) for text in to_series(X, "X").to_list()]
