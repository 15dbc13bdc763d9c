"""Matches a pattern of fixed pieces, such as LIKE '%a%b%', in one pass over all the strings."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numba import njit

from shard.functions import strings
from shard.functions.vectors import Mask, Vector

_compiled = njit(nogil=True, cache=True)
_BLOCK = 256


def match_pieces(array: pa.Array, pieces: list[bytes]) -> Mask:
    """Whether each string is two or more pieces in order, with anything between them."""
    pieces = [pieces[0], *filter(None, pieces[1:-1]), pieces[-1]]
    offsets, data = strings.parts(array)
    pattern = np.frombuffer(b"".join(pieces), np.uint8)
    bounds = strings.offsets_of(np.array(list(map(len, pieces))))
    data.flags.writeable = False  # so that one signature serves
    found = np.zeros(len(array), np.bool_)
    _match(offsets.copy(), data, pattern, bounds, found)
    return found


@_compiled
def _is_at(data: Vector, at: int, piece: Vector) -> bool:
    i = 0
    while i < len(piece) and data[at + i] == piece[i]:
        i += 1
    return i == len(piece)


@_compiled
def _find(data: Vector, start: int, end: int, piece: Vector) -> int:
    """The first place of a piece between `start` and `end`, or -1."""
    last = len(piece) - 1
    middle = last // 2
    for block in range(start, end - last, _BLOCK):
        count = min(_BLOCK, end - last - block)
        heads, middles, tails = data[block:], data[block + middle :], data[block + last :]
        # This loop has no branch, so it is compiled to vector instructions.
        hits = False
        for i in range(count):
            hits |= (
                (heads[i] == piece[0]) & (middles[i] == piece[middle]) & (tails[i] == piece[last])
            )
        if hits:
            for i in range(count):
                if (heads[i] == piece[0]) & (tails[i] == piece[last]) and _is_at(heads, i, piece):
                    return block + i
    return -1


@_compiled
def _matches_row(data: Vector, start: int, end: int, pattern: Vector, bounds: Vector) -> bool:
    head, tail = pattern[: bounds[1]], pattern[bounds[-2] :]
    if end - start < len(pattern):
        return False
    if not (_is_at(data, start, head) and _is_at(data, end - len(tail), tail)):
        return False
    at = start + len(head)
    for i in range(1, len(bounds) - 2):
        at = _find(data, at, end - len(tail), pattern[bounds[i] : bounds[i + 1]])
        if at < 0:
            return False
        at += bounds[i + 1] - bounds[i]
    return True


@_compiled
def _match(offsets: Vector, data: Vector, pattern: Vector, bounds: Vector, found: Mask) -> None:
    row = 0
    while row < len(found):
        if len(bounds) > 3:  # skip to the next row that may hold the first inner piece
            at = _find(data, offsets[row], len(data), pattern[bounds[1] : bounds[2]])
            if at < 0:
                return
            while offsets[row + 1] <= at:
                row += 1
        found[row] = _matches_row(data, offsets[row], offsets[row + 1], pattern, bounds)
        row += 1
