"""Keys with gaps between them: a bit for each value in their range, and a count of the bits before.

    keys 3 4 9   ->   bits 1 1 0 0 0 0 1   ->   9 is the third key

That takes a quarter of a byte for each value where a direct table takes four, so it stays in the
cache, and keys that are looked up in order read it in order.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardjoin.shard.keys.jit import count_bits, inline, kernel
from shardjoin.shard.keys.views import Flags, Rows, Words, allocate, filled, values

_VALUES_PER_KEY, _FREE_VALUES = 96, 1 << 18  # about the size of a hash table, or tiny
_MOST_VALUES = 1 << 25  # a lookup has two loads, which must not both miss the cache
_ONE, _HALF, _LOG_HALF, _LAST = np.uint64(1), np.uint64(32), np.uint64(5), np.uint64(31)

# Each has 32 values' bits in its low half, and in its high half the number of keys before them.
Blocks = NDArray[np.uint64]


class RankedKeyTable:
    method = "ranked bitmap"

    def __init__(self, words: Words, absent: Flags, low: int, high: int) -> None:
        self._low = np.uint64(low % 2**64)
        self._blocks = filled((high - low) // 32 + 2, 0, np.uint64)  # the last is for all others
        self._firsts = filled(len(words) + 1, -1, np.int32)  # by rank, from 1
        leaders = allocate(len(words), np.int32)
        repeats = _insert(self._blocks, self._firsts, self._low, words, absent, leaders)
        self.leaders: Rows | None = leaders if repeats else None

    @staticmethod
    def suits(rows: int, low: int, high: int) -> bool:
        return high - low < min(_VALUES_PER_KEY * rows + _FREE_VALUES, _MOST_VALUES)

    def find(self, key: pa.Array) -> Rows:
        found = allocate(len(key), np.int32)
        _find(self._blocks, self._firsts, self._low, values(key), found)
        return found


@inline
def _rank(blocks: Blocks, place: np.uint64) -> np.uint64:
    """From 1, or 0 if the value is no key."""
    block = blocks[min(place >> _LOG_HALF, np.uint64(len(blocks) - 1))]
    up_to = block << (np.uint64(63) - (place & _LAST))
    return np.uint64(((block >> _HALF) + count_bits(up_to)) * (up_to >> np.uint64(63)))


@kernel
def _insert(
    blocks: Blocks, firsts: Rows, low: np.uint64, words: Words, absent: Flags, leaders: Rows
) -> int:
    for i in range(len(words)):
        if not (len(absent) and absent[i]):
            place = np.uint64(words[i]) - low
            blocks[place >> _LOG_HALF] |= _ONE << (place & _LAST)
    before = np.uint64(0)
    for i in range(len(blocks)):
        count = count_bits(blocks[i])
        blocks[i] |= before << _HALF
        before += count
    repeats = 0
    for i in range(len(words)):
        if len(absent) and absent[i]:
            leaders[i] = -1
            continue
        rank = _rank(blocks, np.uint64(words[i]) - low)
        leader = i if firsts[rank] < 0 else firsts[rank]
        leaders[i] = firsts[rank] = leader
        repeats += leader != i
    return repeats


@kernel
def _find(blocks: Blocks, firsts: Rows, low: np.uint64, words: Words, found: Rows) -> None:
    for i in range(len(words)):
        found[i] = firsts[_rank(blocks, np.uint64(words[i]) - low)]
