"""Columns of any layout as one byte string for each row.

Each value is a tag, which says whether it is NULL, and then its bytes. No value's bytes are a
prefix of another's, so they can be laid end to end. They depend on the layout and the value alone,
so rows of different batches can be compared.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.shard import wide_integers
from shardjoin.shard.keys.compare import hash_rows
from shardjoin.shard.keys.jit import kernel, store_word, swap_bytes
from shardjoin.shard.keys.take import copy_bytes
from shardjoin.shard.keys.views import (
    Bytes,
    Flags,
    Strings,
    Words,
    allocate,
    from_strings,
    nulls,
    read_only,
    strings,
    view,
)
from shardjoin.shard.keys.words import LOWEST, Direction, fits_word, to_ordered_words, to_words

_NULL_FIRST, _VALUE, _NULL_LAST = 1, 2, 3  # tags; 0 and 255 end a string or an array


class _FixedWidth(NamedTuple):
    """The low bytes of a word for each row, big-endian."""

    words: Words
    width: int


class _Ragged(NamedTuple):
    starts: Words
    sizes: Words
    data: Bytes


def encode(arrays: Sequence[pa.Array]) -> Strings:
    """Equal bytes for equal rows. NULL is a value, and floats are compared by their bits."""
    return _assemble([part for array in arrays for part in _parts(array, None)], len(arrays[0]))


def encode_ordered(arrays: Sequence[pa.Array], directions: Sequence[Direction]) -> Strings:
    """Bytes that sort as ORDER BY sorts the rows."""
    columns = zip(arrays, directions, strict=True)
    return _assemble([part for column in columns for part in _parts(*column)], len(arrays[0]))


def behind_hash(text: pa.Array) -> pa.Array:
    """Each string after four bytes of its hash, so that the first bytes tell most apart."""
    rows = strings(text)
    parts = _FixedWidth((hash_rows(rows) >> np.uint64(32)).view(np.int64), 4), _ragged(rows, None)
    return from_strings(_assemble(parts, len(text)))


def _parts(array: pa.Array, direction: Direction | None) -> Iterator[_FixedWidth | _Ragged]:
    missing = nulls(array)
    tags = np.full(len(array), _VALUE)
    if missing is not None:
        tags[missing] = _NULL_FIRST if direction and direction.nulls_first else _NULL_LAST
    yield _FixedWidth(tags, 1)
    if fits_word(array.type):
        words, width = _number(array, direction)
        yield _FixedWidth(_blank(words, missing), width)
    elif pa.types.is_decimal(array.type):
        halves = view(array.buffers()[1], np.int64, 2 * array.offset, 2 * len(array))
        halves = ~halves if direction and direction.descending else halves
        yield _FixedWidth(_blank(halves[1::2] ^ LOWEST, missing), 8)
        yield _FixedWidth(_blank(halves[::2].copy(), missing), 8)
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _parts(field, direction)
    elif pa.types.is_large_list(array.type):
        yield _elements(array, direction, missing)
        yield _end(len(array), direction)
    elif pa.types.is_large_binary(array.type):
        yield from _text(array, direction, missing)
    elif wide_integers.is_wide(array.type):
        data = wide_integers.matrix(array).reshape(-1)
        offsets = np.arange(len(array) + 1) * array.type.byte_width
        yield _ragged(
            Strings(offsets, ~data if direction and direction.descending else data), missing
        )
    elif not pa.types.is_null(array.type):
        raise Error(Code.LOGICAL_ERROR, f"A key cannot have the layout {array.type}")


def _number(array: pa.Array, direction: Direction | None) -> _FixedWidth:
    if direction is None:
        return _FixedWidth(to_words(array), array.type.byte_width)
    width = 8 if pa.types.is_floating(array.type) else array.type.byte_width
    words = to_ordered_words(array, direction)
    if width < 8 and pa.types.is_unsigned_integer(array.type):
        return _FixedWidth(words, width)
    return _FixedWidth(words ^ (LOWEST >> (64 - 8 * width)), width)  # negative numbers first


def _elements(array: pa.Array, direction: Direction | None, missing: Flags | None) -> _Ragged:
    bounds = view(array.buffers()[1], np.int64, array.offset, len(array) + 1)
    elements = array.values[bounds[0] : bounds[-1]]
    offsets, data = _assemble(list(_parts(elements, direction)), len(elements))
    return _ragged(Strings(offsets[bounds - bounds[0]], data), missing)


def _text(
    array: pa.Array, direction: Direction | None, missing: Flags | None
) -> tuple[_FixedWidth | _Ragged, ...]:
    rows = strings(array)
    if direction is None:
        text = _ragged(rows, missing)
        return _FixedWidth(text.sizes, 4), text
    # A size in front would spoil the order, so a zero ends the string, and no other may be in it.
    if rows.data[rows.offsets[0] :].min(initial=2) < 2:
        escaped = pc.replace_substring(array, b"\1", b"\1\2")
        rows = strings(pc.replace_substring(escaped, b"\0", b"\1\1"))
    if direction.descending:
        rows = Strings(rows.offsets - rows.offsets[0], ~rows.data[rows.offsets[0] :])
    return _ragged(rows, missing), _end(len(array), direction)


def _end(rows: int, direction: Direction | None) -> _FixedWidth:
    return _FixedWidth(np.full(rows, 255 if direction and direction.descending else 0), 1)


def _ragged(rows: Strings, missing: Flags | None) -> _Ragged:
    return _Ragged(rows.offsets[:-1], _blank(np.diff(rows.offsets), missing), rows.data)


def _blank(words: Words, missing: Flags | None) -> Words:
    return words if missing is None else np.where(missing, 0, words)


def _assemble(parts: Sequence[_FixedWidth | _Ragged], rows: int) -> Strings:
    offsets = allocate(rows + 1, np.int64)
    offsets[0] = 0
    offsets[1:] = sum(part.width for part in parts if isinstance(part, _FixedWidth))
    for part in parts:
        if isinstance(part, _Ragged):
            offsets[1:] += part.sizes
    np.cumsum(offsets, out=offsets)
    data, cursors = allocate(int(offsets[-1]), np.uint8), allocate(rows, np.int64)
    cursors[:] = offsets[:-1]
    for part in parts:
        if isinstance(part, _FixedWidth):
            _write_fixed(read_only(part.words), part.width, data, cursors)
        else:
            starts, sizes = read_only(part.starts), read_only(part.sizes)
            _write_ragged(starts, sizes, read_only(part.data), data, cursors)
    return Strings(read_only(offsets), read_only(data))


@kernel
def _write_fixed(words: Words, width: int, out: Bytes, cursors: Words) -> None:
    for i in range(len(cursors)):
        at = cursors[i]
        cursors[i] = at + width
        if width == 8:
            store_word(out, at, swap_bytes(np.uint64(words[i])))
        elif width == 1:
            out[np.uint64(at)] = words[i]
        else:
            for byte in range(width):
                out[np.uint64(at + byte)] = words[i] >> (8 * (width - 1 - byte))


@kernel
def _write_ragged(starts: Words, sizes: Words, data: Bytes, out: Bytes, cursors: Words) -> None:
    for i in range(len(cursors)):
        copy_bytes(data, starts[i], sizes[i], out, cursors[i])
        cursors[i] += sizes[i]
