"""ASOF: a key's rows are sorted so that, from some row on, all match and the first is closest."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.physical import Asof
from shardjoin.plan.relation import SortKey
from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.join.index import CandidateRanges, Index, KeyGroups
from shardjoin.shard.join.tables import KeyTable
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.views import Rows, Words, from_values, read_only, values
from shardjoin.shard.sort.order import order_key
from shardjoin.shard.sort.radix import sorted_order


def closest_first(asof: Asof, column: Column) -> SortKey:
    """As if not Nullable, so that both sides are encoded alike: a NULL here made the key NULL."""
    return SortKey(Column(column.id, column.type.plain), asof.operator.startswith("greater"))


class AsofIndex(Index):
    def __init__(self, key: Column, table: KeyTable, right: Batch, asof: Asof) -> None:
        super().__init__(key, table, right.rows)
        self._left_key = closest_first(asof, asof.left)
        self._strict = not asof.operator.endswith("OrEquals")
        order = order_key(right, [closest_first(asof, asof.right)])
        # Values wider than a word are replaced by their ranks among the right side's.
        self._ranked = _objects(order.take(pc.sort_indices(order))) if is_text(order) else None
        self._words = self._to_words(order)
        self._grouped_words = read_only(self._words[self.groups.rows])

    @cached_property
    def groups(self) -> KeyGroups:
        leaders = self.table.leaders
        if leaders is None:
            return KeyGroups(super().groups.bounds, np.arange(self._rows, dtype=np.int32))
        keys = [partial(from_values, words) for words in (leaders.astype(np.int64), self._words)]
        rows = sorted_order(keys, self._rows, lambda: None)
        return KeyGroups(super().groups.bounds, rows[np.count_nonzero(leaders < 0) :])

    def first(self, left: Batch, leaders: Rows) -> Rows:
        starts, ends = self.ranges(left, leaders)
        return np.where(starts < ends, self.groups.rows.take(starts, mode="clip"), -1)

    def ranges(self, left: Batch, leaders: Rows) -> CandidateRanges:
        ranges = super().ranges(left, leaders)
        words = self._to_words(order_key(left, [self._left_key]))
        _skip_to_match(words, self._grouped_words, self._strict, *ranges)
        return ranges

    def _to_words(self, order: pa.Array) -> Words:
        if self._ranked is None:
            return values(order)
        wide = _objects(order)
        return read_only(self._ranked.searchsorted(wide) + self._ranked.searchsorted(wide, "right"))


def _objects(text: pa.Array) -> np.ndarray:
    objects: np.ndarray = text.fill_null(b"").to_numpy(zero_copy_only=False)
    return objects


@kernel
def _skip_to_match(left: Words, right: Words, strict: bool, starts: Rows, ends: Rows) -> None:
    for i in range(len(left)):
        low, high = starts[i], ends[i]
        while low < high:
            middle = (low + high) >> 1
            if right[middle] < left[i] or (strict and right[middle] == left[i]):
                low = middle + 1
            else:
                high = middle
        starts[i] = low
