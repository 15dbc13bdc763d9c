"""A stable radix sort of row numbers, a word at a time: each word orders what is still tied."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardjoin.shard.cores import ONE_CORE, Cores
from shardjoin.shard.keys.compare import leading_bytes
from shardjoin.shard.keys.jit import inline, kernel, prefetch
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.views import Bytes, Rows, Strings, Words, allocate, strings, values
from shardjoin.shard.keys.words import LOWEST

BYTES_PER_ROW = 28  # two copies of each word and row number, and the list of ties
_SMALL = 24  # so few rows are sorted by insertion
_CACHED_BITS = 16  # up to 2^this rows take one pass, with about a bucket for each
_SCATTER_BITS = 8  # more are first cut into so few buckets that the cache keeps their ends
_FEWEST_SHARED = 1 << 16
_TEXT_STEP = 7  # a string's word has so many of its bytes, then how many it has left


def sorted_order(
    keys: Sequence[Callable[[], pa.Array]],
    rows: int,
    check: Callable[[], None],
    cores: Cores = ONE_CORE,
) -> Rows:
    """Row numbers in the order of int64 or large_binary keys, each made only if ties remain."""
    sorting = _Sorting(rows, check, cores)
    ties = np.array([[0, rows]], np.int32)
    for number, make_key in enumerate(keys, 1):
        if rows < 2 or not len(ties):
            break
        if is_text(key := make_key()):
            ties = sorting.by_text(strings(key), ties)
        else:
            sorting.by_words(values(key), ties)
            ties = sorting.still_tied(ties) if number < len(keys) else ties
    return sorting.order


class _Sorting:
    """`ties` are ranges of `order`, as rows of (start, end), whose keys were equal so far."""

    def __init__(self, rows: int, check: Callable[[], None], cores: Cores) -> None:
        self.order, self._spare_order = allocate(rows, np.int32), allocate(rows, np.int32)
        self._words, self._spare_words = allocate(rows, np.int64), allocate(rows, np.int64)
        self._check, self._cores = check, cores
        _count_up(self.order)

    def by_words(self, words: Words, ties: Rows) -> None:
        _load_words(words, self.order, ties, self._words)
        self._sort(ties)

    def by_text(self, text: Strings, ties: Rows) -> Rows:
        equal: list[Rows] = []
        while len(ties):
            _load_text(*text, len(equal) * _TEXT_STEP, self.order, ties, self._words)
            self._sort(ties)
            ties = self.still_tied(ties)
            ended = self._words[ties[:, 0]] & 0xFF <= _TEXT_STEP
            equal.append(ties[ended])
            ties = ties[~ended]
        return np.concatenate(equal)

    def _sort(self, ties: Rows) -> None:
        self._check()
        if self._cores.count == 1 or len(self.order) < 2 * _FEWEST_SHARED:
            _sort_ranges(self._words, self.order, ties, self._spare_words, self._spare_order)
            return
        if len(ties) == 1:
            ties = _split(self._words, self.order, ties, self._spare_words, self._spare_order)
        firsts = np.cumsum(ties[:, 1] - ties[:, 0])
        shares = self._cores.shares(int(firsts[-1]) if len(ties) else 0, _FEWEST_SHARED)
        cuts = np.searchsorted(firsts, [share.start for share in shares[1:]])
        self._cores.each(self._sort_share, (own for own in np.split(ties, cuts) if len(own)))

    def _sort_share(self, ties: Rows) -> None:
        own = slice(ties[:, 0].min(), ties[:, 1].max())
        _sort_ranges(self._words, self.order, ties, self._spare_words[own], self._spare_order[own])

    def still_tied(self, ties: Rows) -> Rows:
        count = _find_ties(self._words, ties, self._spare_order)
        return self._spare_order[:count].reshape(-1, 2).copy()


@kernel
def _count_up(rows: Rows) -> None:
    for i in range(len(rows)):
        rows[i] = i


@kernel
def _load_words(source: Words, order: Rows, ties: Rows, words: Words) -> None:
    for tie in range(len(ties)):
        for i in range(np.uint32(ties[tie, 0]), np.uint32(ties[tie, 1])):
            words[i] = source[np.uint32(order[i])]


@kernel
def _load_text(
    offsets: Words, data: Bytes, depth: int, order: Rows, ties: Rows, words: Words
) -> None:
    last = len(order) - 1
    for tie in range(len(ties)):
        for i in range(ties[tie, 0], ties[tie, 1]):
            prefetch(offsets, order[min(i + 16, last)])
            prefetch(data, offsets[order[min(i + 8, last)]] + depth)
            start = offsets[order[i]] + depth
            left = min(offsets[order[i] + 1] - start, _TEXT_STEP + 1)
            words[i] = ((np.int64(leading_bytes(data, start, left)) & ~0xFF) | left) ^ LOWEST


@kernel
def _find_ties(words: Words, ranges: Rows, out: Rows) -> int:
    count = 0
    for number in range(len(ranges)):
        start, end = np.int64(ranges[number, 0]), np.int64(ranges[number, 1])
        for i in range(start + 1, end + 1):
            if i == end or words[np.uint64(i)] != words[np.uint64(i - 1)]:
                if i - start > 1:
                    out[count], out[count + 1] = start, i
                    count += 2
                start = np.int64(i)
    return count


@kernel
def _sort_ranges(
    words: Words, order: Rows, ranges: Rows, spare_words: Words, spare_order: Rows
) -> None:
    """Cuts each range into buckets by the highest bits that differ within it, and so on."""
    counts = np.empty(min(2 * len(words), 1 << _CACHED_BITS), np.uint32)
    stack = np.empty((len(spare_words) // _SMALL + 1, 2), np.int64)
    for number in range(len(ranges)):
        stack[0, 0], stack[0, 1] = ranges[number, 0], ranges[number, 1]
        depth = 1
        while depth:
            depth -= 1
            start, end = stack[depth, 0], stack[depth, 1]
            keys, rows = words[start:end], order[start:end]
            if len(keys) <= _SMALL:
                _insert_each(keys, rows, keys, rows)
                continue
            from_keys, from_rows = spare_words[: len(keys)], spare_order[: len(keys)]
            buckets = _distribute(keys, rows, counts, from_keys, from_rows)
            done = low = 0
            for bucket in range(buckets):
                high = counts[bucket]
                if high - low > _SMALL:
                    # The small buckets since the last large one are finished in one sweep.
                    _insert_each(
                        from_keys[done:low], from_rows[done:low], keys[done:low], rows[done:low]
                    )
                    for i in range(np.uint32(low), high):
                        keys[i], rows[i] = from_keys[i], from_rows[i]
                    stack[depth, 0], stack[depth, 1] = start + low, start + high
                    depth += 1
                    done = high
                low = high
            _insert_each(from_keys[done:low], from_rows[done:low], keys[done:low], rows[done:low])


@kernel
def _split(words: Words, order: Rows, whole: Rows, spare_words: Words, spare_order: Rows) -> Rows:
    """The first cut of `_sort_ranges`, whose buckets several threads can then sort."""
    start, end = whole[0, 0], whole[0, 1]
    keys, rows, ends = words[start:end], order[start:end], np.empty(1 << _SCATTER_BITS, np.uint32)
    buckets = _distribute(keys, rows, ends, spare_words, spare_order)
    ranges = np.empty((buckets, 2), np.int32)
    for bucket in range(buckets):
        ranges[bucket, 0] = start + (ends[bucket - 1] if bucket else 0)
        ranges[bucket, 1] = start + ends[bucket]
    for i in range(len(keys) if buckets else 0):
        keys[i], rows[i] = spare_words[i], spare_order[i]
    return ranges


@inline
def _distribute(
    keys: Words, rows: Rows, ends: NDArray[np.uint32], to_keys: Words, to_rows: Rows
) -> int:
    """Gives the number of buckets, with their `ends`; or 0 if the keys are in order already."""
    low, high, descents = keys[0], keys[0], 0
    for i in range(len(keys) - 1):
        low, high = min(low, keys[i + 1]), max(high, keys[i + 1])
        descents += keys[i + 1] < keys[i]
    if not descents:
        return 0
    most = 1 << _SCATTER_BITS if len(keys) > 1 << _CACHED_BITS else min(2 * len(keys), len(ends))
    span, shift = np.uint64(high) - np.uint64(low), np.uint64(0)
    while span >> shift >= np.uint64(most):
        shift += np.uint64(1)
    buckets = int(np.int64(span >> shift)) + 1
    for bucket in range(buckets):
        ends[bucket] = 0
    for i in range(len(keys)):
        ends[np.uint64(keys[i] - low) >> shift] += 1
    total = 0
    for bucket in range(buckets):
        ends[bucket], total = total, total + ends[bucket]
    for i in range(len(keys)):
        key = keys[i]
        at = ends[np.uint64(key - low) >> shift]
        ends[np.uint64(key - low) >> shift] = at + 1
        to_keys[at], to_rows[at] = key, rows[i]
    return buckets


@inline
def _insert_each(keys: Words, rows: Rows, to_keys: Words, to_rows: Rows) -> None:
    one = np.uint64(1)
    for i in range(len(keys)):
        key, row, at = keys[i], rows[i], np.uint64(i)
        while at and to_keys[at - one] > key:
            to_keys[at], to_rows[at] = to_keys[at - one], to_rows[at - one]
            at -= one
        to_keys[at], to_rows[at] = key, row
