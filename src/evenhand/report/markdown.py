"""A report as Markdown, for a pull request. Users' text is never read as markup."""

import re
from collections.abc import Iterator, Sequence

from evenhand.report.blocks import Block, Bullets, Facts, Finding, Report, Table, Text, Value
from evenhand.report.figures import printable


def render(report: Report) -> str:
    verdict = f"{report.verdict.upper()}: " if report.verdict else ""
    parts = [f"## {verdict}{_text(report.headline)}", _text(report.title)]
    for section in report.sections:
        if section.title:
            parts.append(f"### {_text(section.title)}")
        parts += [part for block in section.blocks for part in _draw(block)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _text(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]<>|#~&$!])", r"\\\1", " ".join(printable(text).split()))
    # A word joiner keeps a name from becoming a mention, a reference or a link.
    return re.sub(r"(@|\\#|:(?=//)|www(?=\.))", "\\1\u2060", escaped)


def _cell(value: str | Value) -> str:
    if isinstance(value, str):
        return _text(value)
    detail = f"({value.detail})" if value.text and value.detail else value.detail
    verdict = f"**{value.verdict}**" if value.verdict else ""
    return " ".join(filter(None, [verdict, _text(value.text), _text(detail)]))


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _draw(block: Block) -> Iterator[str]:
    match block:
        case Text(text):
            yield _text(text)
        case Finding(verdict, label, text, aside):
            start = f"{verdict.upper()}: " if verdict else ""
            yield f"**{start}{_text(label)}.** {_text(text)} {_text(aside)}"
        case Bullets(items):
            yield "\n".join(f"- {_text(item)}" for item in items)
        case Facts(items):
            yield "\n".join(f"- {_text(name)}: {_text(value)}" for name, value in items.items())
        case Table(header, rows, caption, text_columns):
            rule = ["---" if index < text_columns else "--:" for index in range(len(header))]
            lines = [list(map(_text, header)), rule, *(list(map(_cell, row)) for row in rows)]
            yield "\n".join(map(_line, lines))
            yield _text(caption)
        case _:
            return
