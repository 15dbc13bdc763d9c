"""A Bloom filter whose bits for one key share a word: one load, and no branch to mispredict."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shard.keys.compare import mix
from shard.keys.jit import inline, kernel
from shard.keys.views import Rows, Words, allocate, filled

_KEYS_PER_WORD = 3  # with three bits for each, about one miss in 200 passes


class BloomFilter:
    def __init__(self, words: Words) -> None:
        self._bits = filled(len(words) // _KEYS_PER_WORD + 1, 0, np.uint64)
        _add(self._bits, words)

    def passing(self, words: Words) -> Rows:
        """The rows whose word may be among the filter's."""
        rows = allocate(len(words), np.int32)
        return rows[: _passing(self._bits, words, rows)]


@inline
def _place(word: np.int64, size: int) -> tuple[np.uint64, np.uint64]:
    hash_, one, six = mix(word), np.uint64(1), np.uint64(63)
    first, second, third = hash_ >> np.uint64(14), hash_ >> np.uint64(20), hash_ >> np.uint64(26)
    mask = one << (first & six) | one << (second & six) | one << (third & six)
    return (hash_ >> np.uint64(32)) * np.uint64(size) >> np.uint64(32), mask


@kernel
def _add(bits: NDArray[np.uint64], words: Words) -> None:
    for i in range(len(words)):
        at, mask = _place(words[i], len(bits))
        bits[at] |= mask


@kernel
def _passing(bits: NDArray[np.uint64], words: Words, rows: Rows) -> int:
    count = 0
    for i in range(len(words)):
        at, mask = _place(words[i], len(bits))
        rows[np.uint64(count)] = i
        count += bits[at] & mask == mask
    return count
