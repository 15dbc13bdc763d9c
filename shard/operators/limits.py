"""LIMIT and LIMIT BY."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

import numpy as np
import pyarrow as pa

from shardjoin.plan.relation import Limit, LimitBy
from shardjoin.semantics.expr import Column
from shardjoin.shard.aggregate.grouper import Grouper
from shardjoin.shard.aggregate.state import Groups, grown
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.operators.ties import changes
from shardjoin.shard.spill import Budget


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


@operate.register
def _limit_by(node: LimitBy, context: Context) -> Iterator[Batch]:
    grouper = Grouper([key.type for key in node.keys])
    seen = np.zeros(0, np.int64)  # how many rows each group has had
    with Budget(context, "LIMIT BY") as budget:
        for batch in run(node.input, context):
            keys = [batch[key] for key in node.keys]
            groups = grouper.assign(keys) if keys else Groups.single(batch.rows)
            seen = grown(seen, groups.count)
            budget.reserve(grouper.nbytes + seen.nbytes - budget.bytes)
            turns = _take_turns(groups.ids, seen)
            yield batch.filter(
                pa.array((turns >= node.offset) & (turns < node.offset + node.count))
            )


@kernel
def _take_turns(ids: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """For each row, how many of its group came before it."""
    turns = np.empty(len(ids), np.int64)
    for row in range(len(ids)):
        turns[row] = seen[ids[row]]
        seen[ids[row]] += 1
    return turns
