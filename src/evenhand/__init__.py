"""Evenhand finds, explains and fixes bias in machine-learning systems."""

from typing import TYPE_CHECKING

from evenhand.lazy import exports
from evenhand.version import VERSION

if TYPE_CHECKING:
    from evenhand.audits.audit import audit as audit
    from evenhand.audits.audit import count as count
    from evenhand.audits.hiring import hiring as hiring
    from evenhand.audits.tree import choose as choose
    from evenhand.errors import InputError as InputError
    from evenhand.measure.counts import Counts as Counts
    from evenhand.mitigate.post.applying import apply as apply
    from evenhand.mitigate.post.from_tables import frontier as frontier
    from evenhand.mitigate.post.from_tables import thresholds as thresholds

__version__ = VERSION
__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Counts": "measure.counts",
        "InputError": "errors",
        "apply": "mitigate.post.applying",
        "audit": "audits.audit",
        "choose": "audits.tree",
        "count": "audits.audit",
        "frontier": "mitigate.post.from_tables",
        "hiring": "audits.hiring",
        "thresholds": "mitigate.post.from_tables",
    },
    packages=("mitigate",),
)
