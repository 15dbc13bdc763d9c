"""Keys that lie close together index an array: no hashing, no collisions and no comparing."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shard.keys.jit import kernel, prefetch
from shard.keys.views import Flags, Rows, Words, allocate, filled, values

_AHEAD = 32


def suits_direct(span: int, rows: int) -> bool:
    """If it is no larger than a hash table would be, or tiny anyway."""
    return span <= 6 * rows + 4096


class DirectTable:
    method = "direct table"

    def __init__(self, words: Words, absent: Flags, low: int, high: int) -> None:
        self._low = low
        self._slots = filled(high - low + 2, -1, np.int32)  # the last is for keys out of range
        leaders = allocate(len(words), np.int32)
        repeats = _insert(self._slots, low, words, absent, leaders)
        self.leaders: Rows | None = leaders if repeats else None

    def find(self, key: pa.Array) -> Rows:
        found = allocate(len(key), np.int32)
        _find(self._slots, self._low, values(key), found)
        return found


@kernel
def _insert(slots: Rows, low: int, words: Words, absent: Flags, leaders: Rows) -> int:
    repeats = 0
    for i in range(len(words)):
        prefetch(slots, words[np.uint64(min(i + _AHEAD, len(words) - 1))] - low)
        if len(absent) and absent[i]:
            leaders[i] = -1
            continue
        slot = np.uint64(words[i] - low)
        leader = i if slots[slot] < 0 else slots[slot]
        leaders[i] = slots[slot] = leader
        repeats += leader != i
    return repeats


@kernel
def _find(slots: Rows, low: int, words: Words, found: Rows) -> None:
    outside = np.uint64(len(slots) - 1)
    for i in range(len(words)):
        found[i] = slots[min(np.uint64(words[i]) - np.uint64(low), outside)]
