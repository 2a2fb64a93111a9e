"""How well each person was served, as one figure for each row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.audits.people import People
from evenhand.errors import InputError, unknown
from evenhand.measure import rates
from evenhand.measure.arrays import Floats
from evenhand.measure.confusion import cell_positions
from evenhand.measure.rates import (
    EVERYONE,
    FN,
    FP,
    LABELLED,
    TN,
    TP,
    Higher,
    Measure,
    Rate,
    indicator,
)

ERROR_RATE = replace(
    rates.ACCURACY, name="error_rate", title="error rate", higher=Higher.WORSE, of=FP | FN
)
_RATES = {rate.name: rate for rate in (ERROR_RATE, *rates.RATES)}


class RowFigure(NamedTuple):
    """A measure that is the mean of `values`. NaN marks a row that it is not about."""

    measure: Measure
    values: Floats

    def sign(self, punitive: bool) -> int:
        """1 if a higher figure is worse service, and otherwise -1. More errors always are."""
        measure = self.measure
        counted = measure.of if isinstance(measure, Rate) else EVERYONE
        if measure.higher is Higher.WORSE or counted in FP | FN:
            return 1
        return 1 if punitive and counted not in TP | TN else -1

    @property
    def scales(self) -> dict[str, float]:
        """The standard deviation that the default tolerance follows, if the figure has units."""
        known = self.values[~np.isnan(self.values)]
        has_units = not self.measure.percent and ((known < 0) | (known > 1)).any()
        return {self.measure.name: float(known.std())} if has_units else {}


def output(people: People) -> RowFigure:
    """What people got: the decision, or else a score or a value, or else the label."""
    roles = people.rows.roles
    if people.has("decision") and people.counts.plan.task != "regression":
        return of_rate(people, rates.SELECTION_RATE)
    for role in ("decision", "score", "value"):
        if role in roles:
            mean = Measure(
                f"mean_{role}", f"mean {roles[role]}", Higher.MORE_SELECTED, False, False
            )
            return RowFigure(mean, people.values(role))
    if not people.has("label"):
        raise InputError("Say what to look at: --decision, --score, --value or --label COL.")
    return of_rate(people, rates.BASE_RATE)


def service(people: People, rate: str | None) -> RowFigure:
    """The rate of that name; or else the errors, if there are any to see; or else the output."""
    if rate is not None:
        if rate not in _RATES:
            raise unknown("There is no rate", rate, _RATES)
        return of_rate(people, _RATES[rate])
    if not (people.has("label") and people.has("decision")):
        return output(people)
    error = np.abs(people.values("decision") - people.values("label"))
    if people.counts.plan.task == "regression":
        return RowFigure(rates.MAE, error)
    return RowFigure(ERROR_RATE, np.minimum(error, 1))


def of_rate(people: People, rate: Rate) -> RowFigure:
    """1 for the rows that a rate counts, and 0 for the others that it is about."""
    people.need(
        *["label"] * (rate.among in LABELLED), *["decision"] * (rate is not rates.BASE_RATE)
    )
    if people.counts.plan.task == "regression":
        raise InputError(f"The {rate.title} needs yes-or-no outcomes. Leave out the rate.")
    cell = cell_positions(people.counts)
    return RowFigure(rate, np.where(indicator(rate.among), indicator(rate.of), np.nan)[cell])
