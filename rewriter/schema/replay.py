"""Follows a script without running it: what each statement does to the tables and the settings.

A real server has already taken these statements, so we ask less of them than it does.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from shardjoin.rewriter import ddl
from shardjoin.rewriter import statements as s
from shardjoin.rewriter.actions import ModifyQuery, SchemaAction
from shardjoin.rewriter.catalog import Catalog, TableName
from shardjoin.rewriter.resolve import Scope


def queries_in(statement: s.Statement) -> list[exp.Expr]:
    match statement:
        case s.Show():
            return []
        case s.SelectStatement(ast=query) | s.Describe(subject=exp.Expr() as query):
            return [query]
        case s.Insert() | s.CreateTable() | s.CreateView() | s.CreateMaterializedView() | s.Other():
            return [statement.query] if statement.query else []
        case s.Explain():
            return queries_in(statement.statement)
        case s.Alter():
            return [a.query for a in statement.actions if isinstance(a, ModifyQuery)]
    return []


def scope_of(statement: s.Statement, scope: Scope) -> Scope:
    """With the settings that hold for this statement alone."""
    if statement.settings:
        scope = replace(scope, settings=scope.settings.updated(statement.settings, lenient=True))
    return scope_of(statement.statement, scope) if isinstance(statement, s.Explain) else scope


def replayed(statement: s.Statement, scope: Scope) -> Scope:
    match statement:
        case s.Set():
            return replace(scope, settings=scope.settings.updated(statement.changes, lenient=True))
        case s.Use():
            catalog = with_database(scope.catalog, statement.database)
            return replace(scope, catalog=catalog, database=statement.database)
    catalog = _catalog_after(statement, scope)
    return scope if catalog is scope.catalog else replace(scope, catalog=catalog)


def with_database(catalog: Catalog, *names: str | None) -> Catalog:
    """A dump of tables seldom creates their databases."""
    new = set(filter(None, names)) - catalog.databases
    return replace(catalog, databases=catalog.databases | new) if new else catalog


def _catalog_after(statement: s.Statement, scope: Scope) -> Catalog:
    catalog = scope.catalog
    match statement:
        case s.CreateDatabase():
            return with_database(catalog, statement.name)
        case s.CreateTable() | s.CreateView() | s.CreateMaterializedView() | s.CreateDictionary():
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
        case s.CreateFunction():
            statement = replace(statement, or_replace=not statement.if_not_exists)
        case s.DropFunction():
            statement = replace(statement, if_exists=True)
        case s.RenameDatabase():
            pass
        case s.Alter() if any(isinstance(action, SchemaAction) for action in statement.actions):
            pass
        case _:
            return catalog
    return ddl.apply(catalog, statement, replace(scope, catalog=catalog))


def _without(catalog: Catalog, names: Iterable[TableName]) -> Catalog:
    gone = set(names)
    return replace(catalog, tables={n: t for n, t in catalog.tables.items() if n not in gone})
