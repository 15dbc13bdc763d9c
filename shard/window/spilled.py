"""A partition that is too large for memory lies on disk, and is answered a block at a time.

What a block must know of the others is little, and is noted as they are written: where peers
begin, and how far the ORDER BY column has come.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from shardjoin.plan.relation import Window
from shardjoin.semantics.expr import Column
from shardjoin.shard.aggregate.state import Frames
from shardjoin.shard.batch import Batch
from shardjoin.shard.operators.ties import changes
from shardjoin.shard.row_file import RowFile
from shardjoin.shard.window.frames import Partitions, has_distances, range_targets, range_words


class SpilledPartition:
    def __init__(self, window: Window, file: RowFile) -> None:
        self.window = window
        self.file = file
        self._last: Batch | None = None
        self._order = [key.column for key in window.order]
        # For each block: the first row that opens a group of peers, or -1.
        self._first_opening: list[int] = []
        # For each block that has values at a distance from others: its number, and its last word.
        self._reaches: list[tuple[int, int]] = []
        self.comparable = range(0)  # the rows of those values

    @property
    def size(self) -> int:
        return self.file.edges[-1]

    def append(self, batch: Batch) -> None:
        if not batch.rows:
            return
        start, opens = self.size, changes(batch, self._order, self._last)
        self._first_opening.append(start + int(opens.argmax()) if opens.any() else -1)
        if has_distances(self.window):
            words, apart = range_words(self.window, batch)
            if len(rows := np.flatnonzero(~apart)):
                first = self.comparable.start if self._reaches else start + int(rows[0])
                self.comparable = range(first, start + int(rows[-1]) + 1)
                self._reaches.append((len(self.file), int(words[rows[-1]])))
        self.file.append(batch)
        self._last = batch

    def blocks(self) -> Iterator[PartitionBlock]:
        openings = np.array([*self._first_opening, self.size])
        openings[openings < 0] = self.size
        next_openings = np.minimum.accumulate(openings[::-1])[::-1][1:]
        before = None
        for start, batch, end in zip(self.file.edges, self.file, next_openings, strict=False):
            opens = changes(batch, self._order, before.batch if before else None)
            carried = (before.peers.starts[-1], before.dense_ranks[-1]) if before else (0, 0)
            before = PartitionBlock(self, batch, start, opens, (carried[0], end), carried[1])
            yield before

    def reaching(self, targets: np.ndarray, past_equal: bool) -> np.ndarray:
        """The first row whose word reaches, or passes, each target."""
        numbers, last_words = np.array(self._reaches, np.int64).reshape(-1, 2).T
        bounds = np.full(len(targets), self.comparable.stop)
        chosen = np.searchsorted(last_words, targets, "right" if past_equal else "left")
        for index in np.unique(chosen[chosen < len(numbers)]):
            words, apart = range_words(self.window, self.file.block(numbers[index]))
            start, rows = (
                max(self.file.edges[numbers[index]], self.comparable.start),
                chosen == index,
            )
            found = np.searchsorted(words[~apart], targets[rows], "right" if past_equal else "left")
            bounds[rows] = start + found
        return bounds


class PartitionBlock(Partitions):
    """Its rows are numbered, and its bounds lie, in the whole partition."""

    def __init__(
        self,
        partition: SpilledPartition,
        batch: Batch,
        start: int,
        opens_peers: np.ndarray,
        outer_peers: tuple[int, int],
        ranks_before: int,
    ) -> None:
        super().__init__(partition.window, batch)
        self._partition = partition
        self.rows = self.rows + start
        self.size = partition.size
        self._opens_peers = opens_peers
        self._outer_peers = outer_peers  # the openings before this block's first and after its last
        self._ranks_before = ranks_before

    @cached_property
    def whole(self) -> Frames:
        return Frames(np.zeros_like(self.rows), np.full_like(self.rows, self.size))

    @cached_property
    def peers(self) -> Frames:
        before, after = self._outer_peers
        edges = np.concatenate([[before], self.rows[self._opens_peers], [after]])
        opened = np.cumsum(self._opens_peers)
        return Frames(edges[opened], edges[opened + 1])

    @cached_property
    def dense_ranks(self) -> np.ndarray:
        return np.asarray(self._ranks_before + np.cumsum(self._opens_peers))

    def values_at(self, column: Column, rows: np.ndarray) -> pa.Array:
        return self._partition.file.take(column, rows)

    def _range_bound(self, offset: int, is_end: bool, of_peers: np.ndarray) -> np.ndarray:
        words, apart = range_words(self._window, self.batch)
        targets, beyond = range_targets(self._window, self.batch, words, offset)
        bounds, comparable = self._partition.reaching(targets, is_end), self._partition.comparable
        bounds[beyond] = comparable.stop if offset > 0 else comparable.start
        return np.where(apart, of_peers, bounds)
