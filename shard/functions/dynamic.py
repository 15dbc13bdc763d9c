"""Dynamic values. Their rows are split by type, and each part is treated as a column of it."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import NULL, STRING, DataType
from shardjoin.semantics.types.json_nodes import type_of, value_of
from shardjoin.shard.batch import to_array
from shardjoin.shard.functions.vectors import Vector, indices


class TypedRows(NamedTuple):
    rows: Vector
    types: tuple[DataType, ...]  # NULL's for the rows that hold it
    arrays: list[pa.Array]


def split_by_type(arrays: Sequence[pa.Array]) -> Iterator[TypedRows]:
    """The rows of some Dynamic columns, for each combination of types that they hold."""
    columns = [[json.loads(text or "null") for text in array.to_pylist()] for array in arrays]
    groups: defaultdict[tuple[DataType, ...], list[int]] = defaultdict(list)
    for row, nodes in enumerate(zip(*columns, strict=True)):
        groups[tuple(NULL if node is None else type_of(node) for node in nodes)].append(row)
    for types, rows in groups.items():
        pairs = zip(columns, types, strict=True)
        typed = [to_array([value_of(nodes[row], t) for row in rows], t) for nodes, t in pairs]
        yield TypedRows(np.array(rows), types, typed)


def by_type(
    arrays: Sequence[pa.Array], compute: Callable[[TypedRows], pa.Array], result: DataType
) -> pa.Array:
    """What `compute` gives for each part, in the order of the rows."""
    parts = list(split_by_type(arrays))
    if not parts:
        return to_array([], result)
    order = np.argsort(np.concatenate([part.rows for part in parts]))
    return pa.concat_arrays(list(map(compute, parts))).take(indices(order))


def spelled_by_type(
    array: pa.Array, spell: Callable[[pa.Array, DataType, str], pa.Array], zone: str
) -> pa.Array:
    """A Dynamic column as text: each value is written, quoted and escaped as its type is."""
    return by_type([array], lambda part: spell(part.arrays[0], part.types[0], zone), STRING)
