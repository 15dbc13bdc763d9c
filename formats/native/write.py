"""Writing Native blocks."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.formats import binary, wire
from shardjoin.formats.arrow import list_offsets
from shardjoin.formats.native import layout
from shardjoin.formats.native.documents import spread
from shardjoin.formats.result import Output
from shardjoin.formats.rows import Header
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.functions.strings import stored_bytes

# A block's BlockInfo: it holds no overflow rows, and is of no bucket.
_BLOCK_INFO = b"\1\0\2\xff\xff\xff\xff\0"
_SPREAD = (Kind.JSON, Kind.DYNAMIC)


def write_native(output: Output, revision: int) -> Iterator[bytes]:
    header = tuple(zip(output.names, output.types, strict=True))
    return (write_block(header, batch, revision) for batch in output.batches if batch.rows)


def write_block(header: Header, batch: Batch | None, revision: int) -> bytes:
    """With no batch, it gives only the names and types."""
    rows = 0 if batch is None else batch.rows
    parts = [_BLOCK_INFO * bool(revision), wire.varint(len(header)), wire.varint(rows)]
    for position, (name, type_) in enumerate(header):
        type_ = layout.as_sent(type_)
        if 0 < revision < layout.WITH_DICTIONARIES:
            type_ = layout.without_dictionaries(type_)
        parts += [wire.string(name), wire.string(str(type_))]
        parts += [b"\0"] * (revision >= layout.WITH_SERIALIZATION_KIND)
        if batch is not None and rows:
            parts += _heads(batch.arrays[str(position)], type_)
            parts += _column(batch.arrays[str(position)], type_)
    return b"".join(parts)


def _heads(array: pa.Array, type_: DataType) -> Iterator[bytes]:
    """What comes before any of a column's data, for it and for every column inside it."""
    inner: Iterable[tuple[pa.Array, DataType]] = ()
    if type_.low_cardinality:
        yield struct.pack("<Q", layout.DICTIONARY_VERSION)
    elif type_.kind in _SPREAD:
        head, inner = spread(array, type_)
        yield head
    elif type_.elements:
        parts = [array.flatten()] if type_.is_list else array.flatten()
        inner = zip(parts, type_.elements, strict=True)
    for column in inner:
        yield from _heads(*column)


def _column(array: pa.Array, type_: DataType) -> Iterator[bytes]:
    if not len(array):
        return
    if type_.low_cardinality:
        yield from _dictionary(array, type_)
        return
    if type_.nullable and not type_.descriptor.holds_null:
        yield _fixed(array.is_null().cast(pa.uint8()))
    if type_.kind is Kind.NOTHING or (type_.kind is Kind.TUPLE and not type_.elements):
        yield b"0" * len(array)
    elif type_.kind in _SPREAD:
        for column in spread(array, type_).columns:
            yield from _column(*column)
    elif type_.is_list:
        yield _fixed(list_offsets(array)[1:])
        yield from _column(array.flatten(), type_.elements[0])
    elif type_.kind is Kind.TUPLE:
        for field, element in zip(array.flatten(), type_.elements, strict=True):
            yield from _column(field, element)
    else:
        yield _values(array.fill_null(_default(type_)[0]) if array.null_count else array, type_)


def _default(type_: DataType) -> pa.Array:
    return to_array([type_.plain.default], type_)


def _values(array: pa.Array, type_: DataType) -> bytes:
    if type_.kind is Kind.STRING:
        return binary.contents(binary.concatenate(wire.varints(pc.binary_length(array)), array))
    layout.fixed_width(type_)
    return binary.contents(stored_bytes(array, type_))


def _fixed(array: pa.Array) -> bytes:
    size = array.type.byte_width
    return bytes(array.buffers()[1].slice(array.offset * size, len(array) * size).to_pybytes())


def _dictionary(array: pa.Array, type_: DataType) -> Iterator[bytes]:
    """The keys start with one that stands for NULL, if the type has it, and then the default."""
    default = _default(type_)
    keys = pc.unique(pa.concat_arrays([default, array.drop_null()]))
    indexes = pc.index_in(array, keys)
    if type_.nullable:
        keys = pa.concat_arrays([default, keys])
        indexes = pc.add(indexes, 1).fill_null(0)
    size = int(np.searchsorted([1 << 8, 1 << 16], len(keys)))
    yield struct.pack("<QQ", layout.HAS_KEYS | layout.UPDATES_KEYS | size, len(keys))
    yield _values(keys, type_)
    yield struct.pack("<Q", len(array))
    yield _fixed(indexes.cast(layout.INDEX_TYPES[size]))
