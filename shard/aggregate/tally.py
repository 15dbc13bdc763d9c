"""States that are a table of (group, key) entries, and the one that adds up a weight for each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import INT32, UINT64, DataType, array_of, tuple_of
from shardjoin.shard.aggregate.choice import by_group_and_value
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.kept import as_lists, unlisted
from shardjoin.shard.aggregate.shelf import Shelf, Shelves
from shardjoin.shard.aggregate.state import (
    GROUP_ID,
    AggregateState,
    Groups,
    StatePart,
    as_struct,
    grown,
)
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import values

_FEW_ENTRIES = 1 << 15


class Entries(AggregateState):
    """A sketch bounds its entries in `_shrink`, which runs whenever their number has doubled."""

    def __init__(self, part: StatePart, key: DataType) -> None:
        super().__init__(part)
        self._key = key
        self._shrunk_to = 0
        self._clear()

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def _clear(self) -> None:
        self._table = Grouper([INT32, self._key])

    def _slots(self, ids: np.ndarray, keys: pa.Array) -> np.ndarray:
        """Each row's entry."""
        if not len(ids):
            return np.zeros(0, GROUP_ID)
        return self._table.assign([pa.array(ids), keys]).ids

    def _entries(self) -> tuple[np.ndarray, pa.Array]:
        ids, keys = self._table.keys()
        return np.array(ids), keys

    def _bound(self, count: int) -> None:
        if self._table.count > max(2 * self._shrunk_to, _FEW_ENTRIES):
            self._shrink(count)
            self._shrunk_to = self._table.count

    def _shrink(self, count: int) -> None:
        """Leave none of the first `count` groups more entries than it may have."""


class Tally(Entries):
    """The weight of each different value: the second argument's sum, or else its rows."""

    def __init__(self, part: StatePart, key: DataType | None = None) -> None:
        super().__init__(part, key or part.args[0].type.plain)
        self._shelf: Shelf | None = None  # earlier entries, in which a value may come again

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._weights.nbytes

    @property
    def exported_type(self) -> DataType:
        return array_of(tuple_of(self._key, UINT64))

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        self._count(groups.ids, args[0], weights_of(args))
        self._bound(groups.count)

    def merge(self, groups: Groups, exported: pa.Array) -> None:
        groups, entries = unlisted(groups, exported)
        keys, weights = entries.flatten()
        self._count(groups.ids, keys, values(weights))
        self._bound(groups.count)

    def export(self, count: int) -> pa.Array:
        if self._shelf:
            return self._shelf.folded("sum").lists(count)
        self._shrink(count)
        ids, columns = self._weighed()
        return as_lists(ids, count, as_struct(columns))

    def shelve(self, shelves: Shelves) -> None:
        self._shelf = self._shelf or shelves.new([self._key, UINT64])
        self._shelf.add(*self._weighed())
        self._clear()

    def _weighed(self) -> tuple[np.ndarray, list[pa.Array]]:
        ids, keys = self._entries()
        return ids, [keys, pa.array(self._weights[: len(ids)])]

    def _shelved_totals(self, shelf: Shelf, count: int) -> np.ndarray:
        totals = np.zeros(count)
        for ids, (_, weights) in shelf:
            totals += np.bincount(ids, values(weights), count)
        return totals

    def _clear(self) -> None:
        super()._clear()
        self._weights = np.zeros(0, np.uint64)

    def _count(self, ids: np.ndarray, keys: pa.Array, weights: np.ndarray) -> np.ndarray:
        slots = self._slots(ids, keys)
        self._weights = grown(self._weights, self._table.count)
        np.add.at(self._weights, slots, weights)
        return slots

    def _ascending(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each group's entries start, and the entries in the order of group and key."""
        ids, keys = self._entries()
        return by_group_and_value(ids, count, keys, self._key)


def weights_of(args: Sequence[pa.Array]) -> np.ndarray:
    if len(args) > 1:
        return values(args[1]).astype(np.uint64)
    return np.ones(len(args[0]), np.uint64)


def group_totals(offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    count = len(offsets) - 1
    return np.bincount(np.repeat(np.arange(count), np.diff(offsets)), weights, count)


@kernel
def reaching(
    offsets: np.ndarray, weights: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's first entry at which its running weight reaches a target, or else its last.

    Gives also the weight before that entry. A group with no entries has -1.
    """
    found, before = np.full(len(targets), -1), np.zeros(len(targets))
    for group in range(len(targets)):
        running = 0.0
        for entry in range(offsets[group], offsets[group + 1]):
            found[group], before[group] = entry, running
            running += weights[entry]
            if running >= targets[group]:
                break
    return found, before
