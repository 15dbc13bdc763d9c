"""A table's partitions: what each is called, and which one a statement means."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sqlglot import exp

from shardjoin.coordinator.storage.columns import columns_of
from shardjoin.coordinator.storage.table import StoredPart
from shardjoin.rewriter.catalog import Table
from shardjoin.rewriter.declarations import PartitionChoice
from shardjoin.rewriter.resolve import Scope, resolve_expression, resolve_key
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Expr, Literal
from shardjoin.semantics.functions import call, cast
from shardjoin.semantics.types import DataType, Kind, Value, tuple_of
from shardjoin.shard.batch import Batch, to_values
from shardjoin.shard.functions import evaluate
from shardjoin.shard.functions.hashing.sip import sip128

MIXED = "mixed"  # the id of a part of format 1, which may have rows of any partition
_UNSIGNED, _SIGNED, _FLOAT, _TEXT, _LIST = 1, 2, 3, 16, 17  # ClickHouse hashes a value with its tag


@dataclass(frozen=True)
class PartitionKey:
    parts: tuple[Expr, ...]  # over the table's columns, by name

    @classmethod
    def of(cls, table: Table, scope: Scope) -> PartitionKey:
        columns = columns_of(table)
        return cls(tuple(resolve_key(part, columns, scope) for part in table.partition_by))

    @property
    def types(self) -> list[DataType]:
        return [part.type for part in self.parts]

    def id_of(self, partition: tuple[Value, ...] | None) -> str:
        """As in ClickHouse: whole numbers and dates as they are, and anything else by a hash."""
        if not partition:
            return MIXED if partition is None else "all"
        pairs = list(zip(partition, self.types, strict=True))
        if all(isinstance(value, int) and type_.kind is not Kind.DECIMAL for value, type_ in pairs):
            return "-".join(_number_text(value, type_) for value, type_ in pairs)
        return sip128(b"".join(_tagged(value, type_) for value, type_ in pairs)).hex()

    def text_of(self, partition: tuple[Value, ...] | None) -> str:
        if not partition:
            return MIXED if partition is None else "tuple()"
        whole = Literal(partition, tuple_of(*self.types))
        value = Literal(partition[0], self.types[0]) if len(partition) == 1 else whole
        return _text(call("toString", value))

    def chosen(
        self, choice: PartitionChoice, parts: Iterable[StoredPart], scope: Scope
    ) -> list[StoredPart]:
        if choice.part is not None:
            if not (found := [stored for stored in parts if stored.part.name == choice.part]):
                raise Error(Code.NO_SUCH_DATA_PART, f"There is no part {choice.part}")
            return found
        if choice.id is not None:
            return [stored for stored in parts if self.id_of(stored.part.partition) == choice.id]
        if choice.value is None:
            return list(parts)
        wanted = repr(self._value_of(choice.value, scope))
        return [stored for stored in parts if stored.partition == wanted]

    def _value_of(self, ast: exp.Expr, scope: Scope) -> tuple[Value, ...]:
        given = resolve_expression(ast, {}, scope)
        [value] = _values([given])
        items = [Literal(value, given.type)]
        if given.type.kind is Kind.TUPLE and isinstance(value, tuple):
            items = list(map(Literal, value, given.type.elements))
        if len(items) != len(self.parts):
            message = f"The partition has {len(items)} values, and its key has {len(self.parts)}"
            raise Error(Code.INVALID_PARTITION_VALUE, message)
        zone = scope.settings.session_timezone
        converted = [_converted(*pair, zone) for pair in zip(items, self.types, strict=True)]
        return tuple(_values(converted))


def _converted(item: Literal, type_: DataType, zone: str) -> Expr:
    """Through its text, if a number could otherwise wrap round and name another partition."""
    if (
        type_.is_integer
        and type_.kind is not Kind.BOOL
        and (item.type.is_number or item.type.is_string)
    ):
        text = _text(call("toString", item))
        low, high = type_.descriptor.value_range(type_)
        if not (text.removeprefix("-").isdecimal() and low <= int(text) <= high):
            raise Error(Code.INVALID_PARTITION_VALUE, f"No partition of type {type_} is {text}")
    return cast(item, type_, zone)


def _values(exprs: Sequence[Expr]) -> list[Value]:
    return [to_values(evaluate(expr, Batch({}, 1)))[0] for expr in exprs]


def _text(expr: Expr) -> str:
    [value] = _values([expr])
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else "NULL"


def _number_text(value: Value, type_: DataType) -> str:
    if type_.kind is Kind.DATE and isinstance(value, int):
        return f"{date(1970, 1, 1) + timedelta(value):%Y%m%d}"
    return str(value)


def _tagged(value: Value, type_: DataType) -> bytes:
    match value:
        case int() if type_.kind in (Kind.UINT, Kind.BOOL, Kind.DATE, Kind.DATETIME):
            return struct.pack("<BQ", _UNSIGNED, value)
        case int():
            return bytes([_SIGNED]) + value.to_bytes(
                8 if value.bit_length() < 64 else 33, "little", signed=True
            )
        case float():
            return struct.pack("<Bd", _FLOAT, value)
        case bytes():
            return struct.pack("<BQ", _TEXT, len(value)) + value
        case tuple():
            types = type_.elements * len(value) if type_.is_list else type_.elements
            return struct.pack("<BQ", _LIST, len(value)) + b"".join(map(_tagged, value, types))
    return b"\0"
