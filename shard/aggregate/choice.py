"""States that choose one row of each group: min, max, argMin, argMax, any and anyLast."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shardjoin.plan.relation import SortKey
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, tuple_of
from shardjoin.shard.aggregate.kept import KeptRows, by_group
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.aggregate.state import GROUP_ID, Frames, Groups, StatePart, as_struct
from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.compare import compare_rows
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.views import from_values, read_only, strings, values
from shardjoin.shard.keys.words import HIGHEST
from shardjoin.shard.sort.order import argsort, order_key

_FEW_ROWS = 256


class ChosenRow(KeptRows):
    """Keeps candidates, and drops the beaten ones whenever they outnumber the groups."""

    @property
    def exported_type(self) -> DataType:
        return replace(tuple_of(*self.types), nullable=True)

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        if len(groups.ids) > 2 * groups.count:
            groups, args = self._winners(groups, args)
        super().add(groups, args)
        if self.rows > max(2 * groups.count, _FEW_ROWS):
            ids, columns = self.kept()
            self.clear()
            super().add(*self._winners(Groups(ids, groups.count), columns))

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        if exported.null_count:
            groups, exported = groups.filter(exported.is_valid()), exported.drop_null()
        self.add(groups, exported.flatten())

    def export(self, count: int) -> pa.Array:
        ids, columns = self.kept()
        return pick(as_struct(columns), self._contest(Groups(ids, count), columns))

    def result(self, count: int) -> pa.Array:
        ids, columns = self.kept()
        return pick(columns[0], self._contest(Groups(ids, count), columns))

    def shelve(self, shelves: Shelves) -> None:
        """It keeps few rows."""

    def _winners(self, groups: Groups, args: Sequence[pa.Array]) -> tuple[Groups, list[pa.Array]]:
        winners = self._contest(groups, args)
        ids = np.flatnonzero(winners >= 0).astype(GROUP_ID)
        rows = from_values(winners[ids])
        return Groups(ids, groups.count), [arg.take(rows) for arg in args]

    def _contest(self, groups: Groups, args: Sequence[pa.Array]) -> np.ndarray:
        """Each group's chosen row, or -1."""
        winners = np.full(groups.count, -1)
        if len(groups.ids):
            self._choose(groups.ids, args[-1], winners)
        return winners

    @abstractmethod
    def _choose(self, ids: np.ndarray, by: pa.Array, winners: np.ndarray) -> None: ...


class Outermost(ChosenRow):
    """The first row, or the last."""

    def __init__(self, part: StatePart, last: bool) -> None:
        super().__init__(part)
        self._last = last

    def _choose(self, ids: np.ndarray, by: pa.Array, winners: np.ndarray) -> None:
        if len(winners) == 1:
            winners[0] = len(ids) - 1 if self._last else 0
        else:
            _outermost(ids, self._last, winners)

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        rows = frames.ends - 1 if self._last else frames.starts
        return pick(args[0], np.where(frames.widths > 0, rows, -1))


class Extreme(ChosenRow):
    """The first row whose last argument is least, or greatest. NaN loses to any number."""

    def __init__(self, part: StatePart, greatest: bool) -> None:
        super().__init__(part)
        self._greatest = greatest

    def _choose(self, ids: np.ndarray, by: pa.Array, winners: np.ndarray) -> None:
        if self.types[-1].is_string:
            _least_string(ids, *strings(by), -1 if self._greatest else 1, winners)
        elif is_text(key := order_key(*_sortable(by, self.types[-1], self._greatest))):
            _least_string(ids, *strings(key), 1, winners)
        elif len(winners) == 1:
            winners[0] = values(key).argmin()
        else:
            _least(ids, values(key), winners, np.full(len(winners), HIGHEST))

    def slide(self, frames: Frames, args: Sequence[pa.Array]) -> pa.Array:
        sortable = _sortable(args[-1], self.types[-1], self._greatest)
        key = order_key(*sortable)
        keys = read_only(places(values(argsort(*sortable)))) if is_text(key) else values(key)
        return pick(args[0], _sliding_least(keys, frames.starts, frames.ends))


def in_order(array: pa.Array, type_: DataType) -> np.ndarray:
    """The rows of an array with no NULL as ORDER BY gives them."""
    return values(argsort(*_sortable(array, type_, descending=False)))


def by_group_and_value(
    ids: np.ndarray, count: int, array: pa.Array, type_: DataType
) -> tuple[np.ndarray, np.ndarray]:
    """`by_group`, with each group's rows in the order of their values. NULL comes first."""
    if not len(ids):
        return by_group(ids, count)
    column = Column("value", type_)
    keys = [SortKey(column, nulls_first=True) if array.null_count else SortKey(column)]
    ascending = values(argsort(Batch({column.id: array}, len(ids)), keys))
    offsets, order = by_group(ids[ascending], count)
    return offsets, ascending[order]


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
def _least(ids: np.ndarray, keys: np.ndarray, winners: np.ndarray, least: np.ndarray) -> None:
    for row in range(len(ids)):
        group, key = np.uint32(ids[row]), keys[row]
        if key <= least[group] and (key < least[group] or winners[group] < 0):
            winners[group], least[group] = row, key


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
