"""The Window step. It holds rows until their partition has ended, and no longer."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shardjoin.plan.relation import Window
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.operators.ties import changes
from shardjoin.shard.spill import Budget
from shardjoin.shard.window.frames import Partitions, check_frame
from shardjoin.shard.window.functions import compute

_BOUNDS_BYTES = 64  # for each row: its number, and where its partition, peers and frame lie


@operate.register
def _window(node: Window, context: Context) -> Iterator[Batch]:
    check_frame(node)
    with Budget(context, "a window's partition") as budget:

        def spend(nbytes: int) -> None:
            context.check()
            budget.reserve(nbytes)

        for batch in _whole_partitions(node, budget, context):
            partitions = Partitions(node, batch)
            arrays = dict(batch.arrays)
            for column, call in node.calls:
                arrays[column.id] = compute(call, partitions, spend)
                spend(arrays[column.id].nbytes)
            del partitions
            yield from in_blocks(Batch(arrays, batch.rows), context)


def _whole_partitions(node: Window, budget: Budget, context: Context) -> Iterator[Batch]:
    held: list[Batch] = []

    def hold(batch: Batch) -> None:
        budget.reserve(batch.nbytes + _BOUNDS_BYTES * batch.rows)
        held.append(batch)

    def take_held() -> Batch:
        whole = Batch.concat(held)
        held.clear()
        return whole

    for batch in run(node.input, context):
        opening = np.flatnonzero(changes(batch, node.partition, held[-1] if held else None))
        cut = int(opening[-1]) if len(opening) else 0
        if len(opening) and (held or cut):
            hold(batch.slice(0, cut))
            yield take_held()
            budget.release()
        hold(batch.slice(cut, batch.rows))
    if held:
        yield take_held()
