"""Quantiles, all of them exact: each group's values are kept, and some are chosen by rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from enum import Enum
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.types import Kind
from shardjoin.shard.aggregate.choice import in_order, pick, places
from shardjoin.shard.aggregate.kept import KeptRows, by_group
from shardjoin.shard.aggregate.state import Frames, Part
from shardjoin.shard.aggregate.sums import as_floats
from shardjoin.shard.batch import WIDE_DECIMAL
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import from_values, values

_LARGE_GROUP = 32  # rows, from which a call to numpy's sort for each group pays


class Method(Enum):
    """Which rank a level means. The values are the endings of the functions' names."""

    INTERPOLATED = ""
    EXACT = "Exact"
    LOW = "ExactLow"
    HIGH = "ExactHigh"


class Quantiles(KeptRows):
    """Its result is a struct with a field for each level. NaN is no value here."""

    def __init__(self, part: Part, method: Method, levels: tuple[float, ...]) -> None:
        super().__init__(part)
        self._method = method
        self._levels = levels

    def result(self, count: int) -> pa.Array:
        ids, (array,) = self.kept()
        numbers = _not_nan(array)
        if not numbers.all():
            ids, array = ids[numbers], array.filter(numbers)
        offsets, ordered = self._sort_each_group(ids, count, array)
        starts, sizes = offsets[:-1], np.diff(offsets)
        return self._at_levels(
            sizes, lambda ranks: pick(ordered, np.where(sizes > 0, starts + ranks, -1))
        )

    def _sort_each_group(
        self, ids: np.ndarray, count: int, array: pa.Array
    ) -> tuple[np.ndarray, pa.Array]:
        if array.type == WIDE_DECIMAL or len(ids) < _LARGE_GROUP * count:
            ascending = in_order(array, self.types[0])
            offsets, order = by_group(ids[ascending], count)
            return offsets, array.take(ascending[order])
        offsets, order = by_group(ids, count)
        numbers = values(array)[order]
        for start, end in pairwise(offsets):
            numbers[start:end].sort()
        return offsets, from_values(numbers)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        numbers = _not_nan(args[0])
        frames, array = frames.among(numbers), args[0].filter(numbers)
        ascending = in_order(array, self.types[0])
        positions, ordered = places(ascending), array.take(ascending)
        return self._at_levels(
            frames.widths,
            lambda ranks: pick(
                ordered, _sliding_ranks(positions, frames.starts, frames.ends, ranks)
            ),
        )

    def _at_levels(self, sizes: np.ndarray, at_rank: Callable[[np.ndarray], pa.Array]) -> pa.Array:
        return self.as_struct([self._at_level(level, sizes, at_rank) for level in self._levels])

    def _at_level(
        self, level: float, sizes: np.ndarray, at_rank: Callable[[np.ndarray], pa.Array]
    ) -> pa.Array:
        last = np.maximum(sizes - 1, 0)
        if self._method is Method.INTERPOLATED:
            position = level * last
            below = position.astype(np.int64)
            above = np.minimum(below + 1, last)
            return self._between(at_rank(below), at_rank(above), position - below)
        if self._method is Method.LOW and level == 0.5:
            return at_rank(last // 2)
        return at_rank(np.minimum((level * sizes).astype(np.int64), last))

    def _between(self, below: pa.Array, above: pa.Array, share: np.ndarray) -> pa.Array:
        """Floats for plain numbers; decimals and times keep their layout, cut towards zero."""
        missing = below.is_null().to_numpy(zero_copy_only=False)
        with np.errstate(all="ignore"):
            low, high = as_floats(below), as_floats(above)
            mixed = np.where(share == 0, low, low * (1 - share) + high * share)
        mixed[missing] = 0
        if self.types[0].is_integer or self.types[0].kind is Kind.FLOAT:
            return pa.array(mixed, mask=missing)
        if below.type == WIDE_DECIMAL:
            cut = pa.array([Decimal(int(value)) for value in mixed], WIDE_DECIMAL)
        else:
            cut = pa.array(mixed).cast(below.type, safe=False)
        # Where nothing lies between, the value itself has digits that a float would lose.
        return pc.if_else(pc.or_(pc.equal(below, above), pa.array(share == 0)), below, cut)


def _not_nan(array: pa.Array) -> np.ndarray:
    if pa.types.is_floating(array.type):
        return ~np.asarray(pc.is_nan(array))
    return np.ones(len(array), bool)


@kernel
def _sliding_ranks(
    places: np.ndarray, starts: np.ndarray, ends: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """The place, among all the values, of the one with the given rank in each frame.

    A Fenwick tree counts the places that the frame holds.
    """
    size = 1
    while size <= len(places):
        size *= 2
    tree = np.zeros(size, np.int64)
    found = np.empty(len(starts), np.int64)
    start = end = 0
    for frame in range(len(starts)):
        while end < ends[frame] or start < starts[frame]:
            entering = end < ends[frame]
            node = places[end if entering else start] + 1
            while node < size:
                tree[node] += 1 if entering else -1
                node += node & -node
            end += entering
            start += not entering
        place, rank, step = 0, ranks[frame], size // 2
        while step:
            if tree[place + step] <= rank:
                place += step
                rank -= tree[place]
            step //= 2
        found[frame] = place if start < end else -1
    return found
