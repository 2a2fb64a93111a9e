"""The metric tree: a few questions about a decision, and the criterion that fits the answers.

Its shape follows the fairness tree of Saleiro and others (Aequitas, 2018).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from evenhand.errors import InputError, listing, unknown
from evenhand.measure import criteria
from evenhand.measure.criteria import Criterion
from evenhand.report.blocks import Bullets, Report, Row, Section, Table, Text
from evenhand.report.result import Result


@dataclass(frozen=True)
class Leaf:
    #: None for counterfactual fairness, which no count of decisions can show.
    criterion: Criterion | None
    why: str

    @property
    def words(self) -> str:
        return self.criterion.words if self.criterion else "counterfactual fairness"


@dataclass(frozen=True)
class Answer:
    text: str
    then: "Question | Leaf"


@dataclass(frozen=True)
class Question:
    #: The option that answers it.
    option: str
    text: str
    answers: Mapping[str, Answer]


_HURTS = Question(
    "focus",
    "Whose treatment matters most?",
    {
        "everyone": Answer(
            "Everyone's, whatever their outcome",
            Leaf(
                criteria.FP_SHARE_PARITY,
                "Any member of any group should run the same risk of being wrongly acted on.",
            ),
        ),
        "acted-on": Answer(
            "That of the people who are acted on",
            Leaf(
                criteria.FDR_PARITY,
                "Among those acted on, the share who did not warrant it should not depend on "
                "their group.",
            ),
        ),
        "innocent": Answer(
            "That of the people who do not warrant it",
            Leaf(
                criteria.FPR_PARITY,
                "Someone who does not warrant it should run the same risk in every group.",
            ),
        ),
    },
)
_HELPS_MOST = Question(
    "focus",
    "Whose treatment matters most?",
    {
        "everyone": Answer(
            "Everyone's, whatever their need",
            Leaf(
                criteria.FN_SHARE_PARITY,
                "Any member of any group should run the same risk of needing help and not getting "
                "it.",
            ),
        ),
        "not-helped": Answer(
            "That of the people who are not helped",
            Leaf(
                criteria.FOR_PARITY,
                "Among those turned away, the share who were in need should not depend on their "
                "group.",
            ),
        ),
        "in-need": Answer(
            "That of the people in need",
            Leaf(
                criteria.FNR_PARITY,
                "Someone in need should run the same risk of being missed in every group.",
            ),
        ),
    },
)
_HELPS = Question(
    "reach",
    "How many of those in need can be helped?",
    {
        "few": Answer(
            "Only a small share",
            Leaf(
                criteria.EQUAL_OPPORTUNITY,
                "Most people in need will be missed, so each group's should have the same chance "
                "of help.",
            ),
        ),
        "most": Answer("Most of them", _HELPS_MOST),
    },
)
_EFFECT = Question(
    "effect",
    "What does a positive decision do to the person?",
    {
        "punitive": Answer("It hurts, as detention or a fraud check does", _HURTS),
        "assistive": Answer("It helps, as a loan or a benefit does", _HELPS),
    },
)
_ERRORS = Question(
    "labels",
    "Can the recorded outcomes be trusted?",
    {
        "trusted": Answer("Yes, they measure what matters, equally well in each group", _EFFECT),
        "untrusted": Answer(
            "No, they may carry bias themselves",
            Leaf(
                None,
                "Error rates would be measured against biased outcomes. Ask instead whether a "
                "person's decision would change had they belonged to another group.",
            ),
        ),
    },
)
_SELECTION = Question(
    "share",
    "How should places be shared?",
    {
        "equal": Answer(
            "The same number for each group",
            Leaf(
                criteria.EQUAL_SELECTION,
                "Each group should get as many places as any other, whatever its size.",
            ),
        ),
        "proportional": Answer(
            "In proportion to each group's size",
            Leaf(
                criteria.DEMOGRAPHIC_PARITY,
                "Members of every group should be selected at the same rate.",
            ),
        ),
    },
)
TREE = Question(
    "concern",
    "What worries you more?",
    {
        "selection": Answer("Who gets selected", _SELECTION),
        "errors": Answer("Who bears the model's errors", _ERRORS),
    },
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Choice(Result):
    """The criterion that fits some answers, and why."""

    kind: ClassVar[str] = "choice"
    path: tuple[tuple[Question, str], ...]
    leaf: Leaf

    @property
    def criterion(self) -> str:
        """The name to give as `criterion`."""
        return self.leaf.criterion.name if self.leaf.criterion else "counterfactual_fairness"

    @property
    def punitive(self) -> bool:
        """Whether a positive decision hurts, to give as `punitive`."""
        return self.options.get("effect") == "punitive"

    @property
    def command(self) -> str:
        """The command or call to run next."""
        if self.leaf.criterion is None:
            return COUNTERFACTUAL_CALL
        label = " --label COL" * (self.options["concern"] == "errors")
        flags = f"{' --punitive' * self.punitive} --criterion {self.criterion}"
        return f"evenhand audit FILE --group COL{label} --decision COL{flags}"

    def content(self) -> dict[str, Any]:
        return {
            "criterion": self.criterion,
            "punitive": self.punitive,
            "why": self.leaf.why,
            "command": self.command,
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        return {
            "option": [question.option for question, _ in self.path],
            "question": [question.text for question, _ in self.path],
            "answer": [answer for _, answer in self.path],
        }

    def describe(self, full: bool) -> Report:
        criterion = self.leaf.criterion
        why = self.leaf.why
        if criterion is not None:
            why += f" The audit compares the {criterion.measures[0].title} across groups."
        answers = [f"{q.text} {q.answers[a].text} (--{q.option} {a})." for q, a in self.path]
        caution = "Criteria conflict, so settle on this one together with the people affected."
        return Report(
            "Choosing a fairness criterion",
            f"Use {self.leaf.words}.",
            None,
            [
                Section("", [Text(why)]),
                Section("Your answers", [Bullets(answers)]),
                Section("Next", [Text(self.command, "code"), Text(caution, "aside")]),
                *([Section("Every path", [self._paths()])] if full else []),
            ],
        )

    def _paths(self) -> Table:
        rows: list[Row] = [
            [" ".join(flags), leaf.words, "yours" if leaf is self.leaf else ""]
            for flags, leaf in _leaves(TREE)
        ]
        return Table(["Answers", "Criterion", "Path"], rows, text_columns=3)


def _leaves(node: Question | Leaf, *flags: str) -> Iterator[tuple[tuple[str, ...], Leaf]]:
    """Each leaf below a node, with the answers that lead to it."""
    if isinstance(node, Leaf):
        yield flags, node
    else:
        for key, answer in node.answers.items():
            yield from _leaves(answer.then, *flags, f"--{node.option} {key}")


COUNTERFACTUAL_CALL = "evenhand.counterfactual(model, data, groups=COL, graph={CHILD: [PARENTS]})"


def choose(
    *,
    concern: str | None = None,
    share: str | None = None,
    labels: str | None = None,
    effect: str | None = None,
    punitive: bool = False,
    reach: str | None = None,
    focus: str | None = None,
    ask: Callable[[Question], str | None] | None = None,
) -> Choice:
    """Walk the metric tree to the criterion that fits.

    Args:
        concern: "selection" or "errors".
        share: For selection: "equal" or "proportional".
        labels: For errors: "trusted" or "untrusted".
        effect: With trusted labels: "punitive" or "assistive".
        punitive: The same as `effect="punitive"`.
        reach: If assistive: whether "few" or "most" of those in need can be helped.
        focus: If punitive: "everyone", "acted-on" or "innocent". If most can be helped:
            "everyone", "not-helped" or "in-need".
        ask: Called for any answer that is needed and was not given.

    >>> choose(concern="errors", labels="trusted", effect="punitive", focus="innocent").criterion
    'fpr_parity'
    """
    given = {name: answer for name, answer in locals().items() if isinstance(answer, str)}
    if punitive and given.setdefault("effect", "punitive") != "punitive":
        raise InputError("--punitive and --effect disagree. Give one of them.")
    node: Question | Leaf = TREE
    path = []
    while isinstance(node, Question):
        typed = given.pop(node.option, None) or (ask(node) if ask else None)
        if typed is None:
            flags = (f"--{node.option} {key} ({a.text.lower()})" for key, a in node.answers.items())
            raise InputError(f"{node.text}\nAdd {listing(flags, 'or')}.")
        answer = typed.strip().lower().replace("_", "-").replace(" ", "-")
        if answer not in node.answers:
            raise unknown(f"--{node.option} cannot be", typed, node.answers)
        path.append((node, answer))
        node = node.answers[answer].then
    options = {question.option: answer for question, answer in path}
    effect = given.pop("effect", None)  # it says who is worse off, whichever criterion is used
    if effect is not None and effect not in _EFFECT.answers:
        raise unknown("--effect cannot be", effect, _EFFECT.answers)
    if given:
        raise InputError(
            f"{listing(f'--{name}' for name in given)} has no bearing on these answers. Leave it "
            "out."
        )
    return Choice(
        path=tuple(path), leaf=node, options=options | ({"effect": effect} if effect else {})
    )
