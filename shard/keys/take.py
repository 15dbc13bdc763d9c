"""Gathering rows by number. For plain numbers and strings it takes half of Arrow's time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardjoin.shard.batch import Batch
from shardjoin.shard.keys.jit import inline, kernel, load_word, prefetch, store_word
from shardjoin.shard.keys.search import is_text
from shardjoin.shard.keys.views import (
    Bytes,
    Flags,
    Rows,
    Strings,
    Words,
    allocate,
    from_strings,
    from_values,
    read_only,
    strings,
    view,
)

_AHEAD = 32
_SHORT = 24
_FEW_KEPT, _MOSTLY_KEPT = 256, 0.9
_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
# For each byte the places of its bits, those that are set first.
_PLACES = np.argsort(1 - _BYTE_BITS, axis=1, kind="stable").astype(np.int32).view(np.uint64)
_BOTH_HALVES = 1 << 32 | 1
_COUNTS = _BYTE_BITS.sum(axis=1, dtype=np.int64)
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_NUMBERS = (pa.IntegerArray, pa.FloatingPointArray)


def take_rows(batch: Batch, rows: Rows) -> Batch:
    return Batch({id_: take(array, rows) for id_, array in batch.arrays.items()}, len(rows))


def keep_rows(batch: Batch, mask: pa.BooleanArray) -> Batch:
    """`Batch.filter`. Arrow copies runs of rows, which is slow unless the runs are few."""
    if not batch.arrays or not _FEW_KEPT < mask.true_count < _MOSTLY_KEPT * batch.rows:
        return batch.filter(mask)
    return take_rows(batch, true_rows(mask))


def true_rows(mask: pa.BooleanArray) -> Rows:
    mask = mask.fill_null(False) if mask.null_count else mask
    first, offset = divmod(mask.offset, 8)
    bits = view(mask.buffers()[1], np.uint8, first, (offset + len(mask) + 7) // 8)
    count = mask.true_count
    rows = allocate(count + 16, np.int32)  # the last byte may have bits set past the end
    _set_bits(bits, offset, len(mask), rows)
    return rows[:count]


def concat(batches: Sequence[Batch]) -> Batch:
    """`Batch.concat` for a loop: the C library's pool wastes less on sizes that keep changing."""
    pool = pa.system_memory_pool()
    arrays = {
        id_: pa.concat_arrays([batch.arrays[id_] for batch in batches], pool)
        for id_ in batches[0].arrays
    }
    return Batch(arrays, sum(batch.rows for batch in batches))


def is_flat(array: pa.Array) -> bool:
    return len(array) > 0 and (isinstance(array, _NUMBERS) or is_text(array))


def take(array: pa.Array, rows: Rows) -> pa.Array:
    """From an array that `is_flat` and has no NULL, row -1 is zero or the empty string."""
    if not is_flat(array):
        return array.take(from_values(rows))
    return take_or_null(array, rows) if array.null_count else _take_values(array, rows)


def take_numbers(numbers: NDArray[Any], rows: Rows) -> NDArray[Any]:
    bits = _UNSIGNED[numbers.itemsize]
    out = allocate(len(rows), bits)
    _take_numbers(read_only(numbers.view(bits)), rows, out)
    return out.view(numbers.dtype)


def take_or_null(array: pa.Array, rows: Rows) -> pa.Array:
    """Row -1 is NULL."""
    if not is_flat(array):
        return array.take(pa.array(rows, mask=rows < 0))
    if array.null_count:
        valid = allocate(len(rows), np.bool_)
        bitmap = array.buffers()[0]
        _take_bits(view(bitmap, np.uint8, 0, bitmap.size), array.offset, rows, valid)
    else:
        valid = rows >= 0
    if is_text(array) and array.null_count:
        rows = np.where(valid, rows, -1)  # whatever lies under a NULL is not worth copying
    buffers = [pa.py_buffer(np.packbits(valid, bitorder="little"))]
    buffers += _take_values(array, rows).buffers()[1:]
    return pa.Array.from_buffers(array.type, len(rows), buffers)


def _take_values(array: pa.Array, rows: Rows) -> pa.Array:
    if is_text(array):
        return from_strings(_take_text(strings(array), rows))
    type_ = array.type
    bits = _UNSIGNED[type_.byte_width]
    out = allocate(len(rows), bits)
    _take_numbers(view(array.buffers()[1], bits, array.offset, len(array)), rows, out)
    return pa.Array.from_buffers(type_, len(rows), [None, pa.py_buffer(out)], 0)


def _take_text(text: Strings, rows: Rows) -> Strings:
    starts, offsets = allocate(len(rows), np.int64), allocate(len(rows) + 1, np.int64)
    _place_text(text.offsets, rows, starts, offsets)
    data = allocate(int(offsets[-1]) + _SHORT, np.uint8)
    _copy_text(text.data, starts, offsets, data)
    return Strings(offsets, data[:-_SHORT])


@inline
def copy_bytes(source: Bytes, start: int, size: int, out: Bytes, at: int) -> None:
    if size < 8:
        for byte in range(size):
            out[np.uint64(at + byte)] = source[np.uint64(start + byte)]
        return
    done = 0
    while done < size - 8:
        store_word(out, at + done, load_word(source, start + done))
        done += 8
    store_word(out, at + size - 8, load_word(source, start + size - 8))


@kernel
def _take_numbers(numbers: NDArray[Any], rows: Rows, out: NDArray[Any]) -> None:
    for i in range(len(rows)):
        out[i] = numbers[np.uint32(max(rows[i], 0))] * (rows[i] >= 0)


@kernel
def _take_bits(bits: Bytes, offset: int, rows: Rows, out: Flags) -> None:
    for i in range(len(rows)):
        at = np.uint64(max(rows[i], 0) + offset)
        out[i] = bits[at >> np.uint64(3)] >> (at & np.uint64(7)) & np.uint64(rows[i] >= 0)


@kernel
def text_bytes(offsets: Words, rows: Rows) -> int:
    """What these rows of a text array would take, with their offsets."""
    total = 8 * len(rows)
    for row in rows:
        total += offsets[np.uint32(row + 1)] - offsets[np.uint32(row)]
    return total


@kernel
def _place_text(offsets: Words, rows: Rows, starts: Words, out_offsets: Words) -> None:
    total = out_offsets[0] = 0
    for i in range(len(rows)):
        starts[i] = offsets[np.uint32(max(rows[i], 0))]
        total += offsets[np.uint32(rows[i] + 1)] - starts[i]
        out_offsets[i + 1] = total


@kernel
def _copy_text(data: Bytes, starts: Words, offsets: Words, out: Bytes) -> None:
    for i in range(len(starts)):
        prefetch(data, starts[np.uint64(min(i + _AHEAD, len(starts) - 1))])
        start, at, size = starts[i], offsets[i], offsets[i + 1] - offsets[i]
        if size <= _SHORT and start + _SHORT <= len(data):
            for word in range(0, _SHORT, 8):  # too much, so that the size decides no branch
                store_word(out, at + word, load_word(data, start + word))
        else:
            copy_bytes(data, start, size, out, at)


@kernel
def _set_bits(bits: Bytes, offset: int, count: int, rows: Rows) -> None:
    """Each byte writes eight rows from a table, two to a word, and moves on by those it has set."""
    found, number, size = 0, 0, (offset + count + 7) // 8
    while number < size:
        end = min(number + 8, size)
        if end - number < 8 or load_word(bits, number):
            for at in range(number, end):
                byte, first = bits[np.uint64(at)], np.uint64((8 * at - offset) * _BOTH_HALVES)
                byte = np.uint8(byte >> offset << offset) if at == 0 else byte
                for pair in range(4):
                    store_word(rows, found + 2 * pair, first + _PLACES[byte, pair])  # type: ignore[arg-type]
                found += _COUNTS[byte]
        number = end
