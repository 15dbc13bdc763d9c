"""Reading Native blocks from a stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.input.names import match
from shardjoin.formats.input.options import BATCH_ROWS, Piece, ReadOptions, Typed, Values
from shardjoin.formats.input.stored import check_values
from shardjoin.formats.native import layout
from shardjoin.formats.registry import Format
from shardjoin.formats.rows import Header
from shardjoin.formats.wire import ByteReader
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import layout as engine_layout
from shardjoin.shard.batch import repeat
from shardjoin.shard.functions.strings import from_parts, from_stored_bytes
from shardjoin.shard.functions.text import from_text

_BLOCK_INFO_BYTES = {1: 1, 2: 4}
_JSON_AS_TEXT = 1  # the version that clients send
_MAX_EXPANDED_BYTES = 2 << 30
_MAX_COLUMNS = 100_000


@dataclass(frozen=True)
class NativeBlock:
    names: Sequence[str]
    values: Sequence[Typed]
    rows: int

    @property
    def header(self) -> Header:
        return tuple((name, v.type) for name, v in zip(self.names, self.values, strict=True))

    def pieces(self, columns: Sequence[Column] | None, options: ReadOptions) -> Iterator[Piece]:
        positions = match(self.names, columns, options)
        for start in range(0, self.rows, BATCH_ROWS):
            rows = slice(start, min(start + BATCH_ROWS, self.rows))
            values: dict[str, Values] = {
                id_: self.values[at][rows] for id_, at in positions.items()
            }
            yield Piece(values, rows.stop - start)


def read_native(
    stream: BinaryIO, _: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    reader = ByteReader(stream.read, "a Native block")
    while reader.fill(1):
        if (block := read_block(reader, 0)).names:
            if columns is None:
                yield Piece({}, 0, types=dict(block.header))
            yield from block.pieces(columns, options)


def read_block(reader: ByteReader, revision: int) -> NativeBlock:
    while revision and (number := reader.varint()):  # BlockInfo, which only servers fill
        if number not in _BLOCK_INFO_BYTES:
            raise _damaged(f"a block has the unknown field {number}")
        reader.skip(_BLOCK_INFO_BYTES[number])
    width, rows = reader.varint(), reader.varint()
    if width > _MAX_COLUMNS or (rows and not width):
        raise _damaged(f"a block cannot have {width} columns and {rows} rows")
    reader.require(width * rows)
    names, values = [], []
    for _ in range(width):
        names.append(name := reader.text())
        type_ = read_type(reader, name)
        if revision >= layout.WITH_SERIALIZATION_KIND and reader.unsigned(1):
            raise not_implemented(f"Sparse serialization, of column {name},")
        values.append(Typed(read_column(reader, name, type_, rows), type_))
    return NativeBlock(names, values, rows)


def read_type(reader: ByteReader, column: str) -> DataType:
    if (type_ := parse_type(reader.text())).is_opaque:
        raise not_implemented(f"Type {type_}, of column {column},")
    return type_


def read_column(reader: ByteReader, name: str, type_: DataType, rows: int) -> pa.Array:
    if rows:
        _read_versions(reader, name, type_)
    stored = _ColumnReader(reader).values(type_, rows)
    check_values(stored, type_, name)
    return stored


def _read_versions(reader: ByteReader, name: str, type_: DataType) -> None:
    """They come before any of the column's data."""
    if type_.low_cardinality and reader.unsigned(8) != layout.DICTIONARY_VERSION:
        raise _damaged(f"the dictionary of column {name} has an unknown version")
    if type_.kind is Kind.JSON and reader.unsigned(8) != _JSON_AS_TEXT:
        message = (
            f"Column {name} holds JSON with a column for each path, but in Native shardjoin reads "
            "JSON only as text. From a driver such as clickhouse-go, append each document as a "
            "string, not as a struct or a map. For data that ClickHouse writes, set "
            "output_format_native_write_json_as_string = 1 on the SELECT there"
        )
        raise Error(Code.NOT_IMPLEMENTED, message)
    for element in type_.elements:
        _read_versions(reader, name, element)


def _damaged(reason: str) -> Error:
    return Error(Code.INCORRECT_DATA, f"Cannot read the data as Native: {reason}")


@dataclass
class _ColumnReader:
    reader: ByteReader
    expanded: int = field(default=0, init=False)

    def values(self, type_: DataType, rows: int) -> pa.Array:
        if not rows:
            return pa.array([], engine_layout(type_))
        if type_.low_cardinality:
            return self._dictionary(type_, rows)
        if type_.nullable:
            nulls = self._fixed(pa.uint8(), rows).cast(pa.bool_())
            if type_.kind is Kind.JSON:  # what lies under a NULL is no document
                return from_text(pc.if_else(nulls, None, self._strings(rows)), type_, "UTC")
            values = self.values(type_.plain, rows)
            return values if type_.kind is Kind.NOTHING else pc.if_else(nulls, None, values)
        match type_.kind:
            case Kind.STRING:
                return self._strings(rows)
            case Kind.JSON:
                return from_text(self._strings(rows), type_, "UTC")
            case Kind.ARRAY | Kind.MAP:
                return self._arrays(type_.elements[0], rows)
            case Kind.TUPLE if type_.elements:
                fields = [self.values(element, rows) for element in type_.elements]
                return pa.StructArray.from_arrays(fields, fields=list(engine_layout(type_)))
            case Kind.NOTHING | Kind.TUPLE:
                self.reader.take(rows)
                return repeat(type_.default, type_, rows)
        return from_stored_bytes(self.reader.take(rows * layout.fixed_width(type_)), type_)

    def _fixed(self, type_: pa.DataType, rows: int) -> pa.Array:
        buffer = pa.py_buffer(self.reader.take(rows * type_.byte_width))
        return pa.Array.from_buffers(type_, rows, [None, buffer])

    def _arrays(self, element: DataType, rows: int) -> pa.Array:
        bounds = np.frombuffer(bytes(8) + self.reader.take(rows * 8), np.int64)
        if (bounds[1:] < bounds[:-1]).any():
            raise _damaged("the offsets of an array go backwards")
        return pa.LargeListArray.from_arrays(bounds, self.values(element, int(bounds[-1])))

    def _strings(self, rows: int) -> pa.Array:
        from shardjoin.formats.native.strings import unpack_strings

        reader, parts = self.reader, []
        reader.require(rows)
        while rows:
            source = np.frombuffer(reader.held, np.uint8)
            bounds = np.zeros(min(rows, len(source)) + 1, np.int64)
            target = np.empty(len(source), np.uint8)
            count, used = unpack_strings(source, bounds[1:], target)
            parts.append(from_parts(bounds[: count + 1], target))
            reader.skip(used)
            if rows := rows - count:  # the next one is not all here yet
                parts.append(pa.array([reader.take(reader.varint())], pa.large_binary()))
                rows -= 1
        return pa.concat_arrays(parts)

    def _allow_expansion(self, size: int) -> None:
        """One long key and many indexes are few bytes that stand for very many."""
        self.reader.require(size)
        self.expanded += size
        if self.expanded > _MAX_EXPANDED_BYTES:
            message = (
                f"A LowCardinality column of one block may stand for {_MAX_EXPANDED_BYTES} bytes"
            )
            raise Error(Code.TOO_MANY_BYTES, message)

    def _dictionary(self, type_: DataType, rows: int) -> pa.Array:
        parts = []
        while rows:
            flags = self.reader.unsigned(8)
            if flags & 0x3FC != layout.HAS_KEYS:
                raise _damaged("a LowCardinality column does not bring its own dictionary")
            keys = self.values(type_.plain, self.reader.unsigned(8))
            count = self.reader.unsigned(8)
            if not 0 < count <= rows:
                raise _damaged("a LowCardinality column has the wrong number of rows")
            indexes = self._fixed(layout.INDEX_TYPES[flags & 3], count)
            if type_.nullable:
                indexes = pc.if_else(pc.equal(indexes, pa.scalar(0, indexes.type)), None, indexes)
            if type_.is_string:
                self._allow_expansion(pc.sum(pc.binary_length(keys).take(indexes)).as_py() or 0)
            parts.append(keys.take(indexes))
            rows -= count
        return pa.concat_arrays(parts)
