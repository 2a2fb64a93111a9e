"""The words for one audit's people, decisions and outcomes, and the sentences made of them."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

from evenhand.errors import listing
from evenhand.measure import rates
from evenhand.measure.comparison import Comparison
from evenhand.measure.criteria import Criterion, Verdict
from evenhand.measure.groups import BLANK, Group
from evenhand.measure.rates import FN, FP, REJECTED, SELECTED, TN, TP, Cell, Measure, Rate
from evenhand.report import figures
from evenhand.tables.names import as_number, fold, spell
from evenhand.tables.tidy import Tidy

#: Names that say nothing without their column: "afam = yes" and not "yes".
_VAGUE = {"yes", "no", "y", "n", "true", "false", "to", "under", "and", "over"}
_KINDS = (SELECTED, REJECTED, TP | FN, FP | TN, TP | TN, FP, FN)


@cache
def _kind(part: Cell, whole: Cell) -> int | None:
    """Which of `_KINDS` picks `part` out of `whole`."""
    return next((i for i, kind in enumerate(_KINDS) if kind & whole == part), None)


def group_name(comparison: Comparison, group: int, bare: bool = False) -> str:
    return name_of(comparison.attributes, comparison.groups[group], bare)


def name_of(attributes: tuple[str, ...], group: Group, bare: bool = False) -> str:
    """A group's name. Unless `bare`, a mere number or a yes comes with its column."""
    parts = []
    for attribute, name in zip(attributes, group, strict=True):
        if name is None:
            parts.append(BLANK)
        elif (bare and len(attributes) == 1) or not _is_vague(name):
            parts.append(name)
        else:
            parts.append(f"{attribute} {'' if ' ' in name else '= '}{name}")
    return " / ".join(parts)


@lru_cache(maxsize=4096)
def _is_vague(name: str) -> bool:
    return all(word in _VAGUE or as_number(word) is not None for word in fold(name).split())


@dataclass(frozen=True)
class Words:
    """How to speak of one audit."""

    punitive: bool = False
    label: str = "the outcome"
    #: The user's own values for a negative and a positive outcome.
    outcomes: tuple[str, str] = ("negative", "positive")
    #: What a positive decision is, in the user's own terms. Empty if there is no such thing.
    rule: str = ""
    #: Plain words for a negative and a positive outcome, such as "did not repay" and "repaid".
    meanings: tuple[str | None, str | None] = (None, None)

    @property
    def verb(self) -> str:
        return "flagged" if self.punitive else "selected"

    @classmethod
    def of(cls, tidy: Tidy, punitive: bool) -> "Words":
        counts = tidy.counts
        plan = counts.plan
        rule = ""
        if plan.threshold is not None:
            cut = float(plan.threshold)
            shown = cut if len(str(cut)) < 13 or abs(cut) > 1e6 else float(f"{cut:.7g}")
            rule = f"{plan.score} is {spell(shown)} or more"
        elif plan.decides and not tidy.multiclass:
            rule = f"{plan.decision} is {counts.decision.names[1]}"
        no, yes = (*counts.label.names, None)[:2]
        outcomes = no or "negative", yes or "positive"
        return cls(punitive, plan.label or "the outcome", outcomes, rule)

    @property
    def definition(self) -> str:
        """What the audit took a positive decision to be, so that a mistake is seen at once."""
        if not self.rule:
            return ""
        meaning = f'"{self.verb.capitalize()}" means that {self.rule}, which is taken to '
        return meaning + ("hurt." if self.punitive else "help (if it hurts, add --punitive).")

    def had(self, positive: bool) -> str:
        """What people with one outcome did: "repaid", or else "had repaid = 1"."""
        return self.meanings[positive] or self._had(self.outcomes[positive])

    def _had(self, value: str) -> str:
        return f"had {self.label} {'= ' * (' ' not in value)}{value}"

    def name(self, measure: Measure) -> str:
        """A measure's title. Nobody is "selected" for something that hurts."""
        flagged = self.punitive and measure == rates.SELECTION_RATE
        return "share flagged" if flagged else measure.title

    def question(self, criterion: Criterion) -> str:
        """What a criterion asks, in this audit's words."""
        asked = criterion.question.replace("selected", self.verb)
        if self.punitive:
            asked = asked.replace("a selection", "a flag").replace(
                "a rejection", "leaving someone unflagged"
            )
        for positive, kind in enumerate(("negative", "positive")):
            if self.rule:
                asked = asked.replace(f"with a {kind} outcome", f"who {self.had(bool(positive))}")
        return asked

    def _phrases(self, rate: Rate) -> list[str]:
        """A predicate for each of `_KINDS`."""
        verb, outcomes = self.verb, [self.had(True), self.had(False)]
        if (own := rate.positive_class) is not None:
            verb, outcomes = f"classed as {own}", [self._had(own), self._had(f"other than {own}")]
        return [
            f"were {verb}",
            f"were not {verb}",
            *outcomes,
            "got the right decision",
            f"were wrongly {verb}",
            f"were wrongly not {verb}",
        ]

    def among(self, rate: Rate) -> str:
        """Whom a rate is about: "who were flagged". Empty for everyone."""
        kind = _kind(rate.among, rates.LABELLED)
        return "" if kind is None else f"who {self._phrases(rate)[kind]}"

    def direction(self, measure: Measure, higher: bool) -> str:
        """What a higher or a lower figure means: "a larger share were flagged"."""
        kind = _kind(measure.of, measure.among) if isinstance(measure, Rate) else None
        if not isinstance(measure, Rate) or kind is None:
            return f"a {'higher' if higher else 'lower'} {measure.title}"
        among = f" of those {self.among(measure)}" if self.among(measure) else ""
        return f"a {'larger' if higher else 'smaller'} share{among} {self._phrases(measure)[kind]}"

    def contrast(self, comparison: Comparison, measure: Measure, pair: tuple[int, int]) -> str:
        """Two groups' figures in one sentence."""
        (first, a), (second, b) = (
            (group_name(comparison, group), comparison.figure(measure, group).value)
            for group in pair
        )
        x, y = figures.amount(a, measure.percent), figures.amount(b, measure.percent)
        kind = _kind(measure.of, measure.among) if isinstance(measure, Rate) else None
        if not isinstance(measure, Rate) or kind is None:
            return (
                f"The {measure.title} is {x} in the {first} group, against {y} in the {second} "
                "group."
            )
        among = self.among(measure)
        start = f"Of people {among}, {x}" if among else f"{x} of people"
        times = a / b if b else math.inf
        ending = f": {times:.1f} times as often." if 1.05 <= times < math.inf else "."
        return (
            f"{start} in the {first} group {self._phrases(measure)[kind]}, against {y} in the "
            f"{second} group{ending}"
        )

    def worse_off(self, comparison: Comparison, measure: Measure) -> int | None:
        """The group that the best-supported difference goes against, if that difference is real."""
        gap, higher_is_worse = comparison.gap(measure), measure.higher_is_worse(self.punitive)
        if gap.lead is None or higher_is_worse is None or not comparison.lead(measure)[0].low > 0:
            return None
        return gap.lead[0 if higher_is_worse else 1]

    def constant(self, comparison: Comparison) -> str:
        """A warning if everyone got the same decision, which meets most criteria for nothing."""
        if (confusion := comparison.confusion) is None:
            return ""
        selected, rejected = (confusion.count(side).any() for side in (SELECTED, REJECTED))
        who = "Everyone" if selected else "Nobody"
        return "" if selected and rejected else f"{who} was {self.verb}. Check the decision rule."

    def why_undefined(self, comparison: Comparison, measure: Measure, group: int) -> str:
        """Why a group has no figure."""
        if not isinstance(measure, Rate):
            needs = (
                "needs people with each outcome" if measure.name == "auc" else "cannot be computed"
            )
            return f"the {measure.title} {needs} in this group"
        confusion = comparison.confusion
        if confusion is not None and measure.spans_decisions and confusion.one_sided[group]:
            if not confusion.count(rates.LABELLED)[group]:
                return "no outcome is known in this group"
            known = "" if confusion.count(TP | FP)[group] else "not "
            return f"outcomes are known only for people who were {known}{self.verb}"
        if comparison.n(measure, group):
            one_sided = "outcomes are known after one decision only, or " * (confusion is None)
            return f"{one_sided}the people it counts all have a weight of 0"
        return f"this group has nobody {self.among(measure) or 'whose outcome is known'}"

    def why_unsettled(self, comparison: Comparison, measure: Measure) -> str | None:
        """Why a measure is inconclusive, and what would settle it."""
        gap = comparison.gap(measure)
        if gap.verdict is not Verdict.INCONCLUSIVE:
            return None
        if comparison.absent:
            return f"Every row of {listing(comparison.absent, most=3)} was left out for a blank."
        if comparison.compared.sum() < 2:
            return "There is no second group to compare with."
        if missing := comparison.undefined(measure):
            names = listing((group_name(comparison, group) for group in missing), most=3)
            reason = self.why_undefined(comparison, measure, missing[0])
            reason = reason if len(missing) == 1 else reason.replace("this group", "such a group")
            return f"The {measure.title} is undefined for {names}: {reason}."
        if needed := comparison.people_needed([measure]):
            return settling(comparison, needed)
        if math.isnan(gap.ratio.value) and comparison.terms.min_ratio(measure):
            return (
                f"The {measure.title} is not above 0 in every group, so its ratio is undefined. "
                "Give --tolerance to judge the difference alone."
            )
        return "The gap lies right at the limit, so more people would hardly settle it."


def settling(comparison: Comparison, needed: int) -> str:
    now = comparison.people[comparison.compared].sum()
    return f"About {needed:,} people in the same mix, against {now:,.0f} here, would settle it."
