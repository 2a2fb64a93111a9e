"""Evaluation bias: a test set that is unlike the people whom the model will meet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from evenhand.audits.people import Counted, Options
from evenhand.causes import population as populations
from evenhand.causes.mix import Mix, mixes
from evenhand.causes.representation import Representation
from evenhand.errors import InputError
from evenhand.measure import rates
from evenhand.measure.arrays import share
from evenhand.measure.confusion import Confusion
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.rates import Rate
from evenhand.report import figures
from evenhand.report.blocks import Block, Finding, Row, Table

_RATES = (rates.SELECTION_RATE, rates.ACCURACY, rates.TPR, rates.FPR, rates.PPV)


class Reweighted(NamedTuple):
    """One rate for everyone: as measured, and with the groups in the reference's mix."""

    mix: Mix
    rate: Rate
    measured: Interval
    reweighted: Interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EvaluationShift(Representation):
    """Each group's share of the test set, and what the overall rates would be in the reference."""

    kind: ClassVar[str] = "evaluation_shift"
    title: ClassVar[str] = "The test set's mix"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "The test set's mix of groups is unlike its reference, beyond the limits.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether the test set has the right mix.",
        Verdict.PASS: "The test set's mix of groups is within the limits of its reference.",
    }
    caution: ClassVar[str] = (
        "Reweighting corrects the mix of groups. It cannot speak for an absent group, or for a "
        "group whose tested members are unlike the rest."
    )

    rates: tuple[Reweighted, ...]

    @property
    def findings(self) -> list[Finding]:
        moves = [(abs(r.reweighted.value - r.measured.value), r) for r in self.rates]
        largest, entry = max(
            ((m, r) for m, r in moves if m == m), key=lambda p: p[0], default=(0, None)
        )
        if entry is None or largest < 0.001:
            return super().findings
        text = (
            f"With the mix of {entry.mix.title} in {entry.mix.sides[1]}, the {entry.rate.title} "
            f"would be {figures.percent(entry.reweighted.value)}, and not the "
            f"{figures.percent(entry.measured.value)} measured."
        )
        aside = f"The interval is {figures.span(entry.reweighted, True)}."
        return [*super().findings, Finding(None, "Reweighted rates", text, aside)]

    def details(self, full: bool) -> list[Block]:
        rows: list[Row] = [
            [figures.sentence_case(r.rate.title), r.mix.title]
            + [figures.cell(figure, True, not full) for figure in (r.measured, r.reweighted)]
            for r in self.rates
        ]
        table = Table(["Rate", "By", "Measured", "Reweighted"], rows, "Percentages.", 2)
        return [*super().details(full), *([table] if rows else [])]

    def entries(self) -> dict[str, Any]:
        listed = [
            {
                "attributes": list(entry.mix.attributes),
                "rate": entry.rate.name,
                "measured": entry.measured.to_dict(),
                "reweighted": entry.reweighted.to_dict(),
            }
            for entry in self.rates
        ]
        return super().entries() | {"rates": listed}


def evaluation_shift(
    data: Any = None,
    *,
    groups: Any,
    population: Any = None,
    population_size: str | None = None,
    train: Any = None,
    label: Any = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    count: Any = None,
    **options: Unpack[Options],
) -> EvaluationShift:
    """Compare a test set's groups with those of a `population` or, failing that, of `train`.

    Given decisions, it also works out the overall rates that the reference's mix would give.
    `train` needs only the group columns, and `population` is as in `representation`.

    >>> test = {"sex": ["m"] * 90 + ["f"] * 10, "hired": [1] * 90 + [0] * 10}
    >>> result = evaluation_shift(test, groups="sex", decision="hired", population={"f": 1, "m": 1})
    >>> round(result.rates[0].measured.value, 2), round(result.rates[0].reweighted.value, 2)
    (0.9, 0.5)
    """
    return of_people(Counted.count(locals()))


def of_people(people: Counted) -> EvaluationShift:
    people.need("groups", *["decision"] * people.has("decision"))
    given = people.given
    if "population" in given:
        theirs, side = populations.of_population(given["population"], people), "the population"
    elif "train" in given:
        theirs, side = populations.of_rows(given["train"], people), "the training set"
    else:
        raise InputError("Say what to compare the test set with: --population or --train FILE.")
    found = mixes(populations.censuses(people), theirs.censuses, ("the test set", side), people)
    notes = [*theirs.notes, *(note for mix in found for note in mix.notes)]
    return EvaluationShift(
        mixes=found,
        rates=tuple(r for mix in found if people.has("decision") for r in _reweighted(people, mix)),
        **people.provenance(*notes, files=theirs.files),
    )


def _reweighted(people: Counted, mix: Mix) -> list[Reweighted]:
    grouping = people.counts.grouped(mix.attributes)
    by_group = Confusion.of(people.counts, grouping)
    factors = np.append(np.nan_to_num(share(mix.shares[1], mix.shares[0])), 0)
    # The first line leaves the rows as they are, and the second gives them the reference's mix.
    weights = np.array([np.ones(len(grouping.groups)), factors[mix.positions(grouping.groups)]])
    overall = Confusion(
        (weights > 0) @ by_group.people, weights @ by_group.weight, weights**2 @ by_group.weight2
    )
    wanted = _RATES if people.has("label") else _RATES[:1]
    estimates = overall.rates(wanted)
    ends = estimates.ends(people.limits.confidence)
    return [
        Reweighted(mix, rate, *(Interval(*side) for side in ends[:, at].T.tolist()))
        for at, rate in enumerate(wanted)
    ]
