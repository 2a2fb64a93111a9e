"""Synthetic applicants, whose outcome depends on their group and whose columns betray it."""

import numpy as np
import polars as pl

from evenhand import audit


def applicants(rows=3000, seed=0, groups=("f", "m")):
    """(X, y), with a text column, blanks, and proxies for the column "group"."""
    random = np.random.default_rng(seed)
    code = random.integers(len(groups), size=rows)
    edge = code / (len(groups) - 1)
    skill = random.normal(size=rows)
    X = pl.DataFrame(
        {
            "group": np.array(groups)[code],
            "skill": skill,
            "zone": 2 * edge + random.normal(scale=0.7, size=rows),
            "club": np.where(random.random(rows) < 0.15 + 0.7 * edge, "Golf", "Chess"),
            "years": np.where(random.random(rows) < 0.1, np.nan, skill + random.normal(size=rows)),
        }
    )
    return X, (1.5 * skill + 1.5 * edge + random.normal(size=rows) > 1).astype(int)


def gap(X, y, decisions, criterion="demographic_parity"):
    """The largest difference between groups, as an audit finds it."""
    found = audit(groups=X["group"], label=y, decision=decisions).to_dict()["criteria"]
    return next(entry["gap"]["value"] for entry in found if entry["name"] == criterion)
