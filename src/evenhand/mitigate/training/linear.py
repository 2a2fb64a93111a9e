"""Logistic regression with a fairness penalty."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import expit

from evenhand.errors import unknown
from evenhand.measure.arrays import Floats
from evenhand.measure.options import require_number
from evenhand.mitigate.retrained import LogOddsClassifier
from evenhand.mitigate.training.constraints import Constraints, LinearRates, trainable
from evenhand.mitigate.training.penalties import PENALTIES, Penalty
from evenhand.progress import working
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample

#: The strengths that are tried in turn, and how often the last step is then halved.
_STRENGTHS = 0.03 * 3.0 ** np.arange(10)
_HALVINGS = 4


@dataclass(eq=False, repr=False, kw_only=True)
class FairLogisticRegression(LogOddsClassifier):
    """A linear model that minimises the log loss plus `strength` times a fairness penalty.

    Args:
        groups: The protected column of X, or a list of them for their intersection.
        penalty: "gap" for the differences between groups in the criterion's rates, or
            "prejudice" for Kamishima's mutual information.
        strength: By default, about the least at which the decisions meet the limits.
        sharpness: The penalty sees `expit(sharpness * score)` as the chance of selection. At 1,
            as published, it evens out mean probabilities, which can leave decisions uneven.
        C: The inverse of the ridge penalty on the standardised columns, as in scikit-learn.

    The other parameters are those of `FairBoosting`. `coef_` is in the units of
    `features_.dense`: standard scores, flags for blanks, and a column for each category.

    >>> import polars as pl
    >>> random = np.random.default_rng(0)
    >>> group, skill = random.integers(2, size=2000), random.normal(size=2000)
    >>> X = pl.DataFrame({"group": group, "skill": skill, "zone": group + random.random(2000)})
    >>> y = skill + group + random.normal(size=2000) > 0.5
    >>> FairLogisticRegression(groups="group", tolerance=0.05).fit(X, y).summary_.met
    True
    """

    criterion: str = "equalized_odds"
    penalty: str = "gap"
    strength: float | None = None
    sharpness: float = 4.0
    C: float = 1.0

    title = "Fair logistic regression"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients under the limits."""
        criterion = trainable(self.criterion)
        self._check_options()
        training = self._training(X, y, sample_weight)
        rates = LinearRates.of(training, criterion)
        self.features_ = Features.fit(training.X, self._hidden, training.weight)
        people = len(training.y) if training.weight is None else training.weight.sum()
        problem = Problem(
            self.features_.dense(training.X),
            training.y.astype(float),
            rates,
            PENALTIES[self.penalty](rates),
            self.sharpness,
            ridge=1 / (self.C * people),
        )
        with working(self.title):
            self.plain_ = plain = problem.plain()
            if self.strength is None:
                constraints = Constraints.of(rates, self.limits_, problem.selected(plain))
                self.strength_, fitted = _weakest(problem, constraints, plain)
            else:
                self.strength_ = float(self.strength)
                fitted = problem.solve(plain, self.strength_, problem.whitening(plain))
        self.coef_, self.intercept_ = fitted[:-1], float(fitted[-1])
        return self._conclude(
            training,
            problem.score(plain) > 0,
            problem.score(fitted) > 0,
            aimed=self.strength is None,
            details={"penalty": self.penalty, "strength": self.strength_},
            remarks=rates.remarks(training.grouper),
        )

    def _check_options(self) -> None:
        if self.penalty not in list(PENALTIES):
            raise unknown("There is no penalty", str(self.penalty), PENALTIES)
        if self.strength is not None:
            require_number("strength", self.strength, 0, 1e9, "of 0 or more, like 1")
        require_number("sharpness", self.sharpness, 0.01, 100, "from 0.01 to 100")
        require_number("C", self.C, 1e-9, 1e9, "from 1e-9 to 1e9")

    def _score(self, sample: Sample) -> Floats:
        return self.features_.dense(sample) @ self.coef_ + self.intercept_

    def _plain(self, sample: Sample) -> NDArray[Any]:
        return np.asarray(self.features_.dense(sample) @ self.plain_[:-1] + self.plain_[-1] > 0)


@dataclass(frozen=True, eq=False)
class Problem:
    """The objective, over a vector of coefficients that ends with the intercept."""

    matrix: Floats
    y: Floats
    rates: LinearRates
    penalty: Penalty
    sharpness: float
    ridge: float

    def score(self, theta: Floats) -> Floats:
        return np.asarray(self.matrix @ theta[:-1] + theta[-1])

    def selected(self, theta: Floats) -> Floats:
        return self.rates.selected(self.score(theta) > 0)

    def objective(self, theta: Floats, strength: float) -> tuple[float, Floats]:
        """Its value and its gradient."""
        score, weight, coefficients = self.score(theta), self.rates.weight, theta[:-1]
        softplus = np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score)))
        value = weight @ (softplus - self.y * score) + self.ridge / 2 * coefficients @ coefficients
        slope = _logistic(score) - self.y
        if strength:
            chance = _logistic(self.sharpness * score)
            unfairness, by_cell = self.penalty(self.rates.selected(chance))
            value += strength * unfairness
            slope += (strength * self.sharpness * by_cell)[self.rates.cell] * chance * (1 - chance)
        slope *= weight
        return float(value), np.append(slope @ self.matrix + self.ridge * coefficients, slope.sum())

    def whitening(self, theta: Floats) -> Floats:
        """Coordinates in which the log loss is round near `theta`, so that few steps are needed."""
        chance = expit(self.score(theta))
        root = np.sqrt(self.rates.weight * np.maximum(chance * (1 - chance), 1e-4))
        scaled = self.matrix * root[:, None]
        edge = (root @ scaled)[None]
        hessian = np.block([[scaled.T @ scaled, edge.T], [edge, root @ root]])
        hessian += max(self.ridge, 1e-10) * np.eye(len(theta))
        return np.asarray(solve_triangular(cholesky(hessian), np.eye(len(theta))))

    def solve(
        self, start: Floats, strength: float, whitening: Floats, slack: float = 1e-4
    ) -> Floats:
        def whitened(step: Floats) -> tuple[float, Floats]:
            value, gradient = self.objective(start + whitening @ step, strength)
            return value, gradient @ whitening

        options: Any = {"gtol": slack, "ftol": slack**2, "maxiter": 200}
        found = minimize(whitened, 0 * start, jac=True, method="L-BFGS-B", options=options)
        return np.asarray(start + whitening @ found.x)

    def plain(self) -> Floats:
        """Ordinary logistic regression: roughly, and then finely from there."""
        theta = np.zeros(self.matrix.shape[1] + 1)
        for slack in (1e-2, 1e-5):
            theta = self.solve(theta, 0, self.whitening(theta), slack)
        return theta


def _logistic(score: Floats) -> Floats:
    """`expit`, by a function that NumPy computes several times faster."""
    return 0.5 + 0.5 * np.tanh(0.5 * score)


def _weakest(problem: Problem, constraints: Constraints, plain: Floats) -> tuple[float, Floats]:
    """About the least strength that meets the limits, or else the one that comes nearest."""
    whitening = problem.whitening(plain)
    fits = {0.0: plain}
    excess = {0.0: constraints.worst(problem.selected(plain))}

    def meets(strength: float, start: float) -> bool:
        fits[strength] = problem.solve(fits[start], strength, whitening)
        excess[strength] = constraints.worst(problem.selected(fits[strength]))
        return not excess[strength]

    weak = 0.0
    for strong in _STRENGTHS.tolist() if excess[0] else []:
        if meets(strong, weak):
            for _ in range(_HALVINGS):
                middle = (weak + strong) / 2
                weak, strong = (weak, middle) if meets(middle, weak) else (middle, strong)
            break
        weak = strong
    best = min(fits, key=lambda strength: (excess[strength], strength))
    return best, fits[best]
