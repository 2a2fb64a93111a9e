"""Plain work that no way of doing a job could avoid, and the columns' roles."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.case import Rival
from benchmarks.inputs import GROUPS
from evenhand.causes.threads import threads_for

DECIDED = {"groups": GROUPS, "label": "ill", "decision": "sent"}
SCORED = {"groups": "language", "label": "ill", "score": "risk"}


def group_by(table):
    return table.lazy().group_by(*GROUPS, "ill", "sent").len().collect(engine="streaming")


def boosted_trees(matrix, y):
    with threads_for(len(y)):
        return HistGradientBoostingClassifier(random_state=0).fit(matrix, y)


GROUP_BY = Rival("A Polars group-by", group_by)
FIT = Rival("One fit of boosted trees", boosted_trees)
SORT = Rival("Sorting the scores", lambda risk: np.argsort(risk))
