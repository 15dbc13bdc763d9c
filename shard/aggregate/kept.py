"""States that keep rows, and rows as one list for each group."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.types import DataType, array_of, tuple_of
from shardjoin.shard.aggregate.shelf import Shelf, Shelves
from shardjoin.shard.aggregate.state import GROUP_ID, AggregateState, Groups, StatePart, as_struct
from shardjoin.shard.batch import layout
from shardjoin.shard.keys.jit import kernel


class KeptRows(AggregateState):
    """Rows in the order that they came, each with its group. It exports a list for each group."""

    def __init__(self, part: StatePart) -> None:
        super().__init__(part)
        self._chunks: list[tuple[np.ndarray, Sequence[pa.Array]]] = []
        self._bytes = self.rows = 0
        self._shelf: Shelf | None = None  # the rows that came before these

    @property
    def nbytes(self) -> int:
        return 2 * self._bytes  # they are copied on their way out

    @property
    def exported_type(self) -> DataType:
        return array_of(tuple_of(*self.types))

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if len(groups.ids):
            self._chunks.append((groups.ids, args))
            self._bytes += groups.ids.nbytes + sum(arg.nbytes for arg in args)
            self.rows += len(groups.ids)

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        groups, rows = unlisted(groups, exported)
        self.add(groups, rows.flatten())

    def export(self, count: int) -> pa.Array:
        if self._shelf:
            return self._shelf.lists(count)
        ids, columns = self.kept()
        return as_lists(ids, count, as_struct(columns))

    def shelve(self, shelves: Shelves) -> None:
        self._shelf = self._shelf or shelves.new(self.types)
        self._shelf.add(*self.kept())
        self.clear()

    def clear(self) -> None:
        self._chunks = []
        self._bytes = self.rows = 0

    def kept(self) -> tuple[np.ndarray, list[pa.Array]]:
        """The rows' groups, and their columns."""
        if not self._chunks:
            return np.zeros(0, GROUP_ID), [pa.array([], layout(type_)) for type_ in self.types]
        ids, columns = zip(*self._chunks, strict=True)
        return np.concatenate(ids), [pa.concat_arrays(c) for c in zip(*columns, strict=True)]


def unlisted(groups: Groups, lists: pa.Array) -> tuple[Groups, pa.Array]:
    """The elements of one list for each row, each in its row's group."""
    ids = np.repeat(groups.ids, np.asarray(pc.list_value_length(lists)))
    return Groups(ids, groups.count), lists.flatten()


def as_lists(ids: np.ndarray, count: int, array: pa.Array) -> pa.Array:
    """One list for each group, of its rows' values in their order."""
    if count == 1:
        return pa.LargeListArray.from_arrays(np.array([0, len(array)]), array)
    offsets, order = by_group(ids, count)
    return pa.LargeListArray.from_arrays(offsets, array.take(order))


def ranks_in_groups(offsets: np.ndarray) -> np.ndarray:
    """For rows in the order of `by_group`, how many of its group come before each."""
    return np.asarray(np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets)))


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
