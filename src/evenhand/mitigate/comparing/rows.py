"""A raw training table, checked and dealt into three parts."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Floats, Ints, place_in_group
from evenhand.measure.options import column_names
from evenhand.mitigate import lottery
from evenhand.mitigate.base import Training
from evenhand.tables.amounts import MOST_CATEGORIES
from evenhand.tables.features import without_ids
from evenhand.tables.outcomes import guess_note, likely_positive, read_flags
from evenhand.tables.request import make_plan, positive_in
from evenhand.tables.rows import left_out, read_sample
from evenhand.tables.sample import Grouper, Sample
from evenhand.tables.sources import Origin

#: Of each five people in a cell, which part they go to. The first trains, so no group is unseen.
_DEAL = np.array([0, 1, 2, 0, 0])
_FEWEST_OF_AN_OUTCOME = 25
_ID = re.compile(r"(?i)(^|[\W_])id$")


class Parts(NamedTuple):
    train: Training
    choose: Training
    test: Training


@dataclass(frozen=True, eq=False)
class Dataset:
    """The usable rows. X holds the features, the groups and any id."""

    everyone: Training
    label: str
    #: The negative and the positive class, as the models will predict them.
    classes: NDArray[Any]
    id: str | None
    #: A number for each row's person, where a column tells that some rows belong together.
    person: Ints | None
    weight: str | None
    #: The table's columns that are not in X.
    unused: tuple[str, ...]
    origin: Origin
    notes: tuple[str, ...]

    @classmethod
    def read(cls, data: Any, columns: dict[str, Any], reading: dict[str, Any]) -> Self:
        """`columns` holds the options that name columns, and `reading` those for a file."""
        for option, flag in (("groups", "--group"), ("label", "--label")):
            if not column_names(flag, columns[option]):
                raise InputError(f"Comparing fixes needs {flag} COL.")
        roles = {key: columns[key] for key in ("groups", "label", "weight", "positive", "bins")}
        plan, _ = make_plan(data, roles, needs_output=False)
        table, origin, notes = read_sample(data, required=plan.columns, **reading)
        label, groups = table.name(columns["label"]), [table.name(g) for g in plan.groups]
        weight, id_ = (columns[key] and table.name(columns[key]) for key in ("weight", "id"))
        special = [name for name in (*groups, label, weight, id_) if name]
        if len(set(special)) < len(special):
            raise InputError("The group, label, weight and id must all be different columns.")
        features, more = _features(table, columns, special)
        repeating = None if id_ or columns["features"] else _repeating_id(table, features)
        if repeating is not None:
            features.remove(repeating)
            more.append(f"{quote(repeating)} was taken for an id, and its rows were kept together.")
        flags = read_flags(
            table.series(label), label, positive_in(plan.positive, columns["label"])
        )[0]
        known = np.flatnonzero(~np.isnan(flags))
        more += left_out(len(flags) - len(known), label)
        table, y = table.take(known), flags[known].astype(np.intp)
        if (rarer := np.bincount(y, minlength=2).min()) < _FEWEST_OF_AN_OUTCOME:
            raise InputError(
                f"The rarer outcome in {quote(label)} has {plural(rarer, 'row')}. Training, "
                f"choosing and testing need at least {_FEWEST_OF_AN_OUTCOME} of each."
            )

        kept = [name for name in table.names if name in (*features, *groups, id_)]
        X = table.only(kept)
        grouper, group = Grouper.fit(X, groups, plan.bins)
        if grouper.compared.sum() < 2:
            raise InputError(f"{listing(map(quote, groups))} holds no two groups to compare.")
        everyone = Training(X, group, grouper, y, _weights(table, weight))
        unused = tuple(name for name in table.names if name not in kept)
        classes = _classes(table, label, y)
        if id_ is not None:
            lottery.check_ids(table, id_)
        person = table.axis(who).codes if (who := id_ or repeating) else None
        notes = (*notes, *more)
        return cls(everyone, label, classes, id_, person, weight, unused, origin, notes)

    @property
    def positive(self) -> Any:
        """The positive class, if an estimator would not take it for positive by itself."""
        classes = self.classes.tolist()
        return classes[1] if guess_note(classes) or not likely_positive(classes) else None

    def dealt(self, random_state: int) -> Parts:
        """60, 20 and 20% of each group and outcome. All the rows of one id stay together."""
        rows = self.everyone
        person = first = np.arange(len(rows.y))
        if self.person is not None:
            _, first, person = np.unique(self.person, return_index=True, return_inverse=True)
        cell = (2 * rows.group + rows.y)[first]
        order = np.lexsort([np.random.default_rng(random_state).random(len(cell)), cell])
        place = place_in_group(cell[order])
        part = np.empty(len(cell), dtype=np.intp)
        part[order] = _DEAL[place % len(_DEAL)]
        parts = [np.flatnonzero(part[person] == index) for index in range(3)]
        if not all(map(len, parts)):
            raise InputError(
                "There are too few people in each group to hold any out. Is the group, or the id, "
                "the right column?"
            )
        return Parts(*map(rows.take, parts))


def _features(
    table: Sample, columns: dict[str, Any], special: list[str]
) -> tuple[list[str], list[str]]:
    """The columns to learn from, and a note on any that were left out unasked."""
    wanted = [table.name(name) for name in column_names("--feature", columns["features"])]
    ignored = [table.name(name) for name in column_names("--ignore", columns["ignore"])]
    names = [name for name in wanted or table.names if name not in (*special, *ignored)]
    features, notes = (
        (names, []) if wanted else without_ids(table.series(name).alias(name) for name in names)
    )
    if not features:
        raise InputError("The table has no column to learn from, besides the group and the label.")
    return features, notes


def _repeating_id(table: Sample, names: list[str]) -> str | None:
    """A column that is named as an id, and has too many values to be a feature, yet repeats."""
    for name in filter(_ID.search, names):
        column = table.series(name)
        if MOST_CATEGORIES < column.n_unique() < 0.9 * len(column) and not column.has_nulls():
            return name
    return None


def _weights(table: Sample, column: str | None) -> Floats | None:
    if column is None:
        return None
    weight = table.amounts(column, "weight")
    if not weight.any():
        raise InputError(f"The weight {quote(column)} is 0 in every row, so nobody would count.")
    return weight / float(weight.mean())


def _classes(table: Sample, label: str, y: Ints) -> NDArray[Any]:
    """The label's own two values if it has just two, and otherwise 0 and 1."""
    values = table.series(label)
    if values.n_unique() != 2:
        return np.arange(2)
    return np.array(values.gather(np.unique(y, return_index=True)[1]).to_list())
