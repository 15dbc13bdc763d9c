"""Exact quantiles: each group's values are kept, and some are chosen by rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.shard.aggregate.choice import by_group_and_value, in_order, pick, places
from shardjoin.shard.aggregate.kept import KeptRows, by_group
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.aggregate.state import Frames, StatePart, as_struct
from shardjoin.shard.aggregate.sums import as_floats
from shardjoin.shard.keys.jit import inline, kernel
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

    def _numbers(self) -> tuple[np.ndarray, pa.Array]:
        ids, (array,) = self.kept()
        numbers = not_nan(array)
        return (ids, array) if numbers.all() else (ids[numbers], array.filter(numbers))

    def shelve(self, shelves: Shelves) -> None:
        ids, array = self._numbers()
        self._shelf = self._shelf or shelves.new(self.types)
        self._shelf.add(ids, [array])
        self.clear()

    def result(self, count: int) -> pa.Array:
        if self._shelf:
            shelf = self._shelf.ascending([0])
            offsets, at = shelf.offsets(count), partial(shelf.take, 0)
        else:
            ids, array = self._numbers()
            offsets, ordered = self._sort_each_group(ids, count, array)
            at = partial(pick, ordered)
        starts, sizes = offsets[:-1], np.diff(offsets)
        return self.at_levels(sizes, lambda ranks: at(np.where(sizes > 0, starts + ranks, -1)))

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
        ordered = array.take(ascending)
        ranks = SlidingRanks(places(ascending), partial(np.zeros, dtype=np.int64))
        return self.at_levels(frames.widths, lambda at: pick(ordered, ranks.places(frames, at)))

    def at_levels(self, sizes: np.ndarray, at_rank: Callable[[np.ndarray], pa.Array]) -> pa.Array:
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


class SlidingRanks:
    """A Fenwick tree counts the places, among all the values, that a frame holds."""

    def __init__(self, places: np.ndarray, zeros: Callable[[int], np.ndarray]) -> None:
        self._places = places
        self._zeros = zeros
        self._tree: np.ndarray | None = None
        self._last = np.zeros(2, np.int64)  # frame's start and end

    def places(self, frames: Frames, ranks: np.ndarray) -> np.ndarray:
        """Of the value with the given rank in each frame, or -1."""
        # Going back to the first frame, as for another level, may be longer than starting anew.
        distance = abs(frames.starts[0] - self._last[0]) + abs(frames.ends[0] - self._last[1])
        if self._tree is None or distance > max(frames.widths[0], len(self._places) // 4):
            self._tree = self._zeros(1 << len(self._places).bit_length())
            self._last[:] = frames.starts[0]
        tree, last = self._tree, self._last
        return _sliding_ranks(self._places, tree, last, frames.starts, frames.ends, ranks)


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


@inline
def _move_edge(places: np.ndarray, tree: np.ndarray, old: int, new: int, sign: int) -> None:
    change = sign if new > old else -sign
    for row in range(min(old, new), max(old, new)):
        node = places[row] + 1
        while node < len(tree):
            tree[node] += change
            node += node & -node


@kernel
def _sliding_ranks(
    places: np.ndarray, tree: np.ndarray, last: np.ndarray, starts: np.ndarray, ends: np.ndarray,
    ranks: np.ndarray,
) -> np.ndarray:  # fmt: skip
    size, start, end = len(tree), last[0], last[1]
    found = np.empty(len(starts), np.int64)
    for frame in range(len(starts)):
        _move_edge(places, tree, end, ends[frame], 1)
        _move_edge(places, tree, start, starts[frame], -1)
        last[0], last[1] = start, end = starts[frame], ends[frame]
        place, rank, step = 0, ranks[frame], size // 2
        while step:
            if tree[place + step] <= rank:
                place += step
                rank -= tree[place]
            step //= 2
        found[frame] = place if start < end else -1
    return found
