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
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import FLOAT64, UINT8, UINT64, DataType, array_of, tuple_of
from shardjoin.shard.aggregate.kept import as_lists, by_group, unlisted
from shardjoin.shard.aggregate.quantiles import Method, Quantiles, interpolate
from shardjoin.shard.aggregate.state import Frames, Groups, Part, as_struct, grown
from shardjoin.shard.aggregate.stored import foreign_state
from shardjoin.shard.aggregate.sums import as_floats
from shardjoin.shard.aggregate.tally import Tally, group_totals, reaching, weights_of
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import values

MOST_BINS = 8192
_MOST_SHIFT = 52  # which leaves a sign and an exponent: 4,096 bins


class SortedBins(NamedTuple):
    """The bins of all groups, in the order of group and value."""

    offsets: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    weights: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        return group_totals(self.offsets, self.weights)

    def quantile(self, level: float) -> np.ndarray:
        """Interpolated between the two nearest ranks; NaN for no rows."""
        last = np.maximum(self.totals - 1, 0)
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


class Bins(Tally):
    def __init__(self, part: Part) -> None:
        super().__init__(part, UINT64)
        self._shifts = np.zeros(0, np.uint8)
        self._is_stale = False  # some bins were made under a smaller shift

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._bounds.nbytes + self._shifts.nbytes

    @property
    def exported_type(self) -> DataType:
        return tuple_of(UINT8, array_of(tuple_of(FLOAT64, FLOAT64, UINT64)))

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        ids, numbers, weights = groups.ids, as_floats(args[0]), weights_of(args)
        if not (counted := (weights > 0) & ~np.isnan(numbers)).all():
            ids, numbers, weights = ids[counted], numbers[counted], weights[counted]
        self._shifts = grown(self._shifts, groups.count)
        self._put(ids, numbers, numbers, weights)
        self._bound(groups.count)

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        shifts, lists = exported.flatten()
        members, bins = unlisted(groups, lists)
        lows, highs, weights = map(values, bins.flatten())
        if values(shifts).max() > _MOST_SHIFT or not np.all((lows <= highs) & (weights > 0)):
            raise foreign_state()
        self._shifts = grown(self._shifts, groups.count)
        self._is_stale |= bool(np.any(values(shifts) > self._shifts[groups.ids]))
        np.maximum.at(self._shifts, groups.ids, values(shifts))
        self._put(members.ids, lows, highs, weights)
        self._bound(groups.count)

    def export(self, count: int) -> pa.Array:
        self._shrink(count)
        ids, *columns = self._bins()
        bins = as_lists(ids, count, as_struct([pa.array(column) for column in columns]))
        return as_struct([pa.array(self._shifts[:count]), bins])

    def sorted_bins(self, count: int) -> SortedBins:
        self._shrink(count)
        ids, lows, highs, weights = self._bins()
        ascending = np.argsort(lows)
        offsets, order = by_group(ids[ascending], count)
        order = ascending[order]
        return SortedBins(offsets, lows[order], highs[order], weights[order].astype(np.float64))

    def _clear(self) -> None:
        super()._clear()
        self._bounds = np.zeros((0, 2))

    def _bins(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        ids, _ = self._entries()
        lows, highs = self._bounds[: len(ids)].T.copy()
        return ids, lows, highs, self._weights[: len(ids)]

    def _put(
        self, ids: np.ndarray, lows: np.ndarray, highs: np.ndarray, weights: np.ndarray
    ) -> None:
        shifts, known = self._shifts[ids], self._table.count
        slots = self._count(ids, pa.array(lows.view(np.uint64) >> shifts << shifts), weights)
        self._bounds = grown(self._bounds, self._table.count)
        self._bounds[known : self._table.count] = np.inf, -np.inf
        _widen(slots, lows.copy(), highs.copy(), self._bounds)

    def _shrink(self, count: int) -> None:
        self._shifts = grown(self._shifts, count)
        if self._is_stale:
            self._rebuild()
        ids, keys = self._entries()
        crowded = np.flatnonzero(np.bincount(ids) > MOST_BINS)
        if len(crowded):
            offsets, order = by_group(ids, count)
            for group in crowded:
                words = values(keys)[order[offsets[group] : offsets[group + 1]]]
                self._shifts[group] = _least_shift(words)
            self._rebuild()

    def _rebuild(self) -> None:
        bins = self._bins()
        self._clear()
        self._put(*bins)
        self._is_stale = False


class BinnedQuantiles(Bins):
    """Its result is a struct with a field for each level, NULL for no rows."""

    def __init__(self, part: Part, levels: tuple[float, ...]) -> None:
        super().__init__(part)
        self._part = part
        self._levels = levels

    def result(self, count: int) -> pa.Array:
        bins = self.sorted_bins(count)
        empty = np.diff(bins.offsets) == 0
        return as_struct([pa.array(bins.quantile(level), mask=empty) for level in self._levels])

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        if len(args) > 1:
            return None
        return Quantiles(self._part, self._levels, Method.INCLUSIVE).slide(frames, args)


def _least_shift(words: np.ndarray) -> int:
    """Neighbours stay apart as long as the shift leaves a bit in which they differ."""
    words = np.sort(words)
    differences = np.partition(words[1:] ^ words[:-1], -MOST_BINS)
    return int(differences[-MOST_BINS]).bit_length()


@kernel
def _widen(slots: np.ndarray, lows: np.ndarray, highs: np.ndarray, bounds: np.ndarray) -> None:
    for row in range(len(slots)):
        slot = np.uint32(slots[row])
        bounds[slot, 0] = min(bounds[slot, 0], lows[row])
        bounds[slot, 1] = max(bounds[slot, 1], highs[row])
