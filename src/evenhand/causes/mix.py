"""Each group's share of some rows, beside its share of a reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from evenhand.audits.people import Counted
from evenhand.audits.words import name_of
from evenhand.causes import countries
from evenhand.causes.population import Census
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Floats, finite, share
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.criteria import Criterion, Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import Group, attributes_title, group_title
from evenhand.measure.rates import Higher, Measure
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Finding, Grid, Row, Table
from evenhand.tables.names import fold

#: A share that is known exactly is treated as resting on this many people.
_EXACT = 1e15
_TOTALS = {("total",), ("all",), ("world",)}
LINE = ("attribute", "group", "n", "share", "low", "high", "reference_share", "ratio", "verdict")


@dataclass(frozen=True, eq=False)
class Mix:
    """The comparison has a measure for each of `groups`, and two sides: ours and the reference."""

    attributes: tuple[str, ...]
    groups: tuple[Group, ...]
    rows: Floats
    comparison: Comparison
    #: What to call the two sides.
    sides: tuple[str, str]
    #: Whether too large a share is a fault, as too small a one is.
    either_way: bool
    #: Each group's country code, if the groups are countries.
    places: tuple[str | None, ...]
    notes: tuple[str, ...]
    #: Our groups that the reference does not list, and so cannot be judged.
    unlisted: tuple[str, ...]

    @classmethod
    def of(
        cls, ours: Census, theirs: Census, sides: tuple[str, str], people: Counted, either_way: bool
    ) -> Self:
        names = [[str(group[0]) for group in census.groups] for census in (ours, theirs)]
        mapped = len(ours.attributes) == 1 and countries.are_countries(ours.attributes[0], *names)
        listed, notes, unlisted = _listed(ours, theirs, mapped, sides)

        def aligned(census: Census, amounts: Floats) -> Floats:
            at = _positions(census.groups, listed, mapped)
            return np.bincount(at, amounts, len(listed) + 1)[:-1].astype(float)

        held, wanted = aligned(ours, ours.amounts), aligned(theirs, theirs.amounts)
        if not (held @ wanted):
            raise InputError(
                f"No group of {listing(map(quote, ours.attributes))} is in both {sides[0]} "
                f"({listing(map(quote, names[0]), most=3)}) and {sides[1]} "
                f"({listing(map(quote, names[1]), most=3)}).\nSpell the groups alike in both."
            )
        value = np.array([held / held.sum(), wanted / wanted.sum()]).T
        sizes = [(ours.size or _EXACT) * held.sum() / ours.amounts.sum(), theirs.size or _EXACT]
        size = np.broadcast_to(sizes, value.shape)
        measures = tuple(Measure(str(at), "", Higher.NEITHER, True) for at in range(len(listed)))
        shared_by = people.shared_by * len(people.counts.plan.attribute_sets)
        terms = Terms(measures, (Criterion("mix", "", measures),), people.limits, shared_by)
        both = np.ones(2, dtype=bool)
        comparison = Comparison(
            terms,
            ("side",),
            ((sides[0],), (sides[1],)),
            size[0],
            Estimates(value, size, size),
            both,
        )
        places = tuple(countries.code_of(str(group[0])) for group in listed) if mapped else ()
        rows = aligned(ours, ours.rows)
        return cls(
            ours.attributes, listed, rows, comparison, sides, either_way, places, notes, unlisted
        )

    @property
    def title(self) -> str:
        return attributes_title(self.attributes)

    @property
    def shares(self) -> Floats:
        """Our share of each group, and the reference's."""
        return self.comparison.estimates.value.T

    @property
    def ratios(self) -> Floats:
        return share(*self.shares)

    def name(self, group: int) -> str:
        return group_title(self.groups[group])

    def positions(self, groups: Sequence[Group]) -> list[int]:
        """Where each of `groups` is among ours. One that was left out is just past the end."""
        return _positions(groups, self.groups, bool(self.places))

    def figure(self, group: int, side: int = 0) -> Interval:
        return Interval(*self.comparison.intervals[:, group, side].tolist())

    @cached_property
    def verdicts(self) -> list[Verdict]:
        verdicts = [gap.verdict for gap in self.comparison.contest.gaps]
        if self.either_way:
            return verdicts
        tolerances, ratios = self.comparison.terms.bounds
        least = np.maximum(self.shares[1] - tolerances, self.shares[1] * ratios)
        enough, over = self.comparison.intervals[1, :, 0] >= least, self.shares[0] > self.shares[1]
        return [
            Verdict.PASS if ok else Verdict.INCONCLUSIVE if above else verdict
            for verdict, ok, above in zip(verdicts, enough, over, strict=True)
        ]

    @property
    def verdict(self) -> Verdict:
        return Verdict.worst([*self.verdicts, *(Verdict.INCONCLUSIVE for _ in self.unlisted)])

    @cached_property
    def order(self) -> list[int]:
        """The groups, with failures first, and among them those that lack the most."""
        ours, theirs = self.shares
        fails = np.array([verdict is Verdict.FAIL for verdict in self.verdicts])
        return np.lexsort([np.where(fails, ours - theirs, -theirs), ~fails]).tolist()  # type: ignore[no-any-return]

    @property
    def surplus(self) -> list[int]:
        """The groups, from the one whose share most exceeds the reference's."""
        return np.argsort(self.shares[1] - self.shares[0], kind="stable").tolist()  # type: ignore[no-any-return]

    @property
    def absent(self) -> list[int]:
        """The reference's groups that have no rows here, largest first."""
        ours, theirs = self.shares
        return [g for g in np.argsort(-theirs, kind="stable").tolist() if theirs[g] and not ours[g]]

    def _named(self, groups: Sequence[int]) -> str:
        names = (name_of(self.attributes, self.groups[group]) for group in groups)
        return listing((quote(name) if "," in name else name for name in names), most=5)

    def finding(self, label: str) -> Finding:
        verdict, lead = self.verdict, self.order[0]
        here, there = self.sides
        if verdict is Verdict.FAIL:
            ours, theirs = map(figures.percent, self.shares[:, lead])
            name = name_of(self.attributes, self.groups[lead])
            text = f"The {name} group is {ours} of {here}, against {theirs} of {there}."
            others = [
                g for g in self.order[1:] if self.verdicts[g] is Verdict.FAIL and self.rows[g]
            ]
            aside = f"Also beyond the limits: {self._named(others)}." if others else ""
        elif verdict is Verdict.PASS:
            text, aside = (
                f"By {self.title}, each group's share of {here} is near its share of {there}.",
                "",
            )
        elif self.unlisted:
            text = f"There is no size in {there} for {listing(self.unlisted, most=4)}."
            aside = "Give one for every group. A file needs a header row."
        else:
            open_ = [g for g in self.order if self.verdicts[g] is Verdict.INCONCLUSIVE]
            text = f"No group's share of {here} is shown to be too far from that of {there}."
            aside = f"Unsettled: {self._named(open_)}."
        if absent := self.absent:
            text += (
                f" Absent from {here}: {self._named(absent)}, who are "
                f"{figures.percent(self.shares[1, absent].sum())} of {there}."
            )
        return Finding(verdict, f"{label}, by {self.title}", text, aside)

    def blocks(self, name: str, full: bool) -> list[Block]:
        # Those with too large a share are the other half of the story.
        most = 30 if full else 10
        shown = list(dict.fromkeys([*self.order[: most - most // 4], *self.surplus]))[:most]
        rows: list[Row] = [
            [
                self.name(group),
                f"{self.rows[group]:,.0f}",
                figures.cell(self.figure(group), True, not full),
                figures.points(self.shares[1, group]),
                f"{self.ratios[group]:.2f}" if self.shares[1, group] else figures.DASH,
            ]
            for group in shown
        ]
        caption = f"Shares of {listing(self.sides)}, in percent."
        if more := len(self.groups) - len(shown):
            caption += f" The JSON has {plural(more, 'more group')}."
        table = Table([self.title, "n", "Share", "Reference", "Ratio"], rows, caption)
        if not full:
            return [table]
        name = "_".join([name, *self.attributes])
        title = f"Share of {self.sides[0]} minus share of {self.sides[1]}"
        dots = [
            charts.Dot(
                self.name(group),
                Interval(*np.subtract(self.figure(group), self.shares[1, group]).tolist()),
                "worse" if self.verdicts[group] is Verdict.FAIL else "plain",
            )
            for group in shown
        ]
        blocks: list[Block] = [Grid([charts.dots(name, title, {self.title: dots}, True)]), table]
        if self.places:
            ratios = {
                p: float(r) for p, r in zip(self.places, self.ratios, strict=True) if p and r == r
            }
            blocks.insert(
                0, countries.world_map(f"{name}_map", f"Who is in {self.sides[0]}", ratios)
            )
        return blocks

    def lines(self) -> list[tuple[Any, ...]]:
        """Rows under the titles `LINE`."""
        return [
            (
                self.title,
                self.name(g),
                int(self.rows[g]),
                *self.figure(g),
                *self._against(g).values(),
            )
            for g in self.order
        ]

    def _against(self, group: int) -> dict[str, Any]:
        return {
            "reference_share": float(self.shares[1, group]),
            "ratio": finite(self.ratios[group]),
            "verdict": self.verdicts[group].value,
        }

    def to_dict(self) -> dict[str, Any]:
        where = [dict(zip(self.attributes, group, strict=True)) for group in self.groups]
        return {
            "attributes": list(self.attributes),
            "of": self.sides[0],
            "against": self.sides[1],
            "verdict": self.verdict.value,
            "absent": [where[group] for group in self.absent],
            "groups": [
                {"group": where[g], "n": int(self.rows[g]), "share": self.figure(g).to_dict()}
                | self._against(g)
                for g in self.order
            ],
        }


def mixes(
    ours: Sequence[Census],
    theirs: Sequence[Census],
    sides: tuple[str, str],
    people: Counted,
    either_way: bool = True,
) -> tuple[Mix, ...]:
    """A mix for each set of attributes that both sides have."""
    return tuple(
        Mix.of(own, other, sides, people, either_way)
        for own in ours
        for other in theirs
        if own.attributes == other.attributes
    )


def _key(group: Group, mapped: bool) -> tuple[str, ...]:
    """The same for every spelling of a group and, if they are `mapped`, of a country."""
    return tuple((mapped and countries.code_of(name or "")) or fold(name or "") for name in group)


def _positions(groups: Sequence[Group], listed: Sequence[Group], mapped: bool) -> list[int]:
    position = {_key(group, mapped): at for at, group in enumerate(listed)}
    return [position.get(_key(group, mapped), len(listed)) for group in groups]


def _listed(
    ours: Census,
    theirs: Census,
    mapped: bool,
    sides: tuple[str, str],
) -> tuple[tuple[Group, ...], tuple[str, ...], tuple[str, ...]]:
    """The groups to compare, under our names if we have them; notes; and our groups left out."""
    own, other = (
        {_key(group, mapped): group for group in reversed(c.groups)} for c in (ours, theirs)
    )
    # A table of sizes may leave a group out. Rows that lack it truly have none.
    unlisted = [name for name in own if name not in other and theirs.size is None]
    totals = [
        name
        for name, group in other.items()
        if name not in own
        and (name in _TOTALS or (mapped and not countries.code_of(str(group[0]))))
    ]
    everyone = other | own
    reasons = {
        f"Not listed in {sides[1]}, and so left out of the shares": unlisted,
        f"Taken for totals or regions in {sides[1]}, and left out": totals,
    }
    spelled = {name: quote(group_title(group)) for name, group in everyone.items()}
    notes = tuple(
        f"{reason}: {listing(sorted(spelled[name] for name in names), most=4)}."
        for reason, names in reasons.items()
        if names
    )
    left_out = {*unlisted, *totals}
    kept = tuple(group for name, group in reversed(everyone.items()) if name not in left_out)
    return kept, notes, tuple(sorted(spelled[name] for name in unlisted))
