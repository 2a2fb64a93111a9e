"""Counts: the small table that every group question is answered from."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from evenhand import storage
from evenhand.errors import InputError
from evenhand.measure import levels
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.groups import Group
from evenhand.measure.plan import Plan

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Axis:
    """One dimension of the table: its names, and which of them each cell has."""

    names: tuple[str | None, ...]
    codes: Ints

    def renamed(self, new: Sequence[str | None], order: Iterable[str | None]) -> "Axis":
        """Give each name its `new` one. Names that become equal merge, listed in `order`."""
        position = {name: code for code, name in enumerate(order)}
        recode = np.array([position[name] for name in new], dtype=np.intp)
        return Axis(tuple(position), recode[self.codes])

    def total(self, amounts: Floats) -> Floats:
        """Sum `amounts` for each name."""
        return np.bincount(self.codes, amounts, len(self.names)).astype(float)

    def take(self, cells: Bools | Ints) -> "Axis":
        return Axis(self.names, self.codes[cells])

    @property
    def known(self) -> Bools:
        """The cells that are not blank."""
        return np.array([name is not None for name in self.names], dtype=bool)[self.codes]

    def __add__(self, other: "Axis") -> "Axis":
        order = tuple(dict.fromkeys((*self.names, *other.names)))
        return Axis(order, np.concatenate([self.codes, other.renamed(other.names, order).codes]))


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups that some attributes form, and which of them each cell belongs to."""

    attributes: tuple[str, ...]
    groups: tuple[Group, ...]
    index: Ints

    def total(self, amounts: Floats) -> Floats:
        """Sum `amounts` for each group."""
        return np.bincount(self.index, amounts, len(self.groups)).astype(float)

    def cross(self, amounts: Floats, slot: Ints, slots: int) -> Floats:
        """Sum `amounts` into a table of groups by slots."""
        flat = np.bincount(self.index * slots + slot, amounts, len(self.groups) * slots)
        return flat.reshape(-1, slots).astype(float, copy=False)


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """People counted by group, outcome, decision and score level.

    Make them with `evenhand.count`. Counts from different files, days or sites add with `+`,
    and `evenhand.audit` takes them in place of rows.

    >>> from evenhand import count
    >>> both = count(groups=["a", "b"], decision=[1, 0]) + count(groups=["a"], decision=[0])
    >>> int(both.people.sum())
    3
    """

    plan: Plan
    attributes: dict[str, Axis]
    label: Axis
    decision: Axis
    #: "rows" always; "people", "weight", "weight2" and the moments of figures where they apply.
    sums: dict[str, Floats]
    #: The lowest score of each cell's level, where scores were kept.
    score: Floats | None = None
    #: Whether a level may hold several scores that lie close together.
    levelled: bool = False
    notes: tuple[str, ...] = ()
    #: The files that were counted, so that no output replaces one. Never saved.
    files: tuple[str, ...] = field(default=())

    @property
    def rows(self) -> Floats:
        """How many rows each cell holds."""
        return self.sums["rows"]

    @property
    def people(self) -> Floats:
        """How many people each cell holds."""
        return self.sums.get("people", self.rows)

    @property
    def weight(self) -> Floats:
        """Each cell's total weight."""
        return self.sums.get("weight", self.people)

    @property
    def weight2(self) -> Floats:
        """The sum of squared weights, from which effective sizes come."""
        return self.sums.get("weight2", self.people)

    def take(self, cells: Bools | Ints) -> Self:
        """Keep some of the cells."""
        return replace(
            self,
            attributes={name: axis.take(cells) for name, axis in self.attributes.items()},
            label=self.label.take(cells),
            decision=self.decision.take(cells),
            sums={name: amounts[cells] for name, amounts in self.sums.items()},
            score=None if self.score is None else self.score[cells],
        )

    def grouped(self, attributes: Sequence[str]) -> Grouping:
        """The combinations of `attributes` that occur, in the order of their names."""
        axes = [self.attributes[name] for name in attributes]
        index, first = self.combinations(attributes)
        columns = ([axis.names[code] for code in axis.codes[first].tolist()] for axis in axes)
        return Grouping(tuple(attributes), tuple(zip(*columns, strict=True)), index)

    def combinations(self, attributes: Sequence[str]) -> tuple[Ints, Ints]:
        """Number the combinations of `attributes`, as `combine` does."""
        return combine([self.attributes[name].codes for name in attributes])

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        mine, theirs = asdict(self.plan), asdict(other.plan)
        for option in mine:
            if mine[option] != theirs[option]:
                raise InputError(
                    f"These counts were made with different options and cannot be added: {option} "
                    f"is {mine[option]} in one and {theirs[option]} in the other. Count them alike."
                )
        scores = [part.score for part in (self, other) if part.score is not None]
        both = Counts(
            self.plan,
            {name: self.attributes[name] + other.attributes[name] for name in self.plan.attributes},
            self.label + other.label,
            self.decision + other.decision,
            {name: np.concatenate([part, other.sums[name]]) for name, part in self.sums.items()},
            np.concatenate(scores) if len(scores) == 2 else None,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
            files=self.files + other.files,
        )
        return (both.on_levels() if self.levelled or other.levelled else both).merged()[0]

    def on_levels(self) -> Self:
        """Give every cell in a score level the same score, the lowest that anyone there has."""
        if self.score is None:
            return self
        side = None if self.plan.threshold is None else self.decision.codes
        return replace(self, score=levels.lowest_in_level(self.score, side), levelled=True)

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented  # sum() starts from 0

    def merged(self, *apart: Ints) -> tuple[Self, Ints]:
        """Merge cells that are alike, also in the codes `apart`. Gives one old cell of each too."""
        keys = [axis.codes for axis in (*self.attributes.values(), self.label, self.decision)]
        keys += apart
        if self.score is not None:
            keys.append(np.unique(self.score, return_inverse=True)[1])
        index, first = combine(keys)
        sums = {name: np.bincount(index, part).astype(float) for name, part in self.sums.items()}
        return replace(self.take(first), sums=sums), first

    def __repr__(self) -> str:
        by = ", ".join(self.plan.attributes)
        return f"<Counts of {self.rows.sum():,.0f} rows by {by}, in {len(self.rows):,} cells>"

    def to_dict(self) -> dict[str, Any]:
        """The document that `save` writes. Each list in it has one entry for each cell."""

        def spelled(axis: Axis) -> list[str | None]:
            return [axis.names[code] for code in axis.codes.tolist()]

        score = self.score
        return {
            "kind": "counts",
            "format": FORMAT,
            "options": asdict(self.plan),
            "attributes": {name: spelled(axis) for name, axis in self.attributes.items()},
            "label": spelled(self.label),
            "decision": spelled(self.decision),
            "score": None if score is None else [s if s == s else None for s in score.tolist()],
            "levelled": self.levelled,
            "sums": {name: amounts.tolist() for name, amounts in self.sums.items()},
            "notes": list(self.notes),
        }

    def save(self, path: storage.PathLike) -> None:
        """Write the counts as versioned JSON."""
        storage.write(path, json.dumps(self.to_dict(), allow_nan=False) + "\n", self.files)

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read counts that `save` wrote."""
        saved = storage.read_document(path, "counts", FORMAT)
        try:
            plan = Plan(**{name: _frozen(value) for name, value in saved["options"].items()})
            counts = cls(
                plan,
                {name: _axis(saved["attributes"][name]) for name in plan.attributes},
                _axis(saved["label"]),
                _axis(saved["decision"]),
                {name: np.array(saved["sums"][name], dtype=float) for name in sum_names(plan)},
                None if saved["score"] is None else np.array(saved["score"], dtype=float),
                bool(saved["levelled"]),
                tuple(map(str, saved["notes"])),
                (str(path),),
            )
            counts.take(np.ones(len(counts.rows), dtype=bool))  # raises unless all are as long
            amounts = np.array([counts.rows, counts.people, counts.weight, counts.weight2])
            if not np.isfinite(list(counts.sums.values())).all() or (amounts < 0).any():
                raise ValueError("a count is negative or not a number")
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error!r}). Count the rows again.") from error
        return counts


def figure_names(plan: Plan) -> list[str]:
    """The per-row figures whose means an audit of this plan needs."""
    if plan.task == "regression":
        errors = ["label", "error", "absolute_error", "squared_error"]
        return ["output", *(errors if plan.label is not None else [])]
    return ["output"] if plan.score is not None or plan.value is not None else []


def moments(plan: Plan) -> dict[str, tuple[int, int]]:
    """The sums kept for each figure: a suffix for each power of the weight and of the figure."""
    plain = {"": (1, 1), "^2": (1, 2)}
    return plain if plan.weight is None else plain | {"*w": (2, 1), "^2*w": (2, 2)}


def sum_names(plan: Plan) -> list[str]:
    """The keys of `Counts.sums`."""
    return [
        "rows",
        *(["people"] if plan.count is not None else []),
        *(["weight", "weight2"] if plan.weight is not None else []),
        *(figure + suffix for figure in figure_names(plan) for suffix in moments(plan)),
    ]


def combine(keys: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Number the combinations that occur, in order. Also returns one cell of each."""
    index = keys[0]
    for codes in keys[1:]:
        index = index * (codes.max(initial=0) + 1) + codes
        if index.max(initial=0) > 8 * len(index):  # too sparse to number by direct look-up
            index = np.unique(index, return_inverse=True)[1]
    occurs = np.bincount(index) > 0
    if not occurs.all():
        index = (np.cumsum(occurs) - 1)[index]
    first = np.empty(occurs.sum(), dtype=np.intp)
    first[index] = np.arange(len(index))
    return index, first


def _axis(values: list[str | None]) -> Axis:
    position = {name: code for code, name in enumerate(dict.fromkeys(values))}
    if not all(name is None or isinstance(name, str) for name in position):
        raise TypeError("a name is not text")
    return Axis(tuple(position), np.array([position[name] for name in values], dtype=np.intp))


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, list) else value
