"""Rows in flight, and how each ClickHouse type lies in Arrow."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle

import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, Physical, Value
from shardjoin.shard import wide_integers
from shardjoin.shard.keys.views import size_of

WIDE_DECIMAL = pa.decimal128(38, 0)  # Decimals are unscaled integers, so the scale is 0

_NUMBERS = {Physical.SIGNED: "int", Physical.UNSIGNED: "uint", Physical.FLOAT: "float"}
_UNSIZED = {
    Physical.DECIMAL128: WIDE_DECIMAL,
    Physical.BYTES: pa.large_binary(),
    Physical.NULL: pa.null(),
}


@lru_cache(maxsize=1024)
def layout(type_: DataType) -> pa.DataType:
    """The Arrow type that holds a type inside the engine: few, so that kernels stay few."""
    physical, bits = type_.descriptor.layout(type_)
    match physical:
        case Physical.SIGNED | Physical.UNSIGNED | Physical.FLOAT:
            return pa.type_for_alias(f"{_NUMBERS[physical]}{bits}")
        case Physical.WIDE_SIGNED | Physical.WIDE_UNSIGNED:
            return wide_integers.layout(physical is Physical.WIDE_SIGNED, bits)
        case Physical.LIST:
            return pa.large_list(layout(type_.elements[0]))
        case Physical.STRUCT:
            return pa.struct([(str(i + 1), layout(e)) for i, e in enumerate(type_.elements)])
    return _UNSIZED[physical]


def to_array(values: Sequence[Value], type_: DataType) -> pa.Array:
    arrow_type = layout(type_)
    if _holds_wide(arrow_type):
        values = [_for_arrow(value, arrow_type) for value in values]
    return pa.array(values, arrow_type)


def repeat(value: Value, type_: DataType, rows: int) -> pa.Array:
    return pa.repeat(to_array([value], type_)[0], rows) if rows else to_array([], type_)


def to_values(array: pa.Array) -> list[Value]:
    """The inverse of `to_array`."""
    type_, values = array.type, array.to_pylist()
    if pa.types.is_nested(type_) or pa.types.is_decimal(type_) or wide_integers.is_wide(type_):
        return [_from_arrow(value, type_) for value in values]
    return list(values)


def _holds_wide(type_: pa.DataType) -> bool:
    return wide_integers.is_wide(type_) or any(map(_holds_wide, _fields(type_)))


def _fields(type_: pa.DataType) -> list[pa.DataType]:
    return [type_.field(i).type for i in range(type_.num_fields)]


def _for_arrow(value: Value, type_: pa.DataType) -> Value:
    if isinstance(value, tuple):
        return tuple(map(_for_arrow, value, cycle(_fields(type_))))
    if isinstance(value, int) and wide_integers.is_wide(type_):
        return wide_integers.pack(value, type_)
    return value


def _from_arrow(value: object, type_: pa.DataType) -> Value:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return tuple(map(_from_arrow, items, cycle(_fields(type_))))
    if isinstance(value, bytes) and wide_integers.is_wide(type_):
        return wide_integers.unpack(value)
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
        return sum(map(size_of, self.arrays.values()))

    def select(self, columns: Iterable[Column]) -> Batch:
        return Batch({column.id: self.arrays[column.id] for column in columns}, self.rows)

    def by_word(self, column: Column, compute: Callable[[Batch], pa.Array]) -> pa.Array:
        """What `compute` makes of one column, which it may be given as its different values."""
        return compute(self)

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
