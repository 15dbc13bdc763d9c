"""Digests by the OpenSSL that Python is linked with, called from a compiled loop, and CRC32."""

from __future__ import annotations

import _hashlib
import ctypes
import hashlib
import zlib
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from shardjoin.shard.functions import strings
from shardjoin.shard.functions.hashing.md5 import md5
from shardjoin.shard.functions.vectors import Vector
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import read_only

_FEWEST_IN_LANES = 16
_CONTEXT_WORDS = 64  # the largest context, SHA-512's, has 27
_CRC_STEPS = np.array(
    [zlib.crc32(bytes([n]), 2**32 - 1) ^ 2**32 - 1 for n in range(256)], np.uint32
)


def digests(name: str, array: pa.Array) -> Vector:
    """A row of bytes for each string."""
    if name == "MD5" and len(array) >= _FEWEST_IN_LANES:
        words = np.empty((len(array), 4), np.uint32)
        offsets, data = map(read_only, strings.parts(array))
        md5(offsets, data, words)
        return words.view(np.uint8)
    size = hashlib.new(name, usedforsecurity=False).digest_size
    if (steps := _steps(name)) is None:
        each = (hashlib.new(name, v or b"", usedforsecurity=False) for v in array.to_pylist())
        return np.frombuffer(b"".join(h.digest() for h in each), np.uint8).reshape(-1, size)
    (offsets, data), out = strings.parts(array), np.empty((len(array), size), np.uint8)
    (start, update, finish), context = steps, np.zeros(_CONTEXT_WORDS, np.int64)
    _digest_rows(start, update, finish, offsets + data.ctypes.data, context, out)
    return out


@cache
def _steps(name: str) -> tuple[Callable[..., int], ...] | None:
    """None where Python has OpenSSL built in, with its names hidden."""
    library = ctypes.CDLL(getattr(_hashlib, "__file__", None))
    try:
        return tuple(
            ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * count)((f"{name}_{step}", library))
            for step, count in (("Init", 1), ("Update", 3), ("Final", 2))
        )
    except AttributeError:
        return None


@kernel
def _digest_rows(
    start: Callable[..., int], update: Callable[..., int], finish: Callable[..., int],
    addresses: Vector, context: Vector, out: Vector,
) -> None:  # fmt: skip
    for row in range(len(out)):
        start(context.ctypes.data)
        update(context.ctypes.data, addresses[row], addresses[row + 1] - addresses[row])
        finish(out.ctypes.data + row * out.shape[1], context.ctypes.data)


@kernel
def crc32(offsets: Vector, words: Vector, hashes: Vector) -> None:
    for row in range(len(hashes)):
        crc = np.uint64(0xFFFFFFFF)
        for at in range(offsets[row], offsets[row + 1]):
            crc = crc >> np.uint64(8) ^ _CRC_STEPS[(crc ^ words[at]) & np.uint64(0xFF)]
        hashes[row] = crc ^ np.uint64(0xFFFFFFFF)
