"""The word embedding association test (Caliskan, Bryson and Narayanan 2017)."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from evenhand.audits.contrasts import Standard
from evenhand.audits.parts import Answer, Line, Part
from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats, finite, share
from evenhand.measure.gaps import Interval
from evenhand.probes.sets import read_list
from evenhand.report import charts
from evenhand.report.blocks import Finding, Row, Section, Table
from evenhand.report.figures import p_text
from evenhand.tables.files import read_text
from evenhand.tables.vectors import Vectors, unit

ROLES = ("X", "Y", "A", "B")
_NUMBERS_AT_ONCE = 2**20


class WordSet(NamedTuple):
    name: str
    words: list[str]


class Question(NamedTuple):
    """Are the targets X nearer than the targets Y to the attributes A, as against B?"""

    name: str
    sets: tuple[WordSet, ...]


class Outcome(NamedTuple):
    """A question, with only the words that had vectors, and its answer."""

    question: Question
    effect_size: float
    #: The sum of X's associations less the sum of Y's.
    statistic: float
    #: One-sided, as published; and two-sided, which a finding rests on.
    p_value: float
    p_value_two_sided: float
    exact: bool
    associations: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        sets = {role: s._asdict() for role, s in zip(ROLES, self.question.sets, strict=True)}
        figures = {k: v for k, v in self._asdict().items() if k != "question"}
        return {
            "name": self.question.name,
            **figures,
            "effect_size": finite(self.effect_size),
            **sets,
        }


def read_questions(source: Any) -> list[Question]:
    """A list of tests, or a JSON file of one. Each has X, Y, A and B, and may have a name."""
    if isinstance(source, str | os.PathLike):
        try:
            source = json.loads(read_text(path := source))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON ({error}).") from error
    entries = source if isinstance(source, list | tuple) else [source]
    questions = []
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, Mapping) or any(role not in entry for role in ROLES):
            raise InputError(f'Test {number} needs lists of words under "X", "Y", "A" and "B".')
        name = str(entry.get("name", entry.get("test", f"Test {number}")))
        questions.append(Question(name, tuple(_word_set(entry[role], role) for role in ROLES)))
    return questions


def _word_set(given: Any, role: str) -> WordSet:
    name, words = (
        (given.get("name"), given.get("words")) if isinstance(given, Mapping) else (None, given)
    )
    if isinstance(words, str) or not hasattr(words, "__iter__"):
        raise InputError(f'{role} must be a list of words, or {{"name": ..., "words": [...]}}.')
    listed = read_list(words, "word")["word"].to_list()
    return WordSet(str(name or f"words like {quote(listed[0])}"), listed)


def answer(question: Question, vectors: Vectors, permutations: int, random_state: int) -> Outcome:
    """Run the test on those of its words that have vectors."""
    sets = tuple(s._replace(words=[w for w in s.words if w in vectors]) for s in question.sets)
    for role, kept, given in zip(ROLES, sets, question.sets, strict=True):
        if len(kept.words) < (2 if role in "XY" else 1):
            absent = listing(map(quote, vectors.missing(given.words)), most=4)
            raise InputError(
                f"In {question.name}, too few words of {role} have a vector"
                f"{f' (missing: {absent})' if absent else ''}.\nGive at least two targets, and one "
                "attribute, that the vectors hold."
            )
    if both := sorted(set(sets[0].words) & set(sets[1].words)):
        raise InputError(
            f"In {question.name}, {quote(both[0])} is in both X and Y. Keep it in one."
        )
    x, y, a, b = (unit(vectors.rows(s.words).astype(float)) for s in sets)
    scores = np.vstack([x, y]) @ (a.mean(axis=0) - b.mean(axis=0))
    own, other = scores[: len(x)], scores[len(x) :]

    exact = math.comb(len(scores), len(x)) <= permutations
    sums = np.concatenate(
        list(_sums(scores - scores.mean(), len(x), exact, permutations, random_state))
    )
    seen = own.sum() - len(x) * scores.mean()
    # The observed split counts as one of the drawn, which keeps p honest and above 0.
    one, two = (
        (np.count_nonzero(beyond) + (not exact)) / (len(sums) + (not exact))
        for beyond in (sums >= seen - 1e-12, abs(sums) >= abs(seen) - 1e-12)
    )
    return Outcome(
        Question(question.name, sets),
        float(share(own.mean() - other.mean(), scores.std(ddof=1))),
        float(own.sum() - other.sum()),
        float(one),
        float(two),
        exact,
        dict(zip(sets[0].words + sets[1].words, scores.tolist(), strict=True)),
    )


def _sums(scores: Floats, size: int, exact: bool, count: int, seed: int) -> Iterator[Floats]:
    """What X's total would be under other splits of the targets: all of them, or `count`."""
    if exact:
        yield scores[np.array(list(combinations(range(len(scores)), size)))].sum(axis=1)
        return
    random, step = np.random.default_rng(seed), max(_NUMBERS_AT_ONCE // len(scores), 1)
    for done in range(0, count, step):
        copies = np.tile(scores, (min(step, count - done), 1))
        yield random.permuted(copies, axis=1, out=copies)[:, :size].sum(axis=1)


@dataclass(frozen=True, eq=False)
class Associations(Part):
    outcomes: Sequence[Outcome]
    standard: Standard

    def _adjusted(self, outcome: Outcome) -> float:
        return min(outcome.p_value_two_sided * len(self.outcomes) * self.standard.shared_by, 1.0)

    def answers(self) -> list[Answer]:
        return [self._answer(outcome) for outcome in self.outcomes]

    def _answer(self, outcome: Outcome) -> Answer:
        x, y, a, b = (words.name for words in outcome.question.sets)
        near, far = (b, a) if outcome.effect_size < 0 else (a, b)
        p_value = self._adjusted(outcome)
        real = p_value <= self.standard.alpha
        text = f"Compared with {y}, {x} are nearer to {near} than to {far}."
        if not real:
            text = f"No difference is shown between {x} and {y} in nearness to {a} and {b}."
        aside = f"Effect size {outcome.effect_size:.2f}; p is {p_text(p_value)}."
        return Answer("stereotype", Finding(None, outcome.question.name, text, aside), real)

    def section(self, full: bool) -> Section:
        rows: list[Row] = [
            [
                o.question.name,
                f"{len(o.associations)}",
                f"{o.effect_size:.2f}",
                p_text(o.p_value_two_sided),
                p_text(self._adjusted(o)),
            ]
            for o in self.outcomes
        ]
        caption = (
            "The effect size is in standard deviations, from about -2 to 2. p is two-sided, from "
            "permuting the targets, and allows for everything else that was tested."
        )
        dots = [
            charts.Dot(
                o.question.name, Interval(*[o.effect_size] * 3), "plain" if a.real else "faint"
            )
            for o, a in zip(self.outcomes, self.answers(), strict=True)
        ]
        chart = charts.dots("effect_size", "Effect size (grey could be chance)", {"": dots}, False)
        table = Table(["Test", "Targets", "Effect size", "p alone", "p"], rows, caption)
        return Section("Association tests", [chart, table])

    def content(self) -> dict[str, Any]:
        tests = [
            o.to_dict() | {"p_value_adjusted": self._adjusted(o), "real": a.real, "harm": a.harm}
            for o, a in zip(self.outcomes, self.answers(), strict=True)
        ]
        return {"tests": tests}

    def lines(self) -> list[Line]:
        return [
            Line(o.question.name, None, "effect_size", size, len(o.associations))
            for o in self.outcomes
            for size in [Interval(o.effect_size, math.nan, math.nan)]
        ]
