"""Conversions work on whole columns and say only that they failed. This finds the row."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

E = TypeVar("E", bound=Exception)


def first_failure(
    convert: Callable[[slice], object], rows: int, kind: type[E]
) -> tuple[int, E] | None:
    """By halving. None if no row fails alone, as when the failure came of rand()."""
    start, end = 0, rows
    while start < end:
        middle = (start + end + 1) // 2
        try:
            convert(slice(start, middle))
        except kind as failure:
            if middle - start == 1:
                return start, failure
            end = middle
        else:
            start = middle
    return None
