"""Time AIF360's DetConstSort on a Parquet file of id, group and score: PATH TOP SHARE..."""

import json
import sys

import pandas as pd
from aif360.algorithms.postprocessing.deterministic_reranking import DeterministicReranking
from aif360.datasets import RegressionDataset

from benchmarks.clock import best

rows, top, shares = pd.read_parquet(sys.argv[1]), int(sys.argv[2]), [*map(float, sys.argv[3:])]
# Its data set takes a protected attribute of two values only, so the groups ride as a feature.
rows["first"] = (rows["group"] == 0).astype(int)
data = RegressionDataset(rows, "score", ["first"], [[1]])
# The constructor rescales every column, so the values are put back.
data.features = rows[data.feature_names].to_numpy(float)
data.labels = rows[["score"]].to_numpy()
groups = [{"group": code} for code in range(len(shares))]
found = {}


def run():
    ranker = DeterministicReranking(groups[:1], groups[1:])
    found["scores"] = ranker.fit_predict(data, top, shares).labels.ravel().tolist()


print(json.dumps({"seconds": best(run, 5), **found}))
