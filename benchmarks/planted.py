"""Synthetic data whose causes are known, for the tests and experiments on finding them."""

import numpy as np
import polars as pl
from scipy.special import expit

GRAPH = {"schooling": ["sex", "age"], "job": ["sex", "schooling"], "pay": ["job", "schooling"]}
POPULATION = {"a": 0.5, "b": 0.3, "c": 0.2}
SOURCES = (
    *("historical", "representation", "measurement", "algorithmic"),
    *("evaluation", "human", "emergent"),
)


def causal_world(rows, seed=0, sex=None):
    """People made by `GRAPH`. With `sex` they are the same people, had all been of that sex."""
    random = np.random.default_rng(seed)
    born = random.choice(["f", "m"], rows)
    male = born == "m" if sex is None else np.full(rows, sex == "m")
    age, talent, luck = random.normal(size=(3, rows))
    schooling = 0.8 * male + 0.3 * age + talent
    office = random.random(rows) < expit(-0.5 + male + 0.5 * schooling)
    columns = {
        "sex": np.where(male, "m", "f"),
        "age": age,
        "schooling": schooling,
        "job": np.where(office, "office", "shop"),
        "pay": 1.5 * office + 0.5 * schooling + luck,
    }
    return pl.DataFrame(columns)


def lending(rows, seed=0, planted=None):
    """The arguments of `diagnose` for a lender with one source of bias, or with none.

    `planted` is one of `SOURCES`, or "proxy" for the other kind of measurement bias.
    """
    random = np.random.default_rng(seed)

    def groups(skewed):
        shares = [0.62, 0.3, 0.08] if skewed else list(POPULATION.values())
        return random.choice(list(POPULATION), rows, p=shares)

    group = groups(planted == "evaluation")
    hit, year = group == "b", random.choice([2024, 2025], rows)
    income, debt, district = random.normal(size=(3, rows))
    merit = 1.5 * income - debt
    repaid = random.random(rows) < expit(merit - 1.0 * hit * (planted == "historical"))
    bar = 1.0 * hit * (planted == "algorithmic")
    if planted == "emergent":
        # The bar moves from slightly in the group's favour to against it.
        bar = hit * np.where(year == 2025, 0.9, -0.1)
    approved = merit + random.normal(0, 0.5, rows) > bar
    overruled = random.random(rows) < np.where(hit & approved & (planted == "human"), 0.25, 0.05)
    blank = random.random(rows) < np.where(hit & (planted == "measurement"), 0.2, 0.03)
    data = {
        "group": group,
        "income": np.where(blank, np.nan, income),
        "debt": debt,
        "district": district + 1.5 * hit * (planted == "proxy"),
        "channel": random.choice(["web", "branch", "phone"], rows),
        "year": year,
        "repaid": repaid,
        "approved": approved,
        "granted": approved ^ overruled,
    }
    return {
        "data": pl.DataFrame(data),
        "train": pl.DataFrame({"group": groups(planted == "representation")}),
        "population": POPULATION,
        "groups": "group",
        "label": "repaid",
        "decision": "approved",
        "final": "granted",
        "period": "year",
    }


def with_slice(rows, seed=0, error=0.1):
    """Ten features, with errors of 10% but for `error` where a = x, b = x and c = x: 1% of rows."""
    random = np.random.default_rng(seed)
    sizes = {"a": 4, "b": 5, "c": 5, "d": 3, "e": 6, "f": 2, "g": 8}
    columns = {name: random.choice(list("xyzuvwst")[:k], rows) for name, k in sizes.items()}
    columns |= {name: random.normal(size=rows) for name in "hij"}
    inside = (columns["a"] == "x") & (columns["b"] == "x") & (columns["c"] == "x")
    y = random.random(rows) < 0.4
    wrong = random.random(rows) < np.where(inside, error, 0.1)
    return pl.DataFrame(columns | {"y": y, "pred": y ^ wrong})
