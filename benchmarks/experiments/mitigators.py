"""Does each fix shrink the gap that it aims at, on rows that it has not seen?

Five random splits of Adult (by sex) and of ACSIncome (by race). Each fix is set beside the same
kind of model with no fix. It takes about eight minutes on one core.
"""

import re
import sys
import warnings

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from benchmarks import datasets
from benchmarks.harness import data_folder
from evenhand import mitigate as m

SEEDS = range(5)
PARITY, ODDS = "demographic_parity", "equalized_odds"
TOLERANCE = 0.03


def tables():
    """Each data set's name, rows, protected column, and numbers of training and test rows."""
    parts = [datasets.adult(data_folder(), part) for part in ("data", "test")]
    X, y = pl.concat(X for X, _ in parts), np.concatenate([y for _, y in parts])
    yield "Adult, by sex", X, y, "sex", 32_561, 16_281
    X, y = datasets.acs_income(data_folder(), "validation")
    yield "ACSIncome, by race", X, y, "race", 50_000, 100_000


def methods(group, seed):
    """Each title, criterion and estimator; and for a pipeline, the plain model to set beside it."""
    given = {"groups": group, "random_state": seed}
    for kind in (
        m.Reweighing,
        m.PreferentialSampling,
        m.Massaging,
        m.CellBalancing,
        m.CounterfactualAugmentation,
        m.FairPrototypes,
    ):
        yield f"`{kind.__name__}`", PARITY, kind(**given), None
    trees, linear = m.Baseline(groups=[]), m.FairLogisticRegression(groups=[], strength=0)
    for title, step, model in (
        ("`DisparateImpactRemover`, then trees", m.DisparateImpactRemover(**given), trees),
        ("`DisparateImpactRemover`, then linear", m.DisparateImpactRemover(**given), linear),
        (
            "The same with `categories=True`, then trees",
            m.DisparateImpactRemover(**given, categories=True),
            trees,
        ),
        ("`ConceptEraser`, then linear", m.ConceptEraser(groups=group), linear),
    ):
        yield (
            title,
            PARITY,
            make_pipeline(step, clone(model)),
            clone(model).set_params(groups=group),
        )
    for criterion in (PARITY, ODDS):
        aim = {"groups": group, "criterion": criterion, "tolerance": TOLERANCE}
        for penalty in ("gap", "prejudice"):
            title = f"`FairLogisticRegression`, {penalty}"
            yield title, criterion, m.FairLogisticRegression(penalty=penalty, **aim), None
        yield "`FairBoosting`", criterion, m.FairBoosting(**aim, random_state=seed), None
        reduction = m.ExponentiatedGradient(
            LGBMClassifier(n_jobs=1, verbose=-1), **aim, random_state=seed
        )
        yield "`ExponentiatedGradient` with LightGBM", criterion, reduction, None


def measure(model, plain, group, criterion, train, test):
    """The gap before and after, and the accuracy before and after."""
    model.fit(*train)
    if plain is None:
        summary = model.check(*test)
        gaps = [side.widest(summary.criterion)[0].value for side in (summary.before, summary.after)]
        return *gaps, *summary.accuracy
    both, gap = (plain.fit(*train), model), m.fairness_scorer(group, criterion, kind="gap")
    return *(-gap(one, *test) for one in both), *(one.score(*test) for one in both)


def main(only=""):
    """Print the rows whose titles match `only`."""
    for name, X, y, group, fitting, testing in tables():
        found = {}
        for seed in SEEDS:
            order = np.random.default_rng(seed).permutation(len(y))
            train, test = ((X[rows], y[rows]) for rows in (order[:fitting], order[-testing:]))
            for title, criterion, model, plain in methods(group, seed):
                if not re.search(only, title):
                    continue
                figures = measure(model, plain, group, criterion, train, test)
                found.setdefault((title, criterion), []).append(figures)
        print(f"\n{name}\n\n| Method | Aims at | Gap | Change | Smaller in | Accuracy |")
        print("|---|---|---|---|---|---|")
        for (title, criterion), runs in found.items():
            runs = np.array(runs)
            was, now, right_before, right_after = runs.mean(axis=0)
            change = runs[:, 1] - runs[:, 0]
            error = change.std(ddof=1) / np.sqrt(len(change))
            print(
                f"| {title} | {criterion.split('_')[1]} | {was:.3f} → {now:.3f} "
                f"| {change.mean():+.3f} ± {error:.3f} | {(change < 0).sum()} of {len(change)} "
                f"| {right_before:.3f} → {right_after:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", m.FairnessWarning)
    main(*sys.argv[1:])
