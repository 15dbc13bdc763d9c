"""States that give a group's values as a list: all of them, or the first, last or least few."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from shardjoin.shard.aggregate.choice import by_group_and_value
from shardjoin.shard.aggregate.kept import KeptRows, by_group, ranks_in_groups
from shardjoin.shard.aggregate.shelf import Shelves
from shardjoin.shard.aggregate.state import Groups, StatePart, as_struct


class Keep(Enum):
    FIRST = auto()
    LAST = auto()
    LEAST = auto()


class Collected(KeptRows):
    """Its result is a list of structs of the arguments."""

    def __init__(self, part: StatePart, limit: int | None, keep: Keep) -> None:
        super().__init__(part)
        self._limit = limit
        self._keep = keep

    def add(self, groups: Groups, args: Sequence[pa.Array]) -> None:
        super().add(groups, args)
        if self._limit is not None and self.rows > 2 * self._limit * groups.count:
            kept = self.export(groups.count)
            self.clear()
            self.merge(Groups.separate(groups.count), kept)

    def shelve(self, shelves: Shelves) -> None:
        if self._limit is None:
            super().shelve(shelves)
            assert self._shelf is not None
            self._shelf.require_fit()

    def export(self, count: int) -> pa.Array:
        if self._limit is None:
            return super().export(count)
        ids, columns = self.kept()
        if self._keep is Keep.LEAST:
            offsets, order = by_group_and_value(ids, count, columns[0], self.types[0])
        else:
            offsets, order = by_group(ids, count)
        sizes, ranks, limit = np.diff(offsets), ranks_in_groups(offsets), min(self._limit, len(ids))
        if self._keep is Keep.LAST:
            ranks = np.repeat(sizes, sizes) - 1 - ranks
        offsets = np.append(0, np.cumsum(np.minimum(sizes, limit)))
        return pa.LargeListArray.from_arrays(offsets, as_struct(columns).take(order[ranks < limit]))
