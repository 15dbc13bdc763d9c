"""Parquet, through pyarrow's reader."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa

from shardjoin.formats.input.columnar import arrow_pieces
from shardjoin.formats.input.names import match
from shardjoin.formats.input.options import BATCH_ROWS, CHUNK_BYTES, Piece, ReadOptions
from shardjoin.formats.input.source import seekable
from shardjoin.formats.registry import Format
from shardjoin.semantics.expr import Column

_BATCH_BYTES = 16 << 20


def read_parquet(
    stream: BinaryIO, _: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    with seekable(stream) as file:
        fine = _open(file, "ns")
        has_int96 = any(column.physical_type == "INT96" for column in fine.schema)
        coarse = _open(file, "us") if has_int96 else fine
        schema = _without_pandas_index(fine.schema_arrow, columns)
        names = [schema.names[at] for at in match(schema.names, columns, options).values()]
        far = [name for name in names if has_int96 and _overflows_nanoseconds(name, fine, coarse)]
        near = [name for name in names if name not in far]
        fields = [*map(schema.field, near), *map(coarse.schema_arrow.field, far)]
        wanted = pa.schema(sorted(fields, key=lambda field: names.index(field.name)))
        batches = _batches(fine, near)
        if far:
            batches = _side_by_side(wanted, batches, _batches(coarse, far))
        yield from arrow_pieces(wanted, batches, columns, ReadOptions())


def _open(file: BinaryIO, int96_unit: str) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        file,
        buffer_size=CHUNK_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _batches(parquet: Any, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    groups = [parquet.metadata.row_group(n) for n in range(parquet.num_row_groups)]
    row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=0)
    rows = max(1, min(BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 1)))
    yield from parquet.iter_batches(rows, columns=names, use_threads=False)


def _overflows_nanoseconds(name: str, fine: Any, coarse: Any) -> bool:
    """Spark's INT96 times reach the year 9999. As nanoseconds, pyarrow lets them wrap."""
    nanoseconds = fine.schema_arrow.field(name).type
    if nanoseconds == coarse.schema_arrow.field(name).type:
        return False
    try:
        for batch in _batches(coarse, [name]):
            batch.column(0).cast(nanoseconds)
    except pa.ArrowInvalid:
        return True
    return False


def _side_by_side(
    schema: pa.Schema, left: Iterator[pa.RecordBatch], right: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for pair in zip(left, right, strict=True):
        arrays = {name: batch[name] for batch in pair for name in batch.schema.names}
        yield pa.RecordBatch.from_pydict(arrays, schema)


def _without_pandas_index(schema: pa.Schema, columns: Sequence[Column] | None) -> pa.Schema:
    """pandas saves an unnamed index as a column, which the person never sees as one."""
    asked = {column.id for column in columns or ()}
    return pa.schema(
        f for f in schema if f.name in asked or not f.name.startswith("__index_level_")
    )
