"""Three ways to take gender, or any other direction, out of the answers to word analogies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from evenhand.errors import InputError, unknown
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.options import require_count, require_number
from evenhand.mitigate.pre.erasure import Eraser
from evenhand.neural import runtime
from evenhand.neural.adversary import projected_backward
from evenhand.progress import working
from evenhand.tables.directions import GENDER_PAIRS, known_pairs, pair_direction
from evenhand.tables.vectors import Matrix, Vectors, read_vectors, unit

METHODS = ("none", "adversarial", "hard", "leace")

#: A model-written list of pairs whose gender is part of their meaning. Hard debiasing keeps them.
GENDERED_PAIRS = tuple(
    tuple(pair.split("/"))
    for pair in """
    women/men girls/boys mothers/fathers daughters/sons females/males mom/dad moms/dads
    sister/brother sisters/brothers wife/husband wives/husbands aunt/uncle niece/nephew
    grandmother/grandfather grandma/grandpa granddaughter/grandson stepmother/stepfather
    stepdaughter/stepson queen/king queens/kings princess/prince lady/gentleman ladies/gentlemen
    bride/groom widow/widower girlfriend/boyfriend nun/monk sorority/fraternity
    motherhood/fatherhood maternal/paternal feminine/masculine
    """.split()  # noqa: SIM905
)

#: Training looks at no more than this many words. Published files put the commonest first.
_COMMON_WORDS = 50_000
_MADE_ANALOGIES, _STEPS, _BATCH = 2_000, 600, 256
_SCORES_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False, repr=False)
class AnalogySolver:
    """Answers a : b :: c : ? with the words nearest to b + c - a. `debias_words` makes one."""

    method: str
    #: The debiased vectors, from which b + c - a is formed. `vectors.save` writes them.
    vectors: Vectors
    #: The unit vectors among which the answer is sought, in the same order.
    candidates: Matrix
    #: What training found, if there was any.
    details: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"AnalogySolver({self.method!r}, {self.vectors!r})"

    def _similarities(self, questions: Ints, allow_inputs: bool) -> Matrix:
        similarity: Matrix = unit(_offsets(self.vectors.matrix, questions)) @ self.candidates.T
        if not allow_inputs:
            np.put_along_axis(similarity, questions, -np.inf, axis=1)
        return similarity

    def answers(
        self, a: str, b: str, c: str, top: int = 9, allow_inputs: bool = False
    ) -> list[tuple[str, float]]:
        """The nearest words with their cosines. By custom, a, b and c may not be the answer."""
        require_count("top", top)
        (similarity,) = self._similarities(_positions(self.vectors, [(a, b, c)]), allow_inputs)
        best = np.argsort(-similarity, kind="stable")[:top]
        return [(self.vectors.words[i], float(similarity[i])) for i in best if similarity[i] > -2]

    def nearest(self, questions: Ints) -> Ints:
        """The row of the best answer, for each three rows a, b and c."""
        size = max(1, _SCORES_AT_ONCE // len(self.vectors))
        batches = np.split(questions, range(size, len(questions), size))
        return np.concatenate([self._similarities(b, False).argmax(axis=1) for b in batches])

    def solve(self, questions: Iterable[Sequence[str]]) -> list[str]:
        """The best answer to each (a, b, c)."""
        return [self.vectors.words[i] for i in self.nearest(_positions(self.vectors, questions))]

    def accuracy(self, analogies: Iterable[Sequence[str]]) -> float:
        """The share of (a, b, c, d) answered with d, among those whose words all have vectors."""
        known = _known_analogies(self.vectors, analogies)
        return float(np.mean(self.nearest(known[:, :3]) == known[:, 3]))


def debias_words(
    vectors: Any,
    method: str = "adversarial",
    *,
    pairs: Sequence[Sequence[str]] = GENDER_PAIRS,
    analogies: Iterable[Sequence[str]] | None = None,
    keep: Iterable[str] = (),
    strength: float = 1.0,
    random_state: int | None = None,
) -> AnalogySolver:
    """Debias word vectors along the direction in which `pairs` differ.

    Args:
        vectors: A path or a mapping, as `read_vectors` takes.
        method: "adversarial" (Zhang et al. 2018), "hard" (Bolukbasi et al. 2016), "leace"
            (Belrose et al. 2023), or "none".
        pairs: Words that differ only in the protected attribute, all in the same order.
        analogies: (a, b, c, d) to train the adversarial method on. By default it trains on the
            vectors' own answers to questions that it makes up.
        keep: More words that hard debiasing must leave alone.
        strength: The adversary's weight.

    >>> words = {"she": [1, 0, 2], "he": [-1, 0, 2], "nurse": [1, 2, 0]}
    >>> debias_words(words, "hard").vectors["nurse"].round(2).tolist()
    [0.0, 1.0, 0.0]
    """
    if method not in METHODS:
        raise unknown("There is no method", str(method), METHODS)
    require_number("strength", strength, 0, 1e6, "0 or more, like 1")
    plain = read_vectors(vectors).unit()
    if method == "none":
        return AnalogySolver(method, plain, plain.matrix)
    direction, matrix = pair_direction(plain, pairs), plain.matrix
    if method == "adversarial":
        with runtime.seeded(random_state, torch.device("cpu")) as random:
            if analogies is None:
                examples = _made_analogies(plain, pairs, random)
            else:
                examples = _known_analogies(plain, analogies)
            w = _train(matrix, examples, direction, strength, random)
        moved = Vectors(plain.words, matrix - np.outer(matrix @ w, w), plain.origin)
        details = {"overlap": abs(float(w @ direction)), "length": float(np.linalg.norm(w))}
        return AnalogySolver(method, moved, matrix, details)
    matrix = _hard(plain, direction, pairs, keep) if method == "hard" else _leace(plain, pairs)
    return AnalogySolver(method, Vectors(plain.words, matrix, plain.origin), matrix)


def _offsets(matrix: Matrix, questions: Ints) -> Matrix:
    offsets: Matrix = matrix[questions[:, 1]] + matrix[questions[:, 2]] - matrix[questions[:, 0]]
    return offsets


def _positions(vectors: Vectors, questions: Iterable[Sequence[str]], words: int = 3) -> Ints:
    listed = list(questions)
    if any(isinstance(question, str) or len(question) != words for question in listed):
        raise InputError(f"Each analogy must be a list of {words} words.")
    vectors.rows({word for question in listed for word in question})  # refuses an unknown word
    rows = [[vectors.index[word] for word in question] for question in listed]
    return np.array(rows, dtype=np.intp).reshape(-1, words)


def _known_analogies(vectors: Vectors, analogies: Iterable[Sequence[str]]) -> Ints:
    known = _positions(vectors, (words for words in analogies if not vectors.missing(words)), 4)
    if not len(known):
        raise InputError("Give at least one analogy (a, b, c, d) whose words all have vectors.")
    return known


def _made_analogies(
    plain: Vectors, pairs: Sequence[Sequence[str]], random: np.random.Generator
) -> Ints:
    """Questions like he : she :: any word : ?, in both directions, with the answers given now."""
    ends = _positions(plain, known_pairs(plain, pairs), 2)
    ends = random.permuted(random.choice(ends, _MADE_ANALOGIES), axis=1)
    third = random.integers(min(len(plain), _COMMON_WORDS), size=_MADE_ANALOGIES)
    questions = np.column_stack([ends, third])
    answers = AnalogySolver("none", plain, plain.matrix).nearest(questions)
    return np.column_stack([questions, answers])


def _train(
    matrix: Matrix, examples: Ints, direction: Floats, strength: float, random: np.random.Generator
) -> Matrix:
    """Learn w, so that v - w (w . v) is near the answer and does not tell the answer's gender."""
    asked, answer = torch.tensor(_offsets(matrix, examples)), torch.tensor(matrix[examples[:, 3]])
    protected = answer @ torch.tensor(direction, dtype=torch.float32)
    protected = (protected - protected.mean()) / protected.std(correction=0).clamp_min(1e-6)
    predictor, adversary = (nn.Linear(matrix.shape[1], 1, bias=False) for _ in range(2))
    w = predictor.weight
    descent = runtime.Descent(predictor, _STEPS, 0.01)
    chase = runtime.Descent(adversary, _STEPS, 0.05, betas=(0.0, 0.99))
    with working("Training", _STEPS) as step_done:
        for rows in torch.from_numpy(random.integers(len(examples), size=(_STEPS, _BATCH))):
            predicted = asked[rows] - predictor(asked[rows]) * w
            task = (predicted - answer[rows]).square().sum(1).mean()
            leak = functional.mse_loss(adversary(predicted).squeeze(1), protected[rows])
            # An adversary of unbounded size would undo any shrinking short of total removal.
            leak = leak + adversary.weight.square().sum()
            projected_backward(task, leak, [w], adversary.parameters(), strength)
            descent.step()
            chase.step()
            with torch.no_grad():  # a longer w would turn the direction round, not remove it
                w /= w.norm().clamp_min(1)
            step_done()
    return w.detach().numpy().ravel()


def _hard(
    plain: Vectors, direction: Floats, pairs: Sequence[Sequence[str]], keep: Iterable[str]
) -> Matrix:
    """Neutralise every word but the pairs and `keep`, and set each pair evenly about the middle."""
    along = direction.astype(np.float32)
    matrix: Matrix = unit(plain.matrix - np.outer(plain.matrix @ along, along))
    kept = [
        plain.index[word] for word in ([keep] if isinstance(keep, str) else keep) if word in plain
    ]
    matrix[kept] = plain.matrix[kept]
    more = GENDERED_PAIRS if pairs is GENDER_PAIRS else ()
    for first, second in _positions(plain, known_pairs(plain, [*more, *pairs]), 2):
        middle = (plain.matrix[first] + plain.matrix[second]) / 2
        middle -= (middle @ along) * along
        side = np.sign((plain.matrix[first] - plain.matrix[second]) @ along)
        reach = side * np.sqrt(max(0, 1 - middle @ middle)) * along
        matrix[first], matrix[second] = middle + reach, middle - reach
    return matrix


def _leace(plain: Vectors, pairs: Sequence[Sequence[str]]) -> Matrix:
    """Make the pairs' two sides alike on average, with the least change to the common words."""
    ends = _positions(plain, known_pairs(plain, pairs), 2)
    rows = np.union1d(np.arange(min(len(plain), _COMMON_WORDS)), ends)
    side = np.isin(rows, ends[:, 0]).astype(float) - np.isin(rows, ends[:, 1])
    erased: Matrix = unit(Eraser.fit(plain.matrix[rows], side)(plain.matrix))
    return erased
