"""Arithmetic on int64 that says, in the same pass, whether every result is right.

A side of one row is a constant.
"""

from __future__ import annotations

import numpy as np

from shardjoin.shard.keys.jit import inline, kernel
from shardjoin.shard.keys.views import Words


@inline
def _at(side: Words, row: int, is_constant: bool) -> np.int64:
    return side[0] if is_constant else side[row]  # type: ignore[no-any-return]


@kernel
def add(left: Words, right: Words, out: Words) -> bool:
    wrapped = np.int64(0)
    for row in range(len(out)):
        a, b = _at(left, row, len(left) == 1), _at(right, row, len(right) == 1)
        out[row] = total = np.int64(np.uint64(a) + np.uint64(b))
        wrapped |= (a ^ total) & (b ^ total)
    return bool(wrapped >= 0)


@kernel
def subtract(left: Words, right: Words, out: Words) -> bool:
    wrapped = np.int64(0)
    for row in range(len(out)):
        a, b = _at(left, row, len(left) == 1), _at(right, row, len(right) == 1)
        out[row] = rest = np.int64(np.uint64(a) - np.uint64(b))
        wrapped |= (a ^ b) & (a ^ rest)
    return bool(wrapped >= 0)


@kernel
def multiply(left: Words, right: Words, out: Words) -> bool:
    """It judges by the longest value of each side, so it may doubt a product that is right."""
    left_bits = right_bits = np.int64(0)
    for row in range(len(out)):
        a, b = _at(left, row, len(left) == 1), _at(right, row, len(right) == 1)
        out[row] = np.int64(np.uint64(a) * np.uint64(b))
        left_bits |= a ^ a >> 63
        right_bits |= b ^ b >> 63
    return (float(left_bits) + 1) * (float(right_bits) + 1) < 2.0**62
