"""Writing RowBinary: each column becomes the bytes of its values, and those are joined by row."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats import wire
from shardjoin.formats.arrow import columns_of, list_offsets
from shardjoin.formats.binary import concatenate, contents, scalar
from shardjoin.formats.native.layout import as_sent, fixed_width
from shardjoin.formats.registry import Format
from shardjoin.formats.result import Output
from shardjoin.formats.row_binary.documents import document_cells, documents_as_text, dynamic_cells
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.functions.convert import convert
from shardjoin.shard.functions.strings import stored_bytes
from shardjoin.shard.functions.vectors import fill_nulls


def write_row_binary(output: Output, format: Format) -> Iterator[bytes]:
    declared = tuple(map(as_sent, output.types))
    if format.header_rows:
        yield wire.varint(len(output.names))
    for header in (output.names, declared)[: format.header_rows]:
        yield b"".join(wire.string(str(word)) for word in header)
    as_text = output.settings.output_format_binary_write_json_as_string
    types = list(map(documents_as_text, declared)) if as_text else declared
    for batch in output.batches:
        columns = zip(columns_of(batch, len(types)), declared, types, strict=True)
        arrays = (convert(array, own, sent, output.zone) for array, own, sent in columns)
        yield contents(concatenate(*map(cells, arrays, types)))


def cells(array: pa.Array, type_: DataType) -> pa.Array:
    """LowCardinality makes no difference here."""
    if type_.kind is Kind.NOTHING or not len(array):
        return pa.repeat(scalar(b"\1"), len(array))
    if type_.kind is Kind.DYNAMIC:
        return dynamic_cells(array, cells)
    if type_.nullable:
        present = concatenate(b"\0", cells(fill_nulls(array, type_.plain), type_.plain))
        return pc.if_else(array.is_null(), scalar(b"\1"), present)
    if type_.is_list:
        items = cells(array.flatten(), type_.elements[0])
        joined = pc.binary_join(
            pa.LargeListArray.from_arrays(list_offsets(array), items), scalar(b"")
        )
        return concatenate(wire.varints(pc.list_value_length(array)), joined)
    if type_.kind is Kind.TUPLE:
        nothing = pa.repeat(scalar(b""), len(array))
        return concatenate(nothing, *map(cells, array.flatten(), type_.elements))
    if type_.kind is Kind.JSON:
        return document_cells(array, type_, cells)
    if type_.kind is Kind.STRING:
        return concatenate(wire.varints(pc.binary_length(array)), array)
    fixed_width(type_)
    return stored_bytes(array, type_)
