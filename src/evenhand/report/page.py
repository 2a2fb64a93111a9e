"""A report as one HTML file that needs nothing else."""

import base64
import hashlib
import html
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.progress import working
from evenhand.report import charts
from evenhand.report.blocks import Block, Chart, Report
from evenhand.report.figures import printable


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("evenhand.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def asset(name: str, package: str = "evenhand.report") -> Markup:
    """One of our own style sheets or scripts."""
    return Markup((files(package) / "templates" / name).read_text("utf-8"))  # noqa: S704


def drawings(report: Report) -> dict[str, Markup]:
    """Each chart of a report as SVG, by name. Vega escapes all text in it."""
    wanted = {block.name: block for block in report.walk() if isinstance(block, Chart)}
    drawn = {}
    with working("Drawing charts", len(wanted)) as step:
        for name, chart in wanted.items():
            drawn[name] = Markup(charts.svg(chart))  # noqa: S704
            step()
    return drawn


def render(report: Report) -> str:
    """The whole page. Its security policy lets only our own script run, and nothing load."""
    script = asset("page.js")
    return (
        environment()
        .get_template("page.html")
        .render(
            report=report,
            drawings=drawings(report),
            style=asset("page.css"),
            script=script,
            script_hash=script_hash(script),
        )
    )


def fragment(blocks: Sequence[Block]) -> str:
    """Some blocks as HTML for a live page, whose charts carry their specifications."""
    draw = environment().get_template("blocks.html").module.draw  # type: ignore[attr-defined]
    return "".join(str(draw(block, None)) for block in blocks)


def framed(report: Report) -> str:
    """The page inside a sandboxed frame, so that it and a notebook cannot touch each other."""
    return (
        f'<iframe sandbox="allow-scripts" title="{html.escape(printable(report.title))}" '
        'style="width:100%;height:720px;border:1px solid #dde1e6;resize:vertical" '
        f'srcdoc="{html.escape(render(report))}"></iframe>'
    )


def script_hash(script: str) -> str:
    """What a page's security policy knows a script by."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
