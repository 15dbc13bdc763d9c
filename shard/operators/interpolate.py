"""INTERPOLATE: some columns of a row that WITH FILL added are computed from the row before it."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from shardjoin.plan.sorted_rows import Fill
from shardjoin.shard.batch import Batch
from shardjoin.shard.functions import evaluate
from shardjoin.shard.join.gather import defaults


class Interpolation:
    def __init__(self, node: Fill) -> None:
        self._items = node.interpolated
        self._previous = defaults(node.columns, 1)

    def apply(self, block: Batch, is_real: np.ndarray) -> Batch:
        if not self._items:
            return block
        rows = Batch.concat([self._previous, block])
        is_known = np.concatenate([[True], is_real])
        if all(column == expr for column, expr in self._items):
            latest = pa.array(np.maximum.accumulate(np.arange(rows.rows) * is_known))
            new = {column.id: rows[column].take(latest) for column, _ in self._items}
        else:
            new = self._computed(rows, is_known)
        block = Batch(rows.arrays | new, rows.rows).slice(1)
        self._previous = block.slice(block.rows - 1)
        return block

    def _computed(self, rows: Batch, is_known: np.ndarray) -> dict[str, pa.Array]:
        """All the gaps advance together, a row at a time."""
        is_new = np.append(~is_known, False)
        places = np.flatnonzero(is_known)
        front = rows.take(pa.array(places))
        fronts, all_places = [front], [places]
        while (goes_on := is_new[places + 1]).any():
            before, places = front.filter(pa.array(goes_on)), places[goes_on] + 1
            values = {column.id: evaluate(expr, before) for column, expr in self._items}
            front = Batch(rows.take(pa.array(places)).arrays | values, len(places))
            fronts.append(front)
            all_places.append(places)
        order = pa.array(np.argsort(np.concatenate(all_places)))
        return Batch.concat(fronts).select(column for column, _ in self._items).take(order).arrays
