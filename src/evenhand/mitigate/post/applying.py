"""Applying a saved rule to a file, a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
import polars as pl

from evenhand import storage
from evenhand.errors import InputError, plural, quote
from evenhand.measure.arrays import finite, share
from evenhand.mitigate import lottery
from evenhand.mitigate.post.rule import FEW_SCORES, Rule, column_scores
from evenhand.progress import working
from evenhand.report.blocks import Report, Section, Table
from evenhand.report.figures import percent
from evenhand.report.result import Result
from evenhand.tables import sources, writing
from evenhand.tables.names import matches
from evenhand.tables.numbers import Numbers
from evenhand.tables.sample import Sample
from evenhand.tables.table import Table as Source


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Applied(Result):
    """How many of each group a rule selected."""

    kind: ClassVar[str] = "applied"
    #: The name of the column that was added.
    column: str
    groups: Sequence[str]
    decided: Sequence[int]
    selected: Sequence[int]
    rows: int

    def content(self) -> dict[str, Any]:
        columns = self.columns()
        return {
            "column": self.column,
            "rows": {"read": self.rows, "used": sum(self.decided)},
            "groups": [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ],
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        rates = [finite(rate) for rate in share(self.selected, self.decided)]
        return {
            "group": self.groups,
            "n": self.decided,
            "selected": self.selected,
            "selection_rate": rates,
        }

    def describe(self, full: bool) -> Report:
        rows = [
            [name, f"{n:,}", f"{selected:,}", percent(selected / n)]
            for name, n, selected in zip(self.groups, self.decided, self.selected, strict=True)
        ]
        headline = (
            f"The rule selected {sum(self.selected):,} of "
            f"{plural(sum(self.decided), 'person', 'people')}. "
            f"The decisions are in the column {quote(self.column)}."
        )
        table = Table(["Group", "n", "Selected", "Rate"], rows[: 500 if full else 30])
        return Report(
            f"A rule applied to {self.origin.title}", headline, None, [Section("By group", [table])]
        )


def apply(
    rule: Rule | storage.PathLike,
    data: Any,
    output: storage.PathLike,
    *,
    column: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Applied:
    """Copy `data` to `output` (.csv, .tsv or .parquet), with the rule's decisions added as 1 or 0.

    Rows, their order and their values stay as they were. A row with no score gets no decision.
    For a frame in memory, `rule.predict(frame)` is simpler.

    Args:
        rule: A `Rule`, or the file that it was saved to.
        data: A file or a frame with the rule's score and group columns.
        output: The file to write. It cannot be one that is read.
        column: What to call the new column.
        sheet: The sheet of a workbook.
        decimal: "." or ",", for a file in which "1,234" could be read two ways.
    """
    rule = rule if isinstance(rule, Rule) else Rule.load(rule)
    if rule.needs_id:
        raise lottery.needs_id()
    used = [rule.score, *rule.grouper.columns, *rule.keyed_on.columns * rule.has_lottery]
    wanted = list(dict.fromkeys(used))
    tally = np.zeros((2, len(rule.steps) + 1), dtype=np.int64)
    notes, rows, far = [], 0, 0
    with sources.opened(data, wanted, every_column=True, sheet=sheet, decimal=decimal) as (
        parts,
        origin,
    ):
        table = _only_table(parts).without_empty_rows()
        taken = [
            name
            for name in (column or "decision", "evenhand_decision")
            if matches(name, table.header)
        ]
        if column in taken or len(taken) == 2:
            raise InputError(
                f"{table.name} has a column {quote(taken[0])} already. Choose another name with "
                "--column."
            )
        name = column or ("evenhand_decision" if "decision" in taken else "decision")
        reach = max((abs(t) for steps in rule.steps for t in steps.thresholds), default=0)
        numbers = {rule.score: Numbers(rule.score, compared_with=reach)}
        numbers |= {
            c: Numbers(c, compared_with=max(edges))
            for c, edges in rule.grouper.bins.items()
            if edges
        }
        # Widening these would change their digits, and so their lottery tickets.
        numbers = {c: read for c, read in numbers.items() if table.dtype(c) != nw.Float32}

        def decided() -> Iterator[pl.DataFrame]:
            nonlocal rows, far
            for original, inputs in table.batches({c: numbers.get(c, c) for c in wanted}):
                rows += len(original)
                far += rule.off_scale(inputs[rule.score].to_numpy())
                yield original.with_columns(_decide(rule, inputs, tally).alias(name))

        with (
            storage.replacing(output, [*origin.paths, *rule.files]) as scratch,
            working("Deciding"),
        ):
            writing.write(decided(), [*table.header, name], scratch, Path(output), table.separator)
            if not rows:
                raise InputError(f"{table.name} has no rows.")
            if far > max(rows / 2, FEW_SCORES):
                raise InputError(rule.scale_message)
    if undecided := rows - int(tally[0].sum()):
        notes.append(f"With no {quote(rule.score)}, {plural(undecided, 'row')} got no decision.")
    if warning := rule.about.get("warning"):
        notes.append(str(warning))
    names = [*map(rule.grouper.name, range(len(rule.steps))), "(not seen in fitting)"]
    present = np.flatnonzero(tally[0]).tolist()
    return Applied(
        origin=replace(origin, also_read=(*rule.files, str(storage.located(output)))),
        notes=(*table.notes, *notes),
        column=name,
        groups=[names[group] for group in present],
        decided=tally[0, present].tolist(),
        selected=tally[1, present].tolist(),
        rows=rows,
    )


def _only_table(parts: Iterator[Any]) -> Source:
    table, *others = parts
    if others or not isinstance(table, Source) or not table.frame.implementation.is_polars():
        raise InputError(
            "A rule is applied to the rows of one file, or of one Parquet folder, at a time."
        )
    return table


def _decide(rule: Rule, inputs: pl.DataFrame, tally: Any) -> pl.Series:
    """A batch's decisions, which are also added to `tally`."""
    scored = inputs[rule.score].is_not_nan().fill_null(False)
    people = Sample(inputs.filter(scored))
    group = rule.groups_of(people)
    decisions = rule.draw(people, rule.chances(group, column_scores(people, rule.score)))
    group = group % tally.shape[1]
    tally += [
        np.bincount(group[rows], minlength=tally.shape[1]) for rows in (slice(None), decisions)
    ]
    column = np.full(len(inputs), np.nan)
    column[scored.to_numpy()] = decisions
    return pl.Series(column, nan_to_null=True).cast(pl.Int8)
