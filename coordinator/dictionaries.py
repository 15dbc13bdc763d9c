"""The dictionaries that are in memory.

As in ClickHouse, one is loaded when it is first read, and then does not follow its source until
its LIFETIME has passed or SYSTEM RELOAD names it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardjoin.rewriter.catalog import Catalog, DictionaryDefinition, Table, TableName
from shardjoin.semantics.errors import not_implemented
from shardjoin.shard.batch import Batch
from shardjoin.shard.dictionary import DictionaryIndex, DictionaryRows


class _CachedDictionary(NamedTuple):
    table: Table  # by identity: one that was dropped and made again is another
    rows: DictionaryRows
    expires: float


class Dictionaries:
    """Two statements may load one at the same time; neither waits for the other."""

    def __init__(self) -> None:
        self._entries: dict[TableName, _CachedDictionary] = {}

    def get(self, table: Table, load: Callable[[], Batch]) -> DictionaryRows:
        entry = self._entries.get(table.name)
        if entry and entry.table is table and monotonic() < entry.expires:
            return entry.rows
        return self.reload(table, load)

    def reload(self, table: Table, load: Callable[[], Batch]) -> DictionaryRows:
        assert table.dictionary
        expires = monotonic() + _lifetime(table.dictionary)
        rows = _indexed(load(), table.dictionary)
        self._entries[table.name] = _CachedDictionary(table, rows, expires)
        return rows

    def loaded(self, catalog: Catalog) -> list[Table]:
        return [catalog.tables[name] for name in list(self._entries) if name in catalog.tables]

    def forget_dropped(self, catalog: Catalog) -> None:
        for name in self._entries.copy().keys() - catalog.tables.keys():
            self._entries.pop(name, None)


def _lifetime(definition: DictionaryDefinition) -> float:
    """ClickHouse reloads somewhere between MIN and MAX; we do at MIN, or at MAX if MIN is 0."""
    if definition.layout.endswith("DIRECT"):
        return 0
    seconds = [second for second in definition.lifetime if second]
    return min(seconds, default=math.inf)


def _indexed(rows: Batch, definition: DictionaryDefinition) -> DictionaryRows:
    if definition.range:
        low, high = (rows.arrays[name] for name in definition.range)
        bounds = _closed(low, is_start=True), _closed(high, is_start=False)
        return DictionaryRows(rows, DictionaryIndex(_keys(rows, definition), bounds))
    places = np.arange(rows.rows)
    if definition.layout == "FLAT":  # there a key's last row counts, and elsewhere its first
        rows = rows.take(pa.array(places[::-1]))
    index = DictionaryIndex(_keys(rows, definition))
    is_first = index.leaders() == places
    if not is_first.all():
        rows = rows.filter(pa.array(is_first))
        index = DictionaryIndex(_keys(rows, definition))
    return DictionaryRows(rows, index)


def _keys(rows: Batch, definition: DictionaryDefinition) -> tuple[pa.Array, ...]:
    return tuple(rows.arrays[name] for name in definition.key)


def _closed(bounds: pa.Array, *, is_start: bool) -> pa.Array:
    """A NULL leaves the range open at that end."""
    if pa.types.is_floating(bounds.type):
        return bounds.fill_null(-math.inf if is_start else math.inf)
    if not pa.types.is_integer(bounds.type):
        raise not_implemented("A dictionary's RANGE of this type")
    limits = np.iinfo(bounds.type.to_pandas_dtype())
    return bounds.fill_null(pa.scalar(limits.min if is_start else limits.max, bounds.type))
