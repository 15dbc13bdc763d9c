"""The recipes of functions that keep a group's rows, and read them as a series at the end."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shardjoin.semantics.aggregates.parameters import from_literals
from shardjoin.semantics.expr import AggregateCall
from shardjoin.shard.aggregate.collected import Collected, Keep
from shardjoin.shard.aggregate.recipe import Recipe
from shardjoin.shard.aggregate.state import StatePart
from shardjoin.shard.batch import layout
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.vectors import dtype_of, from_numbers, numbers
from shardjoin.shard.keys.jit import kernel


def _of_series(call: AggregateCall, compute: Callable[..., pa.Array]) -> Recipe:
    def finish(rows: pa.Array) -> pa.Array:
        lists = Lists.of(rows)
        with np.errstate(all="ignore"):
            return compute(lists, *map(numbers, lists.elements.flatten()))

    return Recipe((StatePart(Collected, call.args, (None, Keep.FIRST)),), finish)


def _delta_sum(call: AggregateCall) -> Recipe:
    """The sum of the rises from each value to the next, in the order of time if there is one."""

    def compute(lists: Lists, values: np.ndarray, *times: np.ndarray) -> pa.Array:
        values = values[np.lexsort((*times, lists.rows))]
        rises = np.flatnonzero((lists.positions > 0) & (values > np.roll(values, 1)))
        totals = np.zeros(len(lists.sizes), values.dtype)
        np.add.at(totals, lists.rows[rises], values[rises] - values[rises - 1])
        return from_numbers(totals, layout(call.type))

    return _of_series(call, compute)


def _moving(call: AggregateCall) -> Recipe:
    """An average divides by the whole width, also where fewer values came before."""
    (element,), widths = call.type.elements, from_literals(call.parameters)

    def compute(lists: Lists, values: np.ndarray) -> pa.Array:
        width = min(int(widths[0]), 1 << 62) if widths else len(values)
        sums = _moving_sums(lists.offsets, values.astype(dtype_of(element)), width)
        if call.name.endswith("Avg"):
            sums /= width if widths else lists.sizes[lists.rows]
        return lists.holding(pa.array(sums))

    return _of_series(call, compute)


@kernel
def _moving_sums(offsets: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    sums = values.copy()
    for group in range(len(offsets) - 1):
        start, end = offsets[group], offsets[group + 1]
        for at in range(start + 1, end):
            sums[at] += sums[at - 1]
        for at in range(end - 1, start + width - 1, -1):
            sums[at] -= sums[at - width]
    return sums


SERIES_RECIPES = {
    **dict.fromkeys(("deltaSum", "deltaSumTimestamp"), _delta_sum),
    **dict.fromkeys(("groupArrayMovingSum", "groupArrayMovingAvg"), _moving),
}
