"""The paths of the JSON type, and the Dynamic values that they hold."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from shardjoin.semantics import functions
from shardjoin.semantics.expr import Call, Column, Expr, Literal
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types import DataType, Kind, Value
from shardjoin.semantics.types.documents import below, declared_value, inner_type, paths_of
from shardjoin.semantics.types.json_nodes import ZONE, dump, read, type_of, value_of
from shardjoin.shard.batch import Batch, repeat
from shardjoin.shard.functions.convert import convert
from shardjoin.shard.functions.dynamic import TypedRows, by_type
from shardjoin.shard.functions.registry import Program, Result, form, rowwise, text_of
from shardjoin.shard.functions.vectors import indices


@rowwise("_jsonPath _jsonMember")
def _path(call: Call, stored: bytes, name: bytes) -> Value:
    document, path, type_ = json.loads(stored), from_bytes(name), call.args[0].type
    if declared := paths_of(type_).types.get(path):
        return declared_value(document, path, declared)
    if path in document:
        return dump(document[path])
    if call.name == "_jsonPath":
        return None
    inner = inner_type(type_, path)
    text = inner.descriptor.show(_object(call, stored, name), inner, ZONE)
    return None if text == "{}" else value_of(read(text), call.type)


@rowwise("_jsonObject")
def _object(call: Call, stored: bytes, name: bytes) -> Value:
    return dump(below(json.loads(stored).items(), from_bytes(name)))


@rowwise("JSONAllPaths JSONDynamicPaths JSONAllPathsWithTypes JSONDynamicPathsWithTypes")
def _paths(call: Call, stored: bytes) -> Value:
    declared = paths_of(call.args[0].type).types
    types = {p: type_of(node) for p, node in json.loads(stored).items() if p not in declared}
    if call.name.startswith("JSONAll"):
        types |= declared
    entries = sorted((to_bytes(path), to_bytes(str(type_))) for path, type_ in types.items())
    return tuple(entries if call.type.kind is Kind.MAP else (path for path, _ in entries))


def _node(stored: bytes | None) -> Any:
    return json.loads(stored or "null")


@rowwise("dynamicType")
def _type_name(call: Call, stored: bytes | None) -> Value:
    node = _node(stored)
    return b"None" if node is None else to_bytes(str(type_of(node)))


@rowwise("dynamicElement")
def _element(call: Call, stored: bytes | None, _: bytes) -> Value:
    node = _node(stored)
    # ClickHouse takes text for a date only until the path has held a string.
    matches = type_of(node) == call.type.plain or (isinstance(node, str) and call.type.is_string)
    return value_of(node, call.type) if matches else call.type.default


@form("_forEachType")
def _for_each_type(call: Call, compile_: Callable[[Expr], Program]) -> Callable[[Batch], Result]:
    """A function of Dynamic values is resolved anew for each type that they turn out to have."""
    name, args = text_of(call, 0).decode(), call.args[1:]
    programs = {i: compile_(arg) for i, arg in enumerate(args) if not _is_plain_constant(arg)}
    dynamic = [i for i, arg in enumerate(args) if arg.type.kind is Kind.DYNAMIC]

    def run(batch: Batch) -> Result:
        arrays = {i: program(batch) for i, program in programs.items()}

        def compute(part: TypedRows) -> pa.Array:
            types: dict[int, DataType] = dict(zip(dynamic, part.types, strict=True))
            if any(type_.kind is Kind.NOTHING for type_ in part.types):
                return repeat(call.type.default, call.type, len(part.rows))
            columns = (
                Column(str(i), types.get(i, arg.type)) if i in arrays else arg
                for i, arg in enumerate(args)
            )
            typed = functions.call(name, *columns, zone=call.zone)
            taken = {str(i): array.take(indices(part.rows)) for i, array in arrays.items()}
            taken |= dict(zip(map(str, dynamic), part.arrays, strict=True))
            result = compile_(typed)(Batch(taken, len(part.rows)))
            return convert(result, typed.type, call.type, call.zone)

        return by_type([arrays[i] for i in dynamic], compute, call.type)

    return run


def _is_plain_constant(expr: Expr) -> bool:
    return isinstance(expr, Literal) and expr.type.kind is not Kind.DYNAMIC
