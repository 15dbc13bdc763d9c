"""Values from a file or a program into a column's type, refusing any that would change.

Python objects ─▶ Arrow ─┬─ text ─▶ parse_text ─────────────────────────▶ the column's type
                         └─ others ─▶ Typed ─▶ the conversion of INSERT ─▶
"""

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
from shardjoin.formats.binary import contents
from shardjoin.formats.input.arrow_types import is_list, is_text, natural_type
from shardjoin.formats.input.options import BadValue, Fraction, Typed, Values
from shardjoin.formats.input.text import Spelling, parse_text
from shardjoin.formats.input.times import typed_times
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import FLOAT64, DataType, Kind, decimal
from shardjoin.shard.batch import WIDE_DECIMAL, layout, repeat
from shardjoin.shard.functions import convert_for_insert
from shardjoin.shard.functions.calendar import has_clock
from shardjoin.shard.functions.strings import from_stored_bytes
from shardjoin.shard.functions.vectors import validity, with_validity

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
        reason = "it does not fit" if error.code == _OUT_OF_RANGE else ""
        raise BadValue(reason, Code(error.code)) from None
    if type_.nullable or not array.null_count:
        return array, None
    nulls = array.is_null()
    return pc.if_else(nulls, repeat(type_.default, type_, len(array)), array), nulls


def _convert(values: Values, type_: DataType, spelling: Spelling) -> pa.Array:
    if isinstance(values, Typed):
        return _stored(values, type_, spelling.zone)
    if isinstance(values, list):
        is_nested = type_.is_list or type_.kind is Kind.TUPLE
        if is_nested and not all(isinstance(v, str) for v in values):
            return _nested_objects(values, type_, spelling)
        values = as_arrow(values)
    array = _decoded(values)
    if array.null_count == len(array):
        return pa.nulls(len(array), layout(type_))
    if type_.kind is Kind.UUID and getattr(values, "storage", values).type in _UUID_BYTES:
        return getattr(array, "storage", array).cast(pa.binary(16)).cast(pa.large_binary())
    if _is_stored_form(values.type, type_):
        return _from_stored_form(array.cast(pa.binary(type_.descriptor.width(type_))), type_)
    if is_text(array.type):
        return parse_text(array.cast(pa.large_binary()), type_, spelling)
    if type_.is_string or type_.kind is Kind.JSON:
        own = natural_type(array.type).or_null()
        return _stored(Typed(convert(array, own, spelling)[0], own), type_, spelling.zone)
    if type_.descriptor.is_countable:
        return _stored(_typed(array, type_, spelling.zone), type_, spelling.zone)
    if pa.types.is_map(array.type):
        array = array.view(pa.list_(array.type.field(0)))
    if type_.is_list and is_list(array.type):
        items = _inner(array.flatten(), type_.elements[0], spelling)
        return pa.LargeListArray.from_arrays(list_offsets(array), items, mask=array.is_null())
    if type_.kind is Kind.TUPLE and pa.types.is_struct(array.type):
        fields = dict(zip(array.type.names, array.flatten(), strict=True))
        by_name = set(fields) == set(type_.names)
        ordered = [fields[name] for name in type_.names] if by_name else array.flatten()
        return _tuples(ordered, array.is_null(), type_, spelling)
    raise _mismatch(array)


def _is_stored_form(arrow: pa.DataType, type_: DataType) -> bool:
    """How ClickHouse writes a type that Arrow lacks, or how Polars then holds it."""
    is_lacked = type_.is_wide_integer or type_.kind is Kind.IPV6
    return is_lacked and arrow in (pa.binary(type_.descriptor.width(type_)), pa.binary_view())


def _from_stored_form(array: pa.Array, type_: DataType) -> pa.Array:
    filled = array.fill_null(bytes(array.type.byte_width)).cast(pa.large_binary())
    return with_validity(from_stored_bytes(contents(filled), type_), validity(array))


def _inner(values: Values, type_: DataType, spelling: Spelling, outer_nulls: int = 0) -> pa.Array:
    """The elements of arrays or tuples. The fields of a NULL tuple are NULL too."""
    array, nulls = convert(values, type_, spelling)
    if nulls is not None and nulls.true_count > outer_nulls:
        spelling.on_inner_default()
    return array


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


def _typed(array: pa.Array, target: DataType, zone: str) -> Typed:
    """A number or a time, in the type of ours that holds it."""
    if target.is_temporal and pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    if target.is_temporal and pa.types.is_timestamp(array.type):
        return typed_times(array, target, zone)
    if not target.is_temporal and pa.types.is_decimal(array.type):
        return _typed_decimals(array, target)
    if target.kind is Kind.DECIMAL and pa.types.is_floating(array.type):
        return _typed_decimals(array, target)
    source = natural_type(array.type)
    if not source.is_number or (target.is_temporal and not pa.types.is_integer(array.type)):
        raise _mismatch(array)
    return Typed(array.cast(layout(source)), source)


def _typed_decimals(array: pa.Array, target: DataType) -> Typed:
    """Arrow's cast refuses to lose digits, and rounds a float where ours cuts 0.29 to 0.28."""
    if target.kind is Kind.FLOAT:  # a division may miss by a bit
        return Typed(array.cast(pa.string()).cast(pa.float64()), FLOAT64)
    is_wide = target.is_wide_integer or target.precision > 38
    source = decimal(76 if is_wide else 38, target.scale)
    try:
        scaled = array.cast(
            (pa.decimal256 if is_wide else pa.decimal128)(source.precision, source.scale)
        )
    except pa.ArrowInvalid:
        raise BadValue("it does not fit", _OUT_OF_RANGE) from None
    if is_wide:
        return Typed(_from_stored_form(scaled.view(pa.binary(32)), source), source)
    return Typed(scaled.view(WIDE_DECIMAL), source)


def _stored(values: Typed, type_: DataType, zone: str) -> pa.Array:
    """As INSERT … SELECT converts them, but for what that would change unasked."""
    source, target = values.type.or_null(), type_.or_null()
    if source.plain == target.plain:
        return values.array
    stored = convert_for_insert(values.array, source, target, zone)
    if _may_change(source, target):
        restored = convert_for_insert(stored, target, source, zone)
        if pc.any(pc.not_equal(restored, values.array)).as_py():
            raise BadValue("it does not fit", _OUT_OF_RANGE)
    return stored


def _may_change(source: DataType, target: DataType) -> bool:
    """INSERT drops a fraction, takes 2 for true, and a large number of days for a Unix time."""
    if target.kind in (Kind.BOOL, Kind.DATE, Kind.DATE32):
        return source.is_number or has_clock(source)
    if target.is_integer or target.is_wide_integer or target.kind in (Kind.ENUM, Kind.DECIMAL):
        inexact = source.kind is Kind.FLOAT and target.kind is not Kind.DECIMAL
        return inexact or source.scale > target.scale
    return False


def _tuples(fields: list[Values], nulls: pa.Array, type_: DataType, spelling: Spelling) -> pa.Array:
    if len(fields) != len(type_.elements):
        raise BadValue(f"it has {len(fields)} elements", Code.TYPE_MISMATCH)
    pairs = zip(fields, type_.elements, strict=True)
    arrays = [_inner(field, element, spelling, nulls.true_count) for field, element in pairs]
    return pa.StructArray.from_arrays(arrays, fields=list(layout(type_)), mask=nulls)


def _nested_objects(values: list[Any], type_: DataType, spelling: Spelling) -> pa.Array:
    nulls = pa.array([value is None for value in values], pa.bool_())
    rows = [_elements(value, type_) for value in values]
    if type_.kind is Kind.TUPLE:
        return _tuples([list(field) for field in zip(*rows, strict=True)], nulls, type_, spelling)
    items = _inner(list(chain.from_iterable(rows)), type_.elements[0], spelling)
    bounds = pa.array(accumulate(map(len, rows), initial=0), pa.int64())
    return pa.LargeListArray.from_arrays(bounds, items, mask=nulls)


def _elements(value: Any, type_: DataType) -> list[Any]:
    is_tuple = type_.kind is Kind.TUPLE
    if value is None:
        return [None] * len(type_.elements) * is_tuple
    if is_tuple and isinstance(value, Mapping) and set(value) <= set(type_.element_names):
        return [value.get(name) for name in type_.element_names]
    if type_.kind is Kind.MAP and isinstance(value, Mapping):
        return list(value.items())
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
