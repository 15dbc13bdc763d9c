"""What the planner is told of a part's columns, gathered as its batches go by."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.part import ColumnStatistics
from shardjoin.semantics.types import Value
from shardjoin.shard.storage.index import MAX_BOUND_BYTES, BatchEntry, cut_granules

SAMPLE_ROWS = 16384  # to twice as many
_WIDEST_SAMPLED = 1024  # bytes to a value, on average
_FEWEST_SIGHTINGS = 8  # of a value in the sample, for its share to mean anything


class ColumnSurvey:
    """Keeps an even sample of rows whose number is not known, by halving it whenever it is full.

    The rows are drawn at random, since evenly spaced rows of a sorted column never repeat a value.
    """

    def __init__(self, columns: int) -> None:
        self.rows = 0
        self._share = 1.0
        self._samples: dict[int, list[pa.Array]] = {position: [] for position in range(columns)}
        self._with_nulls: set[int] = set()
        self._unbounded: set[int] = set()  # some granule has values and yet no range

    def add(self, batch: pa.RecordBatch, entry: BatchEntry) -> None:
        for piece, granule in zip(cut_granules(batch), entry.granules, strict=True):
            for position, array in enumerate(piece.columns):
                if array.null_count:
                    self._with_nulls.add(position)
                if granule.ranges[position] is None and array.null_count < granule.rows:
                    self._unbounded.add(position)
        self.rows += entry.rows
        before = self._share
        while self.rows * self._share > 2 * SAMPLE_ROWS:
            self._share /= 2
        for position, sample in list(self._samples.items()):
            array = batch.column(position)
            if pa.types.is_nested(array.type) or array.nbytes > _WIDEST_SAMPLED * entry.rows:
                del self._samples[position]
            else:
                sample[:] = (_drawn(piece, self._share / before) for piece in sample)
                sample.append(_drawn(array, self._share))

    def describe(self, position: int, entries: Sequence[BatchEntry]) -> ColumnStatistics:
        ranges = (granule.ranges[position] for entry in entries for granule in entry.granules)
        ends = [] if position in self._unbounded else sorted(e for r in ranges for e in r or ())
        low, high = (ends[0], ends[-1]) if ends else (None, None)
        has_nulls = position in self._with_nulls
        distinct, frequent, frequent_rows = self._counted(position)
        if isinstance(low, int) and isinstance(high, int):
            distinct = min(distinct, high - low + 1 + has_nulls)
        chunks = [entry.chunks[position] for entry in entries]
        return ColumnStatistics(
            sum(chunk.decoded_bytes for chunk in chunks),
            *(distinct, has_nulls, low, high, frequent, frequent_rows),
            stored_bytes=sum(chunk.extent.stop - chunk.extent.start for chunk in chunks),
        )

    def _counted(self, position: int) -> tuple[int, Value, int]:
        """How many values there are, the commonest, and its rows.

        The first is Haas and Stokes's Duj1, which is exact when the sample is the whole column.
        """
        if position not in self._samples or self.rows == 1:
            return self.rows, None, 0
        counted = pc.value_counts(pa.chunked_array(self._samples[position]))
        counts = counted.field("counts").to_numpy()
        size, once = int(counts.sum()), int(np.count_nonzero(counts == 1))
        distinct = round(size * len(counts) / (size - once + once * size / self.rows))
        found = counted.field("values")
        is_plain = pa.types.is_integer(found.type) or pa.types.is_large_binary(found.type)
        if is_plain and counts[top := int(counts.argmax())] >= _FEWEST_SIGHTINGS:
            value = found[top].as_py()
            if isinstance(value, int) or (
                isinstance(value, bytes) and len(value) <= MAX_BOUND_BYTES
            ):
                return distinct, value, int(counts[top]) * self.rows // size
        return distinct, None, 0


def _drawn(array: pa.Array, share: float) -> pa.Array:
    if share >= 1:
        return array
    count = min(int(len(array) * share) + 1, len(array))
    return array.take(_rows(len(array), count))


@lru_cache(maxsize=8)
def _rows(among: int, count: int) -> pa.Array:
    return pa.array(np.sort(np.random.default_rng(0).choice(among, count, replace=False)))
