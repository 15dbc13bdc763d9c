"""Functions of arrays that depend on the order of the elements."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from shardjoin.semantics.cancellation import checkpoint
from shardjoin.semantics.expr import Call, Expr, Lambda, columns_in
from shardjoin.shard.batch import Batch, layout
from shardjoin.shard.functions import vectors
from shardjoin.shard.functions.kernels.lambdas import higher_order, summable
from shardjoin.shard.functions.lists import Lists, as_counts, paired_ranks, ranks
from shardjoin.shard.functions.registry import Program, Result, form, kernel
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.strings import count_per_row, offsets_of
from shardjoin.shard.functions.vectors import Vector, indices, truth


def _by_position(lists: Lists) -> Iterator[tuple[Vector, Vector]]:
    """For each position in turn, the rows that are so long and their elements there."""
    rows = np.arange(len(lists.sizes))
    for position in range(int(lists.sizes.max())):
        checkpoint()
        rows = rows[lists.sizes[rows] > position]
        yield rows, lists.offsets[rows] + position


def _is_last(lists: Lists) -> Vector:
    return np.asarray(lists.positions == lists.sizes[lists.rows] - 1)


@higher_order("arrayFill arrayReverseFill")
def _fill(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    places = np.arange(len(mapped))
    if call.name == "arrayFill":
        sources = np.maximum.accumulate(places * (truth(mapped) | (lists.positions == 0)))
    else:
        kept = np.where(truth(mapped) | _is_last(lists), places, len(places))
        sources = np.minimum.accumulate(kept[::-1])[::-1]
    return lists.holding(vectors.expand(lists.elements, sources))


@higher_order("arraySplit arrayReverseSplit")
def _split(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    marked = truth(mapped) if call.name == "arraySplit" else np.roll(truth(mapped), 1)
    opens = marked | (lists.positions == 0)
    pieces = Lists(np.append(np.flatnonzero(opens), len(opens)), lists.elements)
    return Lists.sized(count_per_row(lists.offsets, opens), pieces.to_array()).to_array()


@higher_order("arrayCumSumNonNegative")
def _running_total(call: Call, lists: Lists, mapped: pa.Array) -> Result:
    values = summable(call, mapped).copy()
    totals = np.zeros(len(lists.sizes), values.dtype)
    for rows, places in _by_position(lists):
        values[places] = totals[rows] = np.maximum(totals[rows] + values[places], 0)
    return lists.holding(vectors.from_numbers(values, layout(call.type.elements[0])))


@form("arrayFold")
def _fold(call: Call, compile_: Callable[[Expr], Program]) -> Callable[[Batch], Result]:
    function, *operands = call.args
    assert isinstance(function, Lambda)
    body, (*arrays, first) = compile_(function.body), map(compile_, operands)
    accumulator, *parameters = function.parameters

    def run(batch: Batch) -> Result:
        parts = Lists.alike([array(batch) for array in arrays], call.name)
        captured, held = batch.select(columns_in(function)), first(batch)
        active, finished = np.arange(batch.rows), []
        for rows, places in _by_position(parts[0]):
            if len(rows) < len(active):
                goes_on = np.isin(active, rows)
                finished.append((active[~goes_on], held.filter(vectors.to_bits(~goes_on))))
                bits = vectors.to_bits(goes_on)
                active, held, captured = rows, held.filter(bits), captured.filter(bits)
            items = (part.elements.take(indices(places)) for part in parts)
            bound = dict(zip((p.id for p in parameters), items, strict=True))
            held = body(Batch(captured.arrays | bound | {accumulator.id: held}, len(rows)))
            check_size(held.nbytes, "The accumulator of arrayFold")
        order, results = zip(*finished, (active, held), strict=True)
        return pa.concat_arrays(results).take(indices(np.argsort(np.concatenate(order))))

    return run


@kernel("hasSubstr")
def _has_run(call: Call, array: pa.Array, run: pa.Array) -> Result:
    whole, part = Lists.of(array), Lists.of(run)
    mine, theirs = (np.append(r, -1) for r in paired_ranks(whole.elements, part.elements))
    starts = np.flatnonzero(whole.positions <= (whole.sizes - part.sizes)[whole.rows])
    for step in range(int(part.sizes.max())):
        rows = whole.rows[starts]
        done = step >= part.sizes[rows]
        here, wanted = (np.where(done, -1, at + step) for at in (starts, part.offsets[rows]))
        starts = starts[mine[here] == theirs[wanted]]
    return (np.bincount(whole.rows[starts], minlength=len(array)) > 0) | (part.sizes == 0)


@kernel("arrayEnumerateDense")
def _enumerate_dense(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    keys = lists.rows << 32 | ranks(lists.elements)
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    before = offsets_of(np.isin(np.arange(len(keys)), firsts))
    numbers = before[firsts[inverse] + 1] - before[lists.offsets[lists.rows]]
    return lists.holding(vectors.from_numbers(numbers, pa.uint32()))


@kernel("arrayRotateLeft arrayRotateRight")
def _rotate(call: Call, array: pa.Array, steps: pa.Array) -> Result:
    lists, sign = Lists.of(array), 1 if call.name == "arrayRotateLeft" else -1
    moved = (lists.positions + sign * as_counts(steps)[lists.rows]) % lists.sizes[lists.rows]
    return lists.holding(lists.elements.take(indices(lists.offsets[lists.rows] + moved)))


@kernel("arrayShuffle")
def _shuffle(call: Call, array: pa.Array) -> Result:
    lists = Lists.of(array)
    order = np.lexsort((np.random.default_rng().random(len(lists.rows)), lists.rows))
    return lists.holding(lists.elements.take(indices(order)))
