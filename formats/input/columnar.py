"""Parquet, Arrow and ArrowStream, through pyarrow's readers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import pyarrow as pa

from shardjoin.formats.input.arrow_types import field_type
from shardjoin.formats.input.names import match
from shardjoin.formats.input.options import BATCH_ROWS, CHUNK_BYTES, Options, Piece
from shardjoin.formats.input.source import seekable
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType

_BATCH_BYTES = 16 << 20


def read_parquet(
    stream: BinaryIO, _: Format, columns: Sequence[Column] | None, options: Options
) -> Iterator[Piece]:
    from pyarrow.parquet import ParquetFile

    with seekable(stream) as file:
        parquet = ParquetFile(file, buffer_size=CHUNK_BYTES, pre_buffer=False)
        schema = _without_pandas_index(parquet.schema_arrow, columns)
        positions = match(schema.names, columns, options)
        wanted = pa.schema(schema.field(position) for position in positions.values())
        groups = [parquet.metadata.row_group(n) for n in range(parquet.num_row_groups)]
        row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=0)
        rows = max(1, min(BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 1)))
        batches = parquet.iter_batches(rows, columns=wanted.names, use_threads=False)
        yield from arrow_pieces(wanted, batches, columns, Options())


def _without_pandas_index(schema: pa.Schema, columns: Sequence[Column] | None) -> pa.Schema:
    """pandas saves an unnamed index as a column, which the person never sees as one."""
    asked = {column.id for column in columns or ()}
    return pa.schema(
        f for f in schema if f.name in asked or not f.name.startswith("__index_level_")
    )


def read_arrow(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: Options
) -> Iterator[Piece]:
    if format.family == "ArrowStream":
        reader = pa.ipc.open_stream(stream)
        yield from arrow_pieces(reader.schema, _validated(reader), columns, options)
        return
    with seekable(stream) as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        batches = map(reader.get_batch, range(reader.num_record_batches))
        yield from arrow_pieces(reader.schema, _validated(batches), columns, options)


def _validated(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Arrow trusts the offsets in a file. Strings are checked as bytes: any are allowed."""
    for batch in batches:
        for array in batch.columns:
            array.view(_as_bytes(array.type)).validate(full=True)
        yield batch


def _as_bytes(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_list(type_):
        return pa.list_(_as_bytes(type_.value_type))
    if pa.types.is_struct(type_):
        return pa.struct((field.name, _as_bytes(field.type)) for field in type_)
    return pa.binary() if type_ == pa.string() else type_


def arrow_pieces(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    columns: Sequence[Column] | None,
    options: Options,
) -> Iterator[Piece]:
    positions = match(schema.names, columns, options)
    if columns is None:
        yield Piece({}, 0, types={field.name: _declared(field) for field in schema})
    for batch in batches:
        for start in range(0, batch.num_rows, BATCH_ROWS):
            part = batch.slice(start, BATCH_ROWS)
            yield Piece({id_: part.column(at) for id_, at in positions.items()}, part.num_rows)


def _declared(field: pa.Field) -> DataType:
    try:
        return field_type(field)
    except Error as error:
        error.message = f"Column {field.name}: {error.message}"
        raise
