"""A report as terminal text. Users' text is never read as markup."""

import io
from collections.abc import Iterator
from itertools import zip_longest

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text as RichText

from evenhand.measure.criteria import Verdict
from evenhand.report.blocks import (
    Block,
    Bullets,
    Facts,
    Finding,
    Grid,
    Panel,
    Report,
    Table,
    Text,
    Value,
)
from evenhand.report.figures import printable

WIDTH = 80
_COLOURS = {
    Verdict.FAIL: "bold red",
    Verdict.INCONCLUSIVE: "bold yellow",
    Verdict.PASS: "bold green",
}
_STYLES = {"body": "", "aside": "dim", "code": "cyan", "heading": "bold"}


def show(report: Report) -> None:
    """Print a report, in colour if the output is a terminal."""
    console = Console(highlight=False)
    console.width = min(console.width, 100) if console.is_terminal else WIDTH
    _print(console, report)


def plain(report: Report) -> str:
    """A report as uncoloured text, 80 columns wide."""
    file = io.StringIO()
    _print(Console(file=file, width=WIDTH, color_system=None, force_jupyter=False), report)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def _print(console: Console, report: Report) -> None:
    console.print(_text(report.title, "dim"))
    console.print(
        RichText.assemble(_badge(report.verdict, loud=True), _text(report.headline, "bold"))
    )
    for section in report.sections:
        if section.title:
            console.print(Group("", _text(section.title, "bold underline")))
        for index, block in enumerate(section.blocks):
            if index and isinstance(block, Finding | Table):
                console.print()
            for part in _draw(block):
                # A command must stay on one line, so that it can be copied.
                console.print(part, soft_wrap=isinstance(block, Text) and block.style == "code")


def _text(text: str, style: str = "") -> RichText:
    return RichText(printable(text), style, overflow="fold")


def _badge(verdict: Verdict | None, loud: bool = False) -> RichText:
    if verdict is None:
        return RichText()
    return RichText.assemble((verdict.upper() if loud else verdict, _COLOURS[verdict]), " ")


def _draw(block: Block) -> Iterator[RenderableType]:
    """Charts, pictures and controls are for the page alone."""
    match block:
        case Text(text, style):
            yield _text(text, _STYLES[style])
        case Finding(verdict, label, text, aside):
            yield RichText.assemble(_badge(verdict, loud=True), _text(label, "bold"))
            body = RichText.assemble(_text(text), _text(f" {aside}" if aside else "", "dim"))
            yield Padding(body, (0, 0, 0, 2), expand=False)
        case Bullets(items):
            yield _pairs([("-", item) for item in items])
        case Facts(items):
            yield _pairs(list(items.items()))
        case Table():
            yield _table(block)
            if block.caption:
                yield _text(block.caption, "dim")
        case Panel(blocks) | Grid(blocks):
            for inner in blocks:
                yield from _draw(inner)
        case _:
            return


def _pairs(rows: list[tuple[str, str]]) -> RichTable:
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for left, right in rows:
        grid.add_row(_text(left, "dim"), _text(right))
    return grid


def _table(table: Table) -> RichTable:
    lines = [table.header, *table.rows]
    columns = zip_longest(*([len(_cell(value)) for value in line] for line in lines), fillvalue=0)
    roomy = sum(max(lengths) + 2 for lengths in columns) <= WIDTH + 2
    drawn = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, roomy, 0, 0)
    )
    for index, title in enumerate(table.header):
        words = index < table.text_columns
        drawn.add_column(_text(title), justify="left" if words else "right", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_cell, row))
    return drawn


def _cell(value: str | Value) -> RichText:
    if isinstance(value, str):
        return _text(value)
    detail = f" ({value.detail})" if value.text and value.detail else value.detail
    cell = RichText.assemble(_badge(value.verdict), _text(value.text), _text(detail, "dim"))
    cell.rstrip()
    return cell
