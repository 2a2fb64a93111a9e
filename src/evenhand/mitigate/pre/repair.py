"""The disparate impact remover (Feldman et al. 2015): the same distribution in every group."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Bools, Floats, Ints
from evenhand.measure.criteria import require_number
from evenhand.mitigate.concealment import Repairer, View
from evenhand.tables.features import Features, numbers_of
from evenhand.tables.sample import Sample

#: A group's quantiles are rough below this many values.
_ENOUGH = 30
#: The most points at which a group's repair is stored. It is a straight line between them.
_KNOTS = 1000


def _trust(sizes: NDArray[Any]) -> Floats:
    """From 0 to 1: how far a group's own quantiles are believed, beside the largest group's."""
    return np.asarray(np.minimum(sizes / np.clip(0.1 * sizes.max(), 1, _ENOUGH), 1))


def well_measured(sizes: NDArray[Any]) -> Bools:
    """Which groups are large enough to be a standard for the others."""
    return (_trust(sizes) == 1) & (sizes >= 0.01 * sizes.max())


@dataclass(frozen=True, eq=False)
class Shift:
    """What a full repair adds to one group's values of one column."""

    knots: Floats
    amounts: Floats

    def __call__(self, values: Floats) -> Floats:
        """Beyond the values seen in fitting the last amount holds, so order is kept there too."""
        return np.asarray(np.interp(values, self.knots, self.amounts))


def _shifts(values: list[Floats], compared: Bools) -> list[Shift]:
    """One for each group, given its known values in order, and then one for an unseen group."""
    nothing = Shift(np.zeros(1), np.zeros(1))
    sizes = np.array([len(own) for own in values])
    voters = [values[g] for g in np.flatnonzero(well_measured(sizes * compared))]
    if not voters:
        return [nothing] * (len(values) + 1)

    def towards_median(own: Floats, trust: float) -> Shift:
        if not len(own):
            return nothing
        knots = np.unique(own[np.linspace(0, len(own) - 1, _KNOTS).round().astype(np.intp)])
        # Tied values cannot be parted, so they all take the middle of their ranks.
        ranks = (own.searchsorted(knots, "left") + own.searchsorted(knots, "right")) / 2
        quantiles = [other[(ranks * len(other) // len(own)).astype(np.intp)] for other in voters]
        return Shift(knots, trust * (np.median(quantiles, axis=0) - knots))

    return [*map(towards_median, values, _trust(sizes)), nothing]


class DisparateImpactRemover(Repairer):
    """Move each group's numbers towards the median of the groups' distributions, keeping order.

    `transform` needs the protected column, which can be unlawful in hiring and credit. It returns
    the kind of table it was given, without that column. Blanks stay blank. Text, dates and
    true-or-false columns pass through unchanged. A tiny group has no say in the target, and is
    itself moved only as far as its size warrants.

    Args:
        groups: The protected column of X, or a list of them for their intersection.
        repair: From 0, which changes nothing, to 1, which makes the distributions the same.
        features: The columns to repair; by default, all that hold numbers. Leave out codes.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        use_groups: Keep the protected columns in the output. A model can then undo the repair.
        unseen: "error" for a group that was not seen in fitting, or "keep" for no repair.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": list("fffmmm"), "pay": [10, 20, 30, 20, 40, 60]})
    >>> remover = DisparateImpactRemover(groups="sex").fit(X)
    >>> remover.transform(X)["pay"].to_list()
    [15.0, 30.0, 45.0, 15.0, 30.0, 45.0]
    >>> remover.transform(pl.DataFrame({"sex": ["f"], "pay": [25]})).item()
    37.5
    """

    title = "Disparate impact remover"

    def __init__(
        self,
        *,
        groups: Any = None,
        repair: float = 1.0,
        features: Any = None,
        bins: Any = None,
        use_groups: bool = False,
        unseen: str = "error",
    ) -> None:
        self.groups = groups
        self.repair = repair
        self.features = features
        self.bins = bins
        self.use_groups = use_groups
        self.unseen = unseen

    def fit(self, X: Any, y: Any = None) -> Self:
        require_number("repair", self.repair, 0, 1, "from 0 to 1")
        if self.unseen not in ("error", "keep"):
            raise InputError(f'unseen must be "error" or "keep"; it is {quote(self.unseen)}.')
        training = self._training(X)
        sample, grouper = training.X, training.grouper
        members = _members(training.group, len(grouper.groups))
        self.shifts_ = {}
        for name in self._repairable(sample):
            numbers = numbers_of(sample, name)
            known = [np.sort(own[~np.isnan(own)]) for own in (numbers[rows] for rows in members)]
            self.shifts_[name] = _shifts(known, grouper.compared)
        self.columns_ = [n for n in sample.names if self.use_groups or n not in grouper.columns]
        self._keep_for_probe(training)
        return self

    def _repairable(self, sample: Sample) -> list[str]:
        others = [name for name in sample.names if name not in self.grouper_.columns]
        numeric = [name for name in others if sample.series(name).dtype.is_numeric()]
        if self.features is None:
            if not numeric:
                raise InputError(
                    f"X has {len(sample.names)} feature(s), and none is a column of numbers to "
                    "repair. For categories, try CounterfactualAugmentation."
                )
            return numeric
        listed = [self.features] if isinstance(self.features, str | int) else self.features
        names = [sample.name(column) for column in listed]
        if wrong := [name for name in names if name not in numeric]:
            raise InputError(
                f"Column {quote(wrong[0])} cannot be repaired: it is protected, or it does not "
                "hold numbers. Take it out of features."
            )
        return names

    def transform(self, X: Any) -> Any:
        """The repaired rows. One row is repaired exactly as it would be among others."""
        sample = self._sample(X)
        cure = 'Fit on rows that include them, or set unseen="keep" to leave them unrepaired.'
        return self._repaired(
            sample, self.grouper_.codes(sample, cure if self.unseen == "error" else None)
        )

    def _repaired(self, sample: Sample, group: Ints) -> Any:
        count = len(self.grouper_.groups) + 1
        members = _members(group % count, count)
        repaired = {}
        for name, shifts in self.shifts_.items():
            values = numbers_of(sample, name).copy()
            for rows, shift in zip(members, shifts, strict=True):
                own = values[rows]
                values[rows] = own + self.repair * shift(own)
            repaired[self.columns_.index(name)] = values
        return _replaced(sample.select(self.columns_), repaired)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_is_fitted(self)
        return self._names_out(self.columns_, input_features)

    def _views(self, sample: Sample) -> tuple[View, View]:
        features = Features.fit(
            sample, set(sample.names) - set(self.columns_) | {*self.grouper_.columns}
        )
        repaired = Sample(self._repaired(sample, self.grouper_.codes(sample, None)))
        repaired.names = tuple(self.columns_)
        return View.of(features, sample), View.of(features, repaired)


def _members(group: Ints, count: int) -> list[Ints]:
    """The rows of each group."""
    order = np.argsort(group.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(group, minlength=count).cumsum()[:-1])


def _replaced(table: Any, columns: dict[int, Floats]) -> Any:
    """A copy of a table with new numbers in some columns, given by position."""
    if isinstance(table, np.ndarray):
        matrix = table.astype(float if table.dtype.kind in "biuf" else object)
        for position, values in columns.items():
            matrix[:, position] = values
        return matrix
    frame = nw.from_native(table, eager_only=True)
    series = [
        nw.new_series(frame.columns[position], values, backend=frame.implementation).fill_nan(None)
        for position, values in columns.items()
    ]
    return frame.with_columns(series).to_native()
