"""A causal model fitted to data, which says what a person's row would have been."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from evenhand.audits.causal.graph import descendants
from evenhand.audits.causal.mechanisms import Amount, Category
from evenhand.errors import InputError, quote, unknown
from evenhand.measure.arrays import Floats
from evenhand.measure.options import column_names, listed
from evenhand.tables.axes import axis_of
from evenhand.tables.edits import with_columns
from evenhand.tables.features import Feature, Features
from evenhand.tables.names import fold, spell
from evenhand.tables.rows import as_sample
from evenhand.tables.sample import Sample

#: A protected attribute with more distinct numbers than this is a quantity, like age.
_MOST_CODES = 30
_MOST_CATEGORIES = 100


@dataclass(frozen=True, eq=False)
class CausalModel:
    """How the protected attributes affect other columns, under a graph that the user states.

    >>> import polars as pl
    >>> people = pl.DataFrame({"sex": ["f", "f", "m", "m"], "pay": [10, 20, 15, 25]})
    >>> world = CausalModel.fit(people, groups="sex", graph={"pay": ["sex"]})
    >>> world.flipped(people[0], {"sex": "m"}).rows()
    [('m', 10)]
    >>> world.counterfactual(people[0], {"sex": "m"}).rows()
    [('m', 15.0)]
    """

    #: The distinct values of each protected attribute.
    groups: Mapping[str, pl.Series]
    #: A mechanism for each column that they affect, with causes before their effects.
    mechanisms: Mapping[str, Amount | Category]

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        groups: Any,
        graph: Mapping[Any, Any],
        categorical: Sequence[str] = (),
        regressor: Any = None,
        weight: Floats | None = None,
    ) -> Self:
        """Fit each affected column on its parents.

        Args:
            data: A frame.
            groups: The protected attributes.
            graph: Each column's parents, as `{child: [parents]}`.
            categorical: Columns whose numbers are codes. Two-valued columns always are.
            regressor: A scikit-learn regressor for the numeric columns, in place of a linear one.
            weight: A weight for each row.
        """
        sample = as_sample(data)
        names = [sample.name(name) for name in column_names("groups", groups, positions=True)]
        codes = [sample.name(name) for name in listed(categorical)]
        affected = descendants(graph, sample, names)
        weight = np.ones(len(sample)) if weight is None else weight
        columns = {}
        for name in dict.fromkeys(n for child, ps in affected.items() for n in (child, *ps)):
            coded = name in codes or _are_codes(
                sample.series(name), _MOST_CODES if name in names else 2
            )
            columns[name] = _categories(sample, name) if coded else Feature.fit(sample, name)

        mechanisms: dict[str, Amount | Category] = {}
        for name, parent_names in affected.items():
            column, parents = columns[name], Features(tuple(columns[p] for p in parent_names))
            if column.categories is None:
                mechanisms[name] = Amount.fit(sample, column, parents, weight, regressor)
            elif len(column.categories) <= _MOST_CATEGORIES:
                mechanisms[name] = Category.fit(sample, column, parents, weight)
            else:
                raise InputError(
                    f"{quote(name)} has more than {_MOST_CATEGORIES} categories, too many to "
                    "model. Merge some, or leave it out of the graph."
                )
        values = {name: sample.series(name).unique(maintain_order=True) for name in names}
        return cls(values, mechanisms)

    def flipped(self, rows: Any, to: Mapping[str, Any]) -> Any:
        """`rows` with the protected attributes in `to` set, and nothing else changed."""
        sample = as_sample(rows)
        everyone = np.zeros(len(sample), dtype=np.intp)
        changes = {name: self._value(name, value).gather(everyone) for name, value in to.items()}
        return with_columns(sample, changes).native

    def counterfactual(
        self, rows: Any, to: Mapping[str, Any], random_state: int | None = None
    ) -> Any:
        """`rows` as they would have been with the attributes in `to`, and all that they affect.

        A category becomes the likeliest one. With `random_state` it is drawn by its chances,
        which is right for averages over many rows.
        """
        actual, altered = as_sample(rows), Sample(self.flipped(rows, to))
        random = None if random_state is None else np.random.default_rng(random_state)
        return [altered, *self.follow(actual, altered, random)][-1].native

    def follow(
        self, actual: Sample, altered: Sample, random: np.random.Generator | None
    ) -> list[Sample]:
        """Pass a change down the graph. Returns the rows after each affected column has moved."""
        steps = []
        for name, mechanism in self.mechanisms.items():
            draws = None if random is None else random.random(len(actual))
            altered = with_columns(altered, {name: mechanism.follow(actual, altered, draws)})
            steps.append(altered)
        return steps

    def _value(self, name: str, value: Any) -> pl.Series:
        """The value as the column itself holds it."""
        if name not in self.groups:
            raise unknown("There is no protected attribute", name, self.groups)
        seen = self.groups[name]
        axis = axis_of(seen)
        for row, code in enumerate(axis.codes.tolist()):
            if fold(axis.names[code] or "") == fold(spell(value) or ""):
                return seen[row : row + 1]
        if seen.dtype.is_numeric() and not (
            _are_codes(seen, _MOST_CODES) or isinstance(value, str)
        ):
            return pl.Series([value])
        raise unknown(f"Column {quote(name)} has no group", str(value), filter(None, axis.names))


def _are_codes(values: pl.Series, most: int) -> bool:
    """Whether a column has just two values, or only a few whole numbers."""
    distinct = values.drop_nulls().drop_nans().unique()
    whole = distinct.dtype.is_numeric() and (distinct == distinct.floor()).all()
    return len(distinct) <= (most if whole else 2)


def _categories(sample: Sample, name: str) -> Feature:
    """A column as categories, whether it holds words or numbers."""
    found = {fold(title or "") for title in axis_of(sample.series(name)).names}
    return Feature(name, tuple(sorted(found - {""})))
