"""The rows of a state that has outgrown memory, on disk, and the ways to read them back.

To sort or to group them is a step of its own, which may spill in turn. A kernel that must see all
of them at once gets a mapped file, whose pages the system may drop when memory is short.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from shardjoin.plan.relation import SortKey
from shardjoin.semantics.aggregates import aggregate
from shardjoin.semantics.expr import AggregateCall, Column
from shardjoin.semantics.types import INT32, INT64, DataType
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.keys.views import from_values, values
from shardjoin.shard.operators.sources import in_blocks
from shardjoin.shard.row_file import RowFile
from shardjoin.shard.sort.sorter import Sorter
from shardjoin.shard.spill import Budget, mapped_zeros

Calls: TypeAlias = Sequence[tuple[Column, AggregateCall]]
GroupBy: TypeAlias = Callable[[Sequence[Column], Calls, Iterable[Batch]], Iterator[Batch]]

_GROUP = Column("group", INT32)
_RESULT = "an aggregate's result"


class Shelves(ExitStack):
    """Those of one aggregation. Closing removes their files, and releases what was read back."""

    def __init__(self, context: Context, stats: StepStats, group_by: GroupBy) -> None:
        super().__init__()
        self.context, self.stats, self.group_by = context, stats, group_by
        self.results = self.enter_context(Budget(context, _RESULT))
        self.are_used = False

    def new(self, types: Sequence[DataType]) -> Shelf:
        self.are_used = True
        return Shelf(types, self, self.enter_context(RowFile(self.context, self.stats)))

    def zeros(self, count: int, dtype: DTypeLike = np.int64) -> np.ndarray:
        return mapped_zeros(count, dtype, self.context, self.stats)


class Shelf:
    """Rows in the order that they were added, each with its group."""

    def __init__(self, types: Sequence[DataType], shelves: Shelves, file: RowFile) -> None:
        self.types = list(types)
        self.shelves = shelves
        self.nbytes = 0
        self._columns = [Column(str(n), type_) for n, type_ in enumerate(types)]
        self._file = file

    @property
    def rows(self) -> int:
        return self._file.edges[-1]

    def __iter__(self) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
        for batch in self._file:
            yield values(batch[_GROUP]).copy(), [batch[column] for column in self._columns]

    def add(self, ids: np.ndarray, columns: Sequence[pa.Array]) -> None:
        arrays = {column.id: array for column, array in zip(self._columns, columns, strict=True)}
        self._extend([Batch({_GROUP.id: pa.array(ids, pa.int32()), **arrays}, len(ids))])

    def converted(
        self, types: Sequence[DataType], convert: Callable[[list[pa.Array]], Sequence[pa.Array]]
    ) -> Shelf:
        shelf = self.shelves.new(types)
        for ids, columns in self:
            shelf.add(ids, convert(columns))
        return shelf

    def numbered(self) -> Shelf:
        """With each row's number as a last column."""
        shelf = self.shelves.new([*self.types, INT64])
        for ids, columns in self:
            shelf.add(ids, [*columns, from_values(np.arange(len(ids)) + shelf.rows)])
        return shelf

    def different(self, in_order: bool = False) -> Shelf:
        """Each different row once; if `in_order`, in the order of their first appearances."""
        if in_order:
            firsts = self.numbered().folded("min").ascending([len(self.types)])
            return firsts.converted(self.types, lambda columns: columns[:-1])
        return self._like(self.shelves.group_by([_GROUP, *self._columns], (), self._file))

    def folded(self, function: str) -> Shelf:
        """One row for all that differ in the last column alone, with an aggregate of that."""
        *keys, last = self._columns
        calls = [(last, aggregate(function, [last]))]
        return self._like(self.shelves.group_by([_GROUP, *keys], calls, self._file))

    def ascending(self, positions: Sequence[int]) -> Shelf:
        """Sorted by group and then by these columns. Ties keep their order."""
        keys = tuple(map(SortKey, (_GROUP, *(self._columns[n] for n in positions))))
        context = self.shelves.context
        with (
            Budget(context, "grouping", context.settings.max_bytes_before_external_group_by) as own,
            closing(Sorter(keys, own, context, self.shelves.stats)) as sorter,
        ):
            for batch in self._file:
                sorter.add(batch)
            return self._like(sorter.finish())

    def offsets(self, count: int) -> np.ndarray:
        """Where each group starts, once the rows are sorted."""
        offsets = np.zeros(count + 1, np.int64)
        for ids, _ in self:
            np.add.at(offsets[1:], ids, 1)
        return np.cumsum(offsets)

    def take(self, position: int, rows: np.ndarray) -> pa.Array:
        """One column at these rows, and NULL for -1."""
        present = rows >= 0
        found = self._file.take(self._columns[position], rows[present])
        return found.take(pa.array(np.cumsum(present) - 1, mask=~present))

    def mapped(self, position: int, dtype: DTypeLike) -> np.ndarray:
        """One column of numbers."""
        whole = self.shelves.zeros(self.rows, dtype)
        for start, (ids, columns) in zip(self._file.edges, self, strict=False):
            whole[start : start + len(ids)] = values(columns[position])
        return whole

    def lists(self, count: int) -> pa.Array:
        """All the rows in memory, as a list of structs for each group."""
        self.shelves.results.reserve(self.nbytes)
        file = self.ascending(())._file if count > 1 else self._file
        batches = file.map([range(len(file))])[0] if self.rows else [Batch.empty(self._columns)]
        whole = Batch.concat([batch.select(self._columns) for batch in batches])
        names = [str(n + 1) for n in range(len(self._columns))]
        rows = pa.StructArray.from_arrays(list(whole.arrays.values()), names)
        return pa.LargeListArray.from_arrays(self.offsets(count), rows)

    def require_fit(self) -> None:
        """Raise already if `lists` would, rather than fill the disk first."""
        with Budget(self.shelves.context, _RESULT) as budget:
            budget.reserve(self.nbytes)

    def _like(self, batches: Iterable[Batch]) -> Shelf:
        shelf = self.shelves.new(self.types)
        shelf._extend(batches)
        return shelf

    def _extend(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.nbytes += batch.select(self._columns).nbytes
            self._file.extend(in_blocks(batch, self.shelves.context))
