"""The commands that ask whether a model is unfair."""

import os
import shlex
import sys
from importlib.resources import as_file, files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import evenhand
from evenhand import storage
from evenhand.cli import options as o
from evenhand.cli.program import command, emit, library_options, load_object, wrote

if TYPE_CHECKING:
    from evenhand.audits.tree import Question


@command("evenhand demo --html loans.html")
def demo(as_json: o.Json = False, html: o.Html = Path("evenhand-demo.html")) -> None:
    """Audit a small synthetic loan file, and write evenhand-demo.html.

    Unless there is a loans.csv here, it also writes a larger synthetic one, for the examples.
    """
    with as_file(files("evenhand") / "data" / "synthetic-loans.csv") as path:
        result = evenhand.audit(path, groups="group", label="repaid", score="score", threshold=0.5)
        emit(result, as_json, html)
    if not os.path.lexists(sample := Path("loans.csv")) and os.access(".", os.W_OK):
        from evenhand.tables import example

        storage.write(sample, example.loans().write_csv())
        wrote(sample, "synthetic loans, for the manual's examples,")


@command("evenhand audit loans.csv --group race --group sex --label repaid --decision approved")
def audit(
    data: o.Files,
    groups: o.Groups = None,
    label: o.Label = None,
    decision: o.Decision = None,
    score: o.Score = None,
    threshold: o.Threshold = None,
    positive: o.Positive = None,
    punitive: o.Punitive = False,
    weight: o.Weight = None,
    count: o.Count = None,
    bins: o.Bins = None,
    unknown: o.Unknown = None,
    reference: o.Reference = None,
    criterion: o.Criterion = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    control: o.Control = None,
    cost_fp: o.CostFp = None,
    cost_fn: o.CostFn = None,
    task: o.Task = None,
    value: o.Value = None,
    metric: Annotated[
        str | None,
        o.option("--metric", "MODULE:NAME", "Audit your own function of y_true and y_pred."),
    ] = None,
    title: o.Title = None,
    positive_means: Annotated[
        str | None,
        o.option("--positive-means", "TEXT", "Plain words for a positive outcome: reoffended."),
    ] = None,
    negative_means: Annotated[
        str | None,
        o.option("--negative-means", "TEXT", "Plain words for a negative one: did not reoffend."),
    ] = None,
    random_state: o.RandomState = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Find out whether a model treats some groups worse, and how sure that is.

    FILE may also be counts that `evenhand count` wrote.
    """
    options = library_options(locals())
    if metric is not None:
        options["metric"] = load_object(metric, "--metric")
    emit(evenhand.audit(**options, curves=html is not None), as_json, html)


@command("evenhand count loans.csv --group race --decision approved -o counts.json")
def count(
    data: o.Files,
    output: o.Output,
    groups: o.Groups = None,
    label: o.Label = None,
    decision: o.Decision = None,
    score: o.Score = None,
    threshold: o.Threshold = None,
    positive: o.Positive = None,
    weight: o.Weight = None,
    count: o.Count = None,
    bins: o.Bins = None,
    unknown: o.Unknown = None,
    control: o.Control = None,
    task: o.Task = None,
    value: o.Value = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
) -> None:
    """Save counts, so that days or sites can be audited together without moving rows."""
    counts = evenhand.count(**library_options(locals()))
    counts.save(output)
    wrote(output, f"the counts of {counts.rows.sum():,.0f} rows")


@command("evenhand hiring applicants.xlsx --sex gender --race ethnicity --decision hired")
def hiring(
    data: o.Files,
    sex: Annotated[str | None, o.option("--sex", "COL", "The sex category.")] = None,
    race: Annotated[
        str | None, o.option("--race", "COL", "The race or ethnicity category.")
    ] = None,
    decision: o.Decision = None,
    score: Annotated[
        str | None, o.option("--score", "COL", "The tool's score. Alone, it is cut at the median.")
    ] = None,
    threshold: o.Threshold = None,
    positive: o.Positive = None,
    count: o.Count = None,
    exclude_small: Annotated[
        bool,
        o.option("--exclude-small", None, "Leave categories under 2% out of the impact ratios."),
    ] = False,
    unknown: o.Unknown = None,
    undecided: Annotated[
        list[str] | None,
        o.option(
            "--undecided",
            "VALUE",
            "A decision that leaves the person out, such as Withdrawn. Repeatable.",
        ),
    ] = None,
    title: o.Title = None,
    audit_date: Annotated[
        str | None, o.option("--audit-date", "TEXT", "The date of this audit.")
    ] = None,
    data_source: Annotated[
        str | None, o.option("--data-source", "TEXT", "Where the data came from.")
    ] = None,
    in_use_since: Annotated[
        str | None, o.option("--in-use-since", "TEXT", "When the tool went into use.")
    ] = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Write the Local Law 144 summary: impact ratios, the four-fifths rule and exact tests."""
    emit(evenhand.hiring(**library_options(locals())), as_json, html)


@command("evenhand choose --concern errors --labels trusted --punitive --focus innocent")
def choose(
    concern: Annotated[
        str | None, o.option("--concern", "selection|errors", "What worries you more.")
    ] = None,
    share: Annotated[
        str | None, o.option("--share", "equal|proportional", "How to share places.")
    ] = None,
    labels: Annotated[
        str | None, o.option("--labels", "trusted|untrusted", "Whether outcomes can be trusted.")
    ] = None,
    effect: Annotated[
        str | None,
        o.option("--effect", "punitive|assistive", "Whether a positive decision hurts or helps."),
    ] = None,
    punitive: Annotated[
        bool, o.option("--punitive", None, "The same as --effect punitive.")
    ] = False,
    reach: Annotated[
        str | None, o.option("--reach", "few|most", "How many in need can be helped.")
    ] = None,
    focus: Annotated[
        str | None,
        o.option(
            "--focus",
            "WHO",
            "If punitive: everyone, acted-on or innocent. If assistive: everyone, not-helped or "
            "in-need.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        o.option("--policy", "PATH", "Write a policy for check and monitor, on the columns below."),
    ] = None,
    groups: o.Groups = None,
    label: o.Label = None,
    decision: o.Decision = None,
    score: o.Score = None,
    threshold: o.Threshold = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Pick a fairness criterion. It asks any question that the options leave open."""
    options = library_options(locals())
    columns: dict[str, object] = {
        name: options.pop(name)
        for name in ("groups", "label", "decision", "score", "threshold")
        if name in options
    }
    choice = evenhand.choose(**options, ask=_ask)
    if output is not None:
        from evenhand.watch.policy import write_policy

        write_policy(choice, output, columns)
    emit(choice, as_json, html)
    if output is not None:
        wrote(output, "the policy")
        typer.echo(
            f"Use it with: evenhand check FILE --policy {shlex.quote(str(output))}", err=True
        )


def _ask(question: "Question") -> str | None:
    """Put a question on standard error. None if there is nobody to answer."""
    keys = list(question.answers)
    typer.echo(question.text, err=True)
    for number, answer in enumerate(question.answers.values(), 1):
        typer.echo(f"  {number}. {answer.text}", err=True)
    choices = {str(number): key for number, key in enumerate(keys, 1)} | {key: key for key in keys}
    while True:
        typer.echo(f"Answer 1 to {len(keys)}: ", err=True, nl=False)
        line = sys.stdin.readline()
        if not line or line.strip().lower() in choices:
            typer.echo(err=True)
            return choices.get(line.strip().lower())
