"""States that keep rows, and the one that keeps them all, for groupArray."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.shard.aggregate.state import GROUP_ID, Groups, Part, State
from shardjoin.shard.batch import layout
from shardjoin.shard.keys.jit import kernel


class KeptRows(State):
    """Rows in the order that they came, each with its group. It exports a list for each group."""

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        self._chunks: list[tuple[np.ndarray, Sequence[pa.Array]]] = []
        self._bytes = self.rows = 0

    @property
    def nbytes(self) -> int:
        return 2 * self._bytes  # they are copied on their way out

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if len(groups.ids):
            self._chunks.append((groups.ids, args))
            self._bytes += groups.ids.nbytes + sum(arg.nbytes for arg in args)
            self.rows += len(groups.ids)

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        ids = np.repeat(groups.ids, np.asarray(pc.list_value_length(exported)))
        self.add(Groups(ids, groups.count), exported.flatten().flatten())

    def export(self, count: int) -> pa.Array:
        ids, columns = self.kept()
        return as_lists(ids, count, self.as_struct(columns))

    def clear(self) -> None:
        self._chunks = []
        self._bytes = self.rows = 0

    def kept(self) -> tuple[np.ndarray, list[pa.Array]]:
        """The rows' groups, and their columns."""
        if not self._chunks:
            return np.zeros(0, GROUP_ID), [pa.array([], layout(type_)) for type_ in self.types]
        ids, columns = zip(*self._chunks, strict=True)
        return np.concatenate(ids), [pa.concat_arrays(c) for c in zip(*columns, strict=True)]

    @staticmethod
    def as_struct(columns: Sequence[pa.Array]) -> pa.Array:
        return pa.StructArray.from_arrays(columns, [str(n) for n in range(len(columns))])


class Collected(KeptRows):
    """Each group's values, or only its first `limit`."""

    def __init__(self, part: Part, limit: int | None) -> None:
        super().__init__(part)
        self._limit = limit

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        super().add(groups, args)
        if self._limit is not None and self.rows > 2 * self._limit * groups.count:
            firsts = self._cut(self.export(groups.count))
            self.clear()
            self.merge(Groups.separate(groups.count), firsts)

    def result(self, count: int) -> pa.Array:
        ids, (column,) = self.kept()
        return self._cut(as_lists(ids, count, column))

    def _cut(self, lists: pa.Array) -> pa.Array:
        if self._limit is None or self._limit >= self.rows:
            return lists
        return pc.list_slice(lists, 0, self._limit)


def as_lists(ids: np.ndarray, count: int, array: pa.Array) -> pa.Array:
    """One list for each group, of its rows' values in their order."""
    offsets, order = by_group(ids, count)
    return pa.LargeListArray.from_arrays(offsets, array if count == 1 else array.take(order))


def by_group(ids: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: where each group's rows start, and the rows in that order."""
    offsets, order = np.zeros(count + 2, np.int64), np.empty(len(ids), np.int64)
    _counting_sort(ids, offsets, order)
    return offsets[:-1], order


@kernel
def _counting_sort(ids: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> None:
    """A group's cursor lies one past its offset, and ends as the next group's offset."""
    for group in ids:
        offsets[group + 2] += 1
    for at in range(2, len(offsets)):
        offsets[at] += offsets[at - 1]
    for row in range(len(ids)):
        order[offsets[ids[row] + 1]] = row
        offsets[ids[row] + 1] += 1
