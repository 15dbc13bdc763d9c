"""JSON and Dynamic in RowBinary.

A document is the number of its paths, and then each path's name and value. A value whose type was
not declared has a code for its type in front. Settings make documents plain text instead.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats import wire
from shardjoin.formats.binary import concatenate, scalar
from shardjoin.semantics.types import STRING, DataType, Kind
from shardjoin.semantics.types.documents import declared_value, paths_of
from shardjoin.semantics.types.json_nodes import DYNAMIC, dump
from shardjoin.shard.batch import to_array
from shardjoin.shard.functions.dynamic import TypedRows, by_type
from shardjoin.shard.functions.lists import Lists

Cells: TypeAlias = Callable[[pa.Array, DataType], pa.Array]

# ClickHouse's binary encoding of the types that a JSON node can have.
_CODES = {
    Kind.UINT: b"\x04",
    Kind.INT: b"\x0a",
    Kind.FLOAT: b"\x0e",
    Kind.DATE: b"\x0f",
    Kind.DATETIME: b"\x11",
    Kind.DATETIME64: b"\x13\x09",
    Kind.STRING: b"\x15",
    Kind.ARRAY: b"\x1e",
    Kind.DYNAMIC: b"\x2b\x20",  # of at most 32 types
    Kind.BOOL: b"\x2d",
    Kind.JSON: b"\x30\x00\x80\x02\x10\x00\x00\x00",  # 256 paths, 16 types, none declared
}
_NULL, _NULLABLE = b"\x00", b"\x23"


def documents_as_text(type_: DataType) -> DataType:
    if type_.kind is Kind.JSON:
        return replace(STRING, nullable=type_.nullable)
    return replace(type_, elements=tuple(map(documents_as_text, type_.elements)))


def document_cells(array: pa.Array, type_: DataType, cells: Cells) -> pa.Array:
    documents, declared = list(map(json.loads, array.to_pylist())), paths_of(type_).types
    parts: list[pa.Array | bytes] = []
    for path, own in declared.items():
        values = to_array([declared_value(document, path, own) for document in documents], own)
        parts += [wire.string(path), cells(values, own)]
    others = [[path for path in document if path not in declared] for document in documents]
    names = to_array([wire.string(path) for paths in others for path in paths], STRING)
    nodes = [
        dump(document[p]) for document, paths in zip(documents, others, strict=True) for p in paths
    ]
    entries = concatenate(names, dynamic_cells(to_array(nodes, DYNAMIC), cells))
    counts = pa.array(map(len, others), pa.int64())
    joined = pc.binary_join(Lists.sized(counts.to_numpy(), entries).to_array(), scalar(b""))
    return concatenate(wire.varints(pc.add(counts, len(declared))), *parts, joined)


def dynamic_cells(array: pa.Array, cells: Cells) -> pa.Array:
    return by_type([array], partial(_coded, cells), STRING)


def _coded(cells: Cells, part: TypedRows) -> pa.Array:
    (type_,), (array,) = part.types, part.arrays
    if type_.kind is Kind.NOTHING:
        return pa.repeat(scalar(_NULL), len(array))
    return concatenate(_code(type_), cells(array, type_))


def _code(type_: DataType) -> bytes:
    wrapper = _NULLABLE * (type_.nullable and not type_.descriptor.holds_null)
    return wrapper + _CODES[type_.kind] + b"".join(map(_code, type_.elements))
