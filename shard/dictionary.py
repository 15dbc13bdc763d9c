"""A dictionary's rows in memory, and lookups in them through the join's own hash tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from shardjoin.plan.dictionary import PRESENCE, DictionaryLookup
from shardjoin.shard.batch import Batch, to_array
from shardjoin.shard.join.tables import KeyTable, build_table
from shardjoin.shard.keys.encode import encode
from shardjoin.shard.keys.views import Rows, from_strings, nulls

_DEEPEST_HIERARCHY = 1000


@dataclass(frozen=True, eq=False)
class DictionaryIndex:
    """From a key to its first row. With ranges, to its first row whose range holds a point."""

    keys: tuple[pa.Array, ...]
    bounds: tuple[pa.Array, ...] = ()  # each row's least and greatest point, with no NULL

    def __reduce__(self) -> tuple[object, ...]:
        """Each process builds its own table."""
        return DictionaryIndex, (self.keys, self.bounds)

    def find(self, arrays: Sequence[pa.Array]) -> Rows:
        """The row for each key, or -1."""
        keys = arrays[: len(self.keys)]
        if not len(self.keys[0]):
            return np.full(len(keys[0]), -1, np.int32)
        found = self._table.find(_as_one(keys))
        if len(keys) == 1 and (missing := nulls(keys[0])) is not None:
            found[missing] = -1
        return self._ranges.find(found, arrays[-1].to_numpy()) if self.bounds else found

    @cached_property
    def _table(self) -> KeyTable:
        return build_table(_as_one(self.keys))

    @cached_property
    def _ranges(self) -> _RangeSearch:
        return _RangeSearch(self.leaders(), *(bound.to_numpy() for bound in self.bounds))

    def leaders(self) -> Rows:
        """For each row, the first that has its key."""
        count = len(self.keys[0])
        found = self._table.leaders if count else None
        return np.arange(count, dtype=np.int32) if found is None else found


def _as_one(keys: Sequence[pa.Array]) -> pa.Array:
    is_plain = pa.types.is_integer(keys[0].type) or pa.types.is_large_binary(keys[0].type)
    return keys[0] if len(keys) == 1 and is_plain else from_strings(encode(keys))


class _RangeSearch:
    """Of the ranges that hold a point, ClickHouse takes the one that starts first.

    With a key's ranges sorted by their starts, that is the first one to end at or after the point,
    provided that it has started. The greatest end so far only grows, so it can be bisected.
    """

    def __init__(self, leaders: Rows, starts: np.ndarray, ends: np.ndarray) -> None:
        self._rows = np.lexsort((ends, starts, leaders)).astype(np.int32)
        self._leaders, self._starts = leaders[self._rows], starts[self._rows]
        self._ends, ranks = np.unique(ends[self._rows], return_inverse=True)
        self._reach = np.maximum.accumulate(self._packed(self._leaders, ranks))

    def _packed(self, leaders: Rows, ranks: np.ndarray) -> np.ndarray:
        return np.asarray(leaders.astype(np.int64) * (len(self._ends) + 1) + ranks)

    def find(self, leaders: Rows, points: np.ndarray) -> Rows:
        wanted = self._packed(leaders, np.searchsorted(self._ends, points))
        at = np.minimum(np.searchsorted(self._reach, wanted), len(self._rows) - 1)
        holds = (self._leaders[at] == leaders) & (self._reach[at] >= wanted)
        return np.where(holds & (self._starts[at] <= points), self._rows[at], np.int32(-1))


@dataclass(frozen=True, eq=False)
class _Attribute:
    index: DictionaryIndex
    values: pa.Array | None  # None: only whether a key is there

    def prepare(self, lookup: DictionaryLookup) -> Callable[[Sequence[pa.Array]], pa.Array]:
        index, values = self.index, self.values
        if values is None:
            return lambda arrays: pa.array((index.find(arrays) >= 0).view(np.uint8))
        if lookup.climbs:
            parents = values.fill_null(0).cast(index.keys[0].type, safe=False)
            return lambda arrays: _ancestors(index, parents, index.find(arrays))
        padded = pa.concat_arrays([to_array([lookup.default.value], lookup.type), values])
        return lambda arrays: padded.take(pa.array(index.find(arrays) + 1))


@dataclass(frozen=True, eq=False)
class DictionaryRows:
    rows: Batch  # by the attributes' names
    index: DictionaryIndex
    _attributes: dict[str, _Attribute] = field(default_factory=dict)

    def for_attribute(self, name: str) -> _Attribute:
        values = None if name == PRESENCE else self.rows.arrays[name]
        return self._attributes.setdefault(name, _Attribute(self.index, values))


def _ancestors(index: DictionaryIndex, parents: pa.Array, rows: Rows) -> pa.Array:
    """One generation at a time, for all the lines that have not ended."""
    count, lines = len(rows), np.flatnonzero(rows >= 0)
    rows = rows[lines]
    found = [(lines, rows)]
    while len(rows) and len(found) < _DEEPEST_HIERARCHY:
        above = index.find([parents.take(pa.array(rows))])
        goes_on = (above >= 0) & (above != rows)
        lines, rows = lines[goes_on], above[goes_on]
        found.append((lines, rows))
    lines, rows = (np.concatenate(each) for each in zip(*found, strict=True))
    order = np.argsort(lines, kind="stable")
    offsets = np.searchsorted(lines[order], np.arange(count + 1))
    return pa.LargeListArray.from_arrays(offsets, index.keys[0].take(pa.array(rows[order])))
