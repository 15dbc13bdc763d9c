"""Integers of 128 and 256 bits, for which Arrow has no type.

They lie in fixed-size binaries, big-endian, so that their bytes sort, compare and hash as the
numbers do and no operator needs to know them. A signed one has a byte in front, to put the
negative numbers first:

    UInt128   5    00 00 … 05
    Int128    5 01 00 00 … 05
    Int128   -5 00 FF FF … FB

No other type uses a fixed-size binary, so the width alone says which integer it is.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_WORD = (1 << 64) - 1


def layout(signed: bool, bits: int) -> pa.DataType:
    return pa.binary(bits // 8 + signed)


def is_wide(type_: pa.DataType) -> bool:
    return type(type_) is pa.FixedSizeBinaryType  # Arrow's decimals are subclasses


def pack(value: int, type_: pa.DataType) -> bytes:
    size, signed = type_.byte_width & ~1, type_.byte_width & 1
    return int(value + (signed << 8 * size)).to_bytes(size + signed)


def unpack(data: bytes) -> int:
    return int.from_bytes(data) - (len(data) % 2 << 8 * (len(data) - 1))


def matrix(array: pa.Array) -> NDArray[np.uint8]:
    """A row of bytes for each value. Those under a NULL are arbitrary."""
    width, end = array.type.byte_width, array.offset + len(array)
    data = np.frombuffer(array.buffers()[1] or b"", np.uint8, width * end)
    return data.reshape(end, width)[array.offset :]


def to_words(array: pa.Array) -> NDArray[np.uint64]:
    """A row of words for each value, in two's complement and with the lowest word first."""
    digits = matrix(array)[:, array.type.byte_width % 2 :]
    return np.ascontiguousarray(digits[:, ::-1]).view(np.uint64)


def from_words(words: NDArray[np.uint64], type_: pa.DataType) -> pa.Array:
    data = np.ascontiguousarray(words).view(np.uint8)[:, ::-1]
    if type_.byte_width % 2:
        data = np.hstack([(data[:, :1] < 0x80).view(np.uint8), data])
    return pa.Array.from_buffers(type_, len(data), [None, pa.py_buffer(data.tobytes())], 0)


def to_numbers(array: pa.Array) -> NDArray[Any]:
    """As Python's integers."""
    *lower, top = to_words(array).T
    numbers = (top.astype(np.int64) if array.type.byte_width % 2 else top).astype(object)
    for word in reversed(lower):
        numbers = numbers << 64 | word.astype(object)
    return np.asarray(numbers)


def from_numbers(numbers: NDArray[Any], type_: pa.DataType) -> pa.Array:
    """They wrap to the type's width."""
    numbers = numbers.astype(object)
    words = np.empty((len(numbers), type_.byte_width // 8), np.uint64)
    for place in range(words.shape[1]):
        words[:, place] = numbers >> 64 * place & _WORD
    return from_words(words, type_)
