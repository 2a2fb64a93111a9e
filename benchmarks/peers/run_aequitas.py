"""Time Aequitas on a Parquet file: its counts, rates and disparities, without intervals."""

import json
import sys

import pandas as pd
from aequitas.bias import Bias
from aequitas.group import Group

from benchmarks.clock import best

rows = pd.read_parquet(sys.argv[1]).rename(columns={"y": "label_value", "pred": "score"})
attributes = sys.argv[2:]
if len(attributes) > 1:  # it has no intersections of its own; making this column is not timed
    rows["both"] = rows[attributes[0]] + rows[attributes[1]]
    attributes.append("both")
rows = rows[["score", "label_value", *attributes]].astype(dict.fromkeys(attributes, object))


def audit():
    rates = Group().get_crosstabs(rows, attr_cols=attributes)[0]
    return Bias().get_disparity_major_group(rates, rows)


print(json.dumps(best(audit)))
