"""Drops left rows that can match nothing, before any other column of them is read.

The test is of one integer column of the key, as it is stored. So a key of several columns is put
together, and looked up, only for the rows that pass.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.join.index import Index
from shardjoin.shard.join.sides import KeyPacking, RunningJoin
from shardjoin.shard.join.tables.bloom import BloomFilter
from shardjoin.shard.keys.deferred import held_in, pick_rows
from shardjoin.shard.keys.digits import from_codes
from shardjoin.shard.keys.views import read_only, values

_FEWEST_ROWS = 1 << 13  # fewer are as quick to look up
_SAMPLE_ROWS = 512
_USEFUL_SHARE = 1 / 4  # of rows that pass
_RIGHT_ROWS_PER_LEFT = 4  # a filter costs a pass over the right side, so the left must be as long
_MOST_PATIENCE = 16


class Screen:
    """Tries a sample of a batch, and tries less often each time that nothing is gained."""

    def __init__(self, join: RunningJoin, right: Batch, index: Index) -> None:
        self._join, self._index = join, index
        self._key, self._right = join.keys[0], right[join.keys[0].column]
        self._chosen: tuple[Column, BloomFilter] | None = None
        self._rows = self._batches = self._next_trial = 0
        self.was_used = False

    @staticmethod
    def suits(join: RunningJoin) -> bool:
        key = join.keys[0]
        is_plain = key.packing in (KeyPacking.NONE, KeyPacking.DIGITS) and len(join.keys) == 1
        are_integers = all(pa.types.is_integer(layout(part.left.type)) for part in key.parts)
        return is_plain and are_integers and not join.rules.keep_left

    def passing(self, left: Batch) -> Batch:
        """Threads may share one: at worst a trial is made twice."""
        self._rows += left.rows
        if left.rows < _FEWEST_ROWS or (chosen := self._chosen or self._trial(left)) is None:
            return left
        rows = chosen[1].passing(held_in(left)[chosen[0].id])
        self._chosen = chosen if len(rows) <= left.rows * _USEFUL_SHARE * 2 else None
        self.was_used = True
        return pick_rows(left, rows)

    def _trial(self, left: Batch) -> tuple[Column, BloomFilter] | None:
        self._batches += 1
        if self._batches < self._next_trial or self._rows * _RIGHT_ROWS_PER_LEFT < len(self._right):
            return None
        self._next_trial = self._batches + min(self._batches + 1, _MOST_PATIENCE)
        spread = np.arange(0, left.rows, left.rows // _SAMPLE_ROWS | 1, dtype=np.int32)
        sample = pick_rows(left.select(part.left for part in self._key.parts), spread)
        most = sample.rows * _USEFUL_SHARE
        key = self._key.compute([sample[part.left] for part in self._key.parts], sample.rows)
        if np.count_nonzero(self._index.table.find(key) >= 0) > most:
            return None
        counts = {pair: len(pair[1].passing(sample[pair[0]])) for pair in self._filters}
        best = min(counts, key=counts.__getitem__)
        return best if counts[best] <= most else None

    @cached_property
    def _filters(self) -> list[tuple[Column, BloomFilter]]:
        words = values(self._right.drop_null() if self._right.null_count else self._right)
        lanes = from_codes(words, self._key.ranges) if self._key.ranges else [words]
        pairs = zip(self._key.parts, lanes, strict=True)
        return [(part.left, BloomFilter(read_only(lane))) for part, lane in pairs]
