"""Operators that turn each row into none, one or several, whatever the other rows are."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semantics.errors import Code, Error
from semantics.expr import Column, columns_in
from semantics.relation import ArrayJoin, Expand, Filter, Project
from shard.batch import Batch, repeat
from shard.context import Context
from shard.dispatch import operate, run
from shard.functions import evaluate, evaluate_mask
from shard.keys.jit import kernel
from shard.keys.views import allocate, from_values, view

_MOSTLY_KEPT = 0.9


@operate.register
def _filter(node: Filter, context: Context) -> Iterator[Batch]:
    for batch in run(node.input, context):
        yield _keep(batch, evaluate_mask(node.condition, batch))


@operate.register
def _project(node: Project, context: Context) -> Iterator[Batch]:
    batches: Iterator[Batch]
    if isinstance(node.input, Filter):
        read = frozenset[Column]().union(*(columns_in(expr) for _, expr in node.items))
        batches = _filter_columns(node.input, read, context)
    else:
        batches = run(node.input, context)
    for batch in batches:
        yield Batch({column.id: evaluate(expr, batch) for column, expr in node.items}, batch.rows)


def _filter_columns(node: Filter, columns: Iterable[Column], context: Context) -> Iterator[Batch]:
    """What `run` gives for the filter, without gathering columns that nothing above reads."""
    stats = context.stats[node]
    started = time.perf_counter()
    for batch in run(node.input, context):
        kept = _keep(batch.select(columns), evaluate_mask(node.condition, batch))
        if kept.rows:
            stats.rows += kept.rows
            stats.seconds += time.perf_counter() - started
            yield kept
            started = time.perf_counter()
    stats.seconds += time.perf_counter() - started


def _keep(batch: Batch, mask: pa.BooleanArray) -> Batch:
    """`Batch.filter`. Arrow copies runs of rows, which is slow unless the runs are long."""
    rows = mask.true_count
    if not batch.arrays or not 0 < rows < _MOSTLY_KEPT * batch.rows:
        return batch.filter(mask)
    mask = mask.fill_null(False) if mask.null_count else mask
    bits = view(mask.buffers()[1], np.uint8, 0, (mask.offset + batch.rows + 7) // 8)
    kept = allocate(rows + 1, np.int32)
    _set_bits(bits, mask.offset, batch.rows, kept)
    indices = from_values(kept[:rows])
    arrays = {id_: pc.take(a, indices, boundscheck=False) for id_, a in batch.arrays.items()}
    return Batch(arrays, rows)


@kernel
def _set_bits(bits: np.ndarray, offset: int, rows: int, kept: np.ndarray) -> None:
    """Every row is written, and only a set bit moves the cursor on: no branch to mispredict."""
    count = 0
    for row in range(rows):
        kept[np.uint64(count)] = row
        count += bits[np.uint64(row + offset >> 3)] >> (row + offset & 7) & 1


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
            yield Batch(batch.take(pa.array(rows)).arrays | unrolled, len(rows))


def _common_lengths(arrays: list[pa.Array]) -> np.ndarray:
    first, *others = (pc.list_value_length(array) for array in arrays)
    if not all(first.equals(other) for other in others):
        raise Error(Code.SIZES_OF_ARRAYS_DONT_MATCH, "Sizes of ARRAY-JOIN-ed arrays do not match")
    return np.asarray(first)


def _defaults(column: Column, rows: int) -> pa.Array:
    return repeat(column.type.default, column.type, rows)
