"""ORDER BY."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.relation import Sort
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.sort import radix
from shardjoin.shard.sort.order import order_key, sorted_blocks
from shardjoin.shard.sort.sorter import Sorter
from shardjoin.shard.spill import Budget


@operate.register
def _sort(node: Sort, context: Context) -> Iterator[Batch]:
    if node.limit == 0:
        return
    stats = context.stats[node]
    with (
        Budget(context, "sorting", context.settings.max_bytes_before_external_sort) as budget,
        closing(Sorter(node.keys, budget, context, stats)) as sorter,
        closing(run(node.input, context)) as batches,
    ):
        if not node.keys:
            yield from _first(batches, node.limit)
            return
        if node.limit is not None:
            best, complete = _top(batches, node, node.limit, budget, context)
            if complete:
                stats.method = f"top {node.limit}"
            while best:
                sorter.add(best.pop(0))
        for batch in batches:
            sorter.add(batch)
        rows = sorter.finish()
        stats.method = stats.method or sorter.method
        yield from _first(rows, node.limit)


def _top(
    batches: Iterator[Batch], node: Sort, limit: int, budget: Budget, context: Context
) -> tuple[list[Batch], bool]:
    """Rows that include the first `limit`, and whether all were read: they may not fit."""
    held: list[Batch] = []
    worst: pa.Scalar | None = None  # the first key of the last row that is still in the running
    try:
        for batch in batches:
            if worst is not None:
                compare = pc.less if len(node.keys) == 1 else pc.less_equal
                batch = batch.filter(compare(order_key(batch, node.keys[:1]), worst))
                if not batch.rows:
                    continue
            held.append(batch)
            if budget.rows + batch.rows >= 2 * limit:
                whole = Batch.concat(held)
                batch = next(sorted_blocks(whole, node.keys, limit, context.check))
                held, worst = [batch], order_key(batch.slice(limit - 1, 1), node.keys[:1])[0]
                budget.release()
            nbytes = 2 * batch.nbytes + radix.BYTES_PER_ROW * batch.rows
            if budget.bytes + nbytes > budget.max_bytes:
                return held, False
            budget.reserve(nbytes, batch.rows)
        return held, True
    finally:
        budget.release()


def _first(batches: Iterator[Batch], limit: int | None) -> Iterator[Batch]:
    for batch in batches:
        if limit is not None:
            if batch.rows >= limit:
                yield batch.slice(0, limit)
                return
            limit -= batch.rows
        yield batch
