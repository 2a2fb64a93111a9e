"""Individual fairness by the linear programme of Dwork and others (2012)."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from evenhand.audits.individuals.distance import Distance
from evenhand.audits.individuals.neighbours import all_distances, cells_of, read_distance
from evenhand.audits.individuals.programme import SLACK, best_chances
from evenhand.errors import InputError
from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import DEMOGRAPHIC_PARITY, Limits
from evenhand.measure.options import require_count, require_number
from evenhand.mitigate import learner, lottery
from evenhand.mitigate.base import Classifier, Training
from evenhand.mitigate.individuals import IndividualSummary
from evenhand.progress import working
from evenhand.report import figures
from evenhand.tables.sample import Sample

MOST_ANCHORS = 5000
_BLOCK = 2000


@dataclass(eq=False, repr=False, kw_only=True)
class LipschitzClassifier(Classifier):
    """Keeps any two people's chances of selection within `constant` times their distance.

    A linear programme sets the chances of some of the fitting rows, the anchors, for the highest
    accuracy that `model` expects. Everyone else gets a chance that fits the anchors', in a way
    that keeps the promise between any two people, seen in fitting or not.

    Args:
        model: A scikit-learn classifier with `predict_proba`. By default, boosted trees.
        groups: Protected columns, which neither the model nor the distance sees. May be `[]`.
        constant: With the default distance, 1 lets a chance go from 0 to 1 over one standard
            deviation. Lower is stricter.
        distance: Weights by column, a `Distance`, or a function of two rows given as dicts.
        k: How many neighbours of each anchor the programme starts from.
        most_rows: How many anchors, up to 5,000.
        id: The column that the lottery is keyed on, in place of the row's values.
        lottery: If False, `predict` selects from a chance of 0.5, and the promise holds only for
            `predict_proba`.

    `bins`, `positive`, `punitive` and `random_state` are as in `Reweighing`.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": ["f", "m"] * 50, "years": range(100)})
    >>> model = LipschitzClassifier(groups="sex").fit(X, X["years"] >= 50)
    >>> model.predict_proba(pl.DataFrame({"years": [10, 49, 50, 90]}))[:, 1].round(1).tolist()
    [0.0, 0.5, 0.5, 1.0]
    """

    model: Any = field(default=None, kw_only=False)
    constant: float = 1.0
    distance: Any = None
    k: int = 10
    most_rows: int = 2000
    id: str | int | None = None
    lottery: bool = True
    random_state: int | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Train the model, and solve for the anchors' chances."""
        require_number("constant", self.constant, 1e-12, 1e12, "above 0, like 1")
        require_count("k", self.k, 1, 100)
        require_count("most_rows", self.most_rows, 2, MOST_ANCHORS)
        if self.model is not None and not hasattr(self.model, "predict_proba"):
            raise InputError("model needs predict_proba, to say what each decision would gain.")
        training, seed = self._training(X, y), self.random_state or 0
        id_column = None if self.id is None else training.X.name(self.id)
        hidden = [*training.grouper.columns, *filter(None, [id_column])]
        plain = learner.Learner.of(self.model, training.X, hidden, seed)
        inputs = plain.inputs(training.X)
        likely = learner.scores(plain.fit(inputs, training.y), inputs)

        self.columns_ = plain.features.names
        self.draw_ = lottery.Draw(id_column, tuple(self.columns_), self.random_state)
        rows = self._own(training.X)
        self.distance_ = read_distance(self.distance, rows)
        cell, first = cells_of(rows, self.distance_)
        drawn = cell[np.random.default_rng(seed).permutation(len(rows))]
        # Cells are taken in the order in which random people reach them, so large ones come first.
        chosen = drawn[np.sort(np.unique(drawn, return_index=True)[1])][: self.most_rows]
        self.anchors_ = rows.take(first[chosen]).native
        anchors = Sample(self.anchors_)
        allowed = self.constant * all_distances(self.distance_, anchors, anchors)
        gain = np.bincount(cell, 2 * likely - 1).astype(float)
        self.chances_ = best_chances(gain[chosen], allowed, self.k)
        self.line_ = self._steepest_line(rows, likely)
        self._conclude(training, likely >= 0.5)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each decision, in the order of `classes_`."""
        chances = self._chances(self._sample(X))
        return self._columns(chances)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's decision. The same person always draws the same ticket."""
        sample = self._sample(X)
        chances = self._chances(sample)
        selected = self.draw_.tickets(sample) < chances if self._draws else chances >= 0.5
        return np.asarray(self.labels_[selected.astype(np.intp)])

    @property
    def _draws(self) -> bool:
        """An array with no groups named gets a warning, and no lottery."""
        return self.lottery and self.groups is not None

    def _own(self, sample: Sample) -> Sample:
        """The columns that the distance sees, in a frame, which keeps their names when cut."""
        return Sample(sample.only(self.columns_).polars())

    def _steepest_line(self, rows: Sample, likely: Floats) -> tuple[Floats, float] | None:
        """The slopes and height of a linear chance that rises as fast as the constant allows."""
        selected = likely >= 0.5
        if not isinstance(self.distance_, Distance) or selected.all() or not selected.any():
            return None
        line = LogisticRegression(solver="newton-cg", tol=1e-3).fit(
            self.distance_.points(rows), selected
        )
        scale = self.constant / (np.linalg.norm(line.coef_) or np.inf)
        return scale * line.coef_[0], float(0.5 + scale * line.intercept_[0])

    def _chances(self, sample: Sample) -> Floats:
        rows, anchors = self._own(sample), Sample(self.anchors_)
        blocks = np.array_split(np.arange(len(rows)), 1 + len(rows) // _BLOCK)
        found = []
        with working("Placing people among the anchors", len(blocks)) as step:
            for block in blocks:
                found.append(self._extended(rows.take(block), anchors))
                step()
        return np.concatenate(found)

    def _extended(self, rows: Sample, anchors: Sample) -> Floats:
        """The least and the most that the anchors allow both keep the promise, as the line does.

        So does the middle one of the three, at every point.
        """
        allowed = self.constant * all_distances(self.distance_, rows, anchors)
        least, most = (self.chances_ - allowed).max(axis=1), (self.chances_ + allowed).min(axis=1)
        guess = (least + most) / 2
        if self.line_ is not None and isinstance(self.distance_, Distance):
            guess = self.distance_.points(rows) @ self.line_[0] + self.line_[1]
        return np.asarray(np.clip(np.median([least, guess, most], axis=0), 0, 1))

    def _conclude(self, training: Training, plain: NDArray[np.bool_]) -> None:
        """Check the promise on a fresh draw of the rows, and write `summary_`."""
        random = np.random.default_rng([self.random_state or 0, 1])
        drawn = np.sort(random.permutation(len(plain))[: self.most_rows])
        checked = training.take(drawn)
        before, after = plain[drawn].astype(float), self._chances(checked.X)
        entrants = (after > SLACK) & (after < 1 - SLACK)
        if self._draws:
            self.draw_.require_fair(checked.X, checked.group, entrants)

        rows = self._own(checked.X)
        allowed = self.constant * all_distances(self.distance_, rows, rows) + SLACK
        was, now = (
            float((np.abs(p[:, None] - p) > allowed).any(axis=1).mean()) for p in (before, after)
        )
        self.summary_ = IndividualSummary.of(
            checked,
            before,
            after if self._draws else (after >= 0.5).astype(float),
            DEMOGRAPHIC_PARITY,
            Limits.given(),
            method="Lipschitz classifier",
            rows=f"{len(drawn):,} of the fitting rows",
            target="lipschitz",
            reached=not now,
            outcome=(
                "The share of people whose chance is too far from a lookalike's went from "
                f"{figures.percent(was)} to {figures.percent(now)}."
            ),
            remarks=[f"{figures.percent(entrants.mean())} of people enter a lottery."]
            * self._draws,
            details={"constant": self.constant, "violated": {"before": was, "after": now}},
            punitive=self.punitive,
        )
