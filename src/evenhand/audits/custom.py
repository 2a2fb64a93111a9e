"""The user's own metric by group, with a bootstrap, for what counts cannot express."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.audits.subjects import Subject, View
from evenhand.errors import InputError
from evenhand.measure.arrays import Ints, rows_by_group
from evenhand.measure.criteria import Criterion
from evenhand.measure.estimates import Estimates
from evenhand.measure.means import with_spread
from evenhand.measure.rates import Higher, Measure
from evenhand.progress import working
from evenhand.tables.axes import blanks_in
from evenhand.tables.request import make_plan
from evenhand.tables.roles import cell_for_each_row
from evenhand.tables.rows import left_out, read_frame
from evenhand.tables.sample import Sample
from evenhand.tables.sources import Origin
from evenhand.tables.tidy import Tidy, absent_groups, tidy

RESAMPLES = 200
MOST_PEOPLE = 200_000_000
#: Larger groups are resampled at this size, and the spread is scaled to theirs.
_MOST_RESAMPLED_ROWS = 5000
#: A metric that is undefined in more resamples than this has no trustworthy interval.
_MOST_UNDEFINED = 0.2


def custom(
    metric: Callable[..., float],
    data: Any,
    options: Mapping[str, Any],
    sheet: str | None,
    decimal: str | None,
    random_state: int,
) -> tuple[Tidy, Origin, Subject]:
    """Read the rows, and describe `metric(y_true, y_pred)` as something to audit."""
    if not callable(metric):
        raise InputError("metric must be a function of y_true and y_pred.")
    ready, arguments, origin = _read(data, options, sheet=sheet, decimal=decimal)
    counts = ready.counts
    weighted = counts.plan.weight is not None
    weights = counts.weight / counts.people

    def call(rows: Ints) -> float:
        extra = {"sample_weight": weights[rows]} if weighted else {}
        return float(metric(*(column[rows] for column in arguments), **extra))

    def defined(rows: Ints) -> float:
        try:
            return call(rows)
        except (
            ValueError,
            ZeroDivisionError,
            UserWarning,
        ):  # as for an AUC among people of one outcome
            return np.nan

    name = getattr(metric, "__name__", "metric").strip("<>").replace("lambda", "metric")
    people = _in_order(arguments, weights, counts.people.astype(np.intp))
    try:
        overall = call(people)
    except Exception as error:
        raise InputError(f"The metric {name} failed on this data: {error}") from error

    def estimate(view: View) -> Estimates:
        index = view.grouping.index[people]
        members = [people[at] for at in rows_by_group(index, len(view.grouping.groups))]
        value, variance = np.full((2, len(members)), np.nan)
        with working(f"Bootstrapping {name}", len(members)) as step, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a resample often lacks a class, and metrics say so
            warnings.filterwarnings("error", ".*ill-defined", UserWarning)  # scikit-learn's 0/0
            for group, rows in enumerate(members):
                value[group] = defined(rows)
                if np.isfinite(value[group]):
                    random = np.random.default_rng([random_state, group])
                    size = min(len(rows), _MOST_RESAMPLED_ROWS)
                    again = np.array([defined(random.choice(rows, size)) for _ in range(RESAMPLES)])
                    usable = again[np.isfinite(again)]
                    if len(usable) >= (1 - _MOST_UNDEFINED) * RESAMPLES:
                        variance[group] = usable.var(ddof=1) * size
                step()
        n = view.grouping.total(counts.people)
        return with_spread(np.where(np.isnan(variance), np.nan, value), n, n, variance)

    measure = Measure(name, name, Higher.NEITHER, has_ratio=overall > 0)
    criterion = Criterion("metric_parity", f"Is {name} alike?", (measure,), main=True)
    return (
        ready,
        origin,
        Subject([measure], [criterion], estimate, {name: 0.5 * abs(overall) * (abs(overall) > 1)}),
    )


def _read(
    data: Any, options: Mapping[str, Any], **reading: Any
) -> tuple[Tidy, list[NDArray[Any]], Origin]:
    """Tidy counts with a cell for each usable row, and those rows' label and output."""
    plan, arrays = make_plan(data, options)
    if plan.positive or plan.task:
        raise InputError("--metric gets the columns as they are. Leave out --positive and --task.")
    frame, origin, notes = read_frame(data, plan.columns, text=plan.coded, arrays=arrays, **reading)
    used = [name for name in (plan.label, plan.output) if name is not None]
    blank = np.any([blanks_in(frame[name]) for name in used], axis=0)
    shown = replace(plan, label=None, decision=None, score=None, threshold=None, value=plan.output)
    cells = cell_for_each_row(Sample(frame), shown, plan.groups, {})
    if cells.people.sum() > MOST_PEOPLE:
        raise InputError(f"--metric needs a row for each person, and the limit is {MOST_PEOPLE:,}.")
    ready = tidy(replace(cells.take(~blank), notes=notes + left_out(blank.sum(), *used)))
    kept = ready.counts.sums["position"].astype(np.intp)
    arguments = [frame[name].gather(kept).to_numpy() for name in used]
    if plan.threshold is not None:
        arguments[-1] = (arguments[-1] >= plan.threshold).astype(int)
    return (
        replace(ready, rows_read=len(frame), absent=absent_groups(cells, blank)),
        arguments,
        origin,
    )


def _in_order(arguments: list[NDArray[Any]], weights: NDArray[Any], people: Ints) -> Ints:
    """One row number for each person, in an order that does not depend on the file's."""
    keys = [np.unique(column, return_inverse=True)[1] for column in (*arguments, weights)]
    order = np.lexsort(keys)
    return np.repeat(order, people[order])
