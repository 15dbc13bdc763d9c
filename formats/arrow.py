"""The engine's columns as the Arrow types that other programs expect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import STRING, DataType, Kind
from shardjoin.shard.batch import Batch, to_array

if TYPE_CHECKING:
    import pandas as pd

TIME_UNITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


class Flavour(Enum):
    NATURAL = "natural"  # a column of strings is binary if one of them is not UTF-8
    BYTES = "bytes"  # as NATURAL, but every string is binary
    ARROW = "arrow"  # as in ClickHouse's Arrow format: DateTime and Enum are their numbers
    PARQUET = "parquet"  # as in its Parquet format
    INCOMING = "incoming"  # on the way to a column: as BYTES, but times are never naive


def columns_of(batch: Batch, count: int) -> list[pa.Array]:
    """A result's batches are keyed by position."""
    return [batch.arrays[str(position)] for position in range(count)]


def export(
    batch: Batch, names: Sequence[str], types: Sequence[DataType], zone: str
) -> pa.RecordBatch:
    arrays = columns_of(batch, len(types))
    exported = [export_array(a, type_, zone) for a, type_ in zip(arrays, types, strict=True)]
    return pa.RecordBatch.from_arrays(exported, names=list(names))


def export_table(
    batches: Iterable[Batch], names: Sequence[str], types: Sequence[DataType], zone: str
) -> pa.Table:
    rows = [columns_of(batch, len(types)) for batch in batches]
    columns = []
    for position, type_ in enumerate(types):
        stored = [arrays[position] for arrays in rows] or [to_array([], type_)]
        chunks = [export_array(array, type_, zone) for array in stored]
        if any(chunk.type != chunks[0].type for chunk in chunks):
            chunks = [export_array(array, type_, zone, Flavour.BYTES) for array in stored]
        columns.append(pa.chunked_array(chunks))
    return pa.Table.from_arrays(columns, names=list(names))


def export_array(
    array: pa.Array, type_: DataType, zone: str, flavour: Flavour = Flavour.NATURAL
) -> pa.Array:
    match type_.kind:
        case Kind.BOOL:
            return array.cast(pa.bool_())
        case Kind.DECIMAL:
            wide = array.cast(pa.decimal128(38, 0))
            return wide.view(pa.decimal128(type_.precision, type_.scale))
        case Kind.FIXED_STRING if flavour in (Flavour.ARROW, Flavour.PARQUET):
            return array.cast(pa.binary(type_.length))
        case Kind.STRING | Kind.FIXED_STRING:
            return _strings(array, flavour)
        case Kind.UUID:
            return pa.ExtensionArray.from_storage(pa.uuid(), array.cast(pa.binary(16)))
        case Kind.ENUM if flavour is not Flavour.ARROW:
            names, numbers = zip(*type_.members, strict=True)
            found = pc.index_in(array, pa.array(numbers, array.type))
            if found.null_count > array.null_count:
                raise Error(Code.UNKNOWN_ELEMENT_OF_ENUM, f"A value is no element of {type_}")
            return _strings(to_array(list(map(to_bytes, names)), STRING), flavour).take(found)
        case Kind.DATE | Kind.DATE32:
            return array.cast(pa.int32()).view(pa.date32())
        case Kind.DATETIME if flavour is Flavour.ARROW:
            return array
        case Kind.DATETIME | Kind.DATETIME64:
            return _timestamps(array, type_, zone, flavour)
        case Kind.ARRAY:
            items = export_array(array.flatten(), type_.elements[0], zone, flavour)
            return pa.ListArray.from_arrays(list_offsets(array).cast(pa.int32()), items)
        case Kind.TUPLE if type_.elements:
            pairs = zip(array.flatten(), type_.elements, strict=True)
            fields = [export_array(field, element, zone, flavour) for field, element in pairs]
            return pa.StructArray.from_arrays(fields, type_.element_names)
    return array


def list_offsets(array: pa.Array) -> pa.Array:
    """The offsets of a list array into its `flatten()`."""
    lengths = pc.list_value_length(array).cast(pa.int64()).fill_null(0)
    return pa.concat_arrays([pa.array([0], pa.int64()), pc.cumulative_sum(lengths)])


def _strings(array: pa.Array, flavour: Flavour) -> pa.Array:
    binary = array.cast(pa.binary())
    if flavour in (Flavour.BYTES, Flavour.INCOMING):
        return binary
    if flavour is not Flavour.NATURAL:
        return binary.view(pa.string())  # a file's schema is written before its rows are known
    try:
        return binary.cast(pa.string())
    except pa.ArrowInvalid:
        return binary


def unit_of(type_: DataType) -> str:
    """The coarsest of Arrow's units that is fine enough."""
    return next(unit for unit, digits in TIME_UNITS.items() if digits >= type_.scale)


def _timestamps(array: pa.Array, type_: DataType, zone: str, flavour: Flavour) -> pa.Array:
    unit = unit_of(type_)
    ticks = pc.multiply(array.cast(pa.int64()), 10 ** (TIME_UNITS[unit] - type_.scale))
    naive = not type_.timezone and zone == "UTC" and flavour in (Flavour.NATURAL, Flavour.BYTES)
    return ticks.view(pa.timestamp(unit, None if naive else type_.timezone or zone))


def python_values(array: pa.Array) -> list[object]:
    """The values of an exported array. Tuples are tuples, and a string is bytes only if it must."""
    type_ = array.type
    if pa.types.is_list(type_):
        items, bounds = python_values(array.flatten()), list_offsets(array).to_pylist()
        return [items[start:end] for start, end in pairwise(bounds)]
    if pa.types.is_struct(type_):
        fields = [python_values(field) for field in array.flatten()]
        return list(zip(*fields, strict=True)) if fields else [()] * len(array)
    if pa.types.is_binary(type_):
        return [_text_or_bytes(value) for value in array.to_pylist()]
    if pa.types.is_timestamp(type_) and type_.unit == "ns":
        array = pc.floor_temporal(array.view(pa.timestamp("ns")), unit="microsecond").view(type_)
        array = array.cast(pa.timestamp("us", type_.tz))  # as fine as `datetime` goes
    try:
        return list(array.to_pylist())
    except OverflowError:
        message = "Python has no date outside the years 1 to 9999: use toString, or to_arrow()"
        raise Error(Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE, message) from None


def _text_or_bytes(value: bytes | None) -> str | bytes | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return value


def python_rows(batch: Batch, types: Sequence[DataType], zone: str) -> list[tuple[Any, ...]]:
    pairs = zip(columns_of(batch, len(types)), types, strict=True)
    return list(zip(*(python_values(export_array(a, t, zone)) for a, t in pairs), strict=True))


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """A frame from an exported table. Integers with NULLs stay integers."""
    import pandas as pd

    def series(column: pa.ChunkedArray) -> pd.Series:
        type_ = column.type
        if pa.types.is_nested(type_) or type_ in (pa.binary(), pa.uuid()):
            return pd.Series([v for c in column.chunks for v in python_values(c)], dtype=object)
        if column.null_count and (pa.types.is_integer(type_) or type_ == pa.bool_()):
            masked = pd.array(pa.array([0]).cast(type_).to_numpy(zero_copy_only=False)).dtype
            return column.to_pandas(types_mapper={type_: masked}.get)
        return column.to_pandas()

    frame = pd.DataFrame(dict(enumerate(map(series, table.columns))), copy=False)
    frame.columns = table.column_names  # they may repeat
    return frame
