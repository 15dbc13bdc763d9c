"""The engine's columns as the Arrow types that other programs expect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import STRING, DataType, Kind
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.functions import vectors
from shardjoin.shard.functions.strings import stored_bytes
from shardjoin.shard.functions.text import to_text

TIME_UNITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


class Flavour(Enum):
    NATURAL = "natural"  # a column of strings is binary if one of them is not UTF-8
    BYTES = "bytes"  # as NATURAL, but every string is binary
    ARROW = "arrow"  # as in ClickHouse's Arrow format: DateTime and Enum are their numbers
    PARQUET = "parquet"  # as in its Parquet format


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
        case Kind.DECIMAL if type_.precision > 38:
            return _stored(array, type_).view(pa.decimal256(type_.precision, type_.scale))
        case Kind.DECIMAL:
            wide = array.cast(pa.decimal128(38, 0))
            return wide.view(pa.decimal128(type_.precision, type_.scale))
        case Kind.FIXED_STRING if flavour in (Flavour.ARROW, Flavour.PARQUET):
            return array.cast(pa.binary(type_.length))
        case Kind.STRING | Kind.FIXED_STRING:
            return _strings(array, flavour)
        case Kind.UUID:
            return pa.ExtensionArray.from_storage(pa.uuid(), array.cast(pa.binary(16)))
        case Kind.ENUM if flavour is Flavour.ARROW:
            return array
        case Kind.ENUM:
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
        case Kind.JSON:
            text = _strings(to_text(array, type_, zone), Flavour.ARROW)
            return pa.ExtensionArray.from_storage(pa.json_(), text)
        case Kind.DYNAMIC:
            return _strings(to_text(array, type_, zone), flavour)
        case Kind.MAP:
            keys, values = export_array(array.flatten(), type_.elements[0], zone, flavour).flatten()
            return pa.MapArray.from_arrays(list_offsets(array).cast(pa.int32()), keys, values)
        case Kind.TUPLE if type_.elements:
            pairs = zip(array.flatten(), type_.elements, strict=True)
            fields = [export_array(field, element, zone, flavour) for field, element in pairs]
            return pa.StructArray.from_arrays(fields, type_.element_names)
        case Kind.INT | Kind.UINT | Kind.FLOAT | Kind.INTERVAL | Kind.NOTHING | Kind.TUPLE:
            return array
    # Arrow has no type for the rest, so they go as ClickHouse stores them.
    return array if vectors.is_numeric(array) else _stored(array, type_)


def _stored(array: pa.Array, type_: DataType) -> pa.Array:
    if not (width := type_.descriptor.width(type_)):
        return array.cast(pa.binary())
    data = stored_bytes(vectors.fill_nulls(array, type_.plain), type_).cast(pa.binary(width))
    return vectors.with_validity(data, vectors.validity(array)) if array.null_count else data


def list_offsets(array: pa.Array) -> pa.Array:
    """The offsets of a list array into its `flatten()`."""
    lengths = pc.list_value_length(array).cast(pa.int64()).fill_null(0)
    return pa.concat_arrays([pa.array([0], pa.int64()), pc.cumulative_sum(lengths)])


def _strings(array: pa.Array, flavour: Flavour) -> pa.Array:
    binary = array.cast(pa.binary())
    if flavour is Flavour.BYTES:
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
