"""`lipschitz`: do any two people's scores differ by more than their distance allows?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Unpack

import numpy as np

from evenhand.audits.evidence import Evidence
from evenhand.audits.individuals.pairs import Lookalikes, Pair, pair_table
from evenhand.audits.people import Options, People
from evenhand.errors import plural
from evenhand.measure.arrays import finite
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.options import require_number
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Finding, Table

#: An excess this small is rounding.
_SLACK = 1e-6
_MULTIPLES = (0.25, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Violations(Evidence):
    """Who has a neighbour whose score differs by more than `constant` times their distance."""

    kind: ClassVar[str] = "lipschitz"
    title: ClassVar[str] = "Lipschitz violations"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "Some people who are alike get scores further apart than the limit allows.",
        Verdict.PASS: "No neighbours' scores are further apart than the limit allows.",
    }
    caution: ClassVar[str] = (
        "Only near neighbours are compared. The distance and the constant are judgements."
    )
    concerns_groups: ClassVar[bool] = False

    constant: float
    #: How many of the `n` people measured have such a neighbour.
    violated: int
    n: int
    #: Their share, at this constant and at others.
    shares: Mapping[float, Interval]
    #: The smallest constant that all neighbours meet: infinite if identical people differ.
    needed: float
    pairs: tuple[Pair, ...]

    @property
    def findings(self) -> list[Finding]:
        text = (
            f"{self.violated:,} of {plural(self.n, 'person', 'people')} "
            f"({figures.percent(self.shares[self.constant].value)}) have a neighbour whose score "
            f"differs by more than {self.constant:g} times their distance."
        )
        aside = f"The smallest constant that all meet is {figures.number(self.needed)}."
        if np.isinf(self.needed):
            aside = "No constant would do, since some identical people have different scores."
        return [Finding(Verdict.FAIL if self.violated else Verdict.PASS, self.title, text, aside)]

    def details(self, full: bool) -> list[Block]:
        title = "People with a violation"
        rows = [[f"{limit:g}", figures.cell(part, True)] for limit, part in self.shares.items()]
        dots = [
            charts.Dot(f"constant {limit:g}", part, "plain" if limit == self.constant else "faint")
            for limit, part in self.shares.items()
        ]
        return [
            *([charts.dots("violations", title, {"": dots}, True)] if full else []),
            Table(["Constant", title], rows, "Percentages, with intervals."),  # type: ignore[arg-type]
            *pair_table(self.pairs, "The pairs that are furthest over the limit."),
        ]

    def entries(self) -> dict[str, Any]:
        return {
            "constant": self.constant,
            "violated": self.violated,
            "n": self.n,
            "share": self.shares[self.constant].to_dict(),
            "constant_needed": finite(self.needed),
            "by_constant": [{"constant": c, **part.to_dict()} for c, part in self.shares.items()],
            "pairs": [pair._asdict() for pair in self.pairs],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        value, low, high = zip(*self.shares.values(), strict=True)
        return {"constant": list(self.shares), "value": value, "low": low, "high": high}


def lipschitz(
    data: Any,
    *,
    score: Any,
    constant: float = 1.0,
    features: Sequence[str] | None = None,
    groups: Any = None,
    k: int = 10,
    distance: Any = None,
    examples: int = 0,
    id: str | None = None,
    most_rows: int | None = None,
    random_state: int | None = None,
    **options: Unpack[Options],
) -> Violations:
    """Check Dwork's condition, |score - score'| <= `constant` * distance, among neighbours.

    With the default distance, a constant of 1 lets a chance go from 0 to 1 over one standard
    deviation of one feature. The other options are those of `consistency`.

    >>> people = {"income": [10, 11, 50, 51], "chance": [0.1, 0.1, 0.9, 0.2]}
    >>> lipschitz(people, score="chance", k=1).violated
    2
    """
    return of_people(People.read(locals()))


def of_people(people: People) -> Violations:
    constant = people.given.get("constant", 1.0)
    require_number("constant", constant, 1e-12, 1e12, "above 0, like 1")
    people.need("score")
    alike = Lookalikes.of(people, people.values("score"))
    other, difference = alike.unlike()
    apart = alike.neighbours.apart
    with np.errstate(divide="ignore", invalid="ignore"):
        steepest = np.where(difference > _SLACK, (difference - _SLACK) / apart, 0).max(axis=1)
    excess = difference - constant * apart
    return Violations(
        constant=float(constant),
        violated=int((steepest > constant).sum()),
        n=len(steepest),
        shares={
            float(limit): alike.overall((steepest > limit).astype(float), True)
            for limit in np.multiply(_MULTIPLES, constant)
        },
        needed=float(steepest.max()),
        pairs=alike.pairs(other, np.where(excess > _SLACK, excess, np.nan)),
        **people.provenance(*alike.notes),
    )
