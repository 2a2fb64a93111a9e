"""The commands that fix a model's decisions."""

from pathlib import Path
from typing import Annotated, Any

import typer

import evenhand
from evenhand.cli import options as o
from evenhand.cli.program import command, emit, library_options, wrote
from evenhand.errors import InputError, quote

Promise = Annotated[
    str | None,
    o.option(
        "--confidence",
        "C|none",
        "How sure the limits are to hold on new people; none asks only about these rows.",
    ),
]
Today = Annotated[float | None, o.option("--threshold", "T", "Today's threshold, to compare with.")]
MaxSelected = Annotated[
    float | None,
    o.option("--max-selected", "N", "The most to select: a share, or a number of these rows."),
]
LevelUp = Annotated[
    bool, o.option("--level-up", None, "Let no group's rate get worse than today's.")
]


def _options(arguments: dict[str, Any]) -> dict[str, Any]:
    options = {"groups": None, "label": None, "score": None} | library_options(arguments)
    if (text := options.get("confidence")) is not None:
        try:
            options["confidence"] = None if text.strip().lower() == "none" else float(text)
        except ValueError:
            raise InputError(
                f"--confidence must be a number like 0.95, or none; not {quote(text)}."
            ) from None
    return options


@command(
    "evenhand thresholds loans.csv --group race --label repaid --score score --id applicant -o "
    "rule.json"
)
def thresholds(
    data: o.Files,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PATH", help="Where to write the rule.")
    ] = None,
    groups: o.Groups = None,
    label: o.Label = None,
    score: o.Score = None,
    criterion: Annotated[
        str | None, o.option("--criterion", "NAME", "The criterion (default equalized_odds).")
    ] = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: Promise = None,
    threshold: Today = None,
    cost_fp: o.CostFp = None,
    cost_fn: o.CostFn = None,
    max_selected: MaxSelected = None,
    level_up: LevelUp = False,
    lottery: Annotated[
        bool, typer.Option(help="Whether a lottery may be used where it saves errors.")
    ] = True,
    id: Annotated[
        str | None, o.option("--id", "COL", "The column that a lottery is keyed on.")
    ] = None,
    fallback: Annotated[
        str | None,
        o.option("--fallback", "overall|GROUP", "The rule for a group that this file lacks."),
    ] = None,
    positive: o.Positive = None,
    punitive: o.Punitive = False,
    weight: o.Weight = None,
    count: o.Count = None,
    bins: o.Bins = None,
    random_state: o.RandomState = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Find the cheapest thresholds by group that meet a criterion on new people."""
    result = evenhand.thresholds(**_options(locals()))
    if output is not None:
        result.rule.save(output)
    emit(result, as_json, html)
    if output is not None:
        wrote(output, "the rule" if result.met else "the rule, which is NOT fit to use,")


@command(
    "evenhand frontier loans.csv --group race --label repaid --score score --html frontier.html"
)
def frontier(
    data: o.Files,
    groups: o.Groups = None,
    label: o.Label = None,
    score: o.Score = None,
    criterion: o.Criterion = None,
    points: Annotated[
        int | None, o.option("--points", "N", "How many tolerances to try (default 50).")
    ] = None,
    confidence: Promise = None,
    threshold: Today = None,
    cost_fp: o.CostFp = None,
    cost_fn: o.CostFn = None,
    max_selected: MaxSelected = None,
    level_up: LevelUp = False,
    positive: o.Positive = None,
    punitive: o.Punitive = False,
    weight: o.Weight = None,
    count: o.Count = None,
    bins: o.Bins = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Show what each level of fairness costs in accuracy."""
    emit(evenhand.frontier(**_options(locals())), as_json, html)


@command("evenhand apply rule.json loans.csv -o decided.csv")
def apply(
    rule: Annotated[
        Path, typer.Argument(metavar="RULE", help="A rule that `evenhand thresholds` wrote.")
    ],
    data: Annotated[str, typer.Argument(metavar="FILE", help="The people to decide on.")],
    output: o.Output,
    column: Annotated[
        str | None, o.option("--column", "NAME", "What to call the new column.")
    ] = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Copy a file, with a rule's decisions as one more column."""
    emit(evenhand.apply(**library_options(locals()), output=output), as_json, html)
    wrote(output, "the decisions")
