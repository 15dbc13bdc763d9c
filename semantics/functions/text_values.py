"""Reads one value from text. Kernels read the usual forms in bulk, and leave the rest to this."""

from __future__ import annotations

import re
from functools import lru_cache

from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.scanner import Scanner
from shardjoin.semantics.text_dates import parse_date, parse_instant
from shardjoin.semantics.types import DataType, Kind, Value, decimal, storage_digits
from shardjoin.semantics.zones import DAY

FIRST_DAY, LAST_DAY = -719_528, 2_932_896  # of Date32: the years 0 and 9999

PARSE_CODES = {
    Kind.FLOAT: Code.CANNOT_PARSE_NUMBER,
    Kind.BOOL: Code.CANNOT_PARSE_BOOL,
    Kind.UUID: Code.CANNOT_PARSE_UUID,
    Kind.DATE: Code.CANNOT_PARSE_DATE,
    Kind.DATE32: Code.CANNOT_PARSE_DATE,
    Kind.DATETIME: Code.CANNOT_PARSE_DATETIME,
    Kind.DATETIME64: Code.CANNOT_PARSE_DATETIME,
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,400}")
_NUMBER = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:[eE]([+-]?[0-9]{1,4}))?")
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]{32}")
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "enable", "enabled", "1"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "off", "disable", "disabled", "0"), 0),
}


@lru_cache(maxsize=1024)
def value_range(type_: DataType) -> tuple[int, int]:
    """The least and the greatest stored value of a type that is stored as an integer."""
    match type_.kind:
        case Kind.BOOL:
            return 0, 1
        case Kind.UINT | Kind.DATE | Kind.DATETIME:
            return 0, (1 << {Kind.DATE: 16, Kind.DATETIME: 32}.get(type_.kind, type_.bits)) - 1
        case Kind.DECIMAL:
            return 1 - 10**type_.precision, 10**type_.precision - 1
        case Kind.DATE32:
            return FIRST_DAY, LAST_DAY
        case Kind.DATETIME64:
            ticks = DAY * 10**type_.scale
            return max(FIRST_DAY * ticks, -(1 << 63)), min((LAST_DAY + 1) * ticks, 1 << 63) - 1
    half = 1 << ((type_.bits or 64) - 1)
    return -half, half - 1


def nearest_in_range(value: int, type_: DataType) -> int:
    lowest, highest = value_range(type_)
    return min(max(value, lowest), highest)


def storage_range(type_: DataType) -> tuple[int, int]:
    """`value_range`, but arithmetic may take a Decimal as far as the integer that stores it."""
    if type_.kind is not Kind.DECIMAL:
        return value_range(type_)
    if storage_digits(type_) == 38:  # all that Arrow's decimals hold
        return value_range(decimal(38, 0))
    half = 1 << (31 if storage_digits(type_) == 9 else 63)
    return -half, half - 1


def parse_value(text: bytes, type_: DataType, zone: str) -> Value:
    """The stored value. An integer, date or time may lie outside `value_range`."""
    if type_.kind is Kind.FIXED_STRING and len(text) > type_.length:
        raise Error(Code.TOO_LARGE_STRING_SIZE, f"String too long for type {type_}")
    if type_.is_string:
        return text.ljust(type_.length, b"\0")
    string = from_bytes(text)
    if type_.kind in (Kind.ARRAY, Kind.TUPLE):
        scanner = Scanner(string, Code.CANNOT_PARSE_INPUT_ASSERTION_FAILED, str(type_))
        value = _nested(scanner, type_, zone)
        scanner.expect("")
        return value
    value = _scalar(string, type_, zone)
    if value is None:
        raise _unreadable(text, type_)
    return value


def out_of_range(text: str, type_: DataType) -> Error:
    code = Code.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE
    return Error(code, f"Value {text[:100]} is out of the range of {type_.plain}")


def _scalar(text: str, type_: DataType, zone: str) -> Value:
    match type_.kind:
        case Kind.INT | Kind.UINT | Kind.INTERVAL:
            return int(text) if _INTEGER.fullmatch(text) else None
        case Kind.FLOAT:
            named = text.lower().lstrip("+-") in ("inf", "infinity", "nan") and text[1] not in "+-"
            return float(text) if named or _NUMBER.fullmatch(text) else None
        case Kind.DECIMAL:
            return _decimal(text, type_)
        case Kind.BOOL:
            return _TRUTHS.get(text.lower())
        case Kind.UUID:
            return bytes.fromhex(text.replace("-", "")) if _UUID.fullmatch(text) else None
        case Kind.ENUM:
            by_number = (number for _, number in type_.members if str(number) == text)
            return dict(type_.members).get(text, next(by_number, None))
        case Kind.DATE | Kind.DATE32:
            return parse_date(text)
        case Kind.DATETIME | Kind.DATETIME64:
            return parse_instant(text, type_.scale, type_.timezone or zone)
    return None


def _decimal(text: str, type_: DataType) -> int | None:
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    sign, whole, fraction, exponent = found.groups()
    digits = (whole + fraction).lstrip("0")
    kept = len(digits) - len(fraction) + int(exponent or 0) + type_.scale
    if digits and kept > storage_digits(type_):
        raise Error(
            Code.ARGUMENT_OUT_OF_BOUND, f"Decimal value {text[:100]} is too big for {type_}"
        )
    return int(sign + digits[:kept].ljust(kept, "0")) if digits and kept > 0 else 0


def _nested(scanner: Scanner, type_: DataType, zone: str) -> Value:
    if type_.kind is Kind.TUPLE:
        scanner.expect("(")
        fields: list[Value] = []
        for element in type_.elements:
            if fields:
                scanner.expect(",")
            fields.append(_nested(scanner, element, zone))
        scanner.expect(")")
        return tuple(fields)
    if type_.kind is not Kind.ARRAY:
        return _element(scanner, type_, zone)
    scanner.expect("[")
    items = []
    while not scanner.take("]"):
        items.append(_nested(scanner, type_.elements[0], zone))
        if scanner.peek() != "]":
            scanner.expect(",")
    return tuple(items)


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
    code = PARSE_CODES.get(type_.kind, Code.CANNOT_PARSE_TEXT)
    if type_.kind is Kind.FLOAT and _NUMBER.match(shown):  # a number, and then something else
        code = Code.CANNOT_PARSE_TEXT
    return Error(code, f"Cannot parse string {shown!r} as {type_}")
