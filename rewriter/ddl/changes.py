"""What each statement does to the catalog. Tables that it leaves alone stay the same objects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Catalog, Table, TableName
from shardjoin.rewriter.ddl.tables import make_table, make_view
from shardjoin.rewriter.ddl.text import renamed_sql
from shardjoin.rewriter.resolve import Scope
from shardjoin.semantics.errors import Code, Error, not_implemented

_SYSTEM = "system"
_DATABASE_ENGINES = (None, "Atomic", "Ordinary", "Replicated", "Memory")


def apply(catalog: Catalog, statement: s.Statement, scope: Scope) -> Catalog:
    scope = replace(scope, catalog=catalog)
    try:
        if (cluster := getattr(statement, "cluster", None)) and not scope.lenient:
            scope.topology.cluster(cluster)
        return _applied(statement, scope)
    except Error as error:
        raise error.at(*statement.place) from None


def _applied(statement: s.Statement, scope: Scope) -> Catalog:
    match statement:
        case s.CreateDatabase():
            return _create_database(statement, scope)
        case s.CreateTable() | s.CreateView():
            return _create(statement, scope)
        case s.Drop():
            return _drop(statement, scope)
        case s.DropDatabase():
            return _drop_database(statement, scope.catalog)
        case s.Rename():
            return _rename(statement, scope)
        case s.RenameDatabase():
            return _rename_database(statement, scope.catalog)
    raise not_implemented(type(statement).__name__.upper())


def _require_writable(catalog: Catalog, database: str) -> None:
    catalog.require_database(database)
    if database == _SYSTEM:
        raise Error(Code.READONLY, "The database system cannot be changed")


def _require_free(tables: Mapping[TableName, Table], name: TableName, place: s.Place) -> None:
    if name in tables:
        raise Error(Code.TABLE_ALREADY_EXISTS, f"Table {name} already exists", *place)


def _require_new_database(catalog: Catalog, name: str) -> None:
    if name in catalog.databases:
        raise Error(Code.DATABASE_ALREADY_EXISTS, f"Database {name} already exists")


def _create_database(statement: s.CreateDatabase, scope: Scope) -> Catalog:
    catalog = scope.catalog
    if statement.if_not_exists and statement.name in catalog.databases:
        return catalog
    _require_new_database(catalog, statement.name)
    if statement.engine not in _DATABASE_ENGINES and not scope.lenient:
        raise not_implemented(f"The database engine {statement.engine}")
    return replace(catalog, databases=catalog.databases | {statement.name})


def _create(statement: s.CreateTable | s.CreateView, scope: Scope) -> Catalog:
    catalog, name = scope.catalog, statement.name.qualified(scope.database)
    try:
        if not scope.lenient:
            _require_writable(catalog, name.database)
    except Error as error:
        raise error.at(*statement.name.place) from None
    if statement.if_not_exists and name in catalog.tables:
        return catalog
    if not statement.or_replace:
        _require_free(catalog.tables, name, statement.name.place)
    if isinstance(statement, s.CreateView):
        table = make_view(statement, name, scope)
    else:
        table = make_table(statement, name, scope)
    return replace(catalog, tables={**catalog.tables, name: table})


def _existing(name: s.Name, catalog: Catalog, database: str) -> Table:
    try:
        table = catalog.table(name.qualified(database))
        _require_writable(catalog, table.name.database)
    except Error as error:
        raise error.at(*name.place) from None
    return table


def _drop(statement: s.Drop, scope: Scope) -> Catalog:
    catalog = scope.catalog
    for name in statement.names:
        if statement.if_exists and name.qualified(scope.database) not in catalog.tables:
            continue
        table = _existing(name, catalog, scope.database)
        if statement.kind != "TABLE" and not table.engine.upper().endswith(statement.kind):
            message = f"Table {table.name} is not a {statement.kind.title()}"
            raise Error(Code.INCORRECT_QUERY, message, *name.place)
        catalog = replace(
            catalog, tables={n: t for n, t in catalog.tables.items() if t is not table}
        )
    return catalog


def _drop_database(statement: s.DropDatabase, catalog: Catalog) -> Catalog:
    if statement.if_exists and statement.name not in catalog.databases:
        return catalog
    _require_writable(catalog, statement.name)
    tables = {name: t for name, t in catalog.tables.items() if name.database != statement.name}
    return Catalog(catalog.databases - {statement.name}, tables)


def _named(table: Table, name: TableName) -> Table:
    return replace(table, name=name, ddl=table.ddl and renamed_sql(table, name))


def _rename(statement: s.Rename, scope: Scope) -> Catalog:
    catalog = scope.catalog
    for old, new in statement.pairs:
        if statement.if_exists and old.qualified(scope.database) not in catalog.tables:
            continue
        table, name = _existing(old, catalog, scope.database), new.qualified(scope.database)
        tables = dict(catalog.tables)
        if statement.exchange:
            tables[table.name] = _named(_existing(new, catalog, scope.database), table.name)
        else:
            _require_writable(catalog, name.database)
            _require_free(tables, name, new.place)
            del tables[table.name]
        catalog = replace(catalog, tables=tables | {name: _named(table, name)})
    return catalog


def _rename_database(statement: s.RenameDatabase, catalog: Catalog) -> Catalog:
    _require_writable(catalog, statement.name)
    _require_new_database(catalog, statement.to)
    tables = (
        _named(table, TableName(statement.to, name.table))
        if name.database == statement.name
        else table
        for name, table in catalog.tables.items()
    )
    databases = catalog.databases - {statement.name} | {statement.to}
    return Catalog(databases, {table.name: table for table in tables})
