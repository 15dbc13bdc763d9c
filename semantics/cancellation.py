"""Lets a statement be stopped while it is parsed, resolved or planned.

Those phases are plain functions with no query at hand. Whoever runs a statement says how to test
for its end, and each loop whose length the user decides calls `checkpoint`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


def checkpoint() -> None:
    """Raise if the statement that this thread works on was cancelled or has timed out."""
    _check.get()()


@contextmanager
def cancellable(check: Callable[[], None]) -> Iterator[None]:
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)
