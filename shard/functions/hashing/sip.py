"""SipHash-2-4 with a key of zeros."""

from __future__ import annotations

import struct

import numpy as np

from shardjoin.shard.functions.hashing.bits import U, first_bytes, rotate_left
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import kernel

_KEYS = tuple(
    U(int.from_bytes(key)) for key in (b"somepseu", b"dorandom", b"lygenera", b"tedbytes")
)


@kernel
def _two_rounds(a: U, b: U, c: U, d: U) -> tuple[U, U, U, U]:
    for _ in range(2):
        a, c = a + b, c + d
        b, d = rotate_left(b, U(13)) ^ a, rotate_left(d, U(16)) ^ c
        a, c = rotate_left(a, U(32)) + d, c + b
        b, d = rotate_left(b, U(17)) ^ c, rotate_left(d, U(21)) ^ a
        c = rotate_left(c, U(32))
    return a, b, c, d


@kernel
def _absorb(words: Vector, start: int, end: int, is_wide: bool) -> tuple[U, U, U, U]:
    """The finished state. The reference's 128-bit form marks it differently."""
    a, b, c, d = _KEYS
    b ^= U(0xEE * is_wide)
    for at in range(start, end + 1, 8):
        word = words[at]
        if end - at < 8:
            word = first_bytes(words, at, end - at) | U(end - start) << U(56)
        a, b, c, d = _two_rounds(a, b, c, d ^ word)
        a ^= word
    a, b, c, d = _two_rounds(a, b, c ^ U(0xEE if is_wide else 0xFF), d)
    return _two_rounds(a, b, c, d)


@kernel
def sip64(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        a, b, c, d = _absorb(words, offsets[row], offsets[row + 1], False)
        hashes[row] = a ^ b ^ c ^ d


@kernel
def sip128_own(offsets: Vector, words: Vector, hashes: Vector) -> None:
    """ClickHouse's own, which is older than the reference's."""
    for row in range(len(hashes)):
        a, b, c, d = _absorb(words, offsets[row], offsets[row + 1], False)
        hashes[row, 0], hashes[row, 1] = a ^ b, c ^ d


@kernel
def sip128_reference(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        a, b, c, d = _absorb(words, offsets[row], offsets[row + 1], True)
        hashes[row, 0] = a ^ b ^ c ^ d
        a, b, c, d = _two_rounds(a, b ^ U(0xDD), c, d)
        a, b, c, d = _two_rounds(a, b, c, d)
        hashes[row, 1] = a ^ b ^ c ^ d


def sip128(data: bytes) -> bytes:
    """ClickHouse's own 128 bits of one string, by which it names partitions."""
    words: Vector = np.ndarray(len(data) + 9, U, bytearray(data + bytes(16)), strides=(1,))
    a, b, c, d = _absorb(words, 0, len(data), False)
    return struct.pack("<QQ", a ^ b, c ^ d)
