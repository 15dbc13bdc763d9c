"""MurmurHash2 and MurmurHash3 with a seed of zero."""

from __future__ import annotations

from shardjoin.shard.functions.hashing.bits import LOW32, U, first_bytes, rotate_left, rotate_left32
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import kernel

M32, M64 = U(0x5BD1E995), U(0xC6A4A7935BD1E995)
C1, C2 = U(0x87C37B91114253D5), U(0x4CF5AD432745937F)


@kernel
def murmur2_32(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        h = U(end - at)
        while end - at >= 4:
            k = words[at] * M32 & LOW32
            h = h * M32 ^ (k ^ k >> U(24)) * M32
            at += 4
        if end > at:
            h = (h ^ first_bytes(words, at, end - at)) * M32
        h = (h ^ (h & LOW32) >> U(13)) * M32 & LOW32
        hashes[row] = h ^ h >> U(15)


@kernel
def murmur2_64(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        h = U(end - at) * M64
        while end - at >= 8:
            k = words[at] * M64
            h = (h ^ (k ^ k >> U(47)) * M64) * M64
            at += 8
        if end > at:
            h = (h ^ first_bytes(words, at, end - at)) * M64
        h = (h ^ h >> U(47)) * M64
        hashes[row] = h ^ h >> U(47)


@kernel
def murmur3_32(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        start, end, h = offsets[row], offsets[row + 1], U(0)
        for at in range(start, end, 4):
            k = first_bytes(words, at, min(end - at, 4)) * U(0xCC9E2D51)
            h ^= rotate_left32(k, U(15)) * U(0x1B873593)
            if end - at >= 4:
                h = rotate_left32(h, U(13)) * U(5) + U(0xE6546B64)
        h = (h ^ U(end - start)) & LOW32
        h = (h ^ h >> U(16)) * U(0x85EBCA6B) & LOW32
        h = (h ^ h >> U(13)) * U(0xC2B2AE35) & LOW32
        hashes[row] = h ^ h >> U(16)


@kernel
def _finish(h: U) -> U:
    h = (h ^ h >> U(33)) * U(0xFF51AFD7ED558CCD)
    h = (h ^ h >> U(33)) * U(0xC4CEB9FE1A85EC53)
    return h ^ h >> U(33)


@kernel
def murmur3_64(offsets: Vector, words: Vector, hashes: Vector) -> None:
    """The two halves of the 128-bit hash, XORed."""
    for row in range(len(hashes)):
        start, end, a, b = offsets[row], offsets[row + 1], U(0), U(0)
        for at in range(start, end, 16):
            whole = end - at >= 16
            a ^= rotate_left(first_bytes(words, at, end - at) * C1, U(31)) * C2
            if whole:
                a = (rotate_left(a, U(27)) + b) * U(5) + U(0x52DCE729)
            b ^= rotate_left(first_bytes(words, at + 8, end - at - 8) * C2, U(33)) * C1
            if whole:
                b = (rotate_left(b, U(31)) + a) * U(5) + U(0x38495AB5)
        a, b = a ^ U(end - start), b ^ U(end - start)
        a, b = _finish(a + b), _finish(a + b + b)
        hashes[row] = (a + b) ^ (a + b + b)
