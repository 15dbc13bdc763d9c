"""Writes a part, a batch at a time."""

from __future__ import annotations

import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from shardjoin.plan.part import Part
from shardjoin.shard.storage.encoding import encode_column
from shardjoin.shard.storage.index import BatchEntry, Chunk, Extent, PartIndex, granules_of
from shardjoin.shard.storage.statistics import ColumnSurvey
from shardjoin.shard.storage.streams import Compression, StreamWriter

BATCH_ROWS = 262144
BATCH_BYTES = 64 << 20
# A query decodes a batch's column whole, whatever its limit on memory. Long values need few rows.
WIDE_VALUE_BYTES, WIDE_BATCH_BYTES = 256, 8 << 20


@dataclass(frozen=True)
class ColumnFormat:
    name: str
    layout: pa.DataType
    compression: Compression | None = None  # None: whatever suits its encoding
    dictionary: bool = False


def write_part(
    path: Path, name: str, columns: Sequence[ColumnFormat], rows: Iterable[pa.RecordBatch]
) -> Part:
    """`rows` must not be empty."""
    entries, survey = [], ColumnSurvey(len(columns))
    with path.open("wb") as file:
        for batch in _resized(rows):
            pairs = zip(batch.columns, columns, strict=True)
            chunks = tuple(_write_chunk(file, array, column) for array, column in pairs)
            entries.append(BatchEntry(len(batch), chunks, granules_of(batch)))
            survey.add(batch, entries[-1])
        index = _write(file, [PartIndex([column.layout for column in columns], entries).dump()])
    described = {column.name: survey.describe(n, entries) for n, column in enumerate(columns)}
    placed = index.stop, index.start, index.checksum
    positions = {column.name: n for n, column in enumerate(columns)}
    return Part(
        name, survey.rows, described, *placed, positions=positions, written_at=int(time.time())
    )


def _write_chunk(file: BinaryIO, array: pa.Array, column: ColumnFormat) -> Chunk:
    streams = StreamWriter(column.compression)
    recipe = encode_column(array, streams, dictionary=column.dictionary)
    return Chunk(_write(file, streams.pieces), array.nbytes, recipe)


def _write(file: BinaryIO, pieces: Iterable[pa.Buffer | bytes]) -> Extent:
    start, checksum = file.tell(), 0
    for piece in pieces:
        file.write(piece)
        checksum = zlib.crc32(piece, checksum)
    return Extent(start, file.tell(), checksum)


def _resized(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Batches of BATCH_ROWS rows, or fewer where the rows are wide."""
    pending: list[pa.RecordBatch] = []
    fullness = 0.0
    for batch in batches:
        most = _most_rows(batch)
        while len(batch):
            rows = max(1, round(most * (1 - fullness)))
            pending.append(batch[:rows])
            fullness, is_full = fullness + len(pending[-1]) / most, len(batch) >= rows
            batch = batch[rows:]
            if is_full:
                yield _joined(pending)
                pending, fullness = [], 0.0
    if pending:
        yield _joined(pending)


def _most_rows(batch: pa.RecordBatch) -> float:
    """How many rows like these make a batch."""
    widths = [column.nbytes / max(len(batch), 1) for column in batch.columns]
    wide = sum(width for width in widths if width > WIDE_VALUE_BYTES)
    return min(BATCH_ROWS, BATCH_BYTES / max(sum(widths), 1), WIDE_BATCH_BYTES / max(wide, 1))


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)
