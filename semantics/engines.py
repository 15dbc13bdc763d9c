"""Table engines, as values that hold no SQL, so that plans and shards can carry them.

An engine says where a table's rows are and what becomes of rows that share a sorting key. Code
asks with `match` or `isinstance`, never by name: `name` is only what the user typed, for messages
and system tables. Keys, TTL and queries are syntax trees, and so belong to the catalog's `Table`.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Merging(Enum):
    """What a merge, and FINAL, make of the rows of one partition that share a sorting key."""

    KEEP_ALL = ""
    REPLACING = "Replacing"
    SUMMING = "Summing"
    AGGREGATING = "Aggregating"
    COLLAPSING = "Collapsing"
    VERSIONED_COLLAPSING = "VersionedCollapsing"


@dataclass(frozen=True)
class Engine:
    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def holds_rows(self) -> bool:
        """Whether the table has parts of its own."""
        return isinstance(self, MergeTreeEngine | PlainEngine)


@dataclass(frozen=True)
class MergeTreeEngine(Engine):
    """The whole family, Replicated and Shared ones too. The fields name columns."""

    name: str = "MergeTree"
    merging: Merging = Merging.KEEP_ALL
    version: str | None = None
    is_deleted: str | None = None
    sign: str | None = None
    summed: tuple[str, ...] = ()  # none: every number outside the sorting and partition keys
    keeper: tuple[str, ...] = ()  # the path and the replica's name, if they were given

    @property
    def is_replicated(self) -> bool:
        return self.name.startswith(("Replicated", "Shared"))

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that its arguments name."""
        return tuple(filter(None, (self.sign, self.version, self.is_deleted, *self.summed)))


@dataclass(frozen=True)
class PlainEngine(Engine):
    """Memory and the Log family: rows in the order of their inserts, with no keys."""

    name: str = "Memory"


@dataclass(frozen=True)
class NullEngine(Engine):
    """Keeps no rows. Materialized views still see what is inserted."""

    name: str = "Null"


@dataclass(frozen=True, kw_only=True)
class DistributedEngine(Engine):
    name: str = "Distributed"
    cluster: str
    database: str
    table: str


@dataclass(frozen=True, kw_only=True)
class MergeEngine(Engine):
    """Reads every table whose name matches."""

    name: str = "Merge"
    database: str
    tables: str  # a regular expression
    database_is_pattern: bool = False


@dataclass(frozen=True)
class DictionaryEngine(Engine):
    name: str = "Dictionary"


@dataclass(frozen=True)
class ViewEngine(Engine):
    name: str = "View"


@dataclass(frozen=True, kw_only=True)
class MaterializedViewEngine(Engine):
    """Names the table that it fills, which is also what reading it reads."""

    name: str = "MaterializedView"
    database: str
    table: str


@dataclass(frozen=True, kw_only=True)
class BufferEngine(Engine):
    """Stands before another table. Here it is flushed at once, so it never holds a row."""

    name: str = "Buffer"
    database: str
    table: str
    thresholds: tuple[int, ...]


@dataclass(frozen=True)
class SystemEngine(Engine):
    """Its rows are computed when it is read."""


@dataclass(frozen=True)
class ForeignEngine(Engine):
    """One that ClickHouse has and we cannot run, such as Kafka. Only `check` takes it."""
