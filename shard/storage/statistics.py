"""What the planner is told of a part's columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.part import ColumnStatistics
from shardjoin.shard.storage.index import BatchEntry, cut_granules

SAMPLE_ROWS = 16384


def describe_columns(
    batches: Sequence[pa.RecordBatch], entries: Sequence[BatchEntry]
) -> dict[str, ColumnStatistics]:
    rows = sum(entry.rows for entry in entries)
    sample = pa.Table.from_batches(_sample(batches, SAMPLE_ROWS / rows))
    pieces = [piece for batch in batches for piece in cut_granules(batch)]
    granules = [granule for entry in entries for granule in entry.granules]
    statistics = {}
    for position, name in enumerate(sample.column_names):
        nulls = [piece.column(position).null_count for piece in pieces]
        ranges = [g.ranges[position] for g, n in zip(granules, nulls, strict=True) if n < g.rows]
        ends = [] if None in ranges else sorted(end for pair in ranges for end in pair or ())
        low, high = (ends[0], ends[-1]) if ends else (None, None)
        distinct = _distinct(sample.column(position), rows)
        if isinstance(low, int) and isinstance(high, int):
            distinct = min(distinct, high - low + 1 + any(nulls))
        size = sum(entry.nbytes([position]) for entry in entries)
        statistics[name] = ColumnStatistics(size, distinct, any(nulls), low, high)
    return statistics


def _sample(batches: Sequence[pa.RecordBatch], share: float) -> Sequence[pa.RecordBatch]:
    if share >= 1:
        return batches
    # At random, since evenly spaced rows of a sorted column would never repeat a value.
    random = np.random.default_rng(0)
    return [
        batch.take(random.choice(len(batch), int(len(batch) * share) + 1, replace=False))
        for batch in batches
    ]


def _distinct(sample: pa.ChunkedArray, rows: int) -> int:
    """Haas and Stokes's Duj1 estimator, which is exact when the sample is the whole column."""
    if pa.types.is_nested(sample.type):
        return rows
    counts = pc.value_counts(sample).field("counts").to_numpy()
    size, once = len(sample), int(np.count_nonzero(counts == 1))
    return round(size * len(counts) / (size - once + once * size / rows))
