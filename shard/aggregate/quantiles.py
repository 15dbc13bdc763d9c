"""Exact quantiles: each group's values are kept, and some are chosen by rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.types import INT32
from shardjoin.shard.aggregate.choice import by_group_and_value, in_order, pick, places
from shardjoin.shard.aggregate.kept import KeptRows, by_group
from shardjoin.shard.aggregate.state import Frames, NewShelf, Shelf, StatePart, as_struct, grown
from shardjoin.shard.aggregate.sums import as_floats
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import from_values, values
from shardjoin.shard.keys.words import fits_word

_LARGE_GROUP = 32  # rows, from which a call to numpy's sort for each group pays


class Method(Enum):
    """Which rank a level means. The values are the endings of the functions' names."""

    INCLUSIVE = "ExactInclusive"
    EXCLUSIVE = "ExactExclusive"
    EXACT = "Exact"
    LOW = "ExactLow"
    HIGH = "ExactHigh"


class Quantiles(KeptRows):
    """Its result is a struct with a field for each level, NULL for no rows. NaN is left out."""

    def __init__(self, part: StatePart, levels: tuple[float, ...], method: Method) -> None:
        super().__init__(part)
        self._method = method
        self._levels = levels
        self._shelf: Shelf | None = None
        self._shelved = np.zeros(0, np.int64)  # how many of each group's values are on it

    def _numbers(self) -> tuple[np.ndarray, pa.Array]:
        ids, (array,) = self.kept()
        numbers = not_nan(array)
        return (ids, array) if numbers.all() else (ids[numbers], array.filter(numbers))

    def shelve(self, new_shelf: NewShelf) -> None:
        ids, array = self._numbers()
        self._shelf = self._shelf or new_shelf([INT32, self.types[0].plain])
        self._shelf.add([pa.array(ids), array])
        sizes = np.bincount(ids)
        self._shelved = grown(self._shelved, len(sizes))
        self._shelved[: len(sizes)] += sizes
        self.clear()

    def _from_shelf(self, shelf: Shelf, count: int) -> pa.Array:
        sizes = grown(self._shelved, count)[:count]
        starts, filled = np.cumsum(sizes) - sizes, sizes > 0
        places = np.where(filled, np.cumsum(filled) - 1, -1)
        return self._at_levels(
            sizes, lambda ranks: pick(shelf.sorted_at((starts + ranks)[filled]), places)
        )

    def result(self, count: int) -> pa.Array:
        if self._shelf:
            return self._from_shelf(self._shelf, count)
        ids, array = self._numbers()
        offsets, ordered = self._sort_each_group(ids, count, array)
        starts, sizes = offsets[:-1], np.diff(offsets)
        return self._at_levels(
            sizes, lambda ranks: pick(ordered, np.where(sizes > 0, starts + ranks, -1))
        )

    def _sort_each_group(
        self, ids: np.ndarray, count: int, array: pa.Array
    ) -> tuple[np.ndarray, pa.Array]:
        if not fits_word(array.type):
            offsets, order = by_group_and_value(ids, count, array, self.types[0])
            return offsets, array.take(order)
        offsets, numbers = sort_each_group(ids, count, values(array))
        return offsets, from_values(numbers)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        numbers = not_nan(args[0])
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
        return as_struct([self._at_level(level, sizes, at_rank) for level in self._levels])

    def _at_level(
        self, level: float, sizes: np.ndarray, at_rank: Callable[[np.ndarray], pa.Array]
    ) -> pa.Array:
        last = np.maximum(sizes - 1, 0)
        if self._method in (Method.INCLUSIVE, Method.EXCLUSIVE):
            inclusive = self._method is Method.INCLUSIVE
            position = level * last if inclusive else np.clip(level * (sizes + 1) - 1, 0, last)
            below = position.astype(np.int64)
            above = np.minimum(below + 1, last)
            return _between(at_rank(below), at_rank(above), position - below)
        if self._method is Method.LOW and level == 0.5:
            return at_rank(last // 2)
        return at_rank(np.minimum((level * sizes).astype(np.int64), last))


def sort_each_group(
    ids: np.ndarray, count: int, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where each group starts, and the numbers in the order of group and value."""
    if count == 1:
        return np.array([0, len(numbers)]), np.sort(numbers)
    if len(ids) < _LARGE_GROUP * count:
        ascending = np.argsort(numbers)
        offsets, order = by_group(ids[ascending], count)
        return offsets, numbers[ascending[order]]
    offsets, order = by_group(ids, count)
    numbers = numbers[order]
    for start, end in pairwise(offsets):
        numbers[start:end].sort()
    return offsets, numbers


def _between(below: pa.Array, above: pa.Array, share: np.ndarray) -> pa.Array:
    mixed = interpolate(as_floats(below), as_floats(above), share)
    return pa.array(mixed, mask=below.is_null().to_numpy(zero_copy_only=False))


def interpolate(low: np.ndarray, high: np.ndarray, share: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.where((share == 0) | (low == high), low, low * (1 - share) + high * share)


def not_nan(array: pa.Array) -> np.ndarray:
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
