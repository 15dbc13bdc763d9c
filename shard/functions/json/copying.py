"""Kernels that copy spans of JSON text out as strings, and that search text which is not parsed."""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.json.scanning import (
    BACKSLASH,
    COMMA,
    MINUS,
    OBJECT,
    OBJECT_END,
    PLUS,
    POINT,
    QUOTE,
    ZERO,
    after_digits,
    byte,
    is_digit,
    string_end,
    unescape,
    value_end,
)
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import inline, kernel

_SLASH, _U = b"/u"
_EXACT_DIGITS = 15  # so many digits are what the shortest form of their float would show
_WORDS = np.zeros(256, np.bool_)  # the bytes of a float, nan and infinity among them
_WORDS[list(b"0123456789.+-eEnNaAiIfFtTyY")] = True


@kernel
def unquoted(data: Vector, starts: Vector, ends: Vector) -> tuple[Vector, Vector]:
    """Strings without their quotes and escapes, and other values as they are written."""
    offsets, out = np.zeros(len(starts) + 1, np.int64), np.empty((ends - starts).sum(), np.uint8)
    for row in range(len(starts)):
        quotes = int(data[starts[row]] == QUOTE)
        size = unescape(data, starts[row] + quotes, ends[row] - quotes, out, offsets[row])
        offsets[row + 1] = max(size, offsets[row])
    return offsets, out[: offsets[-1]]


@inline
def _is_shortest(data: Vector, at: int, end: int) -> bool:
    """Whether a number is surely written as ClickHouse would write it."""
    start = at + (byte(data, at) == MINUS)
    point = after_digits(data, start, end)
    if point == end:
        return end - start <= 18 and (start == at or byte(data, start) != ZERO)
    is_plain = byte(data, point) == POINT and after_digits(data, point + 1, end) == end
    is_tiny = byte(data, start) == ZERO and byte(data, point + 1) == ZERO and end - point > 6
    return is_plain and byte(data, end - 1) != ZERO and end - start <= _EXACT_DIGITS and not is_tiny


@kernel
def compacted(data: Vector, starts: Vector, ends: Vector) -> tuple[Vector, Vector, Vector]:
    """Values without spaces, and which of them hold a number or an escape to be written anew."""
    offsets, out = np.zeros(len(starts) + 1, np.int64), np.empty((ends - starts).sum(), np.uint8)
    unusual, size = np.zeros(len(starts), np.bool_), 0
    for row in range(len(starts)):
        at = starts[row]
        while at < ends[row]:
            first, end = byte(data, at), at + 1
            if first == QUOTE:
                end = string_end(data, at)
            elif first == MINUS or is_digit(data, at):
                end = value_end(data, at)
                unusual[row] |= not _is_shortest(data, at, end)
            for place in range(at, end if first > 32 else at):
                out[np.uint64(size)] = this = byte(data, place)
                size += 1
                if this == BACKSLASH or this == 0xE2:  # U+2028 and U+2029 are written as escapes
                    following = byte(data, place + 1)
                    unusual[row] |= following in (_SLASH, _U, 0x80)
            at = end
        offsets[row + 1] = size
    return offsets, out[:size], unusual


@inline
def _closing_quote(data: Vector, at: int, end: int) -> int:
    at += 1
    while at < end and byte(data, at) != QUOTE:
        at += 1 + (byte(data, at) == BACKSLASH)
    return at


@kernel
def loose_string_ends(data: Vector, starts: Vector, limits: Vector) -> Vector:
    """Past each string that closes before its limit. Any other span is empty."""
    ends = starts.copy()
    for row in range(len(starts)):
        if starts[row] < limits[row] and data[starts[row]] == QUOTE:
            close = _closing_quote(data, starts[row], limits[row])
            ends[row] = close + 1 if close < limits[row] else starts[row]
    return ends


@kernel
def loose_value_ends(data: Vector, starts: Vector, limits: Vector) -> Vector:
    """At the first comma or closing brace outside all brackets and strings."""
    ends = starts.copy()
    for row in range(len(starts)):
        at, depth = starts[row], 0
        while at < limits[row]:
            this = byte(data, at)
            if not depth and this in (COMMA, OBJECT_END):
                ends[row] = at
                break
            depth = max(depth + int(this | 0x20 == OBJECT) - int(this | 0x20 == OBJECT_END), 0)
            at = 1 + (_closing_quote(data, at, limits[row]) if this == QUOTE else at)
    return ends


@kernel
def loose_number_ends(data: Vector, starts: Vector, limits: Vector, whole: bool) -> Vector:
    ends = starts.copy()
    for row in range(len(starts)):
        at, limit = starts[row], limits[row]
        if whole:
            at = after_digits(data, at + (at < limit and data[at] in (MINUS, PLUS)), limit)
        while not whole and at < limit and _WORDS[byte(data, at)]:
            at += 1
        ends[row] = at
    return ends
