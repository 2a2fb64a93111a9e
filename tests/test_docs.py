"""The manual's examples run, on a synthetic file of the shape that they describe."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import people

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [
    "audit",
    "input",
    "report",
    "thresholds",
    "watching",
    "tutorial",
    "mitigation",
    "compare",
    "diagnose",
    "slices",
    "individuals",
    "causal",
    "adversarial",
    "pytorch",
    "domain-independent",
]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, cli):
    rows = people(20_000, ["white", "Black", "Asian"])
    names = {"id": "applicant", "g": "race", "y": "repaid", "pred": "approved"}
    rows.rename(names).with_columns(
        income=(pl.col("w") * 35_000).round(),
        date=pl.date(2026, 1, 1) + pl.duration(days=np.arange(len(rows)) // 1000),
    ).write_csv("loans.csv")
    blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS / f"{page}.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    scope = {}
    for language, code in blocks:
        if language == "python":
            exec(code, scope)
        elif language == "toml":
            Path("fairness.toml").write_text(code)
        elif language == "sh":
            for line in code.splitlines():
                status = re.search(r"# exits with (\d)", line)
                cli(*shlex.split(line, comments=True)[1:], status=int(status[1]) if status else 0)
