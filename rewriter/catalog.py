"""Databases and tables, as an immutable value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.types import DataType


class TableName(NamedTuple):
    database: str
    table: str

    def __str__(self) -> str:
        return f"{self.database}.{self.table}"


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    type: DataType
    default_kind: str = ""  # DEFAULT, MATERIALIZED, ALIAS, EPHEMERAL or nothing
    default: exp.Expr | None = None
    comment: str = ""
    codec: str = ""

    @property
    def is_stored(self) -> bool:
        return self.default_kind not in ("ALIAS", "EPHEMERAL")

    @property
    def in_star(self) -> bool:
        """Whether `*` shows it."""
        return self.default_kind in ("", "DEFAULT")


@dataclass(frozen=True)
class Distributed:
    cluster: str
    local: TableName
    sharding_key: exp.Expr | None


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: tuple[ColumnDefinition, ...]
    engine: str
    order_by: tuple[exp.Expr, ...] = ()
    distributed: Distributed | None = None
    view: exp.Expr | None = None
    ddl: str = ""  # a CREATE statement that makes this table again, with no other table at hand


@dataclass(frozen=True)
class Catalog:
    databases: frozenset[str] = frozenset({"default"})
    tables: Mapping[TableName, Table] = field(default_factory=dict)

    def table(self, name: TableName) -> Table:
        if name in self.tables:
            return self.tables[name]
        self.require_database(name.database)
        known = (other.table for other in self.tables if other.database == name.database)
        raise Error(Code.UNKNOWN_TABLE, f"Table {name} does not exist{near(name.table, known)}")

    def require_database(self, name: str) -> None:
        if name not in self.databases:
            message = f"Database {name} does not exist{near(name, self.databases)}"
            raise Error(Code.UNKNOWN_DATABASE, message)

    def is_shard_table(self, name: TableName) -> bool:
        """Whether a Distributed table points at this one."""
        return any(t.distributed and t.distributed.local == name for t in self.tables.values())
