"""Each system table is a header and a function that gives its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

from shardjoin.coordinator.planner.environment import Batches
from shardjoin.coordinator.system_tables.view import ServerView
from shardjoin.plan.resolved import Scan
from shardjoin.rewriter.catalog import Catalog, ColumnDefinition, Table, TableName
from shardjoin.semantics.engines import SystemEngine
from shardjoin.semantics.quoting import to_bytes
from shardjoin.semantics.types import DataType, Kind, Value
from shardjoin.shard.batch import Batch, to_array

DATABASE = "system"

# Stored values in order or by name, but that text may be str.
Rows: TypeAlias = Iterable[Sequence[Any] | Mapping[str, Any]]
Source: TypeAlias = Callable[[ServerView], Rows]
_Maker = TypeVar("_Maker", bound=Source)

_TABLES: dict[TableName, tuple[Table, Source]] = {}


def enum_of(*names: str) -> DataType:
    """A row gives the position of the name."""
    return DataType(Kind.ENUM, 8, members=tuple((name, n) for n, name in enumerate(names)))


def system_table(table: str, /, **header: DataType) -> Callable[[_Maker], _Maker]:
    def define(source: _Maker) -> _Maker:
        register(
            TableName(DATABASE, table), "System" + table.title().replace("_", ""), header, source
        )
        return source

    return define


def register(name: TableName, engine: str, header: Mapping[str, DataType], source: Source) -> None:
    columns = tuple(ColumnDefinition(column, type_) for column, type_ in header.items())
    declared = ",\n".join(f"    `{column.name}` {column.type}" for column in columns)
    ddl = f"CREATE TABLE {name}\n(\n{declared}\n)\nENGINE = {engine}"
    _TABLES[name] = Table(name, columns, SystemEngine(engine), ddl=ddl), source


@cache
def system_catalog() -> Catalog:
    databases = frozenset(name.database for name in _TABLES)
    return Catalog(databases, {name: table for name, (table, _) in _TABLES.items()})


def rows(scan: Scan, server: ServerView) -> Batches | None:
    """The scan's rows by stored name, or None if it reads no system table."""
    if scan.table.name not in _TABLES:
        return None
    table, source = _TABLES[scan.table.name]
    found, wanted = list(source(server)), {name for _, name in scan.fields}
    arrays = {
        column.name: to_array(
            [
                _stored(row[column.name] if isinstance(row, Mapping) else row[position])
                for row in found
            ],
            column.type,
        )
        for position, column in enumerate(table.columns)
        if column.name in wanted
    }
    return lambda: iter([Batch(arrays, len(found))])


def _stored(value: Value | str) -> Value:
    if isinstance(value, str):
        return to_bytes(value)
    return int(value) if isinstance(value, bool) else value
