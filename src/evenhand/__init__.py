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

__version__ = VERSION
__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Counts": "measure.counts",
        "InputError": "errors",
        "audit": "audits.audit",
        "choose": "audits.tree",
        "count": "audits.audit",
        "hiring": "audits.hiring",
    },
    packages=("mitigate",),
)
