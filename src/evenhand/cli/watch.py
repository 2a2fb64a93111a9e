"""The commands that keep checking."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import evenhand
from evenhand.cli import options as o
from evenhand.cli.program import command, emit, library_options
from evenhand.errors import InputError

Policy = Annotated[Path, typer.Option("--policy", metavar="PATH", help="The policy's TOML file.")]


@contextmanager
def _set_in(policy: Path) -> Iterator[None]:
    """Where an error names an option that is a policy's key here, say so."""
    from evenhand.watch.policy import key_for

    try:
        yield
    except InputError as error:
        for flag in re.findall(r"--[a-z-]+", str(error)):
            if key := key_for(flag):
                raise InputError(f"{error}\nHere {flag} is the key {key} in {policy}.") from error
        raise


@command("evenhand check loans.csv --policy fairness.toml --junit fairness.xml")
def check(
    data: o.Files,
    policy: Policy,
    baseline: Annotated[
        Path | None,
        o.option("--baseline", "PATH", "An earlier --json result. A gap that has grown fails."),
    ] = None,
    junit: Annotated[Path | None, o.option("--junit", "PATH", "Write JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, o.option("--markdown", "PATH", "Write Markdown for a pull request.")
    ] = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Gate a build on a policy. Exits with 0 for pass, 1 for fail and 3 for inconclusive."""
    with _set_in(policy):
        result = evenhand.check(data, policy, baseline=baseline)
    result.to_junit(junit)
    result.to_markdown(markdown)
    emit(result, as_json, html)
    raise typer.Exit(result.exit_status)


@command("evenhand monitor loans.csv --policy fairness.toml --state monitor.db --time date")
def monitor(
    policy: Policy,
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE...]", help="New decisions. With none, the state is only shown."
        ),
    ] = None,
    state: Annotated[
        Path | None, o.option("--state", "PATH", "The SQLite file that keeps counts between runs.")
    ] = None,
    time: Annotated[
        str | None, o.option("--time", "COL", "Replay a log by this column of dates.")
    ] = None,
    every: Annotated[
        str | None, o.option("--every", "PERIOD", "hour, day (the default), week or month.")
    ] = None,
    date_order: Annotated[
        str | None,
        o.option("--date-order", "ORDER", "day-first or month-first, if dates could be either."),
    ] = None,
    id: Annotated[
        str | None,
        o.option("--id", "COL", "The column that tells decisions apart, to count each once."),
    ] = None,
    batch_id: Annotated[
        str | None,
        o.option("--batch-id", "NAME", "Tells this batch from another with the same rows."),
    ] = None,
    labels_only: Annotated[
        bool,
        o.option("--labels-only", None, "These rows bring outcomes for decisions counted earlier."),
    ] = False,
    acknowledge: Annotated[
        bool, o.option("--acknowledge", None, "First clear the standing alarms.")
    ] = False,
    prometheus: Annotated[
        Path | None, o.option("--prometheus", "PATH", "Write gauges in Prometheus's text format.")
    ] = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Watch decisions as they come. Exits with 1 while an alarm stands."""
    if not data and (state is None or not state.is_file() or not state.stat().st_size):
        raise InputError("Give a FILE of decisions, or the --state of a monitor that has some.")
    feeding = {
        "time": time,
        "every": every,
        "date_order": date_order,
        "id": id,
        "batch_id": batch_id,
    }
    with _set_in(policy):
        watching = evenhand.Monitor(policy, state)
        status = watching.acknowledge() if acknowledge else watching.status()
        for file in data or ():
            status = watching.update(file, **feeding, labels_only=labels_only)
    status = replace(status, options={**status.options, **library_options(feeding)})
    status.to_prometheus(prometheus)
    emit(status, as_json, html)
    raise typer.Exit(int(status.alarm))
