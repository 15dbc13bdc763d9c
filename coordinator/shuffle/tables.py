"""The tables of one query, as the resolver is to see them: whatever a server computes is stored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from sqlglot import exp

from shardjoin.rewriter.catalog import Catalog, ColumnDefinition, Table, TableName
from shardjoin.rewriter.resolve import Scope, resolve_key
from shardjoin.semantics.engines import DistributedEngine, MergeTreeEngine, PlainEngine
from shardjoin.semantics.errors import Error
from shardjoin.semantics.expr import Column
from shardjoin.semantics.types import DataType, Kind, opaque

# Their bytes in Native are not ours. Expressions over them are computed upstream.
_UNREADABLE = (Kind.AGGREGATE_FUNCTION, Kind.JSON, Kind.DYNAMIC)


@dataclass(frozen=True)
class ServedTable(Table):
    is_final: bool = False  # in one scan: whether the server is to apply FINAL


def readable(type_: DataType) -> DataType:
    def is_unreadable(part: DataType) -> bool:
        return part.kind in _UNREADABLE or any(map(is_unreadable, part.elements))

    return opaque(str(type_)) if is_unreadable(type_) else type_


def served_catalog(query: exp.Expr, scope: Scope) -> Catalog:
    """The tables of `scope` that the query may name, and their local tables.

    A view is read whole from the initiator, unless that would run a JOIN, IN or FINAL over shards.
    """
    catalog, tables = scope.catalog, dict[TableName, Table]()
    pending = list(_named(query, scope.database, catalog))
    while pending:
        if (table := pending.pop()).name in tables:
            continue
        local = catalog.tables.get(table.distributed.local) if table.distributed else None
        tables[table.name] = _served(table, local or table, scope)
        if local:
            tables.setdefault(local.name, _served(local, local, scope))
        elif table.view and _relates_rows(table, catalog, set()):
            tables[table.name] = replace(tables[table.name], view=table.view)
            pending += _named(table.view, table.name.database, catalog)
    return replace(catalog, tables=tables)


def _named(query: exp.Expr, database: str, catalog: Catalog) -> Iterator[Table]:
    for node in query.find_all(exp.Table):
        if table := catalog.tables.get(TableName(node.db or database, node.name)):
            yield table


def _relates_rows(table: Table, catalog: Catalog, seen: set[TableName]) -> bool:
    if table.view is None or table.name in seen:
        return False
    seen.add(table.name)
    for node in table.view.walk():
        is_join = isinstance(node, exp.Join) and node.kind != "ARRAY"
        is_set = isinstance(node, exp.In) and isinstance(
            node.args.get("query") or node.args.get("field"), exp.Subquery | exp.Table
        )
        if is_join or is_set or isinstance(node, exp.Final | exp.Exists):
            return True
    inner = _named(table.view, table.name.database, catalog)
    return any(_relates_rows(each, catalog, seen) for each in inner)


def _served(table: Table, local: Table, scope: Scope) -> ServedTable:
    on_shards = {column.name for column in local.columns}
    columns = tuple(_column(c, is_served=c.name in on_shards) for c in table.columns)
    values = {column.name: Column(column.name, column.type) for column in columns}

    def is_known(key: exp.Expr) -> bool:
        try:
            resolve_key(key, values, scope)
        except Error:
            return False
        return True

    order_by = tuple(filter(is_known, table.order_by))
    partition_by = tuple(filter(is_known, table.partition_by))
    keeps_engine = isinstance(table.engine, DistributedEngine | MergeTreeEngine)
    return replace(
        ServedTable(**{field.name: getattr(table, field.name) for field in fields(Table)}),
        columns=columns,
        engine=table.engine if keeps_engine else PlainEngine(table.engine.name),
        order_by=order_by,
        partition_by=partition_by,
        sharding_key=next(filter(is_known, filter(None, [table.sharding_key])), None),
        view=None,
        feed=None,
        dictionary=None,
    )


def _column(column: ColumnDefinition, *, is_served: bool) -> ColumnDefinition:
    """An ALIAS that the local table has can be asked for by name, and `*` still leaves it out."""
    if column.default_kind == "ALIAS" and not is_served:
        return column
    kind = "MATERIALIZED" if column.default_kind == "ALIAS" else column.default_kind
    return replace(column, type=readable(column.type), default_kind=kind, default=None)
