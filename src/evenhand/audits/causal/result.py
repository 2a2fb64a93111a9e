"""The result of the flip test and of the counterfactual test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from evenhand.audits.evidence import Evidence
from evenhand.errors import listing
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Finding, Grid, Row, Table, Text, ranked
from evenhand.report.result import as_columns


class Effect(NamedTuple):
    """What moving people from one group to another does to one of a model's outputs."""

    attribute: str
    source: str
    target: str
    #: "decision" or "score".
    output: str
    n: int
    #: The mean size of the change, up or down: for decisions, the share that change.
    changed: Interval
    #: The mean change, which is `direct` plus `through_proxies`.
    total: Interval
    direct: Interval
    through_proxies: Interval
    #: `through_proxies` by column.
    via: dict[str, Interval]
    #: None for a score, where the model's decisions are judged instead.
    verdict: Verdict | None

    @property
    def parts(self) -> dict[str, Interval]:
        names = ("changed", "total", "direct", "through_proxies")
        return {name: getattr(self, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        return {
            "attribute": self.attribute,
            "from": self.source,
            "to": self.target,
            "output": self.output,
            "n": self.n,
            **{name: part.to_dict() for name, part in self.parts.items()},
            "via": {name: part.to_dict() for name, part in self.via.items()},
            "verdict": self.verdict and self.verdict.value,
        }


class Example(NamedTuple):
    """One person whose result would change."""

    who: str
    attribute: str
    source: str
    target: str
    actual: float
    otherwise: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FlipTest(Evidence):
    """What changing a protected attribute, and nothing else, does to a model's answers."""

    kind: ClassVar[str] = "flip_test"
    title: ClassVar[str] = "Flip test"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "The model's answers change when only a protected attribute does.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether the changes exceed the limit.",
        Verdict.PASS: "Changing only a protected attribute keeps the answers within the limit.",
    }
    caution: ClassVar[str] = (
        "This tests direct use only. A model that works through proxies passes it; the "
        "counterfactual test follows those."
    )
    _supposing: ClassVar[str] = "with nothing else changed"

    effects: tuple[Effect, ...]
    #: The largest mean change allowed.
    tolerance: float
    examples: tuple[Example, ...]

    def effect(self, source: object, target: object, output: str | None = None) -> Effect:
        """The effect of moving from one group to another, on decisions if the model makes them."""
        for effect in self.effects:
            if effect[1:3] == (str(source), str(target)) and output in (None, effect.output):
                return effect
        raise KeyError((source, target, output))

    def _leads(self) -> Iterator[Effect]:
        """For each attribute, the move with the worst verdict and the best-supported change."""
        for attribute in dict.fromkeys(effect.attribute for effect in self.effects):
            own = [e for e in self.effects if e.attribute == attribute and e.verdict]
            worst = Verdict.worst(e.verdict for e in own if e.verdict)
            leaders = [effect for effect in own if effect.verdict is worst]
            yield max(leaders, key=lambda e: (e.output == "decision", e.changed.low))

    @property
    def findings(self) -> list[Finding]:
        return ranked([self._finding(effect) for effect in self._leads()])

    def _finding(self, effect: Effect) -> Finding:
        label, decided = f"{self.title}, by {effect.attribute}", effect.output == "decision"
        if not any(e.changed.value for e in self.effects if e.attribute == effect.attribute):
            text = f"No answer changes with {effect.attribute}, {self._supposing}."
            return Finding(effect.verdict, label, text)
        size = figures.amount(effect.changed.value, decided)
        outcome = f"{size} would get the other decision"
        if not decided:
            outcome = f"their scores would move by {size} on average"
        text = (
            f"Had people with {effect.attribute} = {effect.source} been {effect.target}, "
            f"{self._supposing}, {outcome}."
        )
        aside = (
            f"The interval is {figures.span(effect.changed, decided)}. "
            f"The {'selection rate' if decided else 'mean score'} would "
            f"{'fall' if effect.total.value < 0 else 'rise'} by "
            f"{figures.distance(abs(effect.total.value), decided)}"
        )
        if effect.via:
            sign = -1 if effect.total.value < 0 else 1
            direct, proxies = (
                figures.distance(sign * part.value + 0.0, decided)
                for part in (effect.direct, effect.through_proxies)
            )
            aside += f": {direct} directly and {proxies} through {listing(effect.via, most=4)}"
        return Finding(effect.verdict, label, text, f"{aside}.")

    def details(self, full: bool) -> list[Block]:
        blocks: list[Block] = [Grid([self._chart(e) for e in self._leads()])] if full else []
        outputs = list(dict.fromkeys(effect.output for effect in self.effects))
        blocks += [self._table(output, full) for output in outputs[: 2 if full else 1]]
        limit = figures.amount(self.tolerance, outputs[0] == "decision")
        what = "decisions that change" if outputs[0] == "decision" else "mean change of score"
        blocks.append(
            Text(f"Limit on the {what}: {limit if self.tolerance else 'none may'}.", "aside")
        )
        if self.examples:
            header = ["Person", "Attribute", "From", "To", "Got", "Would get"]
            rows = [[*e[:4], *(f"{output:.4g}" for output in e[4:])] for e in self.examples]
            blocks.append(Table(header, rows, "The largest changes.", 4))
        return blocks

    def _table(self, output: str, full: bool) -> Table:
        own = [effect for effect in self.effects if effect.output == output]
        shown = sorted(own, key=lambda effect: -effect.changed.low)[: 20 if full else 8]
        titles = ["Changed", "Total", "Direct", "Proxies"][: 4 if own[0].via else 2]
        decided = output == "decision"
        rows: list[Row] = []
        for effect in shown:
            cells = [figures.cell(part, decided, not full) for part in effect.parts.values()]
            bare = len(titles) > 2 and not full
            move = f"{effect.attribute}: {effect.source} \N{RIGHTWARDS ARROW} {effect.target}"
            rows.append(
                [move, f"{effect.n:,}", *(c.text if bare else c for c in cells)][: len(titles) + 2]
            )
        caption = "Percentage points." if decided else "In the score's own units."
        caption += " Changed counts moves in both directions; total is the net change."
        if more := len(own) - len(shown):
            caption += f" The JSON has {more:,} more."
        return Table([f"Effect on {output}s", "n", *titles], rows, caption)

    def _chart(self, effect: Effect) -> Block:
        dots = [charts.Dot("Total", effect.total, "worse"), charts.Dot("Direct", effect.direct)]
        dots += [charts.Dot(f"Through {name}", part) for name, part in effect.via.items()]
        title = f"Change in {effect.output}s, from {effect.source} to {effect.target}"
        name = f"{self.kind}_{effect.attribute}"
        return charts.dots(name, title, {effect.attribute: dots}, effect.output == "decision")

    def entries(self) -> dict[str, Any]:
        return {
            "tolerance": self.tolerance,
            "effects": [effect.to_dict() for effect in self.effects],
            "examples": [example._asdict() for example in self.examples],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        """One row for each move, output and part of the effect."""
        rows = [
            (*effect[:4], name, *part, effect.n)
            for effect in self.effects
            for name, part in (
                effect.parts | {f"via {c}": p for c, p in effect.via.items()}
            ).items()
        ]
        titles = ("attribute", "from", "to", "output", "part", "value", "low", "high", "n")
        return as_columns(titles, rows)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Counterfactual(FlipTest):
    """What changing a protected attribute, and all that it affects, does to a model's answers."""

    kind: ClassVar[str] = "counterfactual"
    title: ClassVar[str] = "Counterfactual test"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        **FlipTest.headlines,
        Verdict.FAIL: "Under this graph, people would get other answers in another group.",
        Verdict.PASS: "Under this graph, answers would stay within the limit in another group.",
    }
    caution: ClassVar[str] = (
        "This holds only if the graph is right, and no unrecorded cause links the attribute to "
        "the columns that it is said to affect. The data cannot check that."
    )
    _supposing: ClassVar[str] = "with all that follows from it"
