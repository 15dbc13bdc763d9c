"""Literals: their types, and their values in other types."""

from __future__ import annotations

import math
import struct
from fractions import Fraction

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Literal
from shardjoin.semantics.functions.text_values import parse_value, storage_range
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import (
    BOOL,
    FLOAT64,
    NULL,
    STRING,
    DataType,
    Kind,
    Value,
    array_of,
    tuple_of,
)
from shardjoin.semantics.types.times import LAST_DATETIME_DAY
from shardjoin.semantics.zones import DAY, day_start, offset_at

# By the number of bytes that a value needs.
_UNSIGNED = [DataType(Kind.UINT, bits) for bits in (8, 8, 16, 32, 32, 64, 64, 64, 64)]
_SIGNED = [DataType(Kind.INT, type_.bits) for type_ in _UNSIGNED]


def literal(value: object) -> Literal:
    """A Python value in the smallest type that holds it. A list is an Array."""
    match value:
        case None:
            return Literal(None, NULL)
        case bool():
            return Literal(int(value), BOOL)
        case int() if 0 <= value < 1 << 64:
            return Literal(value, _UNSIGNED[(value.bit_length() + 7) // 8])
        case int() if -(1 << 63) <= value < 0:
            return Literal(value, _SIGNED[((~value).bit_length() + 8) // 8])
        case int() if value.bit_length() > 1023:
            return Literal(math.inf if value > 0 else -math.inf, FLOAT64)
        case int() | float():
            return Literal(float(value), FLOAT64)
        case str():
            return Literal(to_bytes(value), STRING)
        case bytes():
            return Literal(value, STRING)
        case tuple():
            items = [literal(item) for item in value]
            return Literal(tuple(i.value for i in items), tuple_of(*(i.type for i in items)))
        case list():
            items = [literal(item) for item in value]
            element = common_type(item.type for item in items)
            return Literal(tuple(_value_in(i, element, "UTC") for i in items), array_of(element))
    raise Error(Code.BAD_TYPE_OF_FIELD, f"A {type(value).__name__} cannot be a literal")


def exactly(constant: Literal, type_: DataType, zone: str) -> Literal | None:
    """The value of `type_` that equals the constant, if there is one.

    Text is read as a value of the type, and raises if it is none.
    """
    if constant.type == type_:
        return constant
    try:
        return Literal(_value_in(constant, type_, zone), type_)
    except _InexactError:
        return None


def midnight_zone(date: DataType, time: DataType, zone: str) -> str:
    """The zone in which a date begins when it is compared with a time."""
    return common_type([date.plain, time.plain]).timezone or zone


class _InexactError(Exception):
    pass


def _value_in(constant: Literal, target: DataType, zone: str) -> Value:
    value, source = constant.value, constant.type
    if value is None and target.nullable:
        return None
    if target.kind is Kind.DYNAMIC and source.kind is not Kind.DYNAMIC:
        raise _InexactError
    if isinstance(value, tuple) and source.kind is target.kind:
        return _elements_in(value, source, target, zone)
    if isinstance(value, bytes) and source.length and target.kind is Kind.IPV6:
        raise _InexactError  # sixteen bytes are an address, not its text
    if isinstance(value, bytes) and source.is_string:
        return _text_in(value.rstrip(b"\0") if source.length else value, target, zone)
    if value is not None and source.plain == target.plain:
        return value
    if source.kind is Kind.ENUM and (target.is_string or target.kind is Kind.ENUM):
        name = next(name for name, number in source.members if number == value)
        return _text_in(to_bytes(name), target, zone)
    if isinstance(value, int) and source.is_temporal and target.is_temporal:
        return _moment_in(value, source, target, zone)
    if isinstance(value, int | float) and source.kind is not Kind.INTERVAL:
        return _number_in(value, source, target)
    raise _InexactError


def _elements_in(
    values: tuple[Value, ...], source: DataType, target: DataType, zone: str
) -> tuple[Value, ...]:
    count = len(values) if source.is_list else 1
    if len(source.elements) != len(target.elements):
        raise _InexactError
    elements = zip(values, source.elements * count, target.elements * count, strict=True)
    return tuple(_value_in(Literal(value, old), new, zone) for value, old, new in elements)


def _text_in(text: bytes, target: DataType, zone: str) -> Value:
    if target.kind is Kind.FIXED_STRING:
        text = text.rstrip(b"\0")
        if len(text) > target.length:
            raise _InexactError
    if target.kind is Kind.ENUM and all(to_bytes(name) != text for name, _ in target.members):
        raise _InexactError
    value = parse_value(text, target.plain, zone)
    return _in_range(value, target) if isinstance(value, int) else value


def _moment_in(value: int, source: DataType, target: DataType, zone: str) -> int:
    days = (Kind.DATE, Kind.DATE32)
    number = Fraction(value, 10**source.scale)
    if {source.kind, target.kind} == {Kind.DATE, Kind.DATETIME} and _is_near_an_end(value, source):
        raise _InexactError  # several dates stand for one time there
    if source.kind in days and target.kind not in days:
        number = Fraction(day_start(value, midnight_zone(source, target, zone)))
    elif source.kind not in days and target.kind in days:
        zone = midnight_zone(target, source, zone)
        day = math.floor((number + offset_at(math.floor(number), zone)) / DAY)
        if day_start(day, zone) != number:
            raise _InexactError
        number = Fraction(day)
    return _whole(number * 10**target.scale, target)


def _is_near_an_end(value: int, type_: DataType) -> bool:
    """Of the range of a DateTime."""
    return not 1 < (value if type_.kind is Kind.DATE else value // DAY) < LAST_DATETIME_DAY - 1


def _number_in(value: int | float, source: DataType, target: DataType) -> Value:
    if target.kind is Kind.FLOAT:
        return _float_in(value / 10**source.scale if source.scale else value, target)
    if not target.descriptor.is_countable:
        raise _InexactError
    if isinstance(value, int) and not (source.scale or target.scale):
        return _in_range(value, target)
    if not math.isfinite(value):
        raise _InexactError
    number = Fraction(value) * 10**target.scale / 10**source.scale
    if isinstance(value, float) and target.scale:
        # A Decimal meets a float as a float, so 0.07 is the Decimal that converts to it.
        number = Fraction(round(number))
        if abs(number) > 1 << 51 or int(number) / 10**target.scale != value:
            raise _InexactError
    return _whole(number, target)


def _float_in(value: int | float, target: DataType) -> float:
    result = float(value)
    if target.bits == 32:
        result = struct.unpack("f", struct.pack("f", result))[0]
    if result != value and not math.isnan(result):
        raise _InexactError
    return result


def _whole(number: Fraction, target: DataType) -> int:
    if number.denominator != 1:
        raise _InexactError
    return _in_range(int(number), target)


def _in_range(value: int, target: DataType) -> int:
    lowest, highest = storage_range(target)
    unnamed = target.kind is Kind.ENUM and all(number != value for _, number in target.members)
    if unnamed or not lowest <= value <= highest:
        raise _InexactError
    return value
