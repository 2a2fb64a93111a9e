"""Everyone at once: search, the scatter, and how the model responds to one feature."""

import operator
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, quote
from evenhand.explorer.world import FEW_VALUES, World, same_values
from evenhand.measure.arrays import Bools, Ints
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import BLANK
from evenhand.report import charts, figures
from evenhand.report.blocks import Chart
from evenhand.tables.names import as_number, find_columns, spell

MOST_DOTS = 1500
_MOST_CATEGORIES = 20
_ROWS_IN_AVERAGE, _GRID_POINTS = 300, 25
_TESTS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


def search(table: pl.DataFrame, query: str) -> Ints:
    """The rows that match every term: `sex=Female`, `age>40`, or the start of a word."""
    try:
        terms = shlex.split(re.sub(r"\s*([<>!]?=|[<>])\s*", r"\1", query))
    except ValueError:
        raise InputError("The search has a quote mark that is not closed.") from None
    found = np.ones(len(table), dtype=bool)
    for term in terms:
        found &= _matching(table, term)
    return np.flatnonzero(found)


def _matching(table: pl.DataFrame, term: str) -> Bools:
    parts = re.fullmatch(r"(.+?)([<>!]?=|[<>])(.*)", term)
    if parts is None:
        anywhere = pl.col(pl.String).str.contains(rf"(?i)(^|\W){pl.escape_regex(term)}")
        return (
            table.select(pl.any_horizontal(anywhere, pl.repeat(False, pl.len())).fill_null(False))
            .to_series()
            .to_numpy()
        )
    name, sign, text = parts.groups()
    column = table[:, find_columns(name, table.columns, "The data")[0]]
    if not column.dtype.is_numeric() and sign in ("=", "!="):
        same = column.is_in(same_values(column, text))
        return (same if sign == "=" else ~same).fill_null(False).to_numpy()
    if not column.dtype.is_numeric():
        alike = [
            value
            for value in column.unique().drop_nulls()
            if _TESTS[sign](value.lower(), text.lower())
        ]
        return column.is_in(alike).fill_null(False).to_numpy()
    if (number := as_number(text)) is None:
        raise InputError(f"{quote(column.name)} holds numbers, and {quote(text)} is not one.")
    return np.asarray(_TESTS[sign](column, number).fill_null(False))


def thinned(rows: Ints, most: int) -> Ints:
    """A repeatable random choice of some rows, in their order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _categories(column: pl.Series, most: int) -> tuple[list[str], Ints]:
    """The commonest values with the rest as one, and each row's position among them."""
    values = [BLANK if value is None else figures.printable(str(spell(value))) for value in column]
    names, counts = np.unique(values, return_counts=True)
    kept = sorted(names[np.argsort(-counts, kind="stable")][: most - (len(names) > most)].tolist())
    position = {name: index for index, name in enumerate(kept)}
    return kept + ["(others)"] * (len(names) > most), np.array(
        [position.get(v, len(kept)) for v in values], dtype=np.intp
    )


def scatter(table: pl.DataFrame, rows: Ints, axes: Mapping[str, str], chosen: int | None) -> Chart:
    """A dot for each person. Categories are spread out a little, so that their dots can be seen."""
    values: dict[str, list[Any]] = {"row": rows.tolist()}
    encoding: dict[str, Any] = {}
    for seed, (channel, name) in enumerate(axes.items()):
        column, title = table[name].gather(rows), figures.printable(name)
        if column.dtype.is_numeric() and table[name].n_unique() > FEW_VALUES:
            values[channel] = column.cast(pl.Float64).to_list()
            scale = {"scheme": "viridis"} if channel == "color" else {"zero": False}
            encoding[channel] = charts.field(channel, title=title, scale=scale)
        elif channel == "color":
            names, codes = _categories(column, len(charts.PALETTE))
            values[channel] = [names[code] for code in codes]
            encoding[channel] = {
                "field": channel,
                "title": title,
                "scale": {"domain": names, "range": charts.PALETTE},
            }
        else:
            names, codes = _categories(column, _MOST_CATEGORIES)
            values[channel] = (
                codes + ((rows * (0.6180339887, 0.7548776662)[seed]) % 1 - 0.5) * 0.7
            ).tolist()
            axis = {
                "values": list(range(len(names))),
                "labelExpr": f"{channel}_names[datum.value]",
                "labelLimit": 140,
            }
            axis |= {"labelAngle": -35} if channel == "x" and len(names) > 5 else {}
            encoding[channel] = charts.field(
                channel,
                title=title,
                axis=axis,
                scale={"domain": [-0.6, len(names) - 0.4], "nice": False},
            )
            encoding[channel]["names"] = names
    named = [
        {"name": f"{channel}_names", "value": encoding[channel].pop("names")}
        for channel in axes
        if "names" in encoding[channel]
    ]
    place = {channel: encoding[channel] for channel in "xy"}
    layers = [
        charts.mark("circle", encoding, size=34, opacity=0.6, cursor="pointer"),
        charts.mark(
            "point",
            place,
            f"datum.row == {chosen}",
            size=220,
            color=charts.INK,
            strokeWidth=3,
        ),
    ]
    dots = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    return charts.chart(
        "people",
        f"{axes['y']} by {axes['x']}",
        dots,
        {"width": 440, "height": 400, "params": named, "layer": layers[: 1 + (chosen is not None)]},
    )


def dependence(
    world: World, feature: str, rows: Ints, changes: Mapping[str, Any], whose: str
) -> Chart:
    """Each model's mean output for `rows`, with `changes` made, as `feature` takes other values."""
    name = f"dependence_{whose.split()[-1]}"
    if len(rows) > _ROWS_IN_AVERAGE:
        whose = f"the average of a random {_ROWS_IN_AVERAGE}"
    column, rows = world.column(feature).drop_nulls(), thinned(rows, _ROWS_IN_AVERAGE)
    if feature in world.quantities:
        ends = np.linspace(column.quantile(0.005) or 0, column.quantile(0.995) or 0, _GRID_POINTS)
        grid: Sequence[Any] = np.unique(
            ends.round() if column.dtype.is_integer() else ends
        ).tolist()
    else:
        grid = sorted(column.value_counts(sort=True, name="\0")[:_MOST_CATEGORIES, 0].to_list())
    fixed = {name: [value] * (len(rows) * len(grid)) for name, value in changes.items()}
    varied = world.edited(
        np.tile(rows, len(grid)), fixed | {feature: [value for value in grid for _ in rows]}
    )
    lines: dict[str, list[float]] = {}
    for predictor in world.predictors:
        answer = predictor.ask(varied)
        outputs = {predictor.name: answer.number}
        if answer.classes is not None:
            by_class = answer.by_class or {
                name: answer.classes == name for name in np.unique(answer.classes)
            }
            outputs = {
                f"{predictor.name}: {name}": own
                for name, own in list(by_class.items())[: 8 // len(world.predictors)]
            }
        lines |= {
            name: own.reshape(len(grid), -1).mean(axis=1).tolist() for name, own in outputs.items()
        }
    title = f"{feature}: {whose}"
    if feature in world.quantities:
        series = {label: list(zip(grid, line, strict=True)) for label, line in lines.items()}
        return charts.curves(name, title, series, (feature, "Model output"), percent=(False, False))
    panels = {
        label: [
            charts.Dot(str(spell(value)), Interval(y, y, y))
            for value, y in zip(grid, line, strict=True)
        ]
        for label, line in lines.items()
    }
    return charts.dots(name, title, panels, percent=False)
