"""`audit_ranking`: from ranked lists or a recommendation log to verdicts."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

from evenhand.audits.contrasts import Standard
from evenhand.audits.parts import Composite, Part
from evenhand.audits.rankings.amplification import amplification
from evenhand.audits.rankings.bubbles import Bubbles, bubbles
from evenhand.audits.rankings.exposure import CRITERIA, IMPACT, TREATMENT, exposure, item_groups
from evenhand.audits.rankings.layout import DEFAULT_TOP, Layout, source_title
from evenhand.audits.rankings.log import Log, read_log
from evenhand.audits.rankings.quality import quality
from evenhand.errors import InputError, plural, quote, unknown
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, DEFAULT_MIN_RATIO, Limits
from evenhand.measure.groups import attribute_sets
from evenhand.measure.options import column_names
from evenhand.tables.request import band_edges


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankingAudit(Composite):
    """What `audit_ranking` found."""

    kind: ClassVar[str] = "ranking_audit"

    def users(self) -> Any:
        """Each user's variety of topics at the start and the end, the most narrowed first."""
        found = next((part for part in self.parts if isinstance(part, Bubbles)), None)
        if found is None:
            raise InputError("Users are followed only in an audit with topic, user and time.")
        first, last = found.by_user[:, 0], found.by_user[:, -1]
        order = (last - first).argsort(kind="stable")
        users = found.users.gather(order).to_list()
        return self.frame(
            {"user": users, "first": first[order].tolist(), "last": last[order].tolist()}
        )


def audit_ranking(
    data: Any,
    *,
    query: str | None = None,
    user: str | None = None,
    rank: str | None = None,
    score: str | None = None,
    groups: Any = None,
    relevance: str | None = None,
    user_groups: Any = None,
    flagged: str | None = None,
    positive: Any = None,
    topic: str | None = None,
    time: str | None = None,
    date_order: str | None = None,
    item: str | None = None,
    catalogue: Any = None,
    target: Any = None,
    top: int = DEFAULT_TOP,
    bins: Any = None,
    criterion: str | None = None,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    sheet: str | None = None,
    decimal: str | None = None,
) -> RankingAudit:
    """Find out who a ranker shows, who it serves well, and what it amplifies.

    Args:
        data: A row for each item of each list, in any file or frame that `audit` takes.
        query: Names the list. Without it, a list is what one `user` saw at one `time`.
        user: Who saw the list. Intervals are over users if this is given, and else over lists.
        rank: The item's position, from 1 or from 0.
        score: In place of `rank`: the highest score comes first, and ties share their places.
        groups: Attributes of the items, for exposure.
        relevance: How good the item is for the list, from 0 up.
        user_groups: Attributes of the users, for the quality of their lists.
        flagged: Marks items such as false news, for amplification.
        positive: The value of `flagged` that is the flag, where it is not a plain yes.
        topic: The item's topics, like "Comedy|Drama", for bubbles.
        time: When the list was shown.
        date_order: "day-first" or "month-first", if the dates could be either.
        item: The item's id.
        catalogue: A row for each item that could have been shown, with `item` and the columns
            of `groups`, `flagged` and `topic`. Shares are then shares of the catalogue.
        target: The share that each group is due, like `{"women": 0.4}`, for one attribute.
        top: How many positions count as the top.
        bins: Band edges by attribute, as in `audit`.
        criterion: Judge exposure by "parity", "top", "treatment" or "impact" alone.
        tolerance: The largest difference allowed. By default only the ratio is limited.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        confidence: How sure a "pass" or a "fail" must be. By default, 0.95.
        sheet: The sheet of a workbook.
        decimal: "." or ",", for a file in which "1,234" could be read two ways.

    >>> log = {"search": [i // 4 for i in range(400)], "rank": [1, 2, 3, 4] * 100}
    >>> log["sex"] = ["men", "men", "women", "women"] * 100
    >>> print(audit_ranking(log, query="search", rank="rank", groups="sex").verdict)
    fail
    """
    given = {name: value for name, value in locals().items() if value is not None}
    columns = {f.name: given[f.name] for f in fields(Layout) if f.name in given}
    columns.update(
        groups=column_names("groups", groups), user_groups=column_names("user_groups", user_groups)
    )
    layout = Layout(**columns)
    _check(layout, criterion, target, positive)
    edges = band_edges(bins, [*layout.groups, *layout.user_groups])
    # These figures are ratios or have units, so a default difference would mean nothing.
    ratio = DEFAULT_MIN_RATIO if tolerance is None and min_ratio is None else min_ratio
    limits = Limits.given(tolerance, ratio, confidence).for_rates()
    log = read_log(data, layout, catalogue, {"sheet": sheet, "decimal": decimal})

    item_sets, user_sets = attribute_sets(layout.groups), attribute_sets(layout.user_groups)
    questions = len(item_sets) + len(user_sets) + bool(flagged) + bool(topic)
    standard = Standard(limits, questions, layout.units)
    parts: list[Part] = []
    if log.exposure:
        for attributes in item_sets:
            tally = item_groups(log.exposure, log.catalogue, attributes, edges, target)
            parts.append(exposure(tally, layout, criterion, standard))
        if flagged:
            parts.append(amplification(log.exposure, log.catalogue, layout, positive, standard))
    if log.quality:
        parts += [quality(log.quality, layout, own, edges, standard) for own in user_sets]
    if log.topics:
        parts.append(bubbles(log.topics, layout, date_order, standard))

    cells = next(filter(None, (log.exposure, log.quality, log.topics)))
    lists, units = int(cells.lists.max()) + 1, int(cells.units.max()) + 1
    given.pop("data")
    if catalogue is not None:
        given["catalogue"] = source_title(catalogue)
    return RankingAudit(
        origin=log.origin,
        notes=(*log.notes, *_notes(log, layout, target, parts)),
        options=given,
        title=f"Ranking audit of {log.origin.title} ({plural(lists, 'list')})",
        method=(
            "An item at position k gets an exposure of 1 / log2(1 + k). Intervals are over "
            f"{plural(units, layout.units[:-1])}, for these items."
        ),
        parts=tuple(parts),
        facts={"rows": {"read": log.rows_read, "used": log.rows_used}, "lists": lists},
    )


def _check(layout: Layout, criterion: str | None, target: Any, positive: Any) -> None:
    if positive is not None and not layout.flagged:
        raise InputError("--positive is the value that flags an item. Add --flagged COL.")
    if criterion is not None and criterion not in CRITERIA:
        raise unknown("For exposure there is no criterion", str(criterion), CRITERIA)
    if criterion is not None and not layout.groups:
        raise InputError("--criterion is for the exposure of item groups. Add --group COL.")
    if criterion in (TREATMENT.name, IMPACT.name) and not layout.relevance:
        raise InputError(f"--criterion {criterion} needs --relevance COL.")
    if target is not None and len(layout.groups) != 1:
        raise InputError("--target gives the shares of one attribute. Give exactly one --group.")


def _notes(log: Log, layout: Layout, target: Any, parts: list[Part]) -> list[str]:
    notes = []
    if log.catalogue is None and ((layout.groups and target is None) or layout.flagged):
        notes.append(
            "Shares are taken from the log, so items that were never listed do not count. If it "
            "holds only what was shown, add --catalogue FILE."
        )
    for cells, columns in ((log.exposure, layout.groups), (log.quality, layout.user_groups)):
        for name in columns:
            if cells and cells.described[name].has_nulls():
                blank = cells.amount("rows") @ cells.described[name].is_null().to_numpy()
                rows = plural(blank, "row")
                notes.append(f"With a blank {quote(name)}, and outside the comparisons: {rows}.")
    if layout.user_groups:
        notes.append("NDCG leaves out lists with nothing relevant; the top's relevance has them.")
    notes += [
        f"Too short a history to follow their variety: {plural(part.left_out, 'user')}."
        for part in parts
        if isinstance(part, Bubbles) and part.left_out
    ]
    return notes
