"""Databases, tables and functions, as an immutable value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple, TypeAlias

from sqlglot import exp

from shardjoin.semantics.engines import (
    BufferEngine,
    DistributedEngine,
    Engine,
    MaterializedViewEngine,
)
from shardjoin.semantics.errors import Code, Error, near
from shardjoin.semantics.types import DataType

SettingValue: TypeAlias = bool | int | float | str | None  # None: `name = DEFAULT`


class TableName(NamedTuple):
    database: str
    table: str

    def __str__(self) -> str:
        return f"{self.database}.{self.table}"

    @property
    def inner(self) -> TableName:
        """Where a materialized view of this name keeps its rows, if it was given no table."""
        return TableName(self.database, f".inner.{self.table}")


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    type: DataType
    default_kind: str = ""  # DEFAULT, MATERIALIZED, ALIAS, EPHEMERAL or nothing
    default: exp.Expr | None = None
    comment: str = ""
    codec: str = ""
    ttl: exp.Expr | None = None  # the moment at which a value gives way to the default

    @property
    def is_stored(self) -> bool:
        return self.default_kind not in ("ALIAS", "EPHEMERAL")

    @property
    def in_star(self) -> bool:
        """Whether `*` shows it."""
        return self.default_kind in ("", "DEFAULT")


class Expiry(Enum):
    DELETE = "DELETE"
    GROUP_BY = "GROUP BY"
    RELOCATE = "RELOCATE"  # TO DISK, TO VOLUME or RECOMPRESS, which change no row


@dataclass(frozen=True)
class TtlRule:
    moment: exp.Expr
    expiry: Expiry = Expiry.DELETE
    where: exp.Expr | None = None
    group_by: tuple[exp.Expr, ...] = ()
    assignments: tuple[tuple[str, exp.Expr], ...] = ()  # SET, after GROUP BY
    destination: str = ""  # of RELOCATE, as SQL: `TO DISK 'cold'`


@dataclass(frozen=True)
class SkipIndex:
    name: str
    expression: exp.Expr
    type: str  # as SQL: `bloom_filter(0.01)`
    granularity: int = 1


@dataclass(frozen=True)
class TableProjection:
    name: str
    definition: str  # what follows its name, as SQL. No query reads a projection.


@dataclass(frozen=True)
class Constraint:
    name: str
    condition: exp.Expr
    is_checked: bool = True  # CHECK, and not ASSUME


Element: TypeAlias = SkipIndex | TableProjection | Constraint


@dataclass(frozen=True)
class DictionaryDefinition:
    """What CREATE DICTIONARY says beside its attributes' names, types and defaults."""

    key: tuple[str, ...]
    source: str  # in capitals, such as CLICKHOUSE
    source_options: Mapping[str, str]  # by name in capitals: TABLE, DB, QUERY, WHERE…
    layout: str  # in capitals, such as COMPLEX_KEY_HASHED
    layout_options: Mapping[str, str] = field(default_factory=dict)
    lifetime: tuple[int, ...] = ()  # in seconds: one figure, or MIN and MAX
    range: tuple[str, str] | None = None  # the attributes of RANGE(MIN … MAX …)
    expressions: Mapping[str, exp.Expr] = field(default_factory=dict)  # by attribute
    hierarchical: str | None = None  # the attribute that holds a key's parent
    clauses: tuple[str, ...] = ()  # all that follows PRIMARY KEY, as SQL


@dataclass(frozen=True)
class Distributed:
    cluster: str
    local: TableName
    sharding_key: exp.Expr | None


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: tuple[ColumnDefinition, ...]
    engine: Engine
    order_by: tuple[exp.Expr, ...] = ()
    descending: frozenset[int] = frozenset()  # places in `order_by`; parts ascend all the same
    primary_key: tuple[exp.Expr, ...] | None = None  # None: the whole of `order_by`
    partition_by: tuple[exp.Expr, ...] = ()
    sample_by: exp.Expr | None = None
    sharding_key: exp.Expr | None = None
    ttl: tuple[TtlRule, ...] = ()
    elements: tuple[Element, ...] = ()
    settings: Mapping[str, SettingValue] = field(default_factory=dict)
    comment: str = ""
    view: exp.Expr | None = None  # what reading a plain view runs
    feed: exp.Expr | None = None  # what a materialized view runs on each insert into its source
    dictionary: DictionaryDefinition | None = None
    ddl: str = ""  # a CREATE statement that makes this table again, with no other table at hand

    @cached_property
    def distributed(self) -> Distributed | None:
        if not isinstance(engine := self.engine, DistributedEngine):
            return None
        local = TableName(engine.database, engine.table)
        return Distributed(engine.cluster, local, self.sharding_key)

    @property
    def target(self) -> TableName | None:
        """The table that a materialized view fills."""
        if not isinstance(engine := self.engine, MaterializedViewEngine):
            return None
        return TableName(engine.database, engine.table)

    def is_a(self, kind: str) -> bool:
        """`kind` is TABLE, VIEW or DICTIONARY, as DROP and EXISTS say it."""
        kinds = {"TABLE": True, "VIEW": self.view or self.feed, "DICTIONARY": self.dictionary}
        return bool(kinds[kind])

    @property
    def indexes(self) -> list[SkipIndex]:
        return [element for element in self.elements if isinstance(element, SkipIndex)]

    @property
    def projections(self) -> list[TableProjection]:
        return [element for element in self.elements if isinstance(element, TableProjection)]

    @property
    def constraints(self) -> list[Constraint]:
        return [element for element in self.elements if isinstance(element, Constraint)]


@dataclass(frozen=True)
class Catalog:
    databases: frozenset[str] = frozenset({"default"})
    tables: Mapping[TableName, Table] = field(default_factory=dict)
    functions: Mapping[str, exp.Expr] = field(default_factory=dict)  # lambdas, by name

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

    def behind(self, name: TableName) -> TableName:
        """The table that a materialized view or a Buffer reads and fills, or else the name."""
        seen = {name}
        while table := self.tables.get(name):
            if not isinstance(engine := table.engine, MaterializedViewEngine | BufferEngine):
                break
            if (name := TableName(engine.database, engine.table)) in seen:
                raise Error(Code.INFINITE_LOOP, f"Table {name} passes its rows on to itself")
            seen.add(name)
        return name

    @cached_property
    def distributors(self) -> Mapping[TableName, Sequence[Table]]:
        """The Distributed tables over each table that has any."""
        found: dict[TableName, list[Table]] = {}
        for table in self.tables.values():
            if target := table.distributed:
                with suppress(Error):  # one in a loop fails when it is used, and spoils no other
                    found.setdefault(self.behind(target.local), []).append(table)
        return found

    def is_shard_table(self, name: TableName) -> bool:
        """Whether a Distributed table points at this one."""
        return self.behind(name) in self.distributors

    def sharded_by(self, local: Table) -> Table | None:
        """The Distributed table whose key most likely placed its rows. Storage knows for sure."""
        types = {(column.name, column.type) for column in local.columns}

        def fit(table: Table) -> tuple[bool, bool]:
            is_keyed = bool(table.sharding_key and table.sharding_key.find(exp.Column))
            return is_keyed, all((column.name, column.type) in types for column in table.columns)

        return max(self.distributors.get(local.name, ()), key=fit, default=None)
