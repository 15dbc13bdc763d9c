"""Hashing and comparing byte strings, eight bytes at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from shardjoin.shard.keys.jit import fold_multiply, inline, kernel, load_word, swap_bytes
from shardjoin.shard.keys.views import Bytes, Strings, Words, allocate

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_OTHER_ODD = np.uint64(0xD6E8FEB86659FD93)


@inline
def mix(word: np.int64 | np.uint64) -> np.uint64:
    """A hash of one word, unrelated to any that places rows on shards."""
    return fold_multiply(np.uint64(word) ^ _OTHER_ODD, _ODD) * _OTHER_ODD


@inline
def leading_bytes(data: Bytes, start: int, count: int) -> np.uint64:
    """The first eight of `count` bytes as a big-endian integer, filled up with zeros."""
    if count >= 8:
        return swap_bytes(load_word(data, start))
    if start + 8 <= len(data):
        return swap_bytes(load_word(data, start)) & ~(~np.uint64(0) >> np.uint64(8 * count))
    word = np.uint64(0)
    for i in range(count):
        word |= np.uint64(data[start + i]) << np.uint64(56 - 8 * i)
    return word


@inline
def compare_rows(a_offsets: Words, a: Bytes, i: int, b_offsets: Words, b: Bytes, j: int) -> int:
    """Negative, zero or positive as row i of `a` is before, equal to or after row j of `b`."""
    a_start, b_start = a_offsets[np.uint64(i)], b_offsets[np.uint64(j)]
    a_size = a_offsets[np.uint64(i + 1)] - a_start
    b_size = b_offsets[np.uint64(j + 1)] - b_start
    shared = min(a_size, b_size)
    if shared < 8:
        x, y = leading_bytes(a, a_start, shared), leading_bytes(b, b_start, shared)
    else:
        at = 0
        while at < shared - 8 and load_word(a, a_start + at) == load_word(b, b_start + at):
            at += 8
        at = min(at, shared - 8)  # the last word overlaps the one before
        x, y = swap_bytes(load_word(a, a_start + at)), swap_bytes(load_word(b, b_start + at))
    if x == y:
        return a_size - b_size  # type: ignore[no-any-return]
    return -1 if x < y else 1


def hash_rows(rows: Strings, seed: int = 0) -> NDArray[np.uint64]:
    """A hash of each row. Rows that collide under one seed are unlikely to under another."""
    hashes = allocate(len(rows.offsets) - 1, np.uint64)
    _hash_rows(rows.offsets, rows.data, seed, hashes)
    return hashes


@kernel
def _hash_rows(offsets: Words, data: Bytes, seed: int, hashes: NDArray[np.uint64]) -> None:
    salt = mix(np.int64(seed))
    for i in range(len(hashes)):
        start, end = offsets[i], offsets[i + 1]
        state = salt + np.uint64(end - start) * _OTHER_ODD
        if end - start < 8:
            last = leading_bytes(data, start, end - start)
        else:
            last = load_word(data, end - 8)
            while start < end - 8:
                state = fold_multiply(state ^ load_word(data, start), _ODD)
                start += 8
        hashes[i] = fold_multiply(state ^ last, _ODD) * _OTHER_ODD
