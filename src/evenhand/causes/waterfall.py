"""A gap as a waterfall: each part starts where the one before it ended."""

from collections.abc import Mapping

from evenhand.measure.gaps import Interval
from evenhand.report import charts, figures
from evenhand.report.blocks import Chart
from evenhand.report.charts import field, mark

_LABELS, _PLOT, _ROW = 130, 240, 26


def waterfall(
    name: str,
    title: str,
    parts: Mapping[str, Interval],
    unexplained: Interval,
    gap: Interval,
    percent: bool,
) -> Chart:
    """The features' parts, then the unexplained rest, then the whole gap that they add up to."""
    bars = [(label, part, charts.BLUE) for label, part in parts.items()]
    bars += [("Unexplained", unexplained, charts.VERMILION), ("Whole gap", gap, charts.MUTED)]
    rows = []
    reached = 0.0
    for y, (label, (value, low, high), colour) in enumerate(bars):
        start = 0.0 if y == len(bars) - 1 else reached
        reached = start + value
        shown = figures.bare(value, percent)
        rows.append(
            {"y": y, "top": y - 0.32, "bottom": y + 0.32, "next": min(y + 1, len(bars) - 1)}
            | {"start": start, "end": reached, "low": start + low, "high": start + high}
            | {"label": charts.clip(label, _LABELS - 6), "colour": colour}
            | {"shown": "+" * (value > 0) + shown}
        )
    down = {"axis": None, "scale": {"domain": [len(bars) - 0.4, -0.6], "nice": False}}
    axis = {"title": None, "tickCount": 4, **({"format": "~%"} if percent else {})}
    level = {"y": field("y", **down)}
    bar = {
        "x": field("start", axis=axis),
        "x2": {"field": "end"},
        "y": field("top", **down),
        "y2": {"field": "bottom"},
        "color": {"field": "colour", "scale": None},
    }
    layers = [
        mark("rule", level | {"x": field("end"), "y2": {"field": "next"}}, color=charts.FAINT),
        mark("rect", bar, opacity=0.85),
        mark("rule", level | {"x": field("low"), "x2": {"field": "high"}}, strokeWidth=1.5),
        mark("text", level | {"x": {"value": -_LABELS}, "text": {"field": "label"}}, align="left"),
        mark(
            "text",
            level | {"x": {"value": _PLOT + 56}, "text": {"field": "shown"}},
            align="right",
            color=charts.MUTED,
        ),
    ]
    return charts.chart(
        name, title, rows, {"width": _PLOT, "height": _ROW * len(bars), "layer": layers}
    )
