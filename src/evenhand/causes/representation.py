"""Representation bias: who is in the data, against who is in the population."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Unpack

from evenhand.audits.evidence import Evidence
from evenhand.audits.people import Counted, Options
from evenhand.causes import population as populations
from evenhand.causes.mix import LINE, Mix, mixes
from evenhand.measure.criteria import Verdict
from evenhand.report.blocks import Block, Finding, ranked
from evenhand.report.result import as_columns


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Representation(Evidence):
    """Each group's share of the data, and of the population."""

    kind: ClassVar[str] = "representation"
    title: ClassVar[str] = "Representation"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "Some groups are under-represented, beyond the limits.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether every group is well represented.",
        Verdict.PASS: "No group is under-represented beyond the limits.",
    }
    caution: ClassVar[str] = (
        "The population should be those whom the model will serve. The intervals take each row "
        "for a separate person."
    )

    mixes: tuple[Mix, ...]

    @property
    def findings(self) -> list[Finding]:
        return ranked([mix.finding(self.title) for mix in self.mixes])

    def details(self, full: bool) -> list[Block]:
        return [block for mix in self.mixes for block in mix.blocks(self.kind, full)]

    def entries(self) -> dict[str, Any]:
        return {"shares": [mix.to_dict() for mix in self.mixes]}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        return as_columns(LINE, [line for mix in self.mixes for line in mix.lines()])


def representation(
    data: Any = None,
    *,
    groups: Any,
    population: Any,
    population_size: str | None = None,
    count: Any = None,
    **options: Unpack[Options],
) -> Representation:
    """Compare each group's share of the data with its share of a population.

    Args:
        population: Sizes or shares by group, like `{"f": 51, "m": 49}` or `{"sex": {...}}`; or a
            file or frame with a row for each group, or for each person. Countries match by any
            usual name or ISO code, and get a world map.
        population_size: That table's column of sizes, where it is not plain.

    Other arguments, and the `Options`, are as in `audit`.

    >>> result = representation(groups=["m"] * 90 + ["f"] * 10, population={"f": 1, "m": 1})
    >>> print(result.findings[0].text)
    The f group is 10.0% of the data, against 50.0% of the population.
    """
    return of_people(Counted.count(locals()))


def of_people(people: Counted) -> Representation:
    """Where there is a training set, it is the one that must be representative."""
    people.need("groups")
    ours, side = populations.Reference(populations.censuses(people), [], ()), "the data"
    if "train" in people.given:
        ours, side = populations.of_rows(people.given["train"], people), "the training set"
    theirs = populations.of_population(people.given.get("population", {}), people)
    sides = side, "the population"
    found = mixes(ours.censuses, theirs.censuses, sides, people, either_way=False)
    notes = [*theirs.notes, *(note for mix in found for note in mix.notes)]
    return Representation(mixes=found, **people.provenance(*notes, files=ours.files + theirs.files))
