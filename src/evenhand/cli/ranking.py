"""The commands for ranked lists and recommenders."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from evenhand.cli import options as o
from evenhand.cli.program import app, command, emit, library_options, load_object, wrote


class _AuditByDefault(TyperGroup):
    """`evenhand ranking FILE` is short for `evenhand ranking audit FILE`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, args if named else ["audit", *args])


ranking = typer.Typer(
    cls=_AuditByDefault,
    help="Audit ranked lists and recommenders, re-rank them, or simulate a feedback loop.",
    no_args_is_help=True,
)
app.add_typer(ranking, name="ranking")

Query = Annotated[str | None, o.option("--query", "COL", "Names the list that a row is in.")]
ItemGroups = Annotated[
    list[str] | None, o.option("--group", "COL", "An attribute of the items. Repeatable.")
]
Relevance = Annotated[
    str | None, o.option("--relevance", "COL", "How good the item is: a click, rating or chance.")
]
Topic = Annotated[str | None, o.option("--topic", "COL", "The item's topics, like Comedy|Drama.")]
Top = Annotated[int | None, o.option("--top", "K", "How many positions are the top (default 10).")]
Target = Annotated[
    list[str] | None, o.option("--target", "GROUP=SHARE", "The share a group is due. Repeatable.")
]


def _count(flag: str, text: str) -> Any:
    return o.option(flag, "N", text)


def _share(flag: str, text: str) -> Any:
    return o.option(flag, "SHARE", text)


@command("evenhand ranking audit log.csv --query search --rank position --group sex", ranking)
def audit(
    data: o.Files,
    query: Query = None,
    user: Annotated[str | None, o.option("--user", "COL", "Who saw the list.")] = None,
    rank: Annotated[str | None, o.option("--rank", "COL", "The position, from 1 or 0.")] = None,
    score: o.Score = None,
    groups: ItemGroups = None,
    relevance: Relevance = None,
    user_groups: Annotated[
        list[str] | None, o.option("--user-group", "COL", "An attribute of the users. Repeatable.")
    ] = None,
    flagged: Annotated[
        str | None, o.option("--flagged", "COL", "Marks items such as false news.")
    ] = None,
    positive: Annotated[
        list[str] | None,
        o.option("--positive", "VALUE", "The value of --flagged that is the flag."),
    ] = None,
    topic: Topic = None,
    time: Annotated[str | None, o.option("--time", "COL", "When the list was shown.")] = None,
    date_order: Annotated[
        str | None,
        o.option("--date-order", "ORDER", "day-first or month-first, if dates could be either."),
    ] = None,
    item: Annotated[str | None, o.option("--item", "COL", "The item's id.")] = None,
    catalogue: Annotated[
        str | None, o.option("--catalogue", "FILE", "Every item, with its groups, flag and topics.")
    ] = None,
    target: Target = None,
    top: Top = None,
    bins: o.Bins = None,
    criterion: Annotated[
        str | None, o.option("--criterion", "NAME", "Judge only parity, top, treatment or impact.")
    ] = None,
    tolerance: Annotated[
        float | None, o.option("--tolerance", "D", "The largest difference allowed.")
    ] = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Audit exposure, quality by user group, amplification and bubbles. This is the default."""
    options = library_options(locals())
    from evenhand.audits.rankings.audit import audit_ranking

    emit(audit_ranking(**options), as_json, html)


@command(
    "evenhand ranking rerank found.csv --query search --score fit --group sex -o new.csv", ranking
)
def rerank(
    data: o.Files,
    score: Annotated[str, o.option("--score", "COL", "The ranker's score.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="Write the rows, with a new_rank."),
    ] = None,
    query: Query = None,
    method: Annotated[
        str | None,
        o.option("--method", "NAME", "detconstsort (the default), fair, exposure or calibrated."),
    ] = None,
    groups: ItemGroups = None,
    top: Top = None,
    relevance: Relevance = None,
    target: Target = None,
    protected: Annotated[
        str | None, o.option("--protected", "GROUP", "For fair: the group to protect.")
    ] = None,
    alpha: Annotated[
        float | None,
        o.option("--alpha", "A", "For fair: the chance of correcting a fair list (0.1)."),
    ] = None,
    criterion: Annotated[
        str | None, o.option("--criterion", "NAME", "For exposure: parity, treatment or impact.")
    ] = None,
    topic: Topic = None,
    history: Annotated[
        str | None, o.option("--history", "FILE", "For calibrated: what each user chose before.")
    ] = None,
    strength: Annotated[
        float | None, o.option("--strength", "S", "For calibrated: from 0 to 1 (default 0.5).")
    ] = None,
    bins: o.Bins = None,
    confidence: o.Confidence = None,
    random_state: o.RandomState = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Put each list in a fairer order, and report the relevance given up."""
    options = library_options(locals())
    from evenhand.mitigate.ranking import lists
    from evenhand.tables import writing

    if output is not None:
        writing.check_ending(output)
    result = lists.rerank(**options)
    if output is not None:
        result.save(output)
    emit(result, as_json, html)
    if output is not None:
        wrote(output, "the rows in their new order")


@command("evenhand ranking simulate --html loop.html", ranking)
def simulate(
    ranker: Annotated[
        str | None, o.option("--ranker", "MODULE:NAME", "Your function from a Feed to scores.")
    ] = None,
    users: Annotated[int | None, _count("--users", "Users (default 200).")] = None,
    items: Annotated[int | None, _count("--items", "Items at a time (default 100).")] = None,
    topics: Annotated[int | None, _count("--topics", "Topics (default 5).")] = None,
    top: Annotated[int | None, _count("--top", "Items shown in a round (default 5).")] = None,
    rounds: Annotated[int | None, _count("--rounds", "Rounds (default 150).")] = None,
    false_share: Annotated[
        float | None, _share("--false-share", "Items that are false (0.1).")
    ] = None,
    false_appeal: Annotated[
        float | None, o.option("--false-appeal", "TIMES", "How much more they are clicked (3).")
    ] = None,
    detection: Annotated[
        float | None, _share("--detection", "False items caught a round (0.2).")
    ] = None,
    drift: Annotated[
        float | None, _share("--drift", "How far a click moves interest (0.01).")
    ] = None,
    turnover: Annotated[
        float | None, _share("--turnover", "Items replaced a round (0.02).")
    ] = None,
    runs: Annotated[int | None, _count("--runs", "Independent worlds (default 8).")] = None,
    confidence: o.Confidence = None,
    random_state: o.RandomState = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Simulate how rankers and their users shape each other. Everything in it is synthetic."""
    options = library_options(locals())
    from evenhand.mitigate.ranking.simulation import simulate_feedback

    if ranker is not None:
        options["ranker"] = {ranker: load_object(ranker, "--ranker")}
    emit(simulate_feedback(**options), as_json, html)
