"""AIF360's and Fairlearn's data and training fixes: `run_aif360 JOB ROWS.npz`.

The file holds standardised features, a group of 0 or 1 and an outcome, for training and for
testing.
"""

import json
import math
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.clock import patiently

SIDES = {"unprivileged_groups": [{"group": 0}], "privileged_groups": [{"group": 1}]}


class Part:
    def __init__(self, rows, name):
        self.X, self.group, self.y = (rows[f"{name}_{what}"] for what in ("X", "group", "y"))
        self.frame = pd.DataFrame(self.X).add_prefix("x").assign(group=self.group)

    def dataset(self):
        from aif360.datasets import BinaryLabelDataset

        return BinaryLabelDataset(
            df=self.frame.assign(y=self.y), label_names=["y"], protected_attribute_names=["group"]
        )

    def indexed(self):
        return self.frame.set_index("group")


# Each job returns the work to time, and a function from its result to the test rows' decisions.
# Putting the rows into the peer's own form is not timed.


def _weighted(train, test):
    return lambda weight: LogisticRegression().fit(train.X, train.y, weight).predict(test.X)


def reweighing(train, test):
    from aif360.algorithms.preprocessing import Reweighing

    rows = train.dataset()
    return lambda: Reweighing(**SIDES).fit_transform(rows).instance_weights, _weighted(train, test)


def reweighing_sklearn(train, test):
    from aif360.sklearn.preprocessing import Reweighing

    rows = train.indexed()
    return lambda: Reweighing("group").fit_transform(rows, train.y)[1], _weighted(train, test)


def impact_remover(train, test):
    from aif360.algorithms.preprocessing import DisparateImpactRemover

    rows, remover = train.dataset(), DisparateImpactRemover(sensitive_attribute="group")

    def decide(repaired):
        model = LogisticRegression().fit(repaired.features[:, :-1], train.y)
        return model.predict(remover.fit_transform(test.dataset()).features[:, :-1])

    return lambda: remover.fit_transform(rows), decide


def correlation_remover(train, test):
    from fairlearn.preprocessing import CorrelationRemover

    remover = CorrelationRemover(sensitive_feature_ids=[train.X.shape[1]])
    rows, new = (np.column_stack([part.X, part.group]) for part in (train, test))

    def decide(erased):
        return LogisticRegression().fit(erased, train.y).predict(remover.transform(new))

    return lambda: remover.fit_transform(rows), decide


def prototypes(train, test):
    from aif360.algorithms.preprocessing import LFR

    rows = train.dataset()
    return (
        lambda: LFR(**SIDES, seed=0).fit(rows),
        lambda model: model.transform(test.dataset()).labels.ravel(),
    )


def prototypes_torch(train, test):
    from aif360.sklearn.preprocessing import LearnedFairRepresentations

    rows = train.indexed()
    return (
        lambda: LearnedFairRepresentations("group", random_state=0).fit(
            rows, pd.Series(train.y, rows.index)
        ),
        lambda model: model.predict(test.indexed()),
    )


def prototypes_fairlearn(train, test):
    from fairlearn.preprocessing import PrototypeRepresentationLearner

    model = PrototypeRepresentationLearner(random_state=0)
    return (
        lambda: model.fit(train.X, train.y, sensitive_features=train.group),
        lambda model: model.predict(test.X),
    )


def prejudice_remover(train, test):
    from aif360.algorithms.inprocessing import PrejudiceRemover

    # It trains in a child process that it starts as "python".
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    rows = train.dataset()
    return (
        lambda: PrejudiceRemover(eta=25, sensitive_attr="group").fit(rows),
        lambda model: model.predict(test.dataset()).labels.ravel(),
    )


def reduction(train, test):
    """AIF360's own reduction calls this one."""
    from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient

    model = ExponentiatedGradient(LogisticRegression(), EqualizedOdds())
    return (
        lambda: model.fit(train.X, train.y, sensitive_features=train.group),
        lambda model: model.predict(test.X, random_state=0),
    )


def main(job, path):
    rows = np.load(path)
    work, decide = globals()[job](Part(rows, "train"), Part(rows, "test"))
    results = []
    seconds = patiently(lambda: results.append(work()))
    if math.isinf(seconds):
        return {"seconds": seconds, "decisions": None}
    return {"seconds": seconds, "decisions": np.asarray(decide(results[-1]), int).tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(main(*sys.argv[1:])))
