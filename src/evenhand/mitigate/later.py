"""A check that takes longer than the fit that it is about."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, TypeVar

T = TypeVar("T")


class Later(Generic[T]):
    """Work that is done on first use, or on pickling, so that a saved model holds nobody's rows."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work

    @cached_property
    def result(self) -> T:
        found = self._work()
        del self._work
        return found

    def __getstate__(self) -> dict[str, T]:
        return {"result": self.result}
