"""The disparate impact remover (Feldman et al. 2015): the same distribution in every group."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Ints, rows_by_group
from evenhand.measure.options import listed, require_number
from evenhand.mitigate import lottery
from evenhand.mitigate.concealment import Probed, Repairer
from evenhand.mitigate.pre import transport
from evenhand.tables.amounts import as_amounts
from evenhand.tables.features import Feature, Features
from evenhand.tables.sample import Sample


@dataclass(eq=False, repr=False, kw_only=True)
class DisparateImpactRemover(Repairer):
    """Move each group's numbers towards the median of the groups' distributions, keeping order.

    `transform` needs the protected column, which can be unlawful in hiring and credit. It returns
    the kind of table it was given, without that column. Blanks stay blank. A tiny group has no say
    in the target, and is itself moved only as far as its size warrants.

    Args:
        groups: The protected column of X, or a list of them for their intersection.
        repair: From 0, which changes nothing, to 1, which makes the distributions the same, as
            far as ties allow. A column of a few shared values, such as counts, keeps to those.
        features: The columns to repair; by default all. Dates and true-or-false never are.
        categories: Repair text columns too. A category has no order, so a lottery picks the
            people whose category changes. The same person always gets the same result.
        id: The column that the lottery is keyed on; without it, the row's values are used.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        use_groups: Keep the protected columns in the output. A model can then undo the repair.
        unseen: "error" for a group that was not seen in fitting, or "keep" for no repair.
        random_state: Seeds the lottery.

    >>> import polars as pl
    >>> X = pl.DataFrame({"sex": list("fffmmm"), "pay": [10, 20, 30, 20, 40, 60]})
    >>> remover = DisparateImpactRemover(groups="sex").fit(X)
    >>> remover.transform(X)["pay"].to_list()
    [15.0, 30.0, 45.0, 15.0, 30.0, 45.0]
    >>> remover.transform(pl.DataFrame({"sex": ["f"], "pay": [25]})).item()
    37.5
    """

    repair: float = 1.0
    features: Any = None
    categories: bool = False
    id: str | int | None = None
    use_groups: bool = False
    unseen: str = "error"
    random_state: int | None = None

    title = "Disparate impact remover"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each group's distribution of each feature."""
        require_number("repair", self.repair, 0, 1, "from 0 to 1")
        if self.unseen not in ("error", "keep"):
            raise InputError(f'unseen must be "error" or "keep"; it is {quote(self.unseen)}.')
        training = self._training(X)
        sample, grouper = training.X, training.grouper
        ids = [] if self.id is None else [sample.name(self.id)]
        self.hidden_ = [*grouper.columns, *ids]
        self.columns_ = [
            name
            for name in sample.names
            if name not in ids and (self.use_groups or name not in grouper.columns)
        ]
        first_seed = (self.random_state or 0) * self.n_features_in_
        self.draw_ = lottery.Draw(ids[0] if ids else None, sample.names, first_seed)
        rows = rows_by_group(training.group, len(grouper.groups))
        self.shifts_, self.exchanges_ = {}, {}
        for feature in self._repairable(sample):
            name, values = feature.name, feature.values(sample)
            if feature.categories is None:
                shifts = transport.shifts(values, rows, grouper.compared)
                self.shifts_[name] = feature, shifts, transport.steps_of(values)
            else:
                codes = transport.category_codes(values)
                found, first = np.unique(codes, return_index=True)
                spellings = np.full(found[-1] + 1, None)
                spellings[found] = _texts(sample, name)[first]
                exchanges = transport.exchanges(codes, rows, grouper.compared)
                self.exchanges_[name] = feature, spellings, exchanges
        if self.exchanges_:
            self.draw_.require_fair(sample, training.group, np.ones(len(sample), dtype=bool))
        self._keep_for_probe(training)
        return self

    def _repairable(self, sample: Sample) -> list[Feature]:
        able = {
            feature.name: feature
            for feature in Features.fit(sample, self.hidden_).columns
            if (
                as_amounts(sample.series(feature.name))[0].dtype.is_numeric()
                if feature.categories is None
                else self.categories
            )
        }
        names = list(able if self.features is None else map(sample.name, listed(self.features)))
        cure = "For text columns, set categories=True."
        if not names:
            raise InputError(f"X has no column of numbers to repair. {cure}")
        if wrong := [name for name in names if name not in able]:
            raise InputError(
                f"Column {quote(wrong[0])} cannot be repaired: it is protected, or it does not "
                f"hold numbers. {cure}"
            )
        return [able[name] for name in names]

    def transform(self, X: Any) -> Any:
        """The repaired rows. One row is repaired exactly as it would be among others."""
        sample = self._sample(X)
        cure = 'Fit on rows that include them, or set unseen="keep" to leave them unrepaired.'
        group = self.grouper_.codes(sample, cure if self.unseen == "error" else None)
        return self._repaired(sample, group)

    def _repaired(self, sample: Sample, group: Ints) -> Any:
        _unseen, *members = rows_by_group(group + 1, len(self.grouper_.groups) + 1)
        repaired: dict[str, NDArray[Any]] = {}
        for name, (feature, shifts, steps) in self.shifts_.items():
            repaired[name] = values = feature.values(sample).copy()
            for rows, shift in zip(members, shifts, strict=True):
                own = values[rows]
                moved = own + self.repair * shift(own)
                values[rows] = moved if steps is None else transport.on_steps(moved, own, steps)
        for draw, (name, (feature, spellings, exchanges)) in enumerate(self.exchanges_.items()):
            codes = transport.category_codes(feature.values(sample))
            # Each column has a draw of its own.
            own_draw = replace(self.draw_, random_state=(self.draw_.random_state or 0) + draw)
            new, tickets = codes.copy(), own_draw.tickets(sample)
            for rows, exchange in zip(members, exchanges, strict=True):
                new[rows] = exchange(codes[rows], tickets[rows], self.repair)
            repaired[name] = np.where(new == codes, _texts(sample, name), spellings[new])
        by_position = {self.columns_.index(name): values for name, values in repaired.items()}
        return _replaced(sample.select(self.columns_), by_position)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_is_fitted(self)
        return self._names_out(self.columns_, input_features)

    def _views(self, sample: Sample) -> tuple[Probed, Probed]:
        known = sample.only([name for name in self.columns_ if name not in self.hidden_])
        features = Features.fit(known)
        repaired = Sample(self._repaired(sample, self.grouper_.codes(sample, None)))
        repaired.names = tuple(self.columns_)
        return Probed.of(features, known), Probed.of(features, repaired)


def _texts(sample: Sample, name: str) -> NDArray[Any]:
    axis = sample.axis(name)
    return np.array(axis.names, dtype=object)[axis.codes]


def _replaced(table: Any, columns: dict[int, NDArray[Any]]) -> Any:
    """A copy of a table with new values in some columns, given by position."""
    if isinstance(table, np.ndarray):
        matrix = table.astype(float if table.dtype.kind in "biuf" else object)
        for position, values in columns.items():
            matrix[:, position] = values
        return matrix
    frame = nw.from_native(table, eager_only=True)

    def series(position: int, values: NDArray[Any]) -> Any:
        name, backend = frame.columns[position], frame.implementation
        if values.dtype != object:
            return nw.new_series(name, values, backend=backend).fill_nan(None)
        return nw.new_series(name, values.tolist(), nw.String, backend=backend)

    return frame.with_columns(series(*column) for column in columns.items()).to_native()
