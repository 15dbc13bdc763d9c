"""Hashes of values of any type, as ClickHouse lays out and combines them."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardjoin.semantics.errors import Code, Error, not_implemented
from shardjoin.semantics.expr import Call
from shardjoin.semantics.functions.families.hashes import DIGEST_BYTES
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard import wide_integers
from shardjoin.shard.functions import strings, vectors
from shardjoin.shard.functions.hashing import city_pair, hash_bytes, int_hash32, int_hash64
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.registry import Result, kernel, numeric
from shardjoin.shard.functions.vectors import Vector, numbers
from shardjoin.shard.keys.views import read_only

_SCALED = (Kind.DECIMAL, Kind.DATETIME64)
_NULL_HASH = 0xC58AD2DA03D9A871  # inside an array or a tuple
_SHUFFLE_SEED = np.uint64(0x51A2D7015EEDC0DF)


@dataclass(frozen=True)
class _Hash:
    of_bytes: Callable[[pa.Array], Vector]
    bits: int = 64
    pair: Callable[[Vector, Vector], Vector] | None = None  # None: hash the two hashes' bytes
    of_numbers: Callable[[Vector], Vector] | None = None  # None: hash the number's bytes

    def combine(self, state: Vector | None, hashes: Vector) -> Vector:
        if state is None:
            return hashes
        if self.pair:
            return self.pair(state, hashes)
        return self.of_bytes(strings.from_matrix(np.column_stack([state, hashes]).view(np.uint8)))

    def of_row(self, state: Vector | None, array: pa.Array, type_: DataType) -> Vector:
        for field, field_type in _flattened(array, type_):
            if field_type.is_list:
                state = self._of_lists(state, Lists.of(field), field_type.elements[0])
            else:
                hashes = self._of_values(field, field_type)
                if field.null_count:
                    hashes[~vectors.validity(field)] = _NULL_HASH & (1 << self.bits) - 1
                state = self.combine(state, hashes)
        if state is None:
            raise not_implemented("A hash of an empty tuple")
        return state

    def _of_lists(self, state: Vector | None, lists: Lists, element: DataType) -> Vector:
        if self.bits == 128:
            raise not_implemented("A 128-bit hash of an array")
        sizes = lists.sizes.astype(np.uint64)
        state = self.combine(state, (int_hash64 if self.bits == 64 else int_hash32)(sizes))
        if len(lists.elements):
            hashes = self.of_row(None, lists.elements, element)
            rows = np.arange(len(sizes))
            for position in range(int(sizes.max())):
                rows = rows[lists.sizes[rows] > position]
                state[rows] = self.combine(state[rows], hashes[lists.offsets[rows] + position])
        return state

    def _of_values(self, array: pa.Array, type_: DataType) -> Vector:
        if type_.kind is Kind.NOTHING:
            return np.zeros(len(array), np.uint64)
        if not type_.descriptor.width(type_) or type_.is_string:
            return self.of_bytes(array)
        array = vectors.fill_nulls(array, type_.plain)
        if self.of_numbers and vectors.is_numeric(array) and type_.kind not in _SCALED:
            return self.of_numbers(_bits(array))
        return self.of_bytes(strings.stored_bytes(array, type_))


def _flattened(array: pa.Array, type_: DataType) -> Iterator[tuple[pa.Array, DataType]]:
    if type_.kind is not Kind.TUPLE:
        yield array, type_
        return
    for i, element in enumerate(type_.elements):
        yield from _flattened(array.field(i), element)


def _bits(array: pa.Array) -> Vector:
    return vectors.unsigned(array).astype(np.uint64, copy=False)


def _farm(name: str) -> Callable[[pa.Array], Vector]:
    def of_bytes(array: pa.Array) -> Vector:
        import farmhash

        values = vectors.without_nulls(array).to_pylist()
        return np.fromiter(map(getattr(farmhash, name), values), np.uint64, len(values))

    return of_bytes


def _compiled(module: str, name: str, bits: int = 64) -> Callable[[pa.Array], Vector]:
    path = f"shardjoin.shard.functions.hashing.{module}"
    return lambda array: hash_bytes(getattr(importlib.import_module(path), name), array, bits)


def _digests(name: str, array: pa.Array) -> Vector:
    from shardjoin.shard.functions.hashing.digests import digests  # numba is slow to import

    return digests(name, array)


def _half_md5(array: pa.Array) -> Vector:
    return _digests("MD5", array).view(">u8")[:, 0].astype(np.uint64)


def _fingerprint_pair(low: Vector, high: Vector) -> Vector:
    """CityHash's pair, stirred once more."""
    multiplier = np.uint64(0x9DDFEA08EB382D69)
    first = (low ^ high) * multiplier
    mixed = (high ^ first ^ first >> np.uint64(47)) * multiplier
    for shift in (44, 41):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * multiplier
    return np.asarray(mixed)


def _xor32(state: Vector, hashes: Vector) -> Vector:
    return np.asarray(int_hash32(state) ^ hashes)


def _xor64(state: Vector, hashes: Vector) -> Vector:
    return np.asarray(int_hash64(state) ^ hashes)


_HASHES = {
    "cityHash64": _Hash(_compiled("city", "city64"), pair=city_pair, of_numbers=int_hash64),
    "sipHash64": _Hash(_compiled("sip", "sip64")),
    "sipHash128": _Hash(_compiled("sip", "sip128_own", 128), 128),
    "sipHash128Reference": _Hash(_compiled("sip", "sip128_reference", 128), 128),
    "farmHash64": _Hash(_farm("FarmHash64"), pair=city_pair, of_numbers=int_hash64),
    "farmFingerprint64": _Hash(
        _farm("Fingerprint64"), pair=_fingerprint_pair, of_numbers=int_hash64
    ),
    "halfMD5": _Hash(_half_md5),
    "xxHash32": _Hash(_compiled("xx", "xx32"), 32, _xor32),
    "xxHash64": _Hash(_compiled("xx", "xx64"), 64, city_pair),
    "murmurHash2_32": _Hash(_compiled("murmur", "murmur2_32"), 32, _xor32),
    "murmurHash2_64": _Hash(_compiled("murmur", "murmur2_64"), 64, _xor64),
    "murmurHash3_32": _Hash(_compiled("murmur", "murmur3_32"), 32, _xor32),
    "murmurHash3_64": _Hash(_compiled("murmur", "murmur3_64"), 64, _xor64),
}


@kernel(" ".join(_HASHES))
def _hash(call: Call, *arrays: pa.Array) -> Result:
    state = None
    for array, arg in zip(arrays, call.args, strict=True):
        state = _HASHES[call.name].of_row(state, array, arg.type)
    assert state is not None
    return state if state.ndim == 1 else strings.from_matrix(state.view(np.uint8))


@numeric("intHash32 intHash64")
def _int_hash(call: Call, values: Vector) -> Vector:
    keys = values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
    return int_hash32(keys) if call.name == "intHash32" else int_hash64(keys)


@numeric("jumpConsistentHash")
def _jump(call: Call, values: Vector, buckets: Vector) -> Vector:
    """Lamping and Veach's: each key jumps to ever later buckets, and keeps the last that exists."""
    if not 0 < int(buckets[0]) < 1 << 31:
        raise Error(Code.BAD_ARGUMENTS, "The number of buckets must be a positive Int32")
    result = np.zeros(len(values), np.int64)
    rows, keys = np.arange(len(values)), values.astype(np.uint64)
    while len(rows):
        keys = keys * np.uint64(2862933555777941757) + np.uint64(1)
        targets = (result[rows] + 1) * (2.0**31 / ((keys >> np.uint64(33)) + 1.0))
        exists = targets < buckets[0]
        rows, keys = rows[exists], keys[exists]
        result[rows] = targets[exists]
    return result


@kernel("CRC32")
def _crc32(call: Call, array: pa.Array) -> Result:
    return _compiled("digests", "crc32")(array)


@kernel(" ".join(DIGEST_BYTES))
def _digest(call: Call, array: pa.Array) -> Result:
    return strings.from_matrix(_digests(call.name, array))


@kernel("_shuffleHash")
def _shuffle_hash(call: Call, *arrays: pa.Array) -> Result:
    return _scrambled(arrays, len(arrays[0]) if arrays else 1)


def _scrambled(arrays: Sequence[pa.Array], rows: int) -> Vector:
    from shardjoin.shard.functions.hashing.scramble import absorb

    states = np.full(rows, _SHUFFLE_SEED)
    for array in arrays:
        keys = _key(array) * vectors.validity(array) if array.null_count else _key(array)
        absorb(states, read_only(keys))
    return states


def _key(array: pa.Array) -> Vector:
    if pa.types.is_struct(array.type):
        return _scrambled(array.flatten(), len(array))
    if pa.types.is_large_list(array.type):
        lists = Lists.of(array)
        totals = np.cumsum(
            np.append(np.uint64(0), _scrambled([lists.elements], len(lists.elements)))
        )
        return np.diff(totals[lists.offsets])
    if array.type == strings.BYTES:
        return _HASHES["xxHash64"].of_bytes(array)
    if wide_integers.is_wide(array.type):
        return _HASHES["xxHash64"].of_bytes(strings.from_matrix(wide_integers.matrix(array)))
    if pa.types.is_decimal(array.type):
        return numbers(vectors.from_numbers(numbers(array), pa.uint64()))
    return _bits(array)
