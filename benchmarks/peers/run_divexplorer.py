"""Time DivExplorer on a Parquet file of coded features and errors: `FILE SUPPORT`.

It has no limit on a slice's depth. Its default miner is used, since its Apriori raises an error.
"""

import json
import sys

import pandas as pd
from divexplorer import DivergenceExplorer

from benchmarks.clock import patiently

rows = pd.read_parquet(sys.argv[1])


def search():
    DivergenceExplorer(rows).get_pattern_divergence(float(sys.argv[2]), boolean_outcomes=["wrong"])


print(json.dumps(patiently(search)))
