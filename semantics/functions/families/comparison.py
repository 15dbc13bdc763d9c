"""Comparisons and IN. Their arguments stay as written, but for constants.

A constant takes the type of what it is compared with wherever that is exact, so that the planner
can hold it against stored values.
"""

from __future__ import annotations

from dataclasses import replace

from shardjoin.semantics.convertible import converter
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import LONG_SET, Call, Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import exactly, literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import ANY, any_number_of
from shardjoin.semantics.functions.text_values import nearest_in_range, parse_value
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.types import NULL, STRING, UINT8, DataType, Kind, array_of

family = Family("Comparison")

_DAYS = (Kind.DATE, Kind.DATE32)
_ORDERS = ("less", "lessOrEquals", "greater", "greaterOrEquals")


@family.signature("equals notEquals less lessOrEquals greater greaterOrEquals", [ANY, ANY])
def _compare(args: Arguments) -> Expr:
    left, right = _operands(args)
    if left.type.kind is right.type.kind is Kind.TUPLE:
        return _compare_tuples(args, left, right)
    return args.build(UINT8, left, right)


@family.signature("isNotDistinctFrom", [ANY, ANY], strict=False)
def _not_distinct(args: Arguments) -> Expr:
    if NULL in (args[0].type, args[1].type):
        return args.call("isNull", args[args[0].type == NULL])
    left, right = _operands(args)
    if left.type.kind is right.type.kind is Kind.TUPLE:
        return _all(args, "and", [args.call(args.name, *p) for p in _pairs(args, left, right)])
    return args.build(UINT8, left, right)


family.define(
    "isDistinctFrom",
    [ANY, ANY],
    lambda args: args.call("not", args.call("isNotDistinctFrom", *args)),
    strict=False,
)


def _operands(args: Arguments) -> tuple[Expr, Expr]:
    left, right = args
    if isinstance(left, Literal) and (left.type.is_string or not isinstance(right, Literal)):
        left = _constant_for(args, left, right.type.plain)
    elif isinstance(right, Literal):
        right = _constant_for(args, right, left.type.plain)
    _check_comparable(args, left.type.plain, right.type.plain)
    return left, right


def _constant_for(args: Arguments, constant: Literal, type_: DataType) -> Literal:
    source = constant.type.plain
    if constant.value is None or (source.kind is type_.kind is Kind.TUPLE):
        return constant
    if source.is_string and not type_.is_string and not converter(source, type_):
        constant = _read_as(args, constant, type_)
    else:
        _check_comparable(args, source, type_)
    wanted = type_.or_null() if constant.type.nullable else type_
    return exactly(constant, wanted, args.zone) or constant


def _read_as(args: Arguments, text: Literal, type_: DataType) -> Literal:
    """Constant text as a value like those of `type_`. An integer may be out of their range."""
    assert isinstance(text.value, bytes)
    mismatch = Error(Code.TYPE_MISMATCH, f"Cannot convert string {text} to type {type_}")
    if type_.kind is Kind.ENUM and args.name not in _ORDERS:
        return text
    try:
        value = parse_value(text.value, type_, args.zone)
    except Error as error:
        raise (mismatch if error.code == Code.CANNOT_PARSE_TEXT else error) from None
    if type_.kind in _DAYS and len(text.value) > len("1970-01-01"):
        raise mismatch
    if type_.is_temporal and isinstance(value, int):
        return Literal(nearest_in_range(value, type_), type_)
    if type_.is_wide_integer and isinstance(value, int) and nearest_in_range(value, type_) != value:
        raise mismatch
    return literal(value) if type_.kind in (Kind.INT, Kind.UINT) else Literal(value, type_)


def _check_comparable(args: Arguments, left: DataType, right: DataType) -> None:
    def counts(type_: DataType) -> bool:
        return type_.is_number or type_.kind in (
            Kind.ENUM,
            Kind.DATETIME,
            Kind.DATETIME64,
            Kind.IPV4,
        )

    if (counts(left) and counts(right)) or left.kind is right.kind is Kind.TUPLE:
        return
    if (left.kind in _DAYS and right.is_number) or (right.kind in _DAYS and left.is_number):
        raise args.illegal()
    common_type([left, right])


def _pairs(args: Arguments, left: Expr, right: Expr) -> list[tuple[Expr, Expr]]:
    size = len(left.type.elements)
    if size != len(right.type.elements) or not size:
        raise args.illegal("tuples must be of one size")
    return [
        (args.call("tupleElement", left, i), args.call("tupleElement", right, i))
        for i in range(1, size + 1)
    ]


def _all(args: Arguments, name: str, conditions: list[Expr]) -> Expr:
    return args.call(name, *conditions) if len(conditions) > 1 else conditions[0]


def _compare_tuples(args: Arguments, left: Expr, right: Expr) -> Expr:
    pairs = _pairs(args, left, right)
    if args.name not in _ORDERS:
        parts = [args.call(args.name, *pair) for pair in pairs]
        return _all(args, "and" if args.name == "equals" else "or", parts)
    result = args.call(args.name, *pairs[-1])
    for pair in reversed(pairs[:-1]):
        tied = args.call("and", args.call("equals", *pair), result)
        result = args.call("or", args.call(args.name.removesuffix("OrEquals"), *pair), tied)
    return result


@family.signature("in notIn nullIn notNullIn", [ANY, any_number_of(ANY)], strict=False)
def _membership(args: Arguments) -> Expr:
    """Each item that is a Literal has the left side's type, and one that cannot match is gone."""
    needle, matches_null = args[0], args.name in ("nullIn", "notNullIn")
    if needle.type == NULL and not matches_null:
        return Literal(None, NULL)
    if long_set := _long_set(args, matches_null):
        found = args.call("_inSet", needle, long_set)
        return args.call("not", found) if args.name.startswith("not") else found
    if needle.type.kind is Kind.DYNAMIC:
        raise args.illegal("give the path a type, as in path.:String or path::String")
    items = _items(args)
    if len(items) == 1 and items[0].type.kind is Kind.ARRAY and needle.type.kind is not Kind.ARRAY:
        found = args.call("has", items[0], needle)
        return args.call("not", found) if args.name.startswith("not") else found
    type_ = replace(needle.type, low_cardinality=False)
    members = (_member(args, item, type_ if matches_null else type_.plain) for item in items)
    result = UINT8.or_null() if needle.type.nullable and not matches_null else UINT8
    kept = (m for m in members if m and (matches_null or not _has_null_field(m)))
    return args.build(result, needle, *kept)


def _long_set(args: Arguments, matches_null: bool) -> Literal | None:
    """A long array of integers or of strings stays one constant, of the left side's type."""
    whole, type_ = args[-1], args.types[0].plain
    if not (len(args) == 2 and isinstance(whole, Literal) and whole.type.kind is Kind.ARRAY):
        return None
    values, element = whole.value, whole.type.elements[0]
    assert isinstance(values, tuple)
    if len(values) < LONG_SET or element.nullable or (matches_null and args[0].type.nullable):
        return None
    if element.is_integer and type_.kind in (Kind.INT, Kind.UINT):
        low, high = type_.descriptor.value_range(type_)
        kept = tuple(value for value in values if isinstance(value, int) and low <= value <= high)
        return Literal(kept, array_of(type_))
    return whole if element.kind is type_.kind is Kind.STRING else None


@family.signature("_inSet", [ANY, ANY])
def _in_set(args: Arguments) -> Expr:
    return args.build(UINT8, *args)


def _has_null_field(item: Expr) -> bool:
    fields = item.value if isinstance(item, Literal) and item.type.kind is Kind.TUPLE else ()
    return isinstance(fields, tuple) and None in fields


def _items(args: Arguments) -> tuple[Expr, ...]:
    """The items, where one array or tuple may hold them all."""
    if len(args) != 2 or _depth(args.types[1]) <= _depth(args.types[0]):
        return args.exprs[1:]
    whole = args[1]
    if isinstance(whole, Literal) and isinstance(whole.value, tuple):
        types = whole.type.elements * (len(whole.value) if whole.type.kind is Kind.ARRAY else 1)
        return tuple(map(Literal, whole.value, types))
    return whole.args if isinstance(whole, Call) and whole.name in ("array", "tuple") else (whole,)


def _depth(type_: DataType) -> int:
    return 1 + _depth(type_.elements[0]) if type_.elements else 0


def _member(args: Arguments, item: Expr, type_: DataType) -> Expr | None:
    if not isinstance(item, Literal):
        args.call("equals", args[0], item)
        return item
    source = item.type.plain
    if item.value is None or type_.kind is Kind.NOTHING:
        return exactly(item, type_, args.zone) if item.value is None else None
    if source.is_string and not type_.is_string:
        return exactly(_read_as(args, item, type_.plain), type_, args.zone)
    if (source.is_number and type_.is_string) or (source.is_temporal and type_.kind in _DAYS):
        return args.cast(item, STRING if type_.is_string else type_)
    if len(source.elements) != len(type_.elements):
        raise args.illegal(f"an item of type {source} cannot be in a set of {type_}")
    if not (source.is_number and type_.is_temporal):
        _check_comparable(args, source, type_.plain)
    member = exactly(item, type_, args.zone)
    if member and isinstance(item.value, float) and type_.scale:
        # Unlike a comparison, IN truncates a float to a Decimal, which loses 0.29.
        return member if int(item.value * 10**type_.scale) == member.value else None
    return member
