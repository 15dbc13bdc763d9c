"""The recipes of functions that keep a group's rows, and read them as a series at the end."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.semantics.aggregates.parameters import from_literals
from shardjoin.semantics.expr import AggregateCall
from shardjoin.shard.aggregate.collected import Collected, Keep
from shardjoin.shard.aggregate.kept import KeptRows
from shardjoin.shard.aggregate.recipe import Recipe
from shardjoin.shard.aggregate.state import StatePart
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.vectors import dtype_of, numbers
from shardjoin.shard.keys.jit import kernel


class Rises(KeptRows):
    """The sum of the rises from each value to the next, in the order of time if there is one."""

    def result(self, count: int) -> pa.Array:
        ids, columns = self.kept()
        before = ids[:0], numbers(columns[0])[:0]  # the last row of the piece before
        totals = np.zeros(count, before[1].dtype)
        if self._shelf:
            pieces = iter(self._shelf.ascending(range(1, len(columns))))
        else:
            order = np.lexsort((*map(numbers, columns[1:]), ids))
            pieces = iter([(ids[order], [columns[0].take(order)])])
        for ids, columns in pieces:
            ids, values = np.append(before[0], ids), np.append(before[1], numbers(columns[0]))
            rises = np.flatnonzero((ids[1:] == ids[:-1]) & (values[1:] > values[:-1]))
            with np.errstate(all="ignore"):
                np.add.at(totals, ids[rises], values[rises + 1] - values[rises])
            before = ids[-1:], values[-1:]
        return pa.array(totals)


def _delta_sum(call: AggregateCall) -> Recipe:
    return Recipe((StatePart(Rises, call.args),), lambda sums: sums)


def _moving(call: AggregateCall) -> Recipe:
    """An average divides by the whole width, also where fewer values came before."""
    (element,), widths = call.type.elements, from_literals(call.parameters)

    @np.errstate(all="ignore")
    def finish(rows: pa.Array) -> pa.Array:
        lists = Lists.of(rows)
        values = numbers(lists.elements.flatten()[0])
        width = min(int(widths[0]), 1 << 62) if widths else len(values)
        sums = _moving_sums(lists.offsets, values.astype(dtype_of(element)), width)
        if call.name.endswith("Avg"):
            sums /= width if widths else lists.sizes[lists.rows]
        return lists.holding(pa.array(sums))

    return Recipe((StatePart(Collected, call.args, (None, Keep.FIRST)),), finish)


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
