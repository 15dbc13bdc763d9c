"""Arrow and Python values into a column's type, refusing any that would change."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.arrow import list_offsets
from shardjoin.formats.binary import concatenate
from shardjoin.formats.input.arrow_types import is_list, is_text, natural_type
from shardjoin.formats.input.options import BadValue, Fraction, Values
from shardjoin.formats.input.text import Spelling, parse_text
from shardjoin.formats.input.times import store_ticks, store_times
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import WIDE_DECIMAL, layout, repeat
from shardjoin.shard.functions.text import to_text

_OUT_OF_RANGE = Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE
_UUID_BYTES = (pa.binary(16), pa.binary_view())  # the second is how Polars holds them
_SEQUENCES = (list, tuple, np.ndarray)


def convert(
    values: Values, type_: DataType, spelling: Spelling
) -> tuple[pa.Array, pa.Array | None]:
    """The values in the type's layout, and where a NULL had to give way to the default."""
    try:
        array = _convert(values, type_, spelling)
    except (pa.ArrowException, RecursionError):
        raise BadValue from None
    except Error as error:
        raise BadValue(code=Code(error.code)) from None
    if type_.nullable or not array.null_count:
        return array, None
    nulls = array.is_null()
    return pc.if_else(nulls, repeat(type_.default, type_, len(array)), array), nulls


def _convert(values: Values, type_: DataType, spelling: Spelling) -> pa.Array:
    if isinstance(values, list):
        if type_.kind in (Kind.ARRAY, Kind.TUPLE) and not all(isinstance(v, str) for v in values):
            return _nested_objects(values, type_, spelling)
        values = as_arrow(values)
    array = _decoded(values)
    if array.null_count == len(array):
        return pa.nulls(len(array), layout(type_))
    if type_.is_string:
        return _strings(array, type_, spelling)
    if type_.kind is Kind.UUID and getattr(values, "storage", values).type in _UUID_BYTES:
        return getattr(array, "storage", array).cast(pa.binary(16)).cast(pa.large_binary())
    if is_text(array.type):
        return parse_text(array.cast(pa.large_binary()), type_, spelling)
    if type_.is_temporal:
        return _times(array, type_, spelling.zone)
    if type_.is_number or type_.kind is Kind.ENUM:
        return _numbers(array, type_)
    if type_.kind is Kind.ARRAY and is_list(array.type):
        items, _ = convert(array.flatten(), type_.elements[0], spelling)
        return pa.LargeListArray.from_arrays(list_offsets(array), items, mask=array.is_null())
    if type_.kind is Kind.TUPLE and pa.types.is_struct(array.type):
        fields = dict(zip(array.type.names, array.flatten(), strict=True))
        by_name = set(fields) == set(type_.names)
        ordered = [fields[name] for name in type_.names] if by_name else array.flatten()
        return _tuples(ordered, array.is_null(), type_, spelling)
    raise _mismatch(array)


def _mismatch(array: pa.Array) -> BadValue:
    return BadValue(f"its type is {array.type}", Code.TYPE_MISMATCH)


def _decoded(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return _decoded(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        return _decoded(pc.run_end_decode(array))
    if isinstance(array, pa.ExtensionArray) and array.type != pa.uuid():
        return _decoded(array.storage)
    return (
        array.cast(pa.large_binary())
        if array.type in (pa.string_view(), pa.binary_view())
        else array
    )


def _strings(array: pa.Array, type_: DataType, spelling: Spelling) -> pa.Array:
    if not is_text(array.type):
        own = natural_type(array.type).or_null()
        array = to_text(convert(array, own, spelling)[0], own, spelling.zone)
    array = array.cast(pa.large_binary())
    if type_.kind is Kind.STRING:
        return array
    missing = pc.subtract(type_.length, pc.binary_length(array)).fill_null(0)
    if pc.min(missing).as_py() < 0:
        raise BadValue("it is too long", Code.TOO_LARGE_STRING_SIZE)
    return concatenate(array, pc.binary_repeat(pa.scalar(b"\0", array.type), missing))


def _times(array: pa.Array, type_: DataType, zone: str) -> pa.Array:
    if pa.types.is_integer(array.type):
        return store_ticks(pc.multiply_checked(array.cast(pa.int64()), 10**type_.scale), type_)
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    if not pa.types.is_timestamp(array.type):
        raise _mismatch(array)
    return store_times(array, type_, zone)


def _numbers(array: pa.Array, type_: DataType) -> pa.Array:
    source = array.type
    if source == pa.bool_():
        array = array.cast(pa.uint8())
    elif not any(
        test(source) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    ):
        raise _mismatch(array)
    try:
        stored = _cast_number(array, type_)
    except pa.ArrowInvalid:
        raise BadValue("it does not fit", _OUT_OF_RANGE) from None
    if type_.kind is Kind.BOOL and pc.max(stored).as_py() > 1:
        raise BadValue("it is neither 0 nor 1", _OUT_OF_RANGE)
    if type_.kind is Kind.ENUM:
        members = pa.array([number for _, number in type_.members], stored.type)
        if pc.index_in(stored, members).null_count > stored.null_count:
            raise BadValue(code=Code.UNKNOWN_ELEMENT_OF_ENUM)
    return stored


def _cast_number(array: pa.Array, type_: DataType) -> pa.Array:
    """Arrow's safe casts refuse what overflows or loses digits. Only a float is ever rounded."""
    if type_.kind is Kind.DECIMAL:
        exact = array.cast(pa.decimal128(20, 0)) if pa.types.is_integer(array.type) else array
        scaled = exact.cast(pa.decimal128(type_.precision, type_.scale))
        return scaled.view(WIDE_DECIMAL).cast(layout(type_))
    if type_.kind is not Kind.FLOAT or array.type == layout(type_):
        return array.cast(layout(type_))
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # the direct cast may miss by a bit
    stored = array.cast(layout(type_), safe=False)
    if pc.any(pc.and_(pc.is_inf(stored), pc.is_finite(array))).as_py():
        raise BadValue("it does not fit", _OUT_OF_RANGE)
    return stored


def _tuples(fields: list[Values], nulls: pa.Array, type_: DataType, spelling: Spelling) -> pa.Array:
    if len(fields) != len(type_.elements):
        raise BadValue(f"it has {len(fields)} elements", Code.TYPE_MISMATCH)
    pairs = zip(fields, type_.elements, strict=True)
    arrays = [convert(field, element, spelling)[0] for field, element in pairs]
    return pa.StructArray.from_arrays(arrays, fields=list(layout(type_)), mask=nulls)


def _nested_objects(values: list[Any], type_: DataType, spelling: Spelling) -> pa.Array:
    nulls = pa.array([value is None for value in values], pa.bool_())
    rows = [_elements(value, type_) for value in values]
    if type_.kind is Kind.TUPLE:
        return _tuples([list(field) for field in zip(*rows, strict=True)], nulls, type_, spelling)
    items, _ = convert(list(chain.from_iterable(rows)), type_.elements[0], spelling)
    bounds = pa.array(accumulate(map(len, rows), initial=0), pa.int64())
    return pa.LargeListArray.from_arrays(bounds, items, mask=nulls)


def _elements(value: Any, type_: DataType) -> list[Any]:
    is_tuple = type_.kind is Kind.TUPLE
    if value is None:
        return [None] * len(type_.elements) * is_tuple
    if is_tuple and isinstance(value, Mapping) and set(value) <= set(type_.element_names):
        return [value.get(name) for name in type_.element_names]
    if not isinstance(value, _SEQUENCES) or (is_tuple and len(value) != len(type_.elements)):
        raise BadValue(code=Code.TYPE_MISMATCH)
    return list(value)


def as_arrow(values: list[Any]) -> pa.Array:
    """Values of one class keep it. Others become text, since Arrow would mix them up quietly."""
    classes = set(map(type, values)) - {type(None)}
    if len(classes) == 1 and not issubclass(classes.pop(), (*_SEQUENCES, dict)):
        zones = {value.tzinfo for value in values if isinstance(value, datetime)}
        if len(zones) < 2:
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                return pa.array(values)
    return pa.array([None if v is None else _as_text(v) for v in values], pa.large_binary())


def _as_text(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, bool | list | dict):
        value = _as_json(value)
    try:
        return str(value).encode(errors="surrogateescape")
    except UnicodeError:
        raise BadValue("it has half a surrogate pair") from None


def _as_json(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{_as_json(str(k))}:{_as_json(v)}' for k, v in value.items())}}}"
    return (
        value if isinstance(value, Fraction) else json.dumps(value, ensure_ascii=False, default=str)
    )
