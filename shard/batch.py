"""Rows in flight, and how each ClickHouse type lies in Arrow."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, Kind, Value

# Decimals are unscaled integers: 64 bits up to this precision, else WIDE_DECIMAL.
NARROW_DECIMAL_DIGITS = 18
WIDE_DECIMAL = pa.decimal128(38, 0)

_LAYOUTS = {
    Kind.BOOL: pa.uint8(),
    Kind.STRING: pa.large_binary(),
    Kind.FIXED_STRING: pa.large_binary(),
    Kind.UUID: pa.large_binary(),  # 16 bytes, in the order that they are written
    Kind.DATE: pa.uint16(),
    Kind.DATE32: pa.int32(),
    Kind.DATETIME: pa.uint32(),
    Kind.DATETIME64: pa.int64(),
    Kind.INTERVAL: pa.int64(),
    Kind.NOTHING: pa.null(),
}


@lru_cache(maxsize=1024)
def layout(type_: DataType) -> pa.DataType:
    """The Arrow type that holds a type inside the engine: few, so that kernels stay few."""
    match type_.kind:
        case Kind.INT | Kind.ENUM:
            return pa.type_for_alias(f"int{type_.bits}")
        case Kind.UINT:
            return pa.type_for_alias(f"uint{type_.bits}")
        case Kind.FLOAT:
            return pa.type_for_alias(f"float{type_.bits}")
        case Kind.DECIMAL:
            return pa.int64() if type_.precision <= NARROW_DECIMAL_DIGITS else WIDE_DECIMAL
        case Kind.ARRAY:
            return pa.large_list(layout(type_.elements[0]))
        case Kind.TUPLE:
            return pa.struct([(str(i + 1), layout(e)) for i, e in enumerate(type_.elements)])
    return _LAYOUTS[type_.kind]


def to_array(values: Sequence[Value], type_: DataType) -> pa.Array:
    return pa.array(values, layout(type_))


def repeat(value: Value, type_: DataType, rows: int) -> pa.Array:
    return pa.repeat(to_array([value], type_)[0], rows) if rows else to_array([], type_)


def to_values(array: pa.Array) -> list[Value]:
    """The inverse of `to_array`."""
    values: list[Value] = array.to_pylist()
    if pa.types.is_nested(array.type) or pa.types.is_decimal(array.type):
        return [_as_value(value) for value in values]
    return values


def _as_value(value: object) -> Value:
    if isinstance(value, dict | list):
        return tuple(map(_as_value, value.values() if isinstance(value, dict) else value))
    if value is None or isinstance(value, int | float | bytes):
        return value
    return int(str(value))


@dataclass(frozen=True, slots=True)
class Batch:
    """Some rows, by column id. It counts them itself because it may have no columns."""

    arrays: dict[str, pa.Array]
    rows: int

    def __getitem__(self, column: Column) -> pa.Array:
        return self.arrays[column.id]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def select(self, columns: Iterable[Column]) -> Batch:
        return Batch({column.id: self.arrays[column.id] for column in columns}, self.rows)

    def slice(self, start: int, rows: int = sys.maxsize) -> Batch:
        rows = max(0, min(rows, self.rows - start))
        if rows == self.rows:
            return self
        return Batch({id_: array.slice(start, rows) for id_, array in self.arrays.items()}, rows)

    def cut(self, rows: int) -> Iterator[Batch]:
        """In slices of at most so many rows."""
        if 0 < self.rows <= rows:
            return iter((self,))
        return (self.slice(start, rows) for start in range(0, self.rows, rows))

    def take(self, indices: pa.Array) -> Batch:
        return Batch({id_: a.take(indices) for id_, a in self.arrays.items()}, len(indices))

    def filter(self, mask: pa.BooleanArray) -> Batch:
        """The rows where `mask` is true; NULL counts as false."""
        rows = mask.true_count
        if rows == self.rows:
            return self
        return Batch({id_: array.filter(mask) for id_, array in self.arrays.items()}, rows)

    def to_arrow(self) -> pa.RecordBatch:
        """For files and exchanges. A column of nulls stands in for none, to carry the count."""
        return pa.record_batch(self.arrays or {"": pa.nulls(self.rows)})

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Batch:
        named = zip(batch.schema.names, batch.columns, strict=True)
        return cls({id_: array for id_, array in named if id_}, batch.num_rows)

    @classmethod
    def empty(cls, columns: Iterable[Column]) -> Batch:
        return cls({column.id: to_array([], column.type) for column in columns}, 0)

    @classmethod
    def concat(cls, batches: Sequence[Batch]) -> Batch:
        """One batch from one or more with the same columns."""
        if len(batches) == 1:
            return batches[0]
        ids = batches[0].arrays
        arrays = {id_: pa.concat_arrays([batch.arrays[id_] for batch in batches]) for id_ in ids}
        return cls(arrays, sum(batch.rows for batch in batches))


def coalesced(batches: Iterable[Batch], block_rows: int) -> Iterator[Batch]:
    """The same rows in the same order, with runs of small batches joined."""
    small: list[Batch] = []
    rows = 0
    for batch in batches:
        large = 4 * batch.rows >= block_rows
        if small and (large or rows + batch.rows > block_rows):
            yield Batch.concat(small)
            small, rows = [], 0
        if large:
            yield batch
        else:
            small.append(batch)
            rows += batch.rows
    if small:
        yield Batch.concat(small)
