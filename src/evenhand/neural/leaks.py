"""What a trained network's features still reveal, by a fresh probe and by eye."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.causes.probe import FEWEST_ROWS, Recoverability, recoverability
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import group_title
from evenhand.mitigate.base import Training
from evenhand.neural.sampler import principal_axes
from evenhand.report import charts, figures
from evenhand.report.blocks import Chart, Grid, Section, Table, Text
from evenhand.tables.sample import Grouper, Sample

_PROBED_ROWS, _DRAWN_ROWS = 3_000, 400
_MOST_CODES = 12


@dataclass(frozen=True)
class Leak:
    """How well a fresh probe recovers an attribute from the features, without and with the cure."""

    attribute: str
    #: Whether training knew of this attribute.
    named: bool
    before: Recoverability
    after: Recoverability

    def to_dict(self) -> dict[str, Any]:
        stages = {"before": self.before, "after": self.after}
        return {
            "attribute": self.attribute,
            "named": self.named,
            "chance": self.after.chance,
            **{k: Interval(r.value, r.low, r.high).to_dict() for k, r in stages.items()},
            "recoverable": self.after.above_chance,
        }

    def sentence(self) -> str:
        subject = self.attribute + ("" if self.named else ", which training did not name,")
        finding = "still recovers" if self.after.above_chance else "is not shown to recover"
        return (
            f"A fresh probe {finding} {subject} from the features: it is right "
            f"{figures.percent(self.after.value)} of the time, against "
            f"{figures.percent(self.before.value)} for the plain network and "
            f"{figures.percent(self.after.chance)} by guessing."
        )


def attribute_codes(sample: Sample, name: str) -> Ints:
    """A column as groups to probe for, with -1 for a blank. An amount is cut at its quartiles."""
    values, bins = sample.series(name), None
    if values.dtype.is_numeric() and values.n_unique() > _MOST_CODES:
        quartiles = np.nanquantile(sample.numbers(name), [0.25, 0.5, 0.75])
        bins = {name: np.unique(quartiles).tolist()}
    grouper, group = Grouper.fit(sample, name, bins)
    return np.where(grouper.compared[group], group, -1)


def find_leaks(
    features: Sequence[Floats],
    attributes: Mapping[tuple[str, bool], Ints],
    confidence: float,
    random_state: int | None,
) -> tuple[list[Leak], list[str]]:
    """Probe the features, before and after, for each (attribute, named). Also returns notes."""
    leaks, notes = [], []
    for (attribute, named), codes in attributes.items():
        if (np.bincount(codes[codes >= 0]) >= FEWEST_ROWS).sum() < 2:
            notes.append(f"Too few rows were held out to probe for {attribute}.")
            continue
        before, after = (
            recoverability(
                matrix,
                codes,
                probe="network",
                confidence=confidence,
                most_rows=_PROBED_ROWS,
                random_state=random_state,
            )
            for matrix in features
        )
        leaks.append(Leak(attribute, named, before, after))
    return leaks, notes


def section(leaks: Sequence[Leak], pictures: Sequence[Chart]) -> Section:
    rows = [
        [
            leak.attribute,
            "yes" if leak.named else "no",
            figures.points(leak.after.chance),
            *(
                figures.cell(Interval(r.value, r.low, r.high), True)
                for r in (leak.before, leak.after)
            ),
        ]
        for leak in leaks
    ]
    caption = "Percent recognised by a new network, averaged over groups, on rows it had not seen."
    table = Table(["Attribute", "Named", "Guessing", "Before", "After"], rows, caption, 2)
    warning = (
        "Equal rates do not need a hidden attribute, and a hidden attribute does not bring equal "
        "rates. Judge the model by the rates above."
    )
    return Section(
        "What the features still reveal", [table, Grid(pictures), Text(warning, "aside")]
    )


def maps(features: Sequence[Floats], rows: Training, classes: Sequence[str]) -> list[Chart]:
    """The features before and after, in two dimensions, coloured by group and then by class."""
    drawn = np.linspace(0, len(rows.y) - 1, min(len(rows.y), _DRAWN_ROWS)).astype(int)
    places = {}
    for stage, matrix in zip(("Plain network", "Debiased"), features, strict=True):
        flat = (matrix[drawn] - matrix.mean(axis=0)) @ principal_axes(matrix, 2)
        places[stage] = np.pad(flat, [(0, 0), (0, 2 - flat.shape[1])]).round(2).tolist()
    groups = list(map(group_title, rows.grouper.groups))

    def coloured(name: str, by: str, labels: Sequence[str], codes: Ints) -> Chart:
        dots = [
            {"stage": stage, "x": x, "y": y, "label": labels[code]}
            for stage, points in places.items()
            for (x, y), code in zip(points, codes[drawn], strict=True)
        ]
        encoding = {axis: charts.field(axis, axis=None) for axis in "xy"} | {
            "color": {
                "field": "label",
                "scale": {"range": charts.PALETTE},
                "legend": {"columns": 3},
            },
            "column": {"field": "stage", "title": None, "sort": list(places)},
        }
        body = charts.mark("circle", encoding, size=18, opacity=0.6) | {"width": 190, "height": 190}
        return charts.chart(name, f"The features' two leading directions, by {by}", dots, body)

    return [
        coloured("features", "group", groups, rows.group),
        coloured("classes", "class", classes, rows.y),
    ]
