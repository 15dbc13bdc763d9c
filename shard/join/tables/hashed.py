"""A hash table of 64-bit words, in buckets of one cache line.

A table larger than the cache is as quick as its misses are few. A bucket holds whole words, so
one line, prefetched some rows earlier, settles 99 lookups in 100; and all its words are compared
without a branch, because a mispredicted one would stall the prefetching.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shard.join.tables.bloom import BloomFilter
from shard.keys.compare import mix
from shard.keys.jit import inline, kernel, prefetch
from shard.keys.views import Flags, Rows, Words, allocate, filled, read_only, values

# A bucket is five words, their five row numbers counted from 1, and how many slots are in use.
_SLOTS, _LINE = 5, 8  # as words of 64 bits
_NUMBERS, _COUNT = 10, 15  # as numbers of 32 bits
_ROWS_PER_BUCKET = 2
BYTES_PER_ROW = 8 * _LINE // _ROWS_PER_BUCKET
_AHEAD = 32
_SELECTIVE = 4  # a Bloom filter pays where less than one lookup in so many finds a row


class HashTable:
    def __init__(self, words: Words, absent: Flags) -> None:
        self._words = words
        lines = filled((len(words) // _ROWS_PER_BUCKET + 1) * _LINE, 0, np.int64).reshape(-1, _LINE)
        self._buckets = lines, lines.view(np.int32)
        self._bloom: BloomFilter | None = None
        self._lookups = self._hits = 0
        leaders = allocate(len(words), np.int32)
        repeats = _insert(*self._buckets, words, absent, leaders)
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
        hits = _find(*self._buckets, words, found)
        self._hits += hits
        self._lookups += out_of
        return found


@inline
def _home(word: np.int64, buckets: int) -> np.uint64:
    """The bucket where the search for a word starts: the hash's high bits, scaled to the table."""
    return (mix(word) >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)


@inline
def _seek(words: Words, numbers: Rows, word: np.int64) -> tuple[np.uint64, int]:
    """The word's bucket and row; or the bucket that has room for it, and -1."""
    bucket = _home(word, len(words))
    while True:
        number = 0
        for slot in range(_SLOTS):
            number |= numbers[bucket, _NUMBERS + slot] * (words[bucket, slot] == word)
        if (numbers[bucket, _COUNT] < _SLOTS) | (number > 0):
            return bucket, number - 1
        bucket = bucket + np.uint64(1) if bucket + np.uint64(1) < len(words) else np.uint64(0)


@kernel
def _insert(words: Words, numbers: Rows, keys: Words, absent: Flags, leaders: Rows) -> int:
    repeats = 0
    for i in range(len(keys)):
        ahead = keys[np.uint64(min(i + _AHEAD, len(keys) - 1))]
        prefetch(words, _home(ahead, len(words)) * np.uint64(_LINE))
        if len(absent) and absent[i]:
            leaders[i] = -1
            continue
        bucket, leader = _seek(words, numbers, keys[i])
        if leader < 0:
            slot = np.uint32(numbers[bucket, _COUNT])
            words[bucket, slot], numbers[bucket, np.uint32(_NUMBERS + slot)] = keys[i], i + 1
            numbers[bucket, _COUNT] += 1
        leaders[i] = i if leader < 0 else leader
        repeats += leader >= 0
    return repeats


@kernel
def _find(words: Words, numbers: Rows, keys: Words, found: Rows) -> int:
    hits = 0
    for i in range(len(keys)):
        ahead = keys[np.uint64(min(i + _AHEAD, len(keys) - 1))]
        prefetch(words, _home(ahead, len(words)) * np.uint64(_LINE))
        found[i] = _seek(words, numbers, keys[i])[1]
        hits += found[i] >= 0
    return hits
