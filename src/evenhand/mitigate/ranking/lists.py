"""`rerank`: put every list of a table in a fairer order, and say what that cost."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.contrasts import grouping
from evenhand.audits.rankings.layout import DEFAULT_TOP, source_title
from evenhand.errors import InputError, plural, quote, unknown
from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.options import column_names, require_count
from evenhand.mitigate.lottery import check_ids
from evenhand.mitigate.ranking.methods import METHODS, Candidates
from evenhand.mitigate.ranking.result import NEW_RANK, Reranking, Tops
from evenhand.progress import working
from evenhand.tables.axes import numbered
from evenhand.tables.models import finite_scores
from evenhand.tables.request import band_edges
from evenhand.tables.rows import read_frame
from evenhand.tables.sample import Sample


def rerank(
    data: Any,
    *,
    score: str,
    query: str | None = None,
    method: str = "detconstsort",
    groups: Any = None,
    top: int = DEFAULT_TOP,
    relevance: str | None = None,
    target: Any = None,
    protected: Any = None,
    alpha: float | None = None,
    criterion: str | None = None,
    topic: str | None = None,
    history: Any = None,
    strength: float | None = None,
    bins: Any = None,
    confidence: float = DEFAULT_CONFIDENCE,
    random_state: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Reranking:
    """Fill the top of each list more fairly. The other candidates follow in order of score.

    Args:
        data: A row for each candidate of each list, in any file or frame.
        score: The ranker's score. Ties keep the order of the rows.
        query: Names the list. Without it, all rows are one list.
        method: "detconstsort", "fair" (FA*IR), "exposure" (the LP) or "calibrated".
        groups: Attributes of the items. With several, the groups are their combinations.
        top: How many positions to fill.
        relevance: What the cost is measured in, such as held-out clicks. By default, `score`.
        target: Shares like `{"women": 0.4}`. By default, those among each list's candidates.
        protected: For "fair": the group to protect.
        alpha: For "fair": the chance of correcting a list that was drawn fairly (0.1).
        criterion: For "exposure": "parity" (the default), "treatment" or "impact".
        topic: For "calibrated": the item's topics, like "Comedy|Drama".
        history: For "calibrated": what users chose before, with `query` and `topic` columns.
        strength: For "calibrated": from 0 (score alone) to 1 (topics alone); 0.5 by default.
        bins: Band edges by attribute, as in `audit`.
        confidence: The confidence of the interval on the cost.
        random_state: For "exposure": seeds the lottery.
        sheet: The sheet of a workbook.
        decimal: "." or ",", for a file in which "1,234" could be read two ways.

    >>> candidates = {"sex": list("mmmfff"), "fit": [9, 8, 7, 6, 5, 4]}
    >>> rerank(candidates, score="fit", groups="sex", top=4).table()["sex"].to_list()
    ['m', 'f', 'm', 'f', 'm', 'f']
    """
    options = {name: value for name, value in locals().items() if value is not None}
    del options["data"]
    own = _own_options(method, options)
    require_count("--top", top)
    Limits.given(confidence=confidence)
    attributes = column_names("groups", groups)
    text = tuple(name for name in (query, topic, *attributes) if name)
    numbers = [name for name in (score, relevance) if name]
    rows, origin, notes = read_frame(
        data, text=text, numbers=numbers, required=[*text, *numbers], sheet=sheet, decimal=decimal
    )
    sample = Sample(rows)
    if query:
        check_ids(sample, query)
    scores = finite_scores(sample.numbers(score), f"Column {quote(score)}")
    merit = scores
    if relevance:
        merit = sample.finite_numbers(relevance)
        if blank := int(np.isnan(merit).sum()):
            notes += (f"A blank {quote(relevance)} was counted as 0 in {plural(blank, 'row')}.",)
        merit = np.nan_to_num(merit)
    edges = band_edges(bins, attributes)
    grouped = grouping(rows, attributes, edges) if attributes else None
    candidates = Candidates(rows, query, scores, grouped, _lists(rows, query, scores), top)
    chosen = METHODS[method][0](candidates, **own)

    tops, short = [], 0
    with working("Ranking lists", len(candidates.lists)) as advance:
        for members in candidates.lists:
            order, kept = chosen.order(members)
            tops.append(order)
            short += not kept
            advance()
    if short:
        lists = plural(len(tops), "list")
        notes += (f"In {short:,} of {lists}, {chosen.shortfall}.",)
    as_given = rows.rename(dict(origin.spellings))
    if NEW_RANK in as_given.columns:
        notes += (f"The column {quote(NEW_RANK)} was replaced.",)
    if history is not None:
        options["history"] = source_title(history)
    origin = replace(origin, also_read=chosen.paths)
    before = [members[:top] for members in candidates.lists]
    return Reranking(
        origin=origin,
        notes=notes,
        options=options,
        method=chosen.title,
        rows=_reordered(as_given, candidates.lists, tops),
        groups=grouped,
        before=Tops.of(before, merit, grouped, chosen.distance),
        after=Tops.of(tops, merit, grouped, chosen.distance),
        changed=sum(not np.array_equal(*pair) for pair in zip(before, tops, strict=True)),
        short=short,
        has_zero=bool((merit >= 0).all()),
    )


def _own_options(method: str, options: dict[str, Any]) -> dict[str, Any]:
    """The method's options. Another method's would be ignored, so they are refused."""
    if method not in METHODS:
        raise unknown("There is no method", str(method), METHODS)
    own = METHODS[method][1]
    for other, (_, theirs) in METHODS.items():
        if stray := [o for o in theirs if o in options and o not in (*own, "random_state")]:
            raise InputError(
                f"--{stray[0]} is for --method {other}, and the method is {method}. Change one."
            )
    return {name: options[name] for name in own if name in options}


def _lists(rows: pl.DataFrame, query: str | None, scores: Floats) -> list[Any]:
    codes = numbered(rows, [query] if query else [])
    return np.split(np.lexsort((-scores, codes)), np.bincount(codes).cumsum()[:-1])


def _reordered(rows: pl.DataFrame, lists: list[Any], tops: list[Any]) -> pl.DataFrame:
    """Every row with its new rank, and the lists in the order that they came in."""
    placed = np.zeros(len(rows), dtype=bool)
    placed[np.concatenate(tops)] = True
    orders = [
        np.concatenate([top, members[~placed[members]]])
        for top, members in zip(tops, lists, strict=True)
    ]
    orders.sort(key=np.min)
    ranks = np.concatenate([np.arange(1, len(order) + 1) for order in orders])
    return rows[np.concatenate(orders)].with_columns(pl.Series(NEW_RANK, ranks))
