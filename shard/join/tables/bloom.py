"""A Bloom filter whose bits for one key share a word: one load, and no branch to mispredict.

Keys that lie close together need no hash. Each value in their range has a bit, so no miss passes,
and keys that are probed in order read the bits in order.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardjoin.shard.keys.deferred import Held, Picked
from shardjoin.shard.keys.jit import inline, kernel, prefetch
from shardjoin.shard.keys.views import Rows, Words, allocate, filled, read_only, values
from shardjoin.shard.keys.words import LOWEST

WITH_FILTER = " with Bloom filter"

_ODD = np.uint64(0xD6E8FEB86659FD93)
_AHEAD = np.uint64(256)
_EVERY_ROW = np.zeros(0, np.int32)
_KEYS_PER_WORD = 3  # about one miss in 200 passes
_FREE_BITS, _BITS_PER_KEY = 1 << 23, 64  # the widest range that has a bit for each value
# Sets of four bits, of which a key's hash picks one.
_BITS = np.random.default_rng(0).integers(0, 64, (4, 1024), np.uint64)
_MASKS = np.bitwise_or.reduce(np.uint64(1) << _BITS)


class BloomFilter:
    def __init__(self, words: Words) -> None:
        low, high = (int(words.min()), int(words.max())) if len(words) else (0, 0)
        self._low = low if high - low < max(_FREE_BITS, _BITS_PER_KEY * len(words)) else None
        if self._low is None:
            self._bits = filled(len(words) // _KEYS_PER_WORD + 1, 0, np.uint64)
            _add(self._bits, words)
        else:  # the last word stays empty, for all that lies outside
            self._bits = filled((high - low) // 64 + 2, 0, np.uint64)
            _add_close(self._bits, low, words)

    def passing(self, key: Held) -> Rows:
        """The rows of an integer column that may be among the filter's, made by `to_words`."""
        array, picked = key if isinstance(key, Picked) else (key, _EVERY_ROW)
        numbers = values(array)
        if isinstance(key, Picked) and not len(picked):
            return picked
        if numbers.dtype == np.uint64:
            return self._passing(numbers.view(np.int64), LOWEST, picked)
        return self._passing(numbers, np.int64(0), picked)

    def passing_words(self, words: Words) -> Rows:
        return self._passing(words, np.int64(0), _EVERY_ROW)

    def _passing(self, numbers: NDArray[Any], flip: np.int64, picked: Rows) -> Rows:
        rows, picked = allocate(len(picked) or len(numbers), np.int32), read_only(picked.view())
        if self._low is None:
            return rows[: _passing(self._bits, numbers, flip, picked, rows)]
        low = np.int64(self._low) ^ flip  # to flip the top bit is to add it
        return rows[: _passing_close(self._bits, low, numbers, picked, rows)]


@inline
def _place(word: np.int64, size: int) -> tuple[np.uint64, np.uint64]:
    hash_ = (np.uint64(word) ^ np.uint64(word) >> np.uint64(32)) * _ODD
    mask = _MASKS[hash_ >> np.uint64(22) & np.uint64(len(_MASKS) - 1)]
    return (hash_ >> np.uint64(32)) * np.uint64(size) >> np.uint64(32), mask


@kernel
def _add(bits: NDArray[np.uint64], words: Words) -> None:
    for i in range(len(words)):
        at, mask = _place(words[i], len(bits))
        bits[at] |= mask


@kernel
def _passing(
    bits: NDArray[np.uint64], numbers: NDArray[Any], flip: np.int64, picked: Rows, rows: Rows
) -> int:
    count = 0
    for i in range(len(rows)):
        row = np.uint64(np.uint32(picked[i])) if len(picked) else np.uint64(i)
        prefetch(numbers, row + _AHEAD)  # amid the filter's loads, the processor does so too late
        at, mask = _place(np.int64(numbers[row]) ^ flip, len(bits))
        rows[np.uint64(count)] = i
        count += bits[at] & mask == mask
    return count


@kernel
def _add_close(bits: NDArray[np.uint64], low: int, words: Words) -> None:
    for i in range(len(words)):
        place = np.uint64(words[i]) - np.uint64(low)
        bits[place >> np.uint64(6)] |= np.uint64(1) << (place & np.uint64(63))


@kernel
def _passing_close(
    bits: NDArray[np.uint64], low: np.int64, numbers: NDArray[Any], picked: Rows, rows: Rows
) -> int:
    count, outside = np.uint64(0), np.uint64(len(bits) - 1)
    for i in range(len(rows)):
        row = np.uint64(np.uint32(picked[i])) if len(picked) else np.uint64(i)
        prefetch(numbers, row + _AHEAD)
        place = np.uint64(np.int64(numbers[row])) - np.uint64(low)
        rows[count] = i
        count += bits[min(place >> np.uint64(6), outside)] >> (place & np.uint64(63)) & np.uint64(1)
    return int(count)
