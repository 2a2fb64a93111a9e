"""GroupThresholds' optimum beside error-parity's, on ACSIncome.

Run as `python -m benchmarks.experiments.optimum`.
"""

import json
import sys

from benchmarks.experiments.promise import acs_scores
from benchmarks.speed.thresholds import error_parity
from evenhand.mitigate import GroupThresholds

CRITERIA = {
    "equalized_odds": "equalized_odds",
    "equal_opportunity": "true_positive_rate_parity",
    "fpr_parity": "false_positive_rate_parity",
    "demographic_parity": "demographic_parity",
}

rows = acs_scores().head(50_000)
grid = [(name, tolerance) for name in CRITERIA for tolerance in (0, 0.01, 0.02, 0.05, 0.1, 0.2)]
theirs = error_parity(rows, json.dumps([(CRITERIA[n], t) for n, t in grid]))
differences = []
for (name, tolerance), error in zip(grid, theirs, strict=True):
    rule = GroupThresholds(
        score="score", groups="group", criterion=name, tolerance=tolerance, confidence=None
    )
    differences.append(1 - rule.fit(rows, rows["y"]).summary_.accuracy[1] - error)
print(
    f"Our error less error-parity's, over {len(grid)} settings: {min(differences):.1e} to "
    f"{max(differences):.1e}"
)
sys.exit(max(map(abs, differences)) > 1e-4)
