"""The state of uniqExact and of any aggregate over DISTINCT values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import INT32, INT64, DataType
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.kept import KeptRows
from shardjoin.shard.aggregate.shelf import Shelf
from shardjoin.shard.aggregate.state import Frames, Groups, StatePart, as_struct
from shardjoin.shard.aggregate.sums import Count
from shardjoin.shard.keys.jit import kernel


class Distinct(KeptRows):
    """Keeps each group's different rows. Its result is a struct of what `parts` make of them."""

    def __init__(self, part: StatePart, parts: tuple[StatePart, ...]) -> None:
        super().__init__(part)
        self._parts = parts
        self._seen = Grouper([INT32, *self.types])

    @property
    def only_counts(self) -> bool:
        return all(part.state is Count for part in self._parts)

    @property
    def nbytes(self) -> int:
        return self._seen.nbytes

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if len(groups.ids):
            self._seen.assign([pa.array(groups.ids), *args])

    def kept(self) -> tuple[np.ndarray, list[pa.Array]]:
        ids, *columns = self._seen.keys()
        return np.array(ids), columns

    def clear(self) -> None:
        self._seen = Grouper([INT32, *self.types])

    def export(self, count: int) -> pa.Array:
        return self._different(self._shelf).lists(count) if self._shelf else super().export(count)

    def result(self, count: int) -> pa.Array:
        states = [part.start() for part in self._parts]
        for ids, columns in self._different(self._shelf) if self._shelf else [self.kept()]:
            by_arg = dict(zip(self.args, columns, strict=True))
            for state in states if len(ids) else ():
                state.add(Groups(ids, count), [by_arg[arg] for arg in state.args])
                if self._shelf:
                    state.shelve(self._shelf.shelves)
        return as_struct([state.result(count) for state in states])

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        if not self.only_counts:
            return None
        return self.from_counts(different_in(frames, args, self.types))

    def from_counts(self, counts: np.ndarray) -> pa.Array:
        return as_struct([pa.array(counts)] * len(self._parts))

    def _different(self, shelf: Shelf) -> Shelf:
        return shelf.different(in_order=any(isinstance(p.start(), KeptRows) for p in self._parts))


class SlidingCounts:
    """How many different ids each frame holds. Later calls go on from the last frame."""

    def __init__(self, ids: np.ndarray, zeros: np.ndarray) -> None:
        """`zeros` has a place for each id."""
        self._ids, self._held = ids, zeros
        self._last = np.zeros(3, np.int64)  # frame's start, end and count

    def of(self, frames: Frames) -> np.ndarray:
        return _sliding_counts(self._ids, self._held, self._last, frames.starts, frames.ends)


def different_in(frames: Frames, args: Sequence[pa.Array], types: list[DataType]) -> np.ndarray:
    """How many different rows each frame holds."""
    if not len(args[0]):
        return np.zeros(len(frames), np.int64)
    numbered = Grouper(types).assign(args)
    return SlidingCounts(numbered.ids, np.zeros(numbered.count, np.int64)).of(frames)


def first_in_frames(frames: Frames, args: Sequence[pa.Array], types: list[DataType]) -> np.ndarray:
    """For frames that only grow: flags each row that is the first in them with its values."""
    stretches = np.searchsorted(frames.starts, np.arange(len(args[0])), side="right")
    ids = Grouper([INT64, *types]).assign([pa.array(stretches), *args]).ids
    return np.diff(np.maximum.accumulate(ids), prepend=-1) > 0


@kernel
def _sliding_counts(
    ids: np.ndarray, held: np.ndarray, last: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    counts = np.empty(len(starts), np.int64)
    start, end, different = last[0], last[1], last[2]
    for frame in range(len(starts)):
        for row in range(end, ends[frame]):
            different += held[ids[row]] == 0
            held[ids[row]] += 1
        for row in range(start, starts[frame]):
            held[ids[row]] -= 1
            different -= held[ids[row]] == 0
        start, end = starts[frame], ends[frame]
        counts[frame] = different
    last[0], last[1], last[2] = start, end, different
    return counts
