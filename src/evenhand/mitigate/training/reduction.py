"""The exponentiated-gradient reduction (Agarwal et al. 2018): fair training for any learner."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from evenhand.measure.arrays import Floats
from evenhand.measure.options import require_count
from evenhand.mitigate import lottery
from evenhand.mitigate.retrained import Wrapper
from evenhand.mitigate.training.constraints import Constraints, LinearRates, Multipliers, trainable
from evenhand.progress import working
from evenhand.tables.sample import Sample

#: Stop when no mixture could be more accurate by this much.
_CLOSE_ENOUGH = 0.001
#: Less accuracy than this is not worth a lottery.
_NO_GAIN = 0.0002
#: What the mixture pays for each unit by which it oversteps a limit.
_EXCESS_PRICE = 100
#: The share of the fits that the gradient steps get in which to reach the limits.
_PATIENCE = 2 / 3
#: A mixture needs fits on both sides of a limit, so a price must not creep up to it.
_LEAST_RISE = 0.2
_ROUNDING = 1e-9


@dataclass(eq=False, repr=False, kw_only=True)
class ExponentiatedGradient(Wrapper):
    """Refit `model` under changing costs, and mix the fits into one that meets the limits.

    Where the mixed models disagree about a person, a lottery decides. It is keyed on the `id`
    column, or else on the row's values, so the same person always gets the same answer.
    `predict_proba` gives the chance of each decision. The protected column is not needed to
    predict.

    With `lottery=False` the best single fit is kept, which may cost accuracy or miss the limits.
    `max_fits` limits how often the model is fitted. The other parameters are those of
    `Reweighing`, except that the criterion and its limits are what training aims at.

    >>> import polars as pl
    >>> from sklearn.linear_model import LogisticRegression
    >>> random = np.random.default_rng(0)
    >>> group, skill = random.integers(2, size=2000), random.normal(size=2000)
    >>> X = pl.DataFrame({"group": group, "skill": skill, "zone": group + random.random(2000)})
    >>> y = skill + group + random.normal(size=2000) > 0.5
    >>> ExponentiatedGradient(LogisticRegression(), groups="group").fit(X, y).summary_.met
    True
    """

    criterion: str = "equalized_odds"
    id: str | int | None = None
    lottery: bool = True
    max_fits: int = 30

    title = "Exponentiated gradient"

    @property
    def _hidden(self) -> tuple[str, ...]:
        return (*super()._hidden, *([] if self.id_ is None else [self.id_]))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model on reweighed rows until a mixture of the fits meets the limits."""
        criterion = trainable(self.criterion)
        require_count("max_fits", self.max_fits, 2, 10_000)
        training = self._training(X, y, sample_weight)
        self.id_ = None if self.id is None else training.X.name(self.id)
        rates = LinearRates.of(training, criterion)
        inputs = self._start(training)
        models, decisions, shares = self._search(rates, inputs)

        used = np.flatnonzero(shares > _ROUNDING)
        self.models_, self.shares_ = [models[i] for i in used], shares[used] / shares[used].sum()
        chance = _mixed(self.shares_, [decisions[i] for i in used])
        entrants, remarks = (chance > 0) & (chance < 1), rates.remarks(training.grouper)
        self.draw_ = lottery.Draw(self.id_, tuple(self.learner_.features.names), self.random_state)
        if in_lottery := float(entrants.mean()):
            self.draw_.require_fair(training.X, training.group, entrants)
            remarks.append(f"A lottery decides for {in_lottery:.1%} of people.")
        details = {"fits": len(models), "models": len(used), "in_lottery": in_lottery}
        return self._conclude(
            training, decisions[0], chance, aimed=True, details=details, remarks=remarks
        )

    def _search(self, rates: LinearRates, inputs: Any) -> tuple[list[Any], list[Any], Floats]:
        """Every model that was fitted, its decisions, and its share of the best mixture."""
        models, decisions = [self.plain_], [self.plain_.predict(inputs).astype(bool)]
        selected = [rates.selected(decisions[0])]
        constraints = Constraints.of(rates, self.limits_, selected[0])
        if not constraints.worst(selected[0]):
            return models, decisions, np.ones(1)
        multipliers = Multipliers(constraints, selected[0])
        asked = []
        with working(self.title) as advance:
            for _ in range(self.max_fits - 1):
                asked.append(multipliers.prices)
                costs = constraints.costs(multipliers.prices)[rates.cell]
                weight = np.abs(costs) * rates.weight
                model = self.learner_.fit(
                    inputs, (costs < 0).astype(np.intp), weight / weight.mean()
                )
                models.append(model)
                decisions.append(model.predict(inputs).astype(bool))
                selected.append(rates.selected(decisions[-1]))
                advance()

                excesses = np.array([constraints.excess(one) for one in selected])
                errors = np.array(selected) @ constraints.errors
                mixture = _best_mixture(errors, excesses)
                # At any prices, the learner's best answer bounds what a mixture can achieve.
                bounds = (errors + np.array(asked) @ excesses.T).min(axis=1)
                worst = excesses.max(axis=1).clip(0)
                if mixture.excess > _ROUNDING and len(models) > _PATIENCE * self.max_fits:
                    # The steps have stalled. The mixture's prices point at the fit that it lacks.
                    growth = 1.5 * multipliers.prices.sum() / mixture.prices.sum()
                    multipliers.prices = np.minimum(growth * mixture.prices, multipliers.most)
                elif (mixture.excess if self.lottery else worst.min()) > _ROUNDING:
                    multipliers.update(excesses[-1], _LEAST_RISE)
                elif mixture.error - bounds.max() > _CLOSE_ENOUGH:
                    # The mixture's own prices swing widely, so the best so far steady them.
                    prices = (mixture.prices + asked[bounds.argmax()]) / 2
                    multipliers.prices = np.minimum(prices, multipliers.most)
                else:
                    break
        single = np.lexsort([errors, worst])[0]
        if not self.lottery or (not worst[single] and errors[single] < mixture.error + _NO_GAIN):
            return models, decisions, np.eye(len(models))[single]
        return models, decisions, mixture.shares

    def _chance(self, sample: Sample) -> Floats:
        inputs = self.learner_.inputs(sample)
        return _mixed(self.shares_, [model.predict(inputs) for model in self.models_])

    def _selected(self, sample: Sample) -> NDArray[Any]:
        chance = self._chance(sample)
        return chance > (self.draw_.tickets(sample) if len(self.models_) > 1 else 0.5)

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each decision, in the order of `classes_`. It is no measure of risk."""
        return self._columns(self._chance(self._sample(X)))


def _mixed(shares: Floats, decisions: list[Any]) -> Floats:
    """Each row's chance of being selected: exactly 0 or 1 where the models agree."""
    return np.asarray(np.round(shares @ np.array(decisions, dtype=float), 12))


class _Mixture(NamedTuple):
    shares: Floats
    error: float
    excess: float
    #: What each constraint costs it at the margin.
    prices: Floats


def _best_mixture(errors: Floats, excesses: Floats) -> _Mixture:
    """The most accurate mixture of the models that meets the limits, or else comes nearest."""
    models, constraints = excesses.shape
    solved = linprog(
        np.append(errors, _EXCESS_PRICE),
        A_ub=np.column_stack([excesses.T, -np.ones(constraints)]),
        b_ub=np.zeros(constraints),
        A_eq=[np.append(np.ones(models), 0)],
        b_eq=[1],
    )
    assert solved.x is not None  # noqa: S101 - any one model, with its excess, is a solution
    shares = solved.x[:-1]
    return _Mixture(shares, float(errors @ shares), solved.x[-1], -solved.ineqlin.marginals)
