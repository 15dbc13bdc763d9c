"""Sorted keys need no table: sorted lookups walk along them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.shard.keys.compare import compare_rows
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.search import is_text, position, value_at
from shardjoin.shard.keys.views import Bytes, Rows, Words, allocate, strings, values

_FIRST_LEAP = 64


class OrderedKeys:
    """Neither these keys nor those that are looked up may be NULL."""

    method = "merge"

    def __init__(self, key: pa.Array) -> None:
        self._key = key
        leaders = allocate(len(key), np.int32)
        if is_text(key):
            repeats = _lead_text(*strings(key), leaders)
        else:
            repeats = _lead_words(values(key), leaders)
        self.leaders: Rows | None = leaders if repeats else None

    def find(self, key: pa.Array) -> Rows:
        found = allocate(len(key), np.int32)
        start = position(self._key, value_at(key, 0), "left")
        if is_text(key):
            _merge_text(*strings(key), *strings(self._key), start, found)
        else:
            _merge_words(values(key), values(self._key), start, found)
        return found


def rows_among(words: Words, wanted: Words) -> Rows:
    """The rows of sorted words that equal one of a few, which are sorted too."""
    rows = allocate(len(words), np.int32)
    return rows[: _gallop(words, wanted, rows)]


@kernel
def _gallop(words: Words, wanted: Words, rows: Rows) -> int:
    at = count = 0
    for word in wanted:
        size = _FIRST_LEAP
        while at + size < len(words) and words[np.uint64(at + size)] < word:
            at, size = at + size, 2 * size
        size = min(size + 1, len(words) - at)
        while size > 1:  # a bisection with no branch to mispredict
            half = size // 2
            at += half * (words[np.uint64(at + half - 1)] < word)
            size -= half
        while at < len(words) and words[np.uint64(at)] == word:
            rows[np.uint64(count)] = at
            at, count = at + 1, count + 1
    return count


@kernel
def _lead_words(words: Words, leaders: Rows) -> int:
    """Gives the number of repeats. With none, `leaders` is left as it is."""
    repeats = 0
    for i in range(len(words) - 1):
        repeats += words[i + 1] == words[i]
    if repeats:
        leader = leaders[0] = 0
        for i in range(len(words) - 1):
            leader = leader if words[i + 1] == words[i] else i + 1
            leaders[i + 1] = leader
    return repeats


@kernel
def _lead_text(offsets: Words, data: Bytes, leaders: Rows) -> int:
    repeats = leader = leaders[0] = 0
    for i in range(len(leaders) - 1):
        same = compare_rows(offsets, data, i, offsets, data, i + 1) == 0
        leader = leader if same else i + 1
        leaders[i + 1] = leader
        repeats += same
    return repeats


@kernel
def _merge_words(left: Words, right: Words, start: int, found: Rows) -> None:
    j, last = np.uint64(min(start, len(right) - 1)), np.uint64(len(right) - 1)
    for i in range(len(left)):
        while right[j] < left[i] and j < last:
            j += np.uint64(1)
        found[i] = np.int64(j) if right[j] == left[i] else -1


@kernel
def _merge_text(
    offsets: Words, data: Bytes, right_offsets: Words, right_data: Bytes, j: int, found: Rows
) -> None:
    for i in range(len(found)):
        order = -1
        while j < len(right_offsets) - 1:
            order = compare_rows(right_offsets, right_data, j, offsets, data, i)
            if order >= 0:
                break
            j += 1
        found[i] = j if order == 0 else -1
