"""The distribution of a group's numbers in bounded memory, for quantile, t-digests and histogram.

Each different number has a bin of its own until there are too many. Then numbers that differ only
in their last bits share a bin, which keeps its least, its greatest and its weight:

    shift 0    5.0   5.5   6.0   7.5   8.0   11.0   40.0
    shift 51   [5.0  5.5] [6.0   7.5] [8.0   11.0] [40.0]

The shift is the least that fits, so the bins do not depend on the order of the rows or on how
they were divided among shards, as a sample would.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import FLOAT64, UINT8, UINT64, DataType, array_of, tuple_of
from shardjoin.shard.aggregate.kept import by_group, unlisted
from shardjoin.shard.aggregate.quantiles import Method, Quantiles, interpolate, sort_each_group
from shardjoin.shard.aggregate.state import (
    GROUP_ID,
    AggregateState,
    Frames,
    Groups,
    StatePart,
    as_struct,
    grown,
)
from shardjoin.shard.aggregate.stored import foreign_state
from shardjoin.shard.aggregate.sums import as_floats
from shardjoin.shard.aggregate.tally import group_totals, reaching, weights_of
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import values

MOST_BINS = 8192
_MOST_SHIFT = 52  # which leaves a sign and an exponent: 4,096 bins

_Unsorted: TypeAlias = tuple[
    np.ndarray, np.ndarray, np.ndarray, np.ndarray
]  # groups, then as below


class SortedBins(NamedTuple):
    """The bins of all groups, in the order of group and value."""

    offsets: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    weights: np.ndarray

    def quantile(self, level: float) -> np.ndarray:
        """Interpolated between the two nearest ranks; NaN for no rows."""
        last = np.maximum(group_totals(self.offsets, self.weights) - 1, 0)
        below = np.floor(level * last)
        above = np.minimum(below + 1, last)
        return interpolate(self._at_rank(below), self._at_rank(above), level * last - below)

    def _at_rank(self, ranks: np.ndarray) -> np.ndarray:
        """A bin's values are taken to be evenly spread."""
        if not len(self.lows):
            return np.full(len(ranks), np.nan)
        bins, before = reaching(self.offsets, self.weights, ranks + 1)
        share = (ranks - before) / np.maximum(self.weights[bins] - 1, 1)
        return np.where(bins < 0, np.nan, interpolate(self.lows[bins], self.highs[bins], share))


class Bins(AggregateState):
    """Numbers wait unsorted until they are more than the bins that their groups may have."""

    def __init__(self, part: StatePart) -> None:
        super().__init__(part)
        self._shifts = np.zeros(0, np.uint8)
        self._numbers: list[tuple[np.ndarray, np.ndarray]] = []  # groups, values
        self._bins: list[_Unsorted] = []
        self._waiting = 0

    @property
    def nbytes(self) -> int:
        held = sum(array.nbytes for piece in (*self._numbers, *self._bins) for array in piece)
        return 2 * held + self._shifts.nbytes  # they are copied to be sorted

    @property
    def exported_type(self) -> DataType:
        return tuple_of(UINT8, array_of(tuple_of(FLOAT64, FLOAT64, UINT64)))

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        ids, numbers = groups.ids, as_floats(args[0]) + 0.0  # which makes -0.0 into 0.0
        counted = ~np.isnan(numbers)
        if len(args) > 1:
            counted &= (weights := weights_of(args)) > 0
            numbers = numbers[counted]
            self._bins.append((ids[counted], numbers, numbers, weights[counted]))
        else:
            self._numbers.append(
                (ids, numbers) if counted.all() else (ids[counted], numbers[counted])
            )
        self._wait(len(ids), groups.count)

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        shifts, lists = exported.flatten()
        members, bins = unlisted(groups, lists)
        lows, highs, weights = map(values, bins.flatten())
        if values(shifts).max() > _MOST_SHIFT or not np.all((lows <= highs) & (weights > 0)):
            raise foreign_state()
        self._shifts = grown(self._shifts, groups.count)
        np.maximum.at(self._shifts, groups.ids, values(shifts))
        self._bins.append((members.ids, lows, highs, weights))
        self._wait(len(lows), groups.count)

    def export(self, count: int) -> pa.Array:
        offsets, *columns = self._settle(count)
        bins = pa.LargeListArray.from_arrays(offsets, as_struct(list(map(pa.array, columns))))
        return as_struct([pa.array(self._shifts[:count]), bins])

    def sorted_bins(self, count: int) -> SortedBins:
        bins = self._settle(count)
        return bins._replace(weights=bins.weights.astype(np.float64))

    def _wait(self, more: int, count: int) -> None:
        self._waiting += more
        if self._waiting > MOST_BINS * count:
            self._bins = [_unsorted(self._settle(count))]
            self._numbers, self._waiting = [], 0

    def _settle(self, count: int) -> SortedBins:
        self._shifts, pieces = grown(self._shifts, count), self._bins
        if self._numbers or not pieces:
            none = np.zeros(0, GROUP_ID), np.zeros(0)
            ids, numbers = map(np.concatenate, zip(none, *self._numbers, strict=True))
            offsets, lows = sort_each_group(ids, count, numbers)
            fresh = self._fused(
                SortedBins(offsets, lows, lows.copy(), np.ones(len(lows), np.uint64))
            )
            if not pieces:
                return fresh
            pieces = [*pieces, _unsorted(fresh)]
        ids, lows, highs, weights = map(np.concatenate, zip(*pieces, strict=True))
        ascending = np.argsort(lows)
        offsets, order = by_group(ids[ascending], count)
        order = ascending[order]
        return self._fused(SortedBins(offsets, lows[order], highs[order], weights[order]))

    def _fused(self, bins: SortedBins) -> SortedBins:
        offsets = _fuse(*bins, self._shifts)
        return SortedBins(offsets, *(column[: offsets[-1]].copy() for column in bins[1:]))


def _unsorted(bins: SortedBins) -> _Unsorted:
    ids = np.repeat(np.arange(len(bins.offsets) - 1, dtype=GROUP_ID), np.diff(bins.offsets))
    return ids, bins.lows, bins.highs, bins.weights


class BinnedQuantiles(Bins):
    """Its result is a struct with a field for each level, NULL for no rows."""

    def __init__(self, part: StatePart, levels: tuple[float, ...]) -> None:
        super().__init__(part)
        self._part = part
        self._levels = levels

    def result(self, count: int) -> pa.Array:
        bins = self.sorted_bins(count)
        empty = np.diff(bins.offsets) == 0
        return as_struct([pa.array(bins.quantile(level), mask=empty) for level in self._levels])

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        return None if len(args) > 1 else self.exact().slide(frames, args)

    def exact(self) -> Quantiles:
        """What it estimates."""
        return Quantiles(self._part, self._levels, Method.INCLUSIVE)


@kernel
def _least_shift(words: np.ndarray) -> int:
    """Neighbours stay apart as long as the shift leaves a bit in which they differ."""
    least, most = 0, _MOST_SHIFT
    while least < most:
        shift, count = (least + most) // 2, 1
        for at in range(1, len(words)):
            count += (words[at] ^ words[at - 1]) >> np.uint64(shift) != 0
        least, most = (least, shift) if count <= MOST_BINS else (shift + 1, most)
    return least


@kernel
def _fuse(
    offsets: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    weights: np.ndarray,
    shifts: np.ndarray,
) -> np.ndarray:
    """Joins the neighbours that share a bin, packs them at the front, and gives the offsets."""
    fused, words, size = np.zeros(len(offsets), np.int64), lows.view(np.uint64), 0
    for group in range(len(offsets) - 1):
        start, end = offsets[group], offsets[group + 1]
        if end - start > MOST_BINS:
            shifts[group] = max(shifts[group], _least_shift(words[start:end]))
        shift = np.uint64(shifts[group])
        for at in range(start, end):
            if at > start and (words[at] ^ words[size - 1]) >> shift == 0:
                highs[size - 1] = max(highs[size - 1], highs[at])
                weights[size - 1] += weights[at]
            else:
                lows[size], highs[size], weights[size] = lows[at], highs[at], weights[at]
                size += 1
        fused[group + 1] = size
    return fused
