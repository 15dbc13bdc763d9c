"""A hash table of 64-bit words, in buckets of one cache line.

A table larger than the cache is as quick as its misses are few. A bucket holds whole words, so
one line, prefetched some rows earlier, settles most lookups; and all its words are compared
without a branch, because a mispredicted one would stall the prefetching.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.shard.cores import Cores
from shardjoin.shard.join.tables.bloom import WITH_FILTER, BloomFilter
from shardjoin.shard.keys.compare import mix
from shardjoin.shard.keys.jit import find_word, inline, kernel, prefetch
from shardjoin.shard.keys.views import Flags, Rows, Words, allocate, filled, read_only, values

# A bucket is five words, then in 32 bits each their row numbers, counted from 1, and minus the
# number of slots in use. So "the row number of slot 5" says whether a search must go on.
_SLOTS, _FULL = np.uint64(5), -5
_LINE, _HALVES, _NUMBERS = np.uint64(8), np.uint64(16), np.uint64(10)
_ROWS_PER_BUCKET = 2.5  # three would take a sixth less memory, and an eighth more time
BYTES_PER_ROW = 32  # at most, with a Bloom filter
_AHEAD = 64
_BLOCK = 8192  # words that are hashed, and then inserted
_FEWEST_SHARED = 1 << 15  # buckets
_PUT_OFF = -2
_SELECTIVE = 4  # a Bloom filter pays where less than one lookup in so many finds a row


class HashTable:
    def __init__(self, words: Words, absent: Flags, cores: Cores) -> None:
        self._words = words
        buckets = int(len(words) / _ROWS_PER_BUCKET) + 1
        lines = allocate(buckets * int(_LINE), np.int64)
        self._buckets = lines, lines.view(np.int32)
        self._bloom: BloomFilter | None = None
        self._lookups = self._hits = 0
        leaders = allocate(len(words), np.int32)
        _lead_themselves(absent, leaders)

        def fill(own: range) -> tuple[int, int]:
            lines[own.start * int(_LINE) : own.stop * int(_LINE)] = 0
            return _insert(*self._buckets, words, absent, own.start, own.stop, leaders)

        counts = cores.each(fill, cores.shares(buckets, _FEWEST_SHARED))
        repeats, put_off = map(sum, zip(*counts, strict=True))
        if put_off:
            repeats += _insert_put_off(*self._buckets, words, leaders)
        self.leaders: Rows | None = leaders if repeats else None

    @property
    def method(self) -> str:
        return "hash table" + WITH_FILTER * bool(self._bloom)

    def find(self, key: pa.Array) -> Rows:
        return self.find_words(values(key))

    def find_words(self, words: Words) -> Rows:
        if not (bloom := self._useful_filter()):
            return self._look_up(words, len(words))
        passing = bloom.passing_words(words)
        found = filled(len(words), -1, np.int32)
        found[passing] = self._look_up(read_only(words[passing]), len(words))
        return found

    def _useful_filter(self) -> BloomFilter | None:
        selective = self._hits * _SELECTIVE < self._lookups
        # The filter costs a pass over the right side, so wait until the misses have cost as much.
        if not selective or self._lookups * _SELECTIVE < len(self._words):
            return None
        self._bloom = self._bloom or BloomFilter(self._words)
        return self._bloom

    def _look_up(self, words: Words, out_of: int) -> Rows:
        found = allocate(len(words), np.int32)
        hits = _find(*self._buckets, words, found)
        self._hits += hits
        self._lookups += out_of
        return found


@inline
def _home(word: np.int64, lines: Words) -> np.uint64:
    """The bucket where the search for a word starts: the hash's high bits, scaled to the table."""
    return (mix(word) >> np.uint64(32)) * (np.uint64(len(lines)) // _LINE) >> np.uint64(32)


@inline
def _number(lines: Words, numbers: Rows, word: np.int64, bucket: np.uint64) -> int:
    """The word's row number if the bucket has it; else minus the number of its slots in use."""
    slot = min(find_word(lines, bucket * _LINE, word), _SLOTS)
    return numbers[bucket * _HALVES + _NUMBERS + slot]  # type: ignore[no-any-return]


@inline
def _seek(lines: Words, numbers: Rows, word: np.int64, bucket: np.uint64) -> tuple[np.uint64, int]:
    """The word's bucket and row number; or the bucket that has room for it, and no more than 0."""
    while True:
        number = _number(lines, numbers, word, bucket)
        if number != _FULL:
            return bucket, number
        bucket = (bucket + np.uint64(1)) % (np.uint64(len(lines)) // _LINE)


@inline
def _put(lines: Words, numbers: Rows, bucket: np.uint64, word: np.int64, row: int) -> None:
    at = bucket * _HALVES + _NUMBERS
    slot = np.uint64(-numbers[at + _SLOTS])
    lines[bucket * _LINE + slot], numbers[at + slot] = word, row + 1
    numbers[at + _SLOTS] -= 1


@kernel
def _lead_themselves(absent: Flags, leaders: Rows) -> None:
    for i in range(len(leaders)):
        leaders[i] = -1 if len(absent) and absent[i] else i


@kernel
def _insert(
    lines: Words, numbers: Rows, words: Words, absent: Flags, start: int, stop: int, leaders: Rows
) -> tuple[int, int]:
    """The words whose search starts in these buckets, which no other thread touches.

    Gives how many were repeats, and how many were put off since their search would go beyond.
    """
    repeats = put_off = 0
    rows, homes = np.empty(_BLOCK, np.uint32), np.zeros(_BLOCK + _AHEAD, np.uint32)
    for first in range(0, len(words), _BLOCK):
        count = np.uint64(0)
        for i in range(first, min(first + _BLOCK, len(words))):
            rows[count] = i
            homes[count] = home = _home(words[np.uint64(i)], lines)
            count += np.uint64(home - np.uint64(start) < np.uint64(stop - start))
        for own in range(count):
            prefetch(lines, homes[own + np.uint64(_AHEAD)] * _LINE)
            row, bucket = rows[own], np.uint64(homes[own])
            if len(absent) and absent[row]:
                continue
            number = _number(lines, numbers, words[row], bucket)
            while number == _FULL and bucket + np.uint64(1) < np.uint64(stop):
                bucket += np.uint64(1)
                number = _number(lines, numbers, words[row], bucket)
            if number > 0:
                leaders[row] = number - 1
                repeats += 1
            elif number == _FULL:
                leaders[row] = _PUT_OFF
                put_off += 1
            else:
                _put(lines, numbers, bucket, words[row], row)
    return repeats, put_off


@kernel
def _insert_put_off(lines: Words, numbers: Rows, words: Words, leaders: Rows) -> int:
    repeats = 0
    for row in range(len(words)):
        if leaders[row] == _PUT_OFF:
            bucket, number = _seek(lines, numbers, words[row], _home(words[row], lines))
            leaders[row] = number - 1 if number > 0 else row
            if number > 0:
                repeats += 1
            else:
                _put(lines, numbers, bucket, words[row], row)
    return repeats


@kernel
def _find(lines: Words, numbers: Rows, words: Words, found: Rows) -> int:
    """Hashes in a pass of their own: the shorter the second loop, the more misses overlap."""
    hits = 0
    for i in range(len(words)):
        found[i] = _home(words[i], lines)
    for i in range(len(words)):
        prefetch(lines, np.uint64(found[np.uint64(min(i + _AHEAD, len(words) - 1))]) * _LINE)
        number = _seek(lines, numbers, words[i], np.uint64(found[i]))[1]
        found[i] = max(number, 0) - 1
        hits += number > 0
    return hits
