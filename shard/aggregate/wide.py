"""Groups by keys that are too wide for one code but fit a few words, as names and labels do.

Comparing a fixed number of words is several times as quick as comparing encoded bytes.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from semantics.types import DataType
from shard.aggregate.packing import to_lanes
from shard.aggregate.state import grown
from shard.aggregate.tables import Found, Slots
from shard.keys.compare import leading_bytes, mix
from shard.keys.jit import kernel, load_word, prefetch, swap_bytes
from shard.keys.views import allocate, strings

_MOST_WORDS = 3  # for one string, whose last byte there is its length
_AHEAD = 16
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


class WordsTable:
    method = "hash table of words"

    def __init__(self, types: Sequence[DataType], widths: Sequence[int]) -> None:
        self._types, self._widths = types, widths
        self._slots = Slots()
        self._kept = np.zeros(0, np.uint64)  # the words of each group in turn

    @classmethod
    def around(cls, types: Sequence[DataType], *batches: Sequence[pa.Array]) -> WordsTable | None:
        """A table for keys as long as these, if they fit one."""
        widths = []
        for type_, *arrays in zip(types, *batches, strict=True):
            if type_.elements or (type_.nullable and isinstance(arrays[0], pa.LargeBinaryArray)):
                return None
            texts = [a for a in arrays if isinstance(a, pa.LargeBinaryArray)]
            longest = [np.diff(strings(text).offsets).max(initial=0) for text in texts]
            widths.append(int(max(longest)) // 8 + 1 if texts else 0)
        return cls(types, widths) if max(widths) <= _MOST_WORDS else None

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._kept.nbytes

    def find(self, arrays: Sequence[pa.Array], rows: int, count: int) -> Found | None:
        """None if a string is too long for it."""
        if (words := self._words(arrays, rows)) is None:
            return None
        self._kept = grown(self._kept, (count + rows) * len(words))
        found, hashes = Found.room_for(rows), allocate(rows, np.uint64)
        table = (*self._slots.with_room(count + rows), self._kept, count)
        return found.with_new(_find_words(words, hashes, *table, found.ids, found.firsts))

    def _words(self, arrays: Sequence[pa.Array], rows: int) -> np.ndarray | None:
        columns = list(zip(arrays, self._types, self._widths, strict=True))
        numbers = [(array, type_) for array, type_, width in columns if not width]
        lanes = to_lanes([array for array, _ in numbers], [type_ for _, type_ in numbers]) or []
        total = len(lanes) + sum(self._widths)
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


@kernel
def _find_words(
    words: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    shift: np.uint64,
    kept: np.ndarray,
    count: int,
    ids: np.ndarray,
    firsts: np.ndarray,
) -> int:
    one, mask, width = np.uint64(1), np.uint64(len(slots) - 1), np.uint64(len(words))
    hashes[:] = 0
    for lane in words:
        for row in range(len(ids)):
            hashes[row] = mix(hashes[row] * _ODD ^ lane[row])
    new = 0
    for row in range(len(ids)):
        prefetch(slots, hashes[np.uint64(min(row + _AHEAD, len(ids) - 1))] >> shift)
        tag, at = hashes[row] >> _HALF, hashes[row] >> shift
        while slots[at] != 0:
            group = (slots[at] & _LOW_HALF) - one
            if slots[at] >> _HALF == tag:
                unequal = np.uint64(0)
                for number in range(width):
                    unequal |= kept[group * width + np.uint64(number)] ^ words[number, row]
                if not unequal:
                    break
            at = (at + one) & mask
        else:
            group = np.uint64(count + new)
            firsts[new] = row
            new += 1
            slots[at] = tag << _HALF | (group + one)
            for number in range(width):
                kept[group * width + np.uint64(number)] = words[number, row]
        ids[row] = group
    return new
