"""How ClickHouse hashes the arguments of uniq and its kin. Stored states hold these hashes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.aggregate.stored import to_bytes
from shardjoin.shard.functions import strings
from shardjoin.shard.functions.hashing import city_pair, hash_bytes, int_hash32, int_hash64
from shardjoin.shard.functions.hashing.city import city64
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import values

_AS_NUMBERS = (Kind.FLOAT, Kind.ENUM, Kind.DATE, Kind.DATE32, Kind.DATETIME, Kind.IPV4, Kind.UUID)


def sampling_hash(args: Sequence[pa.Array], types: Sequence[DataType]) -> np.ndarray:
    """uniq's."""
    key = _key(args, types)
    return _mixed(key) if _is_scalar(types) else key.astype(np.uint32)


@kernel
def _mixed(keys: np.ndarray) -> np.ndarray:
    """The low half of `int_hash64` with no salt, in one pass."""
    hashes = np.empty(len(keys), np.uint32)
    for row in range(len(keys)):
        key = (keys[row] ^ keys[row] >> np.uint64(33)) * np.uint64(0xFF51AFD7ED558CCD)
        key = (key ^ key >> np.uint64(33)) * np.uint64(0xC4CEB9FE1A85EC53)
        hashes[row] = key ^ key >> np.uint64(33)
    return hashes


def hll12_hash(args: Sequence[pa.Array], types: Sequence[DataType]) -> np.ndarray:
    key = _key(args, types)
    if is_number(types) and 0 < (width := types[0].descriptor.width(types[0])) < 8:
        key &= np.uint64((1 << 8 * width) - 1)  # with no sign extended
    return int_hash32(key, salt=0) if _is_scalar(types) else key


def combined_hash(args: Sequence[pa.Array], types: Sequence[DataType]) -> np.ndarray:
    key = _key(args, types)
    return int_hash64(key, salt=0) if is_number(types) and types[0].kind is not Kind.UUID else key


def is_number(types: Sequence[DataType]) -> bool:
    return len(types) == 1 and (types[0].is_integer or types[0].kind in _AS_NUMBERS)


def _is_scalar(types: Sequence[DataType]) -> bool:
    return is_number(types) or (len(types) == 1 and types[0].is_string)


def _key(args: Sequence[pa.Array], types: Sequence[DataType]) -> np.ndarray:
    """64 bits for each row: a number's own, or else a hash of the arguments' bytes."""
    if is_number(types):
        return _bits(args[0], types[0])
    if len(types) == 1 and types[0].kind is Kind.TUPLE and types[0].elements:
        args, types = args[0].flatten(), types[0].elements
    else:
        types = [type_.plain for type_ in types]  # rows with a NULL never come
    key, *others = (hash_bytes(city64, _bytes(*pair)) for pair in zip(args, types, strict=True))
    for hashes in others:
        key = city_pair(hashes, key)
    return key


def _bits(array: pa.Array, type_: DataType) -> np.ndarray:
    if type_.kind is Kind.UUID:
        halves = strings.parts(array)[1].view(">u8").astype(np.uint64)
        return int_hash64(halves[::2] ^ halves[1::2], salt=0)
    numbers = values(array)
    if type_.kind is Kind.FLOAT:
        numbers = numbers.view(f"u{numbers.itemsize}")
    return numbers.astype(np.uint64)


def _bytes(array: pa.Array, type_: DataType) -> pa.Array:
    """As they lie in ClickHouse's memory if they lie together, else as a state would store them."""
    if type_.is_string and not type_.nullable:
        return array
    if _has_one_width(type_):
        return strings.stored_bytes(array, type_)
    if type_.kind is Kind.ARRAY and _has_one_width(type_.elements[0]):
        lists = Lists.of(array)
        offsets, data = strings.parts(strings.stored_bytes(lists.elements, type_.elements[0]))
        return strings.from_parts(offsets[lists.offsets], data)
    return to_bytes(array, type_, header=b"")


def _has_one_width(type_: DataType) -> bool:
    return type_.descriptor.width(type_) > 0 and not type_.nullable
