"""LIMIT."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from shardjoin.plan.relation import Limit
from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.operators.ties import changes


@operate.register
def _limit(node: Limit, context: Context) -> Iterator[Batch]:
    if node.count == 0:
        return
    skip, wanted = node.offset, math.inf if node.count is None else node.count
    with closing(run(node.input, context)) as batches:
        for batch in batches:
            skipped = min(skip, batch.rows)
            skip -= skipped
            taken = batch.slice(skipped, int(min(wanted, batch.rows)))
            wanted -= taken.rows
            if not wanted and not node.ties:
                batches.close()  # before the consumer gets the rows: it may take long over them
            yield taken
            if not wanted:
                if node.ties:
                    rest = batch.slice(skipped + taken.rows, batch.rows)
                    yield from _tied(taken, chain([rest], batches), node.ties)
                return


def _tied(last: Batch, batches: Iterator[Batch], columns: tuple[Column, ...]) -> Iterator[Batch]:
    """The leading rows that tie with the last row of `last`."""
    for batch in batches:
        if batch.rows:
            changed = changes(batch, columns, last)
            if changed.any():
                yield batch.slice(0, int(changed.argmax()))
                return
            yield batch
