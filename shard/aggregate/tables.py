"""Ways from a key to the number of its group. Slots hold that number plus one; 0 is free."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shard.aggregate.packing import Packing
from shard.aggregate.state import GROUP_ID, grown
from shard.keys.compare import compare_rows, hash_rows, mix
from shard.keys.jit import kernel, prefetch
from shard.keys.views import Strings, allocate

_AHEAD = 16  # how many rows before its turn a slot is fetched
_CACHED_GROUPS = 8192
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)


@dataclass(frozen=True, slots=True)
class Found:
    ids: np.ndarray  # each row's group
    firsts: np.ndarray  # the rows that opened new groups

    @classmethod
    def room_for(cls, rows: int) -> Found:
        return cls(allocate(rows, GROUP_ID), allocate(rows, GROUP_ID))

    def with_new(self, groups: int) -> Found:
        return Found(self.ids, self.firsts[:groups])


class Runs:
    """No table at all: while one lane never falls, a new value is a new group."""

    method = "runs of sorted keys"
    nbytes = 0

    def __init__(self) -> None:
        self._last = 0

    def find(self, lanes: list[np.ndarray], rows: int, count: int) -> Found | None:
        if len(lanes) != 1:
            return None
        found = Found.room_for(rows)
        new = _find_runs(lanes[0], self._last, count, found.ids, found.firsts)
        self._last = int(lanes[0][-1])
        return None if new < 0 else found.with_new(new)


class DirectTable:
    """An array indexed by the key's code."""

    method = "direct table"

    def __init__(self, packing: Packing) -> None:
        self._packing = packing
        self._slots = np.zeros(packing.size, GROUP_ID)
        self.nbytes = self._slots.nbytes

    def find(self, lanes: list[np.ndarray], rows: int, count: int) -> Found | None:
        """None if the rows do not fit, which leaves the table of no further use."""
        codes: np.ndarray | None
        if len(lanes) == 1:
            codes, low = lanes[0], self._packing.ranges[0][0]
        else:
            codes, low = self._packing.pack(lanes, rows), 0
        if codes is None:
            return None
        found = Found.room_for(rows)
        new = _find_direct(codes, low, self._slots, count, found.ids, found.firsts)
        return None if new < 0 else found.with_new(new)


class CodeTable:
    """Linear probing over slots that hold a code and its group side by side."""

    method = "hash table of packed keys"

    def __init__(self, packing: Packing, groups: int) -> None:
        self._packing = packing.widest()
        self._slots = _empty_slots(2 * _slot_count(groups), np.int64)
        self.nbytes = self._slots.nbytes

    def find(self, lanes: list[np.ndarray], rows: int, count: int) -> Found | None:
        if _is_crowded(count + rows, len(self._slots) // 2):
            return None
        is_code = len(lanes) == 1 and lanes[0].dtype == np.int64
        codes = lanes[0] if is_code else self._packing.pack(lanes, rows)
        if codes is None:
            return None
        found, shift = Found.room_for(rows), _shift(len(self._slots) // 2)
        return found.with_new(_find_code(codes, self._slots, shift, count, found.ids, found.firsts))


class Slots:
    """Each holds the high half of a hash above its group, whose key lies apart."""

    def __init__(self) -> None:
        self._slots = np.zeros(2, np.uint64)

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes

    def with_room(self, groups: int) -> tuple[np.ndarray, np.uint64]:
        """The slots, and the shift that takes a hash to its own."""
        if _is_crowded(groups, len(self._slots)):
            old, self._slots = self._slots, _empty_slots(_slot_count(groups), np.uint64)
            _move_slots(old, self._slots, _shift(len(self._slots)))
        return self._slots, _shift(len(self._slots))


class BytesTable:
    """For any key."""

    method = "hash table"

    def __init__(self) -> None:
        self._slots = Slots()
        self._offsets = np.zeros(1, np.int64)
        self._data = np.zeros(0, np.uint8)

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._offsets.nbytes + self._data.nbytes

    def find(self, keys: Strings, rows: int, count: int) -> Found:
        self._offsets = grown(self._offsets, count + rows + 1)
        self._data = grown(self._data, self._offsets[count] + keys.offsets[-1] - keys.offsets[0])
        found = Found.room_for(rows)
        table = (*self._slots.with_room(count + rows), self._offsets, self._data, count)
        return found.with_new(
            _find_bytes(keys.offsets, keys.data, hash_rows(keys), *table, found.ids, found.firsts)
        )


def _is_crowded(groups: int, slots: int) -> bool:
    return 8 * groups > 5 * slots


def _slot_count(groups: int) -> int:
    return 1 << (2 * groups - 1).bit_length()


def _empty_slots(count: int, dtype: type[np.integer]) -> np.ndarray:
    slots = allocate(count, dtype)
    slots[:] = 0
    return slots


def _shift(slots: int) -> np.uint64:
    """A hash's high bits choose its slot."""
    return np.uint64(65 - slots.bit_length())


@kernel
def _find_runs(lane: np.ndarray, last: int, count: int, ids: np.ndarray, firsts: np.ndarray) -> int:
    new = 0
    for row in range(len(ids)):
        value, is_first = lane[row], count + row == 0
        if value < last and not is_first:
            return -1
        firsts[np.uint64(new)] = row
        new += (value != last) | is_first
        ids[row], last = count + new - 1, value
    return new


@kernel
def _find_direct(
    codes: np.ndarray, low: int, slots: np.ndarray, count: int, ids: np.ndarray, firsts: np.ndarray
) -> int:
    known = 0  # a loop with no insert in it is twice as quick, and few keys are all seen early
    for row in range(len(ids)):
        slot = np.uint64(codes[row] - low)
        if slot >= np.uint64(len(slots)) or slots[slot] == 0:
            break
        ids[row] = slots[slot] - 1
        known += 1
    new = 0
    for row in range(known, len(ids)):
        slot = np.uint64(codes[row] - low)
        if slot >= np.uint64(len(slots)):
            return -1
        if slots[slot] == 0:
            firsts[new] = row
            new += 1
            slots[slot] = count + new
        ids[row] = slots[slot] - 1
    return new


@kernel
def _find_code(
    codes: np.ndarray,
    slots: np.ndarray,
    shift: np.uint64,
    count: int,
    ids: np.ndarray,
    firsts: np.ndarray,
) -> int:
    one, two, mask = np.uint64(1), np.uint64(2), np.uint64(len(slots) - 1)
    new = 0
    for row in range(len(ids)):
        if row + _AHEAD < len(ids):
            prefetch(slots, (mix(codes[row + _AHEAD]) >> shift) * two)
        code = codes[row]
        at = (mix(code) >> shift) * two
        while slots[at] != code and slots[at + one] != 0:
            at = (at + two) & mask
        if slots[at + one] == 0:
            firsts[new] = row
            new += 1
            slots[at], slots[at + one] = code, count + new
        ids[row] = slots[at + one] - 1
    return new


@kernel
def _find_bytes(
    offsets: np.ndarray,
    data: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    shift: np.uint64,
    kept_offsets: np.ndarray,
    kept: np.ndarray,
    count: int,
    ids: np.ndarray,
    firsts: np.ndarray,
) -> int:
    one, mask = np.uint64(1), np.uint64(len(slots) - 1)
    new = 0
    for row in range(len(ids)):
        if count > _CACHED_GROUPS and row + 3 * _AHEAD < len(ids):
            # A slot leads to an offset, and that to the bytes: each is fetched a stage ahead.
            prefetch(slots, hashes[row + 3 * _AHEAD] >> shift)
            prefetch(kept_offsets, slots[hashes[row + 2 * _AHEAD] >> shift] & _LOW_HALF)
            likely = slots[hashes[row + _AHEAD] >> shift] & _LOW_HALF
            prefetch(kept, kept_offsets[max(likely, one) - one])
        tag, at = hashes[row] >> _HALF, hashes[row] >> shift
        while slots[at] != 0:
            group = int(np.int64(slots[at] & _LOW_HALF)) - 1
            if slots[at] >> _HALF == tag and not compare_rows(
                offsets, data, row, kept_offsets, kept, group
            ):
                break
            at = (at + one) & mask
        else:
            group = count + new
            firsts[new] = row
            new += 1
            slots[at] = tag << _HALF | np.uint64(group + 1)
            start, source, size = kept_offsets[group], offsets[row], offsets[row + 1] - offsets[row]
            for byte in range(size):
                kept[np.uint64(start + byte)] = data[np.uint64(source + byte)]
            kept_offsets[group + 1] = start + size
        ids[row] = group
    return new


@kernel
def _move_slots(old: np.ndarray, slots: np.ndarray, shift: np.uint64) -> None:
    for slot in old:
        if slot != 0:
            at = slot >> shift
            while slots[at] != 0:
                at = (at + np.uint64(1)) & np.uint64(len(slots) - 1)
            slots[at] = slot
