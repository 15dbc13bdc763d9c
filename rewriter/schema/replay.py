"""Follows a script without running it: what each statement does to the tables and the settings.

A real server has already taken these statements, so we ask less of them than it does.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter import ddl
from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Catalog, ColumnDefinition, Table, TableName
from shardjoin.rewriter.resolve import Scope


def queries_in(statement: s.Statement) -> list[exp.Expr]:
    match statement:
        case s.Show():
            return []
        case s.SelectStatement(ast=query) | s.Describe(subject=exp.Expr() as query):
            return [query]
        case s.Insert() | s.CreateTable() | s.CreateView() | s.Other():
            return [statement.query] if statement.query else []
        case s.Explain():
            return queries_in(statement.statement)
        case s.Alter():
            return [a.query for a in statement.actions if isinstance(a, s.ModifyQuery)]
    return []


def scope_of(statement: s.Statement, scope: Scope) -> Scope:
    """With the settings that hold for this statement alone."""
    scope = replace(scope, settings=scope.settings.updated(statement.settings, lenient=True))
    return scope_of(statement.statement, scope) if isinstance(statement, s.Explain) else scope


def replayed(statement: s.Statement, scope: Scope) -> Scope:
    match statement:
        case s.Set():
            return replace(scope, settings=scope.settings.updated(statement.changes, lenient=True))
        case s.Use():
            catalog = with_database(scope.catalog, statement.database)
            return replace(scope, catalog=catalog, database=statement.database)
    return replace(scope, catalog=_catalog_after(statement, scope))


def with_database(catalog: Catalog, *names: str | None) -> Catalog:
    """A dump of tables seldom creates their databases."""
    return replace(catalog, databases=catalog.databases.union(filter(None, names)))


def _catalog_after(statement: s.Statement, scope: Scope) -> Catalog:
    catalog = scope.catalog
    match statement:
        case s.CreateDatabase():
            return with_database(catalog, statement.name)
        case s.CreateTable() | s.CreateView():
            catalog = with_database(catalog, statement.name.database)
            statement = replace(statement, or_replace=not statement.if_not_exists)
        case s.Drop():
            return _without(catalog, (name.qualified(scope.database) for name in statement.names))
        case s.DropDatabase():
            return _without(catalog, (n for n in catalog.tables if n.database == statement.name))
        case s.Rename():
            old, new = ({p[n].qualified(scope.database) for p in statement.pairs} for n in (0, 1))
            catalog = with_database(catalog, *(name.database for name in new))
            if not statement.exchange and old <= catalog.tables.keys():
                catalog = _without(catalog, new - old)
        case s.RenameDatabase():
            pass
        case s.Alter():
            return _altered(statement, scope)
        case _:
            return catalog
    return ddl.apply(catalog, statement, replace(scope, catalog=catalog))


def _without(catalog: Catalog, names: Iterable[TableName]) -> Catalog:
    gone = set(names)
    return replace(catalog, tables={n: t for n, t in catalog.tables.items() if n not in gone})


def _altered(statement: s.Alter, scope: Scope) -> Catalog:
    actions = [action for action in statement.actions if not isinstance(action, s.OtherAction)]
    if not actions:
        return scope.catalog
    table = scope.catalog.table(statement.name.qualified(scope.database))
    for action in actions:
        if isinstance(action, s.ModifyQuery):
            view = s.CreateView(statement.name, action.query, materialized=not table.view)
            return _catalog_after(view, scope) if table.view else scope.catalog
        table = _renamed(table, action) if isinstance(action, s.RenameColumn) else table
        table = replace(table, columns=tuple(_columns_after(action, table, scope)))
    return replace(scope.catalog, tables={**scope.catalog.tables, table.name: table})


def _columns_after(action: s.Action, table: Table, scope: Scope) -> list[ColumnDefinition]:
    columns = {column.name: column for column in table.columns}
    if isinstance(action, s.DropColumn):  # the name of a Nested column stands for all its parts
        return [c for c in table.columns if action.name not in (c.name, c.name.partition(".")[0])]
    if not isinstance(action, s.AddColumn | s.ModifyColumn):
        return list(table.columns)
    declared, old = action.column, columns.get(action.column.name)
    if isinstance(action, s.AddColumn) != (old is None):
        return list(table.columns)
    if isinstance(action, s.ModifyColumn) and old:
        declared = replace(declared, type=declared.type or str(old.type))
        if not declared.default_kind and action.remove != old.default_kind:
            declared = replace(declared, default_kind=old.default_kind, default=old.default)
    others = [column for column in table.columns if column is not old]
    position = list(columns).index(old.name) if old else len(others)
    if action.first or action.after in columns:
        position = next((n + 1 for n, c in enumerate(others) if c.name == action.after), 0)
    new = ddl.define_columns([declared], scope, existing=others)
    return [*others[:position], *new, *others[position:]]


def _renamed(table: Table, action: s.RenameColumn) -> Table:
    def rename(node: exp.Expr) -> exp.Expr:
        is_old = isinstance(node, exp.Column) and node.name == action.name
        return exp.column(action.to) if is_old else node

    columns = tuple(
        replace(
            column,
            name=action.to if column.name == action.name else column.name,
            default=column.default and column.default.transform(rename),
        )
        for column in table.columns
    )
    target = table.distributed
    if target and target.sharding_key:
        target = replace(target, sharding_key=target.sharding_key.transform(rename))
    order_by = tuple(key.transform(rename) for key in table.order_by)
    return replace(table, columns=columns, distributed=target, order_by=order_by)
