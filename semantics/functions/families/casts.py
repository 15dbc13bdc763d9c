"""Conversions. Nearly all are spellings of CAST, whose one argument is the value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from shardjoin.semantics import types
from shardjoin.semantics.convertible import (
    check_convertible,
    conversion_can_fail,
)
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import exactly, literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    INTEGER,
    NATIVE,
    TEXT,
    ZONE,
    Parameter,
    constant,
    either,
    optional,
)
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import (
    INTERVAL_UNITS,
    STRING,
    DataType,
    Kind,
    datetime_type,
    decimal,
    fixed_string,
)
from shardjoin.semantics.types.names import PLAIN_TYPES
from shardjoin.semantics.types.numbers import DECIMAL_DIGITS
from shardjoin.semantics.zones import load_zone

family = Family("Conversion")

_TYPE = constant(TEXT, "type")
_SCALE = constant(INTEGER, "scale")
_DEFINED_APART = (Kind.BOOL, Kind.STRING, Kind.DATE, Kind.DATE32, Kind.INTERVAL, Kind.NOTHING)
_YEAR_2300 = 10_413_792_000  # in seconds
# Unlike a cast, toDateTimeOrNull reads only these forms.
_TIME = r"^(\d{4}\D\d\d\D\d\d(\D\d\d\D\d\d\D\d\d)?|\d{9,10})"
_PLAIN_TIME = {"DateTime": _TIME + "$", "DateTime64": _TIME + r"(\.\d*)?$"}


@family.signature("_cast", [ANY, ANY], strict=False)
def _cast(args: Arguments) -> Expr:
    """`cast` itself, which no one wrote: the second argument has the wanted type."""
    value, target = args[0], args[1].type
    if (value.type.kind, target.kind) == (Kind.DATE, Kind.DATETIME):
        return Call("_nearestMoment", (value,), target, args.zone)
    return _written_cast(value, target, args.zone)


def _written_cast(value: Expr, target: DataType, zone: str) -> Expr:
    if value.type == target:
        return value
    check_convertible(value.type, target)
    if isinstance(value, Literal) and (folded := _cast_constant(value, target, zone)):
        return folded
    return Call("CAST", (value,), target, zone)


# A date or time as another. Where a written cast would wrap, this stops at the type's ends.
family.define("_nearestMoment", [ANY], lambda args: args[0], strict=False)


def _cast_constant(value: Literal, target: DataType, zone: str) -> Literal | None:
    """Only where a cast is known to give the equal value; it leaves the rest to the kernel."""
    source = value.type.plain
    widens = source.is_integer and target.is_number
    reads = source == STRING and target.kind not in (Kind.FIXED_STRING, Kind.AGGREGATE_FUNCTION)
    if Kind.DYNAMIC in (source.kind, target.kind):
        return None
    if not (widens or reads or value.value in (None, ()) or source == target.plain):
        return None
    try:
        return exactly(value, target, zone)
    except Error:
        return None


family.define(
    "CAST",
    [ANY, _TYPE],
    lambda args: _written_cast(args[0], _in_same_zone(args, parse_type(args.text(1))), args.zone),
    aliases=("_CAST",),
    any_case=True,
    strict=False,
    can_fail=lambda call: conversion_can_fail(call.args[0].type, call.type),
)


def _in_same_zone(args: Arguments, target: DataType) -> DataType:
    """A time keeps its zone unless it is given another."""
    if target.kind in (Kind.DATETIME, Kind.DATETIME64) and not target.timezone:
        return replace(target, timezone=args.types[0].timezone)
    return target


def convert_for_insert(expr: Expr, type_: DataType, column: str, zone: str = "UTC") -> Expr:
    """The value as a column stores it: NULL becomes the default, and what does not fit raises."""
    if expr.type == type_:
        return expr
    try:
        check_convertible(expr.type, type_)
    except Error as error:
        raise error.reworded(f"{error.message} for column {column}") from None
    return Call("_convertForInsert", (expr, literal(column)), type_, zone)


family.define(
    "_convertForInsert",
    [ANY, constant(TEXT, "column")],
    lambda args: args[0],
    strict=False,
    can_fail=True,
)


def _accurate(args: Arguments, target: DataType, name: str) -> Expr:
    check_convertible(args.types[0], target)
    if name == "accurateCastOrNull" and target.elements:
        raise args.illegal(f"{target} cannot be inside Nullable")
    result = target.or_null() if name == "accurateCastOrNull" else target
    return Call(name, (args[0],), result, args.zone)


family.define(
    "accurateCast",
    [ANY, _TYPE],
    lambda args: _accurate(args, parse_type(args.text(1)), "accurateCast"),
    strict=False,
    can_fail=True,
)
family.define(
    "accurateCastOrNull",
    [ANY, _TYPE],
    lambda args: _accurate(args, parse_type(args.text(1)), "accurateCastOrNull"),
    strict=False,
)


def _or_default(args: Arguments, target: DataType, given: Sequence[Expr]) -> Expr:
    default = args.cast(given[0], target) if given else Literal(target.default, target)
    return args.call("ifNull", _accurate(args, target, "accurateCastOrNull"), default)


family.define(
    "accurateCastOrDefault",
    [ANY, _TYPE, optional(ANY)],
    lambda args: _or_default(args, parse_type(args.text(1)), args.exprs[2:]),
    strict=False,
)


def _define_conversions(
    name: str, parameters: Sequence[Parameter], target: Callable[[Arguments], DataType]
) -> None:
    """toX, toXOrNull, toXOrZero and toXOrDefault."""
    # toDateOrDefault takes no zone, and toDateTimeOrDefault no scale.
    defaulted = parameters[1:] if name in ("Date", "Date32", "DateTime") else parameters

    def plain(args: Arguments) -> Expr:
        zone = args.text(1) if name in ("Date", "Date32") else ""
        load_zone(zone or args.zone)
        value = _zoned(args)
        return _written_cast(value, args.build(target(args), value).type, zone or args.zone)

    def or_null(args: Arguments) -> Expr:
        value = _accurate(args, target(args), "accurateCastOrNull")
        if name not in _PLAIN_TIME:
            return value
        is_plain = args.call("match", args[0], _PLAIN_TIME[name])
        return args.call("if", is_plain, value, _from_digits(args, target(args)))

    def or_zero(args: Arguments) -> Expr:
        return args.call("ifNull", or_null(args), _zero(target(args)))

    def or_default(args: Arguments) -> Expr:
        count = 1 + len(defaulted)
        type_ = target(replace(args, exprs=args.exprs[:count]))
        return _or_default(args, type_, args.exprs[count:] or [_zero(type_)])

    family.define(f"to{name}", [ANY, *parameters], plain)
    family.formula(f"to{name}OrNull", [TEXT, *parameters], or_null)
    family.formula(f"to{name}OrZero", [TEXT, *parameters], or_zero)
    family.define(f"to{name}OrDefault", [ANY, *defaulted, optional(ANY)], or_default, strict=False)


def _from_digits(args: Arguments, type_: DataType) -> Expr:
    """A Unix time of five digits or more. Past the year 2299 it counts a DateTime64's ticks."""
    has_ticks = type_.kind is Kind.DATETIME64
    number = args.call("toDecimal128OrNull", args[0], type_.scale)
    if has_ticks:
        scaled = args.call("divide", number, 10**type_.scale)
        number = args.call("if", args.call("less", number, _YEAR_2300), number, scaled)
    else:
        number = args.call("toUInt64", args.call("least", number, (1 << 32) - 1))
    pattern = r"^\d{5,19}(\.\d*)?$" if has_ticks else r"^\d{5,19}$"
    moment = args.cast(number, type_.or_null())
    of_empty = Literal(0, type_) if has_ticks else None
    is_number, is_empty = args.call("match", args[0], pattern), args.call("empty", args[0])
    return args.call("multiIf", is_number, moment, is_empty, of_empty, None)


def _zero(type_: DataType) -> Literal:
    return Literal(type_.column_default, type_)


def _zoned(args: Arguments) -> Expr:
    """The value, in the zone that the last argument names, if it is a time."""
    source = args.types[0]
    if len(args) == 1 or not args.types[-1].is_string:
        return args[0]
    if source.kind in (Kind.DATETIME, Kind.DATETIME64):
        return args.call("toTimeZone", args[0], args[-1])
    return args[0]


def _fixed(type_: DataType) -> Callable[[Arguments], DataType]:
    return lambda args: type_


def _decimal(digits: int) -> Callable[[Arguments], DataType]:
    return lambda args: decimal(digits, args.integer(1))


def _datetime(args: Arguments) -> DataType:
    scaled = len(args) > 1 and args.types[1].is_integer
    scale = args.integer(1) if scaled else 3 if "64" in args.name else None
    zone = args.text(1 + scaled) or args.types[0].timezone
    return datetime_type(scale if scale or "64" in args.name else None, zone)


for _type in PLAIN_TYPES:
    if _type.kind not in _DEFINED_APART:
        _define_conversions(str(_type), [], _fixed(_type))
for _bits, _digits in DECIMAL_DIGITS.items():
    _define_conversions(f"Decimal{_bits}", [_SCALE], _decimal(_digits))
_ZONE_OR_SCALE = optional(constant(either(TEXT, INTEGER), "scale or zone"))
_define_conversions("Date", [ZONE], _fixed(types.DATE))
_define_conversions("Date32", [ZONE], _fixed(types.DATE32))
_define_conversions("DateTime", [_ZONE_OR_SCALE, ZONE], _datetime)
_define_conversions("DateTime64", [optional(_SCALE), ZONE], _datetime)

family.define("date", [ANY], lambda a: a.call("toDate", *a), any_case=True)
family.define("toDateTime32", [ANY, ZONE], lambda a: a.call("toDateTime", *a))
family.define("toBool", [ANY], lambda a: a.convert(a[0], types.BOOL))
family.define("toString", [ANY, ZONE], lambda a: a.convert(_zoned(a), STRING))
family.define(
    "toFixedString",
    [TEXT, constant(INTEGER, "length")],
    lambda a: a.convert(a[0], fixed_string(a.integer(1))),
)


@family.signature(" ".join(f"toInterval{unit}" for unit in INTERVAL_UNITS), [either(NATIVE, TEXT)])
def _to_interval(args: Arguments) -> Expr:
    type_ = DataType(Kind.INTERVAL, label=args.name.removeprefix("toInterval"))
    count = args[0]
    if isinstance(count, Literal) and (folded := exactly(count, type_, args.zone)):
        return folded
    return args.convert(count, type_)


@family.signature("toLowCardinality", [ANY], strict=False)
def _to_low_cardinality(args: Arguments) -> Expr:
    if not args.types[0].descriptor.can_be_low_cardinality:
        raise args.illegal()
    return args.cast(args[0], replace(args[0].type, low_cardinality=True))
