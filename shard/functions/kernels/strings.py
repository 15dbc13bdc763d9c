"""Measuring, cutting and building strings."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.expr import Call
from shardjoin.semantics.quoting import from_bytes, to_bytes
from shardjoin.semantics.types import STRING
from shardjoin.shard.functions import strings, vectors
from shardjoin.shard.functions.lists import Lists, as_counts, slice_bounds
from shardjoin.shard.functions.registry import Result, kernel, numeric, rowwise, text_of
from shardjoin.shard.functions.size_limit import check_size
from shardjoin.shard.functions.strings import BYTES, as_text
from shardjoin.shard.functions.vectors import Vector, indices

MAX_REPEATS = 1_000_000  # as in ClickHouse, for repeat and for padding
_MAX_EDITED_BYTES = 4_096


@kernel("length")
def _length(call: Call, array: pa.Array) -> Result:
    return strings.lengths(array) if array.type == BYTES else Lists.of(array).sizes


@kernel("lengthUTF8")
def _characters(call: Call, array: pa.Array) -> Result:
    return pc.utf8_length(as_text(array))


@kernel("empty notEmpty")
def _empty(call: Call, array: pa.Array) -> Result:
    type_ = call.args[0].type
    if type_.descriptor.width(type_):  # it is empty if all its bytes are zeros
        array = strings.without_padding(strings.stored_bytes(array, type_))
    return (_length(call, array) == 0) == (call.name == "empty")


@kernel("lower upper")
def _ascii_case(call: Call, array: pa.Array) -> Result:
    return pc.call_function(f"ascii_{call.name}", [as_text(array)])


@kernel("lowerUTF8 upperUTF8")
def _unicode_case(call: Call, array: pa.Array) -> Result:
    """Not Arrow's, which cannot turn one letter into two."""
    name = call.name.removesuffix("UTF8")
    if strings.is_ascii(array):
        return pc.call_function(f"ascii_{name}", [as_text(array)])

    def change(value: bytes) -> bytes:
        text: str = getattr(from_bytes(value), name)()
        return to_bytes(text)

    return vectors.map_rows(change, [array], STRING)


@kernel("initcap")
def _initcap(call: Call, array: pa.Array) -> Result:
    offsets, data = strings.parts(pc.ascii_lower(as_text(array)))
    letter = data - np.uint8(ord("a")) < 26
    in_word = np.append(False, letter | (data - np.uint8(ord("0")) < 10))
    in_word[offsets] = False
    return strings.from_parts(offsets, data - np.uint8(32) * (letter & ~in_word[:-1]))


@kernel("reverse")
def _reverse(call: Call, array: pa.Array) -> Result:
    return pc.binary_reverse(array)


@rowwise("reverseUTF8")
def _reverse_characters(call: Call, value: bytes) -> bytes:
    return to_bytes(from_bytes(value)[::-1])


@rowwise("isValidUTF8")
def _is_valid(call: Call, value: bytes) -> int:
    return int(value.decode(errors="ignore").encode() == value)


@kernel("toValidUTF8")
def _to_valid(call: Call, array: pa.Array) -> Result:
    valid = vectors.map_rows(lambda value: value.decode(errors="replace").encode(), [array], STRING)
    return pc.replace_substring_regex(as_text(valid), "\ufffd+", "\ufffd")


@kernel("ascii")
def _first_byte(call: Call, array: pa.Array) -> Result:
    offsets, data = strings.parts(array)
    return np.append(data, np.uint8(0))[offsets[:-1]] * (np.diff(offsets) > 0)


@numeric("char")
def _char(call: Call, *codes: Vector) -> Result:
    columns = np.broadcast_arrays(*(code.astype(np.int64).astype(np.uint8) for code in codes))
    return strings.from_matrix(np.stack(columns, axis=1))


@kernel("concat", broadcasts=True)
def _concat(call: Call, *arrays: pa.Array) -> Result:
    return strings.join(*arrays)


def _cut(array: pa.Array, by_character: bool, offset: Vector, count: Vector | None) -> pa.Array:
    array = vectors.broadcast(
        array, max(len(array), len(offset), 0 if count is None else len(count))
    )
    offsets, data = strings.parts(array)
    if not by_character or strings.is_ascii(array):
        starts, ends = slice_bounds(np.diff(offsets), offset, count)
        return strings.cut(data, offsets[:-1] + starts, offsets[:-1] + ends)
    first = np.append(strings.starts_character(data), True)
    first[offsets] = True
    places = np.flatnonzero(first)
    before = np.searchsorted(places, offsets)
    starts, ends = slice_bounds(np.diff(before), offset, count)
    return strings.cut(data, places[before[:-1] + starts], places[before[:-1] + ends])


@kernel("substring substringUTF8", broadcasts=True)
def _substring(
    call: Call, array: pa.Array, offset: pa.Array, count: pa.Array | None = None
) -> Result:
    counts = None if count is None else as_counts(count)
    return _cut(array, "UTF8" in call.name, as_counts(offset), counts)


@kernel("left right leftUTF8 rightUTF8", broadcasts=True)
def _end(call: Call, array: pa.Array, count: pa.Array) -> Result:
    counts = as_counts(count)
    if call.name.startswith("left"):
        return _cut(array, "UTF8" in call.name, np.ones(1, np.int64), counts)
    return _cut(array, "UTF8" in call.name, (counts < 0) - counts, None)


@rowwise("substringIndex")
def _substring_index(call: Call, value: bytes, delimiter: bytes, count: int) -> bytes:
    if len(delimiter) != 1:
        raise Error(Code.BAD_ARGUMENTS, "The delimiter of substringIndex must be one byte")
    pieces = value.split(delimiter)
    return delimiter.join(pieces[:count] if count >= 0 else pieces[count:])


def _repeated(array: pa.Array, counts: Vector) -> pa.Array:
    counts = np.maximum(counts, 0)
    if counts.max() > MAX_REPEATS:
        message = f"Too many times to repeat ({counts.max()}), the most is {MAX_REPEATS}"
        raise Error(Code.TOO_LARGE_STRING_SIZE, message)
    sizes = strings.lengths(array) * counts
    check_size(sizes.sum(), "A repeated string")
    counts = np.broadcast_to(counts, len(sizes))
    return pc.binary_repeat(array if len(array) > 1 else array[0], indices(counts))


@kernel("repeat", broadcasts=True)
def _repeat(call: Call, array: pa.Array, count: pa.Array) -> Result:
    return _repeated(array, as_counts(count))


@kernel("leftPad rightPad leftPadUTF8 rightPadUTF8")
def _pad(call: Call, array: pa.Array, width: pa.Array, *padding: pa.Array) -> Result:
    utf8, one, widths = "UTF8" in call.name, np.ones(1, np.int64), np.maximum(as_counts(width), 0)
    filler = pa.array([text_of(call, 2) or b" "], BYTES)
    filler_size, sizes = (
        vectors.numbers(pc.utf8_length(as_text(text))) if utf8 else strings.lengths(text)
        for text in (filler, array)
    )
    missing = np.maximum(widths - sizes, 0)
    pads = _cut(_repeated(filler, -(-missing // np.maximum(filler_size, 1))), utf8, one, missing)
    kept = _cut(array, utf8, one, widths)
    return strings.join(pads, kept) if call.name.startswith("left") else strings.join(kept, pads)


@kernel("trimBoth trimLeft trimRight")
def _trim(call: Call, array: pa.Array, *characters: pa.Array) -> Result:
    trim = {"trimLeft": pc.ascii_ltrim, "trimRight": pc.ascii_rtrim}.get(call.name, pc.ascii_trim)
    return trim(as_text(array), text_of(call, 1, b" "))


@kernel("translate")
def _translate(call: Call, array: pa.Array, *alphabets: pa.Array) -> Result:
    old, new = text_of(call, 1), text_of(call, 2)
    if len(new) > len(old) or not (old + new).isascii():
        message = "translate needs two ASCII strings, of which the second is not the longer"
        raise Error(Code.BAD_ARGUMENTS, message)
    offsets, data = strings.parts(array)
    table = np.frombuffer(bytes.maketrans(old[: len(new)], new), np.uint8)
    kept = ~np.isin(data, list(old[len(new) :]))
    return strings.from_parts(strings.offsets_of(kept)[offsets], table[data[kept]])


@rowwise("editDistance")
def _edit_distance(call: Call, first: bytes, second: bytes) -> int:
    """Myers's algorithm, with a column of the table in the bits of two integers."""
    if max(len(first), len(second)) > _MAX_EDITED_BYTES:
        message = f"editDistance takes strings of at most {_MAX_EDITED_BYTES} bytes"
        raise Error(Code.TOO_LARGE_STRING_SIZE, message)
    places = dict.fromkeys(second, 0)
    for i, byte in enumerate(first):
        places[byte] = places.get(byte, 0) | 1 << i
    column = (1 << len(first)) - 1
    rises, falls = column, 0
    for byte in second:
        same = ((places[byte] & rises) + rises ^ rises) | places[byte] | falls
        up, down = (falls | ~(same | rises)) << 1 | 1, (rises & same) << 1
        rises, falls = (down | ~(same | up)) & column, up & same & column
    return len(second) + rises.bit_count() - falls.bit_count()
