"""Arrow, ArrowStream and Parquet, through pyarrow's writers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from shardjoin.formats.arrow import Flavour, columns_of, export_array
from shardjoin.formats.output.sink import Sink
from shardjoin.formats.registry import Format
from shardjoin.formats.result import Output
from shardjoin.semantics.types import Kind
from shardjoin.shard.batch import Batch, to_array

# Small batches are put together first: a row group of a few rows reads slowly.
_GROUP_ROWS = 1 << 16
_GROUP_BYTES = 32 << 20


def write_columnar(output: Output, format: Format) -> Iterator[bytes]:
    flavour = Flavour.PARQUET if format.family == "Parquet" else Flavour.ARROW
    schema = pa.schema(
        pa.field(
            name,
            export_array(to_array([], type_), type_, output.zone, flavour).type,
            nullable=type_.nullable or type_.kind is Kind.NOTHING,
        )
        for name, type_ in zip(output.names, output.types, strict=True)
    )
    sink = Sink()
    with _writer(format, sink, schema) as writer:
        for batch in _grouped(output.batches) if flavour is Flavour.PARQUET else output.batches:
            pairs = zip(columns_of(batch, len(schema)), output.types, strict=True)
            arrays = [export_array(array, type_, output.zone, flavour) for array, type_ in pairs]
            writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))
            yield sink.drain()
    yield sink.drain()


def _writer(format: Format, sink: Sink, schema: pa.Schema) -> Any:
    if format.family == "Parquet":
        from pyarrow.parquet import ParquetWriter

        return ParquetWriter(sink, schema, compression="zstd")
    return (pa.ipc.new_file if format.family == "Arrow" else pa.ipc.new_stream)(sink, schema)


def _grouped(batches: Iterator[Batch]) -> Iterator[Batch]:
    group: list[Batch] = []
    rows = size = 0
    for batch in batches:
        group.append(batch)
        rows, size = rows + batch.rows, size + batch.nbytes
        if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
            yield Batch.concat(group)
            group, rows, size = [], 0, 0
    if rows:
        yield Batch.concat(group)
