"""Time DivExplorer on a Parquet file of coded features and errors: `FILE SUPPORT`.

It has no limit on a slice's depth. The faster of its two miners counts.
"""

import json
import sys

import pandas as pd
from divexplorer import DivergenceExplorer

from benchmarks.clock import best

rows = pd.read_parquet(sys.argv[1])


def search(miner):
    DivergenceExplorer(rows).get_pattern_divergence(
        float(sys.argv[2]), boolean_outcomes=["wrong"], FPM_algorithm=miner
    )


print(json.dumps(min(best(lambda m=miner: search(m), 1) for miner in ("fpgrowth", "apriori"))))
