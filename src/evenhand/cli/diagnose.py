"""The commands that ask why a model is unfair."""

import re
from typing import Annotated, Any

import evenhand
from evenhand.cli import options as o
from evenhand.cli.program import command, emit, library_options, load_object

Features = Annotated[
    list[str] | None,
    o.option("--feature", "COL", "A column that the model sees. By default, all the others."),
]


@command(
    "evenhand diagnose loans.csv --group race --label repaid --decision approved --html why.html"
)
def diagnose(
    data: o.Files,
    groups: o.Groups = None,
    label: o.Label = None,
    decision: o.Decision = None,
    score: o.Score = None,
    threshold: o.Threshold = None,
    features: Features = None,
    ignore: o.Ignore = None,
    population: Annotated[
        list[str] | None,
        o.option(
            "--population",
            "FILE|GROUP=SIZE",
            "Whom the model will serve: a table of group sizes, or sizes like f=51,m=49.",
        ),
    ] = None,
    population_size: Annotated[
        str | None, o.option("--population-size", "COL", "That table's column of sizes.")
    ] = None,
    train: Annotated[
        str | None, o.option("--train", "FILE", "The training set, if FILE is the test set.")
    ] = None,
    final: Annotated[
        str | None, o.option("--final", "COL", "The final decision, after human review.")
    ] = None,
    period: Annotated[
        str | None, o.option("--period", "COL", "A date or period, to compare two periods.")
    ] = None,
    since: Annotated[
        str | None, o.option("--since", "VALUE", "Where the later period starts.")
    ] = None,
    date_order: Annotated[
        str | None,
        o.option("--date-order", "ORDER", "day-first or month-first, if dates could be either."),
    ] = None,
    model: Annotated[
        str | None,
        o.option("--model", "MODULE:NAME", "Your fitted model or function, for the flip test."),
    ] = None,
    graph: o.Graph = None,
    examples: Annotated[
        int | None, o.option("--examples", "N", "List so many individuals. None are by default.")
    ] = None,
    id: Annotated[str | None, o.option("--id", "COL", "The column that names each person.")] = None,
    positive: o.Positive = None,
    punitive: o.Punitive = False,
    weight: o.Weight = None,
    bins: o.Bins = None,
    unknown: o.Unknown = None,
    reference: o.Reference = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    proxy_limit: Annotated[
        float | None,
        o.option("--proxy-limit", "S", "How strong a proxy may be, from 0 to 1 (default 0.2)."),
    ] = None,
    confidence: o.Confidence = None,
    random_state: o.RandomState = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Look for the seven sources of bias, in the data, the model and its use.

    It runs every check that the columns allow, and says what the others would need.
    """
    options = library_options(locals())
    options.setdefault("groups", None)
    if population:
        options["population"] = _population(population)
    if model is not None:
        options["model"] = load_object(model, "--model")
    if graph:
        options["graph"] = o.read_graph(graph)
    emit(evenhand.diagnose(**options), as_json, html)


@command("evenhand slices loans.csv --label repaid --decision approved --rate fnr")
def slices(
    data: o.Files,
    features: Features = None,
    ignore: o.Ignore = None,
    label: o.Label = None,
    decision: o.Decision = None,
    score: o.Score = None,
    threshold: o.Threshold = None,
    value: o.Value = None,
    task: o.Task = None,
    rate: Annotated[
        str | None, o.option("--rate", "NAME", "What to compare, like fpr. By default, errors.")
    ] = None,
    depth: Annotated[
        int | None, o.option("--depth", "N", "How many features a slice may combine (default 3).")
    ] = None,
    top: Annotated[
        int | None, o.option("--top", "N", "The most slices to list (default 10).")
    ] = None,
    min_size: Annotated[
        int | None, o.option("--min-size", "N", "The fewest people in a slice (default 50).")
    ] = None,
    positive: o.Positive = None,
    punitive: o.Punitive = False,
    weight: o.Weight = None,
    bins: o.Bins = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    random_state: o.RandomState = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Search combinations of features for the people served worst, whom nobody named."""
    emit(evenhand.find_slices(**library_options(locals())), as_json, html)


def _population(given: list[str]) -> Any:
    """Files as they are, and GROUP=SIZE as a mapping."""
    items = (one for item in given for one in re.split(r"(?<=[\d%])[,;]\s*(?=[^,;=]+=)", item))
    sizes = [re.fullmatch(r"(.+)=\s*(-?\d[\d.,]*|\.\d+)%?", item) for item in items]
    return {size[1]: size[2] for size in sizes if size} if all(sizes) else given
