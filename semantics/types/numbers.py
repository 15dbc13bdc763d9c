"""Integers, floats, Bool and Decimal."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types.base import (
    DataType,
    Descriptor,
    Kind,
    Physical,
    Value,
    ValueLayout,
    describes,
)
from shardjoin.semantics.types.names import TypeText, family, named

INTEGER_TEXT = re.compile(r"[+-]?[0-9]{1,400}")
NUMBER_TEXT = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:[eE]([+-]?[0-9]{1,4}))?")
DECIMAL_DIGITS = {32: 9, 64: 18, 128: 38, 256: 76}  # by the bits that store them
_INTEGER_DIGITS = {32: 10, 64: 19}
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "enable", "enabled", "1"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "off", "disable", "disabled", "0"), 0),
}


def integer(signed: bool, bits: int) -> DataType:
    if bits > 64:
        return DataType(Kind.WIDE_INT if signed else Kind.WIDE_UINT, bits)
    return DataType(Kind.INT if signed else Kind.UINT, bits)


def decimal(precision: int, scale: int) -> DataType:
    if not 1 <= precision <= 76:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"Precision {precision} is not within 1 to 76")
    if not 0 <= scale <= precision:
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, f"Scale {scale} is not within 0 to {precision}")
    return DataType(Kind.DECIMAL, precision=precision, scale=scale)


def storage_digits(type_: DataType) -> int:
    """The precision of the Decimal32, 64, 128 or 256 that stores a Decimal."""
    return DECIMAL_DIGITS[8 * type_.descriptor.width(type_)]


def common_number(types: Sequence[DataType]) -> DataType | None:
    """An Enum counts as its signed number."""
    if not all(t.kind is Kind.ENUM or (t.is_number and t.kind is not Kind.DECIMAL) for t in types):
        return None

    def widest(*kinds: Kind) -> int:
        return max((t.bits for t in types if t.kind in kinds), default=0)

    signed = widest(Kind.INT, Kind.WIDE_INT, Kind.ENUM)
    unsigned = widest(Kind.UINT, Kind.WIDE_UINT, Kind.BOOL)
    if floating := widest(Kind.FLOAT):
        return {32: FLOAT32, 64: FLOAT64}.get(max(floating, 2 * signed, 2 * unsigned))
    if not signed:
        is_bool = types[0] == BOOL and set(types) == {BOOL, UINT8}
        return BOOL if is_bool else integer(False, unsigned)
    bits = max(signed, 2 * unsigned)
    limit = 256 if max(signed, unsigned) > 64 else 64  # only a wide integer gives a wide one
    return integer(True, bits) if bits <= limit else None


class _Number(Descriptor):
    is_countable = True

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return common_number(types)


@describes(Kind.INT, Kind.UINT)
class _Integer(_Number):
    def name(self, type_: DataType) -> str:
        return f"{type_.kind.value.removeprefix('Wide')}{type_.bits}"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(
            Physical.SIGNED if type_.kind is Kind.INT else Physical.UNSIGNED, type_.bits
        )

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return int(text) if INTEGER_TEXT.fullmatch(text) else None

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        return str(value)


@describes(Kind.WIDE_INT, Kind.WIDE_UINT)
class _WideInteger(_Integer):
    has_python_value = True

    def layout(self, type_: DataType) -> ValueLayout:
        is_signed = type_.kind is Kind.WIDE_INT
        return ValueLayout(
            Physical.WIDE_SIGNED if is_signed else Physical.WIDE_UNSIGNED, type_.bits
        )


@describes(Kind.BOOL)
class _Bool(_Number):
    parse_error = Code.CANNOT_PARSE_BOOL

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.UNSIGNED, 8)

    def value_range(self, type_: DataType) -> tuple[int, int]:
        return 0, 1

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        return _TRUTHS.get(text.lower())

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        return "true" if value else "false"


@describes(Kind.FLOAT)
class _Float(_Number):
    parse_error = Code.CANNOT_PARSE_NUMBER

    def name(self, type_: DataType) -> str:
        return f"Float{type_.bits}"

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.FLOAT, type_.bits)

    def default(self, type_: DataType) -> Value:
        return 0.0

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        is_named = text.lower().lstrip("+-") in ("inf", "infinity", "nan") and text[1] not in "+-"
        return float(text) if is_named or NUMBER_TEXT.fullmatch(text) else None

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, float)
        if not math.isfinite(value):
            return repr(value)
        if type_.bits == 64:
            return float_text(repr(value))
        bits, spellings = struct.pack("f", value), (f"{value:.{n}e}" for n in range(9))
        return float_text(next(s for s in spellings if struct.pack("f", float(s)) == bits))


def float_text(shortest: str) -> str:
    """The shortest digits of a float, with an exponent only where ClickHouse writes one."""
    number = Decimal(shortest).normalize()
    return f"{number:f}" if -7 < number.adjusted() < 21 else f"{number:e}".replace("+", "")


@describes(Kind.DECIMAL)
class _Decimal(_Number):
    can_be_low_cardinality = False

    def name(self, type_: DataType) -> str:
        return f"Decimal({type_.precision}, {type_.scale})"

    def layout(self, type_: DataType) -> ValueLayout:
        if type_.precision <= 18:
            return ValueLayout(Physical.SIGNED, 64)
        if type_.precision <= 38:
            return ValueLayout(Physical.DECIMAL128, 128)
        return ValueLayout(Physical.WIDE_SIGNED, 256)

    def width(self, type_: DataType) -> int:
        return 4 if type_.precision <= 9 else super().width(type_)

    def value_range(self, type_: DataType) -> tuple[int, int]:
        return 1 - 10**type_.precision, 10**type_.precision - 1

    def common(self, types: Sequence[DataType]) -> DataType | None:
        if not all(t.is_integer or t.kind is Kind.DECIMAL for t in types):
            return None
        scale = max(t.scale for t in types)
        whole = (_INTEGER_DIGITS.get(t.bits, 0) + (t == UINT64) for t in types)
        digits = max(scale + max(whole), *(t.precision for t in types))
        return decimal(storage_digits(decimal(digits, 0)), scale) if digits <= 76 else None

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        found = NUMBER_TEXT.fullmatch(text)
        if not found:
            return None
        sign, whole, fraction, exponent = found.groups()
        digits = (whole + fraction).lstrip("0")
        kept = len(digits) - len(fraction) + int(exponent or 0) + type_.scale
        if digits and kept > storage_digits(type_):
            message = f"Decimal value {text[:100]} is too big for {type_}"
            raise Error(Code.ARGUMENT_OUT_OF_BOUND, message)
        return int(sign + digits[:kept].ljust(kept, "0")) if digits and kept > 0 else 0

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        text = f"{Decimal(f'{value!r}e-{type_.scale}'):f}"
        return text.rstrip("0").rstrip(".") if type_.scale else text


def _read_decimal(digits: int | None, text: TypeText) -> DataType:
    numbers = text.arguments(text.integer, range(1, 2) if digits else range(3))
    precision, scale, *_ = [digits, *numbers] if digits else [*(numbers or [10]), 0]
    return decimal(precision, scale)


INT8 = named(integer(True, 8), "TINYINT, TINYINT SIGNED, INT1, INT1 SIGNED, BYTE")
INT16 = named(integer(True, 16), "SMALLINT, SMALLINT SIGNED")
INT32 = named(
    integer(True, 32), "INT, INT SIGNED, INTEGER, INTEGER SIGNED, MEDIUMINT, MEDIUMINT SIGNED"
)
INT64 = named(integer(True, 64), "BIGINT, BIGINT SIGNED, SIGNED")
UINT8 = named(integer(False, 8), "TINYINT UNSIGNED, INT1 UNSIGNED")
UINT16 = named(integer(False, 16), "SMALLINT UNSIGNED, YEAR")
UINT32 = named(integer(False, 32), "INT UNSIGNED, INTEGER UNSIGNED, MEDIUMINT UNSIGNED")
UINT64 = named(integer(False, 64), "BIGINT UNSIGNED, UNSIGNED, BIT, SET")
INT128, INT256 = (named(integer(True, bits)) for bits in (128, 256))
UINT128, UINT256 = (named(integer(False, bits)) for bits in (128, 256))
FLOAT32 = named(DataType(Kind.FLOAT, 32), "FLOAT, REAL, SINGLE")
FLOAT64 = named(DataType(Kind.FLOAT, 64), "DOUBLE, DOUBLE PRECISION")
BOOL = named(DataType(Kind.BOOL, 8), "BOOL, BOOLEAN")
family("Decimal", partial(_read_decimal, None), "DECIMAL, DEC, NUMERIC, FIXED")
for _bits, _digits in DECIMAL_DIGITS.items():
    family(f"Decimal{_bits}", partial(_read_decimal, _digits), f"DECIMAL{_bits}")
