"""Keys that lie close together index an array: no hashing, no collisions and no comparing."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardjoin.shard.keys.jit import inline, kernel, prefetch
from shardjoin.shard.keys.views import Flags, Rows, Words, allocate, filled, values

_AHEAD = 32
_SAMPLE = 64


class Steps(NamedTuple):
    """Counts the steps from `low` to a key. Under `key % N`, a shard's keys are N apart."""

    low: np.uint64
    inverse: np.uint64  # of the step's odd factor, modulo 2**64
    twos: np.uint64  # the step's factors of two

    @classmethod
    def of(cls, low: int, step: int) -> Steps:
        twos = (step & -step).bit_length() - 1
        return cls(*map(np.uint64, (low % 2**64, pow(step >> twos, -1, 2**64), twos)))


class DirectKeyTable:
    method = "direct table"

    def __init__(self, steps: Steps, slots: Rows, leaders: Rows | None) -> None:
        self._steps, self._slots = steps, slots
        self.leaders = leaders

    def find(self, key: pa.Array) -> Rows:
        found = allocate(len(key), np.int32)
        _find(self._slots, self._steps, values(key), found)
        return found


def direct_table(words: Words, absent: Flags, low: int, high: int) -> DirectKeyTable | None:
    """None unless it is about as small as a hash table would be, or tiny anyway."""
    sample = words[:_SAMPLE][~absent[:_SAMPLE]] if len(absent) else words[:_SAMPLE]
    likely = math.gcd(high - low, *[word - low for word in sample.tolist()]) or 1
    for step in dict.fromkeys((likely, 1)):
        if (size := (high - low) // step + 1) <= 6 * len(words) + 4096:
            steps, leaders = Steps.of(low, step), allocate(len(words), np.int32)
            slots = filled(size + 1, -1, np.int32)  # the last is for the keys that have none
            if (repeats := _insert(slots, steps, words, absent, leaders)) >= 0:
                return DirectKeyTable(steps, slots, leaders if repeats else None)
    return None


@inline
def _slot(word: np.int64, steps: Steps) -> np.uint64:
    """Exact division: what is no multiple of the step comes out larger than any quotient."""
    product = (np.uint64(word) - steps.low) * steps.inverse
    return product >> steps.twos | product << (np.uint64(64) - steps.twos & np.uint64(63))


@kernel
def _insert(slots: Rows, steps: Steps, words: Words, absent: Flags, leaders: Rows) -> int:
    """The number of repeated keys, or -1 if one is out of step."""
    repeats = 0
    for i in range(len(words)):
        prefetch(slots, _slot(words[np.uint64(min(i + _AHEAD, len(words) - 1))], steps))
        if len(absent) and absent[i]:
            leaders[i] = -1
            continue
        slot = _slot(words[i], steps)
        if slot >= np.uint64(len(slots) - 1):
            return -1
        leader = i if slots[slot] < 0 else slots[slot]
        leaders[i] = slots[slot] = leader
        repeats += leader != i
    return repeats


@kernel
def _find(slots: Rows, steps: Steps, words: Words, found: Rows) -> None:
    outside = np.uint64(len(slots) - 1)
    for i in range(len(words)):
        found[i] = slots[min(_slot(words[i], steps), outside)]
