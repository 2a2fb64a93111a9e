"""One person: edited, set beside their nearest opposite, and moved to another group."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.audits.causal.model import CausalModel
from evenhand.audits.causal.moves import copies_of
from evenhand.audits.individuals.distance import Distance
from evenhand.audits.words import Words
from evenhand.explorer.predictors import Answer
from evenhand.explorer.slicing import Slicing
from evenhand.explorer.world import World
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.groups import BLANK
from evenhand.report import figures
from evenhand.report.blocks import Block, Row, Table, Text
from evenhand.tables.edits import with_columns
from evenhand.tables.features import without_ids
from evenhand.tables.names import spell
from evenhand.tables.sample import Sample

_MOST_FLIPS = 12
#: For an amount, "the other decision" is a prediction this many standard deviations away.
_DIFFERENT_AMOUNT = 0.5


@dataclass(frozen=True)
class Setting:
    """The slices and thresholds in force on the page."""

    slicing: Slicing
    thresholds: Sequence[Floats]

    def decisions(self, model: int, answer: Answer, slices: Ints) -> NDArray[Any]:
        """Whether each is selected, or their class, or their amount."""
        if self.slicing.world.task == "binary":
            return answer.number >= self.thresholds[model][slices]
        return answer.number if answer.classes is None else answer.classes

    def in_words(self, answers: Sequence[Answer], slices: Ints) -> list[list[str]]:
        """For each row, what each model says."""
        world, columns = self.slicing.world, []
        verb = Words(world.punitive).verb
        for model, answer in enumerate(answers):
            pairs = zip(
                answer.number.tolist(), self.decisions(model, answer, slices).tolist(), strict=True
            )
            if world.task == "binary":
                columns.append(
                    [f"{figures.number(x)}, {'' if yes else 'not '}{verb}" for x, yes in pairs]
                )
            elif world.task == "regression":
                columns.append([figures.number(x, 4) for x, _ in pairs])
            else:
                columns.append(
                    [name + f" ({figures.number(x)})" * bool(answer.by_class) for x, name in pairs]
                )
        return [list(row) for row in zip(*columns, strict=True)]

    def said_of(self, rows: Ints) -> list[list[str]]:
        """What the models say of real people."""
        answers = [
            Answer(a.number[rows], None if a.classes is None else a.classes[rows], a.by_class)
            for a in self.slicing.world.answers
        ]
        return self.in_words(answers, self.slicing.index[rows])

    def asked_about(self, sample: Sample) -> list[list[str]]:
        """What the models say of people who may not exist."""
        answers = [predictor.ask(sample) for predictor in self.slicing.world.predictors]
        return self.in_words(answers, self.slicing.grouper.codes(sample, cure=None))


def values_of(sample: Sample) -> dict[str, str]:
    """The first row, as text."""
    return {name: sample.axis(name).names[0] or "" for name in sample.names}


def _differences(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    def short(text: str) -> str:
        return (
            f"{float(text):.5g}"
            if len(text) > 12 and text.lstrip("-").replace(".", "", 1).isdigit()
            else text or BLANK
        )

    changed = (
        f"{name}: {short(before[name])} \N{RIGHTWARDS ARROW} {short(value)}"
        for name, value in after.items()
        if value != before[name]
    )
    return "; ".join(changed) or "no change"


@dataclass(frozen=True, eq=False)
class Inspector:
    world: World

    @property
    def _models(self) -> list[str]:
        return [predictor.name for predictor in self.world.predictors]

    def current(self, row: int, changes: Mapping[str, Any]) -> Sample:
        return self.world.edited(
            np.array([row]), {name: [value] for name, value in changes.items()}
        )

    def history(self, setting: Setting, row: int, edits: Sequence[Mapping[str, Any]]) -> Table:
        """What the models say of the person as they are, and after each edit."""
        world = self.world
        actual = world.as_text(row)
        rows: list[Row] = [["As they are", *setting.said_of(np.array([row]))[0]]]
        if edits and world.live:
            touched = dict.fromkeys(name for edit in edits for name in edit)
            changes = {
                name: [edit.get(name, actual.get(name)) for edit in edits] for name in touched
            }
            said = setting.asked_about(world.edited(np.full(len(edits), row), changes))
            rows += [
                [_differences(actual, {n: self._shown(n, v) for n, v in edit.items()}), *own]
                for edit, own in zip(edits, said, strict=True)
            ]
        outcome = (
            ""
            if world.outcome is None
            else f"Outcome: {world.label} = {spell(world.outcome[row]) or BLANK}."
        )
        return Table([f"Row {world.numbers[row]:,}", *self._models], rows, outcome)

    def _shown(self, name: str, typed: Any) -> str:
        """An edit as the models get it. A slip of the hand must not pass for a known value."""
        column, text = self.world.column(name), self.world.as_held(name, typed) or ""
        new = text and not column.dtype.is_numeric() and not (column == text).any()
        return f"{text} (nobody has this value)" if new else text

    @cached_property
    def _space(self) -> tuple[Distance, NDArray[np.float32], NDArray[np.float32]]:
        frame = self.world.frame
        kept = without_ids(c for c in frame if c.name not in self.world.groups)[0]
        distance = Distance.fit(frame[kept])
        points = np.vstack(
            [distance.points(part).astype(np.float32) for part in frame.iter_slices(50_000)]
        )
        return distance, points, np.einsum("ij,ij->i", points, points)

    def nearest(self, setting: Setting, row: int, person: Sample) -> tuple[list[Block], int | None]:
        """The most alike real person to whom the first model gives another decision."""
        world = self.world
        theirs = setting.decisions(0, world.answers[0], setting.slicing.index)
        own = theirs[row]
        if world.live:
            own = setting.decisions(
                0, world.predictors[0].ask(person), setting.slicing.grouper.codes(person, None)
            )[0]
        other = (
            np.abs(theirs - own) > _DIFFERENT_AMOUNT * theirs.std()
            if world.task == "regression"
            else theirs != own
        )
        other[row] = False
        if not other.any():
            return [Text("Everyone else gets the same decision.", "aside")], None
        distance, points, lengths = self._space
        apart = lengths - 2 * points @ distance.points(person)[0].astype(np.float32)
        found = int(np.where(other, apart, np.inf).argmin())
        differences = _differences(
            values_of(person), values_of(world.people.take(np.array([found])))
        )
        table = Table(
            [f"Row {world.numbers[found]:,} differs in", *self._models],
            [[differences, *setting.said_of(np.array([found]))[0]]],
        )
        return [table], found

    @cached_property
    def _causal(self) -> CausalModel:
        return CausalModel.fit(
            self.world.people.native, groups=list(self.world.groups), graph=self.world.graph or {}
        )

    def in_other_groups(self, setting: Setting, person: Sample) -> list[Block]:
        """The flip test and, given a causal graph, the counterfactual."""
        world = self.world
        if not (world.groups and world.live):
            return [Text("This needs a model and --group COL.", "aside")]
        own = values_of(person)
        moves = [
            (name, value)
            for name in world.groups
            for value in self._values[name]
            if spell(value) != own[name]
        ]
        ways: dict[str, Callable[[Any, Mapping[str, Any]], Any]] = {
            "Flip test: only the group changes": self._causal.flipped
        }
        if world.graph:
            ways["Counterfactual: what the group affects changes too"] = self._causal.counterfactual
        blocks: list[Block] = []
        for title, way in ways.items():
            others = [
                Sample(way(self._restated(person, *move).native, dict([move])))
                for move in moves[:_MOST_FLIPS]
            ]
            rows = [
                [_differences(own, values_of(other)), *setting.asked_about(other)[0]]
                for other in others
            ]
            blocks.append(Table([title, *self._models], rows))
        hint = (
            "A model can pass the flip test and still use proxies. Add --graph CHILD=PARENTS to "
            "follow them."
        )
        return blocks if world.graph else [*blocks, Text(hint, "aside")]

    def _restated(self, person: Sample, name: str, value: Any) -> Sample:
        """The person, with the columns that only restate a group as they are in another."""
        member = (self.world.column(name) == value).arg_true()[:1]
        lent = {c: self.world.people.series(c).gather(member) for c in self._copies[name]}
        return with_columns(person, lent) if lent else person

    @cached_property
    def _copies(self) -> dict[str, tuple[str, ...]]:
        world = self.world
        others = [c for c in world.people.names if c not in (*world.groups, *(world.graph or ()))]
        axes = {name: world.people.axis(name) for name in world.groups}
        return {
            name: copies_of(world.people, np.where(axis.known, axis.codes, -1), others)
            for name, axis in axes.items()
        }

    @cached_property
    def _values(self) -> dict[str, list[Any]]:
        counted = {
            name: self.world.column(name).drop_nulls().value_counts(sort=True, name="\0")
            for name in self.world.groups
        }
        return {name: counts[:_MOST_FLIPS, 0].to_list() for name, counts in counted.items()}
