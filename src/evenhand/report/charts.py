"""Charts, as Vega-Lite specifications. The page, Altair and image files all draw from these."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from evenhand.measure.gaps import Interval
from evenhand.report import figures
from evenhand.report.blocks import Chart

Spec = dict[str, Any]

INK, MUTED, FAINT, RULE = "#1c2430", "#5b6573", "#98a1ad", "#e6e9ed"
BLUE, VERMILION = "#0072b2", "#c24e00"
#: Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a8a8a")
_DASHES = ([1, 0], [6, 3], [2, 2], [8, 3, 2, 3]) * 2

# Narrow enough to read on a phone; a wide page puts two side by side.
_LABELS, _PLOT, _ROW = 168, 200, 21
_CONFIG: Spec = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "fontSize": 14,
        "color": INK,
        "subtitleColor": MUTED,
    },
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 12,
        "labelLimit": 0,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": RULE,
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
        "labelSeparation": 8,
    },
    "legend": {"orient": "bottom", "labelFontSize": 12, "labelLimit": 180, "title": None},
    "text": {"fontSize": 12.5, "color": INK},
    "aria": False,  # the page describes each chart once, and its tables hold the figures
}


def chart(name: str, title: str, rows: Sequence[Mapping[str, Any]], body: Spec) -> Chart:
    """Wrap a specification's `body` with its data, its title and the shared look."""
    values = [{key: _plain(value) for key, value in row.items()} for row in rows]
    spec = {
        "title": _plain(clip(title, 390)),
        "data": {"values": values},
        **body,
        "config": _CONFIG,
    }
    return Chart(name, title, spec)


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return figures.printable(value)
    if isinstance(value, float):
        return float(f"{value:.{6 if abs(value) < 1e6 else 15}g}") if math.isfinite(value) else None
    return value


def _width(text: str) -> float:
    """About how many pixels a label takes."""
    return sum(12.5 if ord(c) > 0x2E80 else 8.6 if c.isupper() else 5.9 for c in text)


def clip(text: str, pixels: float) -> str:
    """Cut out the middle of a label that is too wide. Vega's own cutting is slow."""
    text = " ".join(figures.printable(text).split())
    if (width := _width(text)) <= pixels:
        return text
    keep = int(len(text) * pixels / width) - 2
    return f"{text[: keep - keep // 3]}\N{HORIZONTAL ELLIPSIS}{text[len(text) - keep // 3 :]}"


def _lines(text: str, pixels: float) -> list[str]:
    """A label broken between words. Only what three lines cannot hold is cut."""
    lines: list[str] = []
    for word in text.split():
        if lines and (len(lines) == 3 or _width(f"{lines[-1]} {word}") <= pixels):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [clip(line, pixels) for line in lines] or [""]


def field(name: str, **more: Any) -> Spec:
    """A quantitative channel."""
    return {"field": name, "type": "quantitative", **more}


def mark(kind: str, encoding: Spec, only: str | None = None, **look: Any) -> Spec:
    """One layer. `only` is a Vega test on `datum`, never made from the user's text."""
    layer = {"mark": {"type": kind, **look}, "encoding": encoding}
    return layer | ({"transform": [{"filter": only}]} if only else {})


class Dot(NamedTuple):
    label: str
    figure: Interval
    tone: Literal["plain", "worse", "faint"] = "plain"


def dots(name: str, title: str, panels: Mapping[str, Sequence[Dot]], percent: bool) -> Chart:
    """A dot and an interval for each group, under a heading for each panel."""
    everyone = [dot.figure for panel in panels.values() for dot in panel]
    ends = [end for figure in everyone for end in figure if math.isfinite(end)] or [0.0, 1.0]
    # Short labels leave more of the width to the plot.
    labels = min(
        max((_width(dot.label) for panel in panels.values() for dot in panel), default=0) + 20,
        _LABELS,
    )
    plot = round(_LABELS + _PLOT - labels)
    colours = {"plain": BLUE, "worse": VERMILION, "faint": FAINT}
    rows: list[dict[str, Any]] = []
    y = 0.0
    for heading, panel in panels.items():
        if heading:
            y += 0.4 * bool(rows)
            rows.append({"y": (y := y + 1), "heading": clip(heading, _LABELS + _PLOT)})
        for label, (value, low, high), tone in panel:
            first, *others = _lines(label, _LABELS - 6)
            rows.append(
                {
                    "y": (y := y + 1),
                    "label": first,
                    "value": value,
                    "low": max(low, min(ends)),
                    "high": min(high, max(ends)),
                    "shown": figures.amount(value, percent),
                    "colour": colours[tone],
                    "shape": "diamond" if tone == "worse" else "circle",
                }
            )
            rows += [{"y": (y := y + 0.65), "label": line} for line in others]
    axis = {"title": None, "tickCount": 4, **({"format": "~%"} if percent else {})}
    scale = {"zero": percent, "nice": True}
    colour = {"field": "colour", "scale": None}
    left = {"x": {"value": -labels}}
    layers = [
        mark(
            "rule",
            {"x": field("low", axis=axis, scale=scale), "x2": {"field": "high"}, "color": colour},
            strokeWidth=2,
            strokeCap="round",
            opacity=0.55,
        ),
        mark(
            "point",
            {"x": field("value"), "color": colour, "shape": {"field": "shape", "scale": None}},
            filled=True,
            size=84,
            opacity=1,
        ),
        mark(
            "text",
            left | {"text": {"field": "heading"}},
            "datum.heading",
            align="left",
            fontWeight="bold",
        ),
        mark(
            "text",
            left | {"text": {"field": "label"}},
            "datum.label",
            align="left",
        ),
        mark(
            "text",
            {"x": {"value": plot + 58}, "text": {"field": "shown"}},
            "datum.shown",
            align="right",
            color=MUTED,
        ),
    ]
    down = field("y", axis=None, scale={"domain": [y + 0.6, 0.4], "nice": False})
    body = {
        "width": plot,
        "height": round(_ROW * (y + 0.2)),
        "encoding": {"y": down},
        "layer": layers,
    }
    return chart(name, title, rows, body)


class Patch(NamedTuple):
    row: str
    column: str
    value: float
    n: int
    thin: bool


def heat_map(name: str, title: str, patches: Sequence[Patch], percent: bool) -> Chart:
    """A figure for each cell of an intersection. Thin cells are grey."""
    solid = [patch.value for patch in patches if not patch.thin] or [0.0]
    low, high = min(solid), max(solid)
    rows = [
        patch._asdict()
        | {
            "shown": figures.amount(patch.value, percent) if patch.n else figures.DASH,
            "size": f"n = {patch.n:,}",
            "ink": MUTED if patch.thin else INK,
        }
        for patch in patches
    ]
    columns = len({patch.column for patch in patches})
    step = max(58, min(110, 270 // max(columns, 1)))
    across = {"orient": "top", "title": None, "labelAngle": 0, "labelLimit": step - 4}
    shade = field(
        "value", legend=None, scale={"domain": [low, high], "range": ["#d3e9f8", "#459fd6"]}
    )
    ink = {"field": "ink", "scale": None}
    body = {
        "width": {"step": step},
        "height": {"step": 42},
        "encoding": {
            "x": {"field": "column", "type": "nominal", "sort": None, "axis": across},
            "y": {
                "field": "row",
                "type": "nominal",
                "sort": None,
                "axis": {"title": None, "labelLimit": 150},
            },
        },
        "layer": [
            mark("rect", {}, color="#eef0f2", stroke="white", strokeWidth=2),
            mark("rect", {"fill": shade}, "!datum.thin", stroke="white", strokeWidth=2),
            mark("text", {"text": {"field": "shown"}, "color": ink}, dy=-7, fontWeight="bold"),
            mark("text", {"text": {"field": "size"}, "color": ink}, dy=9, fontSize=10.5),
        ],
    }
    return chart(name, title, rows, body)


def curves(
    name: str,
    title: str,
    series: Mapping[str, Sequence[tuple[float, float]]],
    axes: tuple[str, str],
    *,
    percent: tuple[bool, bool] = (True, True),
    diagonal: bool = False,
    dates: bool = False,
    marked: Mapping[str, Sequence[tuple[float, float]]] | None = None,
    rules: Sequence[float] = (),
) -> Chart:
    """A line for each series, with dots at the `marked` points. Up to eight stay distinct.

    `rules` are upright lines at some values of x. With `dates`, x is in milliseconds since 1970.
    """
    rows: list[dict[str, Any]] = [
        {"series": label, "x": x, "y": y, "order": order, "kind": kind}
        for kind, lines in (("line", series), ("dot", marked or {}))
        for label, line in lines.items()
        for order, (x, y) in enumerate(line)
        if math.isfinite(x + y)
    ]
    names = [figures.printable(label) for label in dict.fromkeys([*series, *(marked or {})])]
    position = {
        channel: field(
            channel,
            title=_plain(text),
            scale={"zero": diagonal},
            axis={"tickCount": 5, **({"format": "~%"} if is_share else {})},
        )
        for channel, text, is_share in zip("xy", axes, percent, strict=True)
    }

    if dates:
        position["x"] |= {"type": "temporal", "scale": {"type": "utc"}}

    def by_series(looks: Sequence[Any]) -> Spec:
        legend = {
            "columns": 1 + (max(map(len, names), default=0) < 26),
            "symbolType": "stroke",
            "symbolSize": 500,
        }
        return {
            "field": "series",
            "scale": {"domain": names, "range": list(looks)},
            "legend": legend,
        }

    colour = {"color": by_series(PALETTE)}
    line = position | colour | {"strokeDash": by_series(_DASHES), "order": {"field": "order"}}
    layers = [
        mark("line", line, "datum.kind == 'line'", strokeWidth=2),
        mark(
            "point",
            position | {"fill": by_series(PALETTE) | {"legend": None}},
            "datum.kind == 'dot'",
            size=55,
            opacity=1,
            stroke="white",
        ),
    ]
    layers = layers[: 1 + bool(marked)]
    if rules:
        rows += [{"x": x, "kind": "rule"} for x in rules]
        upright = {"x": position["x"]}
        layers.append(mark("rule", upright, "datum.kind == 'rule'", color=INK, strokeDash=[5, 4]))
    if diagonal:
        top = max([max(row["x"], row["y"]) for row in rows], default=1.0)
        rows += [{"x": end, "y": end, "kind": "guide"} for end in (0.0, top)]
        layers.insert(
            0, mark("line", position, "datum.kind == 'guide'", color=FAINT, strokeWidth=1)
        )
    return chart(name, title, rows, {"width": 360, "height": 290, "layer": layers})


def svg(drawn: Chart) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(json.dumps(drawn.spec), allowed_base_urls=[])


def png(drawn: Chart) -> bytes:
    import vl_convert

    return vl_convert.vegalite_to_png(json.dumps(drawn.spec), scale=2, allowed_base_urls=[])
