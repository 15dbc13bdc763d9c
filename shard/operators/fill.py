"""WITH FILL: a row for each value that the sorted rows pass over."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from shardjoin.plan.relation import Fill
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.shard.batch import Batch, to_array, to_values
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.functions import evaluate
from shardjoin.shard.join.gather import Source, defaults
from shardjoin.shard.operators.ties import changes


class _Row(NamedTuple):
    value: int
    beside: int  # an input row of its group
    own: int  # the input row that it is, or -1


@operate.register
def _fill(node: Fill, context: Context) -> Iterator[Batch]:
    grid, last = _Grid(node), None
    for batch in run(node.input, context):
        starts = changes(batch, node.within, last)
        if last and starts[0]:
            yield from _batches(node, last, grid.rest(last.rows - 1), context)
        yield from _batches(node, batch, _rows(node, batch, starts.tolist(), grid), context)
        last = batch
    if not last and node.start is not None:
        last = defaults(node.columns, 1)
        grid.restart(node.start)
    if last:
        yield from _batches(node, last, grid.rest(last.rows - 1), context)


def _rows(node: Fill, batch: Batch, starts: list[bool], grid: _Grid) -> Iterator[_Row]:
    for row, value in enumerate(batch[node.key.column].to_pylist()):
        if starts[row]:
            yield from grid.rest(row - 1)
            grid.restart(value if node.start is None else node.start)
        yield from (_Row(point, row, -1) for point in grid.before(value))
        yield _Row(value, row, row)


def _batches(node: Fill, batch: Batch, rows: Iterator[_Row], context: Context) -> Iterator[Batch]:
    key = node.key.column
    kept = Source(batch, node.within)
    others = Source(batch, [c for c in node.columns if c != key and c not in node.within])
    while block := list(islice(rows, context.settings.max_block_size)):
        values, beside, own = zip(*block, strict=True)
        arrays = kept.take(np.array(beside, np.int32)) | others.take(np.array(own, np.int32))
        yield Batch(arrays | {key.id: to_array(values, key.type)}, len(block))


class _Grid:
    """The values that one group must have, as far as they have not been passed."""

    def __init__(self, node: Fill) -> None:
        self._node = node
        self._sign = -1 if node.key.descending else 1
        self._range = value_range(node.key.column.type)
        self._point: int | None = None
        self._by_calendar = lru_cache(1 << 16)(self._evaluated)  # groups mostly share their steps

    def restart(self, point: int) -> None:
        self._point = self._if_wanted(point)

    def before(self, value: int) -> Iterator[int]:
        """Passes the value itself too."""
        while (point := self._point) is not None and self._sign * (value - point) >= 0:
            self._point = self._after(point)
            if point != value:
                yield point

    def rest(self, beside: int) -> Iterator[_Row]:
        """With no TO, a group ends at its last row."""
        stop = self._node.stop
        return (_Row(point, beside, -1) for point in (() if stop is None else self.before(stop)))

    def _after(self, point: int) -> int | None:
        step = self._node.step
        following = point + step if isinstance(step, int) else self._by_calendar(point)
        return self._if_wanted(following) if self._sign * (following - point) > 0 else None

    def _if_wanted(self, point: int) -> int | None:
        stop, (lowest, highest) = self._node.stop, self._range
        is_early = stop is None or self._sign * (stop - point) > 0
        return point if is_early and lowest <= point <= highest else None

    def _evaluated(self, point: int) -> int:
        key, step = self._node.key.column, self._node.step
        assert isinstance(step, Expr)
        (following,) = to_values(evaluate(step, Batch({key.id: to_array([point], key.type)}, 1)))
        assert isinstance(following, int)
        return following
