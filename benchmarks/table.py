"""The speed table: a line for each piece of work and what it is set beside."""

import math
import re
from dataclasses import dataclass

from benchmarks.clock import PATIENCE
from evenhand import storage

TIMES = "\N{MULTIPLICATION SIGN}"
TITLES = ("Work", "Size", "Evenhand", "Peak MB", "Against", "Its time", "Ratio", "Target")
START, END = (
    "<!-- The table starts here. `make bench` writes it. -->",
    "<!-- The table ends here. -->",
)


@dataclass
class Row:
    """One comparison. Give `faster` (at least so many times) or `within` (at most so many)."""

    work: str
    ours: float
    against: str
    #: Infinity if it was stopped.
    theirs: float
    faster: float | None = None
    within: float | None = None
    size: int | None = None
    megabytes: float | None = None
    #: How good each side's result is.
    quality: tuple[str, str] = ("", "")

    def its_time(self):
        return f"over {PATIENCE} s" if math.isinf(self.theirs) else _time(self.theirs)

    def ratio(self):
        if math.isinf(self.theirs):
            return f"over {_short(PATIENCE / self.ours)}{TIMES} faster"
        if self.theirs >= self.ours:
            return f"{_short(self.theirs / self.ours)}{TIMES} faster"
        return f"{_short(self.ours / self.theirs)}{TIMES} its time"

    def target(self):
        if not (self.faster or self.within):
            return ""
        stopped = math.isinf(self.theirs)
        met = self.ours <= (PATIENCE if stopped else self.theirs) * (self.within or 1 / self.faster)
        goal = f"at least {self.faster:g}" if self.faster else f"at most {self.within:g}"
        return f"{goal}{TIMES}: {'met' if met else 'not shown' if stopped else '**missed**'}"


def line(*cells):
    return "| " + " | ".join(cells + ("",) * (len(TITLES) - len(cells))) + " |"


HEADER = [line(*TITLES), "|---" * len(TITLES) + "|"]


def lines(rows):
    """Sizes of one comparison share a line, and a further rival's line repeats nothing of ours."""
    merged, said = {}, None
    for row in rows:
        merged.setdefault((row.work, row.against), []).append(row)
    for (work, against), sizes in merged.items():
        judged = [row for row in sizes if all(row.quality)] or sizes
        our_quality, their_quality = (f" ({text})" if text else "" for text in judged[-1].quality)
        ours = (
            work + our_quality,
            _both(_count(row.size) for row in sizes if row.size),
            _both(_time(row.ours) for row in sizes),
            _both(f"{row.megabytes:,.0f}" for row in sizes if row.megabytes is not None),
        )
        yield line(
            *(("",) * len(ours) if ours == said else ours),
            against + their_quality,
            _both(row.its_time() for row in sizes if against),
            _both(row.ratio() for row in sizes if against),
            _both(dict.fromkeys(filter(None, (row.target() for row in sizes)))),
        )
        said = ours


def rewrite(page, table):
    """Put the lines of `table` between the page's markers."""
    before, _, after = re.split(f"{re.escape(START)}|{re.escape(END)}", page.read_text("utf-8"))
    with storage.replacing(page) as scratch:
        scratch.write_text("\n".join([before + START, "", *table, "", END + after]), "utf-8")


def _both(texts):
    return "<br>".join(texts)


def _count(size):
    return f"{size // 10**6}M" if size % 10**6 == 0 else f"{size:,}"


def _short(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _time(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
