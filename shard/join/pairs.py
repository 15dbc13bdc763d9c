"""Pairs of row numbers, a bounded number at a time however many rows share a key."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardjoin.shard.join.index import CandidateRanges, Index
from shardjoin.shard.keys.jit import inline, kernel
from shardjoin.shard.keys.views import Flags, Rows, allocate, filled, from_values, values

_BURST = 8


class Pairs(NamedTuple):
    left: Rows
    right: Rows  # -1 where the left row has no match

    @classmethod
    def allocate(cls, count: int) -> Pairs:
        return cls(allocate(count, np.int32), allocate(count, np.int32))

    def first(self, count: int) -> Pairs:
        return Pairs(self.left[:count], self.right[:count])

    def filter(self, mask: pa.BooleanArray) -> Pairs:
        return Pairs(*(values(from_values(rows).filter(mask)).copy() for rows in self))


def matching(first: Rows) -> Pairs:
    """The left rows that have a match, each with it."""
    pairs = Pairs.allocate(len(first))
    return pairs.first(_matching(first, *pairs))


def expand(ranges: CandidateRanges, pad: bool, most: int) -> Iterator[Pairs]:
    """Each left row with each place in its range; with `pad`, with -1 if there is none."""
    row = 0
    while row < len(ranges.starts):
        pairs = Pairs.allocate(most)
        count, row = _expand(*ranges, pad, row, *pairs)
        yield pairs.first(count)


class Candidates:
    """The pairs that a condition must be tried on, in the order of left row, then of its index.

    It leaves out left rows that are `settled` and right rows that are `taken`, at no cost for
    each, so a join that wants one match for a row is not quadratic where matches are plenty.
    """

    def __init__(self, indexes: Sequence[Index], taken: Flags, most: int) -> None:
        groups = [index.groups.rows for index in indexes]
        self._rows = np.concatenate(groups) if len(groups) > 1 else groups[0]
        self._bases = np.cumsum([[0], *([len(rows)] for rows in groups[:-1])], 0, np.int32)
        self._taken = taken
        self._skips = filled(len(self._rows) if len(taken) else 0, 0, np.int32)
        self._most = most

    def of(
        self, ranges: Sequence[CandidateRanges], settled: Flags, in_rounds: bool
    ) -> Iterator[Pairs]:
        """With `in_rounds`, each left row gets a few candidates, then more if it is not settled."""
        starts = np.stack([each.starts for each in ranges]) + self._bases
        ends = np.stack([each.ends for each in ranges]) + self._bases
        width, left_over = 1 if in_rounds else len(self._rows), True
        while left_over:
            row = 0
            while row < starts.shape[1]:
                pairs = Pairs.allocate(self._most)
                count, row = _candidates(
                    (starts, ends, self._rows), settled, self._taken, self._skips, width, row, pairs
                )
                if count:
                    yield pairs.first(count)
            left_over = in_rounds and bool(((starts < ends) & ~settled).any())
            width *= 4


def claim(pairs: Pairs, settled: Flags, taken: Flags) -> Pairs:
    """The pairs whose rows no earlier pair has. Empty flags put no limit on their side."""
    return pairs.first(_claim(*pairs, settled, taken))


@kernel
def claim_first(first: Rows, taken: Flags) -> None:
    """Leaves each right row only to the first left row that names it."""
    for i in range(len(first)):
        if first[i] >= 0:
            row = np.uint32(first[i])
            first[i] = -1 if taken[row] else first[i]
            taken[row] = True


@kernel
def mark(rows: Rows, flags: Flags) -> None:
    for i in range(len(rows)):
        if rows[i] >= 0:
            flags[np.uint32(rows[i])] = True


@kernel
def _matching(first: Rows, left: Rows, right: Rows) -> int:
    count = 0
    for i in range(len(first)):
        left[np.uint64(count)], right[np.uint64(count)] = i, first[i]
        count += first[i] >= 0
    return count


@kernel
def _expand(
    starts: Rows, ends: Rows, pad: bool, row: int, left: Rows, right: Rows
) -> tuple[int, int]:
    """Gives the number of pairs and the left row to go on from, whose start it has moved."""
    count = 0
    while row < len(starts) and count < len(left):
        start = starts[np.uint64(row)]
        size = ends[np.uint64(row)] - start
        if size <= 0 and pad:
            left[count], right[count] = row, -1
            count += 1
        elif size > 0:
            fitting = min(size, len(left) - count)
            if fitting <= _BURST <= len(left) - count:
                for i in range(_BURST):  # too many, so that the size decides no branch
                    left[np.uint64(count + i)], right[np.uint64(count + i)] = row, start + i
            else:
                for i in range(fitting):
                    left[np.uint64(count + i)], right[np.uint64(count + i)] = row, start + i
            count += fitting
            if fitting < size:
                starts[row] += fitting
                break
        row += 1
    return count, row


@inline
def _next_free(at: int, end: int, rows: Rows, taken: Flags, skips: Rows) -> int:
    """The first place from `at` on whose row is not taken. Remembers how far it was."""
    free = at
    while free < end and taken[rows[free]]:
        free += 1 + skips[free]
    if free > at:
        skips[at] = free - at - 1
    return free


@kernel
def _candidates(
    ranges: tuple[Rows, Rows, Rows],
    settled: Flags,
    taken: Flags,
    skips: Rows,
    width: int,
    row: int,
    pairs: Pairs,
) -> tuple[int, int]:
    """Merges each left row's ranges, one for each alternative, dropping what two of them share."""
    starts, ends, rows = ranges
    left, right = pairs
    count = 0
    while row < starts.shape[1]:
        for _ in range(0 if len(settled) and settled[row] else width):
            lowest = -1
            for key in range(starts.shape[0]):
                if len(taken):
                    at, end = starts[key, row], ends[key, row]
                    starts[key, row] = _next_free(at, end, rows, taken, skips)
                if starts[key, row] < ends[key, row]:
                    candidate = rows[starts[key, row]]
                    lowest = candidate if lowest < 0 else min(lowest, candidate)
            if lowest < 0:
                break
            if count == len(left):
                return count, row
            left[count], right[count] = row, lowest
            count += 1
            for key in range(starts.shape[0]):
                if starts[key, row] < ends[key, row] and rows[starts[key, row]] == lowest:
                    starts[key, row] += 1
        row += 1
    return count, row


@kernel
def _claim(left: Rows, right: Rows, settled: Flags, taken: Flags) -> int:
    count = 0
    for i in range(len(left)):
        if (len(settled) and settled[left[i]]) or (len(taken) and taken[right[i]]):
            continue
        if len(settled):
            settled[left[i]] = True
        if len(taken):
            taken[right[i]] = True
        left[count], right[count] = left[i], right[i]
        count += 1
    return count
