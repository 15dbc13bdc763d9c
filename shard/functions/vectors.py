"""Numbers, masks and NULLs as kernels compute with them, with no copy where the layout allows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardjoin.semantics.types import DataType, Kind, Value
from shardjoin.shard import wide_integers
from shardjoin.shard.batch import WIDE_DECIMAL, layout, to_array, to_values
from shardjoin.shard.functions.size_limit import check_size, fits
from shardjoin.shard.keys import views

Vector: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

_DTYPES = {pa.from_numpy_dtype(dtype).id: dtype for dtype in views.DTYPES.values()}


def dtype_of(type_: DataType) -> np.dtype[Any]:
    return np.dtype(object) if type_.is_wide_integer else _DTYPES[layout(type_).id]


def is_numeric(array: pa.Array) -> bool:
    return type(array) in views.DTYPES


def numbers(array: pa.Array) -> Vector:
    """The values, whatever lies under a NULL. Those of over 64 bits may be Python's integers."""
    if is_numeric(array):
        return views.values(array)
    if not len(array) or array.type == pa.null():
        return np.zeros(len(array), np.uint8)
    if wide_integers.is_wide(array.type):
        return wide_integers.to_numbers(array)
    words = views.view(array.buffers()[1], np.int64, 2 * array.offset, 2 * len(array))
    low, high = words[::2], words[1::2]
    if np.array_equal(low >> 63, high):
        return low
    return np.asarray((high.astype(object) << 64) + low.view(np.uint64).astype(object))


def unsigned(array: pa.Array) -> Vector:
    """The bits of numbers of any kind."""
    values = numbers(array)
    return values.view(f"u{values.itemsize}")


def from_numbers(values: Vector, arrow_type: pa.DataType) -> pa.Array:
    """Integers wrap to the type's width."""
    if wide_integers.is_wide(arrow_type):
        return wide_integers.from_numbers(values, arrow_type)
    if arrow_type == WIDE_DECIMAL:
        data = _wide_words(values)
    elif values.dtype == object and not pa.types.is_floating(arrow_type):
        data = (values & (1 << 64) - 1).astype(np.uint64).astype(_DTYPES[arrow_type.id])
    elif values.dtype == np.bool_ and arrow_type == pa.uint8():
        data = np.ascontiguousarray(values).view(np.uint8)
    else:
        data = np.ascontiguousarray(values, _DTYPES[arrow_type.id])
    return pa.Array.from_buffers(arrow_type, len(values), [None, pa.py_buffer(data)], 0)


def _wide_words(values: Vector) -> Vector:
    words = np.empty((len(values), 2), np.uint64)
    if values.dtype == object:
        words[:, 0], words[:, 1] = values & (1 << 64) - 1, values >> 64 & (1 << 64) - 1
    else:
        words[:, 0], words[:, 1] = values, -(values < 0).astype(np.int64)
    return words


def indices(values: Vector) -> pa.Array:
    return from_numbers(values, pa.int64())


def to_bits(mask: Vector) -> pa.BooleanArray:
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits], 0)


def from_bits(array: pa.BooleanArray) -> Mask:
    """NULL is false."""
    mask = _unpack(array, 1)
    return mask & _unpack(array, 0) if array.null_count else mask


def _unpack(array: pa.Array, buffer: int) -> Mask:
    if not len(array):
        return np.zeros(0, np.bool_)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def validity(array: pa.Array) -> Mask:
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
    return _unpack(array, 0)


def truth(array: pa.Array) -> Mask:
    """Where a condition holds; NULL is false."""
    mask: Mask = numbers(array) != 0
    return mask & validity(array) if array.null_count else mask


def without_nulls(array: pa.Array) -> pa.Array:
    """The same buffers, in which each NULL shows whatever lies under it."""
    if not array.null_count:
        return array
    buffers = [None, *array.buffers()[1:]]
    return pa.Array.from_buffers(array.type, len(array), buffers, 0, array.offset)


def with_stand_ins(array: pa.Array, type_: DataType) -> pa.Array:
    """Some value of the type in place of each NULL. Any bytes are a number or a String."""
    has_form = pa.types.is_large_binary(array.type) and type_.kind is not Kind.STRING
    return fill_nulls(array, type_.plain) if has_form else without_nulls(array)


def with_validity(array: pa.Array, valid: Mask) -> pa.Array:
    """NULL where `valid` is false, as well as where it was."""
    if array.type == pa.null():
        return array
    if array.offset:
        array = pa.concat_arrays([array])
    bitmap = to_bits(valid & validity(array) if array.null_count else valid).buffers()[1]
    return pa.Array.from_buffers(array.type, len(array), [bitmap, *array.buffers()[1:]])


def select(mask: Mask, chosen: pa.Array, other: pa.Array) -> pa.Array:
    """`chosen` where the mask is true. Either may be a constant of one row."""
    if not is_numeric(chosen):
        sides = (side if len(side) == len(mask) else side[0] for side in (chosen, other))
        return pc.if_else(to_bits(mask), *sides)
    # By arithmetic, since a branch on a random mask is mispredicted at every other row.
    first, second = (unsigned(side) for side in (chosen, other))
    picked = (first - second) * mask
    picked += second
    result = pa.Array.from_buffers(chosen.type, len(mask), [None, pa.py_buffer(picked)], 0)
    if chosen.null_count or other.null_count:
        return with_validity(result, mask & validity(chosen) | ~mask & validity(other))
    return result


def fill_nulls(array: pa.Array, type_: DataType) -> pa.Array:
    """The default of a type that is not Nullable in place of each NULL."""
    if not array.null_count or type_.default is None:
        return array
    values = without_nulls(array) if is_numeric(array) else array
    return select(validity(array), values, to_array([type_.default], type_))


def scatter(array: pa.Array, mask: Mask, type_: DataType) -> pa.Array:
    """The values at the places where `mask` is true, and the type's default at the others."""
    if is_numeric(array) and not array.null_count:
        values = np.full(len(mask), type_.default or 0, _DTYPES[array.type.id])
        values[np.flatnonzero(mask)] = numbers(array)
        result = from_numbers(values, array.type)
        return with_validity(result, mask) if type_.nullable else result
    places = with_validity(indices(np.cumsum(mask) - 1), mask)
    return fill_nulls(array.take(places), type_)


def expand(array: pa.Array, places: Vector) -> pa.Array:
    """`take`, where the places may repeat long values too often to hold."""
    if not fits(array.nbytes * len(places)) and not is_numeric(array):
        check_size(_row_bytes(array)[places].sum(), "Repeated values")
    return array.take(indices(places))


def _row_bytes(array: pa.Array) -> Vector:
    if pa.types.is_large_binary(array.type):
        return numbers(pc.binary_length(array)) + 8
    if pa.types.is_large_list(array.type):
        totals = np.append(0, np.cumsum(_row_bytes(array.flatten())))
        offsets = numbers(array.offsets)
        return np.asarray(np.diff(totals[offsets - offsets[0]]) + 8)
    fields = array.flatten() if pa.types.is_struct(array.type) else []
    return sum(map(_row_bytes, fields), np.full(len(array), 8))


def in_layout(result: pa.Array | Vector, arrow_type: pa.DataType) -> pa.Array:
    """What a kernel gave, as an array of the given type."""
    if isinstance(result, np.ndarray):
        return from_numbers(result, arrow_type)
    if result.type == pa.bool_():
        return from_numbers(from_bits(result), arrow_type)
    return result if result.type == arrow_type else result.cast(arrow_type, safe=False)


def broadcast(array: pa.Array, rows: int) -> pa.Array:
    """A constant's one row, repeated; any other array as it is."""
    if len(array) == rows:
        return array
    check_size(array.nbytes * rows, "A repeated constant")
    return pa.repeat(array[0], rows)


def map_rows(
    compute: Callable[..., Value], arrays: Sequence[pa.Array], type_: DataType
) -> pa.Array:
    """Apply a Python function, for what has no vector form. Constants may have one row.

    Where one argument varies, it is called once for each distinct value.
    """
    varying = [i for i, array in enumerate(arrays) if len(array) != 1]
    columns, places = list(arrays), None
    if len(varying) == 1 and not pa.types.is_nested(arrays[varying[0]].type):
        encoded = pc.dictionary_encode(arrays[varying[0]], null_encoding="encode")
        columns[varying[0]], places = encoded.dictionary, encoded.indices
    rows = len(columns[varying[0]]) if varying else 1
    values = [to_values(c) * (1 if i in varying else rows) for i, c in enumerate(columns)]
    result = to_array(list(map(compute, *values)), type_)
    return result if places is None else result.take(places)
