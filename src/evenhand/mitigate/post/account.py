"""A threshold rule's account of itself: its price, its promise and its lottery."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from evenhand.errors import InputError, listing
from evenhand.measure.arrays import Floats, share
from evenhand.measure.criteria import Criterion, Limits
from evenhand.measure.rates import TN, TP, indicator
from evenhand.measure.thresholds.problem import Problem, nearly_constant
from evenhand.mitigate.post.rule import Rule
from evenhand.mitigate.summary import Summary, comparison_of
from evenhand.report.blocks import Section, Table
from evenhand.report.figures import distance, percent
from evenhand.tables.sample import Grouper
from evenhand.tables.sources import Origin
from evenhand.version import VERSION

Chooser = Callable[[Problem], Floats | None]

BACKWARD = (
    "Higher scores go with negative outcomes here. Turn the score around, or check which outcome "
    "is positive."
)
_MORE_ROWS = 4
_CLEARLY_DEARER = 0.01
_MOST_GROUPS_SHOWN = 60


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem, with what is needed to speak of it."""

    method: str
    problem: Problem
    grouper: Grouper
    criterion: Criterion
    limits: Limits
    punitive: bool
    #: Which rows the figures describe.
    rows: str
    #: The single threshold that counts as "before".
    today: float
    origin: Origin

    def accuracy(self, mix: Floats) -> float:
        menu = self.problem.menu
        return float(mix @ menu.cells @ indicator(TP | TN) / menu.total)

    def cost(self, mix: Floats) -> float:
        """The cost of errors for one person."""
        return float(mix @ self.problem.cost * np.mean(self.problem.costs))

    def impossible(self) -> InputError:
        problem = self.problem
        demands = {
            "a higher --max-selected": problem.cap is not None,
            "leaving out --level-up": any(problem.guard),
            "--confidence none (which asks about these rows only)": problem.confidence is not None,
            "merging small groups": problem.confidence is not None,
            "wider limits": True,
        }
        cures = listing((cure for cure, applies in demands.items() if applies), "or")
        return InputError(
            f"No rule of this kind meets {self.criterion.words} on this data.\nTry {cures}."
        )


@dataclass(frozen=True, eq=False)
class Account:
    """A chosen mix. The summary solves further problems, so it waits until it is asked for."""

    posed: Posed
    mix: Floats
    rule: Rule
    choose: Chooser = field(repr=False)

    @cached_property
    def objection(self) -> str | None:
        """Why the rule should not be taken as a success, if there is a reason."""
        posed, problem = self.posed, self.posed.problem
        if runs_backward(problem):
            return BACKWARD
        if nearly_constant(problem, self.mix):
            return (
                "This rule gives nearly everyone the same chance "
                f"({percent(float(self.mix @ problem.menu.selected))}), so it meets the limits "
                "only by ignoring the scores."
            )
        starts = problem.menu.starts
        constant = min(problem.cost[starts[:-1]].sum(), problem.cost[starts[1:] - 1].sum())
        asked_for_more = any(problem.guard) or problem.cap is not None
        if self.mix @ problem.cost > constant + _CLEARLY_DEARER and not asked_for_more:
            return "This rule makes more costly errors than giving everyone the same answer would."
        if missing := np.flatnonzero(problem.compared & ~problem.bound.all(axis=0)).tolist():
            names = listing(map(posed.grouper.name, missing), most=3)
            return (
                f"{posed.criterion.title} cannot be checked for {names}: one outcome never occurs "
                "there."
            )
        if problem.compared.sum() < 2:
            return "There are no two groups to compare."
        return None

    def about(self, scores: Floats) -> dict[str, Any]:
        """What a reader of the saved rule should know."""
        posed = self.posed
        return {
            "method": posed.method,
            "criterion": posed.criterion.name,
            "tolerance": posed.limits.tolerance,
            "min_ratio": posed.limits.min_ratio,
            "confidence": posed.problem.confidence,
            "warning": self.objection,
            "score_range": [float(scores.min()), float(scores.max())],
            "evenhand": VERSION,
        }

    def _promise(self) -> tuple[dict[str, Any] | None, list[str]]:
        posed, problem = self.posed, self.posed.problem
        if problem.confidence is None:
            return None, [
                "The limits are met on these rows only, and will often be missed on new people."
            ]
        optimum = self.choose(replace(problem, confidence=None))
        if optimum is None or problem.bound.sum(axis=1).max() < 2:
            return None, []

        def price(mix: Floats | None) -> float:
            return posed.accuracy(optimum) - posed.accuracy(self.mix if mix is None else mix)

        menu = problem.menu
        size = np.maximum.reduceat(np.nan_to_num(problem.size), menu.starts[:-1], axis=1)
        smallest = int(np.where(problem.bound, size, np.inf).min(axis=0).argmin())
        people = menu.confusion(self.mix).people.sum(axis=1)
        growth = np.where(np.arange(menu.groups) == smallest, _MORE_ROWS, 1.0)
        factors = {"that group": growth, "all groups": np.full_like(growth, _MORE_ROWS)}
        more = [
            self.choose(replace(problem, menu=menu.grown(factor))) for factor in factors.values()
        ]
        options = [
            {"more_rows": round((factor - 1) @ people), "in": where, "price": price(mix)}
            for (where, factor), mix in zip(factors.items(), more, strict=True)
        ]
        name, paid = posed.grouper.name(smallest), price(self.mix)
        remarks = [
            f"The limits hold on new people with {100 * problem.confidence:g}% confidence. That "
            f"promise costs {distance(max(paid, 0), True)} of accuracy."
        ]
        if paid > 5e-4 and price(more[-1]) < 0.9 * paid:
            lower = listing(
                f"{_roughly(o['more_rows'])} more rows in {o['in']} would make it about "
                f"{distance(max(o['price'], 0), True)}"
                for o in options
            )
            remarks.append(
                f"The size of the {name} group ({people[smallest]:,.0f} people) sets that price: "
                f"{lower}."
            )
        if self.objection and paid > 0.01:
            remarks.append(
                "For a usable rule, merge small groups, widen the limits or gather more rows."
            )
        return {
            "confidence": problem.confidence,
            "price": paid,
            "accuracy_without": posed.accuracy(optimum),
            "limiting_group": dict(
                zip(posed.grouper.columns, posed.grouper.groups[smallest], strict=True)
            ),
            "with_more_rows": options,
        }, remarks

    @cached_property
    def summary(self) -> Summary:
        posed, menu = self.posed, self.posed.problem.menu
        before, after = (
            comparison_of(menu.confusion(mix), posed.grouper, posed.criterion, posed.limits)
            for mix in (menu.today.astype(float), self.mix)
        )
        promise, remarks = self._promise()
        drawn = menu.in_lottery(self.mix)
        within = share(drawn, menu.selected[menu.starts[:-1]])
        remarks.append(
            f"{percent(drawn.sum())} of people face a lottery."
            if drawn.any()
            else "Nobody faces a lottery."
        )
        if self.rule.needs_id:
            remarks.append(
                "The rows are too alike to draw it fairly: name an id column and fit again."
            )
        cost = [posed.cost(mix) for mix in (menu.today.astype(float), self.mix)]
        if len(set(posed.problem.costs)) > 1:
            remarks.insert(
                0, f"The cost of errors for one person went from {cost[0]:.4g} to {cost[1]:.4g}."
            )
        rows = [
            [posed.grouper.name(group), steps.words(), percent(within[group])]
            for group, steps in enumerate(self.rule.steps[:_MOST_GROUPS_SHOWN])
        ]
        caption = (
            "It uses each person's group when deciding, which can be unlawful in hiring and credit."
        )
        summary = Summary(
            origin=posed.origin,
            method=posed.method,
            before=before,
            after=after,
            rows=posed.rows,
            punitive=posed.punitive,
            objection=self.objection,
            details={
                "cost": {"before": cost[0], "after": cost[1]},
                "lottery_share": float(drawn.sum()),
                "promise": promise,
                "rule": self.rule.to_dict()["groups"],
            },
            remarks=remarks,
            sections=[
                Section("The rule", [Table(["Group", "Selects", "In a lottery"], rows, caption, 2)])
            ],
        )
        return replace(summary, warning=self._warning(summary.levels_down, float(drawn.sum())))

    def _warning(self, levels_down: bool, in_lottery: float) -> str | None:
        """A rule may meet the limits in a way that few would choose."""
        problem = self.posed.problem
        faults = {
            "makes every group worse off": levels_down,
            f"leaves {percent(in_lottery)} of people to a lottery": in_lottery > 0.5,
        }
        cures = {
            "--level-up": levels_down and not any(problem.guard),
            "--no-lottery": in_lottery > 0.5,
            "--confidence none": problem.confidence is not None,
            "wider limits": True,
        }
        if not any(faults.values()):
            return None
        return (
            f"But it {listing(fault for fault in faults if faults[fault])}. Before using it, try "
            f"group thresholds with {listing((cure for cure in cures if cures[cure]), 'or')}."
        )


def _roughly(rows: Any) -> str:
    return f"{round(rows, 2 - len(str(rows))):,}"


def runs_backward(problem: Problem) -> bool:
    """Whether the AUC within groups is clearly under a half."""
    menu = problem.menu
    tp, fp = menu.cells[:, :2].T
    area = np.where(np.diff(menu.group) == 0, -np.diff(fp) * (tp[1:] + tp[:-1]) / 2, 0).sum()
    return bool(area < 0.4 * tp[menu.starts[:-1]] @ fp[menu.starts[:-1]])
