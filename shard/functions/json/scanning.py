"""Kernels over JSON text. All but `documents` trust the text to be valid.

The text is padded with zeros, so a look a few bytes ahead needs no check of its own.
"""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import inline, kernel, load_word

PADDING = 16
QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, POINT, ZERO = b'"\\,:-+.0'
ARRAY, ARRAY_END, OBJECT, OBJECT_END, TRUE, FALSE, NULL = b"[]{}tfn"
_E, _U = b"eu"
_LOWER_CASE = 0x20
_MOST_DEPTH = 1024
_TRUE, _FALS, _NULL = (np.uint64(int.from_bytes(w, "little")) for w in (b"true", b"fals", b"null"))
_ONES, _HIGH_BITS, _LOW32 = map(np.uint64, (0x0101010101010101, 0x8080808080808080, 0xFFFFFFFF))
_QUOTES, _BACKSLASHES, _SPACES = (_ONES * np.uint64(byte) for byte in b'"\\ ')
# The byte that each letter stands for after a backslash, and the value of each hexadecimal digit.
ESCAPED, _HEX = np.zeros(256, np.uint8), np.full(256, -1 << 16)
ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@inline
def byte(data: Vector, at: int) -> int:
    """An unsigned index spares numba the test for a negative one."""
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inline
def is_digit(data: Vector, at: int) -> bool:
    return ZERO <= byte(data, at) <= ZERO + 9


@inline
def after_digits(data: Vector, at: int, end: int) -> int:
    while at < end and is_digit(data, at):
        at += 1
    return at


@inline
def _after_spaces(data: Vector, at: int, end: int) -> int:
    while at < end and byte(data, at) <= 32 and 0x100002600 >> byte(data, at) & 1:
        at += 1
    return at


@inline
def _after_plain_text(data: Vector, at: int, end: int) -> int:
    """At the next quote, backslash or control character, sought eight bytes at a time."""
    while at < end:
        word = load_word(data, at)
        found = ((word ^ _QUOTES) - _ONES) | ((word ^ _BACKSLASHES) - _ONES) | (word - _SPACES)
        found &= ~word & _HIGH_BITS
        if found:
            below = ((found - np.uint64(1)) & ~found) >> np.uint64(7) & _ONES
            return at + int(np.int64(below * _ONES >> np.uint64(56)))
        at += 8
    return at


@inline
def _code_unit(data: Vector, at: int) -> int:
    """Of the escape \\uXXXX at `at`; negative if there is none."""
    code = 0 if byte(data, at) == BACKSLASH and byte(data, at + 1) == _U else -1
    for digit in range(at + 2, at + 6):
        code = code * 16 + _HEX[byte(data, digit)]
    return code


@inline
def _code_point(data: Vector, at: int) -> int:
    """Of one such escape, or of a pair of surrogates, which alone give more than 0xFFFF."""
    code = _code_unit(data, at)
    if not 0xD800 <= code < 0xE000:
        return code
    low = _code_unit(data, at + 6) - 0xDC00
    return 0x10000 + (code - 0xD800 << 10) + low if code < 0xDC00 and 0 <= low < 0x400 else -1


@inline
def _checked_string(data: Vector, at: int, end: int) -> int:
    """Past the string that opens at `at`; past `end` if there is none."""
    at = _after_plain_text(data, at + 1, end)
    while at < end:
        if byte(data, at) != BACKSLASH:
            return at + 1 if byte(data, at) == QUOTE else end + 1
        size = 2
        if not ESCAPED[byte(data, at + 1)]:
            code = _code_point(data, at)
            if code < 0:
                break
            size = 12 if code > 0xFFFF else 6
        at = _after_plain_text(data, at + size, end)
    return end + 1


@inline
def _checked_scalar(data: Vector, at: int, end: int) -> int:
    first = byte(data, at)
    if first == QUOTE:
        return _checked_string(data, at, end)
    if first > ZERO + 9:
        word = load_word(data, at) & _LOW32
        is_false = word == _FALS and byte(data, at + 4) == _E
        return at + 4 + is_false if is_false or word in (_TRUE, _NULL) else end + 1
    start = at + (first == MINUS)
    at = start + 1 if byte(data, start) == ZERO else after_digits(data, start, end)
    if at > start and at < end and byte(data, at) == POINT:
        start = at + 1
        at = after_digits(data, start, end)
    if at > start and at < end and byte(data, at) | _LOWER_CASE == _E:
        start = at + 1 + (byte(data, at + 1) == MINUS or byte(data, at + 1) == PLUS)
        at = after_digits(data, start, end)
    return at if at > start else end + 1


@inline
def _is_document(data: Vector, at: int, end: int, closers: Vector) -> bool:
    """`closers` is a stack of the brackets that are still to come."""
    depth, wants_key = 0, False
    while at < end:
        if wants_key:
            at = _checked_string(data, at, end) if byte(data, at) == QUOTE else end
            at = _after_spaces(data, at, end)
            if at >= end or byte(data, at) != COLON:
                return False
            at = _after_spaces(data, at + 1, end)
        first = byte(data, at)
        if first | _LOWER_CASE == OBJECT:
            if depth == _MOST_DEPTH:
                return False
            closers[depth], depth, wants_key = first + 2, depth + 1, first == OBJECT
            at = _after_spaces(data, at + 1, end)
            if byte(data, at) != first + 2:
                continue
        else:
            at = _after_spaces(data, _checked_scalar(data, at, end), end)
        while depth and at < end and byte(data, at) == closers[depth - 1]:
            at, depth = _after_spaces(data, at + 1, end), depth - 1
        if not depth:
            return at == end
        if at >= end or byte(data, at) != COMMA:
            return False
        at, wants_key = _after_spaces(data, at + 1, end), closers[depth - 1] == OBJECT_END
    return False


@kernel
def documents(data: Vector, offsets: Vector) -> Vector:
    """Where each row's value starts; -1 if the row is not JSON. Each row must end in a space."""
    starts, closers = np.empty(len(offsets) - 1, np.int64), np.empty(_MOST_DEPTH, np.uint8)
    for row in range(len(starts)):
        end = offsets[row + 1]
        at = _after_spaces(data, offsets[row], end)
        starts[row] = at if _is_document(data, at, end, closers) else -1
    return starts


@inline
def string_end(data: Vector, at: int) -> int:
    at = _after_plain_text(data, at + 1, len(data))
    while byte(data, at) != QUOTE:
        at = _after_plain_text(data, at + 2, len(data))
    return at + 1


@inline
def value_end(data: Vector, at: int) -> int:
    if byte(data, at) == QUOTE:
        return string_end(data, at)
    if byte(data, at) | _LOWER_CASE != OBJECT:
        while (
            byte(data, at) > 32
            and byte(data, at) != COMMA
            and byte(data, at) | _LOWER_CASE != OBJECT_END
        ):
            at += 1
        return at
    depth, at = 1, at + 1
    while depth:
        bracket = byte(data, at) | _LOWER_CASE
        depth += int(bracket == OBJECT) - int(bracket == OBJECT_END)
        at = string_end(data, at) if byte(data, at) == QUOTE else at + 1
    return at


@inline
def _first_child(data: Vector, at: int) -> int:
    """Of an array, or the first key of an object; -1 if there is none."""
    if at < 0 or byte(data, at) | _LOWER_CASE != OBJECT:
        return -1
    at = _after_spaces(data, at + 1, len(data))
    return -1 if byte(data, at) | _LOWER_CASE == OBJECT_END else at


@inline
def _next_child(data: Vector, value: int) -> int:
    at = _after_spaces(data, value_end(data, value), len(data))
    return _after_spaces(data, at + 1, len(data)) if byte(data, at) == COMMA else -1


@inline
def _after_colon(data: Vector, key_end: int) -> int:
    return _after_spaces(data, _after_spaces(data, key_end, len(data)) + 1, len(data))


@inline
def unescape(data: Vector, at: int, end: int, out: Vector, size: int) -> int:
    """Appends a string's inside to `out`, and gives the new size; -1 for a broken escape."""
    while at < end:
        if byte(data, at) != BACKSLASH:
            out[np.uint64(size)] = byte(data, at)
            size, at = size + 1, at + 1
        elif byte(data, at + 1) != _U:
            out[size] = ESCAPED[byte(data, at + 1)] or byte(data, at + 1)
            size, at = size + 1, at + 2
        else:
            code = _code_point(data, at)
            if code < 0:
                return -1
            more = int(code > 0x7F) + int(code > 0x7FF) + int(code > 0xFFFF)
            out[size] = code >> 6 * more | (0xFF80 >> more if more else 0)
            for later in range(more):
                out[size + more - later] = 0x80 | code >> 6 * later & 0x3F
            size, at = size + more + 1, at + (12 if code > 0xFFFF else 6)
    return size


@inline
def _is_key(data: Vector, at: int, end: int, name: Vector, scratch: Vector) -> bool:
    if not len(name) <= end - at <= 6 * len(name):  # an escape takes up to six bytes for one
        return False
    for place in range(end - at):
        if byte(data, at + place) == BACKSLASH:
            break
        if place >= len(name) or byte(data, at + place) != name[place]:
            return False
    else:
        return True
    if unescape(data, at, end, scratch, 0) != len(name):
        return False
    for place in range(len(name)):  # noqa: SIM110  (numba compiles no generator)
        if scratch[place] != name[place]:
            return False
    return True


@kernel
def members(data: Vector, starts: Vector, offsets: Vector, names: Vector) -> Vector:
    """Each object's first value under a name. One name may serve all rows."""
    found, scratch = np.full(len(starts), -1), np.empty(6 * len(names), np.uint8)
    name = names[: offsets[1]]
    for row in range(len(starts)):
        if len(offsets) > 2:
            name = names[offsets[row] : offsets[row + 1]]
        at = _first_child(data, starts[row]) if data[starts[row]] == OBJECT else -1
        while at >= 0:
            key_end = string_end(data, at)
            value = _after_colon(data, key_end)
            if _is_key(data, at + 1, key_end - 1, name, scratch):
                found[row] = value
                break
            at = _next_child(data, value)
    return found


@kernel
def children(data: Vector, starts: Vector, keys: Vector, values: Vector) -> Vector:
    """Lists what the arrays and objects hold, as far as there is space, and gives the offsets."""
    offsets, count = np.zeros(len(starts) + 1, np.int64), 0
    for row in range(len(starts)):
        at, is_object = _first_child(data, starts[row]), data[starts[row]] == OBJECT
        while at >= 0:
            value = _after_colon(data, string_end(data, at)) if is_object else at
            if count < len(values):
                keys[count], values[count] = at if is_object else -1, value
            at, count = _next_child(data, value), count + 1
        offsets[row + 1] = count
    return offsets


@kernel
def value_ends(data: Vector, starts: Vector) -> Vector:
    ends = starts.copy()
    for row in range(len(starts)):
        if starts[row] >= 0:
            ends[row] = value_end(data, starts[row])
    return ends
