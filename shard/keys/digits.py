"""Several integers as one 64-bit code: a digit for each, counted from the low end of its range."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import Words, filled, read_only

Ranges: TypeAlias = tuple[tuple[int, int], ...]  # both ends included


def code_count(ranges: Ranges) -> int:
    return math.prod(high - low + 1 for low, high in ranges)


def to_codes(lanes: Sequence[np.ndarray], ranges: Ranges, rows: int) -> tuple[Words, bool]:
    """The rows' codes, and whether all lie within the ranges. One that does not has code -1."""
    codes, within = filled(rows, 0, np.int64), True
    for lane, (low, high) in zip(lanes, ranges, strict=True):
        within &= _append_digit(lane, low, np.uint64(high - low), codes)
    return read_only(codes), within


def from_codes(codes: Words, ranges: Ranges) -> list[Words]:
    """The inverse of `to_codes`, for codes within the ranges."""
    lanes = []
    for low, high in reversed(ranges[1:]):
        codes, digits = np.divmod(codes, high - low + 1)
        lanes.append(digits + low)
    return [codes + ranges[0][0], *reversed(lanes)]


@kernel
def _append_digit(lane: np.ndarray, low: int, top: np.uint64, codes: Words) -> bool:
    outside = 0
    for row in range(len(codes)):
        digit = np.uint64(lane[row] - low)
        outside |= int(digit > top)
        code = np.int64(np.uint64(codes[row]) * (top + np.uint64(1)) + digit)
        codes[row] = -1 if (digit > top) | (codes[row] == -1) else code
    return not outside
