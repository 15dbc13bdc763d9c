"""Rows into columns. Where a value starts depends on all before it, so this needs a loop.

The types of a row are a tree, listed in preorder. Each node copies its own bytes to a stream of
its own, and the streams in that order are just what Native holds:

    Array(Nullable(Int8))   row: 2, 0 7, 1     LIST      offsets    2
                                               OPTIONAL  null map   0 1
                                               FIXED     values     7 0
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shardjoin.shard.keys.jit import inline, kernel

FIXED, STRING, LIST, OPTIONAL = range(4)
KIND, WIDTH, END, FILLER = range(4)  # a node's columns. END is just past its subtree.

Bytes: TypeAlias = NDArray[np.uint8]
Integers: TypeAlias = NDArray[np.int64]


@inline
def _varint(source: Bytes, at: int) -> tuple[int, int]:
    """Its value and its end, which lies past the source if it is not whole."""
    value = shift = 0
    while at < len(source) and shift < 56:
        value |= (int(source[at]) & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if source[at - 1] < 0x80:
            return value, at
    return 0, len(source) + 1


@kernel
def transpose(
    source: Bytes,
    nodes: Integers,
    fillers: Bytes,
    cursors: Integers,
    target: Bytes,
    most_rows: int,
    most_bytes: int,
) -> tuple[int, int]:
    """Moves each node's cursor over whole rows. Gives their number and the bytes that they took.

    With an empty target it only measures. It stops after the row that passes `most_bytes`.
    """
    count = len(nodes)
    moved, totals = cursors.copy(), np.zeros(count, np.int64)
    lists, left = np.zeros(count, np.int64), np.zeros(count, np.int64)  # a stack
    rows = used = written = 0
    while rows < most_rows and used < len(source) and written <= most_bytes:
        at, node, depth, absent_until = used, 0, 0, 0
        while node < count:
            kind, size, following = nodes[node, KIND], nodes[node, WIDTH], node + 1
            origin, start = source, at
            if kind == LIST:
                length = 0
                if node >= absent_until:
                    length, at = _varint(source, at)
                if at + length > len(source):
                    return rows, used
                totals[node] += length
                origin, start = totals.view(np.uint8), 8 * node
                if length:
                    lists[depth], left[depth], depth = node, length, depth + 1
                else:
                    following = nodes[node, END]
            elif node < absent_until:
                origin, start = fillers, nodes[node, FILLER]
            else:
                if kind == STRING:
                    length, end = _varint(source, at)
                    size = end - at + length
                at += size
                if at > len(source):
                    return rows, used
                if kind == OPTIONAL and source[start]:
                    absent_until = nodes[node, END]
            if len(target):
                for offset in range(size):
                    target[moved[node] + offset] = origin[start + offset]
            moved[node] += size
            written += size
            node = following
            while depth and node == nodes[lists[depth - 1], END]:
                left[depth - 1] -= 1
                if left[depth - 1]:
                    node, absent_until = lists[depth - 1] + 1, 0
                    break
                depth -= 1
        for node in range(count):
            cursors[node] = moved[node]
        rows, used = rows + 1, at
    return rows, used
