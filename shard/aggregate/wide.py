"""Keys that are too wide for one code but fit a few words, as names and labels do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import DataType
from shardjoin.shard.aggregate.packing import to_lanes
from shardjoin.shard.keys.compare import leading_bytes
from shardjoin.shard.keys.jit import kernel, load_word, swap_bytes
from shardjoin.shard.keys.views import allocate, strings

_MOST_WORDS = 3  # for one string, whose last byte there is its length
_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def word_widths(types: Sequence[DataType], *batches: Sequence[pa.Array]) -> list[int] | None:
    """How many words each string key needs, and 0 for a number. None if they do not fit."""
    widths = []
    for type_, *arrays in zip(types, *batches, strict=True):
        if type_.elements or (type_.nullable and isinstance(arrays[0], pa.LargeBinaryArray)):
            return None
        texts = [a for a in arrays if isinstance(a, pa.LargeBinaryArray)]
        longest = [np.diff(strings(text).offsets).max(initial=0) for text in texts]
        widths.append(int(max(longest)) // 8 + 1 if texts else 0)
    return widths if max(widths) <= _MOST_WORDS else None


def to_word_rows(
    types: Sequence[DataType], widths: Sequence[int], arrays: Sequence[pa.Array], rows: int
) -> np.ndarray | None:
    """Word i of row j's key is at [i, j]. None if a string is too long for its width."""
    columns = list(zip(arrays, types, widths, strict=True))
    numbers = [(array, type_) for array, type_, width in columns if not width]
    lanes = to_lanes([array for array, _ in numbers], [type_ for _, type_ in numbers]) or []
    total = len(lanes) + sum(widths)
    words = allocate(total * rows, np.uint64).reshape(total, rows)
    for at, lane in enumerate(lanes):
        words[at] = lane
    at = len(lanes)
    for array, _, width in columns:
        if width and not _string_words(*strings(array), words[at : at + width]):
            return None
        at += width
    return words


@kernel
def _string_words(offsets: np.ndarray, data: np.ndarray, words: np.ndarray) -> bool:
    longest, last = 0, words[len(words) - 1]
    for number in range(len(words)):
        out = words[number]
        for row in range(len(out)):
            start = offsets[row] + 8 * number
            count = min(max(offsets[row + 1] - start, 0), 8)
            if start + 8 <= len(data):
                out[row] = swap_bytes(load_word(data, start)) & _FIRST_BYTES[np.uint64(count)]
            else:
                out[row] = leading_bytes(data, start, count)
    for row in range(len(last)):
        size = offsets[row + 1] - offsets[row]
        last[row] |= np.uint64(size)
        longest = max(longest, size)
    return longest < 8 * len(words)
