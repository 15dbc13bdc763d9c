"""From a left row's key to the right rows that share it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.join.tables import KeyTable
from shardjoin.shard.keys.jit import kernel, prefetch
from shardjoin.shard.keys.views import Rows, allocate, filled, nulls

BYTES_PER_ROW = 12  # a leader, a bound and a place in a group
_AHEAD = 32


class KeyGroups(NamedTuple):
    """The right rows of leader i are `rows[bounds[i] : bounds[i + 1]]`, first match first."""

    bounds: Rows
    rows: Rows


class CandidateRanges(NamedTuple):
    """The candidates of each left row, as places in `KeyGroups.rows`."""

    starts: Rows
    ends: Rows


class Index:
    def __init__(self, key: Column, table: KeyTable, rows: int) -> None:
        self.table = table
        self.key = key
        self._rows = rows

    @property
    def method(self) -> str:
        return self.table.method

    @property
    def unique(self) -> bool:
        return self.table.leaders is None

    @cached_property
    def groups(self) -> KeyGroups:
        if self.table.leaders is None:
            numbers = np.arange(self._rows + 1, dtype=np.int32)
            return KeyGroups(numbers, numbers)
        bounds, rows = filled(self._rows + 2, 0, np.int32), allocate(self._rows, np.int32)
        _group(self.table.leaders, bounds, rows)
        return KeyGroups(bounds, rows[: bounds[-1]])

    def leaders(self, left: Batch) -> Rows:
        """For each left row, the first right row with its key, or -1."""
        found = self.table.find(left[self.key])
        if (missing := nulls(left[self.key])) is not None:
            found |= -missing.view(np.int8)
        return found

    def first(self, left: Batch, leaders: Rows) -> Rows:
        """For each left row its first candidate, or -1."""
        return leaders

    def ranges(self, left: Batch, leaders: Rows) -> CandidateRanges:
        ranges = CandidateRanges(allocate(left.rows, np.int32), allocate(left.rows, np.int32))
        _ranges(leaders, self.groups.bounds, *ranges)
        return ranges


@kernel
def _group(leaders: Rows, bounds: Rows, rows: Rows) -> None:
    """A counting sort. Counts go two places up, so that placing the rows leaves the bounds."""
    for i in range(len(leaders)):
        prefetch(bounds, leaders[np.uint64(min(i + _AHEAD, len(leaders) - 1))])
        if leaders[i] >= 0:
            bounds[np.uint32(leaders[i] + 2)] += 1
    total = 0
    for i in range(len(bounds)):
        total += bounds[i]
        bounds[i] = total
    for i in range(len(leaders)):
        prefetch(bounds, leaders[np.uint64(min(i + 2 * _AHEAD, len(leaders) - 1))])
        prefetch(rows, bounds[np.uint32(leaders[np.uint64(min(i + _AHEAD, len(leaders) - 1))] + 1)])
        if leaders[i] >= 0:
            rows[np.uint32(bounds[np.uint32(leaders[i] + 1)])] = i
            bounds[np.uint32(leaders[i] + 1)] += 1


@kernel
def _ranges(leaders: Rows, bounds: Rows, starts: Rows, ends: Rows) -> None:
    for i in range(len(leaders)):
        prefetch(bounds, leaders[np.uint64(min(i + _AHEAD, len(leaders) - 1))])
        starts[i] = bounds[np.uint32(max(leaders[i], 0))]
        ends[i] = bounds[np.uint32(leaders[i] + 1)]  # for -1 an empty range
