import math
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import evenhand
from benchmarks import __main__ as program
from benchmarks import table
from benchmarks.table import Row
from evenhand.cli import app
from evenhand.mitigate import ranking

PACKAGES = evenhand, evenhand.mitigate, ranking, evenhand.neural, evenhand.probes
#: What a user's own ranker is handed. It does no work.
RECORDS = {"Feed"}


def commands(command, name):
    inner = getattr(command, "commands", {}).items()
    return {found for word, one in inner for found in commands(one, f"{name} {word}")} or {name}


def test_every_command_and_public_name_has_a_case():
    things = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
    public = {
        name
        for name, thing in things.items()
        if callable(thing) and not (isinstance(thing, type) and issubclass(thing, Exception))
    }
    wanted = (public - RECORDS) | commands(typer.main.get_command(app), "evenhand")
    cases = [timing for section in program.SECTIONS for timing in program.timings(section)]
    timed = {name for case in cases for name in getattr(case, "names", ())}
    assert timed == wanted


def test_sizes_share_a_line_and_a_stopped_peer_gives_only_a_bound():
    rows = [
        Row("Work", 0.002, "Peer", 0.003, faster=2, size=1000, megabytes=1),
        Row("Work", 0.002, "Floor", 0.001, size=1000, megabytes=1),
        Row("Work", 2.0, "Peer", math.inf, faster=8, size=10**6, megabytes=30),
        Row("Work", 2.0, "Floor", 1.0, within=3, size=10**6, megabytes=30),
    ]
    peer, floor = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.lines(rows))
    assert peer[:4] == ["Work", "1,000<br>1M", "2 ms<br>2 s", "1<br>30"]
    assert peer[5:] == [
        "3 ms<br>over 10 s",
        "1.5× faster<br>over 5× faster",
        "at least 2×: **missed**<br>at least 8×: not shown",
    ]
    assert floor[:5] == ["", "", "", "", "Floor"]
    assert floor[-1] == "at most 3×: met"


def test_the_page_keeps_its_prose_around_a_new_table(tmp_path):
    page = tmp_path / "performance.md"
    before = (program.HERE.parent / "docs" / page.name).read_text("utf-8")
    page.write_text(before, "utf-8")
    table.rewrite(page, ["| new |"])
    head, tail = before.split(table.START)[0], before.split(table.END)[1]
    assert page.read_text("utf-8") == f"{head}{table.START}\n\n| new |\n\n{table.END}{tail}"


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
def test_a_failed_case_is_reported_and_loses_no_other():
    # Each case is forked, which is safe only from a process that has done no work yet.
    code = """
from benchmarks.__main__ import run, table
def bad(): yield 1 / 0
def good(): yield table.Row("Good", 1, "Floor", 1)
print(run([("Section", [bad, good])])[1])
"""
    root = Path(__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    *_, bad, good, failed = done.stdout.splitlines()
    assert "**failed**" in bad
    assert good.startswith("| Good |  | 1 s |")
    assert failed == "['bad']"
    assert "ZeroDivisionError" in done.stderr
