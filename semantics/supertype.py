"""The smallest type that holds the values of several, as ClickHouse chooses it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import (
    BOOL,
    DATE32,
    FLOAT32,
    FLOAT64,
    NOTHING,
    STRING,
    UINT8,
    UNKNOWN,
    DataType,
    Kind,
    array_of,
    decimal,
)

_INTEGER_DIGITS = {8: 3, 16: 5, 32: 10, 64: 19}


def common_type(types: Iterable[DataType]) -> DataType:
    """Raises NO_COMMON_TYPE where ClickHouse has none, or has only a Variant."""
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    plain = list(dict.fromkeys(t.plain for t in distinct if t.kind is not Kind.NOTHING))
    found = _common(plain) if len(plain) > 1 else plain[0] if plain else NOTHING
    if found and any(t.nullable for t in distinct):
        found = found.or_null() if found.or_null().nullable else None
    if found is None:
        names = ", ".join(map(str, distinct))
        message = f"There is no supertype for types {names}; cast them to one type"
        raise Error(Code.NO_COMMON_TYPE, message)
    if distinct and all(t.low_cardinality for t in distinct):
        return replace(found, low_cardinality=True)
    return found


def storage_digits(type_: DataType) -> int:
    """The precision of the Decimal32, Decimal64 or Decimal128 that stores a Decimal."""
    return 9 if type_.precision <= 9 else 18 if type_.precision <= 18 else 38


def _common(types: Sequence[DataType]) -> DataType | None:
    kinds = {t.kind for t in types}
    if Kind.OPAQUE in kinds:
        return UNKNOWN
    if kinds == {Kind.ARRAY}:
        return array_of(common_type(t.elements[0] for t in types))
    if kinds == {Kind.TUPLE}:
        return _common_tuple(types)
    if kinds <= {Kind.STRING, Kind.FIXED_STRING, Kind.ENUM} and kinds != {Kind.ENUM}:
        return STRING
    if all(t.is_temporal for t in types):
        return _common_moment(types)
    if Kind.DECIMAL in kinds:
        return _common_decimal(types)
    if all(t.is_number or t.kind is Kind.ENUM for t in types):
        return _common_number(types)
    return None


def _common_tuple(types: Sequence[DataType]) -> DataType | None:
    if len({len(t.elements) for t in types}) > 1:
        return None
    elements = tuple(map(common_type, zip(*(t.elements for t in types), strict=True)))
    names = types[0].names if len({t.names for t in types}) == 1 else ()
    return DataType(Kind.TUPLE, elements=elements, names=names)


def _common_moment(types: Sequence[DataType]) -> DataType:
    kinds = {t.kind for t in types}
    clocks = [t for t in types if t.kind in (Kind.DATETIME, Kind.DATETIME64)]
    if not clocks:
        return DATE32
    finest = max(clocks, key=lambda t: (t.scale, t.kind is Kind.DATETIME64))
    too_narrow = Kind.DATE32 in kinds and finest.kind is Kind.DATETIME
    return DataType(Kind.DATETIME64) if too_narrow else finest


def _common_decimal(types: Sequence[DataType]) -> DataType | None:
    if not all(t.is_integer or t.kind is Kind.DECIMAL for t in types):
        return None
    scale = max(t.scale for t in types)
    whole = [
        _INTEGER_DIGITS[t.bits] + (t.kind is Kind.UINT and t.bits == 64)
        for t in types
        if t.is_integer and t.bits >= 32
    ]
    digits = max(scale + max(whole, default=0), *(t.precision for t in types))
    return decimal(storage_digits(decimal(digits, 0)), scale) if digits <= 38 else None


def _common_number(types: Sequence[DataType]) -> DataType | None:
    def widest(*kinds: Kind) -> int:
        return max((t.bits for t in types if t.kind in kinds), default=0)

    signed, unsigned = widest(Kind.INT, Kind.ENUM), widest(Kind.UINT, Kind.BOOL)
    if floating := widest(Kind.FLOAT):
        bits = max(floating, 2 * signed, 2 * unsigned)
        return {32: FLOAT32, 64: FLOAT64}.get(bits)
    if not signed:
        return BOOL if types[0] == BOOL and set(types) == {BOOL, UINT8} else _unsigned(unsigned)
    bits = max(signed, 2 * unsigned)
    return DataType(Kind.INT, bits) if bits <= 64 else None


def _unsigned(bits: int) -> DataType:
    return DataType(Kind.UINT, bits)
