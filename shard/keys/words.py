"""Numbers of up to 64 bits as signed 64-bit words, so that one kernel serves every type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardjoin.shard.keys.views import Strings, Words, allocate, filled, read_only, values

LOWEST, HIGHEST = np.int64(-(2**63)), np.int64(2**63 - 1)


@dataclass(frozen=True)
class Direction:
    descending: bool = False
    nulls_first: bool = False  # NaN lies between NULL and the other values


def fits_word(layout: pa.DataType) -> bool:
    return bool(pa.types.is_integer(layout) or pa.types.is_floating(layout))


def to_words(array: pa.Array) -> Words:
    """Words that are equal when the stored bits are. Integers keep their order."""
    numbers = values(array)
    if numbers.dtype.kind == "f":
        numbers = numbers.view(f"i{numbers.itemsize}")
    if numbers.dtype == np.int64:
        return numbers
    words = allocate(len(numbers), np.int64)
    if numbers.dtype == np.uint64:
        np.bitwise_xor(numbers.view(np.int64), LOWEST, out=words)
    else:
        words[:] = numbers
    return read_only(words)


def packed_in_word(arrays: Sequence[pa.Array], rows: int) -> Words:
    """The bits of numbers that have at most 64 together."""
    packed = filled(rows, 0, np.uint64)
    for array in arrays:
        packed <<= array.type.bit_width
        packed |= values(array).view(f"u{array.type.byte_width}")
    return packed.view(np.int64)


def side_by_side(arrays: Sequence[pa.Array]) -> Strings:
    """Each row's words as one string: quicker than `encode`, which allows for NULL."""
    words = allocate(len(arrays[0]) * len(arrays), np.int64)
    for number, array in enumerate(arrays):
        words[number :: len(arrays)] = to_words(array)
    return Strings(np.arange(0, words.nbytes + 1, 8 * len(arrays)), words.view(np.uint8))


def to_ordered_words(array: pa.Array, direction: Direction) -> Words:
    """Words in the order of ORDER BY, where the two zeros are equal and so are all NaNs."""
    if not pa.types.is_floating(array.type):
        return read_only(~to_words(array)) if direction.descending else to_words(array)
    numbers = values(array)
    with np.errstate(invalid="ignore"):
        magnitude = np.abs(numbers, dtype=np.float64).view(np.int64)
        words: Words = np.where((numbers < 0) != direction.descending, -magnitude, magnitude)
    words[np.isnan(numbers)] = LOWEST if direction.nulls_first else HIGHEST
    return read_only(words)
