"""The state of uniqExact and of any aggregate over DISTINCT values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import INT32, INT64, DataType
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.kept import KeptRows
from shardjoin.shard.aggregate.state import Frames, Groups, NewShelf, Shelf, StatePart, as_struct
from shardjoin.shard.aggregate.sums import Count
from shardjoin.shard.keys.jit import kernel


class Distinct(KeptRows):
    """Keeps each group's different rows. Its result is a struct of what `parts` make of them."""

    def __init__(self, part: StatePart, parts: tuple[StatePart, ...]) -> None:
        super().__init__(part)
        self._parts = parts
        self._seen = Grouper([INT32, *self.types])
        self._shelf: Shelf | None = None

    @property
    def nbytes(self) -> int:
        return self._seen.nbytes

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if len(groups.ids):
            self._seen.assign([pa.array(groups.ids), *args])

    def kept(self) -> tuple[np.ndarray, list[pa.Array]]:
        ids, *columns = self._seen.keys()
        return np.array(ids), columns

    def result(self, count: int) -> pa.Array:
        states = [part.start() for part in self._parts]
        for ids, *columns in self._shelf.different() if self._shelf else [self._seen.keys()]:
            by_arg = dict(zip(self.args, columns, strict=True))
            for state in states if len(ids) else ():
                state.add(Groups(np.array(ids), count), [by_arg[arg] for arg in state.args])
        return as_struct([state.result(count) for state in states])

    def shelve(self, new_shelf: NewShelf) -> None:
        if not any(isinstance(part.start(), KeptRows) for part in self._parts):
            self._shelf = self._shelf or new_shelf([INT32, *self.types])
            self._shelf.add(self._seen.keys())
            self._seen = Grouper([INT32, *self.types])

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array | None:
        if any(part.state is not Count for part in self._parts):
            return None
        return as_struct([pa.array(different_in(frames, args, self.types))] * len(self._parts))


def different_in(frames: Frames, args: Sequence[pa.Array], types: list[DataType]) -> np.ndarray:
    """How many different rows each frame holds."""
    if not len(args[0]):
        return np.zeros(len(frames), np.int64)
    numbered = Grouper(types).assign(args)
    return _sliding_counts(numbered.ids, numbered.count, frames.starts, frames.ends)


def first_in_frames(frames: Frames, args: Sequence[pa.Array], types: list[DataType]) -> np.ndarray:
    """For frames that only grow: flags each row that is the first in them with its values."""
    stretches = np.searchsorted(frames.starts, np.arange(len(args[0])), side="right")
    ids = Grouper([INT64, *types]).assign([pa.array(stretches), *args]).ids
    return np.diff(np.maximum.accumulate(ids), prepend=-1) > 0


@kernel
def _sliding_counts(
    ids: np.ndarray, count: int, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """How many different ids each frame holds."""
    counts = np.empty(len(starts), np.int64)
    held = np.zeros(count, np.int64)
    start = end = different = 0
    for frame in range(len(starts)):
        for row in range(end, ends[frame]):
            different += held[ids[row]] == 0
            held[ids[row]] += 1
        for row in range(start, starts[frame]):
            held[ids[row]] -= 1
            different -= held[ids[row]] == 0
        start, end = starts[frame], ends[frame]
        counts[frame] = different
    return counts
