"""Steps that several hashes share."""

from __future__ import annotations

import numpy as np

from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import kernel

U = np.uint64
LOW32, LOW8 = U(0xFFFFFFFF), U(0xFF)


@kernel
def rotate_left(value: U, bits: U) -> U:
    return value << bits | value >> (U(64) - bits)


@kernel
def rotate_left32(value: U, bits: U) -> U:
    """Of the low 32 bits. Sums and products never carry the others down into them."""
    return (value << bits | (value & LOW32) >> (U(32) - bits)) & LOW32


@kernel
def first_bytes(words: Vector, at: int, count: int) -> U:
    """The first `count` bytes from `at`, up to eight."""
    return U(words[at] if count >= 8 else words[at] & ((U(1) << U(8 * max(count, 0))) - U(1)))
