"""RENAME and EXCHANGE. A materialized view takes the table that it owns along."""

from __future__ import annotations

from dataclasses import replace

from shardjoin.rewriter import statements as s
from shardjoin.rewriter.catalog import Catalog, Table, TableName
from shardjoin.rewriter.ddl.names import existing, require_free, require_writable
from shardjoin.rewriter.ddl.text import with_ddl
from shardjoin.rewriter.ddl.views import feeding


def old_names(
    statement: s.Statement, catalog: Catalog, database: str
) -> dict[TableName, TableName]:
    """For each table that the statement renames, what it was called."""
    if isinstance(statement, s.RenameDatabase):
        moved = (name for name in catalog.tables if name.database == statement.name)
        return {TableName(statement.to, name.table): name for name in moved}
    if not isinstance(statement, s.Rename):
        return {}
    names = _after_pairs(statement, catalog, database)
    owned = {new.inner: old.inner for new, old in names.items() if _owns(catalog.tables[old])}
    return names | {new: old for new, old in owned.items() if old in catalog.tables}


def renamed(catalog: Catalog, names: dict[TableName, TableName]) -> Catalog:
    gone = set(names.values())
    tables = {name: table for name, table in catalog.tables.items() if name not in gone}
    for new, old in names.items():
        table = catalog.tables[old]
        engine = feeding(new.inner) if _owns(table) else table.engine
        tables[new] = with_ddl(replace(table, name=new, engine=engine))
    return replace(catalog, tables=tables)


def _owns(table: Table) -> bool:
    return table.target == table.name.inner


def _after_pairs(
    statement: s.Rename, catalog: Catalog, database: str
) -> dict[TableName, TableName]:
    tables = dict(catalog.tables)  # each keeps its old name inside
    now = replace(catalog, tables=tables)
    for old, new in statement.pairs:
        source, target = old.qualified(database), new.qualified(database)
        if statement.if_exists and source not in tables:
            continue
        table = existing(old, now, database)
        if statement.exchange:
            tables[source] = existing(new, now, database)
        else:
            require_writable(catalog, target.database)
            require_free(now, target, new.place)
            del tables[source]
        tables[target] = table
    return {name: table.name for name, table in tables.items() if name != table.name}
