"""Reading Native blocks from a stream."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats.input.names import match
from shardjoin.formats.input.options import BATCH_ROWS, CHUNK_BYTES, Options, Piece, Typed, Values
from shardjoin.formats.input.stored import check_values
from shardjoin.formats.native import layout
from shardjoin.formats.registry import Format
from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Column
from shardjoin.semantics.type_parser import parse_type
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import layout as engine_layout
from shardjoin.shard.batch import repeat
from shardjoin.shard.functions.strings import from_parts, from_stored_bytes


def read_native(
    stream: BinaryIO, _: Format, columns: Sequence[Column] | None, options: Options
) -> Iterator[Piece]:
    reader = _Reader(stream)
    while reader.fill(1):
        width, rows = reader.varint(), reader.varint()
        block = [reader.column(rows) for _ in range(width)]
        if not block:
            continue
        positions = match([name for name, _, _ in block], columns, options)
        if columns is None:
            yield Piece({}, 0, types={name: type_ for name, type_, _ in block})
        for start in range(0, rows, BATCH_ROWS):
            values: dict[str, Values] = {
                id_: Typed(block[at][2].slice(start, BATCH_ROWS), block[at][1])
                for id_, at in positions.items()
            }
            yield Piece(values, min(BATCH_ROWS, rows - start))


def _damaged(reason: str) -> Error:
    return Error(Code.INCORRECT_DATA, f"Cannot read the data as Native: {reason}")


def _cut_short() -> Error:
    return Error(Code.CANNOT_READ_ALL_DATA, "The data ends in the middle of a Native block")


class _Reader:
    """Memory follows the bytes that arrive, never the sizes that they claim."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._held = memoryview(b"")

    def fill(self, size: int) -> bool:
        """Try to hold at least `size` bytes."""
        parts, held = [self._held], len(self._held)
        while held < size and (more := self._stream.read(CHUNK_BYTES)):
            parts.append(memoryview(more))
            held += len(more)
        if len(parts) > 1:
            self._held = memoryview(b"".join(parts))
        return held >= size

    def take(self, size: int) -> bytes:
        if not self.fill(size):
            raise _cut_short()
        taken, self._held = self._held[:size], self._held[size:]
        return taken.tobytes()  # a copy, which is also aligned

    def varint(self) -> int:
        number = 0
        for shift in range(0, 63, 7):
            (byte,) = self.take(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise _damaged("a size is too large")

    def _uint64(self) -> int:
        return int(struct.unpack("<Q", self.take(8))[0])

    def column(self, rows: int) -> tuple[str, DataType, pa.Array]:
        name, type_name = (self.take(self.varint()).decode(errors="replace") for _ in range(2))
        type_ = parse_type(type_name)
        if type_.is_opaque:
            raise not_implemented(f"Type {type_name}, of column {name},")
        versions = [self._uint64() for _ in range(layout.dictionaries_in(type_) if rows else 0)]
        if any(version != layout.DICTIONARY_VERSION for version in versions):
            raise _damaged(f"the dictionary of column {name} has an unknown version")
        stored = self._values(type_, rows)
        check_values(stored, type_, name)
        return name, type_, stored

    def _values(self, type_: DataType, rows: int) -> pa.Array:
        if not rows:
            return pa.array([], engine_layout(type_))
        if type_.low_cardinality:
            return self._dictionary(type_, rows)
        if type_.nullable:
            nulls = self._fixed(pa.uint8(), rows).cast(pa.bool_())
            values = self._values(type_.plain, rows)
            return values if type_.kind is Kind.NOTHING else pc.if_else(nulls, None, values)
        match type_.kind:
            case Kind.STRING:
                return self._strings(rows)
            case Kind.ARRAY | Kind.MAP:
                return self._arrays(type_.elements[0], rows)
            case Kind.TUPLE if type_.elements:
                fields = [self._values(element, rows) for element in type_.elements]
                return pa.StructArray.from_arrays(fields, fields=list(engine_layout(type_)))
            case Kind.NOTHING | Kind.TUPLE:
                self.take(rows)
                return repeat(type_.default, type_, rows)
        return from_stored_bytes(self.take(rows * layout.fixed_width(type_)), type_)

    def _fixed(self, type_: pa.DataType, rows: int) -> pa.Array:
        buffer = pa.py_buffer(self.take(rows * type_.byte_width))
        return pa.Array.from_buffers(type_, rows, [None, buffer])

    def _arrays(self, element: DataType, rows: int) -> pa.Array:
        bounds = np.frombuffer(bytes(8) + self.take(rows * 8), np.int64)
        if (bounds[1:] < bounds[:-1]).any():
            raise _damaged("the offsets of an array go backwards")
        return pa.LargeListArray.from_arrays(bounds, self._values(element, int(bounds[-1])))

    def _strings(self, rows: int) -> pa.Array:
        from shardjoin.formats.native.strings import unpack_strings

        parts = []
        while rows:
            source = np.frombuffer(self._held, np.uint8)
            bounds = np.zeros(min(rows, len(source)) + 1, np.int64)
            target = np.empty(len(source), np.uint8)
            count, used = unpack_strings(source, bounds[1:], target)
            parts.append(from_parts(bounds[: count + 1], target))
            self._held, rows = self._held[used:], rows - count
            held = len(self._held)
            if rows and not self.fill(2 * held + 1) and len(self._held) == held:
                raise _cut_short()
        return pa.concat_arrays(parts)

    def _dictionary(self, type_: DataType, rows: int) -> pa.Array:
        parts = []
        while rows:
            flags = self._uint64()
            if flags & 0x3FC != layout.HAS_KEYS:
                raise _damaged("a LowCardinality column does not bring its own dictionary")
            keys = self._values(type_.plain, self._uint64())
            count = self._uint64()
            if not 0 < count <= rows:
                raise _damaged("a LowCardinality column has the wrong number of rows")
            indexes = self._fixed(layout.INDEX_TYPES[flags & 3], count)
            if type_.nullable:
                indexes = pc.if_else(pc.equal(indexes, pa.scalar(0, indexes.type)), None, indexes)
            parts.append(keys.take(indexes))
            rows -= count
        return pa.concat_arrays(parts)
