"""Reads one value from text. Kernels read the usual forms in bulk, and leave the rest to this."""

from __future__ import annotations

from functools import lru_cache

from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.scanner import Scanner
from shardjoin.semantics.types import DataType, Kind, Value, decimal, storage_digits
from shardjoin.semantics.types.base import integer_range
from shardjoin.semantics.types.numbers import NUMBER_TEXT


@lru_cache(maxsize=1024)
def value_range(type_: DataType) -> tuple[int, int]:
    """The least and the greatest stored value of a type that is stored as an integer."""
    return type_.descriptor.value_range(type_)


def nearest_in_range(value: int, type_: DataType) -> int:
    lowest, highest = value_range(type_)
    return min(max(value, lowest), highest)


def storage_range(type_: DataType) -> tuple[int, int]:
    """`value_range`, but arithmetic may take a Decimal as far as the integer that stores it."""
    if type_.kind is not Kind.DECIMAL:
        return value_range(type_)
    if storage_digits(type_) == 38:  # all that Arrow's decimals hold
        return value_range(decimal(38, 0))
    return integer_range(True, 8 * type_.descriptor.width(type_))


def parse_value(text: bytes, type_: DataType, zone: str) -> Value:
    """The stored value. An integer, date or time may lie outside `value_range`."""
    string = from_bytes(text)
    if type_.is_list or type_.kind is Kind.TUPLE:
        scanner = Scanner(string, Code.CANNOT_PARSE_INPUT_ASSERTION_FAILED, str(type_))
        value = _nested(scanner, type_, zone)
        scanner.expect("")
        return value
    value = type_.descriptor.parse(string, type_, zone)
    if value is None:
        raise _unreadable(text, type_)
    return value


def out_of_range(text: str, type_: DataType) -> Error:
    code = Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE
    return Error(code, f"Value {text[:100]} is out of the range of {type_.plain}")


def _nested(scanner: Scanner, type_: DataType, zone: str) -> Value:
    if type_.kind is Kind.TUPLE:
        scanner.expect("(")
        fields = _fields(scanner, type_, ",", zone)
        scanner.expect(")")
        return fields
    if not type_.is_list:
        return _element(scanner, type_, zone)
    is_map, (element,) = type_.kind is Kind.MAP, type_.elements
    start, end = "{}" if is_map else "[]"
    scanner.expect(start)
    items = []
    while not scanner.take(end):
        items.append(
            _fields(scanner, element, ":", zone) if is_map else _nested(scanner, element, zone)
        )
        if scanner.peek() != end:
            scanner.expect(",")
    return tuple(items)


def _fields(scanner: Scanner, tuple_: DataType, separator: str, zone: str) -> Value:
    fields: list[Value] = []
    for element in tuple_.elements:
        if fields:
            scanner.expect(separator)
        fields.append(_nested(scanner, element, zone))
    return tuple(fields)


def _element(scanner: Scanner, type_: DataType, zone: str) -> Value:
    quoted = scanner.peek() == "'"
    text = scanner.quoted() if quoted else scanner.word()
    if not quoted and text.upper() == "NULL":
        return type_.default
    if not quoted and type_.is_string:
        raise scanner.error("expected a string in single quotes")
    value = parse_value(to_bytes(text), type_.plain, zone)
    if isinstance(value, int) and not value_range(type_)[0] <= value <= value_range(type_)[1]:
        raise out_of_range(text, type_)
    return value


def _unreadable(text: bytes, type_: DataType) -> Error:
    shown = text[:100].decode(errors="replace")
    if type_.kind is Kind.ENUM:
        hint = near(shown, dict(type_.members))
        return Error(Code.UNKNOWN_ELEMENT_OF_ENUM, f"Unknown element {shown!r} for enum{hint}")
    code = type_.descriptor.parse_error
    if type_.kind is Kind.FLOAT and NUMBER_TEXT.match(shown):  # a number, and then something else
        code = Code.CANNOT_PARSE_TEXT
    return Error(code, f"Cannot parse string {shown!r} as {type_}")
