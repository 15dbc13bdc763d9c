"""Between the nodes of JSON text and typed values.

A node is what `json.loads` gives. In one that is kept, an object is flat: its keys are paths.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any, TypeAlias

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types.base import DataType, Kind, Value
from shardjoin.semantics.types.containers import array_of, key_and_value
from shardjoin.semantics.types.numbers import BOOL, FLOAT64, INT64, UINT64
from shardjoin.semantics.types.strings import STRING
from shardjoin.semantics.types.times import DATE, DATETIME, datetime_type
from shardjoin.semantics.types.unknown import NOTHING

Node: TypeAlias = Any

DYNAMIC = DataType(Kind.DYNAMIC, nullable=True)
# ClickHouse's type for an object inside an array.
INNER_JSON = DataType(Kind.JSON, label="max_dynamic_types=16, max_dynamic_paths=256")
ZONE = "UTC"  # of the times in a document, unless their type names another

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)?)?")
_ESCAPES = {code: f"\\u{code:04X}" for code in (*range(32), 0x2028, 0x2029)}
_ESCAPES |= {ord(c): f"\\{letter}" for c, letter in zip('\b\f\n\r\t"\\/', 'bfnrt"\\/', strict=True)}


class _Digits(str):
    """A number with a fraction, as it was written: a Decimal needs every digit."""


def invalid(reason: str) -> Error:
    return Error(Code.INCORRECT_DATA, f"Cannot read a value of type JSON: {reason}")


def read(text: str) -> Node:
    def unique(pairs: list[tuple[str, Node]]) -> Node:
        if len(found := dict(pairs)) < len(pairs):
            raise invalid(f"a key repeats in {text[:100]}")
        return found

    def refuse(word: str) -> Node:
        raise ValueError(word)

    try:
        return json.loads(
            text, parse_float=_Digits, parse_constant=refuse, object_pairs_hook=unique
        )
    except ValueError:
        raise invalid(f"{text[:100]!r} is not JSON") from None


def dump(node: Node) -> bytes:
    """The stored text, which `json.loads` reads back."""
    return json.dumps(node, separators=(",", ":"), sort_keys=True).encode()


def flattened(node: Node, stops_at: Callable[[str], bool] = lambda _: False) -> dict[str, Node]:
    """An object's paths. What is NULL has none."""

    def walk(inner: Node, prefix: str) -> Iterator[tuple[str, Node]]:
        for key, value in inner.items():
            if isinstance(value, dict) and not stops_at(prefix + key):
                yield from walk(value, f"{prefix}{key}.")
            elif value is not None:
                yield prefix + key, value

    paths: dict[str, Node] = {}
    for path, value in walk(node, ""):
        if path in paths:
            raise invalid(f"the path {path[:100]} repeats")
        to_bytes(path)  # refuses half a surrogate pair
        paths[path] = value
    return paths


def kept(node: Node) -> Node:
    """A node that `read` gave, as it is stored."""
    if isinstance(node, dict):
        return {path: kept(value) for path, value in flattened(node).items()}
    if isinstance(node, list):
        return [from_bytes(to_bytes(item)) if type(item) is str else kept(item) for item in node]
    if isinstance(node, _Digits) or (isinstance(node, int) and not -(1 << 63) <= node < 1 << 64):
        if not math.isfinite(number := float(str(node))):
            raise invalid(f"the number {str(node)[:100]} is too large")
        return number
    if isinstance(node, str):  # a time has one spelling
        type_ = _text_type(node)
        return type_.descriptor.show(value_of(node, type_), type_, ZONE)
    return node


def type_of(node: Node) -> DataType:
    """The type that ClickHouse infers for a kept node."""
    return _settled(_inferred(node)) if node is not None else NOTHING


def _inferred(node: Node) -> DataType:
    match node:
        case bool():
            return BOOL
        case int():
            return INT64 if node < 1 << 63 else UINT64
        case float():
            return FLOAT64
        case str():
            return _text_type(node)
        case dict():
            return INNER_JSON
        case list():
            return array_of(_shared(set(map(_inferred, node))))
    return NOTHING


def _text_type(text: str) -> DataType:
    if found := _MOMENT.fullmatch(text):
        type_ = datetime_type(9, None) if found[2] else DATETIME if found[1] else DATE
        value = type_.descriptor.parse(text, type_, ZONE)
        if _fits(value, type_) and (found[1] or type_.descriptor.show(value, type_, ZONE) == text):
            return type_
    return STRING


def _shared(types: set[DataType]) -> DataType:
    types = types - {NOTHING}
    if len(types) < 2:
        return next(iter(types), NOTHING)
    if all(t.is_list for t in types):
        return array_of(_shared({t.elements[0] for t in types}))
    if all(t.is_number for t in types) and not {INT64, UINT64} <= types:
        return next(t for t in (FLOAT64, UINT64, INT64) if t in types)
    return STRING if all(t.is_string or t.is_temporal for t in types) else DYNAMIC


def _settled(type_: DataType) -> DataType:
    if not type_.is_list:
        return STRING if type_ == NOTHING else type_
    element = _settled(type_.elements[0])
    return array_of(element if element == INNER_JSON else element.or_null())


def _fits(value: Value, type_: DataType) -> bool:
    if not isinstance(value, int):
        return value is not None
    lowest, highest = type_.descriptor.value_range(type_)
    return lowest <= value <= highest


def value_of(node: Node, type_: DataType) -> Value:
    if node is None:
        return type_.default
    if type_.kind is Kind.DYNAMIC:
        return dump(kept(node))
    if type_.is_list or type_.kind is Kind.TUPLE:
        return tuple(map(value_of, _items(node, type_), cycle(type_.elements)))
    if isinstance(node, bool) and type_.is_number:
        node = int(node)
    text = node if isinstance(node, str) else _written(node)
    if isinstance(node, _Digits) and (type_.is_integer or type_.is_wide_integer):
        text = re.sub(r"\.[0-9]*$", "", text)
    value = type_.descriptor.parse(text, type_.plain, ZONE)
    if not _fits(value, type_):
        raise invalid(f"{text[:100]} is no {type_.plain}")
    return value


def _items(node: Node, type_: DataType) -> list[Node]:
    if isinstance(node, dict) and type_.kind is Kind.MAP:
        return list(map(list, node.items()))
    if isinstance(node, dict) and type_.names:
        return list(map(node.get, type_.names))
    if isinstance(node, list) and (type_.is_list or len(node) == len(type_.elements)):
        return node
    raise invalid(f"{_written(node)[:100]} is no {type_}")


def _written(node: Node) -> str:
    if isinstance(node, dict):
        return "{" + ",".join(f"{_written(k)}:{_written(v)}" for k, v in node.items()) + "}"
    if isinstance(node, list):
        return "[" + ",".join(map(_written, node)) + "]"
    return node if isinstance(node, _Digits) else json.dumps(node, ensure_ascii=False)


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def node_text(node: Node) -> str:
    """A kept node as ClickHouse writes it, which is by way of its type."""
    type_ = type_of(node)
    return json_text(value_of(node, type_), type_)


def json_text(value: Any, type_: DataType) -> str:
    """A value of any type as JSON."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "null"
    if type_.kind is Kind.DYNAMIC:
        return node_text(json.loads(value))
    if type_.kind is Kind.MAP:
        key, item = key_and_value(type_)
        pairs = ((key.descriptor.show(k, key, ZONE), json_text(v, item)) for k, v in value)
    elif type_.names:
        pairs = (
            pair for pair in zip(type_.names, map(json_text, value, type_.elements), strict=True)
        )
    elif type_.is_list or type_.kind is Kind.TUPLE:
        return "[" + ",".join(map(json_text, value, cycle(type_.elements))) + "]"
    else:
        text = type_.descriptor.show(value, type_, ZONE)
        return quoted(text) if type_.descriptor.is_textual and type_.kind is not Kind.JSON else text
    return "{" + ",".join(f"{quoted(name)}:{text}" for name, text in pairs) + "}"
