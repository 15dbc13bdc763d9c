"""How Native lays out JSON and Dynamic: as a head that lists plain columns, and then those.

JSON      head: its undeclared paths     a column for each declared path, a Dynamic for each
                                         other path, and a column of paths that found no place
Dynamic   head: the types that it holds  a byte for each row's type, and a column for each type
"""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardjoin.formats import wire
from shardjoin.semantics.errors import not_implemented
from shardjoin.semantics.types import STRING, UINT8, DataType, Kind, map_of
from shardjoin.semantics.types.documents import declared_value, paths_of
from shardjoin.semantics.types.json_nodes import DYNAMIC, dump
from shardjoin.shard.batch import repeat, to_array
from shardjoin.shard.functions.dynamic import split_by_type

_JSON_VERSION, _DYNAMIC_VERSION, _ONE_BYTE_FOR_EACH_ROW = 0, 1, 0
_NO_TYPE = 255
_SHARED = "SharedVariant"  # holds the values whose types found no place. It has a number too.
_UNPLACED = map_of(STRING, STRING)


class InnerColumns(NamedTuple):
    head: bytes
    columns: list[tuple[pa.Array, DataType]]


def spread(array: pa.Array, type_: DataType) -> InnerColumns:
    return _document(array, type_) if type_.kind is Kind.JSON else _dynamic(array)


def _listed(version: int, names: Sequence[str]) -> bytes:
    """The first count is a limit, for which the count itself serves."""
    counts = wire.varint(len(names)) * 2
    return struct.pack("<Q", version) + counts + b"".join(map(wire.string, names))


def _document(array: pa.Array, type_: DataType) -> InnerColumns:
    documents = [json.loads(text or "{}") for text in array.to_pylist()]
    declared = paths_of(type_).types
    others = sorted({path for document in documents for path in document} - declared.keys())
    columns = [
        (to_array([declared_value(document, path, own) for document in documents], own), own)
        for path, own in declared.items()
    ]
    for path in others:
        nodes = [dump(document[path]) if path in document else None for document in documents]
        columns.append((to_array(nodes, DYNAMIC), DYNAMIC))
    columns.append((repeat((), _UNPLACED, len(array)), _UNPLACED))
    return InnerColumns(_listed(_JSON_VERSION, others), columns)


def _dynamic(array: pa.Array) -> InnerColumns:
    parts = {
        str(p.types[0]): p for p in split_by_type([array]) if p.types[0].kind is not Kind.NOTHING
    }
    if len(parts) >= _NO_TYPE:
        raise not_implemented(f"In Native, a JSON path with {len(parts)} types")
    numbers, columns = np.full(len(array), _NO_TYPE, np.uint8), []
    for number, name in enumerate(sorted([*parts, _SHARED])):
        if part := parts.get(name):
            numbers[part.rows] = number
            columns.append((part.arrays[0], part.types[0]))
    head = _listed(_DYNAMIC_VERSION, sorted(parts)) + struct.pack("<Q", _ONE_BYTE_FOR_EACH_ROW)
    return InnerColumns(head, [(pa.array(numbers), UINT8), *columns])
