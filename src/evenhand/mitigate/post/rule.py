"""A decision rule: for each group, the chance of selection at each score."""

import json
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from evenhand import storage
from evenhand.errors import FairnessWarning, InputError
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.levels import shortest_between
from evenhand.measure.thresholds.menu import Menu
from evenhand.mitigate import lottery
from evenhand.tables.models import finite_scores
from evenhand.tables.names import spell
from evenhand.tables.sample import Grouper, Sample

FORMAT = 1
#: A handful of unusual scores says nothing about the scale.
FEW_SCORES, _SCORES_TO_CHECK = 5, 1000
_UNSEEN_CURE = "Fit on rows that include them, or choose a fallback, as in --fallback overall."


class Steps(NamedTuple):
    """Scores under the first threshold get `chances[0]`; from threshold i on, `chances[i + 1]`."""

    thresholds: tuple[float, ...]
    chances: tuple[float, ...]

    @classmethod
    def of(cls, menu: Menu, mix: Floats, group: int) -> "Steps":
        start, stop = menu.starts[group : group + 2]
        thresholds, chances = [], [float(mix[start])]
        for offer in start + 1 + np.flatnonzero(mix[start + 1 : stop - 1]):
            at = float(menu.threshold[offer])
            thresholds.append(tidy_threshold(float(menu.next_lower[offer]), at))
            chances.append(chances[-1] + float(mix[offer]))
        if not mix[stop - 1]:
            chances[-1] = 1.0
        # Two offers that select the same people may have been tidied to one threshold.
        kept = [
            i for i, t in enumerate(thresholds) if all(t < later for later in thresholds[i + 1 :])
        ]
        return cls(
            tuple(thresholds[i] for i in kept), (chances[0], *(chances[i + 1] for i in kept))
        )

    @classmethod
    def plain(cls, threshold: float) -> "Steps":
        return cls((threshold,), (0.0, 1.0)) if math.isfinite(threshold) else cls((), (0.0,))

    def words(self) -> str:
        """The steps as a person would say them."""

        def who(chance: float) -> str:
            return {0: "nobody", 1: "everyone"}.get(chance, f"{100 * chance:.3g}% by lottery")  # type: ignore[call-overload, no-any-return]

        parts = [
            f"{who(c)} from {spell(t)}"
            for t, c in zip(self.thresholds, self.chances[1:], strict=True)
        ]
        lowest = [who(self.chances[0]) + " below that" * bool(parts)] * (
            self.chances[0] > 0 or not parts
        )
        return "; ".join([*reversed(parts), *lowest])

    def to_dict(self) -> dict[str, Any]:
        steps = zip(self.thresholds, self.chances[1:], strict=True)
        return {
            "chance_below": self.chances[0],
            "steps": [{"from_score": score, "chance": chance} for score, chance in steps],
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Steps":
        thresholds = tuple(float(step["from_score"]) for step in saved["steps"])
        chances = (
            float(saved["chance_below"]),
            *(float(step["chance"]) for step in saved["steps"]),
        )
        if not all(a < b for a, b in pairwise((-math.inf, *thresholds, math.inf))):
            raise ValueError("a group's scores must rise from step to step")
        if not all(a <= b for a, b in pairwise((0, *chances, 1))):
            raise ValueError("chances must be from 0 to 1, and never fall as the score rises")
        return cls(thresholds, chances)


def tidy_threshold(below: float, at: float) -> float:
    """A short number that selects the score `at` and not the score `below`.

    It keeps clear of both, since a model's score can change in its last digit with the batch.
    """
    if not math.isfinite(below) or (at.is_integer() and below.is_integer() and at - below == 1):
        return at
    low, high = below + (at - below) / 4, at - (at - below) / 4
    return shortest_between(low, high) if below <= low < high <= at else at


@dataclass(frozen=True)
class Rule:
    """Thresholds by group, which can be saved as readable JSON and applied anywhere.

    The same person always gets the same answer from it.

    Get one from `thresholds(...).rule`, from a fitted post-processor's `rule_`, or from
    `Rule.load`. Then `predict` decides for a frame, and `evenhand.apply` for a file.
    """

    #: The protected columns, and the groups that were seen in fitting.
    grouper: Grouper
    #: For each group, the scores at which its chance of a yes rises.
    steps: Sequence[Steps]
    #: The column that holds the score.
    score: str = "score"
    #: The column that a lottery is keyed on or, without one, the columns whose values it uses.
    id: str | None = None
    key: tuple[str, ...] = ()
    #: Whether a lottery is needed that the values in `key` are too alike to draw.
    needs_id: bool = False
    random_state: int = 0
    #: The steps for a group that was not seen in fitting. Without them, such a group is an error.
    fallback: Steps | None = None
    #: How the rule was made. No decision depends on it.
    about: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        """Thresholds and chances as steps by groups. The fallback is last, at the code -1."""
        steps = [*self.steps, self.fallback or Steps((), (0.0,))]
        most = max(len(one.thresholds) for one in steps)
        thresholds = [[*s.thresholds, *[np.inf] * (most - len(s.thresholds))] for s in steps]
        chances = [[*s.chances, *[1.0] * (most + 1 - len(s.chances))] for s in steps]
        return np.array(thresholds).T.copy(), np.array(chances)

    @property
    def has_lottery(self) -> bool:
        """Whether anyone's decision is left to chance."""
        return any(0 < chance < 1 for steps in self.steps for chance in steps.chances)

    @property
    def keyed_on(self) -> lottery.Draw:
        return lottery.Draw(self.id, self.key, self.random_state)

    def groups_of(self, sample: Sample) -> Ints:
        """Each row's place among the rule's groups."""
        return self.grouper.codes(sample, None if self.fallback else _UNSEEN_CURE)

    @property
    def _fitted_range(self) -> Sequence[float]:
        return self.about.get("score_range", (-np.inf, np.inf))  # type: ignore[no-any-return]

    def off_scale(self, scores: Floats) -> int:
        """How many of the scores lie well outside those that the rule was fitted on."""
        low, high = self._fitted_range
        return int(((scores < low - (high - low) / 10) | (scores > high + (high - low) / 10)).sum())

    @property
    def scale_message(self) -> str:
        low, high = self._fitted_range
        return (
            f"Most scores lie outside the {low:.3g} to {high:.3g} that the rule was fitted on.\n"
            "Put them on the same scale."
        )

    def chances(self, group: Ints, scores: Floats) -> Floats:
        """Each person's chance of a yes, given their score and group."""
        thresholds, chances = self._tables
        step = group * chances.shape[1]
        for threshold in thresholds:
            step += scores >= threshold[group]
        return np.asarray(chances.ravel()[step])

    def draw(self, sample: Sample, chances: Floats) -> Bools:
        """Turn chances into decisions."""
        decisions = chances >= 1
        if self.has_lottery:
            if self.needs_id:
                raise lottery.needs_id()
            entrants = np.flatnonzero((chances > 0) & ~decisions)
            if len(entrants):
                decisions[entrants] = self.keyed_on.tickets(sample, entrants) < chances[entrants]
        return decisions

    def chance(self, X: Any) -> Floats:
        """Each row's chance of a positive decision, from a frame with its score and its group."""
        sample = Sample(X)
        return self.new_chances(sample, column_scores(sample, self.score))

    def new_chances(self, sample: Sample, scores: Floats) -> Floats:
        """`chances` for new people, with a warning if their scores seem to be on another scale."""
        some = scores[:: len(scores) // _SCORES_TO_CHECK + 1]
        if len(some) > FEW_SCORES and self.off_scale(some) > 0.9 * len(some):
            warnings.warn(self.scale_message, FairnessWarning, 4)
        return self.chances(self.groups_of(sample), scores)

    def predict(self, X: Any) -> Ints:
        """1 for each row that is selected, and otherwise 0."""
        return self.draw(Sample(X), self.chance(X)).astype(np.intp)

    def to_dict(self) -> dict[str, Any]:
        """The rule as `save` writes it."""
        columns = self.grouper.columns
        return {
            "kind": "rule",
            "format": FORMAT,
            "about": dict(self.about),
            "score": self.score,
            "attributes": list(columns),
            "bins": {name: list(edges) for name, edges in self.grouper.bins.items()},
            "groups": [
                {"group": dict(zip(columns, names, strict=True)), **steps.to_dict()}
                for names, steps in zip(self.grouper.groups, self.steps, strict=True)
            ],
            "fallback": self.fallback and self.fallback.to_dict(),
            "lottery": {
                "id": self.id,
                "columns": list(self.key),
                "needs_id": self.needs_id,
                "random_state": self.random_state,
            },
        }

    def save(self, path: storage.PathLike) -> None:
        """Write the rule as versioned JSON."""
        storage.write(
            path, json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n", self.files
        )

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read a rule that `save` wrote, or that a person has edited since."""
        saved = storage.read_document(path, "rule", FORMAT)
        try:
            columns, draw = tuple(map(str, saved["attributes"])), saved["lottery"]
            names = tuple(tuple(spell(e["group"][c]) for c in columns) for e in saved["groups"])
            if len(set(names)) < len(names):
                raise ValueError("a group is listed twice")
            bins = {name: tuple(map(float, edges)) for name, edges in saved["bins"].items()}
            return cls(
                Grouper(columns, bins, names),
                tuple(map(Steps.from_dict, saved["groups"])),
                str(saved["score"]),
                spell(draw["id"]),
                tuple(map(str, draw["columns"])),
                bool(draw["needs_id"]),
                int(draw["random_state"]),
                None if saved["fallback"] is None else Steps.from_dict(saved["fallback"]),
                dict(saved["about"]),
                (str(path),),
            )
        except KeyError as error:
            raise InputError(f"{path} is not a whole rule: it lacks the key {error}.") from error
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a sound rule: {error}.") from error


def column_scores(sample: Sample, column: str) -> Floats:
    return finite_scores(sample.numbers(column), f'Column "{column}"')
