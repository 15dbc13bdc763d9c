"""Searches many strings for a constant. Large arrays take numba kernels; small ones need none."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.shard.functions import strings
from shardjoin.shard.functions.regex import escape, regex
from shardjoin.shard.functions.regex.matching import MIN_COMPILED_ROWS
from shardjoin.shard.functions.vectors import Mask, Vector, from_bits, indices, numbers
from shardjoin.shard.keys.views import read_only

_FEW_ROWS = 64  # as in a dictionary: Python compares so few before Arrow has set up its call


def equals(array: pa.Array, text: bytes) -> Mask:
    if len(array) <= _FEW_ROWS:
        return np.array([value == text for value in array.to_pylist()], np.bool_)
    if len(array) < MIN_COMPILED_ROWS:
        return from_bits(pc.equal(array, pa.scalar(text, strings.BYTES)))
    return _has_affix(array, text, longest=len(text), at_end=False)


def has_affix(array: pa.Array, text: bytes, at_end: bool) -> Mask:
    if len(array) < MIN_COMPILED_ROWS:
        return from_bits((pc.ends_with if at_end else pc.starts_with)(array, text))
    return _has_affix(array, text, longest=1 << 62, at_end=at_end)


def find(array: pa.Array, text: bytes) -> Vector:
    """The first place of the text in each string, from 0, or -1."""
    if len(array) < MIN_COMPILED_ROWS or not text:
        return numbers(pc.find_substring(array, text))
    return _find_from(array, text, np.zeros(len(array), np.int64))


def find_each(array: pa.Array, texts: pa.Array) -> Vector:
    """`find`, with a text of its own for each string."""
    from shardjoin.shard.functions.substring_kernels import find_own

    places = np.full(len(array), -1)
    find_own(*_views(array, b"")[:2], *_views(texts, b"")[:2], places)
    return places


def has_pieces(array: pa.Array, pieces: Sequence[bytes]) -> Mask:
    """Whether each string is the pieces in order, with anything between them."""
    if len(pieces) == 1:
        return equals(array, pieces[0])
    if len(array) < MIN_COMPILED_ROWS:
        return regex(b"^%b$" % rb"\C*".join(map(escape, pieces))).matches(array)
    head, *inner, tail = pieces
    found = has_affix(array, head, at_end=False) if head else np.ones(len(array), np.bool_)
    if tail:
        found &= has_affix(array, tail, at_end=True)
    inner = [piece for piece in inner if piece]
    if inner:
        return _has_inner(array, found, np.full(len(array), len(head)), inner, len(tail))
    return found & (strings.lengths(array) >= len(head + tail)) if head and tail else found


def _has_inner(
    array: pa.Array, found: Mask, starts: Vector, pieces: list[bytes], tail: int
) -> Mask:
    """Each piece is sought only in the rows that had those before it."""
    result, rows = np.zeros(len(array), np.bool_), np.arange(len(array))
    for piece in pieces:
        if not found.all():
            kept = np.flatnonzero(found)
            array, rows, starts = array.take(indices(kept)), rows[kept], starts[kept]
        places = _find_from(array, piece, starts)
        found, starts = places >= 0, places + len(piece)
    if tail:
        found &= starts + tail <= strings.lengths(array)
    result[rows] = found
    return result


def _views(array: pa.Array, text: bytes) -> tuple[Vector, Vector, Vector]:
    """All read-only, so that one signature of each kernel serves."""
    offsets, data = strings.parts(array)
    return read_only(offsets), data, np.frombuffer(text, np.uint8)


def _has_affix(array: pa.Array, text: bytes, longest: int, at_end: bool) -> Mask:
    from shardjoin.shard.functions.substring_kernels import match_affix  # numba is slow to import

    found = np.empty(len(array), np.bool_)
    match_affix(*_views(array, text), longest, at_end, found)
    return found


def _find_from(array: pa.Array, text: bytes, starts: Vector) -> Vector:
    from shardjoin.shard.functions.substring_kernels import find_from

    places = np.full(len(array), -1)
    find_from(*_views(array, text), starts, places)
    return places
