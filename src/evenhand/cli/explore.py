"""The command that starts the what-if page."""

from typing import Annotated

import typer

import evenhand
from evenhand.cli import options as o
from evenhand.cli.program import command, library_options, load_object


@command("evenhand explore loans.csv --model credit.model:pipeline --label repaid --group sex")
def explore(
    data: o.Files,
    model: Annotated[
        list[str] | None,
        o.option(
            "--model", "MODULE:NAME", "A fitted model or a function. Give two to compare them."
        ),
    ] = None,
    label: o.Label = None,
    groups: o.Groups = None,
    score: Annotated[
        list[str] | None, o.option("--score", "COL", "Scores, in place of a model. Up to two.")
    ] = None,
    decision: Annotated[
        list[str] | None,
        o.option("--decision", "COL", "Decisions, classes or amounts, in place of a model."),
    ] = None,
    threshold: o.Threshold = None,
    task: o.Task = None,
    graph: o.Graph = None,
    positive: o.Positive = None,
    punitive: o.Punitive = False,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    port: Annotated[
        int | None, o.option("--port", "N", "The port on this machine (default: any free one).")
    ] = None,
) -> None:
    """Open a what-if page: edit people, compare models, and try thresholds."""
    options = library_options(locals())
    options["model"] = {name: load_object(name, "--model") for name in model or ()}
    options["graph"] = o.read_graph(graph)
    running = evenhand.explore(**options)
    typer.echo(f"Open {running.url}\nPress Ctrl-C to stop.")
    running.wait()
