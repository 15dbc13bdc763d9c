"""Sorting more rows than fit in memory: sorted runs on disk, then merges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow.compute as pc

from shardjoin.plan.relation import SortKey
from shardjoin.semantics.wording import counted
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.keys.search import value_at
from shardjoin.shard.keys.take import concat
from shardjoin.shard.sort import radix
from shardjoin.shard.sort.merge import Ranges, cut, merge_sorted
from shardjoin.shard.sort.order import order_key, sorted_blocks
from shardjoin.shard.spill import LEAST_BYTES, Budget, SpillFile, least_rows

_FAN_IN = 64  # the most runs that are merged at once
_BATCHES_PER_RUN = 4
_MOST_STEP = 1 << 17  # rows merged at once; more would leave the cache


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
        self._run_rows = self._row_bytes = 0  # of the first run
        self.rows = 0
        self.method = "in memory"

    def add(self, batch: Batch) -> None:
        self.rows += batch.rows
        own = batch.nbytes / max(batch.rows, 1)
        row_bytes = own + max(own, radix.BYTES_PER_ROW)  # first copied into one batch, then sorted
        while batch.rows:
            room = self._budget.rows_that_fit(row_bytes)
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
            self._row_bytes = self._budget.bytes // self._budget.rows
            self._run_rows = max(self._budget.rows, LEAST_BYTES // self._row_bytes, 2)
        blocks = self._sort_held(self._context.settings.max_block_size)
        self._runs.append(self._write(blocks, self._file))
        self._budget.start_over()

    def seal(self) -> None:
        """No more rows will come: if some are on disk, free the memory of the rest."""
        if self._runs:
            self._spill()

    @property
    def has_spilled(self) -> bool:
        return bool(self._runs)

    def finish(self) -> Iterator[Batch]:
        """All the rows, in order."""
        if not self._runs:
            return self._sort_held(self._context.settings.max_block_size)
        return self._merge(self._last_runs())

    def ranges(self) -> Ranges:
        """All the rows, with the runs left unmerged."""
        block_rows = self._context.settings.max_block_size
        if not self._runs:
            return Ranges([self.finish()], self._keys, block_rows)
        runs = self._last_runs()
        return Ranges(self._file.map(runs), self._keys, min(self._reserve_step(), block_rows))

    def close(self) -> None:
        self._held.clear()
        self._file.close()

    def _sort_held(self, block_rows: int) -> Iterator[Batch]:
        held, self._held = [batch for batch in self._held if batch.rows], []
        if _is_sorted(held, self._keys):
            self.method = "already sorted"
            return cut(held, block_rows)
        whole = concat(held) if len(held) > 1 else held[0]
        held.clear()
        return sorted_blocks(
            whole, self._keys, block_rows, self._context.check, self._context.cores
        )

    def _write(self, blocks: Iterable[Batch], file: SpillFile) -> range:
        return file.extend(cut(blocks, self._run_rows // _BATCHES_PER_RUN + 1))

    def _last_runs(self) -> list[range]:
        self.seal()
        self.method = counted(len(self._runs), "spilled run")
        while len(self._runs) > _FAN_IN:
            self._merge_pass()
        return self._runs

    def _merge(self, runs: list[range]) -> Iterator[Batch]:
        return merge_sorted(self._file.map(runs), self._keys, self._context, self._reserve_step())

    def _reserve_step(self) -> int:
        """A step has half a run's rows, so that a join can merge both its sides in one budget."""
        rows = min(self._run_rows // 2, _MOST_STEP)
        self._budget.release()
        self._budget.reserve(min(rows, self.rows) * self._row_bytes)
        return rows

    def _merge_pass(self) -> None:
        """Merge neighbours into a new file, so that the disk holds the rows twice at most."""
        merged = SpillFile(self._context, self._stats)
        try:
            groups = [self._runs[i : i + _FAN_IN] for i in range(0, len(self._runs), _FAN_IN)]
            self._runs = [self._write(self._merge(group), merged) for group in groups]
        finally:
            self._file.close()
            self._file = merged


def _is_sorted(batches: list[Batch], keys: tuple[SortKey, ...]) -> bool:
    ends = []
    for batch in batches:
        key = order_key(batch, keys)
        if pc.less(key[1:], key[:-1]).true_count:
            return False
        ends += [value_at(key, 0), value_at(key, -1)]
    return all(before <= after for before, after in pairwise(ends))
