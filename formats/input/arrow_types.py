"""The ClickHouse type that holds an Arrow type's values."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from shardjoin.formats.arrow import TIME_UNITS
from shardjoin.semantics import types
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.types import DataType, Kind
from shardjoin.semantics.types.documents import JSON

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
_SIMPLE = {
    pa.bool_(): types.BOOL,
    pa.null(): types.STRING,
    pa.date32(): types.DATE32,
    pa.date64(): types.DATE32,
    pa.uuid(): types.UUID,
    pa.json_(): JSON,
} | dict.fromkeys(_STRINGS + _BYTES, types.STRING)


def is_text(arrow: pa.DataType) -> bool:
    return arrow in _STRINGS or arrow in _BYTES or pa.types.is_fixed_size_binary(arrow)


def is_list(arrow: pa.DataType) -> bool:
    return isinstance(arrow, _LISTS)


def field_type(field: pa.Field) -> DataType:
    type_ = natural_type(field.type)
    return type_.or_null() if field.nullable else type_


def natural_type(arrow: pa.DataType) -> DataType:
    for known, type_ in _SIMPLE.items():
        if arrow == known:
            return type_
    if isinstance(arrow, pa.BaseExtensionType):
        return natural_type(arrow.storage_type)
    if pa.types.is_dictionary(arrow) or pa.types.is_run_end_encoded(arrow):
        return natural_type(arrow.value_type)
    if pa.types.is_integer(arrow):
        signed = pa.types.is_signed_integer(arrow)
        return DataType(Kind.INT if signed else Kind.UINT, arrow.bit_width)
    if pa.types.is_floating(arrow):
        return DataType(Kind.FLOAT, max(arrow.bit_width, 32))
    if pa.types.is_decimal(arrow) and 0 <= arrow.scale <= arrow.precision <= 76:
        return types.decimal(arrow.precision, arrow.scale)
    if pa.types.is_fixed_size_binary(arrow):
        return DataType(Kind.FIXED_STRING, length=arrow.byte_width)
    if pa.types.is_timestamp(arrow):
        named = arrow.tz and arrow.tz[0] not in "+-"
        return DataType(
            Kind.DATETIME64, scale=TIME_UNITS[arrow.unit], timezone=arrow.tz if named else None
        )
    if pa.types.is_map(arrow):
        return types.map_of(natural_type(arrow.key_type), field_type(arrow.item_field))
    if is_list(arrow):
        return types.array_of(field_type(arrow.value_field))
    if pa.types.is_struct(arrow):
        names = () if all(name.isdigit() for name in arrow.names) else tuple(arrow.names)
        return replace(types.tuple_of(*map(field_type, arrow)), names=names)
    raise not_implemented(f"Reading the Arrow type {arrow}")
