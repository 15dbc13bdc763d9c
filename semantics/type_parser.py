"""Type names, ClickHouse's and standard SQL's, as types."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import TypeVar

from shardjoin.semantics import types
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.scanner import Scanner
from shardjoin.semantics.type_names import ALIASES, NOT_STORED
from shardjoin.semantics.types import DataType, Kind, array_of, decimal, opaque
from shardjoin.semantics.zones import load_zone

_Item = TypeVar("_Item")

MAX_DECIMAL_DIGITS = 38
MAX_FIXED_STRING = 0xFFFFFF
INTERVAL_UNITS = (
    *("Nanosecond", "Microsecond", "Millisecond", "Second", "Minute", "Hour"),
    *("Day", "Week", "Month", "Quarter", "Year"),
)

_SIMPLE = {
    str(type_): type_
    for type_ in (
        *(DataType(kind, bits) for kind in (Kind.INT, Kind.UINT) for bits in (8, 16, 32, 64)),
        *(types.FLOAT32, types.FLOAT64, types.BOOL, types.STRING, types.UUID),
        *(types.DATE, types.DATE32, types.NOTHING),
        *(DataType(Kind.INTERVAL, label=unit) for unit in INTERVAL_UNITS),
    )
}
_SECOND_WORDS = frozenset(word for alias in ALIASES for word in alias.split()[1:])


@lru_cache(maxsize=1024)
def parse_type(text: str) -> DataType:
    """A ClickHouse type that cannot be stored here is opaque; any other name is UNKNOWN_TYPE."""
    scanner = Scanner(text, Code.SYNTAX_ERROR, "data type")
    type_ = _type(scanner, 0)
    scanner.expect("")
    return type_


def decimal_type(precision: int, scale: int) -> DataType:
    if not 1 <= precision <= 76:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"Precision {precision} is not within 1 to 76")
    if not 0 <= scale <= precision:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"Scale {scale} is not within 0 to {precision}")
    if precision > MAX_DECIMAL_DIGITS:
        return opaque(f"Decimal({precision}, {scale})")
    return decimal(precision, scale)


def datetime_type(scale: int | None, zone: str | None) -> DataType:
    """DateTime64 if there is a scale, else DateTime."""
    if zone:
        load_zone(zone)
    if scale is None:
        return DataType(Kind.DATETIME, timezone=zone or None)
    if not 0 <= scale <= 9:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"Scale {scale} of DateTime64 is not within 0 to 9")
    return DataType(Kind.DATETIME64, scale=scale, timezone=zone or None)


def fixed_string_type(length: int) -> DataType:
    if not 1 <= length <= MAX_FIXED_STRING:
        message = f"The size of a FixedString must be from 1 to {MAX_FIXED_STRING}, not {length}"
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, message)
    return DataType(Kind.FIXED_STRING, length=length)


def _type(scanner: Scanner, depth: int) -> DataType:
    scanner.check_depth(depth)
    name = _name(scanner)
    if name in _WITH_ARGUMENTS:
        return _WITH_ARGUMENTS[name](scanner, depth + 1)
    if name in NOT_STORED:
        return opaque(name + _skip_arguments(scanner))
    if name not in _SIMPLE:
        known = [*ALIASES, *_SIMPLE, *_WITH_ARGUMENTS]
        raise Error(Code.UNKNOWN_TYPE, f"Unknown data type family: {name}{near(name, known)}")
    _list(scanner, partial(_integer, scanner))  # VARCHAR(255), INT(11): the width means nothing
    _more_words(scanner)
    return _SIMPLE[name]


def _name(scanner: Scanner) -> str:
    name = scanner.word()
    if not name:
        raise scanner.error("expected a type")
    start = scanner.at
    width = _skip_arguments(scanner) if name.upper() in ALIASES else ""
    words = _more_words(scanner)
    if width:  # INT(11) UNSIGNED: the width is read later
        scanner.at = start
    name = " ".join([name, *words])
    return ALIASES.get(name.upper(), name)


def _more_words(scanner: Scanner) -> list[str]:
    words, end = [], scanner.at
    while (word := scanner.word()).upper() in _SECOND_WORDS:
        words.append(word)
        end = scanner.at
    scanner.at = end
    return words


def _skip_arguments(scanner: Scanner) -> str:
    if scanner.peek() != "(":
        return ""
    start, depth = scanner.at, 0
    while depth or scanner.at == start:
        character = scanner.peek()
        if not character:
            raise scanner.error("expected )")
        if character == "'":
            scanner.quoted()
        else:
            depth += (character == "(") - (character == ")")
            scanner.at += 1
    return scanner.text[start : scanner.at]


def _list(scanner: Scanner, read: Callable[[], _Item], counts: range | None = None) -> list[_Item]:
    """The arguments in parentheses, if there are any."""
    items = []
    if scanner.take("(") and not scanner.take(")"):
        items.append(read())
        while scanner.take(","):
            items.append(read())
        scanner.expect(")")
    if counts is not None and len(items) not in counts:
        message = f"Wrong number of arguments in data type {scanner.text[:100]}"
        raise Error(Code.NUMBER_OF_ARGUMENTS_DOESNT_MATCH, message)
    return items


def _integer(scanner: Scanner) -> int:
    try:
        return int(scanner.word())
    except ValueError:
        raise scanner.error("expected an integer") from None


def _inner(scanner: Scanner, depth: int) -> DataType:
    return _list(scanner, partial(_type, scanner, depth), range(1, 2))[0]


def _nullable(scanner: Scanner, depth: int) -> DataType:
    inner = _inner(scanner, depth)
    if inner.kind is Kind.TUPLE:
        return opaque(f"Nullable({inner})")
    if inner.nullable or inner.low_cardinality or inner.kind is Kind.ARRAY:
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"Type {inner} cannot be inside Nullable")
    return inner.or_null()


def _low_cardinality(scanner: Scanner, depth: int) -> DataType:
    inner = _inner(scanner, depth)
    if inner.low_cardinality or not (inner.is_opaque or can_be_low_cardinality(inner)):
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, f"Type {inner} cannot be inside LowCardinality")
    return replace(inner, low_cardinality=True)


def can_be_low_cardinality(type_: DataType) -> bool:
    return type_.kind not in _NEVER_LOW_CARDINALITY


def _tuple(scanner: Scanner, depth: int) -> DataType:
    fields = _list(scanner, partial(_field, scanner, depth))
    names = tuple(name for name, _ in fields if name)
    if names and len(set(names)) != len(fields):
        raise Error(Code.BAD_ARGUMENTS, "Each element of a named Tuple needs a name of its own")
    return DataType(Kind.TUPLE, elements=tuple(type_ for _, type_ in fields), names=names)


def _field(scanner: Scanner, depth: int) -> tuple[str, DataType]:
    if (quote := scanner.peek()) in ("`", '"'):
        return scanner.quoted(quote), _type(scanner, depth)
    start = scanner.at
    name, following = scanner.word(), scanner.word()
    named = bool(following) and f"{name} {following}".upper() not in ALIASES
    scanner.at = start + len(name) * named
    return name if named else "", _type(scanner, depth)


def _decimal(digits: int | None, scanner: Scanner, depth: int) -> DataType:
    numbers = _list(scanner, partial(_integer, scanner), range(1, 2) if digits else range(3))
    precision, scale, *_ = [digits, *numbers] if digits else [*(numbers or [10]), 0]
    return decimal_type(precision, scale)


def _datetime(default_scale: int | None, scanner: Scanner, depth: int) -> DataType:
    def argument() -> str | int:
        return scanner.quoted() if scanner.peek() == "'" else _integer(scanner)

    arguments = _list(scanner, argument, range(3))
    zone = next((a for a in arguments if isinstance(a, str)), None)
    scale = next((a for a in arguments if isinstance(a, int)), default_scale)
    return datetime_type(scale if scale or default_scale else None, zone)


def _fixed_string(scanner: Scanner, depth: int) -> DataType:
    return fixed_string_type(_list(scanner, partial(_integer, scanner), range(1, 2))[0])


def _enum(bits: int | None, scanner: Scanner, depth: int) -> DataType:
    last = 0

    def member() -> tuple[str, int]:
        nonlocal last
        name = scanner.quoted()
        last = _integer(scanner) if scanner.take("=") else last + 1
        return name, last

    members = sorted(_list(scanner, member, range(1, 65_537)), key=lambda member: member[1])
    names, numbers = zip(*members, strict=True)
    if len(set(names)) < len(members) or len(set(numbers)) < len(members):
        raise Error(Code.BAD_ARGUMENTS, "The names and the values of an Enum must not repeat")
    needed = max(numbers[-1], ~numbers[0], 0).bit_length() + 1
    bits = bits or (8 if needed <= 8 else 16)
    if needed > bits:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"A value does not fit Enum{bits}")
    return DataType(Kind.ENUM, bits, members=tuple(members))


_NEVER_LOW_CARDINALITY = frozenset(
    (Kind.DECIMAL, Kind.DATETIME64, Kind.ENUM, Kind.ARRAY, Kind.TUPLE, Kind.NOTHING, Kind.OPAQUE)
)
_WITH_ARGUMENTS: dict[str, Callable[[Scanner, int], DataType]] = {
    "Nullable": _nullable,
    "LowCardinality": _low_cardinality,
    "Array": lambda scanner, depth: array_of(_inner(scanner, depth)),
    "Tuple": _tuple,
    "FixedString": _fixed_string,
    "Decimal": partial(_decimal, None),
    "Decimal32": partial(_decimal, 9),
    "Decimal64": partial(_decimal, 18),
    "Decimal128": partial(_decimal, 38),
    "DateTime": partial(_datetime, None),
    "DateTime64": partial(_datetime, 3),
    "Enum": partial(_enum, None),
    "Enum8": partial(_enum, 8),
    "Enum16": partial(_enum, 16),
}
