"""Which column of a ranking log is which, and the few ideas that all ranking code shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.errors import InputError, quote
from evenhand.measure.arrays import Floats
from evenhand.measure.counts import Grouping
from evenhand.measure.groups import group_title
from evenhand.measure.options import column_names, listed, require_count
from evenhand.tables.names import as_number, find_name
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
        for option, value in vars(self).items():
            if option != "top":
                column_names(
                    option, value if isinstance(value, tuple) or value is None else [value]
                )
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
        if self.time and self.query and not self.topic:
            raise InputError("With --query, --time serves only --topic. Add that, or leave it out.")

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


def source_title(source: Any) -> str:
    """What a report calls a second input. It does not reveal the folders."""
    return (Origin(str(listed(source)[0])) if is_path(source) else Origin()).title


def attention(positions: int) -> Floats:
    """The exposure of each position from the first, which gets 1."""
    return np.asarray(1 / np.log2(np.arange(positions) + 2))


def target_shares(target: Any, groups: Grouping) -> Floats:
    """Read `{"a": 0.4}` or `["a=0.4"]` as a share for each group. NaN is one that is not given."""
    if isinstance(target, Mapping):
        pairs = [(str(name), str(value)) for name, value in target.items()]
    else:
        pairs = [str(entry).rpartition("=")[::2] for entry in listed(target)]
    titles = list(map(group_title, groups.groups))
    shares = np.full(len(titles), np.nan)
    for name, text in pairs:
        value = as_number(text)
        if not name or value is None or not 0 <= value <= 1:
            raise InputError(
                "--target must be GROUP=SHARE, with a share from 0 to 1, like women=0.4; it is "
                f"{quote(f'{name}={text}' if name else text)}."
            )
        shares[find_name(name, titles, "--target is for a group, and none is")] = value
    total = np.nansum(shares)
    if total > 1.005 or (total < 0.995 and not np.isnan(shares).any()):
        raise InputError(f"The shares of --target add up to {total:g}. Make them add up to 1.")
    return shares


def completed(target: Floats, sizes: Floats) -> Floats:
    """A share for every group. Those without a target divide what is left by their `sizes`."""
    others = np.where(np.isnan(target), sizes, 0)
    left = max(1 - np.nansum(target), 0) * others / (others.sum() or 1)
    return np.where(np.isnan(target), left, target)
