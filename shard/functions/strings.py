"""Arrays of strings as offsets into one run of bytes."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.types import DataType
from shardjoin.shard import wide_integers
from shardjoin.shard.batch import layout
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.vectors import Mask, Vector, from_numbers, indices
from shardjoin.shard.keys import views

BYTES = pa.large_binary()


def parts(array: pa.Array) -> tuple[Vector, Vector]:
    """Offsets that start from 0, and the bytes that they span."""
    offsets, data = views.strings(array)
    return offsets - offsets[0] if offsets[0] else offsets, data[offsets[0] :]


def from_parts(offsets: Vector, data: Vector) -> pa.Array:
    contiguous = np.ascontiguousarray(offsets, np.int64), np.ascontiguousarray(data)
    return views.from_strings(views.Strings(*contiguous))


def from_matrix(matrix: Vector) -> pa.Array:
    """One string from each row of a matrix of bytes."""
    return from_parts(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.reshape(-1))


def offsets_of(sizes: Vector) -> Vector:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def lengths(array: pa.Array) -> Vector:
    return np.diff(parts(array)[0])


def cut(data: Vector, starts: Vector, ends: Vector) -> pa.Array:
    """Pieces of a run of bytes, which are in order and do not overlap."""
    bounds = np.zeros(2 * len(starts) + 1, np.int64)
    bounds[1::2], bounds[2::2] = starts, ends
    return from_parts(bounds, data).take(indices(np.arange(1, len(bounds), 2)))


def as_text(array: pa.Array) -> pa.Array:
    """Typed as UTF-8 for the Arrow kernels that want that, without a check that it is."""
    return array.view(pa.large_string())


def join(*pieces: pa.Array | bytes) -> pa.Array:
    """The pieces end to end. An array of one row is a constant."""
    rows = max((len(p) for p in pieces if not isinstance(p, bytes) and len(p) != 1), default=1)
    arrays = [pa.array([p], BYTES) if isinstance(p, bytes) else p for p in pieces]
    check_size(sum(a.nbytes * (1 if len(a) == rows else rows) for a in arrays), "A concatenation")
    operands = (array if len(array) == rows else array[0] for array in arrays)
    return pc.binary_join_element_wise(*operands, pa.scalar(b"", BYTES))


def digits(array: pa.Array, width: int = 0) -> pa.Array:
    """Integers as text, with zeros in front up to a width."""
    text = array.cast(pa.large_string())
    return (pc.ascii_lpad(text, width, "0") if width else text).view(BYTES)


def without_padding(array: pa.Array) -> pa.Array:
    """A FixedString without its trailing zero bytes."""
    return pc.ascii_rtrim(as_text(array), "\0").view(BYTES)


def hexadecimal(data: Vector, alphabet: bytes) -> Vector:
    """Two digits for each byte."""
    table = np.frombuffer(alphabet, np.uint8)
    return np.stack([table[data >> 4], table[data & 15]], axis=-1).reshape(-1)


def starts_character(data: Vector) -> Mask:
    """Which bytes of UTF-8 are not the continuation of a character."""
    return np.asarray(data & 0xC0 != 0x80)


def count_per_row(offsets: Vector, mask: Vector) -> Vector:
    """How many of each row's bytes or elements are marked."""
    return np.diff(offsets_of(mask)[offsets])


def stored_bytes(array: pa.Array, type_: DataType) -> pa.Array:
    """Each value of a type of fixed width, as the bytes that ClickHouse stores. None is NULL."""
    width = type_.descriptor.width(type_)
    if array.type == BYTES:
        data = _turned(parts(array)[1], type_)
    elif wide_integers.is_wide(array.type):
        data = wide_integers.to_words(array).view(np.uint8)
    else:
        held = array.type.byte_width  # more than the width, for a Decimal32
        data = views.view(array.buffers()[1], np.uint8, array.offset * held, len(array) * held)
        data = data.reshape(-1, held)[:, :width]
    return from_matrix(data.reshape(-1, width))


def from_stored_bytes(data: bytes, type_: DataType) -> pa.Array:
    """The inverse of `stored_bytes`, from values that lie end to end."""
    width, arrow_type = type_.descriptor.width(type_), layout(type_)
    matrix = np.frombuffer(data, np.uint8).reshape(-1, width)
    if arrow_type == BYTES:
        return from_matrix(_turned(matrix, type_).reshape(-1, width))
    if wide_integers.is_wide(arrow_type):
        return wide_integers.from_words(matrix.view(np.uint64), arrow_type)
    if arrow_type.byte_width > width:
        return from_numbers(np.frombuffer(data, f"i{width}"), arrow_type)
    return pa.Array.from_buffers(arrow_type, len(matrix), [None, pa.py_buffer(data)], 0)


def _turned(data: Vector, type_: DataType) -> Vector:
    size = type_.descriptor.reversed_bytes
    return data.reshape(-1, size)[:, ::-1] if size else data


def is_ascii(array: pa.Array) -> bool:
    return bool(parts(array)[1].max(initial=0) < 0x80)
