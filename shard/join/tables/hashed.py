"""A hash table of 64-bit words, with linear probing.

A slot holds the word beside its row, so a lookup touches one cache line, and that line is
prefetched some rows earlier.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shard.join.tables.bloom import BloomFilter
from shard.keys.compare import mix
from shard.keys.jit import inline, kernel, prefetch
from shard.keys.views import Flags, Rows, Words, allocate, filled, read_only, values

BYTES_PER_ROW = 32
_AHEAD = 32
_CACHED_ROWS = 1 << 16  # a table of so few stays in the cache even if it is kept emptier
_SELECTIVE = 4  # a Bloom filter pays where less than one lookup in so many finds a row


class HashTable:
    def __init__(self, words: Words, absent: Flags) -> None:
        capacity = 2 * len(words) + 2 * min(len(words), _CACHED_ROWS) + 1
        self._words = words
        self._slots = filled(2 * capacity, -1, np.int64)  # word, row, word, row…
        self._bloom: BloomFilter | None = None
        self._lookups = self._hits = 0
        leaders = allocate(len(words), np.int32)
        repeats = _insert(self._slots, words, absent, leaders)
        self.leaders: Rows | None = leaders if repeats else None

    @property
    def method(self) -> str:
        return "hash table with Bloom filter" if self._bloom else "hash table"

    def find(self, key: pa.Array) -> Rows:
        return self.find_words(values(key))

    def find_words(self, words: Words) -> Rows:
        selective = self._hits * _SELECTIVE < self._lookups
        # The filter costs a pass over the right side, so wait until the misses have cost as much.
        if not selective or self._lookups * _SELECTIVE < len(self._words):
            return self._look_up(words, len(words))
        self._bloom = self._bloom or BloomFilter(self._words)
        passing = self._bloom.passing(words)
        found = filled(len(words), -1, np.int32)
        found[passing] = self._look_up(read_only(words[passing]), len(words))
        return found

    def _look_up(self, words: Words, out_of: int) -> Rows:
        found = allocate(len(words), np.int32)
        hits = _find(self._slots, words, found)
        self._hits += hits
        self._lookups += out_of
        return found


@inline
def _home(word: np.int64, capacity: np.uint64) -> np.uint64:
    """Where the search for a word starts: the hash's high bits, scaled to the table."""
    return ((mix(word) >> np.uint64(32)) * capacity >> np.uint64(32)) * np.uint64(2)


@inline
def _seek(slots: Words, word: np.int64, at: np.uint64) -> np.uint64:
    """The slot that holds the word, or the empty one where it would be."""
    while slots[at] != word and slots[at + np.uint64(1)] >= 0:
        at += np.uint64(2)
        if at == np.uint64(len(slots)):
            at = np.uint64(0)
    return at


@kernel
def _insert(slots: Words, words: Words, absent: Flags, leaders: Rows) -> int:
    capacity, repeats = np.uint64(len(slots) // 2), 0
    for i in range(len(words)):
        prefetch(slots, _home(words[np.uint64(min(i + _AHEAD, len(words) - 1))], capacity))
        if len(absent) and absent[i]:
            leaders[i] = -1
            continue
        at = _seek(slots, words[i], _home(words[i], capacity))
        if slots[at + np.uint64(1)] < 0:
            slots[at], slots[at + np.uint64(1)] = words[i], i
        else:
            repeats += 1
        leaders[i] = slots[at + np.uint64(1)]
    return repeats


@kernel
def _find(slots: Words, words: Words, found: Rows) -> int:
    capacity, hits = np.uint64(len(slots) // 2), 0
    for i in range(len(words)):
        prefetch(slots, _home(words[np.uint64(min(i + _AHEAD, len(words) - 1))], capacity))
        found[i] = slots[_seek(slots, words[i], _home(words[i], capacity)) + np.uint64(1)]
        hits += found[i] >= 0
    return hits
