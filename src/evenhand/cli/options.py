"""Options that mean the same in every command."""

from pathlib import Path
from threading import Thread
from typing import Annotated, Any

import typer

from evenhand.errors import InputError, quote


def option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def _start_drawing(page: Path | None) -> Path | None:
    """The chart engine takes half a second to start, so it starts while the data is read."""
    if page is not None:
        import vl_convert

        words = {"mark": "text", "data": {"values": [{}]}, "encoding": {"text": {"value": "a"}}}
        Thread(target=vl_convert.vegalite_to_svg, args=[words]).start()
    return page


def read_graph(given: list[str] | None) -> dict[str, list[str]] | None:
    graph: dict[str, list[str]] = {}
    for item in given or ():
        child, _, parents = item.partition("=")
        if not (child and parents):
            raise InputError(f"--graph must look like income=sex,age; it is {quote(item)}.")
        graph.setdefault(child.strip(), []).extend(
            name.strip() for name in parents.strip(", ").split(",")
        )
    return graph or None


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV, Excel, Parquet or JSON Lines; a folder or pattern; or - for standard input.",
    ),
]
Groups = Annotated[
    list[str] | None,
    option(
        "--group", "COL", "A protected attribute. Repeat it to audit each, and their intersection."
    ),
]
Label = Annotated[str | None, option("--label", "COL", "The true outcome.")]
Decision = Annotated[str | None, option("--decision", "COL", "The model's decision or prediction.")]
Score = Annotated[str | None, option("--score", "COL", "The model's score.")]
Threshold = Annotated[float | None, option("--threshold", "T", "The decision is score >= T.")]
Value = Annotated[
    str | None, option("--value", "COL", "Audit the mean of a per-row quality figure.")
]
Task = Annotated[str | None, option("--task", "KIND", "binary, multiclass or regression.")]
Positive = Annotated[
    list[str] | None,
    option(
        "--positive",
        "[COL=]VALUE",
        "The positive value, where it is not plain (1/2, good/bad). Repeatable.",
    ),
]
Punitive = Annotated[bool, option("--punitive", None, "A positive decision hurts the person.")]
Weight = Annotated[str | None, option("--weight", "COL", "A survey weight.")]
Count = Annotated[str | None, option("--count", "COL", "How many people each row stands for.")]
Bins = Annotated[
    list[str] | None,
    option(
        "--bins",
        "COL=25,45",
        "Cut a numeric attribute into bands; COL=none if its numbers are codes.",
    ),
]
Reference = Annotated[
    list[str] | None,
    option("--reference", "COL=VALUE", "Compare with this group, and not every pair."),
]
Control = Annotated[
    list[str] | None,
    option("--control", "COL", "Also audit within strata of this legitimate factor."),
]
Criterion = Annotated[
    str | None,
    option("--criterion", "NAME", "The fairness criterion; `evenhand choose` helps to pick one."),
]
Tolerance = Annotated[
    float | None,
    option("--tolerance", "D", "The largest difference allowed (0.05 if no limit is given)."),
]
MinRatio = Annotated[
    float | None,
    option("--min-ratio", "R", "The smallest ratio allowed (0.8 if no limit is given)."),
]
Confidence = Annotated[float | None, option("--confidence", "C", "How sure to be (default 0.95).")]
CostFp = Annotated[float | None, option("--cost-fp", "COST", "The cost of a false positive.")]
CostFn = Annotated[float | None, option("--cost-fn", "COST", "The cost of a false negative.")]
Graph = Annotated[
    list[str] | None,
    option(
        "--graph", "CHILD=PARENT,...", "What affects a column, for counterfactuals. Repeatable."
    ),
]
Unknown = Annotated[
    list[str] | None,
    option("--unknown", "VALUE", "An answer that names no group, such as Declined. Repeatable."),
]
Ignore = Annotated[
    list[str] | None, option("--ignore", "COL", "A column that is not a feature. Repeatable.")
]
Title = Annotated[str | None, option("--title", "TEXT", "The report's title.")]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.")]
Decimal = Annotated[
    str | None, option("--decimal", "MARK", "'.' or ',', if 1,234 could be read two ways.")
]
RandomState = Annotated[
    int | None, option("--random-state", "SEED", "Seeds anything random (default 0).")
]
Json = Annotated[bool, option("--json", None, "Print JSON, and nothing else.")]
Html = Annotated[
    Path | None,
    typer.Option(
        "--html",
        metavar="PATH",
        help="Write the report as one self-contained page.",
        show_default=False,
        callback=_start_drawing,
    ),
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="PATH", help="The file to write.")]
