"""A group is one name for each attribute. This is how groups are spoken of."""

from collections.abc import Iterable, Sequence

import numpy as np

from evenhand.measure.arrays import Bools

#: None is a blank.
Group = tuple[str | None, ...]
BLANK = "(blank)"


def group_title(group: Sequence[str | None]) -> str:
    """A group's names, as in "Black / Female"."""
    return " / ".join(name or BLANK for name in group) or "everyone"


def attributes_title(attributes: Iterable[str]) -> str:
    """The name of an attribute, or of an intersection."""
    return " \N{MULTIPLICATION SIGN} ".join(attributes)


def attribute_sets(attributes: Sequence[str]) -> list[tuple[str, ...]]:
    """Each attribute alone, and then their intersection."""
    return [(name,) for name in attributes] + [tuple(attributes)] * (len(attributes) > 1)


def without_blank(groups: Iterable[Group]) -> Bools:
    """Which groups have no blank. Only those take part in comparisons."""
    return np.array([None not in group for group in groups], dtype=bool)
