"""What the coordinator knows of a part without opening it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from shardjoin.semantics.types import Value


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
    size: int = 0  # of the file
    index_offset: int = 0  # where the batches end and their index begins
    checksum: int = 0  # of the file from there on; the index has the batches' checksums
    holders: tuple[str, ...] = ()  # the nodes that were given a copy

    def to_json(self) -> str:
        columns = {name: vars(statistics) for name, statistics in self.columns.items()}
        return dump_json(vars(self) | {"columns": columns})

    @classmethod
    def from_json(cls, text: str | bytes) -> Part:
        fields = json.loads(text)
        columns = {name: _statistics(column) for name, column in fields["columns"].items()}
        return cls(**fields | {"columns": columns, "holders": tuple(fields["holders"])})


def dump_json(value: object) -> str:
    """JSON in which bytes are text, one character for each."""
    return json.dumps(value, default=lambda data: data.decode("latin-1"), separators=(",", ":"))


def load_bound(value: int | str | None) -> int | bytes | None:
    return value.encode("latin-1") if isinstance(value, str) else value


def _statistics(fields: dict[str, Any]) -> ColumnStatistics:
    for end in ("low", "high"):
        fields[end] = load_bound(fields[end])
    return ColumnStatistics(**fields)
