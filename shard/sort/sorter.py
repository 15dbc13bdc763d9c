"""Sorting more rows than fit in memory: sorted runs on disk, then merges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow.compute as pc

from semantics.relation import SortKey
from shard.batch import Batch
from shard.context import Context, StepStats
from shard.keys.search import value_at
from shard.sort import radix
from shard.sort.merge import merge_sorted
from shard.sort.order import order_key, sorted_blocks
from shard.spill import Budget, SpillFile, least_rows

_FAN_IN = 64  # the most runs that are merged at once
_BATCHES_PER_RUN = 32  # so a full merge holds about as much as sorting a run did


class Sorter:
    """A stable sort within a budget. Close it to free its file; the budget stays the caller's."""

    def __init__(
        self, keys: tuple[SortKey, ...], budget: Budget, context: Context, stats: StepStats
    ) -> None:
        self._keys = keys
        self._budget = budget
        self._context = context
        self._stats = stats
        self._held: list[Batch] = []
        self._file = SpillFile(context, stats)
        self._runs: list[range] = []
        self._run_batch_rows = context.settings.max_block_size
        self.rows = 0
        self.method = "in memory"

    def add(self, batch: Batch) -> None:
        self.rows += batch.rows
        own = batch.nbytes / max(batch.rows, 1)
        row_bytes = own + max(own, radix.BYTES_PER_ROW)  # first copied into one batch, then sorted
        while batch.rows:
            room = self._budget.room(row_bytes)
            allowed = max(room, least_rows(self._context, row_bytes) - self._budget.rows)
            rows = min(batch.rows, allowed)
            self._budget.reserve(int(rows * row_bytes), rows)
            self._held.append(batch.slice(0, rows))
            batch = batch.slice(rows, batch.rows)
            if batch.rows or rows > room:
                self._spill()

    def _spill(self) -> None:
        """Write what is held as a sorted run."""
        if not self._budget.rows:
            return
        if not self._runs:
            least = min(least_rows(self._context, self._budget.bytes / self._budget.rows), 256)
            rows = max(self._budget.rows // _BATCHES_PER_RUN, least)
            self._run_batch_rows = min(rows, self._run_batch_rows)
        self._runs.append(self._file.extend(self._sort_held(self._run_batch_rows)))
        self._budget.release()

    def seal(self) -> None:
        """No more rows will come: if some are on disk, free the memory of the rest."""
        if self._runs:
            self._spill()

    def finish(self) -> Iterator[Batch]:
        """All the rows, in order."""
        self.seal()
        if not self._runs:
            return self._sort_held(self._context.settings.max_block_size)
        self.method = f"{len(self._runs)} spilled run{'s' * (len(self._runs) > 1)}"
        while len(self._runs) > _FAN_IN:
            self._merge_pass()
        return self._merge(self._runs)

    def close(self) -> None:
        self._held.clear()
        self._file.close()

    def _sort_held(self, block_rows: int) -> Iterator[Batch]:
        held, self._held = [batch for batch in self._held if batch.rows], []
        if _is_sorted(held, self._keys):
            self.method = "already sorted"
            return _cut(held, block_rows)
        whole = Batch.concat(held)
        held.clear()
        return sorted_blocks(whole, self._keys, block_rows, self._context.check)

    def _merge(self, runs: list[range]) -> Iterator[Batch]:
        return merge_sorted([self._file.read(run) for run in runs], self._keys, self._context)

    def _merge_pass(self) -> None:
        """Merge neighbours into a new file, so that the disk holds the rows twice at most."""
        merged = SpillFile(self._context, self._stats)
        try:
            groups = [self._runs[i : i + _FAN_IN] for i in range(0, len(self._runs), _FAN_IN)]
            rows = self._run_batch_rows
            self._runs = [merged.extend(_cut(self._merge(group), rows)) for group in groups]
        finally:
            self._file.close()
            self._file = merged


def _cut(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    return (batch.slice(i, rows) for batch in batches for i in range(0, batch.rows, rows))


def _is_sorted(batches: list[Batch], keys: tuple[SortKey, ...]) -> bool:
    ends = []
    for batch in batches:
        key = order_key(batch, keys)
        if pc.less(key[1:], key[:-1]).true_count:
            return False
        ends += [value_at(key, 0), value_at(key, -1)]
    return all(before <= after for before, after in pairwise(ends))
