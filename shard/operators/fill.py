"""WITH FILL: a row for each value that the sorted rows pass over.

Several keys count like the wheels of an odometer. When a row changes one key, the keys after it
run on to their TO, and start again at their FROM. For a new value of an earlier key, a later key
goes from its FROM to its TO, or has just its default if it has no FROM. Under a value that is
off its own key's steps, or past its TO, later keys are not filled.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from shardjoin.plan.sorted_rows import Fill, FillKey
from shardjoin.semantics.expr import Expr
from shardjoin.semantics.functions.text_values import value_range
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import Batch, to_array, to_values
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.functions import evaluate
from shardjoin.shard.join.gather import RowPicker, defaults
from shardjoin.shard.operators.interpolate import Interpolation
from shardjoin.shard.operators.ties import changes

_Values = tuple[Any, ...]  # of the keys that fill, or of the first few


class _Row(NamedTuple):
    values: _Values
    beside: int  # an input row of its group
    own: int  # the input row that it is, or -1


@operate.register
def _fill(node: Fill, context: Context) -> Iterator[Batch]:
    wheels, interpolation, last = _Wheels(node.keys), Interpolation(node), None

    def batches(batch: Batch, rows: Iterator[_Row]) -> Iterator[Batch]:
        while block := list(islice(rows, context.settings.max_block_size)):
            own = np.array([row.own for row in block], np.int32)
            yield interpolation.apply(_assembled(node, batch, block, own), own >= 0)

    for batch in run(node.input, context):
        starts = changes(batch, node.within, last)
        if last and starts[0]:
            yield from batches(last, _new(wheels.finish(), last.rows - 1))
        yield from batches(batch, _rows(node, batch, starts.tolist(), wheels))
        last = batch
    if last:
        yield from batches(last, _new(wheels.finish(), last.rows - 1))
    elif node.keys[0].start is not None:
        yield from batches(defaults(node.columns, 1), _new(wheels.without_rows(), 0))


def _new(values: Iterator[_Values], beside: int) -> Iterator[_Row]:
    return (_Row(each, beside, -1) for each in values)


def _rows(node: Fill, batch: Batch, starts: list[bool], wheels: _Wheels) -> Iterator[_Row]:
    columns = (batch[key.column].to_pylist() for key in node.keys)
    for row, values in enumerate(zip(*columns, strict=True)):
        if starts[row]:
            yield from _new(wheels.finish(), row - 1)
        yield from _new(wheels.before(values), row)
        yield _Row(values, row, row)


def _assembled(node: Fill, batch: Batch, block: Sequence[_Row], own: np.ndarray) -> Batch:
    keys = [key.column for key in node.keys]
    others = RowPicker(batch, [c for c in node.columns if c not in keys and c not in node.within])
    arrays = RowPicker(batch, node.within).take(np.array([row.beside for row in block], np.int32))
    for position, key in enumerate(keys):
        arrays[key.id] = to_array([row.values[position] for row in block], key.type)
    return Batch(arrays | others.take(own), len(block))


class _Wheels:
    """Where the keys stand in one group."""

    def __init__(self, keys: Sequence[FillKey]) -> None:
        self._grids = [_Grid(key) for key in keys]
        self._last: _Values = ()

    def before(self, values: _Values) -> Iterator[_Values]:
        """The new rows between the last row and this one."""
        last = self._last
        pairs = enumerate(zip(last, values, strict=False))
        changed = next((level for level, (a, b) in pairs if a != b), len(last))
        yield from self._ends(after=changed)
        for level, grid in list(enumerate(self._grids))[changed:]:
            if level > changed or not last:
                grid.restart()
            if all(earlier.is_met for earlier in self._grids[:level]):
                yield from self._under(values[:level], grid.before(values[level]))
        self._last = values

    def finish(self) -> Iterator[_Values]:
        yield from self._ends(after=-1)
        self._last = ()

    def without_rows(self) -> Iterator[_Values]:
        self._grids[0].restart()
        return self._under((), self._grids[0].rest())

    def _ends(self, after: int) -> Iterator[_Values]:
        for level in range(len(self._last) - 1, after, -1):
            if all(earlier.is_met and earlier.is_inside for earlier in self._grids[:level]):
                yield from self._under(self._last[:level], self._grids[level].rest())

    def _under(self, prefix: _Values, points: Iterator[Any]) -> Iterator[_Values]:
        later = self._grids[len(prefix) + 1 :]
        for point in points:
            if later:
                yield from self._under((*prefix, point), later[0].whole())
            else:
                yield (*prefix, point)


class _Grid:
    """The values that one key must have, as far as they have not been passed."""

    def __init__(self, key: FillKey) -> None:
        self._key, type_ = key, key.column.type.plain
        self._sign = -1 if key.order.descending else 1
        self._range = (-np.inf, np.inf) if type_.kind is Kind.FLOAT else value_range(type_)
        self._point: Any = None
        self._seen: Any = None  # the last value that a row had
        self.is_met = False  # whether that is one of the grid's
        self._by_calendar = lru_cache(1 << 16)(self._evaluated)  # groups mostly share their steps

    @property
    def is_inside(self) -> bool:
        return self._if_wanted(self._seen) is not None

    def restart(self) -> None:
        start, self._seen = self._key.start, None
        self._point = None if start is None else self._if_wanted(start)

    def before(self, value: Any) -> Iterator[Any]:
        """Passes the value itself too. NULL, NaN and infinities stand outside the grid."""
        self.is_met = False
        if value is None or not math.isfinite(value):
            is_first = self._key.order.nulls_first
            if not (is_first if value is None or math.isnan(value) else self._sign * value < 0):
                yield from self.rest()
            return
        if self._seen is None and self._key.start is None:
            self._point = value
        yield from self._up_to(value)
        self._seen = value

    def rest(self) -> Iterator[Any]:
        """With no TO and no STALENESS, a group ends at its last row."""
        key = self._key
        if key.staleness is not None:
            return self._up_to(self._seen + key.staleness) if self._seen is not None else iter(())
        return iter(()) if key.stop is None else self._up_to(key.stop)

    def whole(self) -> Iterator[Any]:
        key = self._key
        if key.start is None or key.stop is None or key.start == key.stop:
            return iter((key.column.type.default if key.start is None else key.start,))
        self.restart()
        return self.rest()

    def _up_to(self, value: Any) -> Iterator[Any]:
        step, staleness = self._key.step, self._key.staleness
        while (point := self._point) is not None and self._sign * (value - point) >= 0:
            if staleness and self._seen is not None and (point - self._seen) / staleness >= 1:
                self._point = self._if_wanted(point + ((value - point) // step + 1) * step)
                return
            self._point = self._after(point)
            if point != value:
                yield point
            else:
                self.is_met = True

    def _after(self, point: Any) -> Any:
        step = self._key.step
        following = self._by_calendar(point) if isinstance(step, Expr) else point + step
        return self._if_wanted(following) if self._sign * (following - point) > 0 else None

    def _if_wanted(self, point: Any) -> Any:
        stop, (lowest, highest) = self._key.stop, self._range
        is_early = stop is None or self._sign * (stop - point) > 0
        return point if is_early and lowest <= point <= highest else None

    def _evaluated(self, point: int) -> int:
        key, step = self._key.column, self._key.step
        assert isinstance(step, Expr)
        (following,) = to_values(evaluate(step, Batch({key.id: to_array([point], key.type)}, 1)))
        assert isinstance(following, int)
        return following
