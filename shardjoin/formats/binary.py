"""Whole columns of byte strings at a time."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def scalar(text: bytes) -> pa.Scalar:
    return pa.scalar(text, pa.large_binary())


def concatenate(*parts: pa.Array | bytes) -> pa.Array:
    """Row by row. At least one part is a column; NULL in any gives NULL."""
    columns = (scalar(part) if isinstance(part, bytes) else part for part in parts)
    return pc.binary_join_element_wise(*columns, scalar(b""))


def offsets(array: pa.Array) -> NDArray[np.int64]:
    """Where each value of a large_binary array starts, and where the last one ends."""
    return np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, array.offset * 8)


def contents(array: pa.Array) -> bytes:
    """All values of a large_binary array, end to end."""
    if not len(array) or array.buffers()[2] is None:
        return b""
    bounds = offsets(array)
    return bytes(array.buffers()[2][bounds[0] : bounds[-1]].to_pybytes())


def from_parts(bounds: NDArray[np.int64], data: object) -> pa.Array:
    """The inverse of `offsets` and `contents`."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def replace_all(array: pa.Array, replacements: Mapping[bytes, bytes]) -> pa.Array:
    """Apply the replacements in order, passing over the many that a column has no use for."""
    data = contents(array)
    for old, new in replacements.items():
        if old in data:
            array = pc.replace_substring(array, old, new)
    return array
