"""The operators that read and write parts."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.plan.physical import Read
from shardjoin.semantics.errors import Code, Error
from shardjoin.shard.batch import Batch, layout, repeat, to_array
from shardjoin.shard.context import Context
from shardjoin.shard.dispatch import operate, run
from shardjoin.shard.failure import NodeError
from shardjoin.shard.storage.index import BatchEntry
from shardjoin.shard.storage.pruning import Test, range_test
from shardjoin.shard.storage.reader import DamagedPart, PartFile
from shardjoin.shard.storage.store import PartStore
from shardjoin.shard.storage.transfer import fetch
from shardjoin.shard.storage.write import WRITTEN_PART, Write

log = logging.getLogger("shardjoin.storage")

REPAIR_RETRY_SECONDS = 0.25
_BATCH_BYTES = 16 << 20  # of the columns that are read


@operate.register
def _read(node: Read, context: Context) -> Iterator[Batch]:
    test = range_test(node.hint, dict(node.fields))
    parts = node.parts.get(context.site, ())
    stored = (batch for part in parts for batch in _read_part(node, part, test, context))
    wide = context.wide_rows
    for batch in _one_block_first(stored, context.settings.max_block_size):
        if node.shard_num is not None:
            number = node.cluster_sites.index(context.site) + 1
            batch.arrays[node.shard_num.id] = repeat(number, node.shard_num.type, batch.rows)
        yield from batch.cut(wide)


def _one_block_first(batches: Iterator[Batch], rows: int) -> Iterator[Batch]:
    """That may be all that a LIMIT needs, and a join or a grouping chooses its table from it."""
    for first in islice(batches, 1):
        yield from (first.slice(0, rows), first.slice(rows)) if first.rows > rows else (first,)
    yield from batches


def _read_part(node: Read, part: Part, test: Test | None, context: Context) -> Iterator[Batch]:
    """A copy found damaged is replaced by a replica's, and the read goes on where it stopped."""
    store, done = _store(context), 0
    try:
        for number, batch in _batches(node, part, test, store, 0):
            done = number + 1
            yield batch
    except DamagedPart as damage:
        log.warning("%s", damage)
        try:
            _repair(part, context)
        except DamagedPart:
            raise damage from None
        yield from (batch for _, batch in _batches(node, part, test, store, done))


def _repair(part: Part, context: Context) -> None:
    """If the only good copy is on a node that is down, it is given time to restart."""
    assert context.peers is not None
    settings, sources = context.settings, (*context.site, *part.holders)
    deadline = time.monotonic() + (settings.receive_timeout or math.inf)
    while True:
        try:
            return fetch(_store(context), context.peers, part, sources, settings.receive_timeout)
        except NodeError as error:
            if time.monotonic() > deadline:
                message = f"{context.node} has no good copy of part {part.name}. {error.message}"
                raise Error(Code.ALL_CONNECTION_TRIES_FAILED, message) from None
        context.cancelled.wait(REPAIR_RETRY_SECONDS)
        context.check()


def _batches(
    node: Read, part: Part, test: Test | None, store: PartStore, first: int
) -> Iterator[tuple[int, Batch]]:
    file = store.open(part)
    ids, positions = [column.id for column, _ in node.fields], _positions(node, file)
    for number, entry in enumerate(file.entries[first:], first):
        if spans := _spans(test, file, entry):
            file = file if file.is_unchanged() else store.open(part)
            arrays = file.read(number, positions) if positions else []
            batch = Batch(dict(zip(ids, arrays, strict=True)), entry.rows)
            most = max(1, entry.rows * _BATCH_BYTES // (entry.nbytes(positions) + 1))
            for span in spans:
                yield from ((number, cut) for cut in batch.slice(span.start, len(span)).cut(most))


def _spans(test: Test | None, file: PartFile, entry: BatchEntry) -> list[range]:
    """The runs of the batch's rows that the test does not rule out."""
    spans: list[range] = []
    end = 0
    for granule in entry.granules:
        start, end = end, end + granule.rows
        if test is None or test(file.positions, granule.ranges):
            follows = spans and spans[-1].stop == start
            spans.append(range(spans.pop().start if follows else start, end))
    return spans


def _positions(node: Read, file: PartFile) -> list[int]:
    for column, name in node.fields:
        if name not in file.positions or file.schema.field(name).type != layout(column.type):
            message = f"The parts of {node.table} have no column {name} of type {column.type}"
            raise Error(Code.NOT_FOUND_COLUMN_IN_BLOCK, message)
    return [file.positions[name] for _, name in node.fields]


@operate.register
def _write(node: Write, context: Context) -> Iterator[Batch]:
    schema = pa.schema([(name, layout(column.type)) for column, name in node.fields])
    rows = (
        pa.RecordBatch.from_arrays([batch[column] for column, _ in node.fields], schema=schema)
        for batch in run(node.input, context)
    )
    if (first := next(rows, None)) is not None:
        part = _store(context).write(node.transaction, schema, chain([first], rows))
        yield Batch({WRITTEN_PART.id: to_array([part.to_json().encode()], WRITTEN_PART.type)}, 1)


def _store(context: Context) -> PartStore:
    if context.store is None:
        raise Error(Code.LOGICAL_ERROR, "The coordinator has no parts to read or write")
    return context.store
