"""States that choose one row of each group: min, max, argMin, argMax, any and anyLast."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from semantics.expr import Column
from semantics.relation import SortKey
from semantics.types import DataType
from shard.aggregate.kept import KeptRows
from shard.aggregate.state import Frames, Groups, Part
from shard.batch import Batch
from shard.keys.compare import compare_rows
from shard.keys.jit import kernel
from shard.keys.search import is_text
from shard.keys.views import strings, values
from shard.sort.order import argsort, order_key


class Choice(KeptRows):
    """Keeps candidates, and drops the beaten ones whenever they outnumber the groups."""

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        super().add(groups, args)
        if self.rows > 2 * groups.count:
            columns, winners = self._contest(groups.count)
            ids = np.flatnonzero(winners >= 0).astype(groups.ids.dtype)
            self.clear()
            super().add(Groups(ids, groups.count), [c.take(winners[ids]) for c in columns])

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        if exported.null_count:
            groups, exported = groups.filter(exported.is_valid()), exported.drop_null()
        self.add(groups, exported.flatten())

    def export(self, count: int) -> pa.Array:
        columns, winners = self._contest(count)
        return pick(self.as_struct(columns), winners)

    def result(self, count: int) -> pa.Array:
        columns, winners = self._contest(count)
        return pick(columns[0], winners)

    def _contest(self, count: int) -> tuple[list[pa.Array], np.ndarray]:
        ids, columns = self.kept()
        winners = np.full(count, -1)
        if len(ids):
            self._choose(ids, columns[-1], winners)
        return columns, winners

    def _choose(self, ids: np.ndarray, by: pa.Array, winners: np.ndarray) -> None:
        """Put each group's chosen row in `winners`."""
        raise NotImplementedError


class Outermost(Choice):
    """The first row, or the last."""

    def __init__(self, part: Part, last: bool) -> None:
        super().__init__(part)
        self._last = last

    def _choose(self, ids: np.ndarray, by: pa.Array, winners: np.ndarray) -> None:
        _outermost(ids, self._last, winners)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        rows = frames.ends - 1 if self._last else frames.starts
        return pick(args[0], np.where(frames.widths > 0, rows, -1))


class Extreme(Choice):
    """The first row whose last argument is least, or greatest. NaN loses to any number."""

    def __init__(self, part: Part, greatest: bool) -> None:
        super().__init__(part)
        self._greatest = greatest

    def _choose(self, ids: np.ndarray, by: pa.Array, winners: np.ndarray) -> None:
        if self.types[-1].is_string:
            _least_string(ids, *strings(by), -1 if self._greatest else 1, winners)
        elif is_text(key := order_key(*_sortable(by, self.types[-1], self._greatest))):
            _least_string(ids, *strings(key), 1, winners)
        else:
            _least(ids, values(key), winners)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        keys = places(in_order(args[-1], self.types[-1], self._greatest))
        return pick(args[0], _sliding_least(keys, frames.starts, frames.ends))


def in_order(array: pa.Array, type_: DataType, descending: bool = False) -> np.ndarray:
    """The rows of an array with no NULL as ORDER BY gives them."""
    return values(argsort(*_sortable(array, type_, descending)))


def places(order: np.ndarray) -> np.ndarray:
    """Where each row stands in `order`."""
    inverse = np.empty(len(order), np.int64)
    inverse[order] = np.arange(len(order))
    return inverse


def _sortable(array: pa.Array, type_: DataType, descending: bool) -> tuple[Batch, list[SortKey]]:
    column = Column("value", type_.plain)
    return Batch({column.id: array}, len(array)), [SortKey(column, descending)]


def pick(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """The values at `rows`, and NULL where a row is negative."""
    return array.take(pa.array(rows, mask=rows < 0))


@kernel
def _outermost(ids: np.ndarray, last: bool, winners: np.ndarray) -> None:
    for row in range(len(ids)):
        if last or winners[ids[row]] < 0:
            winners[ids[row]] = row


@kernel
def _least(ids: np.ndarray, keys: np.ndarray, winners: np.ndarray) -> None:
    for row in range(len(ids)):
        winner = winners[ids[row]]
        if winner < 0 or keys[row] < keys[winner]:
            winners[ids[row]] = row


@kernel
def _least_string(
    ids: np.ndarray, offsets: np.ndarray, data: np.ndarray, sign: int, winners: np.ndarray
) -> None:
    for row in range(len(ids)):
        winner = winners[ids[row]]
        if winner < 0 or sign * compare_rows(offsets, data, row, offsets, data, winner) < 0:
            winners[ids[row]] = row


@kernel
def _sliding_least(keys: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each frame's first least row, from a queue of the rows that no later one has beaten."""
    winners = np.empty(len(starts), np.int64)
    queue = np.empty(len(keys), np.int64)
    head = tail = row = 0
    for frame in range(len(starts)):
        while row < ends[frame]:
            while tail > head and keys[queue[tail - 1]] > keys[row]:
                tail -= 1
            queue[tail] = row
            tail += 1
            row += 1
        while head < tail and queue[head] < starts[frame]:
            head += 1
        winners[frame] = queue[head] if head < tail else -1
    return winners
