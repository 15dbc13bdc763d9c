"""What the coordinator knows of a part without opening it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from semantics.types import Value


@dataclass(frozen=True)
class ColumnStatistics:
    bytes: int
    distinct: int  # an estimate
    has_nulls: bool
    low: Value = None  # exact bounds of the other values; None where none are kept
    high: Value = None


@dataclass(frozen=True)
class Part:
    """An immutable file of rows, sorted by its table's ORDER BY."""

    name: str
    rows: int
    columns: Mapping[str, ColumnStatistics]
