"""An analogy's answers before and after debiasing, side by side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from evenhand.errors import InputError, listing, quote
from evenhand.measure.options import listed
from evenhand.neural.words import METHODS, debias_words
from evenhand.report.blocks import Report, Section, Table, Text, Value
from evenhand.report.result import Result, as_columns
from evenhand.tables.directions import GENDER_PAIRS, known_pairs, pair_direction
from evenhand.tables.vectors import read_vectors

_TITLES = {"none": "Before", "adversarial": "Adversarial", "hard": "Hard", "leace": "LEACE"}


class Answer(NamedTuple):
    word: str
    #: The cosine with b + c - a.
    similarity: float
    #: The original vector's cosine with the protected direction.
    projection: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analogy(Result):
    """The nearest words to b + c - a, by method."""

    kind: ClassVar[str] = "analogy"
    question: tuple[str, str, str]
    answers: Mapping[str, Sequence[Answer]]
    #: The words at the positive and the negative end of the protected direction.
    poles: tuple[str, str]

    def content(self) -> dict[str, Any]:
        return {
            "question": list(self.question),
            "answers": {m: [a._asdict() for a in found] for m, found in self.answers.items()},
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rows = [
            (method, rank, *answer)
            for method, found in self.answers.items()
            for rank, answer in enumerate(found, 1)
        ]
        return as_columns(("method", "rank", *Answer._fields), rows)

    def lean(self, method: str) -> float:
        """The mean projection of a method's answers."""
        found = self.answers[method]
        return sum(answer.projection for answer in found) / len(found)

    def describe(self, full: bool) -> Report:
        a, b, c = self.question
        before, *after = (quote(found[0].word) for found in self.answers.values())
        headline = f"{quote(a)} is to {quote(b)} as {quote(c)} is to {before}"
        if after:
            headline += f" before debiasing, and to {listing(dict.fromkeys(after), 'or')} after"
        rows: list[list[str | Value]] = [
            [Value(answer.word, f"{answer.similarity:.2f}") for answer in row]
            for row in zip(*self.answers.values(), strict=True)
        ]
        rows.append([f"leans {self.lean(method):+.2f}" for method in self.answers])
        header = [_TITLES[method] for method in self.answers]
        table = Table(header, rows, "The nearest words, with their cosines.", len(header))
        reading = (
            "The last row is the words' mean projection in the original vectors: positive toward "
            f"{quote(self.poles[0])}, negative toward {quote(self.poles[1])}."
        )
        sections = [Section("Answers", [table, Text(reading, "aside")])]
        return Report(f"Analogy {a} : {b} :: {c} : ?", f"{headline}.", None, sections)


def analogy(
    vectors: Any,
    a: str,
    b: str,
    c: str,
    *,
    methods: Sequence[str] = METHODS[1:],
    top: int = 9,
    allow_inputs: bool = False,
    pairs: Sequence[Sequence[str]] = GENDER_PAIRS,
    analogies: Iterable[Sequence[str]] | None = None,
    keep: Iterable[str] = (),
    random_state: int | None = None,
) -> Analogy:
    """Answer "a is to b as c is to what?", before debiasing and after each of the `methods`.

    `top` is how many answers to list, and `allow_inputs` lets a, b and c be among them. The other
    options are those of `debias_words`, which is the quicker way to ask many questions.

    >>> words = {"she": [1, 0, 2], "he": [-1, 0, 2], "doctor": [0, 9, 0], "nurse": [6, 7, 3],
    ...          "physician": [0, 9, 1]}
    >>> answers = analogy(words, "he", "she", "doctor", methods=["hard"]).to_dict()["answers"]
    >>> answers["none"][0]["word"], answers["hard"][0]["word"]
    ('nurse', 'physician')
    """
    plain = read_vectors(vectors).unit()
    before = debias_words(plain, "none")
    if not before.answers(a, b, c, top, allow_inputs):
        raise InputError("The vectors hold no other word that could be the answer.")
    direction, used = pair_direction(plain, pairs), known_pairs(plain, pairs)
    answers = {}
    for method in dict.fromkeys(["none", *listed(methods)]):
        solver = debias_words(
            plain, method, pairs=pairs, analogies=analogies, keep=keep, random_state=random_state
        )
        answers[method] = [
            Answer(word, similarity, float(plain[word] @ direction))
            for word, similarity in solver.answers(a, b, c, top, allow_inputs)
        ]

    notes = []
    nearest = before.answers(a, b, c, 1, allow_inputs=True)[0][0]
    if not allow_inputs and nearest in (a, b, c):
        notes.append(
            f"The nearest word of all, even before debiasing, is {quote(nearest)} itself. By "
            "custom the question's own words are left out, which makes the bias look larger. "
            "allow_inputs=True shows them."
        )
    if lacking := [" / ".join(pair) for pair in pairs if tuple(pair) not in used]:
        notes.append(f"Pairs left out for want of a vector: {listing(lacking)}.")
    return Analogy(
        question=(a, b, c), answers=answers, poles=used[0], notes=tuple(notes), origin=plain.origin
    )
