"""Builds strings from the spans that the machine has found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardjoin.shard.functions import strings
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import inline, kernel, load_word, store_word
from shardjoin.shard.keys.views import allocate

U = np.uint64
SPARE_BYTES = 16  # that an output needs past its end


@dataclass(frozen=True)
class Matches:
    offsets: Vector
    data: Vector
    counts: Vector  # of each row
    spans: Vector

    def group(self, number: int) -> Lists:
        return Lists.sized(self.counts, strings.from_parts(*self._texts(number)))

    def first(self, number: int) -> pa.Array:
        """Of a search for one match in each row."""
        bounds, out = self._texts(number)
        if len(self.spans) < len(self.counts):
            bounds = bounds[strings.offsets_of(self.counts)]
        return strings.from_parts(bounds, out)

    def replaced(self, pieces: list[tuple[bytes, int]]) -> pa.Array:
        text = np.frombuffer(b"".join(plain for plain, _ in pieces) + bytes(SPARE_BYTES), np.uint8)
        bounds = strings.offsets_of(np.array([len(plain) for plain, _ in pieces]))
        table = np.column_stack([bounds[:-1], bounds[1:], [group for _, group in pieces]])
        added = int(bounds[-1]) * len(self.spans)
        added += sum(group_bytes(self.spans, group) for _, group in pieces if group >= 0)
        check_size(size := len(self.data) + added - group_bytes(self.spans, 0), "A replacement")
        out = allocate(size + SPARE_BYTES, np.uint8)
        offsets = substitute(self.offsets, self.data, self.counts, self.spans, table, text, out)
        return strings.from_parts(offsets, out[:size])

    def _texts(self, group: int) -> tuple[Vector, Vector]:
        out = allocate(group_bytes(self.spans, group) + SPARE_BYTES, np.uint8)
        return copy_group(self.data, self.spans, group, out), out[:-SPARE_BYTES]


@inline
def _copy(source: Vector, start: int, end: int, out: Vector, size: int) -> int:
    """Most pieces are short, so this copies 16 bytes at a time and lets the next overwrite."""
    if end + SPARE_BYTES <= len(source):
        for at in range(0, end - start, SPARE_BYTES):
            store_word(out, size + at, load_word(source, start + at))
            store_word(out, size + at + 8, load_word(source, start + at + 8))
    else:
        for at in range(end - start):
            out[U(size + at)] = source[U(start + at)]
    return size + end - start


@kernel
def group_bytes(spans: Vector, group: int) -> int:
    total = 0
    for match in range(U(len(spans))):
        total += spans[match, U(2 * group + 1)] - spans[match, U(2 * group)]
    return total


@kernel
def copy_group(data: Vector, spans: Vector, group: int, out: Vector) -> Vector:
    """Writes one group of each match, and gives their offsets."""
    bounds, size = np.zeros(len(spans) + 1, np.int64), 0
    for match in range(U(len(spans))):
        size = _copy(data, spans[match, U(2 * group)], spans[match, U(2 * group + 1)], out, size)
        bounds[match + U(1)] = size
    return bounds


@kernel
def substitute(
    offsets: Vector, data: Vector, counts: Vector, spans: Vector, pieces: Vector, text: Vector,
    out: Vector,
) -> Vector:  # fmt: skip
    """Writes the rows with their matches replaced, and gives their offsets.

    A piece of the replacement is a span of `text`, then a group or -1.
    """
    bounds, size, match = np.zeros(len(offsets), np.int64), 0, 0
    for row in range(len(counts)):
        at = offsets[row]
        for _ in range(counts[row]):
            size = _copy(data, at, spans[match, 0], out, size)
            for piece in range(len(pieces)):
                size, group = (
                    _copy(text, pieces[piece, 0], pieces[piece, 1], out, size),
                    pieces[piece, 2],
                )
                if group >= 0:
                    size = _copy(
                        data, spans[match, 2 * group], spans[match, 2 * group + 1], out, size
                    )
            at, match = spans[match, 1], match + 1
        bounds[row + 1] = size = _copy(data, at, offsets[row + 1], out, size)
    return bounds
