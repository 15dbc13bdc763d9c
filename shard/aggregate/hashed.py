"""Hash tables from a key to the number of its group. Slots hold that number plus one; 0 is free."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import DataType
from shardjoin.shard.aggregate.packing import Packing
from shardjoin.shard.aggregate.state import grown
from shardjoin.shard.aggregate.tables import Found
from shardjoin.shard.aggregate.wide import to_word_rows
from shardjoin.shard.keys.compare import compare_rows, hash_rows, mix
from shardjoin.shard.keys.jit import inline, kernel, prefetch
from shardjoin.shard.keys.views import Strings, allocate, filled

_AHEAD = 16  # how many rows before its turn a slot is fetched
_CACHED_GROUPS = 8192
_FIRST_ROOM = 1024
_MOST_GROWTH = 8  # a batch's first rows open more groups than its later ones
_ONE, _HALF, _LOW_HALF = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Search(NamedTuple):
    """How far a batch has come. A kernel goes on until the rows end or `capacity` is reached."""

    ids: np.ndarray
    firsts: np.ndarray
    before: int  # the groups that there were before this batch
    row: int
    groups: int
    capacity: int
    shift: np.uint64  # takes a hash to its slot


class HashedTable(ABC):
    """Grows as groups come, not as rows do: most rows of a large batch open no group."""

    def __init__(self) -> None:
        self._slots = np.zeros(0, np.uint64)
        self._size = 0  # in slots

    @abstractmethod
    def _grow(self, size: int) -> None:
        """Move the groups to so many slots."""

    def _search(self, run: Callable[[Search], tuple[int, int]], rows: int, count: int) -> Found:
        found, row, groups = Found.room_for(rows), 0, count
        while row < rows:
            if groups >= _capacity(self._size):
                likely = min(count + (groups - count) * rows // max(row, 1), _MOST_GROWTH * groups)
                self._size = 1 << (2 * max(likely, _FIRST_ROOM) - 1).bit_length()
                self._grow(self._size)
            limits = _capacity(self._size), _shift(self._size)
            row, groups = run(Search(found.ids, found.firsts, count, row, groups, *limits))
        return found.with_new(groups - count)


class CodeTable(HashedTable):
    """A slot holds a code and its group side by side."""

    method = "hash table of packed keys"

    def __init__(self, packing: Packing, most_groups: int) -> None:
        super().__init__()
        self._most_groups = most_groups
        self._packing = packing.widest()

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes

    def find(self, lanes: list[np.ndarray], rows: int, count: int) -> Found | None:
        """None if the rows do not fit its packing, or it has its most groups."""
        if count > self._most_groups:
            return None
        is_code = len(lanes) == 1 and lanes[0].dtype == np.int64
        if (codes := lanes[0] if is_code else self._packing.pack(lanes, rows)) is None:
            return None
        words = codes.view(np.uint64)
        return self._search(lambda search: _find_codes(words, self._slots, search), rows, count)

    def _grow(self, size: int) -> None:
        old, self._slots = self._slots, filled(2 * size, 0, np.uint64)
        _move_codes(old, self._slots, _shift(size))


class TaggedTable(HashedTable):
    """A slot holds the high half of a hash above its group, whose key lies apart."""

    def _grow(self, size: int) -> None:
        old, self._slots = self._slots, filled(size, 0, np.uint64)
        _move_tags(old, self._slots, _shift(size))


class WordsTable(TaggedTable):
    """Comparing a fixed number of words is several times as quick as comparing encoded bytes."""

    method = "hash table of words"

    def __init__(self, types: Sequence[DataType], widths: Sequence[int]) -> None:
        super().__init__()
        self._to_words = partial(to_word_rows, types, widths)
        self._kept = np.zeros(0, np.uint64)  # the words of each group in turn

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._kept.nbytes

    def find(self, arrays: Sequence[pa.Array], rows: int, count: int) -> Found | None:
        """None if a string is too long for it."""
        if (words := self._to_words(arrays, rows)) is None:
            return None
        hashes = allocate(rows, np.uint64)
        _hash_words(words, hashes)

        def run(search: Search) -> tuple[int, int]:
            self._kept = grown(self._kept, min(search.capacity, count + rows) * len(words))
            return _find_words(words, hashes, self._slots, self._kept, search)

        return self._search(run, rows, count)


class BytesTable(TaggedTable):
    """For any key."""

    method = "hash table"

    def __init__(self) -> None:
        super().__init__()
        self._offsets = np.zeros(1, np.int64)
        self._data = np.zeros(0, np.uint8)

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._offsets.nbytes + self._data.nbytes

    def find(self, keys: Strings, rows: int, count: int) -> Found:
        self._data = grown(self._data, self._offsets[count] + keys.offsets[-1] - keys.offsets[0])
        hashes = hash_rows(keys)

        def run(search: Search) -> tuple[int, int]:
            self._offsets = grown(self._offsets, min(search.capacity, count + rows) + 1)
            return _find_bytes(*keys, hashes, self._slots, self._offsets, self._data, search)

        return self._search(run, rows, count)


def _capacity(slots: int) -> int:
    return 5 * slots // 8


def _shift(slots: int) -> np.uint64:
    """A hash's high bits choose its slot."""
    return np.uint64(65 - slots.bit_length())


@inline
def _group_in(slot: np.uint64) -> np.uint64:
    return (slot & _LOW_HALF) - _ONE


# A row counted from `max(start, 0)` cannot be negative, which spares numba a test at each index.


@kernel
def _find_codes(codes: np.ndarray, slots: np.ndarray, search: Search) -> tuple[int, int]:
    ids, firsts, before, start, groups, capacity, shift = search
    two, mask = np.uint64(2), np.uint64(len(slots) - 1)
    for row in range(max(start, 0), len(ids)):
        prefetch(slots, (mix(codes[np.uint64(min(row + _AHEAD, len(ids) - 1))]) >> shift) * two)
        code = codes[row]
        at = (mix(code) >> shift) * two
        while slots[at] != code and slots[at + _ONE] != 0:
            at = (at + two) & mask
        if slots[at + _ONE] == 0:
            if groups == capacity:
                return row, groups
            firsts[groups - before] = row
            groups += 1
            slots[at], slots[at + _ONE] = code, groups
        ids[row] = slots[at + _ONE] - _ONE
    return len(ids), groups


@kernel
def _hash_words(words: np.ndarray, hashes: np.ndarray) -> None:
    hashes[:] = 0
    for lane in words:
        for row in range(len(hashes)):
            hashes[row] = mix(hashes[row] * _ODD ^ lane[row])


@kernel
def _find_words(
    words: np.ndarray, hashes: np.ndarray, slots: np.ndarray, kept: np.ndarray, search: Search
) -> tuple[int, int]:
    ids, firsts, before, start, groups, capacity, shift = search
    mask, width = np.uint64(len(slots) - 1), np.uint64(len(words))
    for row in range(max(start, 0), len(ids)):
        prefetch(slots, hashes[np.uint64(min(row + _AHEAD, len(ids) - 1))] >> shift)
        tag, at = hashes[row] >> _HALF, hashes[row] >> shift
        while slots[at] != 0:
            group = _group_in(slots[at])
            if slots[at] >> _HALF == tag:
                unequal = np.uint64(0)
                for number in range(width):
                    unequal |= kept[group * width + np.uint64(number)] ^ words[number, row]
                if not unequal:
                    break
            at = (at + _ONE) & mask
        else:
            if groups == capacity:
                return row, groups
            group, firsts[groups - before] = np.uint64(groups), row
            groups += 1
            slots[at] = tag << _HALF | np.uint64(groups)
            for number in range(width):
                kept[group * width + np.uint64(number)] = words[number, row]
        ids[row] = group
    return len(ids), groups


@kernel
def _find_bytes(
    offsets: np.ndarray,
    data: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    kept_offsets: np.ndarray,
    kept: np.ndarray,
    search: Search,
) -> tuple[int, int]:
    ids, firsts, before, start, groups, capacity, shift = search
    mask = np.uint64(len(slots) - 1)
    for row in range(max(start, 0), len(ids)):
        if groups > _CACHED_GROUPS and row + 3 * _AHEAD < len(ids):
            # A slot leads to an offset, and that to the bytes: each is fetched a stage ahead.
            prefetch(slots, hashes[row + 3 * _AHEAD] >> shift)
            prefetch(kept_offsets, slots[hashes[row + 2 * _AHEAD] >> shift] & _LOW_HALF)
            likely = slots[hashes[row + _AHEAD] >> shift] & _LOW_HALF
            prefetch(kept, kept_offsets[max(likely, _ONE) - _ONE])
        tag, at = hashes[row] >> _HALF, hashes[row] >> shift
        while slots[at] != 0:
            group = int(np.int64(_group_in(slots[at])))
            if slots[at] >> _HALF == tag and not compare_rows(
                offsets, data, row, kept_offsets, kept, group
            ):
                break
            at = (at + _ONE) & mask
        else:
            if groups == capacity:
                return row, groups
            group, firsts[groups - before] = groups, row
            groups += 1
            slots[at] = tag << _HALF | np.uint64(groups)
            end, source, size = kept_offsets[group], offsets[row], offsets[row + 1] - offsets[row]
            for byte in range(size):
                kept[np.uint64(end + byte)] = data[np.uint64(source + byte)]
            kept_offsets[group + 1] = end + size
        ids[row] = group
    return len(ids), groups


@kernel
def _move_codes(old: np.ndarray, slots: np.ndarray, shift: np.uint64) -> None:
    two, mask = np.uint64(2), np.uint64(len(slots) - 1)
    for source in range(0, len(old), 2):
        if old[source + 1] != 0:
            at = (mix(old[source]) >> shift) * two
            while slots[at + _ONE] != 0:
                at = (at + two) & mask
            slots[at], slots[at + _ONE] = old[source], old[source + 1]


@kernel
def _move_tags(old: np.ndarray, slots: np.ndarray, shift: np.uint64) -> None:
    for slot in old:
        if slot != 0:
            at = slot >> shift
            while slots[at] != 0:
                at = (at + _ONE) & np.uint64(len(slots) - 1)
            slots[at] = slot
