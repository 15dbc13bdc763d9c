"""JSON, which holds documents, and Dynamic, which is the type of a path that was not declared.

As in ClickHouse a document is a set of paths: nulls and empty objects vanish, keys are sorted,
and a declared path always has a value of its type. It is stored as the text of one flat object,
the same for equal documents, so that it can be grouped, joined and hashed as bytes:

    JSON(at Date)   {"b": {"c": 1, "d": null}, "at": "1970-01-03"}  ──▶  {"at":2,"b.c":1}

A declared path holds its stored value, and is left out where that is the default. Any other
holds a node of JSON, and a Dynamic value is the text of that node.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.quoting import backquote, from_bytes, quote, to_bytes
from shardjoin.semantics.scanner import MAX_DEPTH
from shardjoin.semantics.types import json_nodes as nodes
from shardjoin.semantics.types.base import (
    DataType,
    Descriptor,
    Kind,
    Physical,
    Value,
    ValueLayout,
    describes,
)
from shardjoin.semantics.types.json_nodes import DYNAMIC, Node
from shardjoin.semantics.types.names import TypeText, element_name_text, family
from shardjoin.semantics.types.unknown import opaque

JSON = DataType(Kind.JSON)
_LIMITS = {"max_dynamic_types": 32, "max_dynamic_paths": 1024}  # they only tune ClickHouse
_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])', re.DOTALL)


@dataclass(frozen=True)
class Paths:
    """What a JSON type says of its paths."""

    declared: tuple[tuple[str, DataType], ...] = ()  # sorted by path
    skipped: tuple[str, ...] = ()
    skipped_patterns: tuple[str, ...] = ()

    @cached_property
    def types(self) -> dict[str, DataType]:
        return dict(self.declared)

    def skips(self, path: str) -> bool:
        under = any(f"{path}.".startswith(f"{prefix}.") for prefix in self.skipped)
        return under or any(re.search(pattern, path) for pattern in self.skipped_patterns)


_NO_PATHS = Paths()


def paths_of(type_: DataType) -> Paths:
    return type_.details if isinstance(type_.details, Paths) else _NO_PATHS


def below(paths: Iterable[tuple[str, Any]], prefix: str) -> dict[str, Any]:
    """The paths inside an object, as it would name them alone."""
    start = f"{prefix}."
    return {path.removeprefix(start): item for path, item in paths if path.startswith(start)}


def inner_type(type_: DataType, prefix: str) -> DataType:
    paths = paths_of(type_)
    inner = replace(paths, declared=tuple(below(paths.declared, prefix).items()))
    return DataType(Kind.JSON, label=type_.label, details=None if inner == _NO_PATHS else inner)


def declared_value(document: dict[str, Node], path: str, type_: DataType) -> Value:
    return _as_value(document[path]) if path in document else type_.default


def _as_value(node: Node) -> Value:
    if isinstance(node, list):
        return tuple(map(_as_value, node))
    return to_bytes(node) if isinstance(node, str) else node


def _as_node(value: Value) -> Node:
    if isinstance(value, tuple):
        return list(map(_as_node, value))
    return from_bytes(value) if isinstance(value, bytes) else value


def _check_depth(text: str) -> None:
    depth = 0
    if text.count("[") + text.count("{") > MAX_DEPTH:
        for found in _BRACKETS.finditer(text):
            depth += bool(found[1]) - bool(found[2])
            if depth > MAX_DEPTH:
                raise nodes.invalid(f"it is nested more than {MAX_DEPTH} deep")


def _nested_text(leaves: Sequence[tuple[list[str], str]], depth: int = 0) -> str:
    """Sorted paths, each with its value's text, as objects inside each other."""
    members = []
    for (key, is_leaf), group in groupby(leaves, lambda x: (x[0][depth], len(x[0]) == depth + 1)):
        inner = list(group)
        text = inner[0][1] if is_leaf else _nested_text(inner, depth + 1)
        members.append(f"{nodes.quoted(key)}:{text}")
    return "{" + ",".join(members) + "}"


class _Text(Descriptor):
    can_be_low_cardinality = is_ordered = False
    has_python_value = True

    def layout(self, type_: DataType) -> ValueLayout:
        return ValueLayout(Physical.BYTES)

    def python_value(self, value: Value, type_: DataType) -> object:
        return json.loads(nodes.json_text(value, type_))


@describes(Kind.JSON)
class _Json(_Text):
    is_textual = is_escaped = True
    parse_error = Code.INCORRECT_DATA

    def name(self, type_: DataType) -> str:
        def path_text(path: str) -> str:
            return backquote(path) if path.upper() == "SKIP" else element_name_text(path)

        paths = paths_of(type_)
        arguments = [
            *filter(None, [type_.label]),
            *(f"{path_text(path)} {declared}" for path, declared in paths.declared),
            *(f"SKIP {path_text(path)}" for path in paths.skipped),
            *(f"SKIP REGEXP {quote(pattern)}" for pattern in paths.skipped_patterns),
        ]
        return f"JSON({', '.join(arguments)})" if arguments else "JSON"

    def default(self, type_: DataType) -> Value:
        return b"{}"

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return JSON if all(type_.kind is Kind.JSON for type_ in types) else None

    def parse(self, text: str, type_: DataType, zone: str) -> Value:
        _check_depth(text)
        node, paths = nodes.read(text), paths_of(type_)
        if not isinstance(node, dict):
            raise nodes.invalid(f"{text[:100]} is not an object")
        document = {}
        for path, item in nodes.flattened(node, paths.types.__contains__).items():
            if declared := paths.types.get(path):
                stored = _as_node(nodes.value_of(item, declared))
                if repr(stored) != repr(_as_node(declared.default)):  # 0.0 is not -0.0
                    document[path] = stored
            elif not paths.skips(path):
                document[path] = nodes.kept(item)
        return nodes.dump(document)

    def show(self, value: Value, type_: DataType, zone: str) -> str:
        assert isinstance(value, bytes)
        document, declared = json.loads(value), paths_of(type_).types
        texts = {p: nodes.node_text(node) for p, node in document.items() if p not in declared}
        texts |= {
            p: nodes.json_text(declared_value(document, p, t), t) for p, t in declared.items()
        }
        return _nested_text([(p.split(".", MAX_DEPTH), text) for p, text in sorted(texts.items())])

    def converter(self, source: DataType, target: DataType) -> Callable[[Value], Value] | None:
        is_object = source.kind in (Kind.JSON, Kind.MAP) or bool(source.names)
        if target.kind is not Kind.JSON or not is_object:
            return None
        return lambda value: self.parse(nodes.json_text(value, source), target, nodes.ZONE)


@describes(Kind.DYNAMIC)
class _Dynamic(_Text):
    """Whatever depends on a value's own type is done for each type: see shard.functions.dynamic."""

    holds_null = True

    def default(self, type_: DataType) -> Value:
        return None

    def common(self, types: Sequence[DataType]) -> DataType | None:
        return DYNAMIC.plain

    def converter(self, source: DataType, target: DataType) -> Callable[[Value], Value] | None:
        if target.kind is not Kind.DYNAMIC:
            return None
        return lambda value: nodes.value_of(nodes.read(nodes.json_text(value, source)), target)


def _path(text: TypeText) -> str:
    """Parts with dots between them, each perhaps in quotes."""
    path = ""
    while not path or path.endswith(".") or text.text.startswith(".", text.at):
        part = text.quoted(mark) if (mark := text.peek()) in ("`", '"') else text.word()
        if not part:
            raise text.error("expected a path")
        path += part
    return path


def _read_json(text: TypeText) -> DataType:
    limits, declared = dict(_LIMITS), dict[str, DataType]()
    skipped, patterns = set[str](), set[str]()

    def argument() -> None:
        is_bare, path = text.peek() not in '`"', _path(text)
        if path in limits and text.take("="):
            limits[path] = text.integer()
        elif not (is_bare and path.upper() == "SKIP"):
            if path in declared:
                raise Error(Code.BAD_ARGUMENTS, f"The JSON path {path} is declared twice")
            declared[path] = text.type()
        elif (path := _path(text)).upper() == "REGEXP" and text.peek() == "'":
            patterns.add(_checked(text.quoted()))
        else:
            skipped.add(path)

    text.arguments(argument)
    paths = Paths(tuple(sorted(declared.items())), tuple(sorted(skipped)), tuple(sorted(patterns)))
    if both := next(filter(paths.skips, declared), None):
        raise Error(Code.BAD_ARGUMENTS, f"The JSON path {both} is both declared and skipped")
    label = ", ".join(f"{name}={n}" for name, n in limits.items() if n != _LIMITS[name])
    type_ = DataType(Kind.JSON, label=label, details=None if paths == _NO_PATHS else paths)
    return opaque(str(type_)) if any(t.is_opaque for t in declared.values()) else type_


def _checked(pattern: str) -> str:
    try:
        return re.compile(pattern).pattern
    except re.error as error:
        raise Error(Code.CANNOT_COMPILE_REGEXP, f"Cannot compile {pattern!r}: {error}") from None


family("JSON", _read_json, "JSON")
