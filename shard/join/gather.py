"""From row numbers to columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType
from shardjoin.shard.batch import Batch, layout, repeat
from shardjoin.shard.keys.deferred import Held, batch_of, coded, held_in, pick_rows, settled
from shardjoin.shard.keys.jit import kernel
from shardjoin.shard.keys.take import is_flat, take, take_numbers, take_or_null, take_rows
from shardjoin.shard.keys.views import Flags, Rows, Words, view

_BATCH_BYTES = 16 << 20  # repeated strings and arrays can make far more of a batch than went in


class RowPicker:
    """Some columns of one side."""

    def __init__(self, batch: Batch, columns: Sequence[Column]) -> None:
        self.batch = batch.select(columns)
        self._columns = columns

    @cached_property
    def row_bytes(self) -> Words | None:
        """Of the columns whose values differ in size, if there are any."""
        varying = (column for column in self._columns if not _is_fixed(layout(column.type)))
        sizes = [self._sizes(column) for column in dict.fromkeys(varying)]
        return sum(sizes[1:], sizes[0]) if sizes else None

    def _sizes(self, column: Column) -> Words:
        if text := coded(self.batch, column):
            return take_numbers(_row_bytes(text.source), text.rows)
        return _row_bytes(self.batch[column])

    @property
    def has_varying(self) -> bool:
        return not all(_is_fixed(layout(column.type)) for column in self._columns)

    @cached_property
    def widest(self) -> int:
        return 0 if self.row_bytes is None else int(self.row_bytes.max(initial=0))

    def take(self, rows: Rows) -> dict[str, pa.Array]:
        return batch_of(self.pick(rows), len(rows)).arrays

    def pick(self, rows: Rows) -> dict[str, Held]:
        """The columns at those rows, which must not change afterwards; for -1, their defaults."""
        if not self._columns:
            return {}
        missing, consecutive = survey(rows)
        if consecutive and not missing:
            return dict(held_in(self.batch.slice(int(rows[0]), len(rows))))
        if not missing:
            return dict(held_in(pick_rows(self.batch, rows)))
        return {c.id: _take_or_default(self.batch[c], rows, c.type) for c in self._columns}

    def in_order(self, rows: Rows) -> RowPicker:
        return RowPicker(settled(batch_of(self.pick(rows), len(rows))), self._columns)


def gather(left: RowPicker, lefts: Rows | None, right: RowPicker, rights: Rows) -> Iterator[Batch]:
    """The pairs' columns. `lefts` is None for every left row in order, which copies nothing."""
    for start, end in _pieces(left, lefts, right, rights):
        if lefts is None:
            arrays = dict(held_in(left.batch.slice(start, end - start)))
        else:
            arrays = left.pick(lefts[start:end])
        yield batch_of(arrays | right.pick(rights[start:end]), end - start)


def unmatched(
    batch: Batch, own: Sequence[Column], other: Sequence[Column], matched: Flags | None = None
) -> Batch:
    """The rows that are not `matched`, with defaults for the other side."""
    rows = batch.select(own)
    if matched is not None and matched.any():
        rows = take_rows(rows, np.flatnonzero(~matched).astype(np.int32))
    if not rows.rows:
        return Batch.empty((*own, *other))
    return Batch(rows.arrays | defaults(other, rows.rows).arrays, rows.rows)


def defaults(columns: Sequence[Column], rows: int) -> Batch:
    return Batch({c.id: repeat(c.type.default, c.type, rows) for c in columns}, rows)


@kernel
def survey(rows: Rows) -> tuple[bool, bool]:
    """Whether any of the rows is -1, and whether each is the one after the last."""
    signs = gaps = np.int32(0)
    for i in range(len(rows)):
        signs = np.int32(signs | rows[i])
        gaps = np.int32(gaps | (np.int32(rows[i] - np.int32(i)) ^ rows[0]))
    return bool(signs < 0), bool(gaps == 0)


def _take_or_default(array: pa.Array, rows: Rows, type_: DataType) -> pa.Array:
    if type_.default is None:
        return take_or_null(array, rows)
    if type_.default in (0, b"") and is_flat(array) and not array.null_count:
        return take(array, rows)
    present = rows >= 0
    choices = pa.concat_arrays([repeat(type_.default, type_, 1), take(array, rows[present])])
    return take(choices, np.cumsum(present, dtype=np.int32) * present)


def _pieces(
    left: RowPicker, lefts: Rows | None, right: RowPicker, rights: Rows
) -> Iterator[tuple[int, int]]:
    # Left rows that do not repeat take no more than they did.
    repeats = lefts is not None and left.has_varying and bool((lefts[1:] <= lefts[:-1]).any())
    sides = [(right, rights), (left, lefts)] if lefts is not None and repeats else [(right, rights)]
    cuts = {0, len(rights)}
    if sum(source.widest for source, _ in sides) * len(rights) > _BATCH_BYTES:
        sizes = [s.row_bytes[rows] * (rows >= 0) for s, rows in sides if s.row_bytes is not None]
        pieces = np.cumsum(np.sum(sizes, axis=0)) // _BATCH_BYTES
        cuts.update((np.flatnonzero(np.diff(pieces)) + 1).tolist())
    return pairwise(sorted(cuts))


def _is_fixed(type_: pa.DataType) -> bool:
    return not (pa.types.is_nested(type_) or pa.types.is_large_binary(type_))


def _row_bytes(array: pa.Array) -> Words:
    if _is_fixed(array.type):
        return np.full(len(array), array.nbytes // max(len(array), 1))
    if pa.types.is_struct(array.type):
        return sum(map(_row_bytes, array.flatten()), np.zeros(len(array), np.int64))
    offsets: Words = view(array.buffers()[1], np.int64, array.offset, len(array) + 1)
    if pa.types.is_large_list(array.type):
        elements = _row_bytes(array.values[offsets[0] : offsets[-1]])
        offsets = np.concatenate(([0], np.cumsum(elements)))[offsets - offsets[0]]
    return np.diff(offsets)
