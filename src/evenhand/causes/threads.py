"""How many threads scikit-learn's boosted trees should have."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_ROWS_FOR_THREADS = 50_000


def threads_for(rows: int) -> AbstractContextManager[Any]:
    """One thread for a small table, where waking others at every split costs more than it saves.

    With PyTorch or LightGBM loaded beside scikit-learn, it costs several times the fit itself.
    """
    limit: AbstractContextManager[Any] = _pools().limit(
        limits=1 if rows < _ROWS_FOR_THREADS else None, user_api="openmp"
    )
    return limit


@cache
def _pools() -> Any:
    return ThreadpoolController()
