"""Tuples."""

from __future__ import annotations

from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.expr import Call, Expr, Literal
from shardjoin.semantics.functions.calls import Arguments
from shardjoin.semantics.functions.constants import literal
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import (
    ANY,
    INTEGER,
    TEXT,
    TUPLE,
    any_number_of,
    constant,
    either,
    optional,
    several,
)
from shardjoin.semantics.types import DataType, tuple_of

family = Family("Tuples")


@family.signature("tuple", [any_number_of(ANY)], strict=False)
def _tuple(args: Arguments) -> DataType | Expr:
    type_ = tuple_of(*(arg.type for arg in args))
    values = tuple(arg.value for arg in args if isinstance(arg, Literal))
    return Literal(values, type_) if len(values) == len(args) else type_


@family.signature(
    "tupleElement",
    [TUPLE, constant(either(INTEGER, TEXT), "position or name"), optional(ANY)],
    strict=False,
    keeps_low_cardinality=False,
)
def _element(args: Arguments) -> Expr:
    whole, names = args[0], args.types[0].names
    by_name = args.types[1].is_string
    positions = {name: i for i, name in enumerate(names)}
    index = positions.get(args.text(1), -1) if by_name else args.integer(1) - 1
    if not 0 <= index < len(whole.type.elements):
        if len(args) == 3:
            return args[2]
        hint = near(args.text(1), names) if by_name else ""
        raise Error(Code.NOT_FOUND_COLUMN_IN_BLOCK, f"{whole.type} has no element {args[1]}{hint}")
    if isinstance(whole, Literal) and isinstance(whole.value, tuple):
        return Literal(whole.value[index], whole.type.elements[index])
    if isinstance(whole, Call) and whole.name == "tuple":
        return whole.args[index]
    return args.build(whole.type.elements[index], whole, literal(index + 1))


def _concat(args: Arguments) -> Expr:
    places = ((arg, i + 1) for arg in args for i in range(len(arg.type.elements)))
    return args.call("tuple", *(args.call("tupleElement", *place) for place in places))


family.formula("tupleConcat", [several(TUPLE)], _concat)
