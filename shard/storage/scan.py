"""The operator that reads parts."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import accumulate, chain, islice

import numpy as np
import pyarrow as pa

from shardjoin.plan.part import PART_OFFSET, Part
from shardjoin.plan.physical import Read
from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import columns_in
from shardjoin.shard.batch import Batch, layout, repeat
from shardjoin.shard.context import MOST_BATCH_BYTES, Context
from shardjoin.shard.cores import ONE_CORE
from shardjoin.shard.dispatch import operate
from shardjoin.shard.failure import NodeError
from shardjoin.shard.functions import evaluate
from shardjoin.shard.keys.deferred import Held, Picked, batch_of
from shardjoin.shard.keys.views import from_values, values
from shardjoin.shard.storage.index import BatchEntry
from shardjoin.shard.storage.pruning import Test, range_test
from shardjoin.shard.storage.reader import DamagedPart, PartFile
from shardjoin.shard.storage.store import PartStore
from shardjoin.shard.storage.transfer import fetch

log = logging.getLogger("shardjoin.storage")

REPAIR_RETRY_SECONDS = 0.25
_CACHED_SHARE = 8  # a query with a max_memory_usage fills the cache to so small a part of that


@operate.register
def _read(node: Read, context: Context) -> Iterator[Batch]:
    test = range_test(node.hint, dict(node.fields))
    parts = node.parts.get(context.site, ())
    stored: Iterator[Batch] = (
        batch for part in parts for batch in _read_part(node, part, test, context)
    )
    wide = context.wide_rows
    if not context.is_drained(node):
        stored = _one_block_first(stored, context.settings.max_block_size)
    for batch in stored:
        if node.shard_num is not None:
            number = node.cluster_sites.index(context.site) + 1
            batch.arrays[node.shard_num.id] = repeat(number, node.shard_num.type, batch.rows)
        yield from batch.cut(wide)


def _one_block_first(batches: Iterator[Batch], rows: int) -> Iterator[Batch]:
    """That may be all that a LIMIT needs."""
    for first in islice(batches, 1):
        yield from (first.slice(0, rows), first.slice(rows)) if first.rows > rows else (first,)
    yield from batches


def _read_part(node: Read, part: Part, test: Test | None, context: Context) -> Iterator[Batch]:
    """A copy found damaged is replaced by a replica's, and the read goes on where it stopped."""
    done = 0
    try:
        for number, batch in _batches(node, part, test, context, 0):
            done = number + 1
            yield batch
    except DamagedPart as damage:
        log.warning("%s", damage)
        try:
            _repair(part, context)
        except DamagedPart:
            raise damage from None
        yield from (batch for _, batch in _batches(node, part, test, context, done))


def _repair(part: Part, context: Context) -> None:
    """If the only good copy is on a node that is down, it is given time to restart."""
    assert context.peers is not None
    settings, store = context.settings, store_of(context)
    sources = [node for node in (*context.site, *part.holders) if node != store.node]
    deadline = time.monotonic() + (settings.receive_timeout or math.inf)
    while True:
        try:
            return fetch(store, context.peers, part, sources, settings.receive_timeout)
        except NodeError as error:
            if time.monotonic() > deadline:
                message = f"{context.node} has no good copy of part {part.name}. {error.message}"
                raise Error(Code.ALL_CONNECTION_TRIES_FAILED, message) from None
        context.cancelled.wait(REPAIR_RETRY_SECONDS)
        context.check()


def _batches(
    node: Read, part: Part, test: Test | None, context: Context, first: int
) -> Iterator[tuple[int, Batch]]:
    store, stored = store_of(context), part.positions
    file = store.open(part)
    _require_columns(node, part, stored, file)
    read = [stored[name] for _, name in node.fields if name in stored]
    entries = file.index.entries
    offsets = list(accumulate((entry.rows for entry in entries), initial=0))
    most_cached = context.settings.max_memory_usage / _CACHED_SHARE or math.inf

    def decoded(number: int) -> list[tuple[int, Batch]]:
        entry = entries[number]
        if not (spans := _spans(test, stored, entry)):
            return []
        current = file if file.is_unchanged() else store.open(part)
        decode = partial(store.read, current, number, most_cached=most_cached)
        columns = _Columns(part, decode, offsets[number], entry.rows)
        batch = batch_of({column.id: columns[name] for column, name in node.fields}, entry.rows)
        most = max(1, entry.rows * MOST_BATCH_BYTES // (entry.nbytes(read) + 1))
        return [(number, cut) for s in spans for cut in batch.slice(s.start, len(s)).cut(most)]

    # What a LIMIT may not want is not decoded ahead, nor what a tight limit has no space for.
    reads_ahead = context.is_drained(node) and not context.memory.is_tight
    cores = context.cores if reads_ahead else ONE_CORE
    return chain.from_iterable(cores.map(decoded, range(first, len(entries))))


class _Columns(dict[str, Held]):
    """Those of one batch by name, each read or computed when it is first asked for."""

    def __init__(self, part: Part, read: Callable[[int], pa.Array], offset: int, rows: int) -> None:
        self._part, self._read, self._offset, self._rows = part, read, offset, rows

    def __missing__(self, name: str) -> Held:
        if (expr := self._part.computed.get(name)) is not None:
            inputs = {column.id: self[column.id] for column in columns_in(expr)}
            array = evaluate(expr, batch_of(inputs, self._rows))
        elif name == PART_OFFSET:
            array = from_values(np.arange(self._offset, self._offset + self._rows, dtype=np.uint64))
        else:
            array = self._read(self._part.positions[name])
        if isinstance(array, pa.DictionaryArray):
            array = Picked(array.dictionary, values(array.indices))
        self[name] = array
        return array


def _spans(test: Test | None, positions: Mapping[str, int], entry: BatchEntry) -> list[range]:
    """The runs of the batch's rows that the test does not rule out."""
    spans: list[range] = []
    end = 0
    for granule in entry.granules:
        start, end = end, end + granule.rows
        if test is None or test(positions, granule.ranges):
            follows = spans and spans[-1].stop == start
            spans.append(range(spans.pop().start if follows else start, end))
    return spans


def _require_columns(node: Read, part: Part, stored: Mapping[str, int], file: PartFile) -> None:
    for column, name in node.fields:
        if name in stored:
            fits = file.index.layouts[stored[name]] == layout(column.type)
        else:
            fits = name in part.computed and layout(part.computed[name].type) == layout(column.type)
        if not fits and name != PART_OFFSET:
            message = f"The parts of {node.table} have no column {name} of type {column.type}"
            raise Error(Code.NOT_FOUND_COLUMN_IN_BLOCK, message)


def store_of(context: Context) -> PartStore:
    if context.store is None:
        raise Error(Code.LOGICAL_ERROR, "The coordinator has no parts to read or write")
    return context.store
