"""Operators that turn each row into none, one or several, whatever the other rows are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.logical import columns_of
from shardjoin.plan.relation import ArrayJoin, Expand, Filter, Project
from shardjoin.plan.sorted_rows import Numbered
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call, Column, Expr, Literal, walk
from shardjoin.semantics.functions.calls import function_of, is_deterministic
from shardjoin.shard.batch import Batch, repeat
from shardjoin.shard.context import Context
from shardjoin.shard.cores import ONE_CORE, begun
from shardjoin.shard.dispatch import operate, run, watched
from shardjoin.shard.functions import evaluate, may_be_large
from shardjoin.shard.functions.size_limit import in_pieces
from shardjoin.shard.keys.deferred import batch_of, held_in, pick_passing, pick_rows
from shardjoin.shard.keys.sizes import within_bytes
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.selection import RowSelector

_SMALL_CONSTANT = 256


@operate.register
def _filter(node: Filter, context: Context) -> Iterator[Batch]:
    return _filtered(node, node.columns, context)


@operate.register
def _project(node: Project, context: Context) -> Iterator[Batch]:
    if isinstance(node.input, Filter):  # which need not gather the columns that only it reads
        read = columns_of(node.expressions)
        batches = watched(node.input, partial(_filtered, node.input, read, context), context)
    else:
        batches = run(node.input, context)
    return _for_each(partial(_projected, node), node, batches, context)


def _projected(node: Project, batch: Batch) -> Batch:
    computed = {c.id: evaluate(e, batch) for c, e in node.items if not isinstance(e, Column)}
    held = held_in(batch)
    columns = {c.id: held[e.id] if isinstance(e, Column) else computed[c.id] for c, e in node.items}
    return batch_of(columns, batch.rows)


def _filtered(node: Filter, columns: Iterable[Column], context: Context) -> Iterator[Batch]:
    selector = RowSelector(node.condition)

    def passing(batch: Batch) -> Batch:
        mask = selector.mask(batch)
        return pick_passing(batch.select(columns), mask)

    if isinstance(node.condition, Literal) and not node.condition.value:
        return iter(())
    return _for_each(passing, node, run(node.input, context), context)


def _for_each(
    compute: Callable[[Batch], Batch],
    node: Filter | Project,
    batches: Iterator[Batch],
    context: Context,
) -> Iterator[Batch]:
    exprs = [expr for expr in node.expressions if not isinstance(expr, Column)]
    if any(_needs_blocks(part) for expr in exprs for part in walk(expr)):
        batches = (block for batch in batches for block in in_blocks(batch, context))
    is_shared = context.cores.count > 1 and exprs and all(map(is_deterministic, exprs))
    cores, limit = context.cores_over(node.input) if is_shared else ONE_CORE, context.memory.limit
    for pieces in cores.map(lambda batch: begun(in_pieces(compute, batch, limit)), batches):
        yield from pieces


def _needs_blocks(expr: Expr) -> bool:
    """Whether it may make a large value for each row, or has a limit on a block as sleep has."""
    if isinstance(expr, Literal):
        return isinstance(expr.value, tuple) or len(repr(expr.value)) > _SMALL_CONSTANT
    return isinstance(expr, Call) and (may_be_large(expr) or not function_of(expr).deterministic)


@operate.register
def _numbered(node: Numbered, context: Context) -> Iterator[Batch]:
    start = 0
    for batch in run(node.input, context):
        positions = pa.array(np.arange(start, start + batch.rows, dtype=np.uint64))
        start += batch.rows
        yield Batch(batch.arrays | {node.position.id: positions}, batch.rows)


@operate.register
def _expand(node: Expand, context: Context) -> Iterator[Batch]:
    for batch in run(node.input, context):
        for number, members in enumerate(node.sets):
            arrays = dict(batch.arrays)
            for key, source in node.keys:
                present = key in members
                arrays[key.id] = batch[source] if present else _defaults(key, batch.rows)
            arrays[node.set_number.id] = repeat(number, node.set_number.type, batch.rows)
            yield Batch(arrays, batch.rows)


@operate.register
def _array_join(node: ArrayJoin, context: Context) -> Iterator[Batch]:
    size = context.settings.max_block_size
    for batch in run(node.input, context):
        lengths = _common_lengths([batch[array] for _, array in node.items])
        firsts = np.cumsum(lengths) - lengths
        repeats = np.maximum(lengths, 1) if node.keep_empty else lengths
        ends = np.cumsum(repeats)
        elements = {element: batch[array].flatten() for element, array in node.items}
        if node.keep_empty:  # an empty array reads the default put after the last element
            firsts[lengths == 0] = lengths.sum()
            elements = {e: pa.concat_arrays([a, _defaults(e, 1)]) for e, a in elements.items()}
        shifts = firsts - (ends - repeats)
        for start in range(0, ends[-1], size):
            positions = np.arange(start, min(start + size, ends[-1]))
            rows = np.searchsorted(ends, positions, side="right")
            picks = positions + shifts[rows]
            unrolled = {element.id: array.take(picks) for element, array in elements.items()}
            repeated = held_in(pick_rows(batch, rows.astype(np.int32)))
            whole = batch_of({**repeated, **unrolled}, len(rows))
            yield from within_bytes(whole, context.memory.batch_bytes)


def _common_lengths(arrays: list[pa.Array]) -> np.ndarray:
    first, *others = (pc.list_value_length(array) for array in arrays)
    if not all(first.equals(other) for other in others):
        raise Error(Code.SIZES_OF_ARRAYS_DONT_MATCH, "Sizes of ARRAY-JOIN-ed arrays do not match")
    return np.asarray(first)


def _defaults(column: Column, rows: int) -> pa.Array:
    return repeat(column.type.default, column.type, rows)
