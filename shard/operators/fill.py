"""WITH FILL: a row for each value that the sorted rows pass over.

A cursor (fill_cursor.py) says which keys are missing. This step cuts its input into groups, and
makes batches of the given rows and the new ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from shardjoin.plan.sorted_rows import Fill
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.join.gather import RowPicker, defaults
from shardjoin.shard.operators.fill_cursor import Cursor, Values
from shardjoin.shard.operators.interpolate import Interpolation
from shardjoin.shard.operators.ties import changes


class _Row(NamedTuple):
    values: Values
    beside: int  # an input row of its group
    own: int  # the input row that it is, or -1


@operate.register
def _fill(node: Fill, context: Context) -> Iterator[Batch]:
    cursor, interpolation, last = Cursor(node.keys), Interpolation(node), None

    def batches(batch: Batch, rows: Iterator[_Row]) -> Iterator[Batch]:
        while block := list(islice(rows, context.settings.max_block_size)):
            own = np.array([row.own for row in block], np.int32)
            yield interpolation.apply(_assembled(node, batch, block, own), own >= 0)

    for batch in run(node.input, context):
        starts = changes(batch, node.within, last).tolist()
        starts[0] |= last is None
        if last and starts[0]:
            yield from batches(last, _new(node, cursor.finish(), last.rows - 1))
        yield from batches(batch, _rows(node, batch, starts, cursor))
        last = batch
    if last is None:
        cursor.rewind()
        last = defaults(node.columns, 1)
    yield from batches(last, _new(node, cursor.finish(), last.rows - 1))


def _new(node: Fill, rows: Iterator[Values], beside: int) -> Iterator[_Row]:
    unset = [key.column.type.default for key in node.keys]
    for values in rows:
        if None in values:
            values = tuple(b if a is None else a for a, b in zip(values, unset, strict=True))
        yield _Row(values, beside, -1)


def _rows(node: Fill, batch: Batch, starts: list[bool], cursor: Cursor) -> Iterator[_Row]:
    columns = (batch[key.column].to_pylist() for key in node.keys)
    for row, values in enumerate(zip(*columns, strict=True)):
        if starts[row]:
            if row:
                yield from _new(node, cursor.finish(), row - 1)
            yield from _new(node, cursor.begin(values), row)
        yield from _new(node, cursor.up_to(values), row)
        yield _Row(values, row, row)


def _assembled(node: Fill, batch: Batch, block: Sequence[_Row], own: np.ndarray) -> Batch:
    keys = [key.column for key in node.keys]
    others = RowPicker(batch, [c for c in node.columns if c not in keys and c not in node.within])
    arrays = RowPicker(batch, node.within).take(np.array([row.beside for row in block], np.int32))
    for position, key in enumerate(keys):
        arrays[key.id] = to_array([row.values[position] for row in block], key.type)
    return Batch(arrays | others.take(own), len(block))
