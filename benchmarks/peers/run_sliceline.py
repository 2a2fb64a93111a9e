"""Time sliceline on a Parquet file of coded features and errors: `FILE SUPPORT`."""

import json
import sys

import pandas as pd
from sliceline import Slicefinder

from benchmarks.clock import patiently

rows = pd.read_parquet(sys.argv[1])
wrong = rows.pop("wrong").to_numpy(float)


def search(count):
    finder = Slicefinder(alpha=0.95, k=10, max_l=3, min_sup=float(sys.argv[2]), verbose=False)
    finder.fit(rows.to_numpy()[:count], wrong[:count])


search(300)  # so that Numba's compiling is not timed
print(json.dumps(patiently(lambda: search(len(rows)))))
