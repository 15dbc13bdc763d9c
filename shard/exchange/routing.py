"""Which target each row goes to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardjoin.plan.physical import Exchange
from shardjoin.plan.placement import Key
from shardjoin.plan.topology import COORDINATOR, Site
from shardjoin.semantics.expr import Literal
from shardjoin.semantics.functions import call
from shardjoin.semantics.types import Value
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.functions import evaluate, evaluate_mask
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.take import keep_rows, take_rows
from shardjoin.shard.keys.views import Rows, read_only

Keys: TypeAlias = NDArray[np.uint64]

# With so few counters, each increment would wait for the last: a pass for each is faster.
FEW_TARGETS = 3


def route(
    exchange: Exchange, batches: Iterable[Batch], source: Site = COORDINATOR
) -> Iterator[tuple[Site, Batch]]:
    if (hot := exchange.hot) is None:
        yield from _by_key(exchange, batches)
        return
    is_hot = call("isNotDistinctFrom", hot.column, hot.value)
    for batch in batches:
        mask = evaluate_mask(is_hot, batch)
        if mask.true_count:
            spared = keep_rows(batch, mask)
            yield from (
                (site, spared) for site in (exchange.targets if hot.is_copied else [source])
            )
        if mask.false_count:
            yield from _by_key(exchange, [keep_rows(batch, pc.invert(mask))])


def _by_key(exchange: Exchange, batches: Iterable[Batch]) -> Iterator[tuple[Site, Batch]]:
    targets, key = exchange.targets, exchange.key
    if key is None or len(targets) == 1:
        yield from ((target, batch) for batch in batches for target in targets)
        return
    slots = np.array(exchange.slots, np.int32)
    for batch in batches:
        keys = unsigned(evaluate(key, batch), constant=isinstance(key, Literal))
        rows, bounds = partition(keys, slots, len(targets))
        for target, start, end in zip(targets, bounds.tolist(), bounds[1:].tolist(), strict=False):
            if end - start == batch.rows:
                yield target, batch
            elif end > start:
                yield target, take_rows(batch, rows[start:end])


def sites_of(key: Key, inputs: list[tuple[Value, ...]]) -> set[Site]:
    """Where rows with these inputs of the key lie."""
    parameters = [held.parameter for held in key.columns]
    arrays = {p.id: to_array([row[n] for row in inputs], p.type) for n, p in enumerate(parameters)}
    keys = unsigned(evaluate(key.formula, Batch(arrays, len(inputs))))
    return {key.slots[value % len(key.slots)] for value in keys.tolist()}


def unsigned(array: pa.Array, *, constant: bool = False) -> Keys:
    """Keys as ClickHouse reads them: a narrow one widens to 32 bits, unless it is a constant."""
    if pa.types.is_null(array.type):
        array = array.cast(pa.uint64())
    values = (array.fill_null(0) if array.null_count else array).to_numpy()
    if values.itemsize < 4 and not constant:
        values = values.astype(np.int32)
    keys: Keys = values.view(f"u{values.itemsize}").astype(np.uint64, copy=False)
    return read_only(keys)


def partition(keys: Keys, slots: Rows, targets: int) -> tuple[Rows, Rows]:
    """Row numbers grouped by target, each group in the order given, and where the groups start."""
    target_of = np.empty(len(keys), np.uint32)
    _find_targets(keys, slots, target_of)
    rows, bounds = np.empty(len(keys) + 1, np.int32), np.zeros(targets + 1, np.int32)
    (_group_by_scanning if targets <= FEW_TARGETS else _group_by_counting)(target_of, rows, bounds)
    return rows, bounds


@kernel
def _find_targets(keys: Keys, slots: Rows, target_of: NDArray[np.uint32]) -> None:
    width = np.uint64(len(slots))
    mask = width - np.uint64(1)
    if width & mask == 0:
        for row in range(len(keys)):
            target_of[row] = slots[keys[row] & mask]
    else:
        for row in range(len(keys)):
            target_of[row] = slots[keys[row] % width]


@kernel
def _group_by_scanning(target_of: NDArray[np.uint32], rows: Rows, bounds: Rows) -> None:
    found = np.uint64(0)
    for target in range(len(bounds) - 1):
        for row in range(len(target_of)):
            rows[found] = row  # overwritten unless it matches, so there is no branch to miss
            found += np.uint64(target_of[row] == target)
        bounds[target + 1] = found


@kernel
def _group_by_counting(target_of: NDArray[np.uint32], rows: Rows, bounds: Rows) -> None:
    for target in target_of:
        bounds[target + np.uint32(1)] += 1
    for number in range(1, len(bounds)):
        bounds[number] += bounds[number - 1]
    free = bounds.copy()
    for row in range(len(target_of)):
        rows[np.uint32(free[target_of[row]])] = row
        free[target_of[row]] += 1
