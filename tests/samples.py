"""Synthetic people, and ways to look things up in a result's JSON."""

import numpy as np
import polars as pl

COLUMNS = {"groups": "g", "label": "y", "decision": "pred"}
LOAN_CELLS = {
    "A": {(1, 1): 72, (1, 0): 8, (0, 1): 4, (0, 0): 16},
    "B": {(1, 1): 30, (1, 0): 20, (0, 1): 15, (0, 0): 35},
}


def from_cells(cells):
    """One row for each person, from {group: {(y, pred): people}}."""
    rows = [(g, *key) for g, own in cells.items() for key, n in own.items() for _ in range(n)]
    return pl.DataFrame(rows, ["g", "y", "pred"], orient="row")


def people(rows=2000, groups="abc", seed=0, shift=0.5):
    """Calibrated scores that fall by `shift` in log-odds from one group to the next."""
    random = np.random.default_rng(seed)
    group = random.integers(0, len(groups), rows)
    score = 1 / (1 + np.exp(random.normal(shift * (group - (len(groups) - 1) / 2), 1.5)))
    columns = {
        "id": np.arange(rows),
        "g": np.array(list(groups))[group],
        "sex": random.choice(["F", "M"], rows),
        "score": score,
        "y": (random.random(rows) < score).astype(int),
        "pred": (score >= 0.5).astype(int),
        "w": random.uniform(0.5, 3, rows).round(2),
    }
    return pl.DataFrame(columns)


def by_group(result):
    """Each group's entry by its name, or by its names if it has several."""
    document = result if isinstance(result, dict) else result.to_dict()
    names = (tuple(entry["group"].values()) for entry in document["groups"])
    keys = (name if len(name) > 1 else name[0] for name in names)
    return dict(zip(keys, document["groups"], strict=True))


def counts(result):
    return {name: entry["counts"] for name, entry in by_group(result).items()}


def rate(result, name):
    return {group: entry["rates"][name]["value"] for group, entry in by_group(result).items()}


def criterion(result, name, *attributes):
    document = result if isinstance(result, dict) else result.to_dict()
    found = (entry for entry in document["criteria"] if entry["name"] == name)
    return next(e for e in found if not attributes or e["attributes"] == list(attributes))
