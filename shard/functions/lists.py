"""Arrays of arrays as offsets into one array of elements."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semantics.types import Value
from shard.batch import to_values
from shard.functions.strings import count_per_row, offsets_of
from shard.functions.vectors import Mask, Vector, indices, numbers, to_bits


@dataclass(frozen=True)
class Lists:
    offsets: Vector  # from 0
    elements: pa.Array

    @classmethod
    def of(cls, array: pa.Array) -> Lists:
        if not len(array):
            return cls(np.zeros(1, np.int64), array.values.slice(0, 0))
        offsets = numbers(array.offsets)
        return cls(offsets - offsets[0], array.values.slice(offsets[0], offsets[-1] - offsets[0]))

    @classmethod
    def sized(cls, sizes: Vector, elements: pa.Array) -> Lists:
        return cls(offsets_of(sizes), elements)

    @cached_property
    def sizes(self) -> Vector:
        return np.diff(self.offsets)

    @cached_property
    def rows(self) -> Vector:
        """The row of each element."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def positions(self) -> Vector:
        """The place of each element in its row, from 0."""
        return np.asarray(np.arange(self.offsets[-1]) - self.offsets[self.rows])

    def holding(self, elements: pa.Array) -> pa.Array:
        """Arrays of the same sizes with other elements."""
        return pa.LargeListArray.from_arrays(indices(self.offsets), elements)

    def to_array(self) -> pa.Array:
        return self.holding(self.elements)

    def filter(self, mask: Mask) -> Lists:
        return Lists.sized(count_per_row(self.offsets, mask), self.elements.filter(to_bits(mask)))


def ranks(array: pa.Array, descending: bool = False) -> Vector:
    """Numbers in the order of the values, and equal for equal ones. NaN and then NULL come last."""
    if pa.types.is_nested(array.type) or array.type == pa.null():
        keys = [_sort_key(value) for value in to_values(array)]
        order = {key: i for i, key in enumerate(sorted(set(keys), reverse=descending))}
        return np.array([order[key] for key in keys], np.int64)
    direction = "descending" if descending else "ascending"
    return numbers(pc.rank(array, direction, tiebreaker="dense")).astype(np.int64)


def paired_ranks(left: pa.Array, right: pa.Array) -> tuple[Vector, Vector]:
    """Ranks that compare between two arrays of one type."""
    both = ranks(pa.concat_arrays([left, right]))
    return both[: len(left)], both[len(left) :]


def _sort_key(value: Value) -> tuple[object, ...]:
    if isinstance(value, tuple):
        return (0, *map(_sort_key, value))
    if value is None:
        return (2,)
    return (1,) if isinstance(value, float) and math.isnan(value) else (0, value)
