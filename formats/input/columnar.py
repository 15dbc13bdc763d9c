"""Arrow and ArrowStream, through pyarrow's readers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import pyarrow as pa

from shardjoin.formats.input.arrow_types import field_type
from shardjoin.formats.input.names import match
from shardjoin.formats.input.options import BATCH_ROWS, Piece, ReadOptions
from shardjoin.formats.input.source import seekable
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType


def read_arrow(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: ReadOptions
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
    options: ReadOptions,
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
