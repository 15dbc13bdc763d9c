"""Where rows come from, other than tables and exchanges."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardjoin.plan.logical import IS_TOTALS, WithTotals
from shardjoin.plan.physical import Input
from shardjoin.plan.relation import Numbers, Union, Values
from shardjoin.shard.batch import Batch, layout, repeat, to_array
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.keys.sizes import within_bytes

_WORD = 1 << 64


@operate.register
def _values(node: Values, context: Context) -> Iterator[Batch]:
    size = context.settings.max_block_size
    for start in range(0, len(node.rows), size):
        rows = node.rows[start : start + size]
        arrays = {
            column.id: to_array([row[position] for row in rows], column.type)
            for position, column in enumerate(node.header)
        }
        yield Batch(arrays, len(rows))


@operate.register
def _numbers(node: Numbers, context: Context) -> Iterator[Batch]:
    size = context.settings.max_block_size
    for done in itertools.count(0, size) if node.count is None else range(0, node.count, size):
        rows = size if node.count is None else min(size, node.count - done)
        numbers = np.arange(rows, dtype=np.uint64)
        if node.step != 1:
            numbers *= np.uint64(node.step % _WORD)
        numbers += np.uint64((node.start + done * node.step) % _WORD)
        array = pa.array(numbers).cast(layout(node.column.type), safe=False)
        yield Batch({node.column.id: array}, rows)


@operate.register
def _input(node: Input, context: Context) -> Iterator[Batch]:
    for batch in context.inputs[node.name]():
        yield from in_blocks(batch.select(node.header), context)


@operate.register
def _union(node: Union, context: Context) -> Iterator[Batch]:
    for branch in node.branches:
        pairs = list(zip(node.header, branch.columns, strict=True))
        for batch in run(branch, context):
            yield Batch({column.id: batch[source] for column, source in pairs}, batch.rows)


@operate.register
def _with_totals(node: WithTotals, context: Context) -> Iterator[Batch]:
    for flag, source in ((1, node.totals), (0, node.input)):
        pairs = list(zip(node.input.columns, source.columns, strict=True))
        for batch in run(source, context):
            flags = {IS_TOTALS.id: repeat(flag, IS_TOTALS.type, batch.rows)}
            yield Batch({column.id: batch[own] for column, own in pairs} | flags, batch.rows)


def in_blocks(batch: Batch, context: Context) -> Iterator[Batch]:
    """The batch in slices of at most `max_block_size` rows, and fewer under a tight limit."""
    blocks, memory = batch.cut(context.settings.max_block_size), context.memory
    if not memory.is_tight:
        return blocks
    return (piece for block in blocks for piece in within_bytes(block, memory.batch_bytes))
