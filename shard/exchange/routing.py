"""Which target each row goes to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit
from numpy.typing import NDArray

from semantics.expr import Literal
from shard.batch import Batch
from shard.functions import evaluate
from shard.plan import Exchange, Site

Keys: TypeAlias = NDArray[np.uint64]
Indices: TypeAlias = NDArray[np.uint32]


def route(exchange: Exchange, batches: Iterable[Batch]) -> Iterator[tuple[Site, Batch]]:
    targets, key = exchange.targets, exchange.key
    if key is None or len(targets) == 1:
        yield from ((target, batch) for batch in batches for target in targets)
        return
    slots = np.array(exchange.slots, np.uint32)
    for batch in batches:
        keys = unsigned(evaluate(key, batch), constant=isinstance(key, Literal))
        rows, bounds = partition(keys, slots, len(targets))
        for target, start, end in zip(targets, bounds.tolist(), bounds[1:].tolist(), strict=False):
            if end - start == batch.rows:
                yield target, batch
            elif end > start:
                yield target, _take(batch, pa.array(rows[start:end]))


def unsigned(array: pa.Array, *, constant: bool = False) -> Keys:
    """Keys as ClickHouse reads them: a narrow one widens to 32 bits, unless it is a constant."""
    if pa.types.is_null(array.type):
        array = array.cast(pa.uint64())
    values = (array.fill_null(0) if array.null_count else array).to_numpy()
    if values.itemsize < 4 and not constant:
        values = values.astype(np.int32)
    keys: Keys = values.view(f"u{values.itemsize}").astype(np.uint64, copy=False)
    keys.flags.writeable = False  # as Arrow's buffers are, so that the kernel has one signature
    return keys


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def partition(keys: Keys, slots: Indices, targets: int) -> tuple[Indices, Indices]:
    """Row numbers grouped by target, each group in the order given, and where the groups start."""
    width = np.uint64(len(slots))
    mask = width - np.uint64(1)
    target_of = np.empty(len(keys), np.uint32)
    if width & mask == 0:
        for row in range(len(keys)):
            target_of[row] = slots[keys[row] & mask]
    else:
        for row in range(len(keys)):
            target_of[row] = slots[keys[row] % width]
    bounds = np.zeros(targets + 1, np.uint32)
    for target in target_of:
        bounds[target + np.uint32(1)] += 1
    for number in range(targets):
        bounds[number + 1] += bounds[number]
    free = bounds.copy()
    rows = np.empty(len(keys), np.uint32)
    for row in range(len(keys)):
        target = target_of[row]
        rows[free[target]] = row
        free[target] += 1
    return rows, bounds


def _take(batch: Batch, rows: pa.Array) -> Batch:
    arrays = {id_: pc.take(array, rows, boundscheck=False) for id_, array in batch.arrays.items()}
    return Batch(arrays, len(rows))
