"""Writes a part: an Arrow IPC file whose last, empty batch carries the index of the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.shard.storage.index import INDEX_KEY, BatchEntry, Extent, dump_index
from shardjoin.shard.storage.reader import map_file
from shardjoin.shard.storage.statistics import describe_columns

BATCH_ROWS = 262144
BATCH_BYTES = 64 << 20


def write_part(path: Path, name: str, schema: pa.Schema, rows: Iterable[pa.RecordBatch]) -> Part:
    """`rows` must not be empty."""
    empty = pa.RecordBatch.from_pylist([], schema)
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, schema) as writer:
        writer.write_batch(empty)  # Arrow writes the schema only with the first batch
        offsets = [sink.tell()]
        for batch in _resized(rows):
            writer.write_batch(batch)
            offsets.append(sink.tell())
        # The index describes the bytes as Arrow laid them out, so they are read back.
        file, spans = map_file(path), list(pairwise(offsets))
        batches = [pa.ipc.read_record_batch(file[start:stop], schema) for start, stop in spans]
        entries = [BatchEntry.of(b, file, *span) for b, span in zip(batches, spans, strict=True)]
        writer.write_batch(empty, custom_metadata={INDEX_KEY: dump_index(entries)})
    file = map_file(path)
    index = Extent.of(file, offsets[-1], file.size)
    count = sum(entry.rows for entry in entries)
    columns = describe_columns(batches, entries)
    return Part(name, count, columns, file.size, index.start, index.checksum)


def _resized(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Batches of BATCH_ROWS rows, or fewer where the rows are wide."""
    pending: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        while len(batch):
            piece, batch = batch[: BATCH_ROWS - rows], batch[BATCH_ROWS - rows :]
            pending.append(piece)
            rows, size = rows + len(piece), size + piece.nbytes
            if rows == BATCH_ROWS or size >= BATCH_BYTES:
                yield _joined(pending)
                pending, rows, size = [], 0, 0
    if pending:
        yield _joined(pending)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)
