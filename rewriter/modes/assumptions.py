"""What we are told about rows that we cannot see."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from shardjoin.rewriter.catalog import TableName


@dataclass(frozen=True)
class Dependency:
    """Rows that agree on `given` agree on `determined`, within each table and across them."""

    given: tuple[str, ...]
    determined: tuple[str, ...]
    tables: frozenset[TableName] = frozenset()  # local ones; none: all that have the columns

    def covers(self, table: TableName, columns: Collection[str]) -> bool:
        has_columns = all(name in columns for name in (*self.given, *self.determined))
        return has_columns and (not self.tables or table in self.tables)

    def __str__(self) -> str:
        return f"{', '.join(self.given)} -> {', '.join(self.determined)}"


@dataclass(frozen=True)
class Assumptions:
    """Tables go by the name of their local table; `untrusted` may name a Distributed one too.

    A table that is neither `placed` nor `untrusted` is taken to follow its sharding key where a
    query already relies on that, but no fix makes a query rely on it.
    """

    placed: frozenset[TableName] = frozenset()  # all their rows went through the sharding key
    all_placed: bool = False
    untrusted: Mapping[TableName, str] = field(default_factory=dict)  # why they may not have
    replicated: frozenset[TableName] = frozenset()  # every node holds all their rows
    dependencies: tuple[Dependency, ...] = ()

    def vouches_for(self, table: TableName) -> bool:
        return (self.all_placed or table in self.placed) and table not in self.untrusted
