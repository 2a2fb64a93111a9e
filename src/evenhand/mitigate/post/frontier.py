"""The whole trade-off between accuracy and fairness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import Criterion
from evenhand.measure.options import require_count
from evenhand.measure.thresholds.problem import nearly_constant
from evenhand.measure.thresholds.program import cheapest_mix
from evenhand.measure.thresholds.solve import promised
from evenhand.mitigate.post.account import BACKWARD, Posed, runs_backward
from evenhand.progress import working
from evenhand.report import charts
from evenhand.report.blocks import Block, Report, Section, Table, Text
from evenhand.report.figures import distance, number, percent, points
from evenhand.report.result import Result, as_columns


class Point(NamedTuple):
    """The best rule at one tolerance."""

    tolerance: float
    gap: float
    accuracy: float
    #: The cost of errors for one person.
    cost: float
    selection_rate: float
    nearly_constant: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Frontier(Result):
    """The best that group thresholds can do at each tolerance, from the strictest up."""

    kind: ClassVar[str] = "frontier"
    criterion: Criterion
    points: tuple[Point, ...]
    #: What one threshold for everyone gives. Its tolerance is its gap.
    today: Point
    equal_costs: bool
    rows: str

    def content(self) -> dict[str, Any]:
        return {
            "criterion": self.criterion.name,
            "today": self.today._asdict(),
            "points": [point._asdict() for point in self.points],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        return as_columns(Point._fields, self.points)

    def describe(self, full: bool) -> Report:
        strict, free = self.points[0], self.points[-1]
        loss = (
            f"{distance(free.accuracy - strict.accuracy, True)} of accuracy"
            if self.equal_costs
            else f"{number(strict.cost - free.cost)} more for each person"
        )
        headline = (
            f"With the best threshold for each group, closing the gap in {self.criterion.words} "
            f"from {distance(free.gap, True)} to {distance(strict.gap, True)} costs {loss}."
        )
        shown = self.points if full else self.points[:: -(-len(self.points) // 10)]
        rows = [
            [
                name,
                points(p.gap),
                percent(p.accuracy),
                number(p.cost),
                percent(p.selection_rate),
                "nearly constant" * p.nearly_constant,
            ]
            for name, p in [
                *((points(p.tolerance), p) for p in dict.fromkeys((*shown, free))),
                ("One threshold", self.today),
            ]
        ]
        header = ["Tolerance", "Gap", "Accuracy", "Cost each", "Selected", ""]
        blocks: list[Block] = [Table(header, rows, "Tolerances and gaps are in points.")]
        if full:

            def place(point: Point) -> tuple[float, float]:
                return point.gap, point.accuracy if self.equal_costs else point.cost

            drawn = charts.curves(
                "frontier",
                f"The price of {self.criterion.words}",
                {"Best group thresholds": list(map(place, self.points))},
                (
                    "Largest gap",
                    "Accuracy" if self.equal_costs else "Cost of errors for one person",
                ),
                percent=(True, self.equal_costs),
                marked={"One threshold for everyone": [place(self.today)]},
            )
            blocks.insert(0, drawn)
        opening = Section("", [Text(f"Measured on {self.rows}.", "aside")])
        return Report(
            "The accuracy and fairness frontier",
            headline,
            None,
            [opening, Section("Frontier", blocks)],
        )


def trace(posed: Posed, count: int) -> Frontier:
    """Solve at `count` tolerances, from 0 up to the gap that the best free rule has."""
    require_count("--points", count, 2, 10_000)
    problem = posed.problem.within(1)
    if runs_backward(problem):
        raise InputError(BACKWARD)

    def point(mix: Floats, tolerance: float | None = None) -> Point:
        value = problem.outcome(mix)[0]
        gap = float(
            np.nan_to_num(np.fmax.reduce(value, axis=1) - np.fmin.reduce(value, axis=1)).max()
        )
        selected = float(mix @ problem.menu.selected)
        figures = posed.accuracy(mix), posed.cost(mix), selected, nearly_constant(problem, mix)
        return Point(gap if tolerance is None else tolerance, gap, *figures)

    free = cheapest_mix(problem, 0)
    if free is None:
        raise posed.impossible()
    room = 0 if problem.confidence is None else 4 * np.nanmax(problem.outcome(free)[1], initial=0)
    found = []
    with working("Tracing the frontier", count) as step:
        for tolerance in np.linspace(0, point(free).gap + room, count).tolist():
            at = problem.within(tolerance)
            if (mix := promised(at, partial(cheapest_mix, at))) is not None:
                found.append(point(mix, tolerance))
            step()
    return Frontier(
        criterion=posed.criterion,
        points=tuple(found or [point(free)]),
        today=point(problem.menu.today.astype(float)),
        equal_costs=problem.costs[0] == problem.costs[1],
        rows=posed.rows.replace('"before"', '"one threshold"'),
    )
