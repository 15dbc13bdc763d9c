"""Arrays. Positions count from 1, and negative ones from the end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr, Lambda, Literal
from shardjoin.semantics.functions.calls import Arguments, common_type_of, nullable
from shardjoin.semantics.functions.constants import exactly
from shardjoin.semantics.functions.families.equality import have_common_type
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    ARRAY,
    DOCUMENT,
    INTEGER,
    MAP,
    any_number_of,
    constant,
    either,
    optional,
    several,
)
from shardjoin.semantics.supertype import common_type
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import (
    FLOAT64,
    NOTHING,
    UINT8,
    UINT32,
    UINT64,
    DataType,
    Kind,
    array_of,
    integer,
    tuple_of,
)

family = Family("Arrays")


def _element(array: Expr) -> DataType:
    if not array.type.elements:  # NULL passes for any parameter
        raise Error(Code.ILLEGAL_TYPE_OF_ARGUMENT, "NULL stands where an array or map must")
    return replace(array.type.elements[0], low_cardinality=False)


def _same_type(args: Arguments) -> DataType:
    return array_of(_element(args[0]))


@family.signature("array", [any_number_of(ANY)], strict=False)
def _array(args: Arguments) -> Expr:
    element = common_type_of(args.exprs) if len(args) else NOTHING
    items = [args.cast(arg, element) for arg in args]
    values = tuple(item.value for item in items if isinstance(item, Literal))
    if len(values) == len(items):
        return Literal(values, array_of(element))
    return args.build(array_of(element), *items)


family.define(
    " ".join(
        f"emptyArray{name}"
        for name in [
            "UInt8",
            "UInt16",
            "UInt32",
            "UInt64",
            "Int8",
            "Int16",
            "Int32",
            "Int64",
            "Float32",
            "Float64",
            "Date",
            "DateTime",
            "String",
        ]
    ),
    [],
    lambda args: Literal((), array_of(parse_type(args.name.removeprefix("emptyArray")))),
)


@family.signature(
    "arrayElement arrayElementOrNull",
    [either(ARRAY, MAP, DOCUMENT), ANY],
    keeps_low_cardinality=False,
)
def _element_at(args: Arguments) -> DataType | Expr:
    if args.types[0].kind is Kind.JSON:
        return args.call("_jsonMember", *args)
    if args.types[0].kind is Kind.MAP and args.name == "arrayElement":
        return args.call("_mapElement", *args)
    if args.types[0].kind is Kind.MAP:
        place = args.call("indexOf", args.call("mapKeys", args[0]), args[1])
        return args.call(args.name, args.call("mapValues", args[0]), place)
    if not args.types[1].is_integer:
        raise args.illegal("a position must be an integer")
    element = _element(args[0])
    return nullable(element) if args.name.endswith("OrNull") else element


@family.signature("range", [INTEGER, optional(INTEGER), optional(INTEGER)], can_fail=True)
def _range(args: Arguments) -> DataType:
    return array_of(common_type(UINT8 if t.kind is Kind.BOOL else t for t in args.types))


family.define(
    "arrayWithConstant", [INTEGER, ANY], lambda a: array_of(a[1].type), strict=False, can_fail=True
)


def _searching(args: Arguments, result: DataType) -> Expr:
    """The array and the value in one type. A constant that fits takes the other's."""
    array, needle = args
    if array.type.kind is Kind.NOTHING:
        raise args.illegal()
    element = _element(array)
    may_be_read = not element.is_number and element.kind is not Kind.NOTHING
    if isinstance(needle, Literal) and (needle.type.is_number or may_be_read):
        needle = exactly(needle, element, args.zone) or needle
    elif isinstance(array, Literal) and element.is_number and needle.type.is_number:
        array = exactly(array, array_of(needle.type.plain), args.zone) or array
    types = [_element(array), needle.type]
    if all(type_.is_integer for type_ in types) and not have_common_type(*types):
        types.append(integer(True, 128))  # for a UInt64 beside a signed integer
    type_ = replace(common_type(types), low_cardinality=False)
    return args.build(result, args.cast(array, array_of(type_)), args.cast(needle, type_))


family.define(
    "has",
    [either(ARRAY, MAP), ANY],
    lambda a: a.call("mapContainsKey", *a) if a.types[0].kind is Kind.MAP else _searching(a, UINT8),
    strict=False,
    keeps_low_cardinality=False,
)
family.define(
    "indexOf countEqual",
    [ARRAY, ANY],
    lambda args: _searching(args, UINT64),
    strict=False,
    keeps_low_cardinality=False,
)
family.define("hasAny hasAll", [ARRAY, ARRAY], lambda a: a.build(UINT8, *a.unify(a.exprs)))


@family.signature("arrayConcat", [several(ARRAY)])
def _concat(args: Arguments) -> Expr:
    arrays = args.unify(args.exprs)
    return args.build(_same_type(replace(args, exprs=tuple(arrays))), *arrays)


def _filtered(args: Arguments, array: Expr, test: str, *operands: Expr) -> Expr:
    item = Column("item", _element(array))
    body = args.call(test, item, *operands)
    return args.call("arrayFilter", Lambda((item,), body, body.type), array)


family.formula(
    "arrayPushBack",
    [ARRAY, ANY],
    lambda a: a.call("arrayConcat", a[0], a.call("array", a[1])),
    strict=False,
)
family.formula(
    "arrayPushFront",
    [ARRAY, ANY],
    lambda a: a.call("arrayConcat", a.call("array", a[1]), a[0]),
    strict=False,
)
family.formula("arrayPopBack", [ARRAY], lambda args: args.call("arraySlice", args[0], 1, -1))
family.formula("arrayPopFront", [ARRAY], lambda args: args.call("arraySlice", args[0], 2))
family.formula(
    "arrayRemove", [ARRAY, ANY], lambda a: _filtered(a, a[0], "isDistinctFrom", a[1]), strict=False
)
family.define(
    "arrayUnion",
    [several(ARRAY)],
    lambda a: a.call("arrayCompact", a.call("arraySort", a.call("arrayConcat", *a))),
)
family.define(
    "arraySlice",
    [ARRAY, INTEGER, optional(INTEGER)],
    lambda args: args[0] if args.types[0].kind is Kind.NOTHING else _same_type(args),
    strict=False,
)
family.define("arrayReverse arrayCompact", [ARRAY], _same_type)
family.define("arrayDistinct", [ARRAY], lambda args: array_of(args.types[0].elements[0].plain))
family.define("arrayUniq", [ARRAY], UINT32)
family.define("arrayEnumerate arrayEnumerateUniq", [ARRAY], array_of(UINT32))


@family.signature("arrayResize", [ARRAY, INTEGER, optional(ANY)], strict=False, can_fail=True)
def _resize(args: Arguments) -> Expr:
    element = _element(args[0])
    filler = args[2] if len(args) > 2 else Literal(element.default, element)
    type_ = common_type([element, filler.type])
    array = args.cast(args[0], array_of(type_))
    return args.build(array.type, array, args[1], args.cast(filler, type_))


@family.signature("arrayIntersect", [several(ARRAY)])
def _intersect(args: Arguments) -> Expr:
    elements = [_element(arg) for arg in args]
    narrowest = min(elements, key=lambda type_: (type_.bits, type_.nullable))
    if not all(type_.kind is narrowest.kind for type_ in elements):
        narrowest = common_type(elements)
    if not all(type_.nullable for type_ in elements):
        narrowest = narrowest.plain
    arrays = args.unify(args.exprs)
    return args.cast(args.build(arrays[0].type, *arrays), array_of(narrowest))


@family.signature("arrayFlatten", [ARRAY], aliases=("flatten",), any_case=True)
def _flatten(args: Arguments) -> DataType:
    type_ = args.types[0]
    while type_.elements[0].kind is Kind.ARRAY:
        type_ = type_.elements[0]
    return type_


family.define(
    "arrayZip", [several(ARRAY)], lambda a: array_of(tuple_of(*map(_element, a))), can_fail=True
)


@family.signature("arrayDifference", [ARRAY])
def _difference(args: Arguments) -> DataType:
    element = _element(args[0])
    if element.nullable or not element.is_number:
        raise args.illegal()
    if element.is_integer:
        return array_of(DataType(Kind.INT, min(2 * element.bits, 64)))
    return array_of(FLOAT64 if element.kind is Kind.FLOAT else element)


def _transform(args: Arguments) -> Expr:
    subject, keys, values = args.exprs[:3]
    if len(_items(keys)) != len(_items(values)):
        raise Error(Code.BAD_ARGUMENTS, "The two arrays of transform must be of one size")
    place = args.call("indexOf", keys, subject)
    default = args[3] if len(args) > 3 else subject
    return args.call("if", place, args.call("arrayElement", values, place), default)


def _items(array: Expr) -> Sequence[object]:
    """Of a constant array, folded or not."""
    if isinstance(array, Literal) and isinstance(array.value, tuple):
        return array.value
    return array.args if isinstance(array, Call) and array.name == "array" else ()


family.formula(
    "transform",
    [ANY, constant(ARRAY), constant(ARRAY), optional(ANY)],
    _transform,
    strict=False,
    keeps_low_cardinality=False,
)
