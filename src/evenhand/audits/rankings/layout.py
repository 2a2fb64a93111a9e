"""Which column of a ranking log is which, and the few ideas that all ranking code shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, quote, unknown
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.counts import Grouping, combine
from evenhand.measure.criteria import require_count
from evenhand.tables.names import as_number, fold, spell
from evenhand.tables.outcomes import read_flags
from evenhand.tables.sources import Origin, is_path

DEFAULT_TOP = 10
#: Parts an item's topics, as in "Comedy|Drama".
TOPIC_SEPARATOR = "|"


@dataclass(frozen=True)
class Layout:
    """The names of a log's columns. The fields are the options of `audit_ranking`."""

    query: str | None = None
    user: str | None = None
    time: str | None = None
    item: str | None = None
    rank: str | None = None
    score: str | None = None
    relevance: str | None = None
    flagged: str | None = None
    topic: str | None = None
    groups: tuple[str, ...] = ()
    user_groups: tuple[str, ...] = ()
    top: int = DEFAULT_TOP

    def __post_init__(self) -> None:
        require_count("--top", self.top)
        options = {name: value for name, value in vars(self).items() if name != "top"}
        for option, value in options.items():
            names = value if isinstance(value, tuple) else [value]
            if not all(isinstance(name, str | None) for name in names):
                raise InputError(f"{option} must name a column of the data, and not hold values.")
        if (self.rank is None) == (self.score is None):
            raise InputError("Say how the lists are ordered, with --rank COL or else --score COL.")
        if not (self.groups or self.user_groups or self.flagged or self.topic):
            raise InputError(
                "There is nothing to audit. Add --group COL for exposure, --user-group COL for "
                "quality, --flagged COL for amplification or --topic COL for bubbles."
            )
        if self.user_groups and not (self.relevance and self.list_keys):
            raise InputError("--user-group needs --relevance COL, and --user COL or --query COL.")
        if self.topic and not (self.user and self.time):
            raise InputError("--topic follows each user over time. Add --user COL and --time COL.")

    @property
    def list_keys(self) -> dict[str, str]:
        """The columns that together name one list, by role. The first names the unit."""
        keys = {"user": self.user, "query": self.query, "time": None if self.query else self.time}
        return {role: name for role, name in keys.items() if name is not None}

    @property
    def item_columns(self) -> list[str]:
        """The columns that describe an item, which a catalogue may hold in place of the log."""
        return list(dict.fromkeys(filter(None, [*self.groups, self.flagged, self.topic])))

    @property
    def units(self) -> str:
        return "users" if self.user else "lists"


def names(columns: Any) -> tuple[Any, ...]:
    """An option that is one name, several or none. A repeat counts once."""
    if columns is None:
        return ()
    listed = tuple(columns) if isinstance(columns, list | tuple) else (columns,)
    return tuple(dict.fromkeys(listed)) if all(isinstance(c, str) for c in listed) else listed


def source_title(source: Any) -> str:
    """What a report calls a second input. It does not reveal the folders."""
    return (Origin(str(names(source)[0])) if is_path(source) else Origin()).title


def read_yes(column: pl.Series, positive: Any = None) -> Floats:
    """1 for a yes or a `positive` value, 0 for any other, and NaN for a blank."""
    return read_flags(column, column.name, [spell(one) or "" for one in names(positive)])[0]


def attention(positions: int) -> Floats:
    """The exposure of each position from the first, which gets 1."""
    return np.asarray(1 / np.log2(np.arange(positions) + 2))


def numbered(rows: pl.DataFrame, keys: Sequence[str]) -> Ints:
    """Number the combinations of some id columns, in order of id. A blank is an id too."""
    if not keys:
        return np.zeros(len(rows), dtype=np.intp)
    return combine([_codes(rows[key]) for key in keys])[0]


def _codes(ids: pl.Series) -> Ints:
    if ids.dtype.is_integer() and not ids.has_nulls():
        numbers = ids.to_numpy().astype(np.intp)
        if numbers.min() >= 0 and numbers.max() < 8 * len(numbers):
            return numbers
    if ids.dtype == pl.String:
        ids = ids.str.strip_chars()
    return ids.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def target_shares(target: Any, groups: Grouping) -> Floats:
    """Read `{"a": 0.4}` or `["a=0.4"]` as a share for each group. NaN is one that is not given."""
    if isinstance(target, Mapping):
        pairs = [(str(name), str(value)) for name, value in target.items()]
    else:
        pairs = [str(entry).rpartition("=")[::2] for entry in names(target)]
    titles = [" / ".join(name or "" for name in group) for group in groups.groups]
    position = {fold(title): index for index, title in enumerate(titles)}
    shares = np.full(len(titles), np.nan)
    for name, text in pairs:
        value = as_number(text)
        if not name or value is None or not 0 <= value <= 1:
            raise InputError(
                "--target must be GROUP=SHARE, with a share from 0 to 1, like women=0.4; it is "
                f"{quote(f'{name}={text}' if name else text)}."
            )
        if fold(name) not in position:
            raise unknown("--target is for a group, and none is", name, filter(None, titles))
        shares[position[fold(name)]] = value
    total = np.nansum(shares)
    if total > 1.005 or (total < 0.995 and not np.isnan(shares).any()):
        raise InputError(f"The shares of --target add up to {total:g}. Make them add up to 1.")
    return shares


def completed(target: Floats, sizes: Floats) -> Floats:
    """A share for every group. Those without a target divide what is left by their `sizes`."""
    others = np.where(np.isnan(target), sizes, 0)
    left = max(1 - np.nansum(target), 0) * others / (others.sum() or 1)
    return np.where(np.isnan(target), left, target)
