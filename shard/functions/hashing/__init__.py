"""ClickHouse's hashes, bit for bit. Those of bytes are numba kernels, imported on first use.

Each kernel takes `offsets` and `words`, where `words[i]` is the eight bytes from byte `i` on.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shardjoin.shard.functions import strings
from shardjoin.shard.functions.vectors import Vector

_U = np.uint64


def hash_bytes(
    kernel: Callable[[Vector, Vector, Vector], None], array: pa.Array, bits: int = 64
) -> Vector:
    """A word for each string, or a row of two for 128 bits."""
    offsets, data = strings.parts(array)
    padded = np.concatenate([data, np.zeros(16, np.uint8)])
    words: Vector = np.ndarray(len(data) + 9, _U, padded, strides=(1,))
    hashes = np.empty((len(array), 2) if bits == 128 else len(array), _U)
    kernel(offsets.copy(), words, hashes)  # a copy is writable: one signature serves
    return hashes


def int_hash64(keys: Vector, salt: int = 0x4CF2D2BAAE6DA887) -> Vector:
    keys = keys ^ _U(salt)
    for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        keys ^= keys >> _U(33)
        keys *= _U(multiplier)
    keys ^= keys >> _U(33)
    return keys


def int_hash32(keys: Vector, salt: int = 0x75D9543DE018BF45) -> Vector:
    def rotate(bits: int) -> Vector:
        return np.asarray(keys >> _U(bits) | keys << _U(64 - bits))

    keys = keys ^ _U(salt)
    keys = ~keys + (keys << _U(18))
    keys = (keys ^ rotate(31)) * _U(21)
    keys = (keys ^ rotate(11)) * _U(65)
    return np.asarray((keys ^ rotate(22)) & _U(0xFFFFFFFF))


def city_pair(low: Vector, high: Vector) -> Vector:
    """CityHash's hash of 128 bits."""
    multiplier = _U(0x9DDFEA08EB382D69)
    first = (low ^ high) * multiplier
    second = (high ^ first ^ first >> _U(47)) * multiplier
    return np.asarray((second ^ second >> _U(47)) * multiplier)
