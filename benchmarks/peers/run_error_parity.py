"""Fit error-parity to a Parquet file, for its time and for its optimum at each given setting."""

import json
import sys

import pandas as pd
from error_parity import RelaxedThresholdOptimizer

from benchmarks.clock import best

rows = pd.read_parquet(sys.argv[1])
scores, y, group = rows[["score"]].to_numpy(), rows["y"].to_numpy(), pd.factorize(rows["group"])[0]


def fit(constraint="equalized_odds", tolerance=0.05):
    options = (
        {"constraint": constraint, "tolerance": tolerance, "max_roc_ticks": None}
        if sys.argv[2:]
        else {"tolerance": tolerance}
    )
    optimizer = RelaxedThresholdOptimizer(predictor=lambda X: X[:, 0], **options)
    return optimizer.fit(scores, y, group=group)


if sys.argv[2:]:
    print(json.dumps([float(fit(*setting).cost()) for setting in json.loads(sys.argv[2])]))
else:
    print(json.dumps(best(fit)))
