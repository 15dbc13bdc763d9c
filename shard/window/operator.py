"""The Window step. It holds rows until their partition has ended: in memory, or else on disk."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from shardjoin.plan.relation import Window
from shardjoin.shard.aggregate.external import Workspace, shelves_in
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.operators.ties import changes
from shardjoin.shard.row_file import RowFile
from shardjoin.shard.spill import Budget
from shardjoin.shard.window.frames import Partitions, check_frame
from shardjoin.shard.window.functions import BOUNDS_BYTES, aggregate_over, compute
from shardjoin.shard.window.spilled import SpilledPartition
from shardjoin.shard.window.spilled_frames import SpilledFrames

_BLOCKS_IN_BUDGET = 8  # a block is answered with a few others at hand
_LEAST_BLOCK = 1024  # rows, unless max_block_size is less


@operate.register
def _window(node: Window, context: Context) -> Iterator[Batch]:
    check_frame(node)
    limit = context.settings.max_bytes_before_external_sort
    with Budget(context, "a window's partition", limit) as budget:
        space = Workspace(context, budget, context.stats[node])
        with closing(_OpenPartition(node, space)) as held:
            last = None
            for batch in run(node.input, context):
                opening = np.flatnonzero(changes(batch, node.partition, last))
                if len(opening):
                    first = int(opening[0])
                    if held.is_spilled:
                        yield from held.finish(batch.slice(0, first))
                    else:
                        first = 0
                    yield from held.finish(batch.slice(first, int(opening[-1]) - first))
                held.add(batch.slice(int(opening[-1])) if len(opening) else batch)
                last = batch
            yield from held.finish(Batch.empty(node.input.columns))


class _OpenPartition:
    def __init__(self, node: Window, space: Workspace) -> None:
        self._node = node
        self._space = space
        self._held: list[Batch] = []
        self._files = ExitStack()
        self._spilled: SpilledPartition | None = None
        self._block_rows = 0

    @property
    def is_spilled(self) -> bool:
        return self._spilled is not None

    def add(self, batch: Batch) -> None:
        """More rows of the one partition."""
        budget, context, nbytes = self._space.budget, self._space.context, _held_bytes(batch)
        if not self._spilled and self._held and budget.bytes + nbytes > budget.max_bytes:
            file = self._files.enter_context(RowFile(context, self._space.stats))
            self._spilled = SpilledPartition(self._node, file)
            rows = max(budget.max_bytes * batch.rows // nbytes // _BLOCKS_IN_BUDGET, _LEAST_BLOCK)
            self._block_rows = min(rows, context.settings.max_block_size)
        self._held.append(batch)
        if not self._spilled:
            budget.reserve(nbytes)
            return
        while self._held:
            for block in self._held.pop(0).cut(self._block_rows):
                self._spilled.append(block)
        budget.start_over()

    def finish(self, rest: Batch) -> Iterator[Batch]:
        """`rest` ends the partition. Unless that is on disk, other whole ones may follow in it."""
        if self._spilled:
            self.add(rest)
            yield from self._from_disk(self._spilled)
        elif self._held or rest.rows:
            self._spend(_held_bytes(rest))
            batch, self._held = Batch.concat([*self._held, *[rest] * bool(rest.rows)]), []
            yield from in_blocks(self._in_memory(batch), self._space.context)
        self.close()

    def close(self) -> None:
        self._spilled = None
        self._files.close()
        self._space.budget.release()

    def _spend(self, nbytes: int) -> None:
        self._space.context.check()
        self._space.budget.reserve(nbytes)

    def _in_memory(self, batch: Batch) -> Batch:
        partitions, arrays = Partitions(self._node, batch), dict(batch.arrays)
        for column, call in self._node.calls:
            over = partial(aggregate_over, call, batch)
            arrays[column.id] = compute(call, partitions, over, self._spend)
        return Batch(arrays, batch.rows)

    def _from_disk(self, partition: SpilledPartition) -> Iterator[Batch]:
        space, shelves = self._space, self._files.enter_context(shelves_in(self._space))
        readers = {
            c: SpilledFrames(call, partition, space, shelves) for c, call in self._node.calls
        }
        for block in partition.blocks():
            self._spend(_held_bytes(block.batch))
            arrays = {
                column.id: compute(call, block, readers[column].over, self._spend)
                for column, call in self._node.calls
            }
            yield Batch(block.batch.arrays | arrays, block.batch.rows)
            self._space.budget.release()


def _held_bytes(batch: Batch) -> int:
    return batch.nbytes + BOUNDS_BYTES * batch.rows
