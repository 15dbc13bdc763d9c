"""Finding where sorted rows stop being equal. As in ORDER BY, NULLs, NaNs and zeros all tie."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.plan.relation import SortKey
from shardjoin.semantics.expr import Column
from shardjoin.shard.batch import Batch
from shardjoin.shard.sort.order import order_key


def changes(batch: Batch, columns: Sequence[Column], before: Batch | None = None) -> np.ndarray:
    """Flags each row that does not tie with the one before, which may be the last of `before`."""
    changed = np.zeros(batch.rows, bool)
    for column in columns:
        array = batch[column]
        if pa.types.is_nested(array.type) or pa.types.is_null(array.type):
            array = order_key(batch, [SortKey(column)])
        changed[1:] |= _differ(array[1:], array[:-1])
    if before is None:
        changed[0] = True
    elif columns:
        pair = [before.select(columns).slice(before.rows - 1, 1), batch.select(columns).slice(0, 1)]
        changed[0] = changes(Batch.concat(pair), columns)[1]
    return changed


def _differ(left: pa.Array, right: pa.Array) -> np.ndarray:
    unequal = pc.not_equal(left, right)
    if pa.types.is_floating(left.type):
        unequal = pc.and_not(unequal, pc.and_(pc.is_nan(left), pc.is_nan(right)))
    if unequal.null_count:
        unequal = pc.coalesce(unequal, pc.xor(left.is_null(), right.is_null()))
    return np.asarray(unequal)
