"""Counterfactual twins for tables: each person again, as a member of another group."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from evenhand.errors import InputError
from evenhand.measure.arrays import Floats, Ints, rows_by_group
from evenhand.measure.options import listed
from evenhand.mitigate.base import Training
from evenhand.mitigate.pre import transport
from evenhand.mitigate.retrained import Wrapper
from evenhand.tables.features import Feature
from evenhand.tables.sample import Sample


@dataclass(eq=False, repr=False, kw_only=True)
class CounterfactualAugmentation(Wrapper):
    """Train on every row and on its twin, who has another group and the same outcome.

    Changing the protected column alone would leave its proxies to speak for it, so they move too.
    A number keeps its rank within the group. A category stays, unless the new group has too few
    such people, as with "Husband" among women. Columns move one by one, with no causal model.

    Twins are made inside `fit`, so none reaches a test fold. `proxies` names the columns that
    move; by default all do. The other parameters are those of `Reweighing`.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": list("ffmm"), "pay": [10, 20, 15, 30], "is": list("wwhh")})
    >>> rows, y, person = CounterfactualAugmentation(groups="sex").augment(X, [0, 1, 0, 1])
    >>> rows.rows()[4:]
    [('m', 15, 'h'), ('m', 30, 'h'), ('f', 10, 'w'), ('f', 20, 'w')]
    """

    proxies: Any = None

    title = "Counterfactual twins"

    def fit(self, X: Any, y: Any) -> Self:
        """Train the model on the rows and their twins in other groups."""
        training = self._training(X, y)
        if self.proxies is not None and not listed(self.proxies) and not self.use_groups:
            raise InputError(
                "With no proxies and the group hidden, the model cannot tell a twin from its "
                "original. Name some proxies, or set use_groups=True."
            )
        inputs = self._start(training)
        doubled, person = self._doubled(training)
        model = self._refit(self.learner_.inputs(doubled), training.y[person])
        added = len(person) - len(training.y)
        return self._finish(training, inputs, model, details={"twins": added})

    def augment(self, X: Any, y: Any) -> tuple[Any, NDArray[Any], Ints]:
        """The rows followed by their twins, their classes, and the original row of each.

        Give the last to `GroupKFold` as `groups`, so that a pair stays on one side of each split.
        """
        scratch = type(self)(**self.get_params(deep=False))
        training = scratch._training(X, y)
        doubled, person = scratch._doubled(training)
        return doubled.native, scratch.labels_[training.y[person]], person

    def _doubled(self, training: Training) -> tuple[Sample, Ints]:
        sample, random = training.X, np.random.default_rng(self.random_state or 0)
        everyone = np.arange(len(sample))
        members = rows_by_group(training.group, len(training.grouper.groups))
        other = _other_groups(training, random)
        paired = np.flatnonzero(other >= 0)
        proxies = sample.names if self.proxies is None else map(sample.name, listed(self.proxies))

        # A twin's every value is some real row's, which keeps each column's type and range.
        donors = {}
        for name in dict.fromkeys([*training.grouper.columns, *proxies]):
            feature = Feature.fit(sample, name)
            by_rank = feature.categories is None or name in training.grouper.columns
            match = _same_rank if by_rank else _same_category
            donor = match(feature.values(sample), members, other, random)
            donors[sample.position(name)] = np.concatenate([everyone, donor[paired]])
        person = np.concatenate([everyone, paired])
        return _gathered(sample, person, donors), person


def _other_groups(training: Training, random: np.random.Generator) -> Ints:
    """Each twin's group, drawn evenly from the other well-measured groups. -1 if there is none."""
    sizes = np.bincount(training.group) * training.grouper.compared
    hosts = np.flatnonzero(transport.well_measured(sizes))
    other = np.full(len(training.group), -1)
    for group in np.flatnonzero(sizes):
        rows = training.group == group
        if len(choices := hosts[hosts != group]):
            other[rows] = random.choice(choices, rows.sum())
    return other


def _same_rank(
    values: Floats, members: list[Ints], other: Ints, random: np.random.Generator
) -> Ints:
    """For each row, the row of its `other` group that stands at the same place in the order."""
    rank = np.empty(len(values))
    ordered = [rows[np.lexsort([random.random(len(rows)), values[rows]])] for rows in members]
    for rows in ordered:
        rank[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    donor = np.arange(len(values))
    for group, rows in enumerate(ordered):
        moving = other == group
        donor[moving] = rows[(rank[moving] * len(rows)).astype(np.intp)]
    return donor


def _same_category(
    values: Floats, members: list[Ints], other: Ints, random: np.random.Generator
) -> Ints:
    """For each row, a row of the category that it takes. As few change as the shares allow."""
    codes = transport.category_codes(values)
    shares = transport.category_shares(codes, members)
    moved = codes.copy()
    for group, rows in enumerate(members):
        for target in np.unique(other[rows][other[rows] >= 0]):
            going = rows[other[rows] == target]
            exchange = transport.Exchange.between(shares[group], shares[target])
            moved[going] = exchange(codes[going], random.random(len(going)))
    everyone, example = np.arange(len(codes)), np.zeros(codes.max() + 1, dtype=np.intp)
    example[codes] = everyone
    return np.where(moved == codes, everyone, example[moved])


def _gathered(sample: Sample, person: Ints, donors: dict[int, Ints]) -> Sample:
    """The rows `person`, but with some columns read from other rows."""
    if sample.kind == "numpy":
        matrix = sample.native[person]
        for column, rows in donors.items():
            matrix[:, column] = sample.native[rows, column]
        return Sample(matrix)
    frame = nw.from_native(sample.native, eager_only=True)
    moved = [frame.get_column(frame.columns[column])[rows] for column, rows in donors.items()]
    return Sample(nw.maybe_reset_index(frame[person]).with_columns(moved).to_native())
