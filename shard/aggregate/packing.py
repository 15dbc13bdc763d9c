"""Keys as one 64-bit code for each row, where the values seen so far are few enough for that.

A key is cut into lanes of integers: a number is one lane, a short string is one, and NULL adds a
lane of flags. The code has a digit for each lane.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard import wide_integers
from shardjoin.shard.batch import WIDE_DECIMAL
from shardjoin.shard.functions.vectors import fill_nulls
from shardjoin.shard.keys.digits import Ranges, code_count, to_codes
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.views import allocate, read_only, strings, values, view

_LONGEST_STRING = 7  # a bit in front of its bytes marks its length
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_CODES = 2**64


def to_lanes(arrays: Sequence[pa.Array], types: Sequence[DataType]) -> list[np.ndarray] | None:
    """None if a key has no lanes: an array, or a longer string."""
    lanes = []
    for array, type_ in zip(arrays, types, strict=True):
        if type_.kind is Kind.NOTHING:
            continue
        if type_.nullable:
            lanes.append(read_only(np.asarray(array.is_valid()).view(np.uint8)))
            array = fill_nulls(array, type_.plain)
        own = _value_lanes(array, type_)
        if own is None:
            return None
        lanes += own
    return lanes


def _value_lanes(array: pa.Array, type_: DataType) -> list[np.ndarray] | None:
    if type_.is_list:
        return None
    if type_.kind is Kind.TUPLE:
        return to_lanes(array.flatten(), type_.elements)
    if wide_integers.is_wide(array.type):
        return [read_only(w.astype(np.int64)) for w in wide_integers.to_words(array).T]
    if array.type == WIDE_DECIMAL:
        words = view(array.buffers()[1], np.int64, 2 * array.offset, 2 * len(array))
        return [read_only(words[half::2].copy()) for half in (0, 1)]
    if isinstance(array, pa.LargeBinaryArray):
        words = allocate(len(array), np.int64)
        return [read_only(words)] if _short_strings(*strings(array), words) else None
    numbers = values(array)
    if numbers.dtype.kind == "f" or numbers.itemsize == 8:
        return [numbers.view(f"i{numbers.itemsize}")]
    return [numbers]


@dataclass(frozen=True)
class Packing:
    ranges: Ranges  # of each lane

    @classmethod
    def around(cls, *batches: list[np.ndarray]) -> Packing | None:
        """A packing for these rows and, so that it is seldom outgrown, for values near theirs."""
        ranges = []
        for pieces in zip(*batches, strict=True):
            low = min(int(piece.min()) for piece in pieces if len(piece))
            high = max(int(piece.max()) for piece in pieces if len(piece))
            margin = (high - low) // 2
            ranges.append((max(low - margin, _LOWEST), min(high + margin, _HIGHEST)))
        packing = cls(tuple(ranges))
        return packing if packing.size <= _CODES else None

    @property
    def size(self) -> int:
        return code_count(self.ranges)

    def widest(self) -> Packing:
        """For when small codes are of no use: a lone lane that varies may take any value."""
        if sum(low < high for low, high in self.ranges) != 1:
            return self
        return Packing(tuple((_LOWEST, _HIGHEST) if a < b else (a, b) for a, b in self.ranges))

    def pack(self, lanes: list[np.ndarray], rows: int) -> np.ndarray | None:
        """The rows' codes, or None if a value lies outside its range."""
        codes, within = to_codes(lanes, self.ranges, rows)
        return codes if within else None


@kernel
def _short_strings(offsets: np.ndarray, data: np.ndarray, words: np.ndarray) -> bool:
    uneven = 0
    for row in range(len(words)):
        uneven |= (offsets[row + 1] - offsets[row]) ^ 1
    if not uneven:  # one letter each, as flags have: this loop is vectorised
        letters = data[offsets[0] :]
        for row in range(len(words)):
            words[row] = 256 | letters[row]
        return True
    for row in range(len(words)):
        if offsets[row + 1] - offsets[row] > _LONGEST_STRING:
            return False
        word = 1
        for at in range(offsets[row], offsets[row + 1]):
            word = word << 8 | data[np.uint64(at)]
        words[row] = word
    return True
