"""Spilled rows that can be read back by their numbers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.spill import SpillFile


class RowFile(SpillFile):
    def __init__(self, context: Context, stats: StepStats) -> None:
        super().__init__(context, stats)
        self.edges = [0]  # each block's first row, and then the count of rows

    def append(self, batch: Batch) -> None:
        if batch.rows:
            super().append(batch)
            self.edges.append(self.edges[-1] + batch.rows)

    def block(self, number: int) -> Batch:
        return next(self.read([number]))

    def blocks_of(self, rows: np.ndarray) -> np.ndarray:
        """The row past the last counts as in the last block."""
        return np.searchsorted(self.edges[1:-1], rows, side="right")

    def between(self, start: int, end: int) -> Iterator[Batch]:
        first, last = self.blocks_of(np.array([start, max(start, end - 1)]))
        for number in range(first, last + 1):
            skipped = max(start - self.edges[number], 0)
            yield self.block(number).slice(skipped, end - self.edges[number] - skipped)

    def take(self, column: Column, rows: np.ndarray) -> pa.Array:
        """Only the blocks that hold these rows are read, one at a time."""
        blocks = self.blocks_of(rows)
        pieces = [
            self.block(number)[column].take(rows[blocks == number] - self.edges[number])
            for number in np.unique(blocks)
        ]
        back = np.argsort(np.argsort(blocks, kind="stable"))
        return pa.concat_arrays([to_array([], column.type), *pieces]).take(back)
