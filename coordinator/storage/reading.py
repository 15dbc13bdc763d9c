"""Parts as a read of today's table needs them, whatever columns they were written with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from shardjoin.coordinator.storage.columns import columns_of, defaults_of, filler, nested_sibling
from shardjoin.coordinator.storage.partitions import PartitionKey
from shardjoin.coordinator.storage.table import StoredPart
from shardjoin.plan.part import BLOCK_NUMBER, BLOCK_OFFSET, PART_OFFSET, ColumnStatistics, Part
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.resolve import Scope
from shardjoin.semantics.expr import Column, Expr, Literal, columns_in
from shardjoin.semantics.functions import call, cast
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import UINT64, DataType

_IN_FILE = "\0in file"  # ends the name of a stored column that is not given as it lies


class PartReader:
    """Adds to each part how to compute the `wanted` columns that its file lacks."""

    def __init__(self, table: Table, wanted: Mapping[str, DataType], scope: Scope) -> None:
        self._table, self._wanted, self._scope = table, wanted, scope

    def readable(self, parts: Iterable[StoredPart]) -> tuple[Part, ...]:
        return tuple(self._readable(stored.part) for stored in parts)

    def _readable(self, part: Part) -> Part:
        pending = [name for name in self._wanted if not _lies_ready(part, name)]
        if not pending:
            return part
        columns, positions = dict(part.columns), dict(part.positions)
        computed: dict[str, Expr] = {}
        while pending:
            if (name := pending.pop()) in computed:
                continue
            if name in positions:
                positions[name + _IN_FILE] = positions.pop(name)
            value = Column(name, UINT64) if name == PART_OFFSET else self._value(part, name)
            distinct = 1 if isinstance(value, Literal) else part.rows
            columns[name] = ColumnStatistics(8 * part.rows, distinct, has_nulls=True)
            if name != PART_OFFSET:
                computed[name] = value
                inputs = (c.id for c in columns_in(value) if not c.id.endswith(_IN_FILE))
                pending += (each for each in inputs if not _lies_ready(part, each))
        return replace(part, columns=columns, positions=positions, computed=computed)

    def _value(self, part: Part, name: str) -> Expr:
        if name == BLOCK_NUMBER:
            if name not in part.columns:
                return Literal(part.last_block, UINT64)
            base = Literal(
                part.block_base % (1 << 64), UINT64
            )  # adding wraps, so this may subtract
            return call("plus", Column(name + _IN_FILE, UINT64), base)
        if name == BLOCK_OFFSET:
            return Literal(0, UINT64)
        if (column := self._columns.get(name)) is None:
            return self._virtual(part, name, self._wanted[name])
        if name in part.columns:
            in_file = Column(name + _IN_FILE, parse_type(part.columns[name].stored_type))
            return cast(in_file, column.type)
        definition = next(each for each in self._table.columns if each.name == name)
        if sibling := nested_sibling(definition, self._table, part.columns):
            return filler(column, self._columns[sibling])
        return self._defaults[column]

    def _virtual(self, part: Part, name: str, type_: DataType) -> Expr:
        match name:
            case "_part":
                return Literal(to_bytes(part.name), type_)
            case "_partition_id":
                return Literal(to_bytes(self._partition_key.id_of(part.partition)), type_)
            case "_partition_value" if part.partition is None:
                return call("tuple", *self._partition_key.parts)
            case "_partition_value":
                return Literal(part.partition, type_)
        raise LookupError(f"{self._table.name} has no column {name}")

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return columns_of(self._table)

    @cached_property
    def _defaults(self) -> dict[Column, Expr]:
        return defaults_of(self._table, self._columns, (), self._scope)

    @cached_property
    def _partition_key(self) -> PartitionKey:
        return PartitionKey.of(self._table, self._scope)


def _lies_ready(part: Part, name: str) -> bool:
    found = part.columns.get(name)
    return not (found is None or found.stored_type or (name == BLOCK_NUMBER and part.block_base))
