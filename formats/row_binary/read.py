"""Reading RowBinary: its rows are turned into Native's columns, and read as those."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from shardjoin.formats.input.names import match
from shardjoin.formats.input.options import (
    BATCH_ROWS,
    CHUNK_BYTES,
    MAX_ROW_BYTES,
    Piece,
    ReadOptions,
    Typed,
    Values,
    row_too_long,
)
from shardjoin.formats.native.layout import as_sent, fixed_width, without_dictionaries
from shardjoin.formats.native.read import read_column, read_type
from shardjoin.formats.registry import Format
from shardjoin.formats.row_binary import transpose as tree
from shardjoin.formats.row_binary.documents import documents_as_text
from shardjoin.formats.row_binary.write import cells
from shardjoin.formats.rows import Header
from shardjoin.formats.wire import ByteReader
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import UINT8, DataType, Kind
from shardjoin.shard.batch import to_array

_PIECE_BYTES = 16 << 20


def read_row_binary(
    stream: BinaryIO, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Iterator[Piece]:
    reader = ByteReader(stream.read, "a RowBinary row")
    if not reader.fill(1):
        return
    header = _header(reader, format, columns, options)
    positions = match([name for name, _ in header], columns, options)
    if columns is None:
        yield Piece({}, 0, types=dict(header))
        return
    if options.json_as_text:
        header = tuple((name, documents_as_text(type_)) for name, type_ in header)
    layout = _RowLayout(header, with_defaults=format.name.endswith("Defaults"))
    while reader.fill(1):
        rows, data = layout.transposed(reader)
        columnar = ByteReader(io.BytesIO(data).read, "a RowBinary row")
        read = [layout.column(columnar, name, type_, rows) for name, type_ in header]
        values: dict[str, Values] = {id_: read[at][0] for id_, at in positions.items()}
        masks = {id_: read[at][1] for id_, at in positions.items()}
        yield Piece(values, rows, {id_: mask for id_, mask in masks.items() if mask is not None})


def _header(
    reader: ByteReader, format: Format, columns: Sequence[Column] | None, options: ReadOptions
) -> Header:
    if format.header_rows < 2 and columns is None:
        message = f"{format.name} does not tell the types of its columns"
        raise Error(Code.CANNOT_EXTRACT_TABLE_STRUCTURE, message)
    own = {column.id: as_sent(column.type) for column in columns or ()}
    if not format.header_rows:
        return tuple(own.items())
    names = [reader.text() for _ in range(reader.varint())]
    if format.header_rows == 2:
        return tuple((name, read_type(reader, name)) for name in names)
    positions = match(names, columns, replace(options, skip_unknown=False))
    return tuple((id_, own[id_]) for id_ in sorted(positions, key=positions.__getitem__))


class _RowLayout:
    """With defaults, a byte before each value says whether it is left out."""

    def __init__(self, header: Header, with_defaults: bool) -> None:
        self._with_defaults = with_defaults
        self._listed: list[list[int]] = []
        self._fillers = bytearray()
        for _, type_ in header:
            flag = self._add(tree.OPTIONAL, b"\1") if with_defaults else []
            self._add_type(type_)
            if flag:
                flag[tree.END] = len(self._listed)
        if not self._listed:
            raise Error(Code.INCORRECT_DATA, "RowBinary data must have a column")
        self._nodes = np.array(self._listed, np.int64)

    def transposed(self, reader: ByteReader) -> tuple[int, bytes]:
        """The whole rows that the reader holds, and at least one."""
        fillers, nothing = np.frombuffer(bytes(self._fillers), np.uint8), np.empty(0, np.uint8)
        while True:
            source, sizes = np.frombuffer(reader.held, np.uint8), np.zeros_like(self._nodes[:, 0])
            arguments = source, self._nodes, fillers
            rows, used = tree.transpose(*arguments, sizes, nothing, BATCH_ROWS, _PIECE_BYTES)
            if sizes.sum() > 2 * MAX_ROW_BYTES or (not rows and len(source) > MAX_ROW_BYTES):
                raise row_too_long()
            if rows:
                break
            reader.fill(max(2 * len(source), CHUNK_BYTES))
            if len(reader.held) == len(source):
                raise reader.cut_short()
        target = np.empty(sizes.sum(), np.uint8)
        tree.transpose(*arguments, np.cumsum(sizes) - sizes, target, rows, _PIECE_BYTES)
        reader.skip(used)
        return rows, target.tobytes()

    def column(
        self, columnar: ByteReader, name: str, type_: DataType, rows: int
    ) -> tuple[Typed, pa.Array | None]:
        """Its values, and the rows that left it out."""
        flags = read_column(columnar, name, UINT8, rows) if self._with_defaults else None
        values = read_column(columnar, name, without_dictionaries(type_), rows)
        return Typed(values, type_), None if flags is None else flags.cast(pa.bool_())

    def _add_type(self, type_: DataType) -> None:
        if type_.nullable or type_.is_list:
            is_list = type_.is_list
            parent = self._add(tree.LIST, bytes(8)) if is_list else self._add(tree.OPTIONAL, b"\1")
            self._add_type(type_.elements[0] if is_list else type_.plain)
            parent[tree.END] = len(self._listed)
        elif type_.kind is Kind.TUPLE:
            if not type_.elements:
                raise not_implemented("An empty tuple in RowBinary")
            for element in type_.elements:
                self._add_type(element)
        elif type_.kind is Kind.JSON:
            raise not_implemented(
                "JSON in RowBinary without input_format_binary_read_json_as_string"
            )
        elif type_.kind is Kind.NOTHING:
            self._add(tree.FIXED, b"0")
        elif type_.kind is Kind.STRING:
            self._add(tree.STRING, b"\0")
        elif fixed_width(type_) + len(self._fillers) > MAX_ROW_BYTES:
            raise row_too_long()
        else:
            self._add(tree.FIXED, cells(to_array([type_.default], type_), type_)[0].as_py())

    def _add(self, kind: int, filler: bytes) -> list[int]:
        """`filler` stands in for a value that is NULL or left out, and gives the node's width."""
        node = [kind, len(filler), len(self._listed) + 1, len(self._fillers)]
        self._listed.append(node)
        self._fillers += filler
        return node
