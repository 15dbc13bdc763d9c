"""What the coordinator knows of a part without opening it.

A part's file knows its columns by position alone. The record here gives each a name, so renaming
or dropping a column changes the record and no file, and a column that the record lacks is computed.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from shardjoin.semantics.expr import Expr
from shardjoin.semantics.types import Value

# Stored beside a table's own columns where its engine must know which of two rows is the newer.
BLOCK_NUMBER = "\0block"  # the insert that brought a row, counted for each table
BLOCK_OFFSET = "\0offset"  # its place in that insert, where the sharding key may part equal keys
PART_OFFSET = "\0row"  # its place in the part, which is never stored


@dataclass(frozen=True)
class ColumnStatistics:
    bytes: int  # once decoded
    distinct: int  # an estimate
    has_nulls: bool
    low: Value = None  # exact bounds of the other values; None where none are kept
    high: Value = None
    frequent: Value = None  # the commonest value of a sample, if it stands out
    frequent_rows: int = 0  # an estimate
    stored_bytes: int = 0
    stored_type: str = ""  # what the file has, if the table's column has changed its type since


@dataclass(frozen=True)
class Part:
    """An immutable file with rows of one partition, sorted by its table's ORDER BY."""

    name: str
    rows: int
    columns: Mapping[str, ColumnStatistics]
    size: int = 0  # of the file
    index_offset: int = 0  # where the batches end and their index begins
    checksum: int = 0  # of the file from there on; the index has the batches' checksums
    holders: tuple[str, ...] = ()  # the nodes that were given a copy
    positions: Mapping[str, int] = field(default_factory=dict)  # of the columns, in the file
    version: int = 2  # of the file's format
    partition: tuple[Value, ...] | None = ()  # None: format 1 wrote it, whatever the partitions
    first_block: int = 0  # it has rows of the table's inserts from this one
    last_block: int = 0  # to this one
    block_base: int = 0  # is added to BLOCK_NUMBER, since only the commit gives an insert its own
    level: int = 0  # how many merges deep it is
    written_at: int = 0
    expires_at: int | None = None  # the first moment at which a TTL will change it
    ends_at: int | None = None  # the moment by which all its rows will have expired
    # Never stored: how a read makes the columns that the file lacks, from columns by name.
    computed: Mapping[str, Expr] = field(default_factory=dict)

    @property
    def decoded_bytes(self) -> int:
        return sum(column.bytes for column in self.columns.values())

    def fields(self) -> dict[str, Any]:
        """For `dump_json`."""
        columns = {name: vars(statistics) for name, statistics in self.columns.items()}
        return vars(self) | {"columns": columns, "computed": {}}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Part:
        fields["columns"] = {name: _statistics(each) for name, each in fields["columns"].items()}
        fields["holders"] = tuple(fields["holders"])
        fields["partition"] = load_value(fields["partition"])
        return cls(**fields)


def dump_json(value: object) -> str:
    """JSON in which bytes are text, one character for each."""
    return json.dumps(value, default=lambda data: data.decode("latin-1"), separators=(",", ":"))


def load_value(value: Any) -> Any:
    """A `Value` again, after `dump_json` and `json.loads`."""
    if isinstance(value, list):
        return tuple(map(load_value, value))
    return value.encode("latin-1") if isinstance(value, str) else value


def _statistics(fields: dict[str, Any]) -> ColumnStatistics:
    values = {name: load_value(fields.get(name)) for name in ("low", "high", "frequent")}
    return ColumnStatistics(**fields | values)
