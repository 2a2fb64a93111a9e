"""Time AIF360's consistency on a file of standardised features and decisions: `ROWS.npz`."""

import json
import math
import signal
import sys

import numpy as np
from aif360.sklearn.metrics import consistency_score

from benchmarks.clock import PATIENCE, best

rows = np.load(sys.argv[1])
X, y = rows["X"], rows["y"]
# Its search cannot be interrupted, so the alarm ends the process and the first answer stands.
print(json.dumps(math.inf), flush=True)
signal.alarm(PATIENCE)
print(json.dumps(best(lambda: consistency_score(X, y))))
