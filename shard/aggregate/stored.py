"""States as the bytes that a table stores. docs/aggregation.md gives the layout.

Inside one state, values lie column by column, so each column of all the states is cut out, or
joined in, with one vector operation:

    state 0   header │ lengths │ keys    │ weights    │
    state 1   header │ lengths │ keys        │ weights        │
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardjoin.semantics.errors import Code, Error
from shardjoin.semantics.types import DataType, Kind
from shardjoin.shard.batch import layout
from shardjoin.shard.functions import strings
from shardjoin.shard.functions.lists import Lists
from shardjoin.shard.functions.strings import offsets_of

_MAGIC, _VERSION = b"SJ", 1
_HEADER = _MAGIC + bytes([_VERSION])
_LENGTH = np.dtype("<u4")


def to_bytes(exported: pa.Array, type_: DataType, header: bytes = _HEADER) -> pa.Array:
    """One string for each value of the type."""
    columns = _columns(exported, type_, np.arange(len(exported) + 1))
    start = pa.repeat(pa.scalar(header, strings.BYTES), len(exported))
    return pc.binary_join_element_wise(start, *columns, pa.scalar(b"", strings.BYTES))


def from_bytes(states: pa.Array, type_: DataType) -> pa.Array:
    """The inverse of `to_bytes`. Any other bytes raise."""
    reader, one_each = _StateReader(states), np.ones(len(states), np.int64)
    headers = reader.take(one_each * len(_HEADER)).reshape(-1, len(_HEADER))
    if np.any(headers[:, :-1] != np.frombuffer(_MAGIC, np.uint8)):
        raise foreign_state()
    if np.any(headers[:, -1] != _VERSION):
        message = "An aggregate state has a version of the layout that this release cannot read"
        raise Error(Code.UNKNOWN_FORMAT_VERSION, message)
    exported = reader.values(type_, one_each)
    if not reader.is_at_end:
        raise foreign_state()
    return exported


def foreign_state() -> Error:
    return Error(
        Code.INCORRECT_DATA,
        "These bytes are not a state that shardjoin made for this AggregateFunction. States "
        "from ClickHouse cannot be read: make them here, with the function's -State form",
    )


def _columns(array: pa.Array, type_: DataType, bounds: np.ndarray) -> Iterator[pa.Array]:
    """State i holds the values from `bounds[i]` up to the next bound."""
    if type_.nullable:
        present = array.is_valid()
        flags = present.to_numpy(zero_copy_only=False)
        yield strings.from_parts(bounds, flags.view(np.uint8))
        array, bounds = array.filter(present), offsets_of(flags)[bounds]
    if pa.types.is_struct(array.type):
        for field, element in zip(array.flatten(), type_.elements, strict=True):
            yield from _columns(field, element, bounds)
    elif pa.types.is_large_list(array.type):
        lists = Lists.of(array)
        yield _lengths(lists.offsets, bounds)
        yield from _columns(lists.elements, type_.elements[0], lists.offsets[bounds])
    elif width := type_.descriptor.width(type_):
        data = strings.parts(strings.stored_bytes(array, type_))[1]
        yield strings.from_parts(bounds * width, data)
    elif type_.kind is not Kind.NOTHING:
        offsets, data = strings.parts(array)
        yield _lengths(offsets, bounds)
        yield strings.from_parts(offsets[bounds], data)


def _lengths(offsets: np.ndarray, bounds: np.ndarray) -> pa.Array:
    lengths = np.diff(offsets)
    if lengths.max(initial=0) > np.iinfo(_LENGTH).max:
        raise Error(Code.TOO_LARGE_ARRAY_SIZE, "An aggregate state is too large to store")
    return strings.from_parts(bounds * _LENGTH.itemsize, lengths.astype(_LENGTH).view(np.uint8))


class _StateReader:
    """A cursor in each state. A length is believed only once its bytes are seen to be there."""

    def __init__(self, states: pa.Array) -> None:
        offsets, self._data = strings.parts(states)
        self._at, self._ends = offsets[:-1], offsets[1:]

    @property
    def is_at_end(self) -> bool:
        return np.array_equal(self._at, self._ends)

    def take(self, sizes: np.ndarray) -> np.ndarray:
        """The next so many bytes of each state, end to end."""
        if np.any((sizes < 0) | (sizes > self._ends - self._at)):
            raise foreign_state()
        starts, self._at = self._at, self._at + sizes
        return strings.parts(strings.cut(self._data, starts, self._at))[1]

    def values(self, type_: DataType, counts: np.ndarray) -> pa.Array:
        """The next so many values of each state."""
        if not type_.nullable:
            return self._present(type_, counts)
        flags = self.take(counts)
        if flags.max(initial=0) > 1:
            raise foreign_state()
        before = offsets_of(flags)
        present = self._present(type_, np.diff(before[offsets_of(counts)]))
        return present.take(pa.array(before[:-1], mask=flags == 0))

    def _present(self, type_: DataType, counts: np.ndarray) -> pa.Array:
        arrow_type, total = layout(type_), int(counts.sum())
        if pa.types.is_struct(arrow_type):
            fields = [self.values(element, counts) for element in type_.elements]
            return pa.Array.from_buffers(arrow_type, total, [None], children=fields)
        if pa.types.is_large_list(arrow_type):
            offsets, inside = self._offsets(counts)
            return Lists(offsets, self.values(type_.elements[0], inside)).to_array()
        if type_.kind is Kind.NOTHING:
            if total:
                raise foreign_state()
            return pa.nulls(0)
        if not (width := type_.descriptor.width(type_)):
            offsets, inside = self._offsets(counts)
            return strings.from_parts(offsets, self.take(inside))
        array = strings.from_stored_bytes(self.take(counts * width).tobytes(), type_)
        if type_.members and not np.isin(array, [number for _, number in type_.members]).all():
            raise foreign_state()
        return array

    def _offsets(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offsets that the next lengths make, and their sum in each state."""
        offsets = offsets_of(self.take(counts * _LENGTH.itemsize).view(_LENGTH))
        return offsets, np.diff(offsets[offsets_of(counts)])
