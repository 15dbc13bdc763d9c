"""A cached property for what waits on a server.

Before Python 3.12, the standard one holds one lock for all instances, so that each client's
statement would wait for every other's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, _: object = None) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
