"""Arrow arrays as numpy sees them, and back, without copying.

Views are always read-only, because numba compiles a kernel again for each kind of argument.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Words: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[np.int32]  # row numbers
Flags: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]

_POOLED_BYTES = 4 << 20

# By the array's class: to hash an Arrow type is to print it.
DTYPES: dict[type, np.dtype[Any]] = {
    getattr(pa, f"{kind}{bits}Array"): np.dtype(f"{kind.lower()}{bits}")
    for kind in ("Int", "UInt")
    for bits in (8, 16, 32, 64)
} | {pa.FloatArray: np.dtype(np.float32), pa.DoubleArray: np.dtype(np.float64)}

_Array = TypeVar("_Array", bound=NDArray[Any])


class Strings(NamedTuple):
    """Row i is `data[offsets[i] : offsets[i + 1]]`."""

    offsets: Words
    data: Bytes


def allocate(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """`np.empty`. Arrow's pool reuses large buffers, where malloc would fault new pages in.

    Small ones come from malloc, since the pool sets megabytes aside for each size.
    """
    if 8 * count < _POOLED_BYTES or (size := int(count) * np.dtype(dtype).itemsize) < _POOLED_BYTES:
        return np.empty(count, dtype)
    return np.frombuffer(pa.allocate_buffer(size), dtype, count)


def filled(count: int, value: int, dtype: DTypeLike) -> NDArray[Any]:
    array = allocate(count, dtype)
    array.fill(value)
    return array


def read_only(array: _Array) -> _Array:
    array.setflags(write=False)
    return array


def view(buffer: pa.Buffer, dtype: DTypeLike, start: int, count: int) -> NDArray[Any]:
    if not count:
        return read_only(np.empty(0, dtype))
    numbers = read_only(np.frombuffer(buffer, dtype, start + count))
    return numbers[start:] if start else numbers


def values(array: pa.Array) -> NDArray[Any]:
    """The values of an integer or float array. Those under a NULL are arbitrary."""
    return view(array.buffers()[1], DTYPES[type(array)], array.offset, len(array))


def strings(array: pa.Array) -> Strings:
    """The rows of a large_binary array. Those under a NULL are arbitrary."""
    _, offsets, data = array.buffers()
    bounds = view(offsets, np.int64, array.offset, len(array) + 1) if len(array) else _NO_ROWS
    return Strings(bounds, view(data, np.uint8, 0, bounds[-1]))


def size_of(array: pa.Array) -> int:
    """`array.nbytes`, which takes ten times as long for plain numbers."""
    if (dtype := DTYPES.get(type(array))) is None or array.null_count:
        return int(array.nbytes)
    return len(array) * dtype.itemsize


def nulls(array: pa.Array) -> Flags | None:
    """Which rows are NULL, if any is. This one is a copy."""
    if array.null_count in (0, len(array)):
        return np.ones(len(array), np.bool_) if array.null_count else None
    first, skipped = divmod(array.offset, 8)
    bits = ~view(array.buffers()[0], np.uint8, first, (skipped + len(array) + 7) // 8)
    return np.unpackbits(bits, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def null_flags(array: pa.Array) -> Flags:
    """`nulls` for a kernel: empty where none is."""
    missing = nulls(array)
    return np.zeros(0, np.bool_) if missing is None else missing


def from_values(numbers: NDArray[Any]) -> pa.Array:
    buffers = [None, pa.py_buffer(numbers)]
    return pa.Array.from_buffers(_arrow_type(numbers.dtype), len(numbers), buffers, 0)


def from_strings(rows: Strings) -> pa.Array:
    buffers = [None, pa.py_buffer(rows.offsets), pa.py_buffer(rows.data)]
    return pa.Array.from_buffers(pa.large_binary(), len(rows.offsets) - 1, buffers, 0)


_NO_ROWS = read_only(np.zeros(1, np.int64))
_arrow_type = cache(pa.from_numpy_dtype)
