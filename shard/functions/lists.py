"""Arrays of arrays as offsets into one array of elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import DataType
from shardjoin.shard.functions.strings import count_per_row, offsets_of
from shardjoin.shard.functions.vectors import Mask, Vector, indices, numbers, to_bits
from shardjoin.shard.keys.views import from_strings
from shardjoin.shard.keys.words import Direction

_FAR = 1 << 60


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

    @classmethod
    def alike(cls, arrays: Sequence[pa.Array], function: str) -> list[Lists]:
        """Arrays that must have the same size in each row."""
        parts = [cls.of(array) for array in arrays]
        if not all(np.array_equal(part.offsets, parts[0].offsets) for part in parts[1:]):
            message = f"The arrays passed to {function} must have equal sizes"
            raise Error(Code.SIZES_OF_ARRAYS_DONT_MATCH, message)
        return parts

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

    def first_marked(self, mask: Mask, from_end: bool = False) -> Vector:
        """The position in each row of the first marked element, or -1."""
        marked, before = np.append(np.flatnonzero(mask), 0), offsets_of(mask)[self.offsets]
        places = marked[before[1:] - 1 if from_end else before[:-1]] - self.offsets[:-1]
        return np.where(np.diff(before) > 0, places, -1)

    def filter(self, mask: Mask) -> Lists:
        return Lists.sized(count_per_row(self.offsets, mask), self.elements.filter(to_bits(mask)))


def comparable(array: pa.Array, type_: DataType) -> pa.Array:
    """The values in a form that sorts as ClickHouse's do: a UUID's second half comes first."""
    if sorts_as_stored(type_):
        return array
    if not type_.descriptor.is_ordered:
        hint = "give a path a type, as in path.:String or path::String"
        raise Error(Code.ILLEGAL_COLUMN, f"Values of type {type_} cannot be ordered: {hint}")
    if order := type_.descriptor.key_order:
        pieces = (pc.binary_slice(array, piece.start, piece.stop) for piece in order)
        return pc.binary_join_element_wise(*pieces, pa.scalar(b"", array.type))
    if type_.is_list:
        lists = Lists.of(array)
        return lists.holding(comparable(lists.elements, type_.elements[0]))
    fields = list(map(comparable, array.flatten(), type_.elements))
    return pa.StructArray.from_arrays(fields, fields=list(array.type))


def sorts_as_stored(type_: DataType) -> bool:
    own = type_.descriptor
    return own.is_ordered and not own.key_order and all(map(sorts_as_stored, type_.elements))


def ranks(array: pa.Array, descending: bool = False) -> Vector:
    """Numbers in the order of the values, and equal for equal ones. NaN and then NULL come last."""
    if pa.types.is_nested(array.type) or array.type == pa.null():
        from shardjoin.shard.keys.encode import encode_ordered  # numba is slow to import

        array = from_strings(encode_ordered([array], [Direction()]))
    direction = "descending" if descending else "ascending"
    return numbers(pc.rank(array, direction, tiebreaker="dense")).astype(np.int64)


def paired_ranks(left: pa.Array, right: pa.Array) -> tuple[Vector, Vector]:
    """Ranks that compare between two arrays of one type."""
    both = ranks(pa.concat_arrays([left, right]))
    return both[: len(left)], both[len(left) :]


def as_counts(array: pa.Array) -> Vector:
    """Integers that are positions or sizes, held well inside int64 so that they can be added."""
    values = numbers(array)
    if values.dtype == np.uint64:
        values = np.minimum(values, _FAR)
    return np.clip(values.astype(np.int64), -_FAR, _FAR)


def slice_bounds(sizes: Vector, offset: Vector, count: Vector | None) -> tuple[Vector, Vector]:
    """Where a slice of a string or an array starts and ends, from 0.

    The offset counts from 1, or from the end if it is negative; 0 gives nothing. A negative count
    leaves so many off the end.
    """
    if len(offset) == 1 and offset[0] > 0:
        start = offset - 1
    else:
        start = np.where(offset > 0, offset - 1, sizes + offset)
    if count is None:
        end = sizes
    elif len(count) == 1:
        end = (sizes if count[0] < 0 else start) + count
    else:
        end = np.where(count < 0, sizes + count, start + count)
    start = np.minimum(np.maximum(start, 0), sizes)
    return start, np.minimum(np.maximum(end, start), sizes)
