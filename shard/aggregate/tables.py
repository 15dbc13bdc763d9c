"""The ways from a key to the number of its group that need no hash."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shardjoin.shard.aggregate.packing import Packing
from shardjoin.shard.aggregate.state import GROUP_ID
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import allocate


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
    """An array indexed by the key's code, which holds its group's number plus one, or 0."""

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
