"""XXH32 and XXH64 with a seed of zero."""

from __future__ import annotations

from shardjoin.shard.functions.hashing.bits import LOW8, LOW32, U, rotate_left, rotate_left32
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import kernel

P1, P2, P3 = U(0x9E3779B185EBCA87), U(0xC2B2AE3D27D4EB4F), U(0x165667B19E3779F9)
P4, P5 = U(0x85EBCA77C2B2AE63), U(0x27D4EB2F165667C5)
Q1, Q2, Q3, Q4, Q5 = U(2654435761), U(2246822519), U(3266489917), U(668265263), U(374761393)


@kernel
def _round(state: U, word: U) -> U:
    return rotate_left(state + word * P2, U(31)) * P1


@kernel
def xx64(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        at, end, h = offsets[row], offsets[row + 1], P5
        if end - at >= 32:
            a, b, c, d = P1 + P2, P2, U(0), U(0) - P1
            while end - at >= 32:
                a, b = _round(a, words[at]), _round(b, words[at + 8])
                c, d = _round(c, words[at + 16]), _round(d, words[at + 24])
                at += 32
            h = (
                rotate_left(a, U(1))
                + rotate_left(b, U(7))
                + rotate_left(c, U(12))
                + rotate_left(d, U(18))
            )
            for lane in (a, b, c, d):
                h = (h ^ _round(U(0), lane)) * P1 + P4
        h += U(end - offsets[row])
        while end - at >= 8:
            h = rotate_left(h ^ _round(U(0), words[at]), U(27)) * P1 + P4
            at += 8
        if end - at >= 4:
            h = rotate_left(h ^ (words[at] & LOW32) * P1, U(23)) * P2 + P3
            at += 4
        for i in range(at, end):
            h = rotate_left(h ^ (words[i] & LOW8) * P5, U(11)) * P1
        h = (h ^ h >> U(33)) * P2
        h = (h ^ h >> U(29)) * P3
        hashes[row] = h ^ h >> U(32)


@kernel
def _round32(state: U, word: U) -> U:
    return rotate_left32(state + word * Q2, U(13)) * Q1


@kernel
def xx32(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        at, end, h = offsets[row], offsets[row + 1], Q5
        if end - at >= 16:
            a, b, c, d = Q1 + Q2, Q2, U(0), U(0) - Q1
            while end - at >= 16:
                a, b = _round32(a, words[at]), _round32(b, words[at + 4])
                c, d = _round32(c, words[at + 8]), _round32(d, words[at + 12])
                at += 16
            h = rotate_left32(a, U(1)) + rotate_left32(b, U(7))
            h += rotate_left32(c, U(12)) + rotate_left32(d, U(18))
        h += U(end - offsets[row])
        while end - at >= 4:
            h = rotate_left32(h + words[at] * Q3, U(17)) * Q4
            at += 4
        for i in range(at, end):
            h = rotate_left32(h + (words[i] & LOW8) * Q5, U(11)) * Q1
        h = (h ^ (h & LOW32) >> U(15)) * Q2 & LOW32
        h = (h ^ h >> U(13)) * Q3 & LOW32
        hashes[row] = h ^ h >> U(16)
