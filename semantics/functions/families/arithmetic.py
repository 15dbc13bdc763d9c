"""Arithmetic: integers widen up to 64 bits and then wrap, and Decimals keep their scales."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    INTEGER,
    INTERVAL,
    MOMENT,
    NUMBER,
    REAL,
    WHOLE,
    Parameter,
    either,
    several,
)
from shardjoin.semantics.types import (
    FLOAT64,
    INT8,
    INT32,
    INT64,
    UINT16,
    UINT32,
    UINT64,
    DataType,
    Kind,
    decimal,
    integer,
    storage_digits,
)

family = Family("Arithmetic")

_UNSIGNED = (Kind.UINT, Kind.WIDE_UINT, Kind.BOOL, Kind.IPV4)
_OPERAND = Parameter("number", either(NUMBER, WHOLE).accepts)
_COUNTS = {Kind.DATE: UINT16, Kind.DATE32: INT32, Kind.DATETIME: UINT32}


def is_signed(*types: DataType) -> bool:
    return any(type_.kind not in _UNSIGNED for type_ in types)


def _wider(*types: DataType) -> int:
    """Twice the bits of the widest, while that is at most 64."""
    bits = max(type_.bits for type_ in types)
    return 2 * bits if bits < 64 else bits


def gives_decimal(call: Call) -> bool:
    return call.type.kind is Kind.DECIMAL


def _may_divide_by_zero(call: Call) -> bool:
    divisor = call.args[1]
    safe = isinstance(divisor, Literal) and divisor.value not in (0, -1)
    return not (safe and all(arg.type.is_integer for arg in call.args))


def _with_decimal(args: Arguments, scale: int) -> DataType | Expr:
    if any(type_.kind is Kind.FLOAT for type_ in args.types):
        return args.call(args.name, *(args.convert(arg, FLOAT64) for arg in args))
    decimals = [type_ for type_ in args.types if type_.kind is Kind.DECIMAL]
    if len(decimals) == 1:
        return decimals[0]
    return decimal(max(map(storage_digits, decimals)), scale)


@family.signature("plus minus", [ANY, ANY], can_fail=gives_decimal)
def _add(args: Arguments) -> DataType | Expr:
    left, right = args.types
    if _OPERAND.accepts(left) and _OPERAND.accepts(right):
        return _widened(args, max(left.scale, right.scale))
    is_step = left.is_number or left.kind is Kind.INTERVAL
    if args.name == "plus" and is_step and (right.is_temporal or right.is_string):
        return args.call("plus", args[1], args[0])
    if right.kind is Kind.INTERVAL and (left.is_temporal or left.is_string):
        verb = "add" if args.name == "plus" else "subtract"
        return args.call(f"{verb}{right.label}s", args[0], args.convert(args[1], INT64))
    if left.is_temporal and right.is_number and right.kind is not Kind.DECIMAL:
        return left
    if left.kind is right.kind is Kind.INTERVAL:
        second = args[1] if args.name == "plus" else args.call("negate", args[1])
        return left if left == right else args.call("tuple", args[0], second)
    if left.is_temporal and right.kind is Kind.TUPLE:  # of intervals
        steps = (args.call("tupleElement", args[1], i + 1) for i in range(len(right.elements)))
        return reduce(partial(args.call, args.name), steps, args[0])
    if left.elements and right.elements:
        raise not_implemented(f"Function {args.name} of arrays or tuples")
    if args.name == "minus" and left.is_temporal and right.is_temporal:
        return _elapsed(args)
    raise args.illegal()


def _elapsed(args: Arguments) -> DataType:
    left, right = (type_.kind in (Kind.DATE, Kind.DATE32) for type_ in args.types)
    if left != right:
        raise args.illegal()
    if any(type_.kind is Kind.DATETIME64 for type_ in args.types):
        return decimal(18, max(type_.scale for type_ in args.types))
    return INT32


@family.signature("multiply", [NUMBER, NUMBER], can_fail=gives_decimal)
def _multiply(args: Arguments) -> DataType | Expr:
    return _widened(args, sum(type_.scale for type_ in args.types))


def _widened(args: Arguments, scale: int) -> DataType | Expr:
    kinds = {type_.kind for type_ in args.types}
    if Kind.DECIMAL in kinds:
        return _with_decimal(args, scale)
    if Kind.FLOAT in kinds and any(type_.is_wide_integer for type_ in args.types):
        raise args.illegal()
    if Kind.FLOAT in kinds:
        return FLOAT64
    signed = args.name == "minus" or is_signed(*args.types)
    return integer(signed, _wider(*args.types))


@family.signature("divide", [NUMBER, NUMBER], can_fail=gives_decimal)
def _divide(args: Arguments) -> DataType | Expr:
    left, right = args.types
    if Kind.DECIMAL not in (left.kind, right.kind):
        return FLOAT64
    if left.kind is Kind.DECIMAL and right.scale > left.scale:
        message = f"The scale of {left} / {right} would be less than the divisor's"
        raise Error(Code.ARGUMENT_OUT_OF_BOUND, message)
    return _with_decimal(args, max(left.scale, right.scale))


def _counted(args: Arguments) -> Expr | None:
    """The same call with a date as its number of days, and a time as its seconds."""
    if not any(type_.is_temporal for type_ in args.types):
        return None
    if any(type_.kind is Kind.DATETIME64 for type_ in args.types):
        raise args.illegal()
    counts = (args.convert(a, _COUNTS.get(a.type.kind, a.type.plain)) for a in args)
    return args.call(args.name, *counts)


def _quotient(args: Arguments) -> DataType | Expr:
    if args.types[0].kind is Kind.DECIMAL:
        # ClickHouse has Int128 for a Decimal128, but stored sharding keys were hashed as Int64.
        return integer(True, {9: 32, 76: 256}.get(storage_digits(args.types[0]), 64))
    return integer(is_signed(*args.types), args.types[0].bits)


def _remainder(args: Arguments) -> DataType | Expr:
    if counted := _counted(args):
        return counted
    left, right = args.types
    if Kind.DECIMAL in (left.kind, right.kind):
        return _with_decimal(args, max(left.scale, right.scale))
    if Kind.FLOAT in (left.kind, right.kind):
        return FLOAT64
    signed = is_signed(left) and args.name != "positiveModulo"
    return integer(signed, _wider(right) if signed else right.bits)


_DIVISION = [either(_OPERAND, MOMENT), _OPERAND]
family.define("intDiv", [_OPERAND, _OPERAND], _quotient, can_fail=_may_divide_by_zero)
family.define(
    "intDivOrZero",
    [_OPERAND, _OPERAND],
    _quotient,
    can_fail=lambda call: any(arg.type.kind is Kind.DECIMAL for arg in call.args),
)
family.define(
    "modulo", _DIVISION, _remainder, aliases=("mod",), any_case=True, can_fail=_may_divide_by_zero
)
family.define("moduloOrZero", _DIVISION, _remainder)
family.define(
    "positiveModulo",
    [WHOLE, WHOLE],
    _remainder,
    aliases=("pmod", "positive_modulo"),
    any_case=True,
    can_fail=_may_divide_by_zero,
)
family.formula(
    "divideOrNull intDivOrNull moduloOrNull",
    [NUMBER, NUMBER],
    lambda a: a.call(a.name.removesuffix("OrNull"), a[0], a.call("nullIf", a[1], 0)),
)


@family.signature("negate", [either(NUMBER, INTERVAL)])
def _negate(args: Arguments) -> DataType:
    (type_,) = args.types
    return type_ if is_signed(type_) else integer(True, _wider(type_))


@family.signature("abs", [NUMBER], any_case=True)
def _abs(args: Arguments) -> DataType:
    (type_,) = args.types
    return integer(False, type_.bits) if type_.is_integer or type_.is_wide_integer else type_


family.define("sign", [NUMBER], INT8, any_case=True)


@family.signature("gcd lcm", [INTEGER, INTEGER], can_fail=True)
def _common_factor(args: Arguments) -> DataType:
    return integer(is_signed(*args.types), _wider(*args.types))


@family.signature("least greatest", [several(ANY)], any_case=True, strict=False)
def _extreme(args: Arguments) -> Expr:
    """NULL arguments are passed over."""
    known = [arg for arg in args if arg.type.kind is not Kind.NOTHING] or [args[0]]
    kinds = {arg.type.kind for arg in known}
    if {Kind.DECIMAL, Kind.FLOAT} <= kinds:
        known = [args.convert(arg, FLOAT64) for arg in known]
    elif Kind.DECIMAL in kinds and len(args) == 2 and not any(a.type.nullable for a in args):
        known = [args.cast(arg, args.call("plus", *args).type) for arg in known]
    elif _mixes_signs(args):
        extreme = args.call(args.name, *(args.cast(arg, integer(True, 128)) for arg in args))
        if INT64 not in args.types:
            return extreme
        return args.cast(extreme, INT64 if args.name == "least" else UINT64)
    unified = args.unify(known)
    type_ = unified[0].type
    return args.build(type_.or_null() if len(known) < len(args) else type_, *unified)


def _mixes_signs(args: Arguments) -> bool:
    """Whether they are a UInt64 and a signed integer, which no type of 64 bits holds."""
    if len(args) != 2 or any(arg.type.nullable for arg in args):
        return False
    return UINT64 in args.types and any(type_.kind is Kind.INT for type_ in args.types)


def _first_if(relation: str) -> Callable[[Arguments], Expr]:
    """Unlike `least` and `greatest`, the second wherever either is NaN."""
    return lambda args: args.call("if", args.call(relation, *args), *args)


family.formula("min2", [REAL, REAL], _first_if("less"), any_case=True)
family.formula("max2", [REAL, REAL], _first_if("greater"), any_case=True)
family.define(
    "clamp", [ANY, ANY, ANY], lambda a: a.call("least", a.call("greatest", a[0], a[1]), a[2])
)
