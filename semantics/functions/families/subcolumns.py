"""Subcolumns: the parts of a value that have names, such as `tags.keys` and `items.size0`."""

from __future__ import annotations

import re

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Column, Expr, Lambda
from shardjoin.semantics.functions.calls import Arguments, call, cast
from shardjoin.semantics.functions.constants import exactly, literal
from shardjoin.semantics.functions.families.documents import path_step
from shardjoin.semantics.functions.family import Family
from shardjoin.semantics.functions.parameters import ANY, TEXT, constant
from shardjoin.semantics.types import Kind, array_of, key_and_value

family = Family("Other")

_SIZE = re.compile(r"size([0-9]{1,2})")  # of the arrays at that depth
_MAP_PARTS = {"keys": "mapKeys", "values": "mapValues"}


def subcolumn(whole: Expr, name: str, zone: str) -> Expr | None:
    type_ = whole.type
    if type_.kind is Kind.TUPLE and name in type_.names:
        return call("tupleElement", whole, literal(name))
    if name == "null" and type_.nullable and type_.kind is not Kind.DYNAMIC:
        return call("isNull", whole)
    if (name == "size0" and type_.is_list) or (name == "size" and type_.kind is Kind.STRING):
        return call("length", whole)
    if type_.kind is Kind.MAP and name in _MAP_PARTS:
        part = key_and_value(type_)[name == "values"]
        return cast(call(_MAP_PARTS[name], whole), array_of(part))
    if type_.kind is Kind.MAP and name.startswith("key_"):
        key = exactly(literal(name.removeprefix("key_")), key_and_value(type_)[0].plain, zone)
        return key and call("arrayElement", whole, key, zone=zone)
    if type_.kind is Kind.ARRAY and (parts := _of_each_element(whole, name, zone)):
        return parts
    return path_step(whole, name)


def _of_each_element(array: Expr, name: str, zone: str) -> Expr | None:
    if size := _SIZE.fullmatch(name):
        name = f"size{int(size[1]) - 1}"
    element = Column("element", array.type.elements[0])
    part = subcolumn(element, name, zone)
    return part and call("arrayMap", Lambda((element,), part, part.type), array, zone=zone)


@family.signature("getSubcolumn", [ANY, constant(TEXT, "name")], strict=False)
def _get(args: Arguments) -> Expr:
    found: Expr | None = args[0]
    for name in args.text(1).split("."):
        found = found and subcolumn(found, name, args.zone)
    if found is None:
        raise Error(Code.ILLEGAL_COLUMN, f"Type {args[0].type} has no subcolumn {args.text(1)}")
    return found
