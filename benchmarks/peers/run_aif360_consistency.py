"""Time AIF360's consistency on a file of standardised features and decisions: `ROWS.npz`."""

import json
import sys

import numpy as np
from aif360.sklearn.metrics import consistency_score

from benchmarks.clock import patiently

rows = np.load(sys.argv[1])
X, y = rows["X"], rows["y"]
print(json.dumps(patiently(lambda: consistency_score(X, y))))
