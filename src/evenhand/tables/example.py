"""The synthetic loan file that the manual's examples read."""

import numpy as np
import polars as pl


def loans(rows: int = 20_000) -> pl.DataFrame:
    """Invented applicants, a thousand a day. Scores are calibrated, and differ by race."""
    random = np.random.default_rng(0)
    race = random.integers(0, 3, rows)
    score = (1 / (1 + np.exp(random.normal((race - 1) / 2, 1.5)))).round(6)
    return pl.DataFrame(
        {
            "applicant": np.arange(rows) + 100_001,
            "date": np.datetime64("2026-01-01") + np.arange(rows) // 1000,
            "race": np.array(["white", "Black", "Asian"])[race],
            "sex": random.choice(["F", "M"], rows),
            "income": random.integers(17_500, 105_000, rows),
            "score": score,
            "approved": (score >= 0.5).astype(int),
            "repaid": (random.random(rows) < score).astype(int),
        }
    )
