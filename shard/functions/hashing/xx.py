"""XXH32 and XXH64 with a seed of zero: one scheme over words of two widths."""

from __future__ import annotations

from shardjoin.shard.functions.hashing.bits import LOW8, LOW32, U
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import inline, kernel

P1, P2, P3 = U(0x9E3779B185EBCA87), U(0xC2B2AE3D27D4EB4F), U(0x165667B19E3779F9)
P4, P5 = U(0x85EBCA77C2B2AE63), U(0x27D4EB2F165667C5)
Q1, Q2, Q3, Q4, Q5 = U(2654435761), U(2246822519), U(3266489917), U(668265263), U(374761393)


@inline
def _rotate(value: U, by: int, width: int) -> U:
    """Of the low `width` bytes. Sums and products never carry the others down into them."""
    low = value & LOW32 if width == 4 else value
    return low << U(by) | low >> U(8 * width - by)


@inline
def _round(lane: U, word: U, width: int) -> U:
    if width == 4:
        return _rotate(lane + word * Q2, 13, 4) * Q1
    return _rotate(lane + word * P2, 31, 8) * P1


@inline
def _stripes(words: Vector, at: int, end: int, width: int) -> tuple[U, int]:
    """The hash of as many stripes of four words as there are, and where they end."""
    first, second, empty = (Q1, Q2, Q5) if width == 4 else (P1, P2, P5)
    if end - at < 4 * width:
        return empty, at
    a, b, c, d = first + second, second, U(0), U(0) - first
    while end - at >= 4 * width:
        a, b = _round(a, words[at], width), _round(b, words[at + width], width)
        c, d = _round(c, words[at + 2 * width], width), _round(d, words[at + 3 * width], width)
        at += 4 * width
    h = _rotate(a, 1, width) + _rotate(b, 7, width) + _rotate(c, 12, width) + _rotate(d, 18, width)
    if width == 8:
        for lane in (a, b, c, d):
            h = (h ^ _round(U(0), lane, 8)) * P1 + P4
    return h, at


@kernel
def xx64(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        end = offsets[row + 1]
        h, at = _stripes(words, offsets[row], end, 8)
        h += U(end - offsets[row])
        while end - at >= 8:
            h = _rotate(h ^ _round(U(0), words[at], 8), 27, 8) * P1 + P4
            at += 8
        if end - at >= 4:
            h = _rotate(h ^ (words[at] & LOW32) * P1, 23, 8) * P2 + P3
            at += 4
        for i in range(at, end):
            h = _rotate(h ^ (words[i] & LOW8) * P5, 11, 8) * P1
        h = (h ^ h >> U(33)) * P2
        h = (h ^ h >> U(29)) * P3
        hashes[row] = h ^ h >> U(32)


@kernel
def xx32(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        end = offsets[row + 1]
        h, at = _stripes(words, offsets[row], end, 4)
        h += U(end - offsets[row])
        while end - at >= 4:
            h = _rotate(h + words[at] * Q3, 17, 4) * Q4
            at += 4
        for i in range(at, end):
            h = _rotate(h + (words[i] & LOW8) * Q5, 11, 4) * Q1
        h = (h ^ (h & LOW32) >> U(15)) * Q2 & LOW32
        h = (h ^ h >> U(13)) * Q3 & LOW32
        hashes[row] = h ^ h >> U(16)
